use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use npufuzz_corpus::{Corpus, untried, weaknesses};
use serde::Serialize;

use crate::corpus::{CorpusArgs, check_cost};

#[derive(clap::Args)]
pub struct Args {
    /// Contracts, corrections, files of cases, or folders of them [default: the shipped contracts]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    corpus: CorpusArgs,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    contracts: usize,
    errors: Vec<String>,
    warnings: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let report = check(&[args.corpus.folders, args.paths].concat());
    let mut out = std::io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&report)?)?;
    } else {
        let Report { contracts, errors, warnings } = &report;
        warnings.iter().try_for_each(|warning| writeln!(out, "warning: {warning}"))?;
        errors.iter().try_for_each(|error| writeln!(out, "error: {error}"))?;
        writeln!(
            out,
            "Contracts: {contracts}, errors: {}, warnings: {}",
            errors.len(),
            warnings.len()
        )?;
    }
    Ok(if report.errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn check(paths: &[PathBuf]) -> Report {
    let (corpus, problems) = Corpus::load_leniently(paths);
    let names: Vec<_> =
        if paths.is_empty() { corpus.names().collect() } else { corpus.own_names().collect() };
    let errors = problems.iter().map(ToString::to_string).collect();
    let mut report = Report { contracts: names.len(), errors, warnings: Vec::new() };
    for name in names {
        match corpus.contract(name) {
            Ok(contract) => {
                if let Err(error) = check_cost(&contract) {
                    report.errors.push(format!("{error:#}"));
                    continue;
                }
                let found = weaknesses(&contract).into_iter().chain(untried(&contract));
                report.warnings.extend(found.map(|weak| {
                    format!(
                        "{}: {}",
                        corpus.locate(name, weak.key).unwrap_or_default(),
                        weak.problem
                    )
                }))
            }
            Err(error) => report.errors.push(error.to_string()),
        }
    }
    report.errors.extend(corpus.case_problems().iter().map(ToString::to_string));
    report
}
