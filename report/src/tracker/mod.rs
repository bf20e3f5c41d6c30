//! The issue APIs of GitCode and GitHub.

mod http;

use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Issue;
use http::{Http, Reply};

const MAX_PAGES: u64 = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Service {
    GitCode,
    GitHub,
}

#[derive(Debug, thiserror::Error)]
pub enum TrackerError {
    #[error("the tracker's rate limit is reached; try again in {} s", .0.as_secs())]
    RateLimited(Duration),
    /// The request may or may not have been carried out.
    #[error("the tracker gave no usable answer: {0}")]
    Unanswered(String),
    #[error("the tracker refused the request: {0}")]
    Refused(String),
    #[error("the tracker answered {0}; check the address, the repository and the token's rights")]
    Access(String),
}

/// An issue as the tracker has it.
pub(crate) struct Listed {
    pub number: u64,
    pub url: String,
    pub title: String,
    pub body: String,
    /// Where the tracker says.
    pub is_private: Option<bool>,
}

pub(crate) struct Tracker {
    service: Service,
    owner: String,
    http: Http,
}

impl Tracker {
    pub fn new(
        service: Service,
        base: Option<&str>,
        owner: &str,
        token: String,
        timeout: Duration,
    ) -> Self {
        // GitHub's tightest limit is that of its search.
        let (default_base, per_minute) = match service {
            Service::GitCode => ("https://api.gitcode.com/api/v5", 50),
            Service::GitHub => ("https://api.github.com", 30),
        };
        let http = Http::new(base.unwrap_or(default_base), token, per_minute, timeout);
        Self { service, owner: owner.to_owned(), http }
    }

    /// Open and closed issues that hold a word. The tracker's index may lag.
    pub fn search(&mut self, repository: &str, word: &str) -> Result<Vec<Listed>, TrackerError> {
        let found = match self.service {
            Service::GitCode => self.pages(
                &self.issues(repository),
                &[("state", "all".into()), ("search", word.into())],
            ),
            Service::GitHub => self.pages(
                "/search/issues",
                &[("q", format!("repo:{}/{repository} is:issue {word}", self.owner))],
            ),
        };
        Ok(found?.iter().filter_map(listed).collect())
    }

    /// Issues touched since a Unix time. Unlike a search, the list is current.
    pub fn since(&mut self, repository: &str, time: u64) -> Result<Vec<Listed>, TrackerError> {
        let since =
            humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(time)).to_string();
        let found =
            self.pages(&self.issues(repository), &[("state", "all".into()), ("since", since)])?;
        Ok(found.iter().filter_map(listed).collect())
    }

    pub fn create(
        &mut self,
        repository: &str,
        issue: &Issue,
        is_private: bool,
    ) -> Result<Listed, TrackerError> {
        let Issue { title, label, body } = issue;
        let reply = match self.service {
            Service::GitCode => {
                let mut fields =
                    json!({ "repo": repository, "title": title, "body": body, "labels": label });
                if is_private {
                    fields["security_hole"] = "true".into();
                }
                self.http.post(&format!("/repos/{}/issues", self.owner), &fields)
            }
            Service::GitHub => self.http.post(
                &self.issues(repository),
                &json!({ "title": title, "body": body, "labels": [label] }),
            ),
        };
        listed(&reply?.body)
            .ok_or_else(|| TrackerError::Unanswered("the new issue has no number".into()))
    }

    pub fn comment(
        &mut self,
        repository: &str,
        number: u64,
        body: &str,
    ) -> Result<(), TrackerError> {
        let path = format!("{}/{number}/comments", self.issues(repository));
        self.http.post(&path, &json!({ "body": body })).map(drop)
    }

    pub fn has_comment(
        &mut self,
        repository: &str,
        number: u64,
        text: &str,
    ) -> Result<bool, TrackerError> {
        let comments =
            self.pages(&format!("{}/{number}/comments", self.issues(repository)), &[])?;
        Ok(comments
            .iter()
            .any(|comment| comment["body"].as_str().is_some_and(|body| body.contains(text))))
    }

    fn issues(&self, repository: &str) -> String {
        format!("/repos/{}/{repository}/issues", self.owner)
    }

    fn pages(&mut self, path: &str, query: &[(&str, String)]) -> Result<Vec<Value>, TrackerError> {
        let mut all = Vec::new();
        for page in 1..=MAX_PAGES {
            let paging = [("per_page", "100".to_owned()), ("page", page.to_string())];
            let reply = self.http.get(path, &[query, &paging].concat())?;
            let items = reply.body.get("items").unwrap_or(&reply.body).as_array();
            let items = items.filter(|_| reply.body["incomplete_results"] != true);
            let items =
                items.ok_or_else(|| TrackerError::Unanswered("a list is incomplete".into()))?;
            all.extend(items.iter().cloned());
            if items.is_empty() || self.is_last(&reply, page) {
                return Ok(all);
            }
        }
        Err(TrackerError::Unanswered(format!("a list has more than {MAX_PAGES} pages")))
    }

    fn is_last(&self, reply: &Reply, page: u64) -> bool {
        match self.service {
            Service::GitCode => {
                http::number(&reply.headers, "total_page").is_some_and(|last| page >= last)
            }
            Service::GitHub => {
                let link = reply.headers.get("link").and_then(|link| link.to_str().ok());
                !link.is_some_and(|link| link.contains("rel=\"next\""))
            }
        }
    }
}

/// GitCode gives `number` as an integer or as a string; GitHub lists pull requests too.
fn listed(issue: &Value) -> Option<Listed> {
    let number = issue["number"].as_u64().or_else(|| issue["number"].as_str()?.parse().ok())?;
    let text = |key: &str| issue[key].as_str().unwrap_or_default().to_owned();
    let flag = &issue["security_hole"];
    let is_private = flag.as_bool().or_else(|| flag.as_str()?.parse().ok());
    let (url, title, body) = (text("html_url"), text("title"), text("body"));
    let listed = Listed { number, url, title, body, is_private };
    issue["pull_request"].is_null().then_some(listed)
}
