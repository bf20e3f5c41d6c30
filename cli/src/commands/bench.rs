//! `bench`: measure the farm on the simulator.

mod bugs;

use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    benchmark: Benchmark,
}

#[derive(clap::Subcommand)]
enum Benchmark {
    /// Cases to the first hit of each planted bug, beside a uniform baseline
    Bugs(bugs::Args),
    /// What the oracles object to with every bug off; exits 1 if any of it could be confirmed
    FalseAlarms(bugs::QuietArgs),
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.benchmark {
        Benchmark::Bugs(args) => bugs::run(&args),
        Benchmark::FalseAlarms(args) => bugs::run_quiet(&args),
    }
}
