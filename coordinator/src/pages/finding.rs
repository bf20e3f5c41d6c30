//! One finding, with its draft.

use axum::extract::{Path, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use npufuzz_model::Finding;
use npufuzz_report::{Draft, Filing, FilingState};

use super::layout::{Failure, Page, Shown, badge, joined, time};
use super::{actions, evidence, markdown};
use crate::{Coordinator, Error};

pub(super) async fn page(State(coordinator): State<Coordinator>, Path(id): Path<String>) -> Shown {
    let finding = coordinator.finding(&id)?;
    let filing = coordinator.farm().filing_of(&finding);
    let draft = coordinator.blocking(move |coordinator| coordinator.draft(&id)).await;
    let body = html! {
        (heading(&finding))
        @if let Some(reason) = &finding.reason { p.note { (reason) } }
        (summary(&finding, &filing))
        (evidence::sections(&finding))
        h2 { "Actions" }
        (actions::forms(&finding, &filing, coordinator.config().filing.is_some()))
        h2 { "Draft" }
        @match &draft {
            Ok(draft) => {
                p { a href={ "/findings/" (finding.id) "/draft.tar" } { "Download the draft and its reproducer" } }
                @for (language, issue) in [("English", &draft.en), ("中文", &draft.zh)] {
                    details open[language == "English"] {
                        summary { (language) }
                        article { h3 { (issue.title) } (markdown::render(&issue.body)) }
                    }
                }
            }
            Err(error) => p.note { (error) },
        }
    };
    Ok(Page { title: format!("{}: {}", finding.operator, finding.kind), body })
}

pub(super) fn heading(finding: &Finding) -> Markup {
    html! {
        p {
            (badge(finding.severity.name())) " " (badge(finding.status.name())) " "
            @if finding.simulated { (badge("simulated")) " " }
            @if finding.is_from_model() { (badge("model")) " " }
            span.quiet { (finding.id) " · " (finding.hits) " hits · first " (time(finding.first_seen)) " · last " (time(finding.last_seen)) }
        }
        @if finding.is_from_model() { p.note { "The operator's own code ran on a model of the vector core. No device has shown this." } }
    }
}

pub(super) async fn download(
    State(coordinator): State<Coordinator>,
    Path(id): Path<String>,
) -> Result<Response, Failure> {
    // The stored id, unlike the one in the address, is known to be a plain file name.
    let id = coordinator.finding(&id)?.finding.id;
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

fn summary(finding: &Finding, filing: &Filing) -> Markup {
    html! {
        dl {
            @if let Some(region) = &finding.region { dt { "When" } dd { code { (region) } } }
            @if let Some(hit) = &finding.hit { dt { "Expected" } dd { (hit.expected) } dt { "Actual" } dd { (hit.actual) } }
            @for note in finding.hit.iter().flat_map(|hit| hit.model_notes()) { dt { "The model saw" } dd { code { (note) } } }
            @if !finding.socs.is_empty() { dt { "SoCs" } dd { (joined(&finding.socs)) } }
            @if !finding.merged.is_empty() { dt { "Holds" } dd { (joined(&finding.merged)) } }
            @if let Some(url) = &finding.known_issue { dt { "Known as" } dd { (link(url)) } }
            @match &filing.state {
                FilingState::Unfiled => {}
                FilingState::Held { url } => { dt { "Filing" } dd { "held by " (link(url)) } }
                FilingState::Refused { reason } => { dt { "Filing" } dd { "refused: " (reason) } }
                FilingState::Sending { .. } => { dt { "Filing" } dd { "sent, and not yet answered" } }
                FilingState::Filed(filed) => { dt { "Filed as" } dd { (link(&filed.url)) } }
            }
        }
    }
}

fn link(url: &str) -> Markup {
    html! { @if markdown::is_web_address(url) { a href=(url) { (url) } } @else { (url) } }
}
