//! Automatic filing by a coordinator that is killed along the way.

#[path = "../../../report/tests/it/tracker.rs"]
pub mod tracker;

use std::fs;

use rustix::process::Signal;

use crate::drafts::{find, planted};
use crate::processes::Farm;
use crate::support::{wait_for, word};
use tracker::{Mishap, TOKEN, Tracker};

#[test]
fn a_finding_is_filed_once_although_the_coordinator_dies_at_every_request() {
    for service in ["gitcode", "github"] {
        let (folder, tracker) = (tempfile::tempdir().unwrap(), Tracker::start(service));
        find(&[planted("mul-promoted-type")], &folder.path().join("state"));
        fs::write(folder.path().join("token"), TOKEN).unwrap();
        let settings = "owner = 'cann'\ntoken_file = 'token'\nautomatic = true\nsimulated = true\nevery = '100ms'\ntimeout = '1s'";
        let filing =
            format!("[filing]\nservice = '{service}'\napi = '{}'\n{settings}", tracker.url);

        let last = if service == "github" { Mishap::Silence } else { Mishap::FailsAfterwards };
        tracker.data().mishaps.extend([
            Mishap::Status(429),
            Mishap::Lost,
            Mishap::Status(503),
            last,
        ]);
        let (mut farm, mut requests) = (Farm::start_in(folder, &filing), 0);
        while tracker.data().issues.is_empty() {
            wait_for("a request", || (tracker.data().requests > requests).then_some(()));
            farm.coordinator.end_with(Signal::KILL);
            requests = tracker.data().requests;
            farm.restart();
        }
        for _ in 0..2 {
            let step = || farm.json("file")[0]["step"]["step"] == "already-filed";
            wait_for("the filing to settle", || step().then_some(()));
            farm.coordinator.end_with(Signal::KILL);
            farm.restart();
        }
        assert_eq!(tracker.data().issues.len(), 1);
    }
}

#[test]
fn without_automatic_filing_a_draft_and_an_unanswered_request_are_still_tried_again() {
    let (folder, tracker) = (tempfile::tempdir().unwrap(), Tracker::start("github"));
    let state = folder.path().join("state");
    let finding = find(&[planted("mul-promoted-type")], &state);
    let drafts = state.join("drafts");
    fs::remove_dir_all(&drafts).unwrap();
    fs::write(&drafts, "in the way").unwrap();
    fs::write(folder.path().join("token"), TOKEN).unwrap();
    let settings = "owner = 'cann'\ntoken_file = 'token'\nevery = '100ms'";
    let filing = format!("[filing]\nservice = 'github'\napi = '{}'\n{settings}", tracker.url);
    let mut farm = Farm::start_in(folder, &filing);

    farm.coordinator.says("no draft for ");
    fs::remove_file(&drafts).unwrap();
    let script = drafts.join(word(&finding["id"])).join("repro.cpp");
    wait_for("the draft", || script.exists().then_some(()));

    tracker.data().mishaps.push_back(Mishap::FailsAfterwards);
    assert!(!farm.command("file --simulated").output().unwrap().status.success());
    farm.coordinator.says("filed as ");
    assert_eq!(tracker.data().issues.len(), 1);
}
