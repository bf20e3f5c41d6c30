use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use npufuzz_coordinator::{Config, Coordinator};
use npufuzz_model::Assessed;
use npufuzz_proto::request::Body;
use npufuzz_proto::to_json;
use npufuzz_report::{Artefacts, read_sanitizer_log};

use crate::store::StoreArgs;

#[derive(clap::Args)]
pub struct Args {
    /// mssanitizer's output; `-` is standard input
    log: PathBuf,
    #[command(flatten)]
    store: StoreArgs,
    /// More rules for known artefacts of the tool
    #[arg(long, value_name = "FILE")]
    artefacts: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut artefacts = Artefacts::shipped();
    if let Some(path) = &args.artefacts {
        let place = || format!("cannot read the rules in {}", path.display());
        artefacts
            .extend_from(&npufuzz_proto::files::read_small(path).with_context(place)?)
            .with_context(place)?;
    }
    let causes =
        crate::log_input::open(&args.log).and_then(|log| read_sanitizer_log(log, &artefacts));
    let causes = causes.with_context(|| format!("cannot read the log {}", args.log.display()))?;
    if causes.is_empty() {
        let log = args.log.display();
        tracing::warn!("{log} holds no report; mssanitizer's begin with `====== ERROR:`");
    }
    let mut store = args
        .store
        .open_with(|state, corpus| Coordinator::open(state, corpus, Config::default()))?;
    let findings: Vec<Assessed> = store.ask(Body::IngestJson(to_json(&causes)))?;
    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&crate::finding_table::titled(&findings))?)?;
    } else {
        crate::finding_table::write(&mut out, &findings)?;
    }
    Ok(ExitCode::SUCCESS)
}
