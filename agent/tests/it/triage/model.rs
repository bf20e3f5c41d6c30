//! Stray accesses and missing kernels, as the vector core model reports them.

use npufuzz_model::{Doubt, Kind, Severity};

use super::*;

const NO_KERNEL: &str = "Cannot find binary for op Tile.";

/// An access to a temporary of 40 bytes, which owns 56 more.
fn access(access: &str, line: u32, before: u64, past: u64) -> Value {
    json!({
        "kernel": "Tile", "access": access, "space": "GM", "extent": "x", "extent_bytes": 40,
        "before": before, "past": past, "frames": [{"file": "/src/tile.h", "line": line}],
    })
}

fn straying(bugs: &str, accesses: impl Fn(&Case) -> Vec<Value> + 'static) -> Bench {
    let mut bench = Bench::new("aclnnRepeat", bugs);
    bench.device.accesses = Box::new(accesses);
    bench
}

fn vector(bench: &Bench, length: i64) -> Case {
    bench.case(repeat(&[length], &[2], &[2 * length]))
}

#[test]
fn an_access_is_graded_by_how_far_it_goes() {
    for (direction, before, past, grade) in [
        ("read", 0, 56, None),
        ("write", 0, 56, None),
        ("read", 0, 57, Some(Severity::Low)),
        ("read", 0, 568, Some(Severity::Low)),
        ("read", 0, 569, Some(Severity::High)),
        ("read", 4, 0, Some(Severity::High)),
        ("write", 0, 57, Some(Severity::Critical)),
    ] {
        let mut bench = straying("none", move |_| vec![access(direction, 7, before, past)]);
        let hit = bench.hit(&vector(&bench, 5));
        assert_eq!(hit.as_ref().map(|hit| hit.severity), grade, "{direction} {before} {past}");
        let excuses = Vec::from_iter((grade == Some(Severity::Low)).then_some("slight-over-read"));
        assert_eq!(hit.as_ref().map_or(Vec::new(), excuses_on), excuses);
    }
}

#[test]
fn a_far_read_is_mapped_beside_a_habitual_slight_one() {
    let mut bench = straying("none", |case| {
        let is_long = shape(case).iter().product::<i64>() > 300;
        let far = is_long.then(|| access("read", 31, 0, 4096));
        [access("read", 7, 0, 100)].into_iter().chain(far).collect()
    });
    let case = vector(&bench, 1000);
    let hit = bench.lab().examine(&case, Thoroughness::Everything).unwrap().hits.remove(0);
    assert_eq!(hit.signature.cause, "stray read of GM in Tile at tile.h:31");
    assert_eq!(
        hit.actual,
        "a read up to 4096 bytes past the 40 bytes of the kernel's `x`, at tile.h:31"
    );
    let confirmed = bench.stage(Stage::Confirm, &hit, Reliability::default());
    let shrunk = bench.stage(Stage::Shrink, &confirmed.hit.unwrap(), confirmed.reliability);
    let mapped = bench.stage(Stage::Map, &shrunk.hit.unwrap(), confirmed.reliability);
    assert_eq!(mapped.hit.unwrap().signature, hit.signature);
    let region = mapped.trigger.unwrap().to_string();
    assert!(!bench.holds(&region, &mapped.control.unwrap()), "{region}");
    let holds = [300, 301].map(|length| bench.holds(&region, &vector(&bench, length)));
    assert_eq!(holds, [false, true], "{region}");
}

#[test]
fn a_habitual_far_read_hides_no_other_oracle_and_serves_as_its_evidence() {
    for kind in [Kind::WrongValue, Kind::LayoutMismatch, Kind::OutOfBoundsWrite] {
        let mut bugs = npufuzz_sim::BUGS.iter().filter(|bug| !bug.needs_reference());
        let bug = bugs.rfind(|bug| bug.kind == kind.name() && bug.soc == "910b").unwrap();
        let mut bench = Bench::new(bug.operator, bug.name);
        bench.device.accesses =
            Box::new(|_| vec![access("read", 7, 0, 4096), access("write", 9, 0, 8)]);
        let case = parsed(&bench.contract, bug.trigger());
        let examined = bench.lab().examine(&case, Thoroughness::Everything).unwrap();
        assert_eq!(examined.kinds(), [kind], "{}", bug.name);
        let line = if kind == Kind::OutOfBoundsWrite { "tile.h:9" } else { "tile.h:7" };
        assert!(examined.hits[0].model_notes().next().unwrap().contains(line), "{}", bug.name);
    }
}

#[test]
fn a_lax_check_is_as_bad_as_what_only_the_invalid_call_overruns() {
    for is_habit in [false, true] {
        let mut bench = straying("none", move |case| {
            Vec::from_iter((is_habit || shape(case) == [77]).then(|| access("write", 9, 0, 404)))
        });
        bench.contract = edited("aclnnRepeat", |spec| {
            let rule = "holds = 'self.numel != 77'\notherwise = 161002";
            spec.rules.insert("length".to_owned(), toml::from_str(rule).unwrap());
        });
        let case = vector(&bench, 77);
        let [hit] =
            bench.lab().examine(&case, Thoroughness::AlwaysOn).unwrap().hits.try_into().unwrap();
        assert_eq!(hit.signature.kind, Kind::InvalidAccepted);
        assert_eq!([hit.severity == Severity::High, hit.actual.contains("404")], [!is_habit; 2]);
    }
}

#[test]
fn a_missing_kernel_is_no_control_no_bound_and_no_clean_replay() {
    for (phase, code) in [(Phase::First, 161_001), (Phase::Synchronize, 561_000)] {
        let mut bench = Bench::rigged("aclnnRepeat", move |calls| {
            let input = calls.last()?.args[0].as_tensor()?;
            let crash =
                || Ending::Crashed { phase: Phase::First, cause: "SIGSEGV".into(), frames: vec![] };
            match input.dtype.name() {
                "float32" => (input.numel()? > 300).then(crash),
                _ => Some(Ending::Failed { phase, code }),
            }
        });
        bench.device.error_text = NO_KERNEL;
        let Triaged { mut hit, control, region, .. } = bench.triage(&vector(&bench, 1000));
        assert!(!region.contains("dtype"), "{region}");
        assert_eq!(control.args[0].as_tensor().unwrap().dtype.name(), "float32");

        let (input, out) = (tensor("int8", &[1000]), tensor("int8", &[2000]));
        hit.case = bench.case(json!({"self": input, "repeats": [2], "out": out}));
        assert_eq!(bench.stage(Stage::Replay, &hit, Reliability::default()).reliability.runs, 0);
        assert!(bench.hit(&hit.case).is_none_or(|hit| hit.doubt.is_some()));
    }
}

#[test]
fn a_missing_kernel_repeats_under_any_cause_until_it_is_installed() {
    let failure = Ending::Failed { phase: Phase::First, code: 561_000 };
    let mut bench = Bench::rigged("aclnnRepeat", move |_| Some(failure.clone()));
    bench.device.error_text = NO_KERNEL;
    let mut hit = bench.hit(&vector(&bench, 5)).unwrap();
    assert_eq!(hit.signature.cause, "561000 Cannot find binary for op Tile");
    (hit.signature.cause, hit.doubt) = ("example".to_owned(), Some(Doubt::ExampleRefused));
    let seen = bench.stage(Stage::Confirm, &hit, Reliability::default()).reliability;
    assert_eq!(seen, Reliability { hits: 5, runs: 5 });
    let replayed = Bench::new("aclnnRepeat", "none").stage(Stage::Replay, &hit, seen);
    assert_eq!(replayed.reliability, Reliability { hits: 0, runs: 4 });
}

#[test]
fn a_far_read_is_mapped_beside_a_habitual_far_one() {
    let mut bench = straying("none", |case| {
        let is_long = shape(case).iter().product::<i64>() > 3000;
        let far = is_long.then(|| access("read", 31, 0, 4096));
        [access("read", 7, 0, 4096)].into_iter().chain(far).collect()
    });
    let hit = bench.hit(&vector(&bench, 5000)).unwrap();
    assert_eq!(hit.signature.cause, "stray read of GM in Tile at tile.h:31");
    let reliable = Reliability { hits: 5, runs: 5 };
    let shrunk = bench.stage(Stage::Shrink, &hit, reliable);
    let mapped = bench.stage(Stage::Map, &shrunk.hit.unwrap(), reliable);
    let region = mapped.trigger.unwrap().to_string();
    assert!(!bench.holds(&region, &mapped.control.unwrap()), "{region}");
    let holds = [3000, 3001].map(|length| bench.holds(&region, &vector(&bench, length)));
    assert_eq!(holds, [false, true], "{region}");
}

#[test]
fn a_replay_that_asks_for_a_fault_counts_any() {
    let mut bench = straying("none", |_| vec![access("read", 7, 0, 4096)]);
    let mut hit = bench.hit(&vector(&bench, 5)).unwrap();
    hit.signature.kind = Kind::DeviceFault;
    let mut device = Bench::rigged("aclnnRepeat", |_| Some(FAULT));
    assert_eq!(device.stage(Stage::Replay, &hit, Reliability::default()).reliability.hits, 1);
}
