use npufuzz_contract::{Consequence, Contract, Judgement, Verdict};
use npufuzz_model::Soc;
use serde_json::{Value, json};

const CONTRACT: &str = r#"
operator = "aclnnPick"
signature = ["aclTensor* out", "aclTensor* self", "aclTensor* index", "aclIntArray* dims", "aclTensorList* extra"]
outputs = ["out"]
complete = true
example = '{"self":{"dtype":"float32","shape":[3,2]},"index":{"dtype":"int64","shape":[4]},"dims":[0],"extra":null,"out":{"dtype":"float32","shape":[4,2]}}'
socs = { 910b = true, 950 = true, 310p = false }
otherwise = { null = 161001 }

[args.self]
dtypes = ["float32"]
ranks = "1-8"
empty = true
variants = [{ when = "soc == '950'", dtypes = ["float32", "int8"] }]

[args.index]
ranks = 1
contents = "index"
min = 0
below = "self.shape[dims[0]]"

[args.dims]
min_length = 1
axis_of = "self.rank"

[args.extra]
optional = true
shape = "[i, ANY]"
empty = true

[args.out]
dtype = "self.dtype"
shape = "with(self.shape, dims[0], index.numel)"

[rules.few-indices]
holds = "index.numel < 100"
otherwise = 561002
"#;

fn judge_with(contract: &str, soc: Soc, changes: Value) -> Judgement {
    let contract = Contract::parse("test.toml", contract).unwrap();
    let mut case = contract.example().unwrap().clone();
    for (name, arg) in changes.as_object().unwrap() {
        case.args[name] = serde_json::from_value(arg.clone()).unwrap();
    }
    contract.signature.conform(&mut case).unwrap();
    contract.judge(&case, soc)
}

#[track_caller]
fn check(changes: Value, verdict: Verdict, broken: &[&str]) {
    let judgement = judge_with(CONTRACT, Soc::Ascend910B, changes);
    assert_eq!(judgement.broken_ids(), broken);
    assert_eq!(judgement.verdict, verdict);
}

fn float(shape: &[i64]) -> Value {
    json!({"dtype": "float32", "shape": shape})
}

#[test]
fn a_lone_null_may_stand_for_an_optional_list_but_not_for_a_required_one() {
    check(json!({"extra": [null]}), Verdict::Unspecified, &["extra-null-member"]);
    check(json!({"extra": [float(&[0, 7]), null]}), Verdict::Invalid, &["extra-null-member"]);
    let required =
        CONTRACT.replace("optional = true", "").replace(r#""extra":null"#, r#""extra":[]"#);
    let judgement = judge_with(&required, Soc::Ascend910B, json!({"extra": [null]}));
    assert_eq!(judgement.verdict, Verdict::Invalid);
}

#[test]
fn each_facet_is_a_rule() {
    check(json!({}), Verdict::Valid, &[]);
    check(json!({"out": float(&[4, 3])}), Verdict::Invalid, &["out-shape"]);
    check(json!({"dims": [0, -2]}), Verdict::Invalid, &["dims-order"]);
    check(json!({"extra": [float(&[0, 7]), float(&[1, 3])]}), Verdict::Valid, &[]);
    check(
        json!({"extra": [float(&[1, 7]), null]}),
        Verdict::Invalid,
        &["extra-shape", "extra-null-member"],
    );
    let long = json!({"index": {"dtype": "int64", "shape": [100]}, "out": float(&[100, 2])});
    check(long, Verdict::Invalid, &["few-indices"]);
}

#[test]
fn a_rule_that_cannot_be_evaluated_is_not_broken() {
    check(json!({"self": null}), Verdict::Invalid, &["self-null"]);
    check(json!({"dims": [2]}), Verdict::Invalid, &["dims-value"]);
}

#[test]
fn what_the_page_does_not_mention_is_unspecified() {
    let with = |key: &str, value: Value| json!({"self": {"dtype": "float32", "shape": [3, 2], key: value}});
    check(with("format", json!("NC")), Verdict::Unspecified, &["self-format"]);
    check(with("strides", json!([1, 3])), Verdict::Unspecified, &["self-strided"]);
    check(
        json!({"self": float(&[3, 0]), "out": float(&[4, 0])}),
        Verdict::Unspecified,
        &["out-empty"],
    );
    check(json!({"extra": []}), Verdict::Unspecified, &["extra-length"]);
}

#[test]
fn an_imported_promise_of_an_empty_tensor_covers_those_that_take_its_shape() {
    let imported = format!("origin = \"imported\"\n{CONTRACT}");
    let broken = |changes| judge_with(&imported, Soc::Ascend910B, changes).broken_ids();
    assert!(broken(json!({"self": float(&[3, 0]), "out": float(&[4, 0])})).is_empty());
    let no_indices = json!({"index": {"dtype": "int64", "shape": [0]}, "out": float(&[0, 2])});
    assert_eq!(broken(no_indices), ["out-empty", "index-empty"]);
}

#[test]
fn an_index_out_of_range_is_undefined_and_never_rejected() {
    let changes = json!({"index": {"dtype": "int64", "shape": [4], "values": [0, 3]}});
    let judgement = judge_with(CONTRACT, Soc::Ascend910B, changes);
    assert_eq!(judgement.verdict, Verdict::Unspecified);
    assert_eq!(judgement.broken[0].consequence, Consequence::Undefined);
}

#[test]
fn a_variant_holds_on_its_soc_only() {
    let int8 = json!({"self": {"dtype": "int8", "shape": [3, 2]}, "out": {"dtype": "int8", "shape": [4, 2]}});
    assert_eq!(judge_with(CONTRACT, Soc::Ascend950, int8.clone()).verdict, Verdict::Valid);
    assert_eq!(judge_with(CONTRACT, Soc::Ascend910B, int8).broken_ids(), ["self-dtype"]);
}

#[test]
fn only_a_complete_contract_on_a_supported_soc_says_valid() {
    let incomplete = judge_with(
        &CONTRACT.replace("complete = true", "unread = [7]"),
        Soc::Ascend910B,
        json!({}),
    );
    assert_eq!((incomplete.verdict, incomplete.fits), (Verdict::Unspecified, true));
    let unsupported = judge_with(CONTRACT, Soc::Ascend310P, json!({}));
    assert_eq!((unsupported.verdict, unsupported.fits), (Verdict::Unspecified, false));
}

#[test]
fn arguments_are_built_after_those_that_they_derive_from() {
    assert_eq!(Contract::parse("test.toml", CONTRACT).unwrap().build_order(), [1, 3, 2, 0, 4]);
}
