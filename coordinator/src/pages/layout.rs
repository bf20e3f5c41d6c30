//! What all pages share.

use axum::http::header;
use axum::response::{IntoResponse, Response};
use maud::{DOCTYPE, Markup, Render, html};
use npufuzz_model::Counts;

use crate::listing::utc_time;

const POLICY: &str =
    "default-src 'none'; style-src 'self'; form-action 'self'; frame-ancestors 'none'";
pub(super) const SECTIONS: [(&str, &str); 5] = [
    ("/campaigns", "Campaigns"),
    ("/findings", "Findings"),
    ("/operators", "Operators"),
    ("/devices", "Devices"),
    ("/triage", "Triage"),
];

pub(super) struct Page {
    /// Read as [`prose`].
    pub title: String,
    pub body: Markup,
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        let document = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title.replace('`', "")) " · npufuzz" }
                    link rel="stylesheet" href="/style.css";
                }
                body {
                    nav { strong { "npufuzz" } @for (path, name) in SECTIONS { a href=(path) { (name) } } }
                    main { h1 { (prose(&self.title)) } (self.body) }
                }
            }
        };
        ([(header::CONTENT_SECURITY_POLICY, POLICY)], document).into_response()
    }
}

/// Text in which a pair of backticks marks code, and nothing else is markup.
pub(super) fn prose(text: &str) -> Markup {
    let parts = Vec::from_iter(text.split('`'));
    html! {
        @for (position, part) in parts.iter().enumerate() {
            @if position % 2 == 0 { (part) }
            @else if position + 1 < parts.len() { code { (part) } }
            @else { "`" (part) }
        }
    }
}

/// A header that starts with `#` belongs to a column of numbers. Each cell carries its header,
/// since a narrow window shows a row as a block of labelled values.
pub(super) fn table<const COLUMNS: usize>(
    headers: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [Markup; COLUMNS]>,
    when_empty: &str,
) -> Markup {
    let rows = Vec::from_iter(rows);
    let columns = headers.map(|name| (name.trim_start_matches('#'), name.starts_with('#')));
    html! {
        @if !rows.is_empty() {
            table.list {
                thead { tr { @for (name, is_number) in columns { th.number[is_number] { (name) } } } }
                tbody {
                    @for row in rows {
                        tr { @for (content, (name, is_number)) in row.iter().zip(columns) { td.number[is_number] data-label=(name) { (content) } } }
                    }
                }
            }
        } @else if !when_empty.is_empty() { p.quiet { (prose(when_empty)) } }
    }
}

pub(super) fn cell(content: impl Render) -> Markup {
    content.render()
}

pub(super) fn badge(word: &str) -> Markup {
    html! { span class={ "badge " (word) } { (word) } }
}

/// The share of the cases that were meant to be valid, and were accepted.
pub(super) fn accepted_share(counts: &Counts) -> Markup {
    let share = 100.0 * counts.meant_valid_accepted as f64 / counts.meant_valid as f64;
    html! { @if share.is_finite() { (format!("{share:.1}%")) } }
}

pub(super) fn time(unix_seconds: u64) -> String {
    utc_time(unix_seconds).replace('T', " ").replace('Z', " UTC")
}

pub(super) fn joined<T: ToString>(items: &[T]) -> String {
    items.iter().map(T::to_string).collect::<Vec<_>>().join(", ")
}

/// The name of an operator that has a contract is an identifier, and safe in an address.
pub(super) fn findings_link(operator: &str) -> Markup {
    html! { a href={ "/findings?operator=" (operator) } { (operator) } }
}
