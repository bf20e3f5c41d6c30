//! What the forms on the pages do.

use axum::Form;
use axum::extract::{Path, State};
use axum::response::Redirect;
use npufuzz_model::{Assessed, Finding, Status};
use npufuzz_proto::request::Body;
use npufuzz_proto::{FileFindings, ReviewFinding, SteerCampaign, steer_campaign, to_json};
use npufuzz_report::Step;
use serde::Deserialize;

use super::failure::Failure;
use crate::findings::{Action, Suppression};
use crate::{Command, Coordinator, Error};

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "kebab-case")]
pub(super) enum Choice {
    /// `holds` are the merged ids that the page showed.
    Dismiss {
        reason: String,
        holds: Option<String>,
    },
    Reopen,
    Merge {
        into: String,
    },
    Unmerge {
        part: String,
    },
    Suppress {
        expression: String,
        reason: String,
    },
    Approve {
        holds: Option<String>,
    },
    Disapprove,
    BlamePage,
    BlameLibrary,
    File,
}

#[derive(Deserialize)]
pub(super) struct Removal {
    expression: String,
    operators: Option<String>,
    /// Empty for a suppression of every kind.
    kind: Option<String>,
}

pub(super) async fn on_finding(
    State(coordinator): State<Coordinator>,
    Path(id): Path<String>,
    Form(choice): Form<Choice>,
) -> Result<Redirect, Failure> {
    let named = id;
    let Finding { id, operator, kind, merged, status, .. } =
        coordinator.finding(&named).map_err(Failure::not_found)?.finding;
    let back = Redirect::to(&format!("/findings/{id}"));
    let review = |id, approved, documentation| {
        Body::ReviewFinding(ReviewFinding { id, approved, documentation })
    };
    if let Choice::Dismiss { holds, .. } | Choice::Approve { holds } = &choice {
        let was_shown = |part: &String| holds.as_ref().is_none_or(|ids| ids.contains(part));
        if named != id || !merged.iter().all(was_shown) {
            let advice = "this finding has been merged since the page was opened; reload it";
            return Err(Error::refused(advice).into());
        }
    }
    let request = match choice {
        Choice::Dismiss { reason, .. } => act(&Action::Dismiss { id, reason }),
        Choice::Reopen => act(&Action::Reopen { id }),
        Choice::Merge { into } => {
            let into = into.trim().to_owned();
            let is_dismissed = |other: Assessed| other.status == Status::Dismissed;
            if status != Status::Dismissed && coordinator.finding(&into).is_ok_and(is_dismissed) {
                let advice = format!("{into} is dismissed; reopen it, or dismiss this one, first");
                return Err(Error::refused(advice).into());
            }
            act(&Action::Merge { id, into })
        }
        Choice::Unmerge { part } => act(&Action::Unmerge { id: part }),
        Choice::Suppress { expression, reason } => act(&Action::Suppress(Suppression {
            expression,
            operators: globset::escape(&operator),
            kind: Some(kind),
            reason,
        })),
        Choice::Approve { .. } => review(id, Some(true), None),
        Choice::Disapprove => review(id, Some(false), None),
        Choice::BlamePage => review(id, None, Some(true)),
        Choice::BlameLibrary => review(id, None, Some(false)),
        Choice::File => return file(&coordinator, id).await.map(|()| back),
    };
    ask(&coordinator, request).await.map(|()| back)
}

pub(super) async fn unsuppress(
    State(coordinator): State<Coordinator>,
    Form(removal): Form<Removal>,
) -> Result<Redirect, Failure> {
    let Removal { expression, operators, kind } = removal;
    let kinds = Vec::from_iter(kind.map(|name| name.parse().ok()));
    let command = Command::RemoveSuppressions { expression, operators, kinds };
    ask(&coordinator, Body::ActJson(to_json(&command))).await?;
    Ok(Redirect::to("/findings"))
}

pub(super) async fn steer(
    State(coordinator): State<Coordinator>,
    Path((id, action)): Path<(u64, String)>,
) -> Result<Redirect, Failure> {
    let action =
        steer_campaign::Action::from_str_name(&format!("ACTION_{}", action.to_uppercase()));
    ask(
        &coordinator,
        Body::SteerCampaign(SteerCampaign { id, action: action.unwrap_or_default().into() }),
    )
    .await?;
    Ok(Redirect::to(&format!("/campaigns/{id}")))
}

async fn file(coordinator: &Coordinator, id: String) -> Result<(), Failure> {
    let request = FileFindings { ids: vec![id], ..FileFindings::default() };
    let reports = coordinator.blocking(move |coordinator| coordinator.file(&request)).await?;
    match reports.first().map(|report| &report.step) {
        Some(step @ (Step::NotFiled(_) | Step::Failed(_) | Step::WouldSend(_))) => {
            Err(Error::refused(step).into())
        }
        _ => Ok(()),
    }
}

fn act(action: &Action) -> Body {
    Body::ActJson(to_json(action))
}

async fn ask(coordinator: &Coordinator, request: Body) -> Result<(), Failure> {
    Ok(coordinator.blocking(|coordinator| coordinator.ask(request).map(drop)).await?)
}
