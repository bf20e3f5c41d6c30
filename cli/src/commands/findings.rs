//! `npufuzz findings`.

use std::io::Write;
use std::process::ExitCode;

use globset::{Glob, GlobSet};
use npufuzz_coordinator::findings::LedgerError;
use npufuzz_coordinator::listing::{Screen, Since, keep_group};
use npufuzz_model::{Assessed, Finding, Kind, Severity, Soc, Status, nearest};
use npufuzz_proto::ListFindings;
use npufuzz_proto::request::Body;

use crate::finding_detail::detail;
use crate::finding_table;
use crate::store::StoreArgs;

#[derive(clap::Args)]
pub struct Args {
    /// Show this finding in full
    id: Option<String>,
    #[command(flatten)]
    store: StoreArgs,
    /// Only these operators; `*` and `?` match any letters
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    operators: Vec<Glob>,
    /// Only these statuses
    #[arg(long, value_delimiter = ',')]
    status: Vec<Status>,
    /// Only these kinds
    #[arg(long, value_delimiter = ',')]
    kind: Vec<Kind>,
    /// Only this severity and worse: critical, high, medium or low
    #[arg(long)]
    severity: Option<Severity>,
    /// Only what this SoC has shown
    #[arg(long)]
    soc: Option<Soc>,
    /// Only what is new or has regressed since this time, such as 2h, 2026-08-14 or
    /// '2026-08-14 09:30' (in UTC)
    #[arg(long, value_name = "TIME")]
    since: Option<Since>,
    /// Only this finding's group, or the groups whose name holds this text, unfolded
    #[arg(long, value_name = "ID|TEXT")]
    group: Option<String>,
    /// Give every finding a row, fixed and dismissed ones too
    #[arg(long)]
    all: bool,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut findings: Vec<Assessed> =
        args.store.read()?.ask(Body::ListFindings(ListFindings {}))?;
    if let Some(id) = &args.id {
        findings = vec![with_id(findings, id)?];
    }
    if let Some(text) = &args.group {
        keep_group(&mut findings, text);
    }
    let operators = GlobSet::new(&args.operators)?;
    findings.retain(|finding| args.selects(finding, &operators));
    let mut out = std::io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&finding_table::titled(&findings))?)?;
        return Ok(ExitCode::SUCCESS);
    }
    if let Some(since) = args.since {
        writeln!(out, "New since {since}:")?;
    }
    if let (Some(_), [finding]) = (&args.id, findings.as_slice()) {
        write!(out, "{}", detail(finding))?;
    } else if args.all || args.group.is_some() {
        finding_table::write_unfolded(&mut out, &findings)?;
    } else if args.status.is_empty() {
        finding_table::write(&mut out, &findings)?;
    } else {
        finding_table::write_screen(&mut out, &Screen::first(&findings), &findings)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The finding that has this id, or has absorbed it.
fn with_id(mut findings: Vec<Assessed>, id: &str) -> Result<Assessed, LedgerError> {
    let has_it = |finding: &Assessed| finding.id == id || finding.merged.iter().any(|m| m == id);
    match findings.iter().position(has_it) {
        Some(position) => Ok(findings.swap_remove(position)),
        None => {
            let nearest = nearest(id, findings.iter().map(|finding| finding.id.as_str()));
            Err(LedgerError::UnknownId { id: id.to_owned(), nearest: nearest.map(str::to_owned) })
        }
    }
}

impl Args {
    fn selects(&self, finding: &Finding, operators: &GlobSet) -> bool {
        (self.status.is_empty() || self.status.contains(&finding.status))
            && (self.kind.is_empty() || self.kind.contains(&finding.kind))
            && self.severity.is_none_or(|least| finding.severity <= least)
            && self.soc.is_none_or(|soc| finding.socs.contains(&soc))
            && self.since.is_none_or(|since| since.admits(finding))
            && (operators.is_empty() || operators.is_match(&finding.operator))
    }
}
