//! `npufuzz run`: a coordinator and an agent on loopback, for one campaign.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use npufuzz_coordinator::listing::Since;

use crate::calls::Calls;
use crate::cards::CardArgs;
use crate::ci_reports::CiArgs;
use crate::corpus::CorpusArgs;
use crate::gate::{FOUND, GateArgs, Outcome};
use crate::local_farm::{self, LocalFarm, Pages};
use crate::scope::{ScopeArgs, start_campaign};
use crate::service::{self, parse_address};
use crate::store::Store;
use crate::summary::Summary;
use crate::target::TargetArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    corpus: CorpusArgs,
    /// Keep findings in this folder, and add to those that it holds [default: a temporary one]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Serve the pages and /metrics at this address
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    http: Option<SocketAddr>,
    /// A file that holds the token for the pages [default: the token in $NPUFUZZ_TOKEN]
    #[arg(long, value_name = "FILE", env = "NPUFUZZ_TOKEN_FILE")]
    token_file: Option<PathBuf>,
    /// List apart the findings that are new since this time, such as 2h or 2026-08-14
    /// [default: the start of the run]
    #[arg(long, value_name = "TIME")]
    since: Option<Since>,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cards: CardArgs,
    #[command(flatten)]
    gate: GateArgs,
    #[command(flatten)]
    ci: CiArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let started = Instant::now();
    args.ci.begin()?;
    let seeds = args.scope.read_seeds(args.target.memory_limit)?;
    let (runtime, interrupted) = service::start()?;
    let target = service::open_target(&args.target)?;
    let temporary = tempfile::Builder::new().prefix("npufuzz-state-").tempdir()?;
    let gate = args.gate.open(args.state.as_deref(), temporary.path())?;
    let state = gate.as_ref().map(|gate| gate.state.as_path()).or(args.state.as_deref());
    let (state, mut corpus) = (state.unwrap_or(temporary.path()), args.corpus.load_checked()?);
    seeds.iter().try_for_each(|seeds| seeds.complete(&mut corpus, &target.target))?;
    let is_kept = args.state.is_some() || args.gate.keeps_result();
    let coordinator = local_farm::open(state, is_kept, corpus)?;
    // Nobody will see the drafts.
    if !is_kept && args.http.is_none() {
        coordinator.check_no_reproducers();
    }
    let mut store = Store::Local(coordinator.clone());

    let options = args.cards.agent_options("local".into(), &target, args.target.sim);
    let pages = args.http.map(|address| Pages { address, token_file: args.token_file.as_deref() });
    let farm =
        runtime.block_on(LocalFarm::start(coordinator, options, args.cards.capacity(), pages))?;
    let fuzzed =
        fuzz(&mut store, &args.scope, seeds, || interrupted.is_cancelled() || farm.has_failed());
    runtime.block_on(farm.stop())?;

    let (campaign, trouble) = fuzzed?;
    let mut summary = Summary::of(&mut store, campaign)?;
    summary.campaign.seconds = started.elapsed().as_secs_f64();
    summary.since = args.since.unwrap_or(summary.since);
    let mut outcome = summary.check().and(trouble);
    if let Some(gate) = &gate {
        outcome = gate.decide(&mut summary, outcome, &target, &args.corpus.load()?);
    }
    conclude(&summary, outcome, &args)
}

fn conclude(
    summary: &Summary,
    outcome: anyhow::Result<()>,
    args: &Args,
) -> anyhow::Result<ExitCode> {
    let written = args.ci.write(summary, outcome.as_ref().err());
    let has_news = summary.check().is_ok() || args.json && summary.gate.is_some();
    let printed = if has_news { summary.print(args.json) } else { Ok(()) };
    outcome.and(written)?;
    // A closed pipe counts as success, and must not hide the verdict.
    match &summary.gate {
        Some(verdict) if verdict.outcome == Outcome::Fail => Ok(FOUND.into()),
        _ => printed.map(|()| ExitCode::SUCCESS),
    }
}

/// Returns the campaign, and the trouble that ended it early; its results stand all the same.
fn fuzz(
    store: &mut Store,
    scope: &ScopeArgs,
    seeds: Option<Calls>,
    must_stop: impl Fn() -> bool,
) -> anyhow::Result<(u64, anyhow::Result<()>)> {
    local_farm::wait_for_devices(store, &must_stop)?;
    let campaign = start_campaign(store, scope.to_scope(), seeds)?;
    if campaign.budget_used().is_none() {
        tracing::info!("no --cases or --duration is given, so this runs until Ctrl-C");
    }
    Ok((campaign.id, local_farm::watch(store, &campaign, must_stop)?))
}
