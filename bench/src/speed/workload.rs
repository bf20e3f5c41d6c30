//! The cases that every contender runs, as the farm's own jobs.

use anyhow::Result;
use npufuzz_corpus::Corpus;
use npufuzz_model::{Case, FuzzWork};

/// Between them they have tensors, a scalar, an array, plain numbers and a workspace.
const SMALL_OPERATORS: [&str; 4] = ["aclnnAdd", "aclnnRepeat", "aclnnSoftmax", "aclnnReduceSum"];
const SMALL_BYTES: u64 = 16 << 10;
const MEBIBYTE: u64 = 1 << 20;

pub(super) struct Workload {
    pub jobs: Vec<(String, FuzzWork)>,
    pub max_case_bytes: u64,
}

impl Workload {
    /// What the generator makes within 16 KiB: valid calls and invalid ones, so many an operator.
    pub fn small(cases: u64) -> Self {
        let jobs = SMALL_OPERATORS.map(|operator| generated(operator, cases)).into();
        Self { jobs, max_case_bytes: SMALL_BYTES }
    }

    /// What the generator makes in any campaign.
    pub fn of_operator(operator: &str, cases: u64) -> Self {
        Self { jobs: vec![generated(operator, cases)], max_case_bytes: Self::ordinary_limit() }
    }

    /// Copies whose two tensors take 1 MiB. No simulated kernel is quicker, so none hides less.
    pub fn mebibyte(corpus: &Corpus, cases: u64) -> Result<Self> {
        let types = [("float32", 4), ("float16", 2), ("int64", 8)].into_iter().cycle();
        let copies = types
            .take(cases as usize)
            .map(|(dtype, width)| copy(corpus, dtype, MEBIBYTE / 2 / width));
        Ok(Self::ready_made(&copies.collect::<Result<Vec<_>>>()?))
    }

    pub fn ready_made(cases: &[Case]) -> Self {
        let runs = cases.chunk_by(|one, next| one.operator == next.operator);
        let job = |saved: &[Case]| {
            let (operator, work) = generated(&saved[0].operator, saved.len() as u64);
            (operator, FuzzWork { saved: saved.to_vec(), ..work })
        };
        Self { jobs: runs.map(job).collect(), max_case_bytes: Self::ordinary_limit() }
    }

    fn ordinary_limit() -> u64 {
        npufuzz_corpus::Settings::default().max_bytes
    }
}

pub(super) fn copy(corpus: &Corpus, dtype: &str, elements: u64) -> Result<Case> {
    let tensor = serde_json::json!({ "dtype": dtype, "shape": [elements] });
    let args = serde_json::json!({ "self": tensor, "repeats": [1], "out": tensor });
    let mut case =
        serde_json::from_value(serde_json::json!({ "operator": "aclnnRepeat", "args": args }))?;
    corpus.conform(&mut case)?;
    Ok(case)
}

fn generated(operator: &str, cases: u64) -> (String, FuzzWork) {
    (operator.to_owned(), FuzzWork { cases, always_on_only: true, ..FuzzWork::default() })
}
