//! The list of findings: the first screen, or every one.

use axum::extract::{Query, State};
use maud::{Markup, html};
use npufuzz_model::{Assessed, Finding, Kind, RegionState, Status};

use super::failure::Shown;
use super::filter::Filter;
use super::layout::{Page, badge, cell, joined, prose, table, time};
use crate::findings::Suppression;
use crate::listing::{Row, Screen, Since, count_by_status, counted, is_closed, title};
use crate::{Coordinator, Error};

/// Each row costs a headline.
const ROWS_PER_PAGE: usize = 200;
const RECENT: [(&str, &str); 3] = [("1h", "hour"), ("1d", "day"), ("7d", "week")];

pub(super) async fn list(
    State(coordinator): State<Coordinator>,
    Query(filter): Query<Filter>,
) -> Shown {
    Ok(coordinator.blocking(move |coordinator| page(coordinator, &filter)).await?)
}

fn page(coordinator: &Coordinator, filter: &Filter) -> Result<Page, Error> {
    let ledger = coordinator.ledger();
    let mut findings = ledger.assessed();
    let when_empty =
        if findings.is_empty() { "Nothing has been found yet." } else { "No finding fits." };
    filter.apply(&mut findings, coordinator.corpus())?;
    let is_unfolded = filter.all.is_some() || !filter.group.is_empty();
    let hides = |it: &mut Assessed| !is_unfolded && filter.status.is_empty() && is_closed(it);
    let closed = Vec::from_iter(findings.extract_if(.., hides));
    let screen = if is_unfolded { Screen::unfolded(&findings) } else { Screen::first(&findings) };
    let pages = Vec::from_iter(screen.rows.chunks(ROWS_PER_PAGE));
    let page = filter.page.unwrap_or(1).clamp(1, pages.len().max(1));
    let suppressions = ledger.suppressions();
    let body = html! {
        (filter.form())
        (totals(&findings, filter)?)
        (rows(pages.get(page - 1).copied().unwrap_or_default(), when_empty))
        @if pages.len() > 1 {
            p.row {
                "Page"
                @for number in 1..=pages.len() {
                    @if number == page { strong { (number) } }
                    @else { a href=(filter.address_with(|it| it.page = Some(number))) { (number) } }
                }
            }
        }
        (folded(&screen, &closed, filter))
        @if !suppressions.is_empty() { h2 #suppressions { "Suppressions" } (suppression_table(suppressions)) }
    };
    let title = match filter.since()? {
        Some(Since(since)) => format!("Findings that are new since {}", time(since)),
        None if filter.group.is_empty() => "Findings".to_owned(),
        None => "Findings of a group".to_owned(),
    };
    Ok(Page { title, body })
}

fn totals(findings: &[Assessed], filter: &Filter) -> Result<Markup, Error> {
    let counts = count_by_status(findings).into_iter();
    let counts = Vec::from_iter(counts.map(|(status, count)| format!("{count} {status}")));
    let mut recent = Vec::new();
    for (ago, unit) in RECENT.into_iter().filter(|_| filter.since.is_empty()) {
        let since: Since = ago.parse().map_err(Error::Server)?;
        let count = findings.iter().filter(|finding| since.admits(finding)).count();
        recent.push((unit, count, filter.address_with(|it| it.since = ago.to_owned())));
    }
    Ok(html! {
        @if !findings.is_empty() {
            p.quiet {
                (joined(&counts)) "."
                @for (position, (unit, count, address)) in recent.iter().enumerate() {
                    (if position == 0 { " New in the last " } else { ", " })
                    a href=(address) { (unit) ": " (count) }
                }
            }
        }
    })
}

pub(super) fn rows(rows: &[Row<'_>], when_empty: &str) -> Markup {
    let rows = rows.iter().map(|row| {
        let finding = row.lead();
        let sentence = html! {
            a href={ "/findings/" (finding.id) } { (prose(&title(finding))) }
            div.quiet.small {
                (finding.id)
                @if row.operators() > 1 { " · " (group_link(row)) }
                @if let Some(state) = finding.assessment.region_state.filter(|state| *state != RegionState::Tested) {
                    " · " span.caution { "region " (state) }
                }
                // A log gives no call to describe, only what the tool said.
                @if finding.case.is_none() { " · " code { (finding.cause) } }
                @if let Some(reason) = &finding.reason { " · " (prose(reason)) }
            }
        };
        [
            sentence,
            badge(finding.severity.name()),
            standing(finding),
            html! { span.nowrap { (finding.kind) } },
            cell(joined(&finding.socs)),
            cell(row.hits()),
        ]
    });
    let headers = ["Finding", "Severity", "Status", "Kind", "SoCs", "#Hits"];
    html! { div.findings { (table(headers, rows, when_empty)) } }
}

/// The status, and whether only a simulation has shown it.
pub(super) fn standing(finding: &Finding) -> Markup {
    html! {
        span.nowrap {
            (badge(finding.status.name()))
            @if finding.simulated { " " (badge("simulated")) }
            @if finding.is_from_model() { " " (badge("model")) }
        }
    }
}

fn group_link(row: &Row<'_>) -> Markup {
    html! { a.group href={ "/findings?group=" (row.lead().id) } { "alike in " (row.operators()) " operators" } }
}

fn folded(screen: &Screen<'_>, closed: &[Assessed], filter: &Filter) -> Markup {
    let counts = [screen.folded(), count_by_status(closed)].concat();
    let unfold = |status: Option<Status>| {
        filter.address_with(|filter| {
            filter.all = Some("1".to_owned());
            if let Some(status) = status {
                filter.status = status.to_string();
            }
        })
    };
    html! {
        @if !counts.is_empty() {
            h2 { "Folded: " (counted(counts.iter().map(|it| it.1).sum::<usize>(), "more finding")) }
            p.row #folded {
                @for (status, count) in counts { a href=(unfold(Some(status))) { (count) " " (status) } }
                a href=(unfold(None)) { "list all findings" }
            }
            @for row in screen.folded_groups() { p { (prose(&title(row.lead()))) " · " (group_link(row)) } }
        }
    }
}

fn suppression_table(suppressions: &[Suppression]) -> Markup {
    let rows = suppressions.iter().map(|rule| {
        let removal = html! {
            form method="post" action="/suppressions" {
                input type="hidden" name="operators" value=(rule.operators);
                input type="hidden" name="kind" value=(rule.kind.map_or("", Kind::name));
                button name="expression" value=(rule.expression) { "remove" }
            }
        };
        let kind = rule.kind.map_or("any", Kind::name);
        let expression = html! { code { (rule.expression) } };
        [expression, cell(&rule.operators), cell(kind), prose(&rule.reason), removal]
    });
    table(["Expression", "Operators", "Kind", "Reason", ""], rows, "")
}
