//! The list of campaigns, and one campaign.

use axum::extract::{Path, State};
use maud::{Markup, html};

use super::layout::{
    COUNT_HEADERS, Page, Shown, badge, count_cells, findings_link, joined, table, time,
};
use crate::{CampaignState, CampaignView, Coordinator};

pub(super) async fn list(State(coordinator): State<Coordinator>) -> Page {
    let campaigns = coordinator.farm().campaigns();
    Page { title: "Campaigns".into(), body: overview(&campaigns) }
}

pub(super) async fn one(State(coordinator): State<Coordinator>, Path(id): Path<u64>) -> Shown {
    let campaign = coordinator.farm().campaign_in_full(id)?;
    let operators = html! {
        @for operator in &campaign.operators {
            tr {
                td { (findings_link(&operator.operator)) }
                (count_cells(&operator.counts))
                td.number { (operator.behaviours) }
                td.number { (format!("{:.1}", operator.device_seconds)) }
            }
        }
    };
    let left_out = html! {
        @for left in &campaign.left_out { tr { td { (left.operator) } td { (left.soc) } td { (left.reason) } } }
        @for job in &campaign.parked {
            tr { td { (job.operator) } td { (job.soc) } td { "a job of " (job.cases) " cases was lost three times, and is parked" } }
        }
    };
    let body = html! {
        (overview(std::slice::from_ref(&campaign)))
        h2 { "Operators" }
        (table(&[&["Operator"][..], &COUNT_HEADERS, &["#Behaviours", "#Device seconds"]].concat(), operators, "None has run yet."))
        h2 { "Left out" }
        (table(&["Operator", "SoC", "Why"], left_out, "Nothing."))
    };
    Ok(Page { title: format!("Campaign {id}"), body })
}

fn overview(campaigns: &[CampaignView]) -> Markup {
    let rows = html! {
        @for campaign in campaigns.iter().rev() {
            tr {
                td { a href={ "/campaigns/" (campaign.id) } { "Campaign " (campaign.id) } }
                td { (badge(campaign.state.name())) }
                td { @if campaign.patterns.is_empty() { "all" } @else { (joined(&campaign.patterns)) } }
                td { @if let Some(used) = campaign.budget_used() { progress value=(used) {} } @else { "no limit" } }
                (count_cells(&campaign.counts))
                td.nowrap { (time(campaign.started)) }
                td.nowrap {
                    @for action in actions(campaign.state) {
                        form.inline method="post" action={ "/campaigns/" (campaign.id) "/" (action) } { button { (action) } }
                    }
                }
            }
        }
    };
    let headers =
        [&["Campaign", "State", "Operators", "Budget"][..], &COUNT_HEADERS, &["Started", ""]]
            .concat();
    table(&headers, rows, "No campaign yet. Start one with `npufuzz campaign start`.")
}

fn actions(state: CampaignState) -> &'static [&'static str] {
    match state {
        CampaignState::Paused => &["resume", "stop"],
        _ if state.is_over() => &[],
        _ => &["pause", "stop"],
    }
}
