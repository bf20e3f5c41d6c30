//! The hits of calls that a user gave, each of which must lead to its finding.

use npufuzz_model::{Assessed, Case, Hit};
use serde::{Deserialize, Serialize};

use super::entry::{Entry, Sighting};
use super::{Ledger, Origin, Snapshot};

/// A hit that is not in the ledger yet.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Held(Sighting);

impl Held {
    /// `line` stands in for the cases up to the hit.
    pub fn new(origin: &Origin, hit: Hit, line: u64) -> Self {
        Self(Sighting::new(origin, hit, 1, line))
    }

    pub fn hit(&self) -> &Hit {
        &self.0.hit
    }
}

impl Ledger {
    /// Whether a like hit is in triage. Only its region will tell whether the two have one cause,
    /// and the ledger would keep just a few of those that come until then.
    pub(crate) fn is_busy_with(&self, held: &Held) -> bool {
        self.bucket(&held.hit().signature).any(|entry| entry.next.is_some())
    }

    /// Gives the id of the entry that the hit was counted for.
    pub(crate) fn record_given(&mut self, Held(sighting): Held) -> Option<String> {
        self.meet(&sighting.build);
        let (before, operator) = (self.snapshot(), sighting.hit.signature.operator.clone());
        self.place(sighting);
        let has_it = |entry: &&Entry| {
            before.find(&entry.id).is_none_or(|old| old.tally.hits < entry.tally.hits)
        };
        self.now.entries_of(&operator).find(has_it).map(|entry| entry.id.clone())
    }

    /// Entries from now on have this serial or a later one.
    pub(crate) fn next_serial(&self) -> u64 {
        self.next_serial
    }
}

impl Snapshot {
    /// The finding that an entry belongs to, or that of the earlier call which made its case fail,
    /// with whether it was listed before `serial`.
    pub fn finding_of_entry(&self, id: &str, serial: u64) -> Option<(Assessed, bool)> {
        let entry = self.find(id)?;
        let blames = |other: &&Entry| {
            let victim: Option<&Case> = other.hit.compared_with.first();
            other.harms_later_calls && victim == Some(&entry.hit.case)
        };
        let entry = self.all().find(blames).unwrap_or(entry);
        let was_known = self.family(entry).members().any(|member| member.serial < serial);
        Some((self.assessed_one(&entry.id)?, was_known))
    }

    pub fn is_in_triage(&self, id: &str) -> bool {
        self.find(id).is_some_and(|entry| entry.next.is_some())
    }
}
