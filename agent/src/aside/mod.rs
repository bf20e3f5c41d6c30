//! Checks that follow a fuzz job and that triage cannot repeat: beside another SoC, and under
//! mssanitizer.

mod peers;
mod sanitizer;

use npufuzz_corpus::Settings;
use npufuzz_model::{Case, FuzzWork, Hit, Hits, JobResult};

use crate::lab::Lab;
pub use peers::compare_with_peers;
pub use sanitizer::Sanitizer;

/// The job's own cases that are meant to be valid, as far as they are small.
fn valid_cases(
    lab: &Lab<'_>,
    work: &FuzzWork,
    result: &JobResult,
    max_bytes: u64,
) -> impl Iterator<Item = Case> + use<> {
    let generator = lab.generator(Settings { max_bytes, ..Settings::default() });
    let (seed, indices) = (work.seed, work.first_index..work.first_index + result.indices);
    let generated = indices.filter_map(move |index| generator.case(seed, index));
    generated
        .filter(|generated| generated.meant_valid && !generated.descriptors_only)
        .map(|generated| generated.case)
}

fn record(result: &mut JobResult, hit: Hit, count: u64) {
    result.hits.push(Hits {
        finding: None,
        count,
        first_case: result.counts.cases,
        samples: vec![hit],
    });
}
