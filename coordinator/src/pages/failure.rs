//! Errors, as pages with a way back.

use axum::http::{Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use maud::html;

use super::layout::{Page, SECTIONS, prose};
use crate::Error;

pub(super) type Shown = Result<Page, Failure>;

/// [`explain`] makes its page, since the way back depends on the request.
#[derive(Clone)]
pub(super) struct Failure {
    status: StatusCode,
    message: String,
}

impl Failure {
    /// For the refusal to look up what an address names.
    pub fn not_found(error: Error) -> Self {
        match error {
            Error::Refused(message) => Self { status: StatusCode::NOT_FOUND, message },
            other => other.into(),
        }
    }

    pub fn no_such_page() -> Self {
        Self::not_found(Error::refused("There is no page at this address."))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Refused(_) => StatusCode::BAD_REQUEST,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { status, message: error.to_string() }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = self.status.into_response();
        response.extensions_mut().insert(self);
        response
    }
}

/// Also replaces the router's and the extractors' own refusals, which are empty or a parser's words.
pub(super) async fn explain(method: Method, address: Uri, response: Response) -> Response {
    let (status, path) = (response.status(), address.path());
    let failure = match response.extensions().get::<Failure>() {
        Some(failure) => failure.clone(),
        None if !status.is_client_error() => return response,
        None if status == StatusCode::NOT_FOUND => Failure::no_such_page(),
        None if method.is_safe()
            && address.query().is_none()
            && status == StatusCode::BAD_REQUEST =>
        {
            Failure::no_such_page()
        }
        None => {
            let message = "This address or form is not one that the pages make.".to_owned();
            Failure { status, message }
        }
    };
    let section = SECTIONS.into_iter().find(|(start, _)| path.starts_with(start));
    let (list, name) = section.unwrap_or(SECTIONS[1]);
    let is_missing = failure.status == StatusCode::NOT_FOUND;
    let is_on_a_finding = !method.is_safe() && !is_missing && path.starts_with("/findings/");
    let body = html! {
        p.note { (prose(&failure.message)) }
        p.row {
            @if is_on_a_finding { a href=(path) { "Back to the finding" } }
            a href=(list) { "Back to the " (name.to_lowercase()) }
        }
    };
    let title = if is_missing { "Not found" } else { "That did not work" }.to_owned();
    let mut page = (failure.status, Page { title, body }).into_response();
    if let Some(methods) = response.headers().get(header::ALLOW) {
        page.headers_mut().insert(header::ALLOW, methods.clone());
    }
    page
}
