//! Programs that fault, die or run for long.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::{Value, json};

use super::rig::Rig;
use crate::processes::failure_of;
use crate::support::{list, text, wait_for, word};

#[test]
fn one_fault_in_100_000_calls_becomes_a_draft_in_two_commands() {
    let rig = Rig::with_model("softmax-row-fit");
    let recorded = rig.record("-- ./model long-job");
    assert_eq!((recorded.status, recorded.calls()), (Some(3), 100_000), "{}", recorded.stderr);
    assert_eq!(recorded.lines.len(), 13);
    recorded.assert_says("the device failed with 507035, with 50 unfinished calls of aclnnAbs, ");

    let mut triage = rig.npufuzz("triage calls.jsonl --cann-home cann --state state --json");
    let triaged = triage.output().unwrap();
    assert_eq!(triaged.status.code(), Some(42), "{}", String::from_utf8_lossy(&triaged.stderr));
    let findings: Value = serde_json::from_slice(&triaged.stdout).unwrap();
    let confirmed = Vec::from_iter(list(&findings).iter().filter(|it| it["status"] == "confirmed"));
    let [finding] = confirmed[..] else { panic!("{findings}") };
    assert_eq!([&finding["operator"], &finding["kind"]], ["aclnnSoftmax", "device-fault"]);
    let crashes = Vec::from_iter(list(&findings).iter().filter(|it| it["is_crash"] == true));
    assert_eq!((crashes, &findings[0]), (vec![finding], finding));
    let shape = list(&finding["case"]["args"]["self"]["shape"]);
    let elements: u64 = shape.iter().map(|length| length.as_u64().unwrap()).product();
    assert!(elements <= 24_500, "{finding}");
    assert!(word(&finding["region"]).contains("24448"), "{finding}");
    let draft = rig.path().join("state/drafts").join(word(&finding["id"]));
    let issue = fs::read_to_string(draft.join("issue.en.md")).unwrap();
    assert!(issue.contains("aclnnSoftmax"));
}

#[test]
fn the_one_bad_index_is_kept_among_100_000_that_differ() {
    let rig = Rig::with_model("none");
    let recorded = rig.record("-- ./model bad-index 100000");
    assert_eq!((recorded.status, recorded.calls()), (Some(3), 100_000), "{}", recorded.stderr);
    assert!(recorded.lines.len() < 5000, "{}", recorded.lines.len());
    let count_of = |index: Value| {
        let line = recorded.lines.iter().find(|line| line["args"]["index"]["values"] == index);
        line.and_then(|line| line["count"].as_u64())
    };
    assert_eq!(count_of(json!([0, 12, 0, 0, 5])), Some(1));
    assert_eq!(count_of(json!([9, 9, 9, 9, 9])), Some(1));

    // A call that is alone on the stream is named without --sync.
    let alone = rig.record("-- ./model bad-index 1");
    assert_eq!(alone.lines[0]["faulted"], true);
    alone.assert_says("calls.jsonl:1: aclnnIndexSelect faulted with 507035");
}

#[test]
fn the_file_is_bounded_and_keeps_each_operator_and_the_last_calls() {
    let recorded = Rig::with_model("none").record("-- ./model many-shapes");
    assert_eq!(recorded.lines.len(), 10_000, "{}", recorded.stderr);
    assert_eq!(recorded.lines[0]["operator"], "aclnnSoftmax");
    let columns = recorded.lines[1..].iter().map(|line| line["args"]["self"]["shape"][1].as_u64());
    assert!(columns.eq((20_002..=30_000).map(Some)));
    recorded.assert_says("recorded 30001 calls");
    recorded.assert_says("leaves out 20001 older calls");
}

#[test]
fn sync_names_the_call_and_saves_its_inputs_as_they_were() {
    let rig = Rig::with_model("none");
    assert!(!rig.record("-- ./model fault-in-place").lines[1].to_string().contains("\"file\""));

    let recorded = rig.record("--sync -- ./model fault-in-place");
    assert_eq!(recorded.status, Some(3));
    recorded.assert_says("calls.jsonl:2: aclnnIndexSelect faulted with 507035; saved 1 input");
    let [sound, faulted] = &recorded.lines[..] else { panic!("{:?}", recorded.lines) };
    assert_eq!([&sound["faulted"], &faulted["faulted"]], [&Value::Null, &json!(true)]);
    assert_eq!(faulted["args"]["index"]["values"], json!([0, 9]));
    let saved = fs::read(rig.path().join(word(&faulted["args"]["self"]["file"]))).unwrap();
    assert_eq!(saved, [1f32, 3., 5., 2., 4., 6.].map(f32::to_le_bytes).concat());
    let judged = text(&mut rig.npufuzz("judge calls.jsonl --soc 910b --json"));
    assert!(judged.lines().nth(1).unwrap().contains("\"broken\":[\"index"), "{judged}");
}

#[test]
fn the_recording_outlives_the_program() {
    let rig = Rig::with_model("cat-null-member");
    for signal in [Signal::SEGV, Signal::ABORT, Signal::KILL].map(Signal::as_raw) {
        let recorded = rig.record(&format!("-- ./model raise {signal}"));
        assert_eq!((recorded.status, recorded.calls()), (Some(128 + signal), 1));
        assert_eq!(recorded.lines[0]["faulted"], Value::Null);
    }

    let crashed = rig.record("-- ./model crash-in-call");
    assert_eq!(crashed.status, Some(128 + Signal::SEGV.as_raw()));
    assert_eq!(crashed.lines[1]["args"]["tensors"][1], Value::Null);
    assert_eq!(crashed.lines[1]["faulted"], true);
    crashed.assert_says("calls.jsonl:2: the process died in aclnnCat");

    let mut recorder = rig.recorder("-- ./model wait");
    let mut child = recorder.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    let stopped = rig.read(child.wait_with_output().unwrap());
    assert_eq!((stopped.status, stopped.calls()), (Some(128 + Signal::TERM.as_raw()), 1));

    // As when a container is killed: the recorder dies too.
    let file = rig.path().join("calls.jsonl");
    fs::remove_file(&file).unwrap();
    let mut child = recorder.env("TMPDIR", rig.path()).process_group(0).spawn().unwrap();
    wait_for("the file", || fs::read_to_string(&file).ok().filter(|it| it.contains("aclnnAbs")));
    kill_process_group(Pid::from_child(&child), Signal::KILL).unwrap();
    child.wait().unwrap();
}

#[test]
fn a_mistake_is_named_before_anything_runs_or_is_lost() {
    let rig = Rig::new("none");
    fs::write(rig.path().join("calls.jsonl"), "earlier").unwrap();
    for (line, expected) in [
        ("--out calls.jsonl -- ./missing", "cannot run ./missing"),
        ("--out nowhere/calls.jsonl -- touch ran", "cannot write nowhere/calls.jsonl"),
        ("--out cann -- touch ran", "not a regular file"),
        ("--out calls.jsonl --cann-home nowhere -- touch ran", "nowhere"),
    ] {
        let message = failure_of(&mut rig.npufuzz(&format!("record {line}")));
        assert!(message.contains(expected), "{message}");
    }
    assert!(!rig.path().join("ran").exists());
    assert_eq!(fs::read_to_string(rig.path().join("calls.jsonl")).unwrap(), "earlier");
    rig.record("-- true").assert_says("the program made no aclnn call");
}
