//! `bench regions`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use npufuzz_agent::lab::{Lab, LabSettings, Notebook};
use npufuzz_bench::regions::{Effort, Row, Summary, measure};
use npufuzz_model::{Finding, Status};
use npufuzz_proto::ListFindings;
use npufuzz_proto::request::Body;
use npufuzz_sandbox::Sandbox;
use serde_json::json;

use crate::corpus::CorpusArgs;
use crate::finding_table::printable;
use crate::store::StoreArgs;
use crate::target::TargetArgs;

/// Larger calls get descriptors alone, as they do in a campaign.
const MAX_CASE_BYTES: u64 = 32 << 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    corpus: CorpusArgs,
    /// The calls made up for each operator, to find those inside a region
    #[arg(long, default_value_t = 20_000)]
    cases: u64,
    /// How many of them are run, to find hits outside
    #[arg(long, default_value_t = 1500)]
    runs: u64,
    /// Take one that the campaign did not have
    #[arg(long, default_value_t = 7919)]
    seed: u64,
    /// The most time for each of an operator's three passes
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = humantime::parse_duration)]
    time: Duration,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let findings: Vec<Finding> = args.store.open()?.ask(Body::ListFindings(ListFindings {}))?;
    let mut by_operator = BTreeMap::<&str, Vec<&Finding>>::new();
    for finding in &findings {
        by_operator.entry(&finding.operator).or_default().push(finding);
    }
    by_operator.retain(|_, own| own.iter().any(|finding| finding.status == Status::Confirmed));

    let (corpus, open) = (args.corpus.load()?, args.target.open()?);
    let device = *open.devices.first().context("the installation has no device")?;
    let mut sandbox = Sandbox::start(&open.target, device)?;
    let mut settings = LabSettings::from(&open.target);
    settings.max_case_bytes = settings.max_case_bytes.min(MAX_CASE_BYTES);
    let effort = Effort { seed: args.seed, generated: args.cases, run: args.runs, time: args.time };
    let (mut out, mut rows, mut notebook) = (io::stdout().lock(), Vec::new(), Notebook::default());
    if !args.json {
        writeln!(out, "{:<8} {:<28} {:>9} {:>7}  region", "id", "operator", "misbehave", "inside")?;
    }
    for (operator, own) in by_operator {
        let mut lab = Lab::new(&mut sandbox, corpus.contract(operator)?, &settings, &mut notebook);
        let measured = measure(&mut lab, &own, &effort)?;
        measured.iter().filter(|_| !args.json).try_for_each(|row| write_row(&mut out, row))?;
        rows.extend(measured);
    }
    let summary = Summary::of(&rows);
    if args.json {
        writeln!(out, "{}", json!({ "regions": rows, "summary": summary }))?;
        return Ok(ExitCode::SUCCESS);
    }
    let Summary { findings, short, measured, precise, complete, right } = summary;
    writeln!(
        out,
        "\n{short} of {findings} confirmed findings have a region of at most 160 characters, and fresh \
         cases fell into {measured} of those.\nIn {precise}, nine in ten of them misbehave. {complete} hold \
         nine in ten of their bug's hits. {right} do both."
    )?;
    Ok(ExitCode::SUCCESS)
}

fn write_row(out: &mut impl Write, row: &Row) -> io::Result<()> {
    let misbehaved = format!("{}/{}", row.misbehaved, row.runs);
    let inside = row.share_inside.map_or("-".to_owned(), |share| format!("{:.0}%", share * 100.0));
    let region = printable(row.region.as_deref().unwrap_or("none"));
    writeln!(out, "{:<8} {:<28} {misbehaved:>9} {inside:>7}  {region}", row.id, row.operator)
}
