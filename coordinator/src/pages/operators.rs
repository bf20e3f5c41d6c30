//! The list of operators: those that were fuzzed, and those that were not, and why.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use axum::extract::{Query, State};
use maud::{Markup, html};

use super::failure::Shown;
use super::filter::Filter;
use super::layout::{Page, accepted_share, cell, findings_link, joined, prose, table};
use crate::listing::counted;
use crate::{Coordinator, Error, LeftOut};

pub(super) async fn list(
    State(coordinator): State<Coordinator>,
    Query(filter): Query<Filter>,
) -> Shown {
    Ok(coordinator.blocking(move |coordinator| page(coordinator, &filter)).await?)
}

fn page(coordinator: &Coordinator, filter: &Filter) -> Result<Page, Error> {
    let wanted = filter.operators(coordinator.corpus())?;
    let mut counts = coordinator.farm().stored().counts.clone();
    counts.retain(|(_, operator), counts| counts.cases > 0 && wanted.is_match(operator));
    let (mut waiting, mut left_out) = not_fuzzed(coordinator);
    waiting.retain(|operator| wanted.is_match(operator));
    left_out.retain(|left| wanted.is_match(&left.operator));
    let mut confirmed = HashMap::<_, usize>::new();
    for finding in coordinator.ledger().findings().into_iter().filter(npufuzz_report::is_confirmed)
    {
        for soc in finding.socs {
            *confirmed.entry((soc, finding.operator.clone())).or_default() += 1;
        }
    }
    let rows = counts.iter().map(|(key @ (soc, operator), counts)| {
        [
            findings_link(operator),
            cell(soc.name()),
            cell(counts.cases),
            cell(counts.refused),
            accepted_share(counts),
            cell(confirmed.get(key).unwrap_or(&0)),
            html! { a href={ "/operators/" (operator) } { "coverage" } },
        ]
    });
    let headers =
        ["Operator", "SoC", "#Cases", "#Refused", "#Valid accepted", "#Confirmed findings", ""];
    let body = html! {
        form.row method="get" action="/operators" { (filter.operator_field()) button { "filter" } }
        @if !left_out.is_empty() { h2 { "Left out" } (left_out_table(&left_out)) }
        @if !waiting.is_empty() { (names(&format!("No case yet: {}", counted(waiting.len(), "operator")), &waiting)) }
        h2 { "Fuzzed" }
        (table(headers, rows, "None so far."))
    };
    Ok(Page { title: "Operators".into(), body })
}

/// Those that never had a case, and those that the last campaign to ask for them left out.
fn not_fuzzed(coordinator: &Coordinator) -> (Vec<String>, Vec<LeftOut>) {
    let campaigns = coordinator.farm().campaigns();
    let (mut waiting, mut left_out, mut settled) = (BTreeSet::new(), Vec::new(), BTreeSet::new());
    for campaign in campaigns.iter().rev() {
        let Ok(campaign) = coordinator.farm().campaign_in_full(campaign.id) else { continue };
        let is_news = |left: &LeftOut| {
            [Some(left.soc), None]
                .iter()
                .all(|soc| !settled.contains(&(left.operator.clone(), *soc)))
        };
        left_out.extend(campaign.left_out.iter().filter(|left| is_news(left)).cloned());
        settled.extend(campaign.left_out.into_iter().map(|left| (left.operator, Some(left.soc))));
        for row in campaign.operators {
            match row.counts.cases {
                0 => waiting.insert(row.operator),
                _ => settled.insert((row.operator, campaign.soc)),
            };
        }
    }
    for (operator, _) in &settled {
        waiting.remove(operator);
    }
    (Vec::from_iter(waiting), left_out)
}

/// The many that a build simply lacks are folded, so that the others can be seen.
pub(super) fn left_out_table(left_out: &[LeftOut]) -> Markup {
    let (mut absent, mut reasons) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeSet::new());
    for left @ LeftOut { operator, soc, reason, .. } in left_out {
        match left.is_out_of_scope() {
            true => absent.entry(soc).or_default().insert(operator),
            false => reasons.insert((operator, soc, reason)),
        };
    }
    let rows = reasons
        .iter()
        .map(|(operator, soc, reason)| [cell(operator), cell(soc.name()), prose(reason)]);
    html! {
        (table(["Operator", "SoC", "Why"], rows, ""))
        @for (soc, operators) in absent {
            (names(&format!("Not installed on {soc}: {}", counted(operators.len(), "operator")), &Vec::from_iter(operators)))
        }
    }
}

pub(super) fn names(summary: &str, operators: &[impl ToString]) -> Markup {
    html! { details { summary { (summary) } p.quiet { (joined(operators)) } } }
}
