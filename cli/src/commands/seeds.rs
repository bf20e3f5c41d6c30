use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use npufuzz_importer::read_seeds_with_notes;

use crate::corpus::CorpusArgs;
use crate::finding_table::printable;

#[derive(clap::Args)]
pub struct Args {
    /// ATK files (.json) and TTK files (.csv)
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The case file to write, such as corpus/seeds.jsonl; standard output by default
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    corpus: CorpusArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let corpus = args.corpus.load()?;
    let contracts = |name: &str| corpus.contract(name).map_err(|error| error.to_string());
    let (mut cases, mut skipped) = (Vec::new(), 0);
    for file in &args.files {
        let (seeds, notes) = read_seeds_with_notes(file, &contracts)?;
        let lines = seeds.skipped.iter().map(ToString::to_string);
        for line in lines.chain(notes.iter().map(ToString::to_string)) {
            eprintln!("{}", printable(&line));
        }
        skipped += seeds.skipped.len();
        cases.extend(seeds.cases);
    }
    ensure!(!cases.is_empty(), "no entry gave a case");
    let lines: String = cases.iter().map(|case| format!("{case}\n")).collect();
    match &args.out {
        Some(path) => {
            let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
            let written = folder.and_then(|()| fs::write(path, lines));
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        None => std::io::stdout().write_all(lines.as_bytes())?,
    }
    eprintln!("{} cases; {skipped} entries skipped", cases.len());
    Ok(ExitCode::SUCCESS)
}
