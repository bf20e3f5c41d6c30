//! `npufuzz run`.

use rustix::process::Signal;
use serde_json::Value;

use crate::processes::{Process, command, fetch, files_in};
use crate::support::{json, text, wait_for};

#[test]
fn the_summary_counts_exactly_the_cases_asked_for_and_the_state_keeps_the_findings() {
    let folder = tempfile::tempdir().unwrap();
    let mut run =
        command("run --sim --operators aclnnRepeat,aclnnAscendQuant --cases 1001 --state s");
    run.args(["--seed", "1", "--triage-time", "10m", "--timeout", "60s"]);
    run.current_dir(&folder).env("NPUFUZZ_SIM_BUGS", "repeat-early-return");
    let summary = json(run.env("NPUFUZZ_SIM_DEVICES", "2"));
    let operators = summary["operators"].as_array().unwrap();
    let cases: Vec<_> = operators.iter().map(|row| row["cases"].as_u64().unwrap()).collect();
    assert_eq!((&summary["cases"], cases.iter().sum::<u64>()), (&1001.into(), 1001));
    assert!(cases.iter().all(|cases| *cases > 50), "{cases:?}");
    assert!(operators.iter().all(|row| row["meant_valid_accepted"].as_u64() > Some(0)));

    let [finding] = summary["findings"].as_array().unwrap().as_slice() else { panic!("{summary}") };
    assert_eq!(
        (&finding["operator"], &finding["status"]),
        (&"aclnnRepeat".into(), &"confirmed".into())
    );
    assert_eq!(json(command("findings --state s").current_dir(&folder)), summary["findings"]);
}

#[test]
fn ctrl_c_ends_a_run_with_its_table_and_leaves_nothing_behind() {
    let mut run =
        Process::start(&mut command("run --sim --operators aclnnRepeat --http 127.0.0.1:0"));
    let metrics = run.says("metrics are at ") + "/metrics";
    wait_for("a finding", || fetch(&metrics)?.contains("operator_open_findings{").then_some(()));
    assert!(run.end_with(Signal::INT).success());
    let table = run.stdout();
    assert!(table.contains("VALID ACCEPTED") && table.contains("invalid-accepted"), "{table}");
    assert_eq!(run.temporary_files(), [] as [std::path::PathBuf; 0]);
}

#[test]
fn a_run_on_a_sick_device_fails_and_finds_nothing() {
    let mut run = command("run --sim --devices 0 --duration 1s --triage-time 0s --json");
    let mut run = Process::start(run.env("NPUFUZZ_SIM_SICK_DEVICE", "0"));
    assert_eq!(run.ended().code(), Some(1));
    assert!(run.log().contains("every device is quarantined"));
    let summary: Value = serde_json::from_str(&run.stdout()).unwrap();
    assert_eq!(summary["findings"], Value::Array(Vec::new()));
}

#[test]
fn a_case_with_a_nan_parameter_crosses_the_wire() {
    let corpus = tempfile::tempdir().unwrap();
    let contract = npufuzz_corpus::Corpus::load(&[]).unwrap().contract("aclnnBatchNorm").unwrap();
    let mut case = contract.example().unwrap().clone();
    case.args["eps"] = npufuzz_model::Arg::Float(f64::NAN);
    std::fs::write(corpus.path().join("saved.jsonl"), case.to_string()).unwrap();
    let mut run = command("run --sim --operators aclnnBatchNorm --cases 20 --corpus .");
    let mut run = Process::start(run.current_dir(&corpus).env("NPUFUZZ_SIM_BUGS", "none"));
    assert!(run.ended().success());
    assert!(!run.log().contains("does not fit"), "{}", run.log());
    assert!(run.stdout().contains("20 cases of 1 operator"));
}

#[test]
fn a_broken_contract_stops_a_run_that_does_not_name_its_operator() {
    let corpus = tempfile::tempdir().unwrap();
    let contract = "operator = 'aclnnAbs'\nsignature = ['aclTensor* self']\noutputs = ['out']\n";
    std::fs::write(corpus.path().join("abs.toml"), contract).unwrap();
    let mut run = command("run --sim --cases 1 --corpus .");
    let message = crate::processes::failure_of(run.current_dir(&corpus));
    assert!(message.contains("abs.toml:3: `outputs`"), "{message}");
}

#[test]
fn runs_keep_three_snapshots_of_their_own_beside_those_of_a_coordinator() {
    let folder = tempfile::tempdir().unwrap();
    let snapshots = folder.path().join("s/snapshots");
    std::fs::create_dir_all(&snapshots).unwrap();
    // Some have the names that the runs would take.
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let kept = Vec::from_iter((now - 5..now + 5).map(|at| snapshots.join(format!("{at}.jsonl"))));
    let header = r#"{"npufuzz_backup":1,"snapshot":1}"#;
    kept.iter().for_each(|path| std::fs::write(path, header).unwrap());
    let own = (1..=4).map(|time| snapshots.join(format!("{time}.jsonl")));
    let local = r#"{"npufuzz_backup":1,"snapshot":1,"local":true}"#;
    own.for_each(|path| std::fs::write(path, local).unwrap());
    for _ in 0..2 {
        text(command("run --sim --operators aclnnAbs --cases 1 --state s").current_dir(&folder));
        assert_eq!(files_in(&snapshots).len(), kept.len() + 3);
    }
    assert!(kept.iter().all(|path| std::fs::read_to_string(path).unwrap() == header));
}
