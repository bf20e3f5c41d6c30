//! A terminal that closes, and a user who does not wait.

use std::fs;
use std::path::PathBuf;

use rustix::process::{Signal, kill_process};
use serde_json::Value;

use crate::processes::{Farm, Process, command, fetch, is_running};
use crate::support::wait_for;

const RUN: &str = "run --sim --operators aclnnAbs --memory-limit 64KiB --json --http 127.0.0.1:0";

/// Waits until it has counted more cases, and says how many.
fn counts_more(run: &mut Process, than: u64) -> u64 {
    let metrics = run.says("metrics are at ") + "/metrics";
    wait_for("more cases", || {
        assert!(is_running(run.id()), "it has stopped");
        let text = fetch(&metrics)?;
        let counts = text.lines().filter(|line| line.starts_with("npufuzz_cases_total{"));
        let cases = counts.filter_map(|line| line.rsplit(' ').next()?.parse::<u64>().ok()).sum();
        (cases > than).then_some(cases)
    })
}

/// `handling` is what `env` does to SIGHUP, since the tests themselves may run under `nohup`.
fn run_with(handling: &str) -> Process {
    let (mut env, run) = (std::process::Command::new("env"), command(RUN));
    env.arg(handling).arg(run.get_program()).args(run.get_args());
    Process::start(env.env("NPUFUZZ_SIM_BUGS", "none").env("NPUFUZZ_SIM_LAUNCH_US", "2000"))
}

#[test]
fn a_hangup_ends_a_run_with_its_summary_even_if_it_comes_twice() {
    let mut run = run_with("--default-signal=HUP");
    let cases = counts_more(&mut run, 0);
    kill_process(run.id(), Signal::HUP).unwrap();
    assert!(run.end_with(Signal::HUP).success());
    assert!(run.stdout().parse::<Value>().unwrap()["cases"].as_u64() >= Some(cases));
    assert_eq!(run.temporary_files(), [] as [PathBuf; 0]);
}

#[test]
fn under_nohup_a_run_goes_on() {
    let mut run = run_with("--ignore-signal=HUP");
    let mut cases = counts_more(&mut run, 0);
    kill_process(run.id(), Signal::HUP).unwrap();
    for _ in 0..2 {
        cases = counts_more(&mut run, cases);
    }
    assert!(!run.log().contains("stopping"), "{}", run.log());
}

#[test]
fn ctrl_c_does_not_wait_for_a_runtime_that_is_slow_to_start() {
    let farm = Farm::start();
    let agent = format!("agent --sim --spool spool --coordinator {}", farm.url);
    // The first process counts the devices, and the second opens one.
    for (line, quick_starts) in [(RUN, 0), (RUN, 1), (&agent, 0), (&agent, 1)] {
        let folder = tempfile::tempdir().unwrap();
        let script = format!(
            "cd {}; if [ {quick_starts} = 1 ] && mkdir first; then exec \"$@\"; fi\n\
             touch slow; exec sleep 3600",
            folder.path().display()
        );
        fs::write(folder.path().join("slow.sh"), script).unwrap();
        let wrapper = format!("sh {}", folder.path().join("slow.sh").display());
        let mut start = command(line);
        let mut process = Process::start(start.args(["--wrapper", &wrapper]).current_dir(&folder));
        wait_for("a slow start", || folder.path().join("slow").exists().then_some(()));
        let sandboxes = process.children();
        assert!(process.end_with(Signal::INT).success(), "{line}");
        // Without the signal it would have said so after minutes.
        assert!(!process.log().contains("hangs"), "{}", process.log());
        assert!(!sandboxes.into_iter().any(is_running));
        assert_eq!(process.temporary_files(), [] as [PathBuf; 0]);
        if line == RUN {
            let summary: Value = process.stdout().parse().unwrap();
            assert!(
                summary["cases"] == 0 && summary["seconds"].as_f64() < Some(150.0),
                "{summary}"
            );
        }
    }
}
