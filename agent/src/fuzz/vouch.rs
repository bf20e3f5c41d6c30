//! The known-good call with which an operator's jobs on a device begin.

use npufuzz_contract::Verdict;

use super::Job;
use crate::lab::{DeviceError, Thoroughness};
use crate::oracle::{self, Outcome};

impl Job<'_, '_> {
    /// If the known-good call is refused, the installation and the contract do not belong together,
    /// and every other refusal would be a false alarm.
    pub(super) fn vouch(&mut self) -> Result<bool, DeviceError> {
        let contract = self.lab.contract().clone();
        let is_vouched = self.progress.vouched.as_deref() == Some(contract.hash());
        let Some(example) = contract.example().filter(|_| !is_vouched) else {
            return self.lab.load_operator().map(|()| true);
        };
        let trial = self.lab.try_known_good(example)?;
        self.progress.has_launched |= !trial.trace.launches.is_empty();
        let is_refused = oracle::refuses_example(self.lab, &trial);
        if is_refused {
            let ending = oracle::describe(&trial.observation.ending);
            let why = if trial.lacks_kernel() { ": install its kernels for this chip" } else { "" };
            self.tally.pause(format!("its known-good call gets {ending}{why}"));
        } else {
            self.progress.vouched = Some(contract.hash().to_owned());
        }
        // A call of the vendor's own that breaks a rule is for another SoC, or the rule is wrong.
        if trial.judgement.verdict != Verdict::Invalid || trial.outcome().ends_process() {
            self.progress.hangs.has_timed_out |= trial.outcome() == Outcome::Hang;
            let hits = oracle::apply(self.lab, &trial, Thoroughness::AlwaysOn)?;
            self.record(hits, 0);
        }
        Ok(!is_refused)
    }
}
