use npufuzz_contract::Origin;
use npufuzz_model::Doubt;

use super::*;

/// The bench with its contract as an importer might have written it.
fn imported(mut bench: Bench, change: impl FnOnce(&mut npufuzz_contract::Spec)) -> Bench {
    bench.contract = edited(bench.contract.operator(), |spec| {
        (spec.origin, spec.complete) = (Origin::Imported, false);
        change(spec);
    });
    bench
}

/// The doubt of a case's hit, before and after triage.
fn doubts(bench: &mut Bench, args: Value) -> [Option<Doubt>; 2] {
    let hit = bench.hit(&bench.case(args)).unwrap();
    let shrunk = bench.stage(Stage::Shrink, &hit, Reliability { hits: 5, runs: 5 });
    [hit.doubt, shrunk.hit.unwrap().doubt]
}

#[test]
fn an_imported_rule_that_is_enforced_elsewhere_is_believed() {
    let mut bench = imported(Bench::new("aclnnRepeat", "all"), |_| ());
    let doubt = Doubt::UnenforcedRule { rule: "out-shape".to_owned() };
    assert_eq!(doubts(&mut bench, repeat(&[3, 2], &[0, 4], &[4, 4])), [Some(doubt), None]);
}

#[test]
fn an_imported_rule_that_is_never_enforced_stays_in_doubt() {
    let mut bench = imported(Bench::new("aclnnRepeat", "none"), |spec| {
        spec.args["repeats"].min = None;
        spec.args["repeats"].max = Some(Expr::parse("2").unwrap());
    });
    let doubt = Some(Doubt::UnenforcedRule { rule: "repeats-value".to_owned() });
    assert_eq!(doubts(&mut bench, repeat(&[3, 2], &[1, 4], &[3, 8])), [doubt.clone(), doubt]);
}

#[test]
fn with_first_phases_alone_a_refused_control_shows_that_the_check_is_there() {
    let mut bench = Bench::new("aclnnRepeat", "all");
    bench.settings.host_only = true;
    let doubt = Doubt::CheckedLater { rule: "out-shape".to_owned() };
    assert_eq!(doubts(&mut bench, repeat(&[3, 2], &[0, 4], &[4, 4])), [Some(doubt), None]);
}

#[test]
fn a_refused_promise_counts_only_if_another_call_may_use_it() {
    for (least_refused, after) in [(0, Some(Doubt::UnprovenPromise)), (100, None)] {
        let bench = Bench::rigged("aclnnRepeat", move |calls| {
            let tensor = calls.last()?.args[0].as_tensor()?;
            let refused = tensor.dtype.name() == "int16" && tensor.numel()? >= least_refused;
            refused.then_some(Ending::Failed { phase: Phase::First, code: 161_002 })
        });
        let shorts = tensor("int16", &[300]);
        let args = json!({"self": shorts, "repeats": [1], "out": shorts});
        assert_eq!(
            doubts(&mut imported(bench, |_| ()), args),
            [Some(Doubt::UnprovenPromise), after]
        );
    }
}
