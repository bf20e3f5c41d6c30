use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use npufuzz_contract::{Expr, Verdict};
use npufuzz_corpus::{Corpus, RecordedCall, read_calls, retired_rules_broken};
use npufuzz_model::Soc;
use serde::Serialize;

use crate::corpus::{CorpusArgs, MAX_STEPS_PER_CASE, afford};

#[derive(clap::Args)]
pub struct Args {
    /// A file of JSON cases, one a line; `-` is standard input
    cases: PathBuf,
    /// 910b, 910_93, 950 or 310p
    #[arg(long)]
    soc: Soc,
    /// Also say whether this expression holds for each case
    #[arg(long, value_name = "CEL", value_parser = Expr::parse, allow_hyphen_values = true)]
    expr: Option<Expr>,
    /// Also say which modes each case is in
    #[arg(long)]
    show_modes: bool,
    #[command(flatten)]
    corpus: CorpusArgs,
    /// Print JSON, which this command always does
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Line {
    Judged {
        verdict: Verdict,
        broken: Vec<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        holds: Option<bool>,
        #[serde(skip_serializing_if = "Option::is_none")]
        modes: Option<Vec<String>>,
    },
    Failed {
        error: String,
    },
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let corpus = args.corpus.load()?;
    let (mut out, mut status) = (BufWriter::new(std::io::stdout().lock()), ExitCode::SUCCESS);
    let mut warned = false;
    for read in read_calls(&args.cases, u64::MAX)? {
        let judged = read
            .map_err(anyhow::Error::from)
            .and_then(|read| judge(&args, &corpus, read, &mut warned));
        let line = judged.unwrap_or_else(|error| {
            status = ExitCode::FAILURE;
            Line::Failed { error: format!("{error:#}") }
        });
        writeln!(out, "{}", serde_json::to_string(&line)?)?;
    }
    out.flush()?;
    Ok(status)
}

fn judge(
    args: &Args,
    corpus: &Corpus,
    read: RecordedCall,
    warned: &mut bool,
) -> anyhow::Result<Line> {
    let RecordedCall { line, mut case, blobs: _held, .. } = read;
    let place = || format!("{}:{line}", args.cases.display());
    let contract = corpus.conform(&mut case).with_context(place)?;
    let judge = || contract.judge(&case, args.soc);
    let judgement = afford(&contract, &mut { MAX_STEPS_PER_CASE }, judge).with_context(place)?;
    let broken = judgement.broken_ids();
    // A file may mix operators, so a foreign name is no error; but it may be a typing mistake.
    if let Some(Err(problem)) = args.expr.as_ref().map(|expr| contract.check_names(expr))
        && !std::mem::replace(warned, true)
    {
        tracing::warn!("{}: --expr cannot hold for {}: {problem}", place(), case.operator);
    }
    let holds = args.expr.as_ref().map(|expr| {
        // A stored region may name a rule by an id that it no longer has.
        let ids = [broken.clone(), retired_rules_broken(&case, args.soc)].concat();
        expr.holds(&contract.scope(&case, args.soc).with_broken(&ids))
    });
    let modes = args.show_modes.then(|| contract.modes_of(&case, args.soc));
    let modes = modes.map(|names| names.into_iter().map(str::to_owned).collect());
    Ok(Line::Judged { verdict: judgement.verdict, broken, holds, modes })
}
