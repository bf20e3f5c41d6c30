use std::collections::BTreeMap;
use std::io::Write;
use std::process::ExitCode;

use npufuzz_contract::{Contract, Tag};
use npufuzz_corpus::Quality;
use npufuzz_model::Soc;
use npufuzz_sandbox::{Sandbox, SandboxError};
use serde::Serialize;

use crate::corpus::CorpusArgs;
use crate::table::table;
use crate::target::TargetArgs;

#[derive(clap::Args)]
pub struct Args {
    /// Only operators whose names contain this, in any letter case
    #[arg(value_name = "TEXT")]
    filter: Option<String>,
    /// Only operators whose pages do not exclude this SoC
    #[arg(long)]
    soc: Option<Soc>,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    corpus: CorpusArgs,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row {
    operator: String,
    /// A SoC that is absent is unknown.
    socs: BTreeMap<Soc, bool>,
    contract: Quality,
    known_good_call: bool,
    unread_lines: usize,
    tags: Vec<Tag>,
    /// Null without a target.
    installed: Option<bool>,
    /// Why an installed operator cannot be called.
    disabled: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let corpus = args.corpus.load()?;
    let has_target = args.target.sim || args.target.cann_home.is_some();
    let open = has_target.then(|| args.target.locate()).transpose()?;
    let start = |open: &crate::target::OpenTarget| {
        Sandbox::start(&open.target, open.devices.first().copied().unwrap_or(0))
    };
    let mut sandbox = open.as_ref().map(start).transpose()?;
    let filter = args.filter.as_deref().unwrap_or_default();
    let names = corpus.names().filter(|name| name.to_lowercase().contains(&filter.to_lowercase()));
    let mut contracts = names.map(|name| corpus.contract(name)).collect::<Result<Vec<_>, _>>()?;
    if contracts.is_empty() {
        corpus.contract(filter)?;
    }
    contracts.retain(|contract| args.soc.is_none_or(|soc| contract.supports(soc) != Some(false)));
    let rows = contracts.iter().map(|contract| row(contract, sandbox.as_mut()));
    let rows = rows.collect::<Result<Vec<_>, _>>()?;
    let mut out = std::io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&rows)?)?;
    } else {
        let header =
            ["OPERATOR", "SOCS", "CONTRACT", "TAGS", if has_target { "INSTALLED" } else { "" }];
        writeln!(
            out,
            "{}\n\n{}",
            table(header, rows.iter().map(cells)),
            totals(&rows, has_target)
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

fn row(contract: &Contract, sandbox: Option<&mut Sandbox>) -> Result<Row, SandboxError> {
    let (mut installed, mut disabled) = (None, None);
    if let Some(sandbox) = sandbox {
        installed = Some(sandbox.has_symbol(contract.operator())?);
        match (installed == Some(true)).then(|| sandbox.operator(&contract.signature)) {
            Some(Err(error @ SandboxError::Unavailable { .. })) => {
                disabled = Some(error.to_string())
            }
            other => drop(other.transpose()?),
        }
    }
    Ok(Row {
        operator: contract.operator().to_owned(),
        socs: contract.spec.socs.clone(),
        contract: Quality::of(contract),
        known_good_call: contract.example().is_some(),
        unread_lines: contract.spec.unread.len(),
        tags: contract.spec.tags.clone(),
        installed,
        disabled,
    })
}

fn cells(row: &Row) -> [String; 5] {
    let socs: Vec<_> =
        row.socs.iter().filter(|entry| *entry.1).map(|entry| entry.0.name()).collect();
    let tags: Vec<_> = row.tags.iter().map(|tag| tag.name()).collect();
    let installed = match (&row.disabled, row.installed) {
        (Some(why), _) => format!("disabled: {why}"),
        (None, Some(installed)) => (if installed { "yes" } else { "no" }).to_owned(),
        (None, None) => String::new(),
    };
    [row.operator.clone(), socs.join(" "), row.contract.to_string(), tags.join(" "), installed]
}

fn totals(rows: &[Row], has_target: bool) -> String {
    let count = |quality: &Quality| rows.iter().filter(|row| row.contract == *quality).count();
    let qualities: Vec<_> =
        Quality::ALL.iter().map(|quality| format!("{} {quality}", count(quality))).collect();
    let installed = match has_target {
        true => {
            format!("{} installed", rows.iter().filter(|row| row.installed == Some(true)).count())
        }
        false => "--sim or --cann-home DIR shows which are installed".to_owned(),
    };
    format!("Operators: {} ({}); {installed}", rows.len(), qualities.join(", "))
}
