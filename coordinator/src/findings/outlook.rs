//! What can still happen to findings: the triage that is left, and what a user can take back.

use super::Snapshot;
use crate::TriageLeft;

impl Snapshot {
    /// `jobs` is the depth of the ledger's queue.
    pub fn triage_left(&self, jobs: usize) -> TriageLeft {
        let waiting = self.families().filter(|it| it.members().any(|entry| entry.next.is_some()));
        let (listed, unlisted): (Vec<_>, Vec<_>) = waiting.partition(|family| family.is_listed());
        TriageLeft { jobs, findings: listed.len(), unlisted_hits: unlisted.len() }
    }

    /// A suppression or a contract also dismisses, and reopening does not undo that.
    pub fn is_dismissed_by_hand(&self, id: &str) -> bool {
        let family = self.find(id).map(|entry| self.family(entry));
        family.is_some_and(|family| family.members().any(|entry| entry.dismissed.is_some()))
    }
}
