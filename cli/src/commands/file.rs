use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use npufuzz_coordinator::{Config, Coordinator};
use npufuzz_proto::FileFindings;
use npufuzz_proto::request::Body;
use npufuzz_report::{Report, Step};

use crate::store::StoreArgs;

#[derive(clap::Args)]
pub struct Args {
    /// The findings to file [default: all that are due]
    ids: Vec<String>,
    #[command(flatten)]
    store: StoreArgs,
    /// With --state, the file whose [filing] table names the tracker; a coordinator has its own
    #[arg(long, value_name = "FILE", conflicts_with = "coordinator")]
    config: Option<PathBuf>,
    /// Search the tracker and say what would be filed, but send nothing
    #[arg(long)]
    dry_run: bool,
    /// File findings from the simulator and its vector core model too
    #[arg(long)]
    simulated: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let config = args.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
    let mut store =
        args.store.open_with(|state, corpus| Coordinator::open_existing(state, corpus, config))?;
    let request = FileFindings { ids: args.ids, dry_run: args.dry_run, simulated: args.simulated };
    let reports: Vec<Report> = store.ask(Body::FileFindings(request))?;
    let mut out = std::io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&reports)?)?;
    } else {
        reports
            .iter()
            .try_for_each(|report| writeln!(out, "{}: {}", report.finding, report.step))?;
    }
    let has_failed = reports.iter().any(|report| matches!(report.step, Step::Failed(_)));
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
