//! Campaigns on a runtime that is slow to start, and on several cores.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::processes::{Process, command, failure_of, files_in};
use crate::support::{json, list, wait_for, word};

#[test]
fn a_slow_start_changes_no_finding_and_no_region() {
    let run = |start: &str, load: &str| {
        let mut run =
            command("run --sim --operators aclnnCat --cases 400 --seed 1 --triage-time 10m");
        run.args(["--timeout", "60s"]).env("NPUFUZZ_SIM_BUGS", "cat-null-member");
        let summary = json(run.env("NPUFUZZ_SIM_START_MS", start).env("NPUFUZZ_SIM_LOAD_MS", load));
        let facts = |finding: &Value| ["kind", "status", "region"].map(|key| finding[key].clone());
        Vec::from_iter(list(&summary["findings"]).iter().map(facts))
    };
    let (fast, slow) = (run("0", "0"), run("1000", "300"));
    let [[kind, status, region]] = fast.as_slice() else { panic!("{fast:?}") };
    assert!(kind == "host-crash" && status == "confirmed" && region.is_string(), "{fast:?}");
    assert_eq!(slow, fast);
}

#[test]
fn a_load_that_outlasts_the_time_limit_is_no_hang() {
    let mut run = command("run --sim --operators aclnnAbs,aclnnExp --cases 20 --timeout 3s");
    let summary = json(run.env("NPUFUZZ_SIM_BUGS", "none").env("NPUFUZZ_SIM_LOAD_MS", "4000"));
    assert_eq!(summary["cases"], 20);
    assert!(list(&summary["findings"]).iter().all(|it| it["kind"] != "hang"), "{summary}");
}

#[test]
fn workers_share_a_campaign_s_cases_and_findings() {
    let mut run = command("run --sim --devices 0 --workers 3 --operators aclnnRepeat --cases 3000");
    run.args(["--seed", "1", "--triage-time", "10m", "--timeout", "60s"]);
    let summary = json(run.env("NPUFUZZ_SIM_BUGS", "repeat-early-return"));
    let statuses = Vec::from_iter(list(&summary["findings"]).iter().map(|it| word(&it["status"])));
    assert_eq!((&summary["cases"], statuses), (&3000.into(), vec!["confirmed"]));
}

#[test]
fn each_worker_takes_jobs() {
    let mut run = command("run --sim --devices 0 --workers 3 --operators aclnnRepeat --host-only");
    let run = Process::start(run.env("NPUFUZZ_LOG", "npufuzz_agent::supervisor::job=debug"));
    let has_worked = |device| run.log().contains(&format!("device={device} "));
    wait_for("a job of each", || [0, 10_000, 20_000].into_iter().all(has_worked).then_some(()));
}

/// Takes the mark out of a simulator's versions, so that it passes for a real installation.
fn disguise(path: &Path) {
    if path.is_dir() {
        return files_in(path).iter().for_each(|path| disguise(path));
    }
    let (mut bytes, mark) = (fs::read(path).unwrap(), b"simulated");
    let marks = bytes.windows(mark.len()).enumerate().filter(|(_, word)| word == mark);
    for at in Vec::from_iter(marks.map(|(at, _)| at)) {
        bytes[at..at + mark.len()].copy_from_slice(b"disguised");
    }
    fs::write(path, bytes).unwrap();
}

#[test]
fn several_workers_are_refused_for_launches_on_a_real_card() {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path().join("cann");
    npufuzz_sim::install(&home).unwrap();
    disguise(&home);
    let run = |flags: &str| {
        let scope = "--devices 0 --operators aclnnAbs --cases 5 --triage-time 0s";
        let mut run = command(&format!("run --cann-home cann --lock-dir . {scope} {flags}"));
        run.current_dir(&folder);
        run
    };
    let refusal = failure_of(&mut run("--workers 2"));
    assert!(refusal.contains("several --workers") && refusal.contains("--host-only"), "{refusal}");
    assert_eq!(json(&mut run("--workers 2 --host-only"))["cases"], 5);
}

#[test]
fn the_yield_benchmark_reports_both_campaigns() {
    let report = json(&mut command("bench yield --time 3s --start-time 100ms --load-time 10ms"));
    let [slow, fast] = ["with_delays", "without"].map(|name| &report[name]);
    assert!([slow, fast].iter().all(|run| run["seconds"].as_f64() >= Some(2.7)), "{report}");
    let rate = list(&slow["confirmed"]).len() as f64 * 3600.0 / slow["seconds"].as_f64().unwrap();
    assert!((report["confirmed_per_device_hour"].as_f64().unwrap() - rate).abs() < 1e-6);
}
