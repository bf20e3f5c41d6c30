//! Shipped and installed Python functions as references.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

use npufuzz_agent::pytorch::{Precision, PyTorch};
use npufuzz_contract::{Contract, Reference, Verdict};
use npufuzz_corpus::{Corpus, Generator, Settings};
use npufuzz_model::{Dtype, Number, Soc};

use crate::rig::{call, edited};

const MAX_BYTES: u64 = 4 << 20;
/// No generated call is small enough for their references, or of a sort that those cover.
const OUT_OF_REACH: [&str; 4] = [
    "aclnnGroupedMatmulFinalizeRoutingV3",
    "aclnnMlaPrologV2WeightNz",
    "aclnnMlaPrologV3WeightNz",
    "aclnnSparseFlashAttention",
];

/// How many valid cases had a reference, and a problem with its case for each kind of failure.
fn try_generated(contract: &Arc<Contract>, cases: u64) -> (usize, Vec<(String, String)>) {
    let (mut computed, mut problems) = (0, Vec::<(String, String)>::new());
    for soc in [Soc::Ascend910B, Soc::Ascend950] {
        let generator = Generator::new(contract.clone(), soc, Settings::default());
        for case in (0..cases).filter_map(|index| generator.case(1, index)).map(|made| made.case) {
            if case.bytes().is_none_or(|bytes| bytes > MAX_BYTES)
                || contract.judge(&case, soc).verdict != Verdict::Valid
                || contract.reference_for(&case, soc).is_none()
            {
                continue;
            }
            let compute = |precision| PyTorch::shared().compute(contract, &case, soc, precision);
            let problem = match compute(Precision::Double).and(compute(Precision::Native)) {
                // No output is defined, as when a tie decides them all.
                Ok(results) if results.is_empty() => continue,
                Ok(_) => {
                    computed += 1;
                    continue;
                }
                Err(refusal) if refusal.starts_with("NotImplementedError") => continue,
                Err(problem) => problem,
            };
            let kind = |text: &str| text.replace(|letter: char| !letter.is_alphabetic(), "");
            if problems.iter().all(|(known, _)| kind(known) != kind(&problem)) {
                problems.push((problem, case.to_string()));
            }
        }
    }
    (computed, problems)
}

/// `OPERATORS`, `CASES` and `CORPUS` narrow or widen it while a reference is being written.
#[test]
#[ignore = "needs PyTorch"]
fn every_shipped_function_fits_the_outputs_of_generated_cases() {
    let folders: Vec<_> = env::var_os("CORPUS").map(PathBuf::from).into_iter().collect();
    let corpus = Corpus::load(&folders).unwrap();
    let (chosen, mut failed) = (env::var("OPERATORS").ok(), Vec::new());
    let cases = env::var("CASES").map_or(60, |count| count.parse().unwrap());
    for name in corpus.names() {
        if chosen.as_ref().is_some_and(|chosen| chosen.split(',').all(|one| one != name)) {
            continue;
        }
        let contract = corpus.contract(name).unwrap();
        let functions: Vec<_> = contract.references().map(|it| it.function.as_str()).collect();
        if chosen.is_none() && functions.iter().all(|function| function.starts_with("torch.")) {
            continue;
        }
        let (computed, problems) = try_generated(&contract, cases);
        println!("{name}: {functions:?} gave results for {computed} cases");
        problems.iter().for_each(|(problem, case)| println!("  {problem}\n    {case}"));
        if computed == 0 && !OUT_OF_REACH.contains(&name) || !problems.is_empty() {
            failed.push(name.to_owned());
        }
    }
    assert!(failed.is_empty(), "{failed:?}");
}

const INSTALLED: &str = "\u{feff}import torch\r
from os import getcwd\r
from npufuzz.tensors import unpack_int4\r
def halves(self, dtype, out, absent=2):\r
    assert (self.dtype, dtype, out.shape) == (torch.int8, torch.int4, (3,))\r
    return self // absent\r
def longer(self):\r
    return self.repeat(2)\r
def _hidden(self):\r
    return self\r
";

/// The worker reads its folders once, so this runs again in a process that has the variable.
#[test]
#[ignore = "needs PyTorch"]
fn a_contract_can_name_an_installed_function_and_nothing_that_it_imports() {
    const NAME: &str = "a_contract_can_name_an_installed_function";
    if env::var_os(NAME).is_none() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("mine.py"), INSTALLED).unwrap();
        let mut again = Command::new(env::current_exe().unwrap());
        again.args([NAME, "--ignored"]).env(NAME, "").env("NPUFUZZ_REFERENCES", folder.path());
        return assert!(again.status().unwrap().success());
    }
    let compute = |function: &str| {
        let reference = Reference { function: function.into(), ..Reference::default() };
        let contract = edited("aclnnCast", |spec| spec.reference = Some(reference));
        let args = r#""self":{"dtype":"int4","shape":[3],"values":[-8,2,6]},"dtype":"int4",
            "out":{"dtype":"int4","shape":[3]}"#;
        let case = call(&contract, args);
        PyTorch::shared().compute(&contract, &case, Soc::Ascend910B, Precision::Native)
    };
    let results = compute("user.mine.halves").unwrap();
    let halves: Vec<_> = Dtype::Int4.decode_all(&results[0].1).map(Number::as_i128).collect();
    assert_eq!(halves[..3], [-4, 1, 3]);
    assert!(compute("user.mine.longer").unwrap_err().contains("shape [6], not [3]"));
    for function in
        ["user.mine.getcwd", "user.mine._hidden", "user.mine.torch.save", "user.os.getcwd"]
    {
        assert!(compute(function).unwrap_err().contains("is no installed reference"), "{function}");
    }
}
