use std::fs;
use std::process::Command;
use std::time::Duration;

use npufuzz_model::{CallOptions, Ending, Frame, Phase};
use npufuzz_sandbox::{Sandbox, Target};

use crate::support::{LAUNCH, MINIMAL_HOME, eventually, minimal, misbehave, misbehaviour, target};

fn has_frame(frames: &[Frame], symbol: &str) -> bool {
    frames.iter().all(|frame| frame.library == "libascendcl.so")
        && frames.iter().any(|frame| frame.symbol.as_deref() == Some(symbol))
}

fn send(signal: &str, process: u32) {
    let script = format!("kill -{signal} {process}");
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

fn is_gone(process: u32) -> bool {
    fs::read_to_string(format!("/proc/{process}/stat")).map_or(true, |stat| stat.contains(") Z "))
}

#[test]
fn each_crash_has_its_cause_phase_and_frames() {
    let mut sandbox = minimal();
    for (how, expected, symbol, text) in [
        ("segv", "SIGSEGV", "fixture::misbehave", ""),
        ("abort", "SIGABRT", "fixture::misbehave", ""),
        ("overflow", "SIGSEGV", "recurse", ""),
        ("heap", "SIGABRT", "fixture::misbehave", "invalid pointer"),
        ("throw", "SIGABRT", "fixture::misbehave", "thrown on request"),
        ("exit", "exit 7", "fixture::misbehave", ""),
    ] {
        for (late, expected_phase) in [(false, Phase::First), (true, Phase::Synchronize)] {
            let seen = misbehave(&mut sandbox, how, late);
            let Ending::Crashed { phase, cause, frames } = &seen.ending else {
                panic!("{how}: {seen:?}")
            };
            assert_eq!((*phase, cause.as_str()), (expected_phase, expected), "{how}");
            assert!(
                has_frame(&frames[..1], symbol) && seen.message.contains(text),
                "{how}: {seen:?}"
            );
        }
    }
    assert_eq!(misbehave(&mut sandbox, "nothing", true).ending, Ending::Completed);
}

#[test]
fn a_hang_in_either_phase_has_frames() {
    let mut sandbox = minimal();
    let options = CallOptions { timeout: Duration::from_secs(2), ..LAUNCH };
    for (how, late, expected) in
        [("spin", false, Phase::First), ("sleep", true, Phase::Synchronize)]
    {
        let (signature, case) = misbehaviour(how, late);
        let ending = sandbox.call(&signature, &case, &options).unwrap().ending;
        let Ending::TimedOut { phase, frames } = &ending else { panic!("{ending:?}") };
        assert!(*phase == expected && has_frame(frames, "fixture::misbehave"), "{ending:?}");
    }
}

#[test]
fn calls_queued_behind_a_death_run_in_the_next_process() {
    let mut sandbox = minimal();
    let how = |index: usize| {
        [(100, "segv"), (101, "fault"), (599, "refuse")]
            .into_iter()
            .find(|at| at.0 == index)
            .map_or("nothing", |at| at.1)
    };
    for index in 0..600 {
        let (signature, case) = misbehaviour(how(index), true);
        sandbox.submit(&signature, &case, &LAUNCH).unwrap();
    }
    assert_eq!(misbehave(&mut sandbox, "nothing", false).ending, Ending::Accepted);
    for index in 0..600 {
        match (how(index), sandbox.collect().unwrap().ending) {
            ("segv", Ending::Crashed { .. })
            | ("fault", Ending::Failed { code: 507_035, .. })
            | ("refuse", Ending::Failed { code: 161_002, .. })
            | ("nothing", Ending::Completed) => {}
            other => panic!("call {index}: {other:?}"),
        }
    }
    assert_eq!((sandbox.pending(), sandbox.restarts()), (0, 3));
}

#[test]
fn a_kill_from_outside_is_never_a_crash() {
    let mut sandbox = minimal();
    let (signature, case) = misbehaviour("spin", true);
    for signal in ["KILL", "TERM", "SEGV"] {
        misbehave(&mut sandbox, "nothing", true);
        let idle = sandbox.process_id().unwrap();
        send(signal, idle);
        eventually(|| is_gone(idle));
        assert_eq!(misbehave(&mut sandbox, "nothing", true).ending, Ending::Completed);

        let (busy, printed) = (sandbox.process_id().unwrap(), sandbox.log_tail().len());
        sandbox.submit(&signature, &case, &LAUNCH).unwrap();
        eventually(|| sandbox.log_tail().len() > printed);
        send(signal, busy);
        assert!(matches!(sandbox.collect().unwrap().ending, Ending::NotRun { .. }), "{signal}");
    }
}

#[test]
fn cancelling_does_not_wait_for_a_hang() {
    let mut sandbox = minimal();
    let (signature, case) = misbehaviour("sleep", true);
    sandbox.submit(&signature, &case, &CallOptions { timeout: Duration::MAX, ..LAUNCH }).unwrap();
    sandbox.cancel();
    assert_eq!(misbehave(&mut sandbox, "nothing", true).ending, Ending::Completed);
}

#[test]
fn a_runaway_is_stopped_and_a_leak_is_recycled() {
    let target = Target { host_memory_limit: 128 << 20, ..target(&MINIMAL_HOME) };
    let mut sandbox = Sandbox::start(&target, 0).unwrap();
    let ending = misbehave(&mut sandbox, "eat", false).ending;
    assert!(
        matches!(&ending, Ending::NotRun { reason } if reason.contains("memory")),
        "{ending:?}"
    );
    eventually(|| {
        assert_eq!(misbehave(&mut sandbox, "leak", false).ending, Ending::Accepted);
        sandbox.restarts() > 1
    });
}

#[test]
fn the_process_outlives_the_thread_that_started_it_but_not_its_sandbox() {
    let mut sandbox = std::thread::spawn(minimal).join().unwrap();
    assert_eq!(misbehave(&mut sandbox, "nothing", true).ending, Ending::Completed);
    assert_eq!(sandbox.restarts(), 0);
    let process = sandbox.process_id().unwrap();
    drop(sandbox);
    assert!(is_gone(process));
}

/// Runs itself as the parent, which dies without cleaning up while its sandbox hangs.
#[test]
fn no_process_outlives_a_parent_that_dies() {
    if let Some(home) = std::env::var_os("DYING_PARENT_HOME") {
        let mut sandbox = Sandbox::start(&target(home.as_ref()), 0).unwrap();
        let (signature, case) = misbehaviour("spin", true);
        sandbox.submit(&signature, &case, &LAUNCH).unwrap();
        eventually(|| !sandbox.log_tail().is_empty());
        eprint!("{}", sandbox.process_id().unwrap());
        std::process::exit(0);
    }
    let scratch = tempfile::tempdir().unwrap();
    let parent = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "deaths::no_process_outlives_a_parent_that_dies", "--nocapture"])
        .env("DYING_PARENT_HOME", &*MINIMAL_HOME)
        .env("TMPDIR", scratch.path())
        .output()
        .unwrap();
    let process = String::from_utf8(parent.stderr).unwrap().parse().unwrap();
    eventually(|| is_gone(process));
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}
