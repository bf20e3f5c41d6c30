//! SARIF 2.1.0: a rule for each kind, a result for each finding, and a notice for each gap.

use std::collections::BTreeSet;

use npufuzz_coordinator::listing::title;
use npufuzz_model::{Assessed, Kind, Severity, StraySite};
use npufuzz_report::{Language, description, region_note};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::Report;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'_').remove(b'-');

pub(super) fn log(report: &Report<'_>) -> Value {
    let (mut results, mut kinds) = (Vec::new(), BTreeSet::new());
    let mut notices = Vec::from_iter(report.error.iter().map(|error| notice("error", error)));
    for (name, operator) in &report.operators {
        for (findings, is_new) in [(&operator.failures, true), (&operator.known, false)] {
            kinds.extend(findings.iter().map(|finding| finding.kind));
            results.extend(findings.iter().map(|it| result(it, report.has_gate.then_some(is_new))));
        }
        let level = if operator.is_gap_an_error { "error" } else { "warning" };
        notices.extend(operator.gap.iter().map(|gap| notice(level, &format!("{name}: {gap}"))));
    }
    let rules = Vec::from_iter(kinds.into_iter().map(rule));
    let properties = report.properties.iter().map(|(name, value)| (*name, value.as_str()));
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "npufuzz", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{
                "executionSuccessful": report.error.is_none(),
                "toolExecutionNotifications": notices,
            }],
            "results": results,
            "properties": Value::from_iter(properties),
        }],
    })
}

fn rule(kind: Kind) -> Value {
    json!({
        "id": kind,
        "shortDescription": {"text": kind.name().replace('-', " ")},
        "defaultConfiguration": {"level": level(kind.severity())},
    })
}

/// `is_new` is the gate's verdict, if there is a gate.
fn result(finding: &Assessed, is_new: Option<bool>) -> Value {
    let mut text = format!("{} {}", finding.operator, description(finding, Language::En));
    if let Some(note) = region_note(finding, Language::En) {
        text += &format!(" (its region is {note})");
    }
    let mut result = json!({
        "ruleId": finding.kind,
        "level": is_new.map_or(level(finding.severity), |it| if it { "error" } else { "note" }),
        "message": message(&text),
        "locations": [{
            "physicalLocation": place(finding),
            "logicalLocations": [{"name": finding.operator, "kind": "function"}],
        }],
        "partialFingerprints": {"npufuzzFinding/v1": finding.id},
        "properties": {
            "id": finding.id,
            "title": title(finding),
            "status": finding.status,
            "severity": finding.severity,
            "simulated": finding.simulated,
            "region": finding.region,
            "region_state": finding.assessment.region_state,
            "case": finding.case,
        },
    });
    if let Some(is_new) = is_new {
        result["baselineState"] = json!(if is_new { "new" } else { "unchanged" });
    }
    result
}

/// Viewers drop a result that has no file, so without a source line it names the library.
fn place(finding: &Assessed) -> Value {
    let file = |name: &str| json!({"uri": utf8_percent_encode(name, RESERVED).to_string()});
    let line = finding.hit.as_ref().and_then(|hit| StraySite::of(&hit.signature)?.place);
    if let Some((name, line)) = line {
        return json!({"artifactLocation": file(name), "region": {"startLine": line.max(1)}});
    }
    let libraries =
        finding.evidence.iter().filter_map(|it| it.served_by.library.rsplit('/').next());
    let library = libraries.rev().find(|name| !name.is_empty());
    json!({"artifactLocation": file(library.unwrap_or(&finding.operator))})
}

fn notice(level: &str, text: &str) -> Value {
    json!({"level": level, "message": message(text)})
}

/// Single braces would be placeholders.
fn message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Critical | Severity::High => "error",
        Severity::Medium => "warning",
        Severity::Low => "note",
    }
}
