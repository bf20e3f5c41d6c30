//! The merge gate's folders, its verdicts, and the reports for CI.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::processes::{Process, command, failure_of, files_in};
use crate::support::{list, text, word};

const OLD: &str = "repeat-early-return";
const BOTH: &str = "repeat-early-return,ascend-quant-rank";
const REPORTS: &str = "--junit out/junit.xml --sarif out/log.sarif";

fn run(folder: &TempDir, bugs: &str, flags: &str) -> Command {
    let scope = "--operators aclnnRepeat,aclnnAscendQuant --cases 400 --seed 1 --triage-time 10m";
    let mut run = command(&format!("run --sim {scope} {flags}"));
    run.current_dir(folder).env("NPUFUZZ_SIM_BUGS", bugs);
    run
}

fn contents(path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    match path.is_dir() {
        true => files_in(path).iter().flat_map(|file| contents(file)).collect(),
        false => [(path.to_owned(), fs::read(path).unwrap())].into(),
    }
}

/// Each test's name and outcome, which the suite's totals must agree with.
fn junit(folder: &TempDir) -> Vec<String> {
    let xml = fs::read_to_string(folder.path().join("out/junit.xml")).unwrap();
    let document = roxmltree::Document::parse(&xml).unwrap();
    let all = |tag| document.descendants().filter(move |node| node.has_tag_name(tag));
    let suite = all("testsuite").next().unwrap();
    for (total, tag) in [
        ("tests", "testcase"),
        ("failures", "failure"),
        ("errors", "error"),
        ("skipped", "skipped"),
    ] {
        assert_eq!(suite.attribute(total).unwrap(), all(tag).count().to_string(), "{xml}");
    }
    let outcomes = all("testcase").map(|test| {
        let first = test.first_element_child().unwrap().tag_name().name();
        format!("{} {}", test.attribute("name").unwrap(), first.replace("system-out", "pass"))
    });
    outcomes.collect()
}

fn sarif(folder: &TempDir) -> Value {
    let log = fs::read(folder.path().join("out/log.sarif")).unwrap();
    serde_json::from_slice::<Value>(&log).unwrap()["runs"][0].take()
}

#[test]
fn gates_share_a_read_only_base_and_tell_new_findings_from_known_ones() {
    let folder = TempDir::new().unwrap();
    text(&mut run(&folder, OLD, &format!("--state base {REPORTS}")));
    assert_eq!(junit(&folder), ["aclnnAscendQuant pass", "aclnnRepeat failure"]);
    let base = contents(&folder.path().join("base"));
    for file in base.keys() {
        fs::set_permissions(file, PermissionsExt::from_mode(0o444)).unwrap();
    }

    let gate = |bugs, flags: &str| {
        Process::start(&mut run(
            &folder,
            bugs,
            &format!("--state base --fail-on-new --json {flags}"),
        ))
    };
    let verdict = |gate: &mut Process| {
        let status = gate.ended().code();
        (status, serde_json::from_str::<Value>(&gate.stdout()).unwrap()["gate"].take())
    };
    let flags = format!("--result-state result {REPORTS}");
    let [(failed, failure), (passed, pass)] =
        [gate(BOTH, &flags), gate("none", "")].each_mut().map(verdict);
    assert_eq!((failed, word(&failure["verdict"])), (Some(42), "fail"));
    assert_eq!((passed, word(&pass["verdict"]), &pass["new"]), (Some(0), "pass", &json!([])));
    let judged = list(&failure["findings"]).iter();
    let judged =
        BTreeMap::from_iter(judged.map(|it| (word(&it["operator"]), word(&it["verdict"]))));
    assert_eq!(judged, [("aclnnAscendQuant", "new"), ("aclnnRepeat", "known")].into());
    assert_eq!(junit(&folder), ["aclnnAscendQuant failure", "aclnnRepeat pass"]);
    let results = sarif(&folder)["results"].take();
    let levels = list(&results).iter().map(|it| [word(&it["level"]), word(&it["baselineState"])]);
    assert_eq!(Vec::from_iter(levels), [["error", "new"], ["note", "unchanged"]]);
    assert_eq!(json!([results[0]["properties"]["id"]]), failure["new"]);

    let note = folder.path().join("result/note");
    fs::write(&note, "mine").unwrap();
    assert_eq!(verdict(&mut gate(OLD, &flags)).0, Some(0));
    let kept = text(command("findings --all --state result").current_dir(&folder));
    assert!(note.exists() && !kept.contains("aclnnAscendQuant"), "{kept}");
    assert!(contents(&folder.path().join("base")) == base);
}

#[test]
fn a_gate_refuses_a_mistyped_base_and_a_folder_that_is_not_its_own() {
    let folder = TempDir::new().unwrap();
    let quick = |flags: &str| {
        let mut run = command(&format!("run --sim --operators aclnnRepeat --cases 5 {flags}"));
        run.current_dir(&folder).env("NPUFUZZ_SIM_BUGS", "none");
        run
    };
    text(&mut quick("--fail-on-new --result-state kept"));
    let refusal = |flags: &str| failure_of(&mut quick(&format!("--fail-on-new {flags}")));
    assert!(refusal("--state kept --result-state ./kept/").contains("would overwrite --state"));
    text(&mut quick("--state kept"));
    let before = contents(&folder.path().join("kept"));
    assert!(refusal("--result-state kept").contains("not a gate's result"));
    assert!(contents(&folder.path().join("kept")) == before);

    assert!(refusal(&format!("--state kpet {REPORTS}")).contains("kpet holds no store"));
    assert!(!folder.path().join("kpet").exists());
    assert_eq!(junit(&folder), ["run error"]);
}

#[test]
fn an_operator_that_was_not_tested_is_never_a_pass() {
    let folder = TempDir::new().unwrap();
    let run = |flags: &str| {
        let scope = "--operators aclnnAdd,aclnnRepeat,aclnnTril --cases 1";
        let mut run = command(&format!("run --sim {scope} --json {REPORTS} {flags}"));
        run.current_dir(&folder).env("NPUFUZZ_SIM_BUGS", "none").output().unwrap()
    };
    assert!(run("").status.success());
    assert_eq!(junit(&folder), ["aclnnAdd skipped", "aclnnRepeat skipped", "aclnnTril skipped"]);
    assert_eq!(list(&sarif(&folder)["invocations"][0]["toolExecutionNotifications"]).len(), 3);

    let gate = run("--fail-on-new");
    let verdict = serde_json::from_slice::<Value>(&gate.stdout).unwrap()["gate"].take();
    assert_eq!((gate.status.code(), word(&verdict["verdict"])), (Some(1), "error"));
    assert_eq!(junit(&folder)[1..], ["aclnnRepeat error", "aclnnTril error", "run error"]);
    assert_eq!(sarif(&folder)["invocations"][0]["executionSuccessful"], false);
}

#[test]
fn a_result_that_is_kept_has_its_reproducers_checked_without_a_base() {
    let folder = TempDir::new().unwrap();
    let mut gate = Process::start(&mut run(&folder, OLD, "--fail-on-new --result-state r --json"));
    assert_eq!(gate.ended().code(), Some(42));
    let summary: Value = serde_json::from_str(&gate.stdout()).unwrap();
    assert_eq!(summary["findings"][0]["reproducer"], "reproduces");
}
