//! `npufuzz findings`.

use std::io::Write;
use std::process::ExitCode;

use globset::Glob;
use npufuzz_coordinator::findings::LedgerError;
use npufuzz_model::{Finding, Kind, Severity, Soc, Status, nearest};
use npufuzz_proto::ListFindings;
use npufuzz_proto::request::Body;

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
    /// Only the groups whose name holds this text, unfolded
    #[arg(long, value_name = "TEXT")]
    group: Option<String>,
    /// Unfold groups, and add fixed and dismissed findings to the table
    #[arg(long)]
    all: bool,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut findings: Vec<Finding> = args.store.read()?.ask(Body::ListFindings(ListFindings {}))?;
    if let Some(id) = &args.id {
        findings = vec![with_id(findings, id)?];
    }
    findings.retain(|finding| args.selects(finding));
    let mut out = std::io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&findings)?)?;
    } else if let (Some(_), [finding]) = (&args.id, findings.as_slice()) {
        finding_table::write_one(&mut out, finding)?;
    } else if args.all || args.group.is_some() {
        finding_table::write_unfolded(&mut out, &findings)?;
    } else {
        let is_closed = |finding: &mut Finding| {
            args.status.is_empty() && matches!(finding.status, Status::Fixed | Status::Dismissed)
        };
        let closed = findings.extract_if(.., is_closed).count();
        finding_table::write(&mut out, &findings)?;
        if closed > 0 {
            writeln!(out, "Fixed or dismissed, and listed with --all: {closed}.")?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The finding that has this id, or has absorbed it.
pub fn with_id(mut findings: Vec<Finding>, id: &str) -> Result<Finding, LedgerError> {
    let has_it = |finding: &Finding| finding.id == id || finding.merged.iter().any(|m| m == id);
    match findings.iter().position(has_it) {
        Some(position) => Ok(findings.swap_remove(position)),
        None => {
            let nearest = nearest(id, findings.iter().map(|finding| finding.id.as_str()));
            Err(LedgerError::UnknownId { id: id.to_owned(), nearest: nearest.map(str::to_owned) })
        }
    }
}

impl Args {
    fn selects(&self, finding: &Finding) -> bool {
        let names = |pattern: &Glob| pattern.compile_matcher().is_match(&finding.operator);
        let in_group = |text: &String| finding.group.as_ref().is_some_and(|g| g.contains(text));
        (self.status.is_empty() || self.status.contains(&finding.status))
            && (self.kind.is_empty() || self.kind.contains(&finding.kind))
            && self.severity.is_none_or(|least| finding.severity <= least)
            && self.soc.is_none_or(|soc| finding.socs.contains(&soc))
            && self.group.as_ref().is_none_or(in_group)
            && (self.operators.is_empty() || self.operators.iter().any(names))
    }
}
