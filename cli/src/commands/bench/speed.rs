//! `bench speed`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use npufuzz_bench::speed::{Bench, Bound, Effort, Figure, TARGETS};
use npufuzz_corpus::Corpus;
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    /// The targets to measure, as numbered in docs/performance.md [default: all]
    #[arg(long, value_name = "1,2", value_delimiter = ',', value_parser = parse_target)]
    targets: Vec<u8>,
    /// The installation whose first phases target 3 calls [default: the simulator]
    #[arg(long, value_name = "DIR")]
    cann_home: Option<PathBuf>,
    /// Measure each figure once and briefly, to see that the benchmark works
    #[arg(long)]
    quick: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    if cfg!(debug_assertions) {
        tracing::warn!("this is a debug build; measure with `cargo build --release`");
    }
    let (corpus, (simulator, _folder)) = (Corpus::load(&[])?, super::simulator()?);
    let effort = if args.quick { Effort::QUICK } else { Effort::FULL };
    let mut bench = Bench::new(simulator, args.cann_home.as_deref(), &corpus, effort)?;
    let (mut out, mut all) = (io::stdout().lock(), Vec::new());
    for target in TARGETS.filter(|target| args.targets.is_empty() || args.targets.contains(target))
    {
        let figures = bench.measure(target)?;
        if !args.json {
            figures.iter().try_for_each(|figure| write_row(&mut out, target, figure))?;
        }
        all.push(json!({ "target": target, "figures": figures }));
    }
    if args.json {
        writeln!(out, "{}", json!(all))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn parse_target(text: &str) -> Result<u8, String> {
    let target = text.parse().ok().filter(|target| TARGETS.contains(target));
    target.ok_or_else(|| format!("give {} to {}", TARGETS.start(), TARGETS.end()))
}

fn write_row(out: &mut impl Write, target: u8, figure: &Figure) -> io::Result<()> {
    let Figure { name, value, bound, basis } = figure;
    let bound = bound.map_or_else(String::new, |bound| match bound {
        Bound::AtLeast(least) => format!(">= {least}"),
        Bound::AtMost(most) => format!("<= {most}"),
    });
    let verdict = figure.is_met().map_or("", |is_met| if is_met { "met" } else { "MISSED" });
    writeln!(out, "{target}  {name:<56} {value:>8.2} {bound:<8} {verdict:<6}  {basis}")
}
