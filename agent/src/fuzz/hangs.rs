//! Calls that do not return, and whose time it is that waits for them.

use std::time::Duration;

use npufuzz_model::{Case, Depth, FuzzWork, Hit, Kind};
use npufuzz_policy::Reported;

use super::source::Candidate;
use super::tally::Tally;
use super::{Job, Regions};
use crate::lab::{DeviceError, Lab, Thoroughness};
use crate::oracle::{self, Trial};

/// Until a call has timed out, a cut-off is at least the base limit divided by this.
const PATIENT_DIVISOR: u32 = 10;
/// Slow first phases on descriptors alone get one part in so many of an operator's time.
const DESCRIPTORS_DIVISOR: u32 = 4;
/// A quicker one is not charged, so that the host's load decides nothing.
const SLOW_FIRST_PHASE: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(super) struct Hangs {
    /// Whether a call has outlasted its whole limit. From then on calls are cut off early.
    pub has_timed_out: bool,
    is_reported: bool,
    /// Whether a call has been cut off and handed back.
    has_overdue: bool,
    spent_on_descriptors: Duration,
}

/// Gives the calls that hurried jobs have cut off their whole limit, until one proves a hang.
pub(crate) fn wait_out(
    lab: &mut Lab<'_>,
    work: &FuzzWork,
    overdue: &[Case],
) -> Result<Reported, DeviceError> {
    let (regions, mut tally) = (Regions::new(&work.known_regions), Tally::default());
    for case in overdue {
        if regions.ends_process(lab, case, &lab.judge(case)) {
            continue;
        }
        let hits = lab.examine(case, Thoroughness::Sampled)?.hits;
        let is_hang = hits.iter().any(|hit| hit.signature.kind == Kind::Hang);
        for hit in hits {
            let finding = regions.finding_of(lab, &hit);
            tally.add(hit, finding, 0);
        }
        let hangs = &mut lab.notes().progress.hangs;
        hangs.has_overdue = false;
        if is_hang {
            (hangs.has_timed_out, hangs.is_reported) = (true, true);
            break;
        }
    }
    Ok(tally.into_report())
}

impl Hangs {
    /// Whether calls that are cut off go unjudged, since one like them is with triage.
    pub fn is_unsettled(&self, regions: &Regions<'_>) -> bool {
        self.has_overdue || self.awaits_region(regions)
    }

    fn awaits_region(&self, regions: &Regions<'_>) -> bool {
        self.is_reported && !regions.has_hang()
    }

    pub fn charge_descriptors(&mut self, time: Duration) {
        if time > SLOW_FIRST_PHASE {
            self.spent_on_descriptors += time;
        }
    }
}

impl Job<'_, '_> {
    /// The limit of a case's first call, if that is not to be the whole one.
    pub(super) fn cut_off(&self, candidate: &Candidate) -> Option<Duration> {
        let Hangs { has_timed_out, has_overdue, .. } = self.progress.hangs;
        let tight = || self.lab.cut_off(candidate.case());
        if has_timed_out || has_overdue && self.is_hurried {
            return Some(tight());
        }
        // Another dtype or mode may be another kernel to load.
        let patient =
            || (self.lab.settings().timeout / PATIENT_DIVISOR).max(self.lab.delays().load * 2);
        (self.is_hurried || candidate.descriptors_only()).then(|| tight().max(patient()))
    }

    pub(super) fn affords_descriptors(&self) -> bool {
        self.progress.hangs.spent_on_descriptors * DESCRIPTORS_DIVISOR <= self.spent()
    }

    /// Only an operator's first hang is waited out in full, and then one outside the regions that
    /// triage has mapped. Until it has, a call that is cut off is no news.
    pub(super) fn examine_hang(
        &mut self,
        trial: &Trial<'_>,
        is_sample: bool,
    ) -> Result<Vec<Hit>, DeviceError> {
        let limit = self.lab.options(trial.case).timeout;
        // Such a call is mostly just slow, and may not take more than the operator has had.
        let is_too_dear = trial.options.depth == Depth::Descriptors
            && self.progress.hangs.spent_on_descriptors + limit > self.spent();
        let hangs = &mut self.progress.hangs;
        let hits = if is_sample {
            return oracle::apply_to_cut_off(self.lab, trial);
        } else if hangs.awaits_region(&self.regions) {
            return Ok(Vec::new());
        } else if trial.options.timeout >= limit {
            oracle::apply(self.lab, trial, Thoroughness::AlwaysOn)?
        } else if is_too_dear {
            return Ok(Vec::new());
        } else if self.is_hurried {
            hangs.has_overdue = true;
            self.tally.add_overdue(trial.case);
            return Ok(Vec::new());
        } else {
            self.lab.examine(trial.case, Thoroughness::AlwaysOn)?.hits
        };
        hangs.has_timed_out |= trial.options.timeout >= limit || !hits.is_empty();
        hangs.is_reported |= !hits.is_empty();
        Ok(hits)
    }
}
