use npufuzz_agent::pytorch::PyTorch;
use npufuzz_model::{HitSignature, Kind};

use super::*;

fn vector(length: i64) -> Value {
    repeat(&[length], &[1], &[length])
}

/// Makes the calls, and confirms the hit of the last.
fn confirm_after(rig: impl FnMut(&[Case]) -> Option<Ending> + 'static) -> TriageResult {
    let mut bench = Bench::rigged("aclnnRepeat", rig);
    for length in [11, 12, 13, 14, 15] {
        assert_eq!(bench.hit(&bench.case(vector(length))), None);
    }
    let hit = bench.hit(&bench.case(vector(16))).unwrap();
    bench.stage(Stage::Confirm, &hit, Reliability::default())
}

#[test]
fn a_flaky_fault_is_counted_and_still_mapped() {
    let mut large_calls = 0;
    let mut bench = Bench::rigged("aclnnRepeat", move |calls| {
        calls.last()?.args[0].as_tensor()?.numel().filter(|count| *count > 1024)?;
        large_calls += 1;
        (large_calls % 3 == 1).then_some(FAULT)
    });
    let hit = bench.hit(&bench.case(vector(3000))).unwrap();
    let reliability = bench.stage(Stage::Confirm, &hit, Reliability::default()).reliability;
    assert_eq!(reliability, Reliability { hits: 8, runs: 24 });
    let trigger = bench.stage(Stage::Map, &hit, reliability).trigger.unwrap();
    assert_eq!(trigger.to_string(), "self.numel > 1024");
}

#[test]
fn a_fault_that_needs_an_earlier_call_keeps_just_that_call() {
    let result = confirm_after(|calls| {
        let primed = calls.iter().any(|call| shape(call) == [13]);
        (primed && shape(calls.last()?) == [16]).then_some(FAULT)
    });
    assert_eq!((result.needs_history, result.culprit), (true, None));
    let history = result.hit.unwrap().history;
    assert_eq!(history.iter().map(shape).collect::<Vec<_>>(), [[13]]);
}

#[test]
fn a_call_that_makes_any_later_one_fail_is_the_culprit() {
    let result = confirm_after(|calls| {
        let (_, earlier) = calls.split_last()?;
        earlier.iter().any(|call| shape(call) == [15]).then_some(FAULT)
    });
    assert_eq!(shape(&result.culprit.unwrap()), [15]);
}

#[test]
fn a_fault_that_never_comes_back_is_not_confirmed() {
    let mut once = Some(FAULT);
    let result = confirm_after(move |calls| once.take_if(|_| calls.len() == 6));
    assert_eq!((result.hit, result.reliability), (None, Reliability { hits: 0, runs: 100 }));
}

#[test]
fn a_replay_without_the_reference_that_showed_a_hit_is_no_run() {
    let mut bench = Bench::new("aclnnRepeat", "none");
    let case = bench.case(repeat(&[2], &[2], &[4]));
    let (operator, cause) = (case.operator.clone(), "reference".to_owned());
    let hit = Hit::new(HitSignature { operator, kind: Kind::WrongValue, cause }, case, "", "");
    let runs = bench.stage(Stage::Replay, &hit, Reliability::default()).reliability.runs;
    assert_eq!(runs > 0, PyTorch::shared().version().is_ok());
}

#[test]
fn a_replay_on_an_agent_that_lacks_a_user_s_reference_is_no_run() {
    let mut bench = Bench::new("aclnnExp", "none");
    bench.contract = edited("aclnnExp", |spec| {
        spec.reference.as_mut().unwrap().function = "user.elsewhere.exp".into();
    });
    let case = bench.contract.example().unwrap().clone();
    let (operator, cause) = (case.operator.clone(), "reference".to_owned());
    let hit = Hit::new(HitSignature { operator, kind: Kind::WrongValue, cause }, case, "", "");
    assert_eq!(bench.stage(Stage::Replay, &hit, Reliability::default()).reliability.runs, 0);
}

#[test]
fn a_replay_is_clean_once_the_bug_is_gone() {
    let mut bench = Bench::new("aclnnRepeat", "all");
    let hit = bench.hit(&bench.case(repeat(&[3, 2], &[0, 4], &[4, 4]))).unwrap();
    let replay = |bench: &mut Bench| bench.stage(Stage::Replay, &hit, Reliability::default());
    assert_eq!(replay(&mut bench).reliability, Reliability { hits: 1, runs: 1 });
    let clean = replay(&mut Bench::new("aclnnRepeat", "none")).reliability;
    assert_eq!(clean, Reliability { hits: 0, runs: 4 });
}
