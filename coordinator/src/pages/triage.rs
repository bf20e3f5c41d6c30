//! Pasting or uploading cases, and what came of them.

use axum::Form;
use axum::extract::{FromRequest, Multipart, Path, Request, State};
use axum::http::header;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use npufuzz_corpus::RecordedCall;
use npufuzz_model::{Soc, limits};
use npufuzz_proto::Scope;
use serde::Deserialize;

use super::failure::Failure;
use super::findings::standing;
use super::layout::{Page, badge, cell, prose, table};
use crate::listing::title;
use crate::{Coordinator, Error, Note, ShownFinding, name_lines};

/// Of a whole form, so that one case of the greatest size fits.
pub(crate) const MAX_FORM_BYTES: usize = limits::MAX_CASE_BYTES + (4 << 10);
const TRIAGE_MILLIS: u64 = 3_600_000;
const MAX_NOTES: usize = 200;
const EARLIER_SHOWN: usize = 20;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Submission {
    cases: String,
    #[serde(skip)]
    file: Vec<u8>,
    /// Empty for any.
    soc: String,
}

pub(super) async fn form(State(coordinator): State<Coordinator>) -> Page {
    let earlier = coordinator.farm().triage_campaigns();
    let help = "Paste cases, one JSON object a line, or choose a file that `npufuzz record` wrote. \
        They run under every oracle, and each hit is confirmed, shrunk and drafted. Contents must be \
        `values`; for a case with a `file`, use `npufuzz triage`.";
    let body = html! {
        p { (prose(help)) }
        form method="post" action="/triage" enctype="multipart/form-data" {
            p.row { textarea.wide name="cases" rows="10" aria-label="cases" spellcheck="false" {} }
            p.row {
                input type="file" name="file" aria-label="a file of cases";
                select name="soc" aria-label="SoC" {
                    option value="" { "any SoC" }
                    @for soc in Soc::ALL { option { (soc) } }
                }
                button { "triage" }
            }
        }
        @if !earlier.is_empty() {
            h2 { "Earlier" }
            p.row { @for id in earlier.iter().take(EARLIER_SHOWN) { a href={ "/triage/" (id) } { "Triage " (id) } } }
        }
    };
    Page { title: "Triage".into(), body }
}

pub(super) async fn submit(
    State(coordinator): State<Coordinator>,
    request: Request,
) -> Result<Redirect, Failure> {
    let Submission { cases, file, soc } = receive(request).await?;
    let start = move |coordinator: &Coordinator| {
        let (name, text) = match (cases.trim().is_empty(), file.is_empty()) {
            (false, true) => ("the pasted text", on_one_line(cases)),
            (true, false) => (
                "the file",
                String::from_utf8(file).map_or_else(|bad| bad.into_bytes(), on_one_line),
            ),
            _ => return Err(Error::refused("Either paste cases or choose a file.")),
        };
        let calls = RecordedCall::all_in(name, text).take(crate::MAX_GIVEN_CALLS + 1);
        let calls = calls.collect::<Result<Vec<_>, _>>().map_err(Error::refused)?;
        if calls.is_empty() {
            return Err(Error::Refused(format!("There is no case in {name}.")));
        }
        let soc = Some(soc).filter(|soc| !soc.is_empty());
        coordinator
            .start_triage(&Scope { soc, triage_millis: TRIAGE_MILLIS, ..Scope::default() }, calls)
    };
    let campaign = coordinator.blocking(start).await?;
    Ok(Redirect::to(&format!("/triage/{}", campaign.id)))
}

/// A browser sends the form in parts, and a script may send it URL-encoded.
async fn receive(request: Request) -> Result<Submission, Error> {
    let unreadable = || Error::refused("Send a form with the field `cases` or `file`.");
    let kind = request.headers().get(header::CONTENT_TYPE);
    if !kind.is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/")) {
        let form = Form::<Submission>::from_request(request, &()).await;
        return form.map(|form| form.0).map_err(|_| unreadable());
    }
    let parts = Multipart::from_request(request, &()).await;
    let (mut parts, mut submission) = (parts.map_err(|_| unreadable())?, Submission::default());
    while let Some(part) = parts.next_field().await.map_err(|_| unreadable())? {
        let name = part.name().unwrap_or_default().to_owned();
        let bytes = part.bytes().await.map_err(|_| unreadable())?;
        match name.as_str() {
            "cases" => submission.cases = String::from_utf8_lossy(&bytes).into_owned(),
            "soc" => submission.soc = String::from_utf8_lossy(&bytes).into_owned(),
            "file" => submission.file = bytes.into(),
            _ => {}
        }
    }
    Ok(submission)
}

/// People paste a single case as an editor has laid it out.
fn on_one_line(text: String) -> Vec<u8> {
    let is_one_value = serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
    if is_one_value { text.replace(['\r', '\n'], " ").into() } else { text.into() }
}

pub(super) async fn result(
    State(coordinator): State<Coordinator>,
    Path(id): Path<u64>,
) -> Result<Response, Failure> {
    let campaign = coordinator.farm().campaign_in_full(id).map_err(Failure::not_found)?;
    let view =
        coordinator.blocking(move |it| it.triage_view(id)).await.map_err(Failure::not_found)?;
    let is_over = campaign.state.is_over();
    let none = if is_over { "These calls show no finding." } else { "None so far." };
    let body = html! {
        p {
            (badge(campaign.state.name())) " Calls that have run: " (view.examined) " of " (view.calls) ". "
            @if !is_over { "This page reloads itself while they run on the " a href="/devices" { "devices" } ". " }
            a href={ "/campaigns/" (id) } { "Campaign " (id) }
        }
        h2 { "Findings" }
        (table(["Finding", "Status", "Shown by", "Known"], view.findings.iter().map(finding_row), none))
        @if !view.notes.is_empty() {
            h2 { "Notes" }
            (table(["Operator", "Calls", "Note"], view.notes.iter().take(MAX_NOTES).map(note_row), ""))
            @if view.notes.len() > MAX_NOTES { p.quiet { "And " (view.notes.len() - MAX_NOTES) " more." } }
        }
    };
    let reload = (!is_over).then_some([(header::REFRESH, "2")]);
    Ok((reload, Page { title: format!("Triage {id}"), body }).into_response())
}

fn finding_row(shown: &ShownFinding) -> [Markup; 4] {
    let ShownFinding { finding, already_known, is_crash, lines } = shown;
    [
        html! { a href={ "/findings/" (finding.id) } { (prose(&title(finding))) } },
        standing(finding),
        html! { (name_lines(lines)) @if *is_crash { "; " strong { "this is the crash" } } },
        html! {
            @if *already_known { "the farm already had it" } @else { "new" }
            @if let Some(address) = &finding.known_issue { "; " a href=(address) { "a known issue" } }
        },
    ]
}

fn note_row(note: &Note) -> [Markup; 3] {
    let text = html! {
        (prose(&note.text))
        @match &note.link {
            Some(link) if link.starts_with("https://") => { " " a href=(link) { "The rule in the page" } }
            Some(place) => { " See " (place) "." }
            None => {}
        }
    };
    [cell(&note.operator), cell(name_lines(&note.lines)), text]
}
