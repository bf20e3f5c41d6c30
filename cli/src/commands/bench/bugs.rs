//! `bench bugs` and `bench false-alarms`.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use npufuzz_bench::bugs::{
    BUGS, Bench, OPERATORS, Row, Runs, Summary, could_be_confirmed, is_visible,
};
use npufuzz_model::{Strategy, nearest};
use npufuzz_sandbox::Target;
use serde_json::json;

use crate::corpus::CorpusArgs;

#[derive(clap::Args)]
pub struct Args {
    /// The bugs to look for, one at a time [default: all that the oracles here can see]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    bugs: Vec<String>,
    /// Leave the baseline out
    #[arg(long)]
    no_baseline: bool,
    #[command(flatten)]
    budget: Budget,
}

#[derive(clap::Args)]
pub struct QuietArgs {
    /// The operators to fuzz [default: all of the simulator's]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    operators: Vec<String>,
    /// The simulated SoC
    #[arg(long, default_value = "910b", value_parser = ["910b", "950"])]
    soc: String,
    #[command(flatten)]
    budget: Budget,
}

#[derive(clap::Args)]
struct Budget {
    /// For each operator and seed
    #[arg(long, default_value_t = 20_000, value_parser = clap::value_parser!(u64).range(1..))]
    cases: u64,
    /// How many seeds, counted from 0
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// The base limit for each call
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    corpus: CorpusArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let chosen = choose("bug", &args.bugs, BUGS.iter().map(|bug| bug.name).collect())?;
    let chosen = BUGS.iter().filter(|bug| chosen.contains(&bug.name));
    let (bugs, unseen): (Vec<_>, Vec<_>) =
        chosen.partition(|bug| !args.bugs.is_empty() || is_visible(bug));
    if !unseen.is_empty() {
        eprintln!("{} bugs are left out: only PyTorch can see them, and it is off", unseen.len());
    }
    let (mut out, mut rows) = (io::stdout().lock(), Vec::new());
    if !args.budget.json {
        writeln!(out, "{:<30} {:<20} {:>14} {:>14}  seen as", "bug", "kind", "search", "baseline")?;
    }
    args.budget.spend(|bench| {
        for bug in bugs {
            let search = bench.measure(bug, Strategy::Search)?;
            let baseline = (!args.no_baseline).then(|| bench.measure(bug, Strategy::Uniform));
            let baseline = baseline.transpose()?;
            let row =
                Row { bug: bug.name, operator: bug.operator, kind: bug.kind, search, baseline };
            if !args.budget.json {
                write_row(&mut out, &row)?;
            }
            rows.push(row);
        }
        Ok(())
    })?;
    let summary = Summary::of(&rows);
    if args.budget.json {
        writeln!(
            out,
            "{}",
            json!({ "cases": args.budget.cases, "bugs": rows, "summary": summary })
        )?;
    } else {
        write_summary(&mut out, &summary)?;
    }
    Ok(ExitCode::SUCCESS)
}

pub fn run_quiet(args: &QuietArgs) -> anyhow::Result<ExitCode> {
    let all = OPERATORS.iter().map(|operator| operator.name).collect();
    let (chosen, mut out, mut confirmable) =
        (choose("operator", &args.operators, all)?, io::stdout().lock(), 0);
    args.budget.spend(|bench| {
        for operator in &chosen {
            for (hit, count) in bench.false_alarms(operator, &args.soc)? {
                confirmable += u64::from(could_be_confirmed(&hit));
                if args.budget.json {
                    writeln!(out, "{}", json!({ "hits": count, "sample": hit }))?;
                    continue;
                }
                let (kind, cause) = (hit.signature.kind, &hit.signature.cause);
                let doubt = hit.doubt.as_ref().map_or("NO DOUBT".to_owned(), ToString::to_string);
                writeln!(out, "{operator}: {count} of {kind} ({cause}): {doubt}")?;
                writeln!(out, "  {}\n  {}", hit.actual, hit.case)?;
            }
        }
        Ok(())
    })?;
    let cases = args.budget.cases.saturating_mul(args.budget.seeds * chosen.len() as u64);
    eprintln!("{confirmable} signatures could be confirmed, in up to {cases} cases");
    Ok(if confirmable == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Budget {
    fn spend(&self, work: impl FnOnce(&Bench<'_>) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let (corpus, (simulator, _folder)) = (self.corpus.load()?, super::simulator()?);
        let target = Target { timeout: self.timeout, ..simulator };
        work(&Bench { target: &target, corpus: &corpus, cases: self.cases, seeds: self.seeds })
    }
}

fn choose(
    what: &str,
    given: &[String],
    all: Vec<&'static str>,
) -> anyhow::Result<Vec<&'static str>> {
    let known = |name: &String| {
        all.iter().copied().find(|known| known == name).with_context(|| {
            let near = nearest(name, all.iter().copied()).unwrap_or_default();
            format!("the simulator has no {what} `{name}`; the nearest is `{near}`")
        })
    };
    if given.is_empty() { Ok(all) } else { given.iter().map(known).collect() }
}

fn write_row(out: &mut impl Write, row: &Row) -> io::Result<()> {
    let cell =
        |runs: &Runs| format!("{} ({}/{})", runs.median, runs.found(), runs.first_hits.len());
    let (search, baseline) =
        (cell(&row.search), row.baseline.as_ref().map(cell).unwrap_or_default());
    let kinds = row.search.kinds.iter().map(|kind| kind.name());
    let others = kinds.filter(|kind| *kind != row.kind).collect::<Vec<_>>().join(", ");
    let line = format!("{:<30} {:<20} {search:>14} {baseline:>14}  {others}", row.bug, row.kind);
    writeln!(out, "{}", line.trim_end())
}

fn write_summary(out: &mut impl Write, summary: &Summary) -> io::Result<()> {
    writeln!(out, "\nEach cell is the median of cases to the first hit, and the seeds that hit.")?;
    writeln!(
        out,
        "The search finds {} of {} bugs in the median run.",
        summary.found, summary.bugs
    )?;
    if let Some(found) = summary.found_by_baseline {
        writeln!(out, "The baseline finds {found}.")?;
    }
    summary.speed_up.iter().try_for_each(|speed_up| {
        let hard = summary.hard_bugs;
        writeln!(out, "For the {hard} that take it over 1,000 cases, the search needs {speed_up:.1} times fewer.")
    })
}
