//! ATK entries for shipped operators: each is kept as it is, or a note or a skip says how not.

use npufuzz_corpus::Corpus;
use npufuzz_importer::read_seeds_with_notes;
use serde_json::{Value, json};

use crate::support::folder_with;

/// The arguments of the first case, and every note and skip.
pub fn read(name: &str, text: &str) -> (Value, String) {
    let corpus = Corpus::load(&[]).unwrap();
    let contracts = |name: &str| corpus.contract(name).map_err(|error| error.to_string());
    let folder = folder_with(&[(name, text)]);
    let (seeds, notes) = read_seeds_with_notes(&folder.path().join(name), &contracts).unwrap();
    let said =
        notes.into_iter().map(|it| it.text).chain(seeds.skipped.into_iter().map(|it| it.reason));
    let args = seeds.cases.first().map_or(Value::Null, |case| json!(case.args));
    (args, said.collect::<Vec<_>>().join("\n"))
}

fn entry(operator: &str, inputs: &[Value]) -> (Value, String) {
    read("atk.json", &json!([{"aclnn_name": operator, "inputs": inputs}]).to_string())
}

fn tensor(name: &str, shape: &[i64]) -> Value {
    json!({"name": name, "type": "tensor", "dtype": "fp32", "shape": shape, "range_values": [-1, 1]})
}

fn attr(name: &str, dtype: &str, value: Value) -> Value {
    json!({"name": name, "type": "attr", "dtype": dtype, "range_values": value})
}

fn with(mut input: Value, key: &str, value: Value) -> Value {
    input[key] = value;
    input
}

#[test]
fn a_value_is_read_however_it_is_spelt() {
    for dtype in [json!(["float16"]), json!("fp16"), json!("torch.half")] {
        let (args, said) =
            entry("Cast", &[tensor("self", &[3]), attr("dtype", "torch_dtype", dtype)]);
        assert_eq!((&args["dtype"], &args["out"]["dtype"]), (&json!("float16"), &json!("float16")));
        assert_eq!(said, "");
    }
    let topk = |largest| {
        let (k, dim) = (attr("k", "int", json!("2")), attr("dim", "int", json!([0])));
        let flags = [attr("largest", "bool", largest), attr("sorted", "bool", json!("false"))];
        entry("Topk", &[&[tensor("self", &[5]), k, dim][..], &flags].concat())
    };
    let (args, said) = topk(json!("True"));
    assert_eq!(
        json!([args["k"], args["largest"], args["sorted"], said]),
        json!([2, true, false, ""])
    );
    let (args, said) = topk(json!(["-inf"]));
    assert!(args["largest"] == true && said.contains("`largest` has a value that no bool holds"));
    assert!(topk(json!("maybe")).1.starts_with("case 1: argument `largest`"));
}

#[test]
fn a_surplus_input_never_becomes_an_output() {
    let (args, said) = entry("Abs", &[tensor("self", &[2, 3]), tensor("spare", &[7])]);
    assert_eq!(args["out"]["shape"], json!([2, 3]));
    assert_eq!(said, "the input `spare` is no parameter of aclnnAbs, and is left out");

    let (args, said) = entry("Abs", &[tensor("", &[2, 3]), tensor("", &[7])]);
    assert_eq!(
        (args, said.as_str()),
        (Value::Null, "case 1: input 2 fits no parameter of aclnnAbs")
    );

    assert_eq!(
        entry("Abs", &[tensor("", &[2]), tensor("out", &[7])]).0["out"]["shape"],
        json!([7])
    );
}

#[test]
fn an_output_without_a_rule_is_guessed_and_named() {
    let (args, said) = entry("Max", &[with(tensor("", &[4, 9]), "dtype", json!("fp64"))]);
    assert_eq!(args["out"], json!({"dtype": "float64", "shape": [1]}));
    assert_eq!(said, "the contract gives no shape for `out`, so it is guessed");

    let sizes = json!([attr("splitSize", "int", json!(2)), attr("splitSize", "int", json!(5))]);
    let (args, _) =
        entry("SplitWithSize", &[tensor("self", &[7, 3]), sizes, attr("dim", "int", json!(0))]);
    assert_eq!(json!([args["out"][0]["shape"], args["out"][1]["shape"]]), json!([[2, 3], [5, 3]]));
}

#[test]
fn a_format_is_kept_whether_a_tensor_or_the_entry_has_it() {
    let image = tensor("self", &[1, 2, 3, 4]);
    for inputs in [
        vec![with(image.clone(), "format", json!("NHWC"))],
        vec![with(image.clone(), "format", json!(["NHWC"]))],
        vec![image.clone(), attr("format", "non_param", json!("NHWC"))],
    ] {
        assert_eq!(entry("Abs", &inputs).0["self"]["format"], "NHWC");
    }
    let (args, _) = entry(
        "Mul",
        &[image.clone(), tensor("other", &[4]), attr("format", "non_param", json!("NCHW_ND"))],
    );
    assert_eq!(json!([args["self"]["format"], args["other"]["format"]]), json!(["NCHW", null]));
    assert!(entry("Abs", &[with(image.clone(), "format", json!("NOPE"))]).1.starts_with("case 1:"));
    assert!(entry("Abs", &[image, attr("format", "string", json!("NCL"))]).1.contains("left out"));
}

#[test]
fn contents_are_kept_or_noted() {
    for (given, key, kept, note) in [
        (json!([1, 2, 3]), "values", json!([1, 2, 3]), ""),
        (json!("[0, 2]"), "range", json!([0, 2]), ""),
        (json!("(0, 2]"), "range", json!([0, 2]), "open ends"),
        (
            json!({"mean": [-1, 1], "std": [1, 2]}),
            "range",
            json!([-7.0, 7.0]),
            "normal distribution",
        ),
        (json!(["-inf", "inf"]), "values", json!(["-inf", "inf"]), "two ends"),
        (json!("random"), "range", Value::Null, "not understood"),
    ] {
        let (args, said) = entry("Abs", &[with(tensor("self", &[3]), "range_values", given)]);
        assert_eq!(args["self"][key], kept);
        assert!(said.contains(note) && said.is_empty() == note.is_empty(), "{said}");
    }
    let (_, said) = entry("Abs", &[with(tensor("self", &[3]), "stride", json!([2]))]);
    assert_eq!(said, "the key `stride` of `self` is not read");
}
