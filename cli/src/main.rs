//! A fuzzing farm for Ascend aclnn operators.

use std::io::{ErrorKind, IsTerminal, Write};
use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::EnvFilter;

mod backup_contents;
mod calls;
mod cards;
mod ci_reports;
mod commands;
mod corpus;
mod finding_detail;
mod finding_table;
mod gate;
mod local_farm;
mod log_input;
mod progress;
mod scope;
mod service;
mod store;
mod summary;
mod table;
mod target;

/// Making a case is mostly small allocations. The vendor's libraries keep the C library's heap.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(name = "npufuzz", version, about)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    // Before all else, since a sandbox process starts anew after every fault.
    if std::env::args_os().nth(1).is_some_and(|first| first == npufuzz_sandbox::CHILD_COMMAND) {
        npufuzz_sandbox::child_main();
    }
    let cli = Cli::parse();
    let filter = EnvFilter::try_from_env("NPUFUZZ_LOG")
        .unwrap_or_else(|_| "warn,npufuzz=info,sled=off,html5ever=off".into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_ansi(std::io::stderr().is_terminal())
        .with_writer(std::io::stderr)
        // Reporting a closed standard error would panic, and the signal handler logs too.
        .log_internal_errors(false)
        .init();
    cli.command.run().unwrap_or_else(|error| {
        // The reader has what it wanted, as with `| head`.
        if error
            .downcast_ref::<std::io::Error>()
            .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        // After a hangup there is no terminal to write to.
        writeln!(std::io::stderr(), "error: {error:#}").ok();
        ExitCode::FAILURE
    })
}
