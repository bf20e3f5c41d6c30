use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use npufuzz_contract::Spec;
use npufuzz_importer::{Import, import};

#[derive(clap::Args)]
pub struct Args {
    /// Checkouts of the vendor's operator repositories, or any folders with `aclnn*.md` pages
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// The folder to write the contracts to, one file for each operator
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let import = import(&args.folders)?;
    import.write(&args.out)?;
    summarize(&import)?;
    Ok(ExitCode::SUCCESS)
}

fn summarize(import: &Import) -> std::io::Result<()> {
    let mut out = std::io::stdout().lock();
    for skipped in &import.skipped {
        writeln!(out, "skipped {}: {}", skipped.path.display(), skipped.reason)?;
    }
    let count = |has: fn(&Spec) -> bool| import.contracts.values().filter(|spec| has(spec)).count();
    writeln!(out, "{} contracts from {} pages", import.contracts.len(), import.pages)?;
    writeln!(out, "  {} with a known-good call", count(|spec| spec.example.is_some()))?;
    writeln!(out, "  {} complete", count(|spec| spec.complete))?;
    writeln!(out, "  {} with lines that were not understood", count(|spec| !spec.unread.is_empty()))
}
