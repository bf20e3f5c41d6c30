//! The web pages. They run no script and load nothing from elsewhere.

mod actions;
mod campaigns;
mod devices;
mod evidence;
mod failure;
mod filter;
mod finding;
mod findings;
mod forms;
mod layout;
mod markdown;
mod operator;
mod operators;
mod triage;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::header;
use axum::middleware::map_response;
use axum::routing::{get, post};

pub(crate) use self::triage::MAX_FORM_BYTES;
use crate::Coordinator;

pub(crate) fn routes() -> Router<Coordinator> {
    Router::new()
        .route("/", get(campaigns::list))
        .route("/campaigns", get(campaigns::list))
        .route("/campaigns/{id}", get(campaigns::one))
        .route("/campaigns/{id}/{action}", get(campaigns::ask_first).post(actions::steer))
        .route("/devices", get(devices::list))
        .route("/operators", get(operators::list))
        .route("/operators/{name}", get(operator::page))
        .route("/findings", get(findings::list))
        .route("/findings/{id}", get(finding::page).post(actions::on_finding))
        .route("/findings/{id}/draft.tar", get(finding::download))
        .route(
            "/triage",
            get(triage::form).post(triage::submit).layer(DefaultBodyLimit::max(MAX_FORM_BYTES)),
        )
        .route("/triage/{id}", get(triage::result))
        .route("/suppressions", post(actions::unsuppress))
        .route("/style.css", get(([(header::CONTENT_TYPE, "text/css")], include_str!("style.css"))))
        .layer(map_response(failure::explain))
}
