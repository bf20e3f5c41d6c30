//! The subcommands, one module each.

use std::process::ExitCode;

mod completions;
mod sim;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Manage the simulator
    Sim(sim::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Sim(args) => sim::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}
