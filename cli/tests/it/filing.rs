//! Automatic filing by a coordinator that is killed along the way.

#[path = "../../../report/tests/it/tracker.rs"]
pub mod tracker;

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::drafts::{find, planted};
use crate::processes::{Farm, command};
use crate::support::{text, wait_for, word};
use crate::triage::write_calls;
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

#[test]
fn a_finding_with_values_is_held_once_a_user_has_given_its_operator_contents() {
    let (folder, tracker) = (tempfile::tempdir().unwrap(), Tracker::start("github"));
    fs::write(folder.path().join("token"), TOKEN).unwrap();
    let settings = "owner = 'cann'\ntoken_file = 'token'\nsimulated = true";
    let filing = format!("[filing]\nservice = 'github'\napi = '{}'\n{settings}", tracker.url);
    fs::write(folder.path().join("farm.toml"), filing).unwrap();
    let run = |line: &str| {
        let mut run = command(line);
        run.current_dir(&folder).env("NPUFUZZ_SIM_BUGS", "mul-promoted-type");
        run
    };
    // Shrinking may or may not leave values, so the finding gets them in a backup.
    let bug = planted("mul-promoted-type");
    find(&[bug], &folder.path().join("found"));
    text(&mut run("backup found.jsonl --state found"));
    let backup = fs::read_to_string(folder.path().join("found.jsonl")).unwrap();
    let records = backup.lines().map(|line| {
        let mut line: Value = serde_json::from_str(line).unwrap();
        line.as_object_mut().unwrap().remove("sha256");
        if let Some(tensor) = line.pointer_mut("/value/entry/hit/case/args/self") {
            tensor.as_object_mut().unwrap().remove("range");
            tensor["values"] = json!([3]);
        }
        line.to_string()
    });
    fs::write(folder.path().join("found.jsonl"), Vec::from_iter(records).join("\n")).unwrap();

    let bare = json!({"dtype": "float32", "shape": [2]});
    let filled = json!({"dtype": "float32", "shape": [2], "values": [3, 5]});
    let (triage, seeds) = ("triage calls.jsonl", "run --seeds calls.jsonl --cases 1");
    for (state, give, tensor, verdict) in [
        ("a", triage, &bare, "would send"),
        ("b", triage, &filled, "may be private"),
        ("c", seeds, &filled, "may be private"),
    ] {
        let args = json!({"self": tensor, "other": bare, "out": bare});
        write_calls(folder.path(), &[json!({"operator": bug.operator, "args": args})]);
        text(&mut run(&format!("restore found.jsonl --state {state}")));
        run(&format!("{give} --sim --triage-time 0s --state {state}")).output().unwrap();
        let said = text(&mut run(&format!("file --dry-run --config farm.toml --state {state}")));
        assert!(said.contains(verdict), "{give}: {said}");
    }
}
