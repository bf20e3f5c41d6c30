use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use npufuzz_contract::{Origin, Spec};
use npufuzz_corpus::{Corpus, read_cases};
use npufuzz_importer::{Import, import, import_after};

#[derive(clap::Args)]
pub struct Args {
    /// Checkouts of the vendor's operator repositories, any folders with `aclnn*.md` pages or `*_def.cpp` definitions, or installed operator packages
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// The folder to write the contracts to, one file for each operator
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// A case file with one working call of each operator that has no page
    #[arg(long, value_name = "FILE")]
    case: Option<PathBuf>,
    /// A folder of your own contracts and corrections, to carry over with the shipped ones
    #[arg(long, value_name = "DIR")]
    corpus: Vec<PathBuf>,
    /// Write what the pages say and nothing else: carry no correction and no contract over
    #[arg(long, conflicts_with = "corpus")]
    plain: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut cases = Vec::new();
    if let Some(path) = &args.case {
        for read in read_cases(path)? {
            cases.push(read?.case);
        }
    }
    let mut out = std::io::stdout().lock();
    if args.plain {
        let import = import(&args.folders, &cases)?;
        let set_aside = import.write_plain(&args.out)?;
        summarize(&import)?;
        for place in set_aside {
            writeln!(out, "set aside: {} may hold work of yours", place.display())?;
        }
    } else {
        let import = import_after(&Corpus::shipped_import(), &args.folders, &cases)?;
        let report = import.write_carrying(&args.out, &args.corpus)?;
        summarize(&import)?;
        write!(out, "{report}")?;
    }
    Ok(ExitCode::SUCCESS)
}

fn summarize(import: &Import) -> std::io::Result<()> {
    let mut out = std::io::stdout().lock();
    for skipped in &import.skipped {
        writeln!(out, "{skipped}")?;
    }
    let count = |has: fn(&Spec) -> bool| import.contracts.values().filter(|spec| has(spec)).count();
    writeln!(out, "{} contracts from {} pages", import.contracts.len(), import.pages)?;
    writeln!(
        out,
        "  {} from packages, to be edited",
        count(|spec| spec.origin == Origin::Package)
    )?;
    writeln!(out, "  {} with a known-good call", count(|spec| spec.example.is_some()))?;
    writeln!(out, "  {} complete", count(|spec| spec.complete))?;
    writeln!(out, "  {} with lines that were not understood", count(|spec| !spec.unread.is_empty()))
}
