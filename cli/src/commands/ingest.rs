use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};
use npufuzz_coordinator::{Config, Coordinator};
use npufuzz_model::{Assessed, Finding};
use npufuzz_proto::request::Body;
use npufuzz_proto::{ListFindings, to_json};
use npufuzz_report::{Artefacts, Incident, Log, read_log};

use crate::finding_table::{self, printable};
use crate::store::StoreArgs;

const HOW_TO_RECORD: &str = "\
A log does not hold the call's arguments. To capture the call, and then shrink it and draft a report:
  npufuzz record --sync --out calls.jsonl -- PROGRAM
  npufuzz triage calls.jsonl";

#[derive(clap::Args)]
pub struct Args {
    /// A program's output, a plog file or mssanitizer's output; `-` is standard input
    log: PathBuf,
    #[command(flatten)]
    store: StoreArgs,
    /// More rules for known artefacts of mssanitizer
    #[arg(long, value_name = "FILE")]
    artefacts: Option<PathBuf>,
    /// Print the findings as JSON, and all else to standard error
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let log = read(&args)?;
    let (findings, accounts) = take_in(&args.store, &log)?;
    let is_clean = log.says_clean && log.reports.is_empty() && log.incidents.is_empty();
    let mut out = io::stdout().lock();
    if args.json {
        eprint!("{accounts}");
        writeln!(out, "{}", serde_json::to_string(&finding_table::titled(&findings))?)?;
    } else {
        write!(out, "{accounts}")?;
        if is_clean || !findings.is_empty() {
            finding_table::write(&mut out, &findings)?;
        }
    }
    let name = args.log.display();
    if is_clean {
        eprintln!("mssanitizer says in {name} that it detected no error.");
    } else if findings.is_empty() && log.incidents.is_empty() {
        bail!(
            "found nothing in {name}: no device fault, failed aclnn call or mssanitizer report, \
             and no word of a clean mssanitizer run. Give the program's whole output with its \
             standard error, or a file from ~/ascend/log/debug/plog.\n{HOW_TO_RECORD}"
        );
    } else if findings.is_empty() {
        bail!("no failure in {name} is put down to an operator, so there is no finding");
    }
    Ok(ExitCode::SUCCESS)
}

fn read(args: &Args) -> anyhow::Result<Log> {
    let mut artefacts = Artefacts::shipped();
    if let Some(path) = &args.artefacts {
        let place = || format!("cannot read the rules in {}", path.display());
        artefacts
            .extend_from(&npufuzz_proto::files::read_small(path).with_context(place)?)
            .with_context(place)?;
    }
    let log = crate::log_input::open(&args.log).and_then(|log| read_log(log, &artefacts));
    log.with_context(|| format!("cannot read the log {}", args.log.display()))
}

/// The findings that the log made or matches, and an account of each incident.
fn take_in(store: &StoreArgs, log: &Log) -> anyhow::Result<(Vec<Assessed>, String)> {
    let mut store =
        store.open_with(|state, corpus| Coordinator::open(state, corpus, Config::default()))?;
    let stored: Vec<Assessed> = match log.incidents.is_empty() {
        true => Vec::new(),
        false => store.ask(Body::ListFindings(ListFindings {}))?,
    };
    let is_new = |incident: &&Incident| !stored.iter().any(|it| incident.repeats(&it.finding));
    let new = log.incidents.iter().filter(is_new).filter_map(Incident::cause);
    let causes = Vec::from_iter(log.reports.iter().cloned().chain(new));
    let mut findings: Vec<Assessed> = store.ask(Body::IngestJson(to_json(&causes)))?;
    let mut accounts = String::new();
    for incident in &log.incidents {
        let signature = incident.cause().map(|cause| cause.hit.signature);
        let own = findings.iter().map(|it| &it.finding).find(|finding| {
            finding.case.is_none()
                && finding.hit.as_ref().map(|it| &it.signature) == signature.as_ref()
        });
        let matching = Vec::from_iter(stored.iter().filter(|it| incident.matches(&it.finding)));
        accounts += &account(incident, own, &Vec::from_iter(matching.iter().map(|it| &it.finding)));
        for matched in matching {
            if findings.iter().all(|listed| listed.finding.id != matched.finding.id) {
                findings.push(matched.clone());
            }
        }
    }
    if log.incidents.iter().any(|incident| incident.cause().is_some()) {
        accounts.extend([HOW_TO_RECORD, "\n\n"]);
    }
    Ok((findings, accounts))
}

fn account(incident: &Incident, own: Option<&Finding>, matching: &[&Finding]) -> String {
    let kernel = incident.kernel.as_ref().zip(incident.symbol());
    let mut fields = vec![
        ("fault", Some(incident.fault())),
        ("kernel", kernel.map(|(kernel, symbol)| format!("{kernel} ({symbol})"))),
        ("core", incident.core()),
        ("reported by", incident.call.clone()),
        ("times", (incident.count > 1).then(|| incident.count.to_string())),
        ("kept as", own.map(|finding| format!("finding {}", finding.id))),
    ];
    fields.extend(matching.iter().map(|finding| {
        let Finding { id, operator, status, .. } = finding;
        let when = finding.region.as_ref().map(|region| format!(", when {region}"));
        (
            "matches",
            Some(format!("finding {id} of {operator} ({status}){}", when.unwrap_or_default())),
        )
    }));
    let mut issues =
        Vec::from_iter(own.iter().chain(matching).filter_map(|it| it.known_issue.as_ref()));
    issues.sort_unstable();
    issues.dedup();
    fields
        .extend(issues.into_iter().map(|issue| ("known issue", Some(format!("possibly {issue}")))));
    let line =
        |(name, value): (&str, Option<String>)| Some(format!("{name:<13}{}\n", printable(&value?)));
    fields.into_iter().filter_map(line).collect::<String>() + "\n"
}
