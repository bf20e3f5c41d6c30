//! A job's result, as it grows.

use npufuzz_corpus::complexity;
use npufuzz_model::{Case, Hit, Hits};
use npufuzz_policy::{Reported, may_stand_for};

use super::source::Candidate;
use crate::oracle::Outcome;

/// The simplest hits of a signature that are sent whole.
const MAX_SAMPLES: usize = 3;
/// A parent is copied into many jobs, so a case that spells out more values is not offered as one.
const MAX_PARENT_VALUES: usize = 1024;

#[derive(Default)]
pub(super) struct Tally(Reported);

impl Tally {
    /// Gives the job's cases up to this one.
    pub fn count(&mut self, candidate: &Candidate, outcome: Outcome) -> u64 {
        let (counts, is_accepted) = (&mut self.0.result.counts, outcome == Outcome::Accepted);
        counts.cases += 1;
        counts.accepted += u64::from(is_accepted);
        counts.refused += u64::from(matches!(outcome, Outcome::Refused(_) | Outcome::Assertion));
        if candidate.meant_valid() && outcome != Outcome::Void {
            counts.meant_valid += 1;
            // Whatever a call did after its first phase, it was not refused.
            counts.meant_valid_accepted +=
                u64::from(is_accepted || matches!(outcome, Outcome::Fault | Outcome::Hang));
        }
        self.consumed(candidate.consumed);
        self.0.result.counts.cases
    }

    pub fn consumed(&mut self, indices: u64) {
        self.0.result.indices = indices;
    }

    /// `number` is what [`Self::count`] gave for the hit's case, or 0 for one that was not counted.
    pub fn add(&mut self, hit: Hit, finding: Option<&str>, number: u64) {
        // A sample stands for its whole group, so a worse hit or a less excused one starts its own.
        let is_its_group = |group: &&mut Hits| {
            let sample = &group.samples[0];
            group.finding.as_deref() == finding
                && sample.signature == hit.signature
                && may_stand_for(sample, &hit)
                && may_stand_for(&hit, sample)
        };
        let Some(group) = self.0.result.hits.iter_mut().find(is_its_group) else {
            let (finding, first_case) = (finding.map(str::to_owned), number);
            return self.0.result.hits.push(Hits {
                finding,
                count: 1,
                first_case,
                samples: vec![hit],
            });
        };
        (group.count, group.first_case) = (group.count + 1, group.first_case.min(number));
        group.samples.push(hit);
        group.samples.sort_by_cached_key(|hit| complexity(&hit.case));
        group.samples.truncate(if finding.is_some() { 1 } else { MAX_SAMPLES });
    }

    pub fn add_behaviour(&mut self, hash: u64, case: &Case) {
        self.0.result.behaviours.push((hash, case.clone()));
    }

    pub fn pause(&mut self, reason: String) {
        self.0.result.pause = Some(reason);
    }

    pub fn add_overdue(&mut self, case: &Case) {
        self.0.overdue.push(case.clone());
    }

    pub fn into_report(self) -> Reported {
        self.0
    }
}

pub(super) fn may_be_parent(case: &Case) -> bool {
    case.tensors().map(|(_, tensor)| tensor.values.len()).sum::<usize>() <= MAX_PARENT_VALUES
        && case.blob_ids().next().is_none()
}

#[cfg(test)]
mod tests {
    use npufuzz_model::{HitSignature, Kind, Severity};

    use super::*;

    #[test]
    fn a_harmless_hit_does_not_stand_for_a_worse_one_in_the_same_region() {
        let (operator, cause) = ("aclnnOp".to_owned(), "out-shape".to_owned());
        let signature = HitSignature { operator, kind: Kind::InvalidAccepted, cause };
        let mut tally = Tally::default();
        for severity in [Severity::Low, Severity::High, Severity::Low] {
            let hit = Hit { severity, ..Hit::new(signature.clone(), Case::default(), "", "") };
            tally.add(hit, Some("known"), 1);
        }
        let groups = tally.into_report().result.hits.into_iter();
        let groups = Vec::from_iter(groups.map(|hits| (hits.samples[0].severity, hits.count)));
        assert_eq!(groups, [(Severity::Low, 2), (Severity::High, 1)]);
    }
}
