//! One finding in full, as lines of text.

use npufuzz_coordinator::listing::{actual, counted, region_expression, title, utc_time};
use npufuzz_model::{Assessed, Evidence, Finding, Kind};
use npufuzz_report::{Language, description, headline, region_note};

use crate::finding_table::printable;

pub fn detail(finding: &Assessed) -> String {
    let hit = finding.hit.as_ref();
    let in_full = description(finding, Language::En);
    let says_more = in_full != headline(finding, Language::En);
    // For other kinds, the cause is only the key of a bucket.
    let names_a_place = matches!(finding.kind, Kind::HostCrash | Kind::Sanitizer);
    let seen = [finding.first_seen, finding.last_seen].map(utc_time).join(" to ");
    let mut fields = vec![
        ("title", Some(title(finding))),
        ("in full", says_more.then(|| format!("{} {in_full}", finding.operator))),
        ("id", Some(finding.id.clone())),
        ("operator", Some(finding.operator.clone())),
        ("kind", Some(format!("{} ({})", finding.kind, finding.severity))),
        ("status", Some(status(finding))),
        ("reason", finding.reason.clone()),
        ("known issue", finding.known_issue.clone()),
        ("region", finding.case.as_ref().map(|_| region(finding).to_owned())),
        ("", region_note(finding, Language::En)),
        ("breaks", hit.map(|hit| hit.broken.join(", "))),
        ("cause", (names_a_place || finding.case.is_none()).then(|| finding.cause.clone())),
        ("group", finding.group.clone()),
        ("expected", hit.map(|hit| hit.expected.clone())),
        ("actual", hit.map(actual)),
        ("message", hit.map(|hit| hit.message.trim().to_owned())),
        ("hits", Some(finding.hits.to_string())),
        ("seen", Some(seen)),
        ("case", finding.case.as_ref().map(ToString::to_string)),
        ("control", finding.control.as_ref().map(ToString::to_string)),
        ("merged", Some(finding.merged.join(" "))),
    ];
    let variants = finding.variants.iter();
    fields.extend(
        variants.map(|hit| ("variant", Some(format!("{} {}", hit.signature.kind, hit.case)))),
    );
    fields.extend(finding.evidence.iter().map(|evidence| ("build", Some(build(evidence)))));
    let lines = fields.into_iter().filter_map(|(name, value)| {
        Some(format!("{name:<12}{}\n", printable(&value.filter(|value| !value.is_empty())?)))
    });
    lines.collect()
}

fn region(finding: &Finding) -> &str {
    let in_words = if finding.region.is_some() { "no argument narrows it" } else { "not mapped" };
    region_expression(finding).unwrap_or(in_words)
}

fn status(finding: &Finding) -> String {
    let origin = match (finding.is_from_model(), finding.simulated) {
        (true, _) => ", simulated: the operator's own code on the vector core model",
        (false, true) => ", simulated",
        (false, false) => "",
    };
    format!("{}{origin}", finding.status)
}

fn build(Evidence { build, hits, reliability, .. }: &Evidence) -> String {
    let version = build.cann_version.as_deref().unwrap_or("unknown");
    let reruns = match reliability.runs {
        0 => "no rerun".to_owned(),
        runs => format!("{} of {}", reliability.hits, counted(runs, "rerun")),
    };
    format!("{} ({}, CANN {version}): {}, and {reruns}", build.id, build.chip, counted(hits, "hit"))
}
