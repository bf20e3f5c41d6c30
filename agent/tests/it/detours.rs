//! Fuzzing goes on beside a fault that triage has not mapped.

use std::time::{Duration, Instant};

use npufuzz_agent::fuzz;
use npufuzz_model::{Arg, Dtype, FuzzWork, Hit, JobResult, Kind};

use crate::rig::{Rig, shipped};

/// Jobs of 100 case numbers, as a coordinator leases them, until `indices` are used.
fn jobs(bugs: &str, operator: &str, indices: u64) -> Vec<JobResult> {
    let (mut rig, contract) = (Rig::new(bugs), shipped(operator));
    let mut work = FuzzWork { cases: 100, always_on_only: true, ..FuzzWork::default() };
    let mut results = Vec::new();
    while work.first_index < indices {
        let deadline = Instant::now() + Duration::from_secs(300);
        let result = fuzz::run(&mut rig.lab(&contract), &work, deadline).unwrap();
        work.first_index += result.indices;
        results.push(result);
    }
    results
}

fn faults(results: &[JobResult]) -> u64 {
    let hits = results.iter().flat_map(|result| &result.hits);
    let faults = hits.filter(|hits| hits.samples[0].signature.kind == Kind::DeviceFault);
    faults.map(|hits| hits.count).sum()
}

#[test]
fn a_fault_on_half_of_all_calls_costs_few_processes_and_is_still_met() {
    let results = jobs("gather-narrow-index", "aclnnGather", 2000);
    let cases: u64 = results.iter().map(|result| result.counts.cases).sum();
    assert!(cases > 800 && faults(&results) * 15 < cases, "{} in {cases}", faults(&results));
    assert!(faults(&results[results.len() / 2..]) > 0, "the guess is never put to the test");
}

#[test]
fn a_guess_does_not_hide_a_second_fault_with_the_same_code() {
    let results = jobs("gather-narrow-index,gather-long-axis", "aclnnGather", 4000);
    let has_wide_index = |hit: &Hit| matches!(&hit.case.args["index"], Arg::Tensor(index) if index.dtype == Dtype::Int64);
    let mut hits = results.iter().flat_map(|result| &result.hits).flat_map(|hits| &hits.samples);
    assert!(hits.any(|hit| hit.signature.kind == Kind::DeviceFault && has_wide_index(hit)));
}
