//! Lists of findings, on a terminal and as JSON.

use std::io::{self, Write};

use npufuzz_coordinator::listing::{Row, Screen, count_by_status, is_closed, title};
use npufuzz_model::{Assessed, RegionState, Status};
use serde::Serialize;

use crate::table::fitted_table;

const MAX_LINE_CHARS: usize = 110;

/// A finding as JSON has it.
#[derive(Serialize)]
pub struct Titled<'a> {
    #[serde(flatten)]
    finding: &'a Assessed,
    title: String,
}

pub fn titled(findings: &[Assessed]) -> Vec<Titled<'_>> {
    findings.iter().map(|finding| Titled { finding, title: title(finding) }).collect()
}

/// The first screen of the open findings, and counts of all others.
pub fn write(out: &mut impl Write, findings: &[Assessed]) -> io::Result<()> {
    let (closed, open): (Vec<_>, Vec<_>) = findings.iter().partition(|it| is_closed(it));
    write_screen(out, &Screen::first(open), findings)?;
    if !closed.is_empty() {
        writeln!(out, "Fixed or dismissed, and listed with --all: {}.", closed.len())?;
    }
    Ok(())
}

pub fn write_unfolded(out: &mut impl Write, findings: &[Assessed]) -> io::Result<()> {
    write_screen(out, &Screen::unfolded(findings), findings)
}

/// The rows of a screen that was made of `findings`, their totals, and how to see the rest.
pub fn write_screen(
    out: &mut impl Write,
    screen: &Screen<'_>,
    findings: &[Assessed],
) -> io::Result<()> {
    if !screen.rows.is_empty() {
        let header = ["ID", "FINDING", "SEVERITY", "STATUS", "REGION", "KIND", "SOCS", "HITS"];
        let width = console::Term::stdout().size_checked().map(|(_, columns)| columns);
        let rows = screen.rows.iter().map(cells);
        writeln!(out, "{}\n", fitted_table(header, rows, width, "FINDING", &header[5..]))?;
    }
    write_totals(out, findings)?;
    if screen.rows.iter().any(|row| row.operators() > 1) {
        writeln!(out, "`npufuzz findings --group ID` lists the operators that are alike.")?;
    }
    let folded = screen.folded();
    if !folded.is_empty() {
        let advice = "`npufuzz findings --all` lists them, and --status or --since narrows that";
        writeln!(out, "Folded: {}. {advice}.", listed(&folded))?;
    }
    screen.folded_groups().into_iter().try_for_each(|row| {
        writeln!(out, "  Among them, with --group {}: {}", row.lead().id, sentence(row))
    })
}

fn cells(row: &Row<'_>) -> [String; 8] {
    let finding = row.lead();
    // A log gives no call to describe, only what the tool said.
    let said = finding.case.is_none().then_some(&finding.cause);
    let notes = said.into_iter().chain(&finding.reason).map(|note| format!("\n  {}", line(note)));
    [
        finding.id.clone(),
        sentence(row) + &String::from_iter(notes),
        finding.severity.to_string(),
        format!("{}{}", finding.status, if finding.is_from_model() { " (model)" } else { "" }),
        finding.assessment.region_state.map_or("-", RegionState::name).to_owned(),
        finding.kind.to_string(),
        Vec::from_iter(finding.socs.iter().map(|soc| soc.name())).join(","),
        row.hits().to_string(),
    ]
}

fn sentence(row: &Row<'_>) -> String {
    match (line(&title(row.lead())), row.operators()) {
        (title, 1) => title,
        (title, operators) => format!("{title} (alike in {operators} operators)"),
    }
}

fn write_totals(out: &mut impl Write, findings: &[Assessed]) -> io::Result<()> {
    let totals = listed(&count_by_status(findings));
    match findings.iter().filter(|finding| finding.simulated).count() {
        _ if findings.is_empty() => writeln!(out, "No findings."),
        0 => writeln!(out, "Findings: {totals}."),
        all if all == findings.len() => writeln!(out, "Findings, all simulated: {totals}."),
        some => writeln!(out, "Findings, {some} of them simulated: {totals}."),
    }
}

fn listed(counts: &[(Status, usize)]) -> String {
    Vec::from_iter(counts.iter().map(|(status, count)| format!("{count} {status}"))).join(", ")
}

fn line(text: &str) -> String {
    match text.char_indices().nth(MAX_LINE_CHARS) {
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

    fn simulated(served_by: ServedBy) -> Assessed {
        serde_json::from_value(serde_json::json!({
            "id": "f1", "operator": "aclnnOp", "kind": "hang", "status": "confirmed", "socs": [],
            "hits": 1, "first_case": 0, "severity": "high", "cause": "kernel", "simulated": true,
            "first_seen": 0, "last_seen": 0, "region": "true", "region_state": "partial",
            "case": {"operator": "aclnnOp", "args": {}},
            "evidence": [{
                "build": {"id": "b1", "soc": Soc::Ascend910B, "chip": "", "simulated": true},
                "served_by": served_by, "hits": 1, "reliability": {"hits": 0, "runs": 0},
            }],
        }))
        .unwrap()
    }

    #[test]
    fn a_row_and_the_detail_say_how_far_a_finding_can_be_trusted() {
        let plain = ServedBy::default();
        for (served_by, is_model) in [(plain.clone().on_the_model(), true), (plain, false)] {
            let (findings, mut out) = ([simulated(served_by)], Vec::new());
            write(&mut out, &findings).unwrap();
            for text in
                [String::from_utf8(out).unwrap(), crate::finding_detail::detail(&findings[0])]
            {
                assert_eq!(text.contains("model"), is_model, "{text}");
                assert!(text.contains("partial"), "{text}");
                assert!(!text.contains("true") && !text.contains("0 of 0"), "{text}");
            }
        }
    }
}
