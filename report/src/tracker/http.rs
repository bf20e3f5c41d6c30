//! Requests to a tracker, and what their failures mean.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use serde_json::Value;
use ureq::http::{HeaderMap, Response, StatusCode};
use ureq::tls::TlsConfig;

use super::TrackerError;
use crate::templates;

const MINUTE: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);
const MAX_REPLY_BYTES: u64 = 32 << 20;

pub(super) struct Http {
    agent: ureq::Agent,
    base: String,
    token: String,
    per_minute: usize,
    sent: VecDeque<Instant>,
}

pub(super) struct Reply {
    pub headers: HeaderMap,
    pub body: Value,
}

impl Http {
    pub fn new(base: &str, token: String, per_minute: usize, timeout: Duration) -> Self {
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ureq::Agent::config_builder()
            .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(provider).build())
            .user_agent(concat!("npufuzz/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            // A redirect would take the token elsewhere, or turn a POST into a GET.
            .max_redirects(0)
            .max_idle_connections(0)
            .timeout_global(Some(timeout));
        let base = base.trim_end_matches('/').to_owned();
        Self { agent: config.build().into(), base, token, per_minute, sent: VecDeque::new() }
    }

    pub fn get(&mut self, path: &str, query: &[(&str, String)]) -> Result<Reply, TrackerError> {
        self.pace();
        let request = self.agent.get(format!("{}{path}", self.base));
        let request = request.query_pairs(query.iter().map(|(key, value)| (*key, value)));
        self.read(self.authorized(request).call())
    }

    pub fn post(&mut self, path: &str, body: &Value) -> Result<Reply, TrackerError> {
        self.pace();
        let request = self.agent.post(format!("{}{path}", self.base));
        self.read(self.authorized(request).send_json(body))
    }

    fn authorized<B>(&self, request: ureq::RequestBuilder<B>) -> ureq::RequestBuilder<B> {
        request
            .header("Authorization", format!("Bearer {}", self.token))
            .header("Accept", "application/json")
            .header("X-GitHub-Api-Version", "2022-11-28")
    }

    fn pace(&mut self) {
        if self.sent.len() >= self.per_minute
            && let Some(oldest) = self.sent.pop_front()
        {
            std::thread::sleep(MINUTE.saturating_sub(oldest.elapsed()));
        }
        self.sent.push_back(Instant::now());
    }

    fn read(
        &self,
        outcome: Result<Response<ureq::Body>, ureq::Error>,
    ) -> Result<Reply, TrackerError> {
        let (head, mut body) = outcome
            .map_err(|error| TrackerError::Unanswered(self.clean(&error.to_string())))?
            .into_parts();
        let body = body.with_config().limit(MAX_REPLY_BYTES).read_json::<Value>();
        if head.status.is_success() {
            let body =
                body.map_err(|error| TrackerError::Unanswered(self.clean(&error.to_string())))?;
            return Ok(Reply { headers: head.headers, body });
        }
        let body = body.unwrap_or_default();
        let message =
            body["message"].as_str().or(body["error_message"].as_str()).unwrap_or_default();
        let problem = self.clean(&format!("{} {message}", head.status));
        Err(match (wait(head.status, &head.headers, message), head.status.as_u16()) {
            (Some(wait), _) => TrackerError::RateLimited(wait),
            (None, 400 | 409 | 413 | 418 | 422) => TrackerError::Refused(problem),
            (None, 408 | 500..) => TrackerError::Unanswered(problem),
            (None, _) => TrackerError::Access(problem),
        })
    }

    /// A server may echo the request.
    fn clean(&self, text: &str) -> String {
        templates::line(&text.replace(&self.token, "[token]")).trim().chars().take(300).collect()
    }
}

/// How long to stay away, if the reply says that a rate limit was reached.
fn wait(status: StatusCode, headers: &HeaderMap, message: &str) -> Option<Duration> {
    let is_spent = number(headers, "x-ratelimit-remaining") == Some(0);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let reset =
        number(headers, "x-ratelimit-reset").filter(|_| is_spent).map(|at| at.saturating_sub(now));
    let told = number(headers, "retry-after").or(reset).map(Duration::from_secs);
    let is_limit = status == 429
        || status == 403 && (told.is_some() || is_spent || message.contains("rate limit"));
    is_limit.then(|| told.unwrap_or(MINUTE).min(LONGEST_WAIT))
}

pub(super) fn number(headers: &HeaderMap, name: &str) -> Option<u64> {
    headers.get(name)?.to_str().ok()?.trim().parse().ok()
}
