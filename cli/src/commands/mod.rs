//! The subcommands, one module each.

use std::process::ExitCode;

mod completions;
mod replay;
mod sim;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run saved cases under every oracle; exits 42 if any shows a bug
    Replay(replay::Args),
    /// Manage the simulator
    Sim(sim::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Replay(args) => replay::run(args),
            Self::Sim(args) => sim::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}
