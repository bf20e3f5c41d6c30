//! What all pages share.

use std::time::{Duration, UNIX_EPOCH};

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use npufuzz_model::Counts;

use crate::Error;

const POLICY: &str =
    "default-src 'none'; style-src 'self'; form-action 'self'; frame-ancestors 'none'";
const SECTIONS: [(&str, &str); 4] = [
    ("/campaigns", "Campaigns"),
    ("/findings", "Findings"),
    ("/operators", "Operators"),
    ("/devices", "Devices"),
];

pub(super) struct Page {
    pub title: String,
    pub body: Markup,
}

/// An error, shown as a page.
pub(super) struct Failure(Error);

pub(super) type Shown = Result<Page, Failure>;

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        let document = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) " · npufuzz" }
                    link rel="stylesheet" href="/style.css";
                }
                body {
                    nav { strong { "npufuzz" } @for (path, name) in SECTIONS { a href=(path) { (name) } } }
                    main { h1 { (self.title) } (self.body) }
                }
            }
        };
        ([(header::CONTENT_SECURITY_POLICY, POLICY)], document).into_response()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let page = Page { title: "That did not work".into(), body: html! { p.note { (self.0) } } };
        let is_refusal = matches!(self.0, Error::Refused(_));
        (if is_refusal { StatusCode::BAD_REQUEST } else { StatusCode::INTERNAL_SERVER_ERROR }, page)
            .into_response()
    }
}

/// A header that starts with `#` belongs to a column of numbers.
pub(super) fn table(headers: &[&str], rows: Markup, when_empty: &str) -> Markup {
    html! {
        @if rows.0.is_empty() { p.quiet { (when_empty) } } @else {
            table {
                thead { tr { @for name in headers { th.number[name.starts_with('#')] { (name.trim_start_matches('#')) } } } }
                tbody { (rows) }
            }
        }
    }
}

pub(super) fn badge(word: &str) -> Markup {
    html! { span class={ "badge " (word) } { (word) } }
}

pub(super) const COUNT_HEADERS: [&str; 3] = ["#Cases", "#Refused", "#Valid accepted"];

pub(super) fn count_cells(counts: &Counts) -> Markup {
    let share = 100.0 * counts.meant_valid_accepted as f64 / counts.meant_valid as f64;
    html! {
        td.number { (counts.cases) }
        td.number { (counts.refused) }
        td.number { @if share.is_finite() { (format!("{share:.1}%")) } }
    }
}

pub(super) fn time(unix_seconds: u64) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(unix_seconds))
        .to_string()
        .replace('T', " ")
}

pub(super) fn joined<T: ToString>(items: &[T]) -> String {
    items.iter().map(T::to_string).collect::<Vec<_>>().join(", ")
}

/// The name of an operator that has a contract is an identifier, and safe in an address.
pub(super) fn findings_link(operator: &str) -> Markup {
    html! { a href={ "/findings?operator=" (operator) } { (operator) } }
}
