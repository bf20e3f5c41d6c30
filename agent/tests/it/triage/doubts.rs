use npufuzz_contract::Origin;
use npufuzz_model::{Doubt, Severity};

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
fn an_imported_maximum_stays_in_doubt_though_the_minimum_is_enforced() {
    let mut bench = imported(Bench::new("aclnnRepeat", "none"), |spec| {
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

#[test]
fn the_limit_of_rank_8_proves_only_a_rule_that_reaches_it() {
    for (ranks, after) in [("2", Some("self-rank")), ("2-8", None)] {
        let mut bench = imported(Bench::new("aclnnRepeat", "none"), |spec| {
            spec.args["self"].ranks = Some(toml::Value::from(ranks).try_into().unwrap());
            (spec.args["out"].ranks, spec.args["repeats"].max_length) = (None, None);
        });
        let after = after.map(|rule| Doubt::UnenforcedRule { rule: rule.to_owned() });
        assert_eq!(doubts(&mut bench, repeat(&[3], &[2], &[6]))[1], after, "{ranks}");
    }
}

#[test]
fn an_empty_axis_that_is_refused_is_compared_with_another_that_is_accepted() {
    let mut bench = imported(Bench::new("aclnnSoftmax", "softmax-empty-axis"), |_| ());
    let empty = tensor("float32", &[0]);
    let args = json!({"self": empty, "dim": 0, "out": empty});
    assert_eq!(doubts(&mut bench, args), [Some(Doubt::UnprovenPromise), None]);
}

#[test]
fn a_refusal_that_takes_an_integer_near_the_limit_of_int64_is_in_doubt() {
    let mut bench = Bench::rigged("aclnnRepeat", |calls| {
        let refused = shape(calls.last()?) == [0];
        refused.then_some(Ending::Failed { phase: Phase::First, code: 161_002 })
    });
    for (count, is_doubted) in [(1 << 40, false), (i64::MAX, true)] {
        let hit = bench.hit(&bench.case(repeat(&[0], &[count], &[0]))).unwrap();
        assert_eq!(hit.doubt.is_some(), is_doubted, "{count}");
    }
}

#[test]
fn an_input_that_is_too_long_is_no_harm_and_one_that_is_too_short_is() {
    let mut bench = Bench::new("aclnnAbs", "none");
    let [by_shape, by_count] = [(Some("[8]"), None), (None, Some("8"))].map(|(shape, numel)| {
        let parse = |text: Option<&str>| Expr::parse(text?).ok();
        edited("aclnnAbs", |spec| {
            (spec.args["self"].shape, spec.args["self"].numel) = (parse(shape), parse(numel))
        })
    });
    for (contract, length, severity) in [
        (&by_shape, 16, Severity::Low),
        (&by_count, 16, Severity::Low),
        (&by_shape, 4, Severity::Medium),
    ] {
        bench.contract = contract.clone();
        let row = tensor("float32", &[length]);
        let hit = bench.hit(&bench.case(json!({"self": row, "out": row}))).unwrap();
        assert_eq!(hit.severity, severity, "{length}");
    }
}

#[test]
fn a_first_phase_that_hangs_on_huge_descriptors_counts_if_one_of_like_size_returns() {
    for (least, doubt) in [(1 << 31, None), (1 << 10, Some(Doubt::Slow))] {
        let mut bench = Bench::rigged("aclnnAbs", move |calls| {
            let hangs = shape(calls.last()?)[0] > least;
            hangs.then_some(Ending::TimedOut { phase: Phase::First, frames: Vec::new() })
        });
        let huge = tensor("float32", &[(1 << 31) + 1]);
        let hit = bench.hit(&bench.case(json!({"self": huge, "out": huge}))).unwrap();
        assert_eq!(hit.doubt, doubt);
    }
}

#[test]
fn a_logged_error_is_no_harm_if_it_is_about_a_dtype() {
    let mut bench = Bench::new("aclnnRepeat", "none");
    bench.contract = edited("aclnnRepeat", |spec| {
        spec.args["self"].dtypes = Some(vec![npufuzz_model::Dtype::Float16]);
        spec.args["self"].variants.clear();
    });
    bench.device.error_text = "Tensor self not implemented for DT_FLOAT.";
    let hit = bench.hit(&bench.case(repeat(&[3], &[2], &[6]))).unwrap();
    assert_eq!(hit.severity, Severity::Low);
}

#[test]
fn a_refused_axis_from_the_end_counts_if_another_is_accepted() {
    for is_given_by_bounds in [false, true] {
        let bench = Bench::rigged("aclnnSoftmax", |calls| {
            let case = calls.last()?;
            let refused = case.args["dim"] == (-(shape(case).len() as i64)).into();
            refused.then_some(Ending::Failed { phase: Phase::First, code: 161_002 })
        });
        let mut bench = imported(bench, |spec| {
            let [min, max] = ["-self.rank", "self.rank - 1"].map(|text| Expr::parse(text).ok());
            let dim = &mut spec.args["dim"];
            if is_given_by_bounds {
                (dim.axis_of, dim.min, dim.max) = (None, min, max);
            }
        });
        let rows = tensor("float32", &[2, 3]);
        let args = json!({"self": rows, "dim": -2, "out": rows});
        assert_eq!(doubts(&mut bench, args), [Some(Doubt::UnprovenPromise), None]);
    }
}

#[test]
fn a_limit_of_rank_that_is_enforced_further_up_is_believed() {
    let deep = tensor("float32", &[1; 9]);
    let mut bench = imported(Bench::new("aclnnAbs", "abs-rank"), |_| ());
    bench.device.script = Box::new(|calls| {
        let refused = shape(calls.last()?).len() > 9;
        refused.then_some(Ending::Failed { phase: Phase::First, code: 161_002 })
    });
    assert_eq!(doubts(&mut bench, json!({"self": deep, "out": deep}))[1], None);
}

#[test]
fn a_promise_that_is_kept_only_in_another_mode_may_be_waived_by_an_unread_line() {
    let halves = tensor("float16", &[2, 2]);
    let args = json!({"self": halves, "mat2": halves, "out": halves, "cubeMathType": 3});
    for (unread, after) in [(vec![161], Some(Doubt::UnprovenPromise)), (vec![], None)] {
        let mut bench = imported(Bench::new("aclnnMm", "none"), |spec| {
            spec.rules.clear();
            spec.unread = unread;
        });
        assert_eq!(doubts(&mut bench, args.clone()), [Some(Doubt::UnprovenPromise), after]);
    }
}

#[test]
fn a_refused_mixture_that_the_import_does_not_relate_needs_a_control_with_it() {
    for (least_refused, after) in [(0, Some(Doubt::UnprovenMixture)), (100, None)] {
        let bench = Bench::rigged("aclnnMul", move |calls| {
            let [left, right] = [0, 1].map(|param| calls.last()?.args[param].as_tensor());
            let refused = left?.dtype != right?.dtype && left?.numel()? >= least_refused;
            refused.then_some(Ending::Failed { phase: Phase::First, code: 161_002 })
        });
        let mut bench = imported(bench, |spec| {
            (spec.complete, spec.args["other"].promotes_with) = (true, None);
        });
        let [floats, halves] = ["float32", "float16"].map(|dtype| tensor(dtype, &[300]));
        let args = json!({"self": floats, "other": halves, "out": floats});
        assert_eq!(doubts(&mut bench, args), [Some(Doubt::UnprovenMixture), after]);
    }
}

#[test]
fn an_executor_is_missed_only_if_the_known_good_call_gets_one() {
    let mut bench = Bench::new("aclnnRepeat", "none");
    let case = bench.case(repeat(&[5], &[2], &[10]));
    bench.device.lacks_executor = |case| shape(case) == [5];
    assert_eq!(bench.hit(&case).unwrap().signature.cause, "executor");
    bench.device.lacks_executor = |_| true;
    bench.notebook = Notebook::default();
    assert_eq!(bench.hit(&case), None);
}

#[test]
fn a_control_is_void_if_an_oddity_of_its_own_may_explain_its_refusal() {
    let mut bench = imported(Bench::new("aclnnAdaptiveAvgPool2d", "pool-output-width"), |spec| {
        spec.args["out"].empty = Some(true);
    });
    let pool = |bench: &Bench, out: &[i64]| {
        let image = |shape: &[i64]| json!({"dtype": "float32", "shape": shape, "format": "NCHW"});
        bench.case(json!({"self": image(&[1, 2, 4, 4]), "outputSize": [2, 1], "out": image(out)}))
    };
    let hit = bench.hit(&pool(&bench, &[1, 2, 2, 2])).unwrap();
    let [plain, empty] = [[1, 2, 3, 2], [1, 2, 0, 2]].map(|out| pool(&bench, &out));
    assert!(bench.lab().lifts(&hit, &plain).unwrap());
    assert!(!bench.lab().lifts(&hit, &empty).unwrap());
}

#[test]
fn a_promise_stays_in_doubt_if_the_page_hedges_it_or_the_known_good_call_is_refused_it() {
    type Refused = fn(u64) -> bool;
    let settings: [(&[&str], Refused); 2] = [(&["int16"], |n| n >= 100), (&[], |n| n % 6 == 0)];
    for (hedged, is_refused) in settings {
        let bench = Bench::rigged("aclnnRepeat", move |calls| {
            let tensor = calls.last()?.args[0].as_tensor()?;
            let refused = tensor.dtype.name() == "int16" && is_refused(tensor.numel()?);
            refused.then_some(Ending::Failed { phase: Phase::First, code: 161_002 })
        });
        let mut bench =
            imported(bench, |spec| spec.hedged = hedged.iter().map(|&it| it.to_owned()).collect());
        let shorts = tensor("int16", &[300]);
        let [_, after] = doubts(&mut bench, json!({"self": shorts, "repeats": [1], "out": shorts}));
        assert!(after.is_some(), "{hedged:?}");
    }
}

#[test]
fn a_refusal_for_an_absent_optional_is_reported_as_suspect() {
    let bench = Bench::rigged("aclnnLayerNorm", |calls| {
        let refused = calls.last()?.args["biasOptional"] == npufuzz_model::Arg::Null;
        refused.then_some(Ending::Failed { phase: Phase::First, code: 161_002 })
    });
    let mut bench = imported(bench, |_| ());
    let mut case = bench.contract.example().unwrap().clone();
    case.args["biasOptional"] = npufuzz_model::Arg::Null;
    let hit = bench.hit(&case).unwrap();
    assert_eq!((hit.signature.cause.as_str(), hit.doubt.is_some()), ("biasOptional-absent", true));
}

#[test]
fn a_lax_check_is_harmless_without_data_unless_it_logs_an_error_on_that_argument() {
    let mut bench = Bench::new("aclnnRepeat", "repeat-early-return");
    let case = bench.case(repeat(&[0], &[2], &[0, 3]));
    for (text, severity) in [
        ("", Severity::Low),
        ("The output's shape is wrong.", Severity::Low),
        ("The shape of out is wrong.", Severity::Medium),
    ] {
        bench.device.error_text = text;
        assert_eq!(bench.hit(&case).unwrap().severity, severity, "{text}");
    }
}
