use npufuzz_agent::pytorch::{Precision, PyTorch};
use npufuzz_contract::Verdict;
use npufuzz_corpus::Corpus;
use npufuzz_model::{Kind, Soc};

use crate::rig::{Rig, call, edited, shipped};

const OPERAND: &str = r#""self":{"dtype":"float16","shape":[3],"values":[12,0,2]},"out":{"dtype":"float16","shape":[3]}"#;

#[test]
#[ignore = "needs PyTorch"]
fn every_counterpart_gives_results_of_the_size_of_the_outputs() {
    let (corpus, mut checked, mut wrong) = (Corpus::load(&[]).unwrap(), 0, Vec::new());
    for name in corpus.names() {
        let contract = corpus.contract(name).unwrap();
        let (Some(reference), Some(case)) = (&contract.spec.reference, contract.example()) else {
            continue;
        };
        let soc = [Soc::Ascend910B, Soc::Ascend950]
            .into_iter()
            .find(|soc| contract.judge(case, *soc).verdict == Verdict::Valid)
            .unwrap();
        if reference.when.as_ref().is_some_and(|when| !when.holds(&contract.scope(case, soc))) {
            continue;
        }
        // Shipped functions may leave an example undefined, and are tried on generated calls.
        if !reference.function.starts_with("torch.") {
            continue;
        }
        checked += 1;
        // As in the oracle, either precision will do: some functions take only float32.
        let compute = |precision| PyTorch::shared().compute(&contract, case, soc, precision);
        match compute(Precision::Double).or_else(|_| compute(Precision::Native)) {
            Ok(results) if results.is_empty() => wrong.push(format!("{name}: no result")),
            Ok(results) => {
                let misfits = results.iter().filter(|(slot, bytes)| {
                    case.tensor(*slot).unwrap().contents().len() != bytes.len()
                });
                wrong.extend(
                    misfits.map(|(slot, _)| format!("{name}: size of {}", case.slot_name(*slot))),
                );
            }
            Err(error) => wrong.push(format!("{name}: {error}")),
        }
    }
    assert!(wrong.is_empty() && checked > 150, "{checked} checked; {wrong:#?}");
}

#[test]
#[ignore = "needs PyTorch"]
fn a_value_that_is_wrong_everywhere_is_seen() {
    let mut rig = Rig::new("none");
    let right = shipped("aclnnExp");
    assert_eq!(rig.hits(&right, &call(&right, OPERAND)), []);
    let other =
        edited("aclnnExp", |spec| spec.reference.as_mut().unwrap().function = "torch.expm1".into());
    let hits = rig.hits(&other, &call(&other, OPERAND));
    let mismatch = hits[0].mismatch.as_ref().unwrap();
    assert_eq!(
        (hits[0].signature.kind, mismatch.element, mismatch.expected.as_f64()),
        (Kind::WrongValue, 1, 0.0)
    );
}

#[test]
#[ignore = "needs PyTorch"]
fn a_contract_can_name_only_tensor_operations() {
    for function in [
        "os.getcwd",
        "torch.os.getcwd",
        "torch.save",
        "torch.load",
        "torch.from_file",
        "torch.ops.aten.save",
        "torch.Tensor.__init__",
    ] {
        let contract =
            edited("aclnnExp", |spec| spec.reference.as_mut().unwrap().function = function.into());
        let refusal = PyTorch::shared().compute(
            &contract,
            &call(&contract, OPERAND),
            Soc::Ascend910B,
            Precision::Native,
        );
        assert!(refusal.unwrap_err().contains("is no tensor operation"), "{function}");
    }
}

#[test]
#[ignore = "needs PyTorch"]
fn a_scalar_past_int64_raises_no_alarm() {
    let contract = shipped("aclnnConstantPadNd");
    let args = r#""self":{"dtype":"uint64","shape":[1]},"pad":[0,1],
        "value":{"dtype":"uint64","value":18446744073709551615},"out":{"dtype":"uint64","shape":[2]}"#;
    assert_eq!(Rig::new("none").hits(&contract, &call(&contract, args)), []);
}
