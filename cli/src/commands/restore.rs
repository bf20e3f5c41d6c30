//! `npufuzz restore`.

use std::path::PathBuf;
use std::process::ExitCode;

use npufuzz_coordinator::Coordinator;

#[derive(clap::Args)]
pub struct Args {
    /// A backup, or one of a state directory's snapshots
    file: PathBuf,
    /// A folder that holds no store; it is made if need be
    #[arg(long, value_name = "DIR")]
    state: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let records = Coordinator::restore(&args.file, &args.state)?;
    tracing::info!("restored {records} records to {}", args.state.display());
    crate::backup_contents::restore(&args.file, &args.state)?;
    Ok(ExitCode::SUCCESS)
}
