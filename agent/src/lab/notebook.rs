//! What a device has learnt of its operators, from job to job.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use npufuzz_model::{CallOptions, Case, Depth, Observation};

use crate::fuzz::Progress;
use crate::oracle::{Lessons, Outcome, Pace};

/// Calls kept for a fault that needs earlier ones.
const HISTORY_LENGTH: usize = 16;
/// A call that spells out more values than this is too heavy to keep.
const MAX_KEPT_VALUES: usize = 4096;

/// One for each device and build.
#[derive(Default)]
pub struct Notebook {
    operators: BTreeMap<String, Notes>,
    /// The present process's last calls, oldest first.
    recent: VecDeque<Case>,
    /// Those of the process that ended last, without the call that ended it.
    ended: Vec<Case>,
    /// The longest that the first call of a process took: it loads kernels.
    cold_start: Duration,
}

#[derive(Default)]
pub(crate) struct Notes {
    pub pace: Pace,
    pub lessons: Lessons,
    pub progress: Progress,
}

impl Notebook {
    pub(super) fn notes_mut(&mut self, operator: &str) -> &mut Notes {
        if !self.operators.contains_key(operator) {
            self.operators.insert(operator.to_owned(), Notes::default());
        }
        self.operators.get_mut(operator).expect("just inserted")
    }

    pub(super) fn note_call(&mut self, case: &Case, options: &CallOptions, seen: &Observation) {
        let outcome = Outcome::of(seen);
        if outcome.ends_process() {
            self.ended = self.recent.drain(..).collect();
            return;
        }
        if self.recent.is_empty() {
            self.cold_start = self.cold_start.max(seen.elapsed);
        } else if outcome == Outcome::Accepted && options.depth != Depth::Descriptors {
            self.notes_mut(&case.operator).pace.record(case, seen.elapsed);
        }
        if case.tensors().all(|(_, tensor)| tensor.values.len() <= MAX_KEPT_VALUES) {
            let is_full = self.recent.len() == HISTORY_LENGTH;
            let mut kept = is_full.then(|| self.recent.pop_front()).flatten().unwrap_or_default();
            kept.copy_from(case);
            self.recent.push_back(kept);
        }
    }

    pub(super) fn forget_calls(&mut self) {
        self.recent.clear();
    }

    pub(super) fn calls_before_the_end(&self, operator: &str) -> Vec<Case> {
        self.ended.iter().filter(|case| case.operator == operator).cloned().collect()
    }

    pub(super) fn limit(&self, case: &Case, base: Duration) -> Duration {
        self.operators.get(&case.operator).map_or(base, |notes| notes.pace.limit(case, base))
    }

    pub(super) fn cut_off(&self, case: &Case, base: Duration) -> Duration {
        let unmeasured = Pace::default();
        let pace = self.operators.get(&case.operator).map_or(&unmeasured, |notes| &notes.pace);
        let warm_up = if self.recent.is_empty() { self.cold_start * 2 } else { Duration::ZERO };
        (pace.cut_off(case, base) + warm_up).min(pace.limit(case, base))
    }
}
