//! What a case's first run tells the generator and the coordinator.

use super::tally::may_be_parent;
use super::{Job, coverage};
use crate::oracle::{Outcome, Trial};

impl Job<'_, '_> {
    /// Whether the costly oracles should see the case: if it is the first on its path, or if there
    /// is time and it showed a new behaviour or took a path on which they have seen few others.
    pub(super) fn note_behaviour(&mut self, trial: &Trial<'_>, has_time: bool) -> bool {
        let (case, trace, progress) = (trial.case, &trial.trace, &mut self.progress);
        if trial.outcome().ends_process() || trial.outcome() == Outcome::Void {
            return false;
        }
        progress.has_launched |= !trace.launches.is_empty();
        let answer = progress.behaviours.note(case, &trial.observation);
        let key = progress.keys.note(case, &trace.launches, self.lab.soc());
        let behaviour = answer.or(key);
        let can_be_varied = self.lab.fits_in_memory(case) && may_be_parent(case);
        if let Some(hash) = behaviour.filter(|_| can_be_varied) {
            self.tally.add_behaviour(hash, case);
        }
        if trace.launches.is_empty() || trial.outcome() != Outcome::Accepted {
            return has_time && behaviour.is_some();
        }
        let (path, generator) = (coverage::path(&trace.launches), self.source.generator());
        let is_valid = trial.judgement.broken.is_empty();
        // A call that breaks a rule may have been the first to show this one's key.
        let is_pioneer = is_valid && generator.is_new_path(path);
        if (is_pioneer || key.is_some()) && can_be_varied {
            generator.explore_from(case, path);
        }
        if !is_valid {
            return has_time && behaviour.is_some();
        }
        (has_time || generator.is_new_path(path))
            && (generator.count_path(path) || behaviour.is_some())
    }
}
