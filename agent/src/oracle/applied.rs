//! The coverage of a job, with the oracles that had something to look at.

use std::collections::BTreeSet;

use npufuzz_contract::{Contract, Coverage};
use npufuzz_model::{Depth, Soc};

use super::{ORACLES, Oracle, Outcome, Trial};

#[derive(Default)]
pub(crate) struct Applied {
    coverage: Coverage,
    has_called: bool,
    has_launched: bool,
    has_traced: bool,
    /// The names of the costly oracles that compared something.
    comparing: BTreeSet<&'static str>,
}

impl Applied {
    pub fn note_call(&mut self, contract: &Contract, soc: Soc, trial: &Trial<'_>) {
        let (outcome, depth) = (trial.outcome(), trial.options.depth);
        // Descriptors alone would pass for a call of their size, and a void call for an answer.
        let is_no_call = outcome == Outcome::Void || depth == Depth::Descriptors;
        let is_refused =
            matches!(outcome, Outcome::Refused(_) | Outcome::Assertion | Outcome::Crash);
        if depth != Depth::Descriptors || !trial.judgement.broken.is_empty() {
            let call = (trial.case, soc);
            self.coverage.record(contract, call, &trial.judgement, is_refused || is_no_call);
        }
        self.coverage.record_launches(&trial.trace.launches);
        self.has_called |= outcome != Outcome::Void;
        self.has_launched |= depth == Depth::Launch && !is_refused && !is_no_call;
        self.has_traced |= !trial.trace.launches.is_empty();
    }

    pub(super) fn note_comparison(&mut self, oracle: &'static str) {
        self.comparing.insert(oracle);
    }

    pub fn into_coverage(mut self) -> Coverage {
        for (name, oracle) in ORACLES {
            let has_applied = match oracle {
                Oracle::Call(_) => self.has_called,
                Oracle::Launch(_) => self.has_launched,
                Oracle::Trace(_) => self.has_traced,
                _ => self.comparing.contains(name),
            };
            self.coverage.record_oracle(name, has_applied);
        }
        self.coverage
    }
}
