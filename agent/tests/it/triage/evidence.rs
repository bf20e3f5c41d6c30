//! What may count as evidence for a finding, and what against it.

use npufuzz_model::{Arg, Kind, Severity};

use super::*;

const REFUSAL: Ending = Ending::Failed { phase: Phase::First, code: 561_103 };

fn same_shapes(shape: &[i64]) -> Value {
    json!({"self": tensor("float32", shape), "out": tensor("float32", shape)})
}

#[test]
fn a_refused_known_good_call_stays_suspect_through_triage() {
    let mut bench = Bench::rigged("aclnnAbs", |_| Some(REFUSAL));
    bench.device.error_text = "inferShape function does not exist";
    for case in [bench.contract.example().unwrap().clone(), bench.case(same_shapes(&[7]))] {
        let mut hit = bench.hit(&case).unwrap();
        for stage in [Stage::Confirm, Stage::Shrink, Stage::Map] {
            hit = bench.stage(stage, &hit, Reliability { hits: 5, runs: 5 }).hit.unwrap();
            assert_eq!(excuses_on(&hit), ["example-refused"], "{stage}");
        }
    }
}

#[test]
fn fewer_rows_of_the_same_length_show_that_a_write_into_the_padding_is_a_bug() {
    let many_rows: fn(&Case) -> bool = |case| matches!(shape(case), [rows, _] if *rows >= 40);
    for (rounds_up, excuses) in [(many_rows, vec![]), (|_| true, vec!["padding"])] {
        let mut bench = Bench::new("aclnnExp", "none");
        bench.device.rounds_up = rounds_up;
        assert_eq!(excuses_on(&bench.hit(&bench.case(same_shapes(&[41, 3]))).unwrap()), excuses);
    }
}

#[test]
fn the_controls_of_a_write_into_the_padding_are_not_much_larger_than_its_case() {
    let long_rows: fn(&Case) -> bool = |case| shape(case).last() == Some(&300_001);
    for (rounds_up, excuses) in [(long_rows, vec![]), (|_| true, vec!["padding"])] {
        let mut bench = Bench::new("aclnnExp", "none");
        bench.device.rounds_up = rounds_up;
        let case = bench.case(same_shapes(&[1, 300_001]));
        assert_eq!(excuses_on(&bench.hit(&case).unwrap()), excuses);
        let largest = bench.device.calls.iter().filter_map(Case::bytes).max();
        assert!(largest <= case.bytes().map(|bytes| bytes * 4), "{largest:?}");
    }
}

#[test]
fn an_overrun_of_short_rows_in_a_large_case_loses_its_excuse_once_it_is_shrunk() {
    let mut bench = Bench::new("aclnnExp", "none");
    bench.device.rounds_up = |case| matches!(shape(case), [_, 1..=3]);
    let hit = bench.hit(&bench.case(same_shapes(&[300_001, 3]))).unwrap();
    let shrunk = bench.stage(Stage::Shrink, &hit, Reliability { hits: 5, runs: 5 }).hit.unwrap();
    assert_eq!(excuses_on(&shrunk), [] as [&str; 0], "{}", shrunk.case);
}

#[test]
fn a_second_bug_that_refuses_a_call_is_not_blamed_on_the_rule_that_the_call_breaks() {
    let is_strided = |case: &Case| case.args["scale"].as_tensor().is_some_and(|it| it.offset != 0);
    let mut bench = Bench::rigged("aclnnAscendQuant", move |calls| {
        is_strided(calls.last()?).then_some(REFUSAL)
    });
    bench.device.simulator = Rig::new("ascend-quant-rank");
    let rank_0 = |offset| {
        json!({
            "x": tensor("float32", &[]), "scale": {"dtype": "float32", "shape": [1], "offset": offset},
            "offset": null, "sqrtMode": false, "roundMode": "round", "dstType": 2, "y": tensor("int8", &[]),
        })
    };
    let (both, alone) = (bench.case(rank_0(1)), bench.case(rank_0(0)));
    let mut lab = bench.lab();
    assert_eq!(lab.examine(&both, Thoroughness::AlwaysOn).unwrap().hits, []);
    let drops = lab.take_drops();
    let drops = Vec::from_iter(drops.iter().map(|(id, it)| (id, it.count, it.case.as_ref())));
    assert_eq!(drops, [("refused-anyway", 1, Some(&both))]);
    let found = bench.triage(&alone);
    assert!(bench.holds(&found.region, &both), "{}", found.region);
}

#[test]
fn rank_0_does_harm_where_another_input_is_sized_by_the_missing_axis() {
    let bug = npufuzz_sim::BUGS.iter().find(|bug| bug.name == "ascend-quant-rank").unwrap();
    let mut by_channel = Bench::new(bug.operator, bug.name);
    let hit = by_channel.hit(&parsed(&by_channel.contract, bug.trigger())).unwrap();
    assert_eq!(hit.severity, Severity::Medium);

    let mut pointwise = Bench::new("aclnnAbs", "none");
    pointwise.contract = edited("aclnnAbs", |spec| {
        spec.args["self"].ranks = Some(toml::Value::from("1-8").try_into().unwrap());
    });
    assert_eq!(pointwise.hit(&pointwise.case(same_shapes(&[]))).unwrap().severity, Severity::Low);
}

#[test]
fn an_axis_that_is_misread_from_the_end_is_a_wrong_value() {
    let mut bench = Bench::new("aclnnSoftmax", "none");
    bench.thoroughness = Thoroughness::Everything;
    let square = tensor("float32", &[3, 3]);
    let case = bench.case(json!({"self": square, "dim": -1, "out": square}));
    assert_eq!(bench.hit(&case), None);
    bench.device.misreads = |case| {
        let mut clamped = case.clone();
        if let Arg::Int(axis @ ..0) = &mut clamped.args["dim"] {
            *axis = 0;
        }
        clamped
    };
    let signature = bench.hit(&case).unwrap().signature;
    assert_eq!((signature.kind, signature.cause.as_str()), (Kind::WrongValue, "negative axis"));
}
