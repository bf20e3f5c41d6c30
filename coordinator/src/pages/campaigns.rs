//! The list of campaigns, and one campaign.

use std::time::Duration;

use axum::extract::{Path, State};
use maud::{Markup, html};

use super::failure::{Failure, Shown};
use super::layout::{Page, accepted_share, badge, cell, findings_link, joined, prose, table, time};
use super::operators::{left_out_table, names};
use crate::listing::counted;
use crate::{CampaignReport, CampaignState, CampaignView, Coordinator, DeviceView, Error};

const PATTERNS_SHOWN: usize = 8;

pub(super) async fn list(State(coordinator): State<Coordinator>) -> Page {
    let campaigns = coordinator.farm().campaigns();
    let devices = coordinator.farm().devices();
    let body = html! {
        @if campaigns.is_empty() { p.quiet { (prose("No campaign yet. Start one with `npufuzz campaign start`.")) } }
        @for campaign in campaigns.iter().rev() { (card(campaign, &devices)) }
    };
    Page { title: "Campaigns".into(), body }
}

pub(super) async fn one(State(coordinator): State<Coordinator>, Path(id): Path<u64>) -> Shown {
    let report = coordinator.blocking(move |coordinator| coordinator.campaign_report(id)).await;
    let CampaignReport { campaign, triage_left } = report.map_err(Failure::not_found)?;
    let devices = coordinator.farm().devices();
    let (fuzzed, untested): (Vec<_>, Vec<_>) =
        campaign.operators.iter().partition(|row| row.counts.cases > 0);
    let untested = Vec::from_iter(untested.iter().map(|row| &row.operator));
    let enough = campaign.enough_cases();
    let rows = fuzzed.iter().map(|row| {
        [
            findings_link(&row.operator),
            html! { @if row.counts.cases < enough { (badge("few")) " " } (row.counts.cases) },
            cell(row.counts.refused),
            accepted_share(&row.counts),
            cell(row.behaviours),
            cell(format!("{:.1}", row.device_seconds)),
        ]
    });
    let headers =
        ["Operator", "#Cases", "#Refused", "#Valid accepted", "#Behaviours", "#Device seconds"];
    let parked = campaign.parked.iter();
    let parked = parked.map(|job| [cell(&job.operator), cell(job.soc.name()), cell(job.cases)]);
    let body = html! {
        (card(&campaign, &devices))
        p { (triage_left) " " a href={ "/findings?since=" (campaign.started) } { "Findings since it started" } }
        @if !campaign.left_out.is_empty() { h2 { "Left out" } (left_out_table(&campaign.left_out)) }
        @if !campaign.parked.is_empty() { h2 { "Jobs parked after three losses" } (table(["Operator", "SoC", "#Cases"], parked, "")) }
        h2 { "Operators" }
        @if !untested.is_empty() { (names(&format!("No case: {}", counted(untested.len(), "operator")), &untested)) }
        (table(headers, rows, "None has run yet."))
    };
    Ok(Page { title: format!("Campaign {id}"), body })
}

/// Stopping cannot be undone, so its button leads here.
pub(super) async fn ask_first(
    State(coordinator): State<Coordinator>,
    Path((id, action)): Path<(u64, String)>,
) -> Shown {
    if action != "stop" {
        return Err(Failure::no_such_page());
    }
    let state = coordinator.farm().campaign_in_full(id).map_err(Failure::not_found)?.state;
    if state.is_over() {
        return Err(Error::Refused(format!("campaign {id} is already {state}")).into());
    }
    let body = html! {
        p { "A stopped campaign cannot be resumed. Its findings stay, and idle devices still triage them." }
        form.row method="post" action={ "/campaigns/" (id) "/stop" } {
            button.danger { "stop it for good" }
            a href={ "/campaigns/" (id) } { "keep it" }
        }
    };
    Ok(Page { title: format!("Stop campaign {id}?"), body })
}

fn card(campaign: &CampaignView, devices: &[DeviceView]) -> Markup {
    let CampaignView { id, state, counts, patterns, .. } = campaign;
    let takes_part = |device: &DeviceView| {
        let soc = device.build.as_ref().map(|build| build.soc);
        !device.is_lost() && campaign.soc.zip(soc).is_none_or(|(wanted, soc)| wanted == soc)
    };
    let lacks_agent = !state.is_over() && !devices.iter().any(takes_part);
    let figure = |name: &str, value: Markup| html! { div { dt { (name) } dd { (value) } } };
    let steer = |method: &str, action: &str| {
        html! { form method=(method) action={ "/campaigns/" (id) "/" (action) } { button { (action) } } }
    };
    html! {
        section.card {
            div.row {
                a href={ "/campaigns/" (id) } { strong { "Campaign " (id) } }
                (badge(state.name()))
                span.wide {
                    @if patterns == &["*"] { "all operators" } @else { (joined(&patterns[..patterns.len().min(PATTERNS_SHOWN)])) }
                    @if patterns.len() > PATTERNS_SHOWN { " and " (patterns.len() - PATTERNS_SHOWN) " more" }
                }
                @if *state == CampaignState::Running { (steer("post", "pause")) }
                @if *state == CampaignState::Paused { (steer("post", "resume")) }
                @if !state.is_over() { (steer("get", "stop")) }
            }
            @if lacks_agent {
                p.note {
                    "It has no agent" @if let Some(soc) = campaign.soc { " with a " (soc) }
                    (prose(", so nothing runs. Start one with `npufuzz agent`."))
                }
            }
            @if let Some(used) = campaign.budget_used().filter(|_| !state.is_over()) { progress value=(used) {} }
            dl.figures {
                (figure("Cases", html! { (counts.cases) @if let Some(most) = campaign.max_cases { " of " (most) } }))
                (figure("Time", html! { (span(campaign.seconds)) @if let Some(most) = campaign.max_seconds { " of " (span(most)) } }))
                @if matches!(state, CampaignState::Running | CampaignState::Paused) { (figure("Time left", cell(time_left(campaign)))) }
                (figure("Refused", cell(counts.refused)))
                @if counts.meant_valid > 0 { (figure("Valid accepted", accepted_share(counts))) }
                (figure("SoC", cell(campaign.soc.map_or("any", |soc| soc.name()))))
                (figure("Seed", cell(campaign.seed)))
                @if campaign.priority != 0 { (figure("Priority", cell(campaign.priority))) }
                (figure("Started", cell(time(campaign.started))))
            }
        }
    }
}

/// A limit on cases is turned into time at the pace so far.
fn time_left(campaign: &CampaignView) -> String {
    let done = campaign.counts.cases;
    let by_clock = campaign.max_seconds.map(|most| most - campaign.seconds);
    let cases_left = campaign.max_cases.filter(|_| done > 0).map(|most| most.saturating_sub(done));
    match (by_clock, cases_left.map(|left| left as f64 * campaign.seconds / done as f64)) {
        (clock, Some(pace)) if clock.is_none_or(|clock| pace < clock) => {
            format!("about {}", span(pace))
        }
        (Some(clock), _) => span(clock),
        _ if campaign.max_cases.is_some() => "not known yet".to_owned(),
        _ => "no limit".to_owned(),
    }
}

/// Its two largest units.
fn span(seconds: f64) -> String {
    let text = humantime::format_duration(Duration::from_secs(seconds.round() as u64)).to_string();
    Vec::from_iter(text.split(' ').take(2)).join(" ")
}
