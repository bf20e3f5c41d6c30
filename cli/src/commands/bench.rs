//! `bench`: measure the farm.

mod bugs;
mod device_hour;
mod regions;
mod speed;

use std::process::ExitCode;

use anyhow::Context;
use npufuzz_sandbox::Target;
use tempfile::TempDir;

use crate::target::unpack_simulator;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    benchmark: Benchmark,
}

#[derive(clap::Subcommand)]
enum Benchmark {
    /// Confirmed bugs per device-hour, on a simulator that is as slow to start as a real runtime
    Yield(device_hour::Args),
    /// Cases to the first hit of each planted bug, beside a uniform baseline
    Bugs(bugs::Args),
    /// What the oracles object to with every bug off; exits 1 if any of it could be confirmed
    FalseAlarms(bugs::QuietArgs),
    /// How the regions of a store's confirmed findings hold on fresh cases, on any library
    Regions(Box<regions::Args>),
    /// Speed and size, beside a bare C++ loop, a Python loop and one process per case
    Speed(speed::Args),
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.benchmark {
        Benchmark::Yield(args) => device_hour::run(&args),
        Benchmark::Bugs(args) => bugs::run(&args),
        Benchmark::FalseAlarms(args) => bugs::run_quiet(&args),
        Benchmark::Regions(args) => regions::run(&args),
        Benchmark::Speed(args) => speed::run(&args),
    }
}

/// The target is good while the folder lasts.
fn simulator() -> anyhow::Result<(Target, TempDir)> {
    let executable = std::env::current_exe().context("cannot find this program's own file")?;
    let folder = unpack_simulator()?;
    let target = Target::new(executable, folder.path());
    Ok((target.with_env("ASCEND_CUSTOM_OPP_PATH", "").with_env("ASCEND_OPP_PATH", ""), folder))
}
