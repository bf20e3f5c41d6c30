//! The subcommands, one module each.

use std::process::ExitCode;

mod completions;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a completion script for a shell
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Completions(args) => completions::run(args),
        }
    }
}
