//! The list of findings, the worst first.

use std::collections::BTreeMap;
use std::fmt::Display;

use axum::extract::{Query, State};
use maud::{Markup, html};
use npufuzz_model::{Finding, Kind, Severity, Soc, Status};
use serde::Deserialize;

use super::layout::{Page, Shown, badge, joined, table};
use crate::Coordinator;
use crate::findings::{Snapshot, Suppression};

const MAX_ROWS: usize = 1000;
const HEADERS: [&str; 8] =
    ["Finding", "Severity", "Operator", "Kind", "Status", "SoCs", "#Hits", "When"];

/// An empty field asks for any value.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Filter {
    operator: String,
    severity: String,
    kind: String,
    status: String,
    soc: String,
}

pub(super) async fn list(
    State(coordinator): State<Coordinator>,
    Query(filter): Query<Filter>,
) -> Shown {
    Ok(coordinator.blocking(move |coordinator| Ok(page(&coordinator.ledger(), &filter))).await?)
}

fn page(ledger: &Snapshot, filter: &Filter) -> Page {
    let (mut findings, suppressions) = (ledger.findings(), ledger.suppressions());
    findings.retain(|finding| filter.admits(finding));
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for finding in findings.iter().take(MAX_ROWS) {
        groups.entry(finding.group.as_deref()).or_default().push(finding);
    }
    groups.retain(|name, members| name.is_some() && members.len() > 1);
    let single = findings
        .iter()
        .take(MAX_ROWS)
        .filter(|finding| !groups.contains_key(&finding.group.as_deref()));
    let body = html! {
        (filter.form())
        @if findings.len() > MAX_ROWS { p.note { "These are the worst " (MAX_ROWS) " of " (findings.len()) "; narrow the filter for the rest." } }
        (table(&HEADERS, rows(single), if groups.is_empty() { "No finding fits." } else { "" }))
        @if !groups.is_empty() { h2 { "Alike across operators" } }
        @for (name, members) in &groups {
            details { summary { (name.unwrap_or_default()) " (" (members.len()) ")" } (table(&HEADERS, rows(members.iter().copied()), "")) }
        }
        @if !suppressions.is_empty() { h2 { "Suppressions" } (suppression_table(suppressions)) }
    };
    Page { title: "Findings".into(), body }
}

fn rows<'a>(findings: impl Iterator<Item = &'a Finding>) -> Markup {
    html! {
        @for finding in findings {
            tr {
                td.nowrap { a href={ "/findings/" (finding.id) } { (finding.id) } }
                td { (badge(finding.severity.name())) }
                td { (finding.operator) }
                td.nowrap { (finding.kind) }
                td.nowrap { (badge(finding.status.name())) @if finding.simulated { " " (badge("simulated")) } @if finding.is_from_model() { " " (badge("model")) } }
                td { (joined(&finding.socs)) }
                td.number { (finding.hits) }
                td {
                    code { (finding.region.as_ref().unwrap_or(&finding.cause)) }
                    @if let Some(reason) = &finding.reason { div.quiet { (reason) } }
                }
            }
        }
    }
}

fn suppression_table(suppressions: &[Suppression]) -> Markup {
    let rows = html! {
        @for rule in suppressions {
            tr {
                td { code { (rule.expression) } }
                td { (rule.operators) }
                td { (rule.kind.map_or("any", Kind::name)) }
                td { (rule.reason) }
                td {
                    form method="post" action="/suppressions" {
                        input type="hidden" name="operators" value=(rule.operators);
                        input type="hidden" name="kind" value=(rule.kind.map_or("", Kind::name));
                        button name="expression" value=(rule.expression) { "remove" }
                    }
                }
            }
        }
    };
    table(&["Expression", "Operators", "Kind", "Reason", ""], rows, "")
}

impl Filter {
    fn admits(&self, finding: &Finding) -> bool {
        let fits = |wanted: &str, value: &str| wanted.is_empty() || wanted == value;
        let is_closed = matches!(finding.status, Status::Fixed | Status::Dismissed);
        finding.operator.to_lowercase().contains(&self.operator.trim().to_lowercase())
            && fits(&self.severity, finding.severity.name())
            && fits(&self.kind, finding.kind.name())
            && if self.status.is_empty() {
                !is_closed
            } else {
                self.status == finding.status.name()
            }
            && (self.soc.is_empty() || finding.socs.iter().any(|soc| soc.name() == self.soc))
    }

    fn form(&self) -> Markup {
        html! {
            form.row method="get" action="/findings" {
                input name="operator" value=(self.operator) placeholder="operator" aria-label="operator";
                (select("severity", "any severity", Severity::ALL, &self.severity))
                (select("kind", "any kind", Kind::ALL, &self.kind))
                (select("status", "any open status", Status::ALL, &self.status))
                (select("soc", "any SoC", Soc::ALL, &self.soc))
                button { "filter" }
            }
        }
    }
}

fn select(name: &str, any: &str, options: &[impl Display], chosen: &str) -> Markup {
    html! {
        select name=(name) aria-label=(name) {
            option value="" { (any) }
            @for option in options.iter().map(ToString::to_string) { option selected[option == chosen] { (option) } }
        }
    }
}

#[cfg(test)]
mod tests {
    use npufuzz_model::ServedBy;

    use super::*;
    use crate::pages::finding::heading;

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
    fn the_list_and_the_page_label_only_a_finding_from_the_model() {
        let plain = ServedBy::default();
        for (served_by, is_model) in [(plain.clone().on_the_model(), true), (plain, false)] {
            let finding = simulated(served_by);
            for markup in [rows([&finding].into_iter()), heading(&finding)] {
                assert_eq!(markup.0.contains(&badge("model").0), is_model, "{}", markup.0);
            }
        }
    }
}
