//! `npufuzz sim`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Unpack the simulator's libraries and headers, laid out like a CANN installation
    Install {
        /// The folder to use as --cann-home or ASCEND_HOME_PATH
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

pub fn run(Args { action: Action::Install { folder } }: Args) -> anyhow::Result<ExitCode> {
    let shown = folder.display();
    npufuzz_sim::install(&folder)
        .with_context(|| format!("cannot install the simulator in {shown}"))?;
    writeln!(
        std::io::stdout(),
        "Installed the simulator. Try: npufuzz doctor --cann-home {shown}"
    )?;
    Ok(ExitCode::SUCCESS)
}
