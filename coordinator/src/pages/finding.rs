//! One finding, with its draft.

use axum::extract::{Path, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use npufuzz_model::{Assessed, Finding, RegionState};
use npufuzz_report::{
    Draft, Filing, FilingState, Language, Subject, description, headline, region_note,
};

use super::failure::{Failure, Shown};
use super::findings::{rows, standing};
use super::forms::Forms;
use super::layout::{Page, badge, joined, prose, time};
use super::{evidence, markdown};
use crate::listing::{
    Screen, actual, counted, is_closed, is_in_group_of, region_expression, title,
};
use crate::{Coordinator, Error};

/// Of a group, and of the findings to merge with. Each costs a headline.
const MOST_OTHERS: usize = 30;

pub(super) async fn page(State(coordinator): State<Coordinator>, Path(id): Path<String>) -> Shown {
    coordinator
        .blocking(move |coordinator| render(coordinator, &id))
        .await
        .map_err(Failure::not_found)
}

fn render(coordinator: &Coordinator, id: &str) -> Result<Page, Error> {
    let (mut finding, ledger) = (coordinator.finding(id)?, coordinator.ledger());
    coordinator.farm().mark_pending_checks(std::slice::from_mut(&mut finding));
    let filing = coordinator.farm().filing_of(&finding);
    let draft = coordinator.draft(id);
    let mut others = ledger.assessed();
    others.retain(|other| other.id != finding.id);
    let open = || others.iter().filter(|other| !is_closed(other));
    let group = Vec::from_iter(
        open()
            .filter(|other| other.operator != finding.operator && is_in_group_of(other, &finding)),
    );
    let forms = Forms {
        finding: &finding,
        neighbours: open().filter(|it| it.operator == finding.operator).take(MOST_OTHERS).collect(),
        is_dismissed_by_hand: ledger.is_dismissed_by_hand(id),
        filing: &filing,
        config: coordinator.config().filing.as_ref(),
        is_filed_for_group: is_filed_for_group(coordinator, &finding, &group),
        has_draft: draft.is_ok(),
    };
    let body = html! {
        (heading(&finding))
        @if let Some(reason) = &finding.reason { p.note { (prose(reason)) } }
        (summary(&finding, &filing))
        (evidence::sections(&finding))
        @if !group.is_empty() { (group_table(&finding, &group)) }
        h2 { "Actions" }
        (forms.render())
        h2 { "Draft" }
        @match &draft {
            Ok(draft) => (draft_in_both_languages(&finding, draft)),
            Err(error) => p.note { (prose(&error.to_string())) },
        }
    };
    Ok(Page { title: title(&finding), body })
}

/// Whether an issue has been sent for another of the findings that one draft stands for.
fn is_filed_for_group(coordinator: &Coordinator, finding: &Finding, group: &[&Assessed]) -> bool {
    let findings = Vec::from_iter(group.iter().map(|other| other.finding.clone()));
    let contract = |operator: &str| coordinator.contract_of_findings(operator);
    Subject { finding, findings: &findings, contract: &contract }.group().any(|other| {
        let state = coordinator.farm().filing_of(other).state;
        matches!(state, FilingState::Sending { .. } | FilingState::Filed(_))
    })
}

fn heading(finding: &Finding) -> Markup {
    html! {
        p {
            (badge(finding.severity.name())) " " (standing(finding)) " "
            span.quiet {
                (finding.kind) " · " (finding.id) " · " (counted(finding.hits, "hit"))
                " · first " (time(finding.first_seen)) " · last " (time(finding.last_seen))
            }
        }
        @if finding.is_from_model() { p.note { "The operator's own code ran on a model of the vector core. No device has shown this." } }
    }
}

fn group_table(finding: &Finding, group: &[&Assessed]) -> Markup {
    let screen = Screen::unfolded(group.iter().copied());
    html! {
        h2 { "Alike in other operators" }
        p.quiet { (prose(finding.group.as_deref().unwrap_or_default())) }
        details {
            summary { (counted(group.len(), "finding")) }
            (rows(&screen.rows[..group.len().min(MOST_OTHERS)], ""))
            p { a href={ "/findings?group=" (finding.id) } { "List the whole group" } }
        }
    }
}

fn draft_in_both_languages(finding: &Finding, draft: &Draft) -> Markup {
    html! {
        p {
            a href={ "/findings/" (finding.id) "/draft.tar" } {
                "Download the draft" @if draft.files.contains_key("repro.cpp") { " and its reproducer" }
            }
        }
        @for (language, code, issue) in [("English", "en", &draft.en), ("中文", "zh", &draft.zh)] {
            details open[code == "en"] {
                summary { (language) }
                article lang=(code) { h3 { (prose(&issue.title)) } (markdown::render(&issue.body)) }
            }
        }
    }
}

pub(super) async fn download(
    State(coordinator): State<Coordinator>,
    Path(id): Path<String>,
) -> Result<Response, Failure> {
    // The stored id, unlike the one in the address, is known to be a plain file name.
    let id = coordinator.finding(&id).map_err(Failure::not_found)?.finding.id;
    let attachment = format!("attachment; filename=\"{id}.tar\"");
    let pack = move |coordinator: &Coordinator| {
        archive(&id, &coordinator.draft(&id)?).map_err(|error| Error::Server(error.to_string()))
    };
    let headers = [
        (header::CONTENT_TYPE, "application/x-tar".to_owned()),
        (header::CONTENT_DISPOSITION, attachment),
    ];
    Ok((headers, coordinator.blocking(pack).await?).into_response())
}

fn archive(folder: &str, draft: &Draft) -> std::io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, text) in &draft.files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(Draft::mode(name));
        header.set_mtime(crate::unix_now());
        archive.append_data(&mut header, format!("{folder}/{name}"), text.as_bytes())?;
    }
    archive.into_inner()
}

fn summary(finding: &Assessed, filing: &Filing) -> Markup {
    let in_full = description(finding, Language::En);
    let is_tested = finding.assessment.region_state == Some(RegionState::Tested);
    html! {
        dl {
            @if in_full != headline(finding, Language::En) { dt { "In full" } dd { (finding.operator) " " (prose(&in_full)) } }
            @if finding.case.is_none() { dt { "The log says" } dd { code { (finding.cause) } } } @else {
                dt { "Region" }
                dd {
                    @match (region_expression(finding), &finding.region) {
                        (Some(region), _) => code { (region) },
                        (None, Some(_)) => "no argument narrows it",
                        (None, None) => "not mapped",
                    }
                    @if let Some(note) = region_note(finding, Language::En) { div.quiet[is_tested].caution[!is_tested] { (prose(&note)) } }
                }
            }
            @if let Some(hit) = &finding.hit {
                @if !hit.broken.is_empty() { dt { "Rules broken" } dd { code { (joined(&hit.broken)) } } }
                dt { "Expected" } dd { (prose(&hit.expected)) }
                dt { "Actual" } dd { (prose(&actual(hit))) }
            }
            @for note in finding.hit.iter().flat_map(|hit| hit.model_notes()) { dt { "The model saw" } dd { (prose(note)) } }
            @if !finding.socs.is_empty() { dt { "SoCs" } dd { (joined(&finding.socs)) } }
            @if !finding.merged.is_empty() { dt { "Holds" } dd { (joined(&finding.merged)) } }
            @if let Some(url) = &finding.known_issue { dt { "Known as" } dd { (link(url)) } }
            @match &filing.state {
                FilingState::Unfiled => {}
                FilingState::Held { url } => { dt { "Filing" } dd { "held by " (link(url)) } }
                FilingState::Refused { reason } => { dt { "Filing" } dd { "refused: " (prose(reason)) } }
                FilingState::Sending { .. } => { dt { "Filing" } dd { "sent, and not yet answered" } }
                FilingState::Filed(filed) => { dt { "Filed as" } dd { (link(&filed.url)) } }
            }
        }
    }
}

fn link(url: &str) -> Markup {
    html! { @if markdown::is_web_address(url) { a href=(url) { (url) } } @else { (url) } }
}
