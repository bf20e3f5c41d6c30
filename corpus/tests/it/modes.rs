//! Generating and editing the calls of a contract with modes and named sizes.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use npufuzz_contract::{Contract, Expr, Verdict};
use npufuzz_corpus::{Editor, Generator, Settings, untried};
use npufuzz_model::{Arg, Case};

use crate::support::{SOC, case, cases, holds, shipped};

const TEXT: &str = r#"
    format = 2
    operator = "aclnnAttend"
    signature = ["aclTensor* query", "aclTensor* key", "aclTensor* table", "aclIntArray* ends", "aclTensor* scale",
        "aclTensor* extra", "char* layout", "int64_t heads", "aclTensor* out"]
    outputs = ["out"]
    complete = true
    socs = { 910b = true }
    undescribed = ["extra"]
    [sizes]
    B = { max = 64 }
    T = { usual = "[B, ANY]" }
    N = { max = 128, typical = [32] }
    KV_N = { divides = "N" }
    D = { multiple_of = 16, max = 576, typical = [128, 576] }
    [args]
    query = { dtypes = ["float16", "bfloat16"], contents = "data" }
    ends = { length = "B", structure = "ends", total = "T", min_part = 1 }
    heads.value = "N"
    out = { dtype = "query.dtype", shape = "query.shape", may_share = "query" }
    [modes]
    split = { group = "axes", pins.layout = "TND", args.query.shape = "[T, N, D]" }
    merged = { group = "axes", pins.layout = "TH", args.query.shape = "[T, N * D]" }
    [modes.dense]
    group = "cache"
    pins.table = "absent"
    sizes.S.typical = [4096]
    args.key = { shape = "[B, S, KV_N, D]", transposed = "may" }
    [modes.paged]
    group = "cache"
    pins.table = "present"
    sizes = { WIDTH = {}, BLOCKS = {} }
    args.key.shape = "[BLOCKS, 16, KV_N, D]"
    args.table = { dtypes = ["int32"], shape = "[B, WIDTH]", structure = "block-table", among = "BLOCKS" }
    [modes.half]
    group = "precision"
    pins = { key = ["float16", "bfloat16"], scale = "absent" }
    args.key.dtype = "query.dtype"
    [modes.quantised]
    group = "precision"
    share = 0.1
    pins.key = "int8"
    not_with = ["merged"]
    sizes.D.multiple_of = 32
    args.scale = { dtypes = ["float32"], shape = "[KV_N]", structure = "scale" }
"#;

static CONTRACT: LazyLock<Arc<Contract>> =
    LazyLock::new(|| Arc::new(Contract::parse("attend.toml", TEXT).unwrap()));

fn is_true(text: &str, case: &Case) -> bool {
    holds(&CONTRACT, &Expr::parse(text).unwrap(), case)
}

fn paged() -> Case {
    let args = r#"{"query":{"dtype":"float16","shape":[300,8,64]},"key":{"dtype":"float16","shape":[40,16,2,64]},
        "table":{"dtype":"int32","shape":[3,4],"range":[0,39]},"ends":[100,101,300],"scale":null,"extra":null,
        "layout":"TND","heads":8,"out":{"dtype":"float16","shape":[300,8,64]}}"#;
    case(&CONTRACT, args)
}

#[test]
fn every_pair_of_modes_comes_early_at_small_and_model_sizes() {
    let all = Vec::from_iter(cases(&CONTRACT, Settings::default(), 1, 600));
    let valid = Vec::from_iter(all.iter().filter(|new| new.meant_valid).map(|new| &new.case));
    assert!(valid.len() > 420, "{}", valid.len());
    let combinations = BTreeSet::from_iter(valid.iter().map(|case| CONTRACT.modes_of(case, SOC)));
    assert_eq!(combinations.len(), 6, "{combinations:?}");
    for trigger in [
        "T == 1",
        "T > 4000",
        "D == 576 && KV_N < N",
        "dense && S >= 4096 && D >= 128",
        "paged && WIDTH > 1000",
        "dense && key.transposed",
        "B > 2 && max(diff([0] + ends)) > 4 * min(diff([0] + ends))",
    ] {
        assert!(valid.iter().any(|case| is_true(trigger, case)), "{trigger}");
    }
    assert!(valid.iter().any(|case| case.args["out"].as_tensor().unwrap().shares().is_some()));
    for new in all.iter().filter(|new| !new.descriptors_only) {
        assert!(new.case.bytes().unwrap() <= Settings::default().max_bytes);
        CONTRACT.signature.conform(&mut new.case.clone()).unwrap();
    }
}

#[test]
fn each_kind_of_rule_is_broken_by_itself() {
    let settings = Settings { host_only: true, ..Settings::default() };
    let broken =
        cases(&CONTRACT, settings, 1, 1200).map(|new| new.judgement.broken_ids().join(" "));
    let broken = BTreeSet::from_iter(broken);
    for rule in
        ["D-size", "KV_N-size", "quantised-combination", "axes-unlisted", "ends-order", "out-shape"]
    {
        assert!(broken.contains(rule), "{rule}");
    }
}

#[test]
fn a_search_is_limited_to_modes_that_go_together() {
    let mut generator = Generator::new(CONTRACT.clone(), SOC, Settings::default());
    assert!(generator.limit_to_modes(&["pagd"]).unwrap_err().contains("it has split, merged"));
    assert!(generator.limit_to_modes(&["merged", "quantised"]).is_err());
    generator.limit_to_modes(&["paged", "quantised"]).unwrap();
    let made = (0..64).filter_map(|index| generator.case(0, index));
    assert!(made.filter(|new| is_true("paged && quantised", &new.case)).count() > 48);
}

#[test]
fn an_edit_moves_a_size_or_a_mode_and_keeps_the_rest() {
    let (editor, case) = (Editor::new(&CONTRACT, SOC), paged());
    let factors = editor.factors(&case);
    let text = |text: &str| Arg::Text(text.to_owned());
    for (term, value, outcome) in [
        ("query.shape[0]", 30.into(), "ends == [10, 11, 30] && out.shape[0] == 30"),
        ("query.shape[1]", 3.into(), "heads == 3 && KV_N in [1, 3] && D == 64"),
        ("key.shape[0]", 5.into(), "table.max < 5 && T == 300"),
        ("layout", text("TH"), "merged && paged && query.shape == [300, 512]"),
        ("table", Arg::Bool(false), "dense && key.shape[0] == 3 && KV_N == 2"),
    ] {
        let is_alike = |own: &Arg| std::mem::discriminant(own) == std::mem::discriminant(&value);
        let factor = factors.iter().find(|factor| factor.term == term && is_alike(&factor.value));
        let edited = editor.set(&case, factor.unwrap(), &value).unwrap();
        assert_eq!(CONTRACT.judge(&edited, SOC).verdict, Verdict::Valid, "{term}: {edited}");
        assert!(is_true(outcome, &edited), "{term}: {edited}");
    }
    assert!(factors.iter().all(|factor| !["heads", "key.shape[3]"].contains(&&*factor.term)));
}

#[test]
fn a_repair_completes_the_nearest_mode() {
    let mut case = paged();
    case.args["key"].as_tensor_mut().unwrap().dtype = "int8".parse().unwrap();
    let repaired = Editor::new(&CONTRACT, SOC).repair(&case).unwrap();
    assert!(
        is_true("quantised && paged && scale.shape == [2] && T == 300", &repaired),
        "{repaired}"
    );
}

#[test]
fn shrinking_keeps_a_call_well_formed_and_a_wrong_one_wrong() {
    let editor = Editor::new(&CONTRACT, SOC);
    let mut undescribed = paged();
    undescribed.args["key"].as_tensor_mut().unwrap().dtype = "float64".parse().unwrap();
    for (mut case, trigger, least) in [
        (
            paged(),
            "paged && T > 20 && B > 1",
            "T == 21 && B == 2 && N == 1 && D == 16 && BLOCKS == 1 && broken == []",
        ),
        (
            undescribed,
            "key.dtype == 'float64'",
            "query.numel == 16 && out.numel == 16 && ends == [1]",
        ),
    ] {
        while let Some(smaller) = editor.smaller(&case).find(|case| is_true(trigger, case)) {
            case = smaller;
        }
        assert!(is_true(least, &case), "{case}");
    }
}

#[test]
fn modes_and_inputs_that_no_call_has_are_named() {
    let text = TEXT.replace("sizes.D.multiple_of = 32", "sizes.D.multiple_of = 1024");
    let found = untried(&Arc::new(Contract::parse("attend.toml", &text).unwrap()));
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| it.problem.split_once("all rules ").unwrap().1)),
        ["is in the modes quantised", "has the optional inputs scale, extra"]
    );
}

#[test]
fn a_paged_decode_gets_a_long_mask() {
    let contract = shipped("aclnnFusedInferAttentionScoreV3");
    let trigger = "attenMaskOptional != null && blockTableOptional != null && sparseMode == 0 \
        && attenMaskOptional.shape[-1] > 512";
    let trigger = Expr::parse(trigger).unwrap();
    let mut made = cases(&contract, Settings::default(), 0, 3000);
    assert!(made.any(|new| new.meant_valid && holds(&contract, &trigger, &new.case)));
}
