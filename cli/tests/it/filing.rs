//! Automatic filing by a coordinator that is killed along the way.

#[path = "../../../report/tests/it/tracker.rs"]
mod tracker;

use std::fs;

use crate::drafts::{find, planted};
use crate::support::{Coordinator, json, wait_for};
use tracker::{Mishap, TOKEN, Tracker};

#[test]
fn a_finding_is_filed_once_although_the_coordinator_dies_at_every_request() {
    for service in ["gitcode", "github"] {
        let (folder, tracker) = (tempfile::tempdir().unwrap(), Tracker::start(service));
        let [state, config, token] =
            ["state", "farm.toml", "token"].map(|name| folder.path().join(name));
        find(&[planted("mul-promoted-type")], &state);
        fs::write(token, TOKEN).unwrap();
        let settings = "owner = 'cann'\ntoken_file = 'token'\nautomatic = true\nsimulated = true\nevery = '100ms'\ntimeout = '1s'";
        fs::write(
            &config,
            format!("[filing]\nservice = '{service}'\napi = '{}'\n{settings}", tracker.url),
        )
        .unwrap();
        let start = || Coordinator::start(&state, &["--config", config.to_str().unwrap()]);

        let last = if service == "github" { Mishap::Silence } else { Mishap::FailsAfterwards };
        tracker.data().mishaps.extend([
            Mishap::Status(429),
            Mishap::Lost,
            Mishap::Status(503),
            last,
        ]);
        while tracker.data().issues.is_empty() {
            let (requests, _doomed) = (tracker.data().requests, start());
            wait_for("a request", || (tracker.data().requests > requests).then_some(()));
        }
        for _ in 0..2 {
            let coordinator = start();
            let step =
                || json(&mut coordinator.command(&["file"]))[0]["step"]["step"] == "already-filed";
            wait_for("the filing to settle", || step().then_some(()));
        }
        assert_eq!(tracker.data().issues.len(), 1);
    }
}
