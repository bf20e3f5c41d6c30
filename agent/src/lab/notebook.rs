//! What a device has learnt of its operators, from job to job.

use std::collections::BTreeMap;
use std::time::Duration;

use npufuzz_model::{CallOptions, Case, Depth, Observation};

use crate::fuzz::Progress;
use crate::oracle::{Lessons, Outcome, Pace};

/// One for each device and build.
#[derive(Default)]
pub struct Notebook {
    operators: BTreeMap<String, Notes>,
}

#[derive(Default)]
pub(crate) struct Notes {
    pub pace: Pace,
    pub lessons: Lessons,
    pub progress: Progress,
    /// Whether its known-good call gets an executor, once that is known.
    pub gives_executors: Option<bool>,
    /// The hash of the contract whose known-good call was not refused.
    pub takes_example_of: Option<String>,
}

impl Notebook {
    pub(super) fn notes_mut(&mut self, operator: &str) -> &mut Notes {
        if !self.operators.contains_key(operator) {
            self.operators.insert(operator.to_owned(), Notes::default());
        }
        self.operators.get_mut(operator).expect("just inserted")
    }

    pub(super) fn note_call(&mut self, case: &Case, options: &CallOptions, seen: &Observation) {
        if Outcome::of(seen) == Outcome::Accepted && options.depth != Depth::Descriptors {
            self.notes_mut(&case.operator).pace.record(case, seen.elapsed);
        }
    }

    pub(super) fn limit(&self, case: &Case, base: Duration) -> Duration {
        self.operators.get(&case.operator).map_or(base, |notes| notes.pace.limit(case, base))
    }

    pub(super) fn cut_off(&self, case: &Case, base: Duration) -> Duration {
        let unmeasured = Pace::default();
        let pace = self.operators.get(&case.operator).map_or(&unmeasured, |notes| &notes.pace);
        pace.cut_off(case, base).min(pace.limit(case, base))
    }
}
