//! What only GitCode and GitHub can show. Each test runs against the local stand-in, and also
//! against the service if `NPUFUZZ_TEST_GITCODE_TOKEN` and `NPUFUZZ_TEST_GITCODE_REPOSITORY`, or the
//! same two for `GITHUB`, name a public scratch repository as `owner/name`.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use npufuzz_model::Finding;
use npufuzz_report::{Filed, Filer, FilingState, Round, Step};
use serde_json::{Value, json};
use ureq::http::{HeaderMap, Request};
use ureq::tls::TlsConfig;

use crate::filing::Notes;
use crate::findings::{contract, finding};
use crate::tracker::{TOKEN, Tracker};

#[derive(Clone)]
struct Place {
    service: &'static str,
    api: String,
    owner: String,
    repository: String,
    token: String,
}

/// An issue that is closed when the test ends.
struct Opened<'a> {
    place: &'a Place,
    finding: Finding,
    filed: Filed,
}

fn on_each(services: &[&'static str], test: impl Fn(&Place)) {
    for &service in services {
        let stand_in = Tracker::start(service);
        let (owner, repository, token) = ("cann".into(), "ops-nn".into(), TOKEN.into());
        test(&Place { service, api: stand_in.url.clone(), owner, repository, token });
        let variable = |name| {
            let value = std::env::var(format!("NPUFUZZ_TEST_{}_{name}", service.to_uppercase()));
            value.ok().filter(|value| !value.is_empty())
        };
        if let Some((token, name)) = variable("TOKEN").zip(variable("REPOSITORY")) {
            let (owner, repository) = name.split_once('/').expect("a repository is owner/name");
            let api = match service {
                "gitcode" => "https://api.gitcode.com/api/v5".into(),
                _ => "https://api.github.com".into(),
            };
            test(&Place {
                service,
                api,
                owner: owner.into(),
                repository: repository.into(),
                token,
            });
        }
    }
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

/// One that no earlier run has filed.
fn fresh(kind: &str) -> Finding {
    let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    finding(&format!("test-{:x}", time.as_nanos()), "aclnnAscendQuant", kind)
}

impl Place {
    fn round(&self, finding: &Finding, notes: &mut Notes) -> Step {
        let token = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&token, &self.token).unwrap();
        let config = json!({
            "service": self.service, "api": self.api, "owner": self.owner,
            "repository": self.repository, "token_file": token.path(),
        });
        notes.entry(&finding.id).approved = true;
        let findings = std::slice::from_ref(finding);
        let round = Round {
            findings,
            only: &[],
            contract: &contract,
            dry_run: false,
            simulated: false,
            clock: &now,
        };
        let mut filer = Filer::new(serde_json::from_value(config).unwrap()).unwrap();
        filer.file(&round, notes).unwrap().remove(0).step
    }

    fn open(&self, kind: &str) -> Opened<'_> {
        let (finding, mut notes) = (fresh(kind), Notes::default());
        let step = self.round(&finding, &mut notes);
        let FilingState::Filed(filed) = notes.entry(&finding.id).state.clone() else {
            panic!("{step}")
        };
        let opened = Opened { place: self, finding, filed };
        assert!(matches!(step, Step::Filed(_)), "{step}");
        opened
    }

    fn issues(&self) -> String {
        format!("/repos/{}/{}/issues", self.owner, self.repository)
    }

    /// GitCode leaves the repository out of the path of a change.
    fn changes(&self) -> String {
        if self.service == "gitcode" {
            format!("/repos/{}/issues", self.owner)
        } else {
            self.issues()
        }
    }

    /// Without the client under test. An empty token asks as the public does.
    fn ask(&self, method: &str, path: &str, body: Option<Value>) -> (u16, HeaderMap, String) {
        #[expect(deprecated, reason = "the provider that the client uses")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider).build();
        let config = ureq::Agent::config_builder().tls_config(tls).http_status_as_error(false);
        let agent = ureq::Agent::from(config.build());
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.api));
        if !self.token.is_empty() {
            request = request.header("Authorization", format!("Bearer {}", self.token));
        }
        let reply = match body {
            Some(body) => agent.run(
                request.header("Content-Type", "application/json").body(body.to_string()).unwrap(),
            ),
            None => agent.run(request.body(()).unwrap()),
        };
        let (head, mut body) = reply.unwrap().into_parts();
        (head.status.as_u16(), head.headers, body.read_to_string().unwrap())
    }
}

impl Opened<'_> {
    fn read_as(&self, token: &str) -> String {
        let place = Place { token: token.into(), ..self.place.clone() };
        place.ask("GET", &format!("{}/{}", place.issues(), self.filed.number), None).2
    }
}

impl Drop for Opened<'_> {
    fn drop(&mut self) {
        let place = self.place;
        let state = if place.service == "gitcode" { "close" } else { "closed" };
        let change =
            json!({ "repo": place.repository, "title": "A test of npufuzz", "state": state });
        place.ask("PATCH", &format!("{}/{}", place.changes(), self.filed.number), Some(change));
    }
}

#[test]
fn gitcode_keeps_a_possible_vulnerability_from_the_public() {
    on_each(&["gitcode"], |place| {
        let (public, private) = (place.open("invalid-accepted"), place.open("out-of-bounds-write"));
        assert!(public.read_as("").contains(&public.finding.id), "the repository must be public");
        assert!(private.read_as(&place.token).contains(&private.finding.id));
        assert!(!private.read_as("").contains(&private.finding.id));
        let anybody = Place { token: String::new(), ..place.clone() };
        let list = anybody
            .ask("GET", &format!("{}?state=all&page=1&per_page=100", place.issues()), None)
            .2;
        assert!(list.contains(&public.finding.id) && !list.contains(&private.finding.id));
    });
}

#[test]
fn a_wrong_token_a_missing_repository_and_a_bad_issue_are_told_apart() {
    on_each(&["gitcode", "github"], |place| {
        let stranger = Place { token: "not-a-token-0123456789".into(), ..place.clone() };
        let lost = Place { repository: "no-such-repository-4f1c".into(), ..place.clone() };
        // GitHub's search answers 422 for a repository that it does not have.
        for (place, statuses) in [(stranger, ["401", "401"]), (lost, ["404", "422"])] {
            let (finding, mut notes) = (fresh("invalid-accepted"), Notes::default());
            let Step::Failed(reason) = place.round(&finding, &mut notes) else { panic!("filed") };
            assert!(
                statuses.iter().any(|it| reason.contains(it)) && !reason.contains(&place.token),
                "{reason}"
            );
            assert_eq!(notes.entry(&finding.id).state, FilingState::Unfiled);
        }
        let untitled = json!({ "repo": place.repository, "body": "no title" });
        let (status, _, text) = place.ask("POST", &place.changes(), Some(untitled));
        assert!(matches!(status, 400 | 422) && text.contains("message"), "{status} {text}");
    });
}

#[test]
fn lists_come_in_pages_and_hold_a_new_issue_at_once() {
    on_each(&["gitcode", "github"], |place| {
        let opened = ["invalid-accepted", "wrong-code"].map(|kind| place.open(kind));
        let page = |page| {
            place.ask("GET", &format!("{}?state=all&per_page=1&page={page}", place.issues()), None)
        };
        let ((_, headers, first), (_, _, second)) = (page(1), page(2));
        let header = |name| headers[name].to_str().unwrap();
        assert!(match place.service {
            "gitcode" => header("total_page").parse::<u32>().unwrap() >= 2,
            _ => header("link").contains("rel=\"next\""),
        });
        let [first, second] =
            [first, second].map(|it| serde_json::from_str::<Vec<Value>>(&it).unwrap());
        assert!(first.len() == 1 && second.len() == 1 && first[0]["number"] != second[0]["number"]);

        // As if the answer to the request had been lost.
        let (own, mut notes) = (&opened[1], Notes::default());
        let (repository, marker) = (place.repository.clone(), own.finding.id.clone());
        notes.entry(&own.finding.id).state = FilingState::Sending { repository, marker, at: now() };
        assert_eq!(place.round(&own.finding, &mut notes), Step::Filed(own.filed.url.clone()));
    });
}
