//! What follows a call on a new path: its variants, and the ladder. The paths are made up here.

use std::collections::HashSet;
use std::sync::Arc;

use npufuzz_contract::Contract;
use npufuzz_corpus::{Generator, Settings};
use npufuzz_model::{Arg, Case, Dtype, Tensor};

use crate::support::{SOC, case};

/// The contract knows no shape for `bias` and no range for `scale`.
fn keyed() -> Arc<Contract> {
    let text = r#"
        operator = "aclnnKeyed"
        origin = "imported"
        signature = ["aclTensor* x", "aclTensor* bias", "bool flag", "int64_t mode", "double scale", "aclTensor* out"]
        outputs = ["out"]
        example = '''{"x":{"dtype":"float32","shape":[4,6]},"bias":null,"flag":false,"mode":0,"scale":0.3,
            "out":{"dtype":"float32","shape":[4,6]}}'''
        socs = { 910b = true }
        args.x = { dtypes = ["float32", "float16", "bfloat16"], ranks = "2" }
        args.bias = { optional = true, dtypes = ["float32", "float16", "bfloat16"] }
        args.mode = { one_of = [0, 3, 7] }
        args.out = { dtypes = ["float32", "float16", "bfloat16"], shape = "x.shape" }
    "#;
    Arc::new(Contract::parse("keyed.toml", text).unwrap())
}

fn origin(contract: &Contract, mode: i64) -> Case {
    let x = r#"{"dtype":"float32","shape":[5,777]}"#;
    let rest = format!(r#""bias":null,"flag":false,"mode":{mode},"scale":0.3"#);
    case(contract, &format!(r#"{{"x":{x},{rest},"out":{x}}}"#))
}

fn cases_after(mode: i64, count: u64) -> Vec<Case> {
    let contract = keyed();
    let mut generator = Generator::new(contract.clone(), SOC, Settings::default());
    generator.explore_from(&origin(&contract, mode), 1);
    (0..count).filter_map(|index| Some(generator.case(1, index)?.case)).collect()
}

fn tensor<'a>(case: &'a Case, name: &str) -> Option<&'a Tensor> {
    case.args[name].as_tensor()
}

fn has_shape(case: &Case, name: &str, shape: &[i64]) -> bool {
    tensor(case, name).is_some_and(|tensor| tensor.shape == shape)
}

#[test]
fn a_call_on_a_new_path_is_tried_with_each_single_change() {
    let cases = cases_after(0, 400);
    for shape in [[1, 777], [49, 777], [5, 784], [5, 32], [64, 777]] {
        assert!(cases.iter().any(|case| has_shape(case, "x", &shape)), "{shape:?}");
    }
    let kin: Vec<_> = cases.iter().filter(|case| has_shape(case, "x", &[5, 777])).collect();
    for dtype in [Dtype::Float16, Dtype::Bfloat16] {
        assert!(kin.iter().any(|case| case.tensors().all(|(_, tensor)| tensor.dtype == dtype)));
    }
    for shape in [&[5, 777][..], &[777], &[1]] {
        assert!(kin.iter().any(|case| has_shape(case, "bias", shape)), "{shape:?}");
    }
    let scales = [0.0, 0.5, 1.0, 2.0, f64::INFINITY].map(|scale| ("scale", Arg::Float(scale)));
    let modes = [("flag", Arg::Bool(true)), ("mode", Arg::Int(3)), ("mode", Arg::Int(7))];
    for (name, value) in modes.into_iter().chain(scales) {
        assert!(kin.iter().any(|case| case.args[name] == value), "{name} {value:?}");
    }
}

#[test]
fn an_accepted_call_that_breaks_a_rule_has_variants_too() {
    let is_variant = |case: &Case| {
        has_shape(case, "x", &[5, 777])
            && (&case.args["mode"], &case.args["flag"]) == (&Arg::Int(5), &Arg::Bool(true))
    };
    assert!(cases_after(5, 200).iter().any(is_variant));
}

#[test]
fn each_dtype_gets_a_row_in_every_band_that_is_a_tenth_wide() {
    let cases = cases_after(0, 1600);
    let rows = cases.iter().filter_map(|case| match *tensor(case, "x")?.shape {
        [1..=3, width] => Some((tensor(case, "x")?.dtype, width)),
        _ => None,
    });
    let rows: HashSet<_> = rows.collect();
    for dtype in [Dtype::Float32, Dtype::Float16, Dtype::Bfloat16] {
        for low in (1000..45_000).step_by(100) {
            let band = low..=low + low / 10;
            assert!(rows.iter().any(|row| row.0 == dtype && band.contains(&row.1)), "{band:?}");
        }
    }
}
