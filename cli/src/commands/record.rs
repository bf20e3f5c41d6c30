//! `record`: run a program, and write its aclnn calls as cases.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use npufuzz_recorder::{Options, record};
use npufuzz_sandbox::{Target, find_cann_home};

use crate::corpus::CorpusArgs;
use crate::target::parse_size;

#[derive(clap::Args)]
pub struct Args {
    /// The file of cases to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The CANN installation that the program uses [default: $ASCEND_HOME_PATH, or else where the installer puts it]
    #[arg(long, value_name = "DIR")]
    cann_home: Option<PathBuf>,
    #[command(flatten)]
    corpus: CorpusArgs,
    /// Wait for the device after each call, name the one that faults and save its inputs; slow
    #[arg(long)]
    sync: bool,
    /// Record the contents of integer and boolean inputs of up to so many elements; 0 for none
    #[arg(long, value_name = "N", default_value_t = 1024, value_parser = clap::value_parser!(u64).range(..=65_536))]
    control_limit: u64,
    /// The most input data that --sync keeps of one call
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = parse_size)]
    save_limit: u64,
    /// The program and its arguments, after --
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    program: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let corpus = args.corpus.load_checked()?;
    let mut command = Command::new(&args.program[0]);
    command.args(&args.program[1..]);
    if let Some(home) = &args.cann_home {
        offer_installation(&mut command, home)?;
    }
    let options = Options {
        out: args.out,
        cann_home: args.cann_home.or_else(find_cann_home),
        synchronises: args.sync,
        control_limit: args.control_limit,
        save_limit: args.save_limit,
    };
    let summary = record(command, &options, corpus)?;
    // The program's status counts even if nobody reads standard error any more.
    let _ = write!(io::stderr(), "{summary}");
    Ok(summary.exit_status.into())
}

/// Spares sourcing `set_env.sh`. What the environment has set already comes first.
fn offer_installation(command: &mut Command, home: &Path) -> anyhow::Result<()> {
    let installed = Target::new(env::current_exe()?, home).library_path()?;
    let inherited = variable("LD_LIBRARY_PATH");
    let folders = inherited.iter().flat_map(env::split_paths).chain(installed);
    command.env("LD_LIBRARY_PATH", env::join_paths(folders)?);
    if variable("ASCEND_HOME_PATH").is_none() {
        command.env("ASCEND_HOME_PATH", home.canonicalize()?);
    }
    Ok(())
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}
