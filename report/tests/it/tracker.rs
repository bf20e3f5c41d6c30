//! A local server that behaves as the APIs of GitCode and GitHub are documented to.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::{Query, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use serde_json::{Value, json};

pub const TOKEN: &str = "secret-token";

/// What happens to one POST.
#[derive(Debug, Clone, Copy)]
pub enum Mishap {
    /// Answered with this status, and not carried out.
    Status(u16),
    /// Carried out, and then answered with 502.
    FailsAfterwards,
    /// Carried out, and never answered.
    Silence,
    /// Neither carried out nor answered.
    Lost,
}

#[derive(Default)]
pub struct Data {
    pub issues: Vec<Value>,
    pub comments: Vec<Value>,
    pub mishaps: VecDeque<Mishap>,
    pub requests: usize,
    /// In seconds, for a rate limit.
    pub retry_after: u64,
    /// How many of the issues the search knows; it never catches up by itself.
    pub indexed: usize,
    is_github: bool,
}

pub struct Tracker {
    pub url: String,
    data: Arc<Mutex<Data>>,
    _runtime: tokio::runtime::Runtime,
}

impl Tracker {
    pub fn start(service: &str) -> Self {
        let data = Arc::new(Mutex::new(Data { is_github: service == "github", ..Data::default() }));
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(
            axum::serve(listener, Router::new().fallback(answer).with_state(data.clone()))
                .into_future(),
        );
        Self { url, data, _runtime: runtime }
    }

    pub fn data(&self) -> MutexGuard<'_, Data> {
        self.data.lock().unwrap()
    }
}

impl Data {
    pub fn add(&mut self, mut issue: Value) -> Value {
        issue["number"] = (self.issues.len() + 1).into();
        issue["html_url"] = format!("http://tracker.test/{}", issue["number"]).into();
        self.issues.push(issue.clone());
        issue
    }

    fn post(&mut self, path: &str, fields: Value) -> Response {
        if !path.ends_with("/comments") && !fields["title"].is_string() {
            let status = if self.is_github { 422 } else { 400 };
            return failure(status, "an issue needs a title");
        }
        let is_create = if self.is_github {
            path.starts_with("/repos/cann/ops-") && fields["labels"].is_array()
        } else {
            path == "/repos/cann/issues"
                && fields["repo"].is_string()
                && fields["labels"].is_string()
        };
        if path.ends_with("/comments") {
            self.comments.push(fields.clone());
            (StatusCode::CREATED, Json(fields)).into_response()
        } else if is_create {
            (StatusCode::CREATED, Json(self.add(fields))).into_response()
        } else {
            StatusCode::BAD_REQUEST.into_response()
        }
    }

    fn get(&self, path: &str, query: &BTreeMap<String, String>, has_token: bool) -> Response {
        let is_visible = |issue: &&Value| has_token || issue["security_hole"] != "true";
        if !query.get("q").map_or(path, String::as_str).contains("cann/ops-") {
            return failure(if path == "/search/issues" { 422 } else { 404 }, "no such repository");
        }
        if let Some(Ok(number)) = path.rsplit('/').next().map(str::parse::<usize>) {
            let issue = self.issues.get(number - 1).filter(is_visible);
            return issue.map_or(failure(404, "no such issue"), |it| Json(it).into_response());
        }
        let word = query
            .get("search")
            .map(String::as_str)
            .or_else(|| query.get("q")?.split("is:issue ").nth(1));
        let all: Vec<_> = match word {
            _ if path.ends_with("/comments") => self.comments.iter().collect(),
            Some(word) => self.issues[..self.indexed]
                .iter()
                .filter(|issue| issue.to_string().contains(word))
                .collect(),
            None if query["state"] == "all" => self.issues.iter().filter(is_visible).collect(),
            None => Vec::new(),
        };
        let (page, size): (usize, usize) =
            (query["page"].parse().unwrap(), query["per_page"].parse().unwrap());
        let (pages, mut items) =
            (all.len().div_ceil(size), json!(all.chunks(size).nth(page - 1).unwrap_or_default()));
        if !self.is_github {
            for item in items.as_array_mut().unwrap() {
                item["number"] = item["number"].to_string().into();
            }
            return ([("total_page", pages.to_string())], Json(items)).into_response();
        }
        let link = if page < pages { r#"<http://tracker.test/next>; rel="next""# } else { "" };
        let body = if path == "/search/issues" {
            json!({"incomplete_results": false, "items": items})
        } else {
            items
        };
        ([("link", link)], Json(body)).into_response()
    }
}

fn failure(status: u16, message: &str) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(json!({ "message": message }))).into_response()
}

async fn answer(
    State(data): State<Arc<Mutex<Data>>>,
    method: Method,
    uri: Uri,
    Query(query): Query<BTreeMap<String, String>>,
    headers: HeaderMap,
    body: String,
) -> Response {
    let (mishap, response) = {
        let mut data = data.lock().unwrap();
        data.requests += 1;
        let is_known = headers.get("authorization").map(|it| *it == format!("Bearer {TOKEN}"));
        if !is_known.unwrap_or(method == Method::GET) || !headers.contains_key("user-agent") {
            return failure(401, "bad credentials");
        }
        match method {
            Method::GET => return data.get(uri.path(), &query, is_known.is_some()),
            Method::PATCH => return StatusCode::OK.into_response(),
            _ => {}
        }
        let mishap = data.mishaps.pop_front();
        if let Some(Mishap::Status(status)) = mishap {
            let retry = if matches!(status, 403 | 429) { "retry-after" } else { "x-unused" };
            let echo = Json(json!({"message": format!("no, {TOKEN}")}));
            return (
                StatusCode::from_u16(status).unwrap(),
                [(retry, data.retry_after.to_string())],
                echo,
            )
                .into_response();
        }
        let is_lost = matches!(mishap, Some(Mishap::Lost));
        (mishap, (!is_lost).then(|| data.post(uri.path(), serde_json::from_str(&body).unwrap())))
    };
    match mishap {
        Some(Mishap::Silence | Mishap::Lost) => std::future::pending().await,
        Some(_) => StatusCode::BAD_GATEWAY.into_response(),
        None => response.unwrap(),
    }
}
