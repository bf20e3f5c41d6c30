//! Following findings from one version of a contract to the next.

use npufuzz_contract::{Contract, Origin, Verdict};
use npufuzz_model::{Kind, Stage};
use npufuzz_policy::objected_rule;

use super::Ledger;
use super::entry::{Entry, Lapse};

impl Ledger {
    /// Judges an operator's findings again if the meaning of its contract has changed. Those that it
    /// still objects to are triaged anew, and the others are suspect. Only a curated contract's verdict
    /// of valid or invalid says that the library was right, and dismisses them.
    pub fn rejudge(&mut self, contract: &Contract) {
        let meaning = contract.meaning_hash();
        let is_current = |entry: &Entry| match &entry.lapse {
            Some(lapse) => lapse.contract == meaning,
            None => entry.contract == meaning && entry.obsolete.is_none(),
        };
        let stale = self
            .now
            .entries_of(&contract.signature.operator)
            .filter(|entry| entry.source.is_triaged() && !entry.provisional && !is_current(entry));
        for id in stale.map(|entry| entry.id.clone()).collect::<Vec<_>>() {
            self.edit(&id, |entry| entry.rejudge(contract));
        }
    }
}

impl Entry {
    /// Keeps all that it had shown, so that going back to its own contract brings it back as it was.
    pub(super) fn lapse(&mut self, reason: String, contract: &str, is_disproved: bool) {
        self.obsolete = Some(reason);
        self.lapse = Some(Lapse { contract: contract.to_owned(), is_disproved });
        self.advance(None);
    }

    fn rejudge(&mut self, contract: &Contract) {
        let (meaning, had_lapsed) = (contract.meaning_hash(), self.obsolete.take().is_some());
        // An obsolete entry that was stored with no lapse names the contract that it failed under.
        let names_its_own = self.lapse.take().is_some() || !had_lapsed;
        if names_its_own && [meaning, contract.hash()].contains(&self.contract.as_str()) {
            meaning.clone_into(&mut self.contract);
            if had_lapsed && self.trigger.is_none() {
                self.advance(Some(Stage::Confirm));
            }
            return;
        }
        let mut case = self.hit.case.clone();
        if let Err(error) = contract.signature.conform(&mut case) {
            let reason = format!("its case does not fit the changed contract: {error}");
            return self.lapse(reason, meaning, false);
        }
        let verdict = contract.judge(&case, self.soc_or_usual()).verdict;
        let objects = match objected_rule(&self.hit) {
            Some(_) => verdict == Verdict::Invalid,
            // An incomplete contract holds the page to its word without calling a case valid.
            None => self.kind() != Kind::ValidRejected || verdict != Verdict::Invalid,
        };
        if objects {
            return self.advance(Some(Stage::Confirm));
        }
        let reason = format!("the changed contract judges its case {verdict}");
        let is_vouched_for =
            contract.spec.origin == Origin::Curated && verdict != Verdict::Unspecified;
        self.lapse(reason, meaning, is_vouched_for);
    }
}
