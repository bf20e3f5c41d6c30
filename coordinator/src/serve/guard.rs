//! Who may use the pages and their actions.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use npufuzz_proto::Token;

pub(super) async fn check(
    State(token): State<Option<Token>>,
    request: Request,
    next: Next,
) -> Response {
    let headers = request.headers();
    match &token {
        Some(token) if !offered_token(headers).is_some_and(|offered| token.matches(&offered)) => {
            let challenge = [(header::WWW_AUTHENTICATE, "Basic realm=\"npufuzz\"")];
            let help = "Give the farm's token as the password, or as a bearer token.\n";
            return (StatusCode::UNAUTHORIZED, challenge, help).into_response();
        }
        // A foreign site whose name resolves to 127.0.0.1 could otherwise read the pages.
        None if !names_loopback(headers) => {
            let help = "Without a token, the pages answer only as localhost.\n";
            return (StatusCode::FORBIDDEN, help).into_response();
        }
        _ => {}
    }
    if !request.method().is_safe() && comes_from_another_site(headers) {
        return (StatusCode::FORBIDDEN, "Another site cannot act on this farm.\n").into_response();
    }
    next.run(request).await
}

/// Whether [`check`] will let an action with these headers through.
pub(super) fn may_act(token: Option<&Token>, headers: &HeaderMap) -> bool {
    let is_admitted = match token {
        Some(token) => offered_token(headers).is_some_and(|offered| token.matches(&offered)),
        None => names_loopback(headers),
    };
    is_admitted && !comes_from_another_site(headers)
}

/// Scripts send a bearer token; browsers send it as the password of any user name.
fn offered_token(headers: &HeaderMap) -> Option<Vec<u8>> {
    let (scheme, value) = text(headers, "authorization")?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("basic") {
        let pair = BASE64_STANDARD.decode(value).ok()?;
        return pair.splitn(2, |byte| *byte == b':').nth(1).map(<[u8]>::to_vec);
    }
    scheme.eq_ignore_ascii_case("bearer").then(|| value.into())
}

fn names_loopback(headers: &HeaderMap) -> bool {
    let authority = text(headers, "host").and_then(|host| host.parse::<Authority>().ok());
    authority.is_some_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}

/// A browser adds the password to any site's forms, and says whose form it is.
fn comes_from_another_site(headers: &HeaderMap) -> bool {
    match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => site != "same-origin",
        (None, Some(origin)) => origin.split("://").nth(1) != text(headers, "host"),
        (None, None) => false,
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
