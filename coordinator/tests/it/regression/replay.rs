//! An agent that answers triage from the records.

use std::collections::HashMap;
use std::time::Duration;

use npufuzz_coordinator::findings::{Ledger, Origin, Site};
use npufuzz_model::{Hits, ServedBy, Severity, Stage, Status, TriageResult, TriageWork, Work};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::Record;

/// A finding, with the positions of the records that it took.
pub struct Outcome {
    pub members: Vec<usize>,
    pub status: Status,
    pub severity: Severity,
    pub group: Option<String>,
}

/// Hits come in a random order, with a random amount of triage between them.
pub fn replay(records: &[Record], seed: u64) -> Vec<Outcome> {
    let build = r#"{"id":"recorded","soc":"910b","chip":"Ascend910B3","simulated":true}"#;
    let (build, timeout) = (serde_json::from_str(build).unwrap(), Duration::from_secs(5));
    let site = Site { build, device: "card".to_owned(), host_only: false, timeout };
    let origin = Origin { site: &site, served_by: &ServedBy::default(), contract: "", now: 0 };
    let triage = |ledger: &mut Ledger, most_jobs| {
        for _ in 0..most_jobs {
            let job = ledger.next_job(&site, std::slice::from_ref(&site), |_| true);
            let Some(Work::Triage(work)) = job.map(|job| job.work) else { break };
            ledger.apply(&origin, answer(records, &work));
        }
    };
    // Each of an operator's records has one bit of the count, so a finding's hits name its records.
    let mut by_operator = HashMap::<&str, Vec<usize>>::new();
    let mut order = Vec::from_iter(records.iter().enumerate().map(|(position, record)| {
        let own = by_operator.entry(&record.hit.signature.operator).or_default();
        own.push(position);
        (record, 1 << (own.len() - 1))
    }));
    let (mut ledger, mut random) = (Ledger::default(), Xoshiro256PlusPlus::seed_from_u64(seed));
    order.shuffle(&mut random);
    for (record, count) in order {
        let hits = Hits { finding: None, count, first_case: 1, samples: vec![record.hit.clone()] };
        ledger.record(&origin, 0, vec![hits]);
        triage(&mut ledger, random.random_range(0..=2 + 3 * (seed % 4)));
    }
    triage(&mut ledger, u64::MAX);
    let outcomes = Vec::from_iter(ledger.findings().into_iter().map(|finding| {
        let own = by_operator[finding.operator.as_str()].iter().enumerate();
        let members =
            own.filter(|(bit, _)| finding.hits >> bit & 1 == 1).map(|(_, at)| *at).collect();
        Outcome {
            members,
            status: finding.status,
            severity: finding.severity,
            group: finding.group,
        }
    }));
    let taken: usize = outcomes.iter().map(|outcome| outcome.members.len()).sum();
    assert_eq!(taken, records.len(), "with seed {seed}, each record is in one finding");
    outcomes
}

fn answer(records: &[Record], work: &TriageWork) -> TriageResult {
    let is_it =
        |it: &&Record| it.hit.signature == work.hit.signature && it.hit.case == work.hit.case;
    let record = records.iter().find(is_it).unwrap();
    TriageResult {
        hit: Some(record.hit.clone()),
        control: record.control.clone(),
        reliability: record.reliability,
        needs_history: record.needs_history,
        trigger: record.trigger.clone().filter(|_| work.stage == Stage::Map),
        ..TriageResult::of(work)
    }
}
