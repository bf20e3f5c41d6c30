//! Findings on a terminal.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use npufuzz_model::{Finding, Status};

use crate::table::table;

/// What so many operators share takes one row.
const SMALLEST_GROUP: usize = 3;
const MAX_CELL_CHARS: usize = 100;

/// A row for each finding, but one for a whole group.
pub fn write(out: &mut impl Write, findings: &[Finding]) -> io::Result<()> {
    let mut groups: BTreeMap<(Status, &str), Vec<&Finding>> = BTreeMap::new();
    for finding in findings {
        if let Some(group) = &finding.group {
            groups.entry((finding.status, group)).or_default().push(finding);
        }
    }
    groups.retain(|_, members| operators(members).len() >= SMALLEST_GROUP);
    let is_single = |finding: &&Finding| {
        finding.group.as_deref().is_none_or(|group| !groups.contains_key(&(finding.status, group)))
    };
    write_rows(out, findings.iter().filter(is_single))?;
    if !groups.is_empty() {
        let rows = groups.iter().map(|((status, group), members)| {
            let operators = operators(members);
            let examples: Vec<_> = operators.iter().copied().take(2).collect();
            let is_from_model = members.iter().all(|finding| finding.is_from_model());
            let status = status_cell(*status, is_from_model);
            [&operators.len().to_string(), status.as_str(), group, &examples.join(", ")].map(cell)
        });
        let header = ["OPERATORS", "STATUS", "GROUP (list one with --group)", "SUCH AS"];
        writeln!(out, "\n{}", table(header, rows))?;
    }
    write_totals(out, findings)
}

pub fn write_unfolded(out: &mut impl Write, findings: &[Finding]) -> io::Result<()> {
    write_rows(out, findings.iter())?;
    write_totals(out, findings)
}

pub fn write_one(out: &mut impl Write, finding: &Finding) -> io::Result<()> {
    let hit = finding.hit.as_ref();
    let mut fields = vec![
        ("id", Some(finding.id.clone())),
        ("operator", Some(finding.operator.clone())),
        ("kind", Some(format!("{} ({})", finding.kind, finding.severity))),
        ("status", Some(status(finding))),
        ("reason", finding.reason.clone()),
        ("known issue", finding.known_issue.clone()),
        ("cause", Some(finding.cause.clone())),
        ("region", finding.region.clone()),
        ("expected", hit.map(|hit| hit.expected.clone())),
        ("actual", hit.map(|hit| hit.actual.clone())),
        ("message", hit.map(|hit| hit.message.trim().to_owned())),
        ("hits", Some(finding.hits.to_string())),
        ("case", finding.case.as_ref().map(ToString::to_string)),
        ("control", finding.control.as_ref().map(ToString::to_string)),
        ("merged", Some(finding.merged.join(" "))),
    ];
    let variants = finding.variants.iter();
    fields.extend(
        variants.map(|hit| ("variant", Some(format!("{} {}", hit.signature.kind, hit.case)))),
    );
    fields.extend(finding.evidence.iter().map(|evidence| {
        let (build, seen) = (&evidence.build, evidence.reliability);
        let version = build.cann_version.as_deref().unwrap_or("unknown");
        let counts = format!("{} hits, and {} of {} reruns", evidence.hits, seen.hits, seen.runs);
        ("build", Some(format!("{} ({}, CANN {version}): {counts}", build.id, build.chip)))
    }));
    for (name, value) in fields {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            writeln!(out, "{name:<12}{}", printable(&value))?;
        }
    }
    Ok(())
}

fn write_rows<'a>(
    out: &mut impl Write,
    findings: impl Iterator<Item = &'a Finding>,
) -> io::Result<()> {
    let header = ["ID", "SEVERITY", "STATUS", "OPERATOR", "KIND", "SOCS", "HITS", "WHEN"];
    let mut rows = Vec::new();
    for finding in findings {
        let socs: Vec<_> = finding.socs.iter().map(|soc| soc.name()).collect();
        let when = finding.reason.as_ref().or(finding.region.as_ref()).unwrap_or(&finding.cause);
        let row = [
            &finding.id,
            finding.severity.name(),
            &status_cell(finding.status, finding.is_from_model()),
            &finding.operator,
            finding.kind.name(),
            &socs.join(","),
            &finding.hits.to_string(),
            when,
        ];
        rows.push(row.map(cell));
    }
    if rows.is_empty() { Ok(()) } else { writeln!(out, "{}", table(header, rows)) }
}

fn write_totals(out: &mut impl Write, findings: &[Finding]) -> io::Result<()> {
    let total = |status: &Status| {
        let count = findings.iter().filter(|finding| finding.status == *status).count();
        (count > 0).then(|| format!("{count} {status}"))
    };
    let totals: Vec<_> = Status::ALL.iter().filter_map(total).collect();
    match findings.iter().filter(|finding| finding.simulated).count() {
        _ if findings.is_empty() => writeln!(out, "No findings."),
        0 => writeln!(out, "\nFindings: {}.", totals.join(", ")),
        all if all == findings.len() => {
            writeln!(out, "\nFindings, all simulated: {}.", totals.join(", "))
        }
        some => writeln!(out, "\nFindings, {some} of them simulated: {}.", totals.join(", ")),
    }
}

fn status_cell(status: Status, is_from_model: bool) -> String {
    format!("{status}{}", if is_from_model { " (model)" } else { "" })
}

fn status(finding: &Finding) -> String {
    let origin = match (finding.is_from_model(), finding.simulated) {
        (true, _) => ", simulated: the operator's own code on the vector core model",
        (false, true) => ", simulated",
        (false, false) => "",
    };
    format!("{}{origin}", finding.status)
}

fn operators<'a>(findings: &[&'a Finding]) -> BTreeSet<&'a str> {
    findings.iter().map(|finding| finding.operator.as_str()).collect()
}

fn cell(text: &str) -> String {
    match text.char_indices().nth(MAX_CELL_CHARS) {
        Some((end, _)) => printable(&text[..end]) + "…",
        None => printable(text),
    }
}

/// A library's error text must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use npufuzz_model::{ServedBy, Soc};

    use super::*;

    fn simulated(served_by: ServedBy) -> Finding {
        serde_json::from_value(serde_json::json!({
            "id": "f1", "operator": "aclnnOp", "kind": "hang", "status": "confirmed", "socs": [],
            "hits": 1, "first_case": 0, "severity": "high", "cause": "kernel", "simulated": true,
            "first_seen": 0, "last_seen": 0,
            "evidence": [{
                "build": {"id": "b1", "soc": Soc::Ascend910B, "chip": "", "simulated": true},
                "served_by": served_by, "hits": 1, "reliability": {"hits": 0, "runs": 0},
            }],
        }))
        .unwrap()
    }

    #[test]
    fn rows_and_groups_label_only_findings_from_the_model() {
        let plain = ServedBy::default();
        for (served_by, labels) in [(plain.clone().on_the_model(), 2), (plain, 0)] {
            let single = simulated(served_by);
            let grouped = ["aclnnA", "aclnnB", "aclnnC"].map(|operator| Finding {
                operator: operator.to_owned(),
                group: Some("alike".to_owned()),
                ..single.clone()
            });
            let mut out = Vec::new();
            write(&mut out, &[&grouped[..], &[single]].concat()).unwrap();
            let text = String::from_utf8(out).unwrap();
            assert_eq!(text.matches("confirmed (model)").count(), labels, "{text}");
        }
    }
}
