//! Recipes, shared memory and tiles under all oracles, and the simulator's serving operators.

use npufuzz_agent::lab::Thoroughness;
use npufuzz_model::{
    Arg, CallOptions, Case, Depth, Dtype, Ending, Format, Number, StatusClass, Tensor,
};
use npufuzz_sim::BUGS;

use crate::rig::{Rig, call, parsed, shipped};

#[test]
fn recipes_and_shared_memory_raise_no_alarm() {
    let scores = r#"{"dtype":"float32","shape":[3,70,130],"recipe":{"kind":"ragged","least":1,"as":{"data":[-9,9]}}}"#;
    let mask = r#"{"dtype":"float32","shape":[70,130],"recipe":{"kind":"causal","as":"additive"}}"#;
    let out = r#"{"dtype":"float32","shape":[3,70,130]}"#;
    let shared = r#"{"dtype":"float32","shape":[3,70,130],"shares":"self"}"#;
    let ids = r#"{"dtype":"int64","shape":[3,70,130],"recipe":{"kind":"permutation"}}"#;
    let one = r#"{"dtype":"float32","value":1}"#;
    let mut rig = Rig::new("none");
    for (operator, args) in [
        ("aclnnSoftmax", format!(r#""self":{scores},"dim":2,"out":{shared}"#)),
        ("aclnnAdd", format!(r#""self":{scores},"other":{mask},"alpha":{one},"out":{shared}"#)),
        ("aclnnGather", format!(r#""self":{scores},"dim":2,"index":{ids},"out":{out}"#)),
    ] {
        let contract = shipped(operator);
        let case = call(&contract, &args);
        let seen = rig.lab(&contract).examine(&case, Thoroughness::Everything).unwrap();
        assert_eq!((seen.observation.ending, seen.hits), (Ending::Completed, vec![]), "{operator}");
    }
}

fn control(bug: &str) -> Case {
    let bug = BUGS.iter().find(|known| known.name == bug).unwrap();
    parsed(&shipped(bug.operator), bug.control())
}

fn tensor<'a>(case: &'a mut Case, name: &str) -> &'a mut Tensor {
    case.args[name].members_mut()[0].as_tensor_mut().unwrap()
}

fn numbers(tensor: &Tensor) -> Vec<f64> {
    tensor.elements().map(Number::as_f64).collect()
}

/// The float16 output, or the class of the refusal.
fn result(rig: &mut Rig, case: &Case) -> Result<Vec<f64>, StatusClass> {
    let options = CallOptions {
        depth: Depth::Launch,
        poison: 0,
        poison_workspace: false,
        read_back: true,
        executor_cache: false,
        timeout: std::time::Duration::from_secs(120),
    };
    let seen = rig.sandbox.call(&shipped(&case.operator).signature, case, &options).unwrap();
    if let Ending::Failed { code, .. } = seen.ending {
        return Err(StatusClass::of(code, &seen.message));
    }
    let bytes = seen.tensors.last().unwrap().contents.as_ref().unwrap();
    Ok(Dtype::Float16.decode_all(bytes).map(Number::as_f64).collect())
}

#[test]
fn a_weight_gives_the_same_product_in_tiles_and_transposed() {
    let (mut rig, mut case) = (Rig::new("none"), control("grouped-nz-tail"));
    let (x, weight) = (numbers(tensor(&mut case, "x")), numbers(tensor(&mut case, "weight")));
    // The first of the four rows is a group of its own.
    let expected = (0..4 * 128).map(|at| {
        let (row, column) = (at / 128, at % 128);
        let sum: f64 =
            (0..16).map(|k| x[row * 16 + k] * weight[(row.min(1) * 16 + k) * 128 + column]).sum();
        sum
    });
    let expected: Vec<_> = expected.collect();
    for format in [Format::Nd, Format::FractalNz] {
        for strides in [None, Some(vec![2048, 1, 16])] {
            let weight = tensor(&mut case, "weight");
            (weight.format, weight.strides) = (format, strides);
            assert_close(&result(&mut rig, &case).unwrap(), &expected);
        }
    }
    tensor(&mut case, "weight").dtype = Dtype::Int8;
    assert_eq!(result(&mut rig, &case), Err(StatusClass::Environment));
}

#[test]
fn attention_reads_its_blocks_through_the_table_and_under_the_mask() {
    let (mut rig, mut case) = (Rig::new("none"), control("attention-paged-mask"));
    let [query, keys, values] =
        ["query", "key", "value"].map(|name| numbers(tensor(&mut case, name)));
    // The mask keeps eight positions, and the table starts with block 4.
    let seen = || (4 * 128..4 * 128 + 8).map(|position| position * 16);
    let expected = (0..2 * 16).map(|at| {
        let score =
            |start: usize| (0..16).map(|d| query[at / 16 * 16 + d] * keys[start + d]).sum::<f64>();
        let weight = |start| (0.25 * score(start)).exp();
        seen().map(|start| weight(start) * values[start + at % 16]).sum::<f64>()
            / seen().map(weight).sum::<f64>()
    });
    assert_close(&result(&mut rig, &case).unwrap(), &expected.collect::<Vec<_>>());
    case.args["actualSeqLengths"] = Arg::List(vec![641.into()]);
    assert_eq!(result(&mut rig, &case), Err(StatusClass::RejectedLate));
}

/// Without PyTorch no oracle sees these, so the two builds are held against each other.
#[test]
fn a_bug_that_needs_a_mode_and_a_boundary_changes_its_trigger_alone() {
    let mut sound = Rig::new("none");
    for name in ["attention-paged-mask", "grouped-empty-group"] {
        let bug = BUGS.iter().find(|bug| bug.name == name).unwrap();
        let (mut buggy, contract) = (Rig::new(name), shipped(bug.operator));
        let differs = [bug.control(), bug.trigger()].map(|line| {
            let case = parsed(&contract, line);
            result(&mut buggy, &case).unwrap() != result(&mut sound, &case).unwrap()
        });
        assert_eq!(differs, [false, true], "{name}");
    }
}

fn assert_close(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        assert!(
            (found - expected).abs() <= 1e-3 * expected.abs().max(0.1),
            "{found} for {expected}"
        );
    }
}
