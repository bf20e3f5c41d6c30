//! Paying rarely for a process: spares, residents, and going on after a harmless crash.

use std::time::Duration;

use npufuzz_model::{CallOptions, Depth, Ending};
use npufuzz_sandbox::{Sandbox, Target};
use tempfile::NamedTempFile;

use crate::support::{
    LAUNCH, MINIMAL_HOME, case, eventually, misbehave, misbehaviour, signature, target,
};

const FIRST_PHASE: CallOptions = CallOptions { depth: Depth::FirstPhase, ..LAUNCH };

fn vouched(target: &Target, spares: usize) -> Sandbox {
    let mut sandbox = Sandbox::start(target, 0).unwrap();
    sandbox.keep_spares(spares);
    let (signature, case) = misbehaviour("nothing", true);
    let seen = sandbox.call_known_good(&signature, &case, &LAUNCH).unwrap();
    assert_eq!(seen.ending, Ending::Completed);
    sandbox
}

/// The file has a byte for each process that has opened the device.
fn slow_device() -> (Target, NamedTempFile) {
    let device = NamedTempFile::new().unwrap();
    (target(&MINIMAL_HOME).with_env("FIXTURE_DEVICE", device.path()), device)
}

fn openings(device: &NamedTempFile) -> u64 {
    device.as_file().metadata().unwrap().len()
}

/// Spares start side by side, so any further ones are there once a later process is.
fn all_openings(target: &Target, device: &NamedTempFile, least: u64) -> u64 {
    eventually(|| openings(device) >= least);
    vouched(target, 0);
    openings(device) - 1
}

/// The process that serves a harmless call.
fn serving(sandbox: &mut Sandbox) -> Option<u32> {
    assert_eq!(misbehave(sandbox, "nothing", true).ending, Ending::Completed);
    sandbox.process_id()
}

#[test]
fn only_a_harmless_crash_of_a_first_phase_leaves_its_process_alive() {
    for (how, late, spares, expected, goes_on) in [
        ("segv", false, 8, "SIGSEGV", true),
        ("divide", false, 8, "SIGFPE", true),
        ("segv", false, 0, "SIGSEGV", false),
        ("segv", true, 8, "SIGSEGV", false),
        ("wild", false, 8, "SIGSEGV", false),
        ("abort", false, 8, "SIGABRT", false),
        ("locked", false, 8, "SIGSEGV", false),
    ] {
        let mut sandbox = vouched(&target(&MINIMAL_HOME), spares);
        let before = serving(&mut sandbox);
        for _ in 0..2 {
            let ending = misbehave(&mut sandbox, how, late).ending;
            let Ending::Crashed { cause, frames, .. } = &ending else {
                panic!("{how}: {ending:?}")
            };
            assert_eq!(cause, expected);
            assert_eq!(frames[0].symbol.as_deref(), Some("fixture::misbehave"), "{how}");
        }
        assert_eq!(serving(&mut sandbox) == before, goes_on, "{how}, {late}, {spares}");
    }
}

#[test]
fn no_call_is_blamed_for_what_an_earlier_crash_left_behind() {
    let mut sandbox = vouched(&target(&MINIMAL_HOME), 8);
    let before = serving(&mut sandbox);
    assert!(matches!(misbehave(&mut sandbox, "tainting", false).ending, Ending::Crashed { .. }));
    assert_eq!(serving(&mut sandbox), before);
    assert_eq!(misbehave(&mut sandbox, "fragile", true).ending, Ending::Completed);
}

#[test]
fn a_crash_that_is_not_harmless_is_reported_whatever_the_residents_have_survived() {
    let (target, _device) = slow_device();
    let mut sandbox = vouched(&target, 8);
    for how in ["segv", "abort"].repeat(3) {
        assert!(matches!(misbehave(&mut sandbox, how, false).ending, Ending::Crashed { .. }));
        let used = sandbox.process_id();
        sandbox.restart().unwrap();
        assert_ne!(serving(&mut sandbox), used);
    }
}

#[test]
fn spares_open_a_slow_device_ahead_of_their_turn_unless_there_are_to_be_none() {
    let (target, device) = slow_device();
    let _thrifty = vouched(&target, 3);
    assert_eq!(all_openings(&target, &device, 4), 4);

    let (target, device) = slow_device();
    let mut cautious = vouched(&target, 0);
    misbehave(&mut cautious, "fault", true);
    serving(&mut cautious);
    assert_eq!(openings(&device), 2);
}

#[test]
fn idle_processes_keep_to_the_limit_of_host_memory() {
    let (target, device) = slow_device();
    let target = Target { host_memory_limit: 500 << 20, ..target.with_env("FIXTURE_BULKY", "1") };
    let _thrifty = vouched(&target, 8);
    assert_eq!(all_openings(&target, &device, 3), 3);
}

#[test]
fn an_operator_that_ends_processes_does_not_end_that_of_another() {
    let (target, _device) = slow_device();
    let mut sandbox = vouched(&target, 8);
    let getenv = signature("aclnnGetenv", "char* name");
    let bystander = |sandbox: &mut Sandbox| {
        let seen =
            sandbox.call(&getenv, &case(&getenv, r#""name":"FIXTURE_DEVICE""#), &FIRST_PHASE);
        assert_eq!(seen.unwrap().ending, Ending::Accepted);
        sandbox.process_id()
    };
    misbehave(&mut sandbox, "fault", true);
    let before = bystander(&mut sandbox);
    for _ in 0..3 {
        let ending = misbehave(&mut sandbox, "fault", true).ending;
        assert!(matches!(ending, Ending::Failed { code: 507_035, .. }), "{ending:?}");
        assert_eq!(bystander(&mut sandbox), before);
    }
}

#[test]
fn a_device_that_admits_one_process_is_served_by_one_at_a_time() {
    let (target, _device) = slow_device();
    let target = target.with_env("FIXTURE_EXCLUSIVE", "1");
    let mut sandbox = vouched(&target, 8);
    for _ in 0..4 {
        let before = serving(&mut sandbox);
        let ending = misbehave(&mut sandbox, "fault", true).ending;
        assert!(matches!(ending, Ending::Failed { code: 507_035, .. }), "{ending:?}");
        assert_ne!(serving(&mut sandbox), before);
    }
    sandbox.vacate().unwrap();
    serving(&mut vouched(&target, 0));
}

#[test]
fn each_operator_s_first_call_in_a_process_has_time_to_load() {
    let home = tempfile::tempdir().unwrap();
    npufuzz_sim::install(home.path()).unwrap();
    let target = target(home.path()).with_env("NPUFUZZ_SIM_BUGS", "none");
    let mut sandbox = Sandbox::start(&target.with_env("NPUFUZZ_SIM_LOAD_MS", "3000"), 0).unwrap();
    let tensor = r#"{"dtype":"float32","shape":[8]}"#;
    let [abs, exp] = ["aclnnAbs", "aclnnExp"].map(|operator| {
        let signature = signature(operator, "aclTensor* self, aclTensor* out");
        let case = case(&signature, &format!(r#""self":{tensor},"out":{tensor}"#));
        (signature, case)
    });
    sandbox.call_known_good(&abs.0, &abs.1, &LAUNCH).unwrap();
    let hasty = CallOptions { timeout: Duration::from_secs(2), ..LAUNCH };
    assert_eq!(sandbox.call(&exp.0, &exp.1, &hasty).unwrap().ending, Ending::Completed);
    assert!(sandbox.load_time() > Duration::from_secs(2), "{:?}", sandbox.load_time());
}
