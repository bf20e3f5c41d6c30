//! What looks like a bug and is none, or may be none: by a contract that is wrong or incomplete.

use npufuzz_contract::{Consequence, Facet, Origin, Spec};
use npufuzz_model::{Doubt, Dtype, Hit, Kind, Severity};

use crate::rig::{Rig, call, edited, shipped};

const REPEAT: &str = "aclnnRepeat";

fn repeat(dtype: &str, input: &str, repeats: &str, output: &str) -> String {
    format!(
        r#""self":{{"dtype":"{dtype}","shape":{input}}},"repeats":{repeats},"out":{{"dtype":"{dtype}","shape":{output}}}"#
    )
}

fn as_imported(spec: &mut Spec) {
    (spec.origin, spec.complete) = (Origin::Imported, false);
}

#[track_caller]
fn only(mut hits: Vec<Hit>, kind: Kind) -> Hit {
    assert_eq!(hits.iter().map(|hit| hit.signature.kind).collect::<Vec<_>>(), [kind]);
    hits.remove(0)
}

#[test]
fn an_unlisted_format_is_no_finding() {
    let (mut rig, contract) = (Rig::new("all"), shipped(REPEAT));
    let args =
        repeat("float32", r#"[1,3,2],"format":"NCL""#, "[1,1,2]", r#"[1,3,4],"format":"NCL""#);
    assert_eq!(rig.hits(&contract, &call(&contract, &args)), []);
}

#[test]
fn a_code_may_be_that_of_a_rule_whose_size_overflows() {
    let (mut rig, contract) = (Rig::new("none"), shipped(REPEAT));
    let args = repeat("float32", "[2,1,1,1,1]", "[9223372036854775807,2,2,2,2]", "[2,2,2,2,2]");
    assert_eq!(rig.hits(&contract, &call(&contract, &args)), []);
}

#[test]
fn an_imported_rule_needs_a_control_that_breaks_it_and_is_refused() {
    let (mut rig, contract) = (Rig::new("repeat-early-return"), edited(REPEAT, as_imported));
    let case = |repeats, output| call(&contract, &repeat("float32", "[3,2]", repeats, output));
    let hit = only(rig.hits(&contract, &case("[0,4]", "[4,4]")), Kind::InvalidAccepted);
    assert_eq!(hit.doubt, Some(Doubt::UnenforcedRule { rule: "out-shape".to_owned() }));
    let mut lifts = |control| rig.lab(&contract).lifts(&hit, &control).unwrap();
    assert!(lifts(case("[2,4]", "[4,4]")));
    assert!(!lifts(case("[0,4]", "[5,4]")), "accepted as well");
    assert!(!lifts(case("[-1,4]", "[4,4]")), "refused for another rule");
}

#[test]
fn a_control_that_breaks_another_line_of_the_page_proves_nothing() {
    let contract = edited("aclnnIndexSelect", |spec| {
        as_imported(spec);
        let lone = &mut spec.args["index"].variants[0];
        lone.ranks = Some(toml::Value::from(1).try_into().unwrap());
        lone.lines.insert(Facet::Rank, 242);
    });
    let case = |shape: &str| {
        let [data, index] = ["float32", "int32"]
            .map(|dtype| format!(r#"{{"dtype":"{dtype}","shape":{shape},"values":[0]}}"#));
        call(&contract, &format!(r#""self":{data},"dim":0,"index":{index},"out":{data}"#))
    };
    let mut rig = Rig::new("none");
    let hit = only(rig.hits(&contract, &case("[]")), Kind::InvalidAccepted);
    assert!(!rig.lab(&contract).lifts(&hit, &case("[1,1]")).unwrap());
}

#[test]
fn under_host_only_a_rule_without_an_early_code_may_be_checked_later() {
    let mut rig = Rig::new("repeat-early-return");
    rig.settings.host_only = true;
    let early = edited(REPEAT, |spec| {
        spec.otherwise.insert(Facet::Shape, Consequence::Rejected(Some(161_002)));
    });
    let later = Some(Doubt::CheckedLater { rule: "out-shape".to_owned() });
    for (contract, doubt) in [(shipped(REPEAT), later), (early, None)] {
        let case = call(&contract, &repeat("float32", "[3,2]", "[0,4]", "[4,4]"));
        assert_eq!(only(rig.hits(&contract, &case), Kind::InvalidAccepted).doubt, doubt);
    }
}

#[test]
fn a_code_is_wrong_only_if_no_broken_rule_allows_it() {
    let contract = edited(REPEAT, |spec| {
        spec.otherwise.insert(Facet::Shape, Consequence::Rejected(Some(161_001)));
    });
    let mut rig = Rig::new("none");
    let mut case = call(&contract, &repeat("float32", "[3,2]", "[2,4]", "[6,4]"));
    assert_eq!(only(rig.hits(&contract, &case), Kind::WrongCode).code, Some(161_002));
    case.args["out"].as_tensor_mut().unwrap().dtype = Dtype::Int8;
    assert_eq!(rig.hits(&contract, &case), []);
}

#[test]
fn an_incomplete_contract_reports_a_refused_promise_and_no_other_refusal() {
    let promising = |spec: &mut Spec| {
        spec.args["self"].dtypes.as_mut().unwrap().push(Dtype::Float8E8m0);
        spec.args["out"].shape = None;
    };
    let (complete, mut rig) = (edited(REPEAT, promising), Rig::new("none"));
    let imported = edited(REPEAT, |spec| {
        promising(spec);
        as_imported(spec);
    });
    let promised = call(&imported, &repeat("float8_e8m0", "[3,2]", "[2,4]", "[6,8]"));
    let hit = only(rig.hits(&imported, &promised), Kind::ValidRejected);
    assert_eq!(
        (hit.signature.cause.as_str(), hit.doubt),
        ("dtype=float8_e8m0", Some(Doubt::UnprovenPromise))
    );
    assert_eq!(only(rig.hits(&complete, &promised), Kind::ValidRejected).doubt, None);
    let misshapen = call(&imported, &repeat("float16", "[3,2]", "[2,4]", "[6,4]"));
    assert_eq!(rig.hits(&imported, &misshapen), []);
}

#[test]
fn an_output_that_a_flag_turns_off_counts_only_if_it_is_promised() {
    let (operator, mut rig) = ("aclnnBatchNorm", Rig::new("none"));
    let with_promise = |written: Option<&str>| {
        edited(operator, |spec| {
            spec.args["saveMean"].written =
                written.map(|text| npufuzz_contract::Expr::parse(text).unwrap());
        })
    };
    let mut case = shipped(operator).example().unwrap().clone();
    case.args["training"] = npufuzz_model::Arg::Bool(false);
    assert_eq!(rig.hits(&shipped(operator), &case), []);
    let mut doubt =
        |written| only(rig.hits(&with_promise(written), &case), Kind::UnwrittenOutput).doubt;
    assert_eq!(doubt(None), Some(Doubt::UnpromisedOutput));
    assert_eq!(doubt(Some("true")), None);
}

#[test]
fn an_unpromised_output_counts_if_other_lengths_fill_it_and_its_size_is_right() {
    let doubt = |name: &str, keeps_shape: bool| {
        let bug = npufuzz_sim::BUGS.iter().find(|bug| bug.name == name).unwrap();
        let contract = edited(bug.operator, |spec| {
            as_imported(spec);
            let out = &mut spec.args["out"];
            (out.written, out.empty) = (None, Some(true));
            out.shape.take_if(|_| !keeps_shape);
        });
        let hits = Rig::new(name).hits(&contract, &crate::rig::parsed(&contract, bug.trigger()));
        only(hits, Kind::UnwrittenOutput).doubt
    };
    assert_eq!(doubt("reduce-sum-empty", true), None);
    assert_eq!(doubt("repeat-early-return", false), Some(Doubt::UnpromisedOutput));
}

#[test]
fn the_statistics_of_an_empty_result_stay_in_doubt() {
    let contract = edited("aclnnBatchNorm", |spec| {
        as_imported(spec);
        spec.rules.clear();
        spec.args["saveMean"].written = None;
    });
    let [empty, one] =
        ["[1,1,0]", "[1]"].map(|it| format!(r#"{{"dtype":"float32","shape":{it}}}"#));
    let args = format!(
        r#""input":{empty},"weight":null,"bias":null,"runningMean":null,"runningVar":null,
        "training":true,"momentum":0.1,"eps":0.1,"output":{empty},"saveMean":{one},"saveInvstd":{one}"#
    );
    let hit =
        only(Rig::new("none").hits(&contract, &call(&contract, &args)), Kind::UnwrittenOutput);
    assert_eq!(hit.doubt, Some(Doubt::UnpromisedOutput));
}

#[test]
fn an_output_that_is_scattered_into_stays_in_doubt() {
    let contract = edited("aclnnTopKTopPSample", |spec| {
        as_imported(spec);
        spec.args["logitsTopKPSelect"].written = None;
    });
    let mut case = contract.example().unwrap().clone();
    case.args["isNeedLogits"] = npufuzz_model::Arg::Bool(true);
    let hit = only(Rig::new("none").hits(&contract, &case), Kind::UnwrittenOutput);
    assert_eq!(hit.doubt, Some(Doubt::UnpromisedOutput));
}

#[test]
fn a_changed_input_is_a_finding_unless_the_call_updates_it() {
    let (operator, mut rig) = ("aclnnBatchNorm", Rig::new("none"));
    let case = shipped(operator).example().unwrap().clone();
    assert_eq!(rig.hits(&shipped(operator), &case), []);
    let never = edited(operator, |spec| {
        spec.args["runningVar"].updated = Some(npufuzz_contract::Expr::parse("!training").unwrap());
    });
    let plain = edited(operator, |spec| {
        spec.in_place.retain(|name| name != "runningVar");
        let variance = &mut spec.args["runningVar"];
        (variance.updated, variance.terms) = (None, None);
    });
    for contract in [never, plain] {
        assert_eq!(
            only(rig.hits(&contract, &case), Kind::InputModified).signature.cause,
            "runningVar"
        );
    }
}

#[test]
fn an_input_that_the_known_good_call_updates_may_be_imported_wrongly() {
    let contract = edited("aclnnBatchNorm", |spec| {
        spec.origin = Origin::Imported;
        spec.in_place.retain(|name| name != "runningVar");
        let variance = &mut spec.args["runningVar"];
        (variance.updated, variance.terms) = (None, None);
    });
    let hits = Rig::new("none").hits(&contract, contract.example().unwrap());
    assert!(only(hits, Kind::InputModified).doubt.is_some());
}

#[test]
fn a_fault_that_contents_of_unknown_meaning_explain_is_suspect() {
    let bug = npufuzz_sim::BUGS.iter().find(|bug| bug.name == "top-k-zero").unwrap();
    let contract = edited(bug.operator, |spec| {
        as_imported(spec);
        spec.args["topK"].contents = None;
    });
    let hits = Rig::new(bug.name).hits(&contract, &crate::rig::parsed(&contract, bug.trigger()));
    assert_eq!(only(hits, Kind::DeviceFault).doubt, Some(Doubt::UnknownContents));
}

#[test]
fn a_case_past_the_limits_is_never_allocated_and_no_finding() {
    let (mut rig, contract) = (Rig::new("none"), shipped(REPEAT));
    for length in [1i64 << 32, 1 << 62] {
        let shape = format!("[{length}]");
        let case = call(&contract, &repeat("float32", &shape, "[1]", &shape));
        assert_eq!(rig.hits(&contract, &case), []);
    }
}

#[test]
fn nothing_is_promised_where_a_derived_shape_overflows() {
    let contract = shipped("aclnnRepeat");
    let args = r#""self":{"dtype":"float32","shape":[0,2]},"repeats":[1,9223372036854775807],"out":{"dtype":"float32","shape":[1,1]}"#;
    let case = call(&contract, args);
    assert_eq!(Rig::new("repeat-early-return").hits(&contract, &case), []);
}

#[test]
fn a_lax_shape_check_ranks_higher_where_the_size_is_wrong() {
    let mut rig = Rig::new("repeat-early-return");
    let contract = shipped(REPEAT);
    for (output, severity) in [("[0,9]", Severity::Low), ("[4,4]", Severity::Medium)] {
        let case = call(&contract, &repeat("float32", "[3,2]", "[0,4]", output));
        assert_eq!(only(rig.hits(&contract, &case), Kind::InvalidAccepted).severity, severity);
    }
}

#[test]
fn a_list_may_be_refused_with_the_code_of_a_rule_that_the_import_folded() {
    let contract = edited("aclnnForeachNeg", |spec| {
        spec.origin = Origin::Imported;
        let out = &mut spec.args["out"];
        out.otherwise.insert(Facet::DtypeMatch, Consequence::Rejected(Some(161_002)));
        out.otherwise.insert(Facet::Rank, Consequence::Rejected(Some(561_002)));
    });
    let [a, b] = ["int16", "float32"].map(|dtype| format!(r#"{{"dtype":"{dtype}","shape":[1]}}"#));
    let case = call(&contract, &format!(r#""x":[{a},{a}],"out":[{a},{b}]"#));
    let hit = only(Rig::new("none").hits(&contract, &case), Kind::WrongCode);
    assert!(hit.doubt.is_some_and(|doubt| !doubt.liftable()));
}

#[test]
fn a_refused_format_or_size_is_suspect_under_an_incomplete_contract() {
    for (name, cause) in [("index-select-format", "format=HWCN"), ("cast-count", "any-size")] {
        let bug = npufuzz_sim::BUGS.iter().find(|bug| bug.name == name).unwrap();
        let contract = edited(bug.operator, as_imported);
        let hits = Rig::new(name).hits(&contract, &crate::rig::parsed(&contract, bug.trigger()));
        let hit = only(hits, Kind::ValidRejected);
        assert_eq!((hit.signature.cause.as_str(), hit.doubt.is_some()), (cause, true));
    }
}

#[test]
fn an_empty_tensor_is_not_promised_beside_a_longer_index() {
    let contract = edited("aclnnInplaceScatter", |spec| {
        as_imported(spec);
        spec.rules.clear();
        let index = &mut spec.args["index"];
        (index.max_shape, index.shape, index.empty) = (None, None, Some(true));
    });
    let args = r#""selfRef":{"dtype":"float32","shape":[0,1]},"dim":1,"index":{"dtype":"int32","shape":[1,0]},"src":{"dtype":"float32","shape":[1,0]},"reduce":1"#;
    assert_eq!(Rig::new("none").hits(&contract, &call(&contract, args)), []);
}

#[test]
fn a_shape_is_not_held_to_the_axes_that_an_unlisted_format_names() {
    let contract = shipped("aclnnAdaptiveAvgPool2d");
    let args = r#""self":{"dtype":"float32","shape":[2,1,1,2],"format":"NHWC"},"outputSize":[5,7],
        "out":{"dtype":"float32","shape":[2,1,5,7],"format":"NHWC"}"#;
    assert_eq!(Rig::new("none").hits(&contract, &call(&contract, args)), []);
}

#[test]
fn booleans_that_saturate_in_a_twin_prove_no_relation() {
    let contract = shipped("aclnnInplaceScatter");
    let args = r#""selfRef":{"dtype":"bool","shape":[2,27],"range":[0,1]},"dim":0,
        "index":{"dtype":"int32","shape":[2,27],"range":[0,1],"seed":2000},
        "src":{"dtype":"bool","shape":[2,67],"range":[0,1],"seed":3000},"reduce":1"#;
    assert_eq!(Rig::new("none").hits(&contract, &call(&contract, args)), []);
}
