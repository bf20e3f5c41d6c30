//! Tying entries that have one cause.
//!
//! Findings follow from ties alone, so taking a tie away leaves them as they were without it.

use npufuzz_policy::{explains, grouping_rules, is_the_same, may_stand_for};
use serde::{Deserialize, Serialize};

use super::entry::{Entry, ids};
use super::{Ledger, Snapshot};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Ties {
    /// Among an operator's entries, from 1, in the order in which they were listed. The most senior
    /// gives a finding its id, since that may have been quoted or filed.
    pub seniority: u64,
    /// The entries that a grouping rule ties it to. Either end may hold a tie.
    pub same_cause: Vec<String>,
    /// The finding that a user merged its group into.
    pub merged_by_user: Option<String>,
    /// A user took it out of its group, which stays whole without it.
    pub is_kept_apart: bool,
}

impl Ledger {
    /// Ties an entry that has just been mapped to those with its cause.
    pub(super) fn tie(&mut self, id: &str) {
        let others = self.now.entries_of(self.now.entry(id).operator());
        let tied = others
            .filter(|it| it.trigger.is_some() && it.ties.same_cause.iter().any(|tie| tie == id));
        for other in ids(tied) {
            self.edit(&other, |other| other.ties.same_cause.retain(|tie| tie != id));
        }
        let entry = self.now.entry(id);
        let Some(own) = entry.mapped() else { return };
        let others = || self.now.entries_of(entry.operator()).filter(|other| other.id != id);
        // What users have seen is dismissed only by them.
        let like = others().find(|other| {
            let is_it = || other.mapped().is_some_and(|theirs| is_the_same(theirs, own));
            entry.provisional && other.dismissed.is_some() && is_it()
        });
        let is_dismissed = like.unwrap_or(entry).dismissed.is_some();
        let peers = || others().filter(|other| other.dismissed.is_some() == is_dismissed);
        let kin = peers().filter(|other| {
            other.mapped().is_some_and(|theirs| grouping_rules(own, theirs).next().is_some())
        });
        let loose = peers().filter(|other| other.is_loose() && entry.explains(other));
        let [kin, loose] = [ids(kin), ids(loose)];
        let like = like.map(|other| other.id.clone());
        for other in loose {
            self.edit(&other, |other| other.ties.same_cause = vec![id.to_owned()]);
        }
        self.tie_to(id, kin, like.as_deref());
    }

    /// Ties an entry whose triage gave no region. Its case may hold two bugs, so it gets one tie at
    /// most, which cannot join two findings.
    pub(super) fn tie_unmapped(&mut self, id: &str) {
        let entry = self.now.entry(id);
        if !entry.is_loose() {
            return;
        }
        let others = || {
            self.now.entries_of(entry.operator()).filter(|other| {
                let is_peer = other.dismissed.is_some() == entry.dismissed.is_some();
                other.id != id && !other.provisional && (is_peer || entry.provisional)
            })
        };
        // Nothing tells a provisional one from the older entries of its bucket.
        let is_older = |other: &&Entry| {
            entry.provisional
                && other.hit.signature == entry.hit.signature
                && may_stand_for(&other.hit, &entry.hit)
        };
        let mapped = others().find(|other| other.trigger.is_some() && other.explains(entry));
        match mapped.or_else(|| others().find(is_older)).map(|other| other.id.clone()) {
            Some(other) => self.tie_to(id, vec![other.clone()], Some(&other)),
            None => self.list(id),
        }
    }

    /// Replaces the entry's ties, and gives it the dismissal of `like`.
    fn tie_to(&mut self, id: &str, kin: Vec<String>, like: Option<&str>) {
        let like = like.map(|like| self.now.entry(like));
        let dismissal = like.map(|like| (like.dismissed.clone(), like.dismissal_number));
        self.edit(id, |entry| {
            entry.ties.same_cause = kin;
            if let Some(dismissal) = dismissal {
                (entry.dismissed, entry.dismissal_number) = dismissal;
            }
        });
        self.regroup(id);
    }

    /// Lists a provisional entry, as the most junior of its operator's.
    pub(super) fn list(&mut self, id: &str) {
        if self.now.entry(id).provisional {
            let seniority = self.now.next_seniority(self.now.entry(id).operator());
            self.edit(id, |entry| (entry.provisional, entry.ties.seniority) = (false, seniority));
            self.regroup(id);
        }
    }

    /// Works out the findings of an entry's operator anew.
    pub(super) fn regroup(&mut self, id: &str) {
        for (entry, into) in self.now.groups_around(id).merges_towards_roots() {
            self.edit(&entry, |entry| entry.ties.merged_by_user = into);
        }
        let groups = self.now.groups_around(id);
        let moved = groups.entries().zip(groups.places()).filter_map(|(entry, (root, by_user))| {
            let place = ((root.id != entry.id).then(|| root.id.clone()), by_user);
            (place != (entry.merged_into.clone(), entry.placed_by_user))
                .then(|| (entry.id.clone(), place))
        });
        for (id, place) in moved.collect::<Vec<_>>() {
            self.edit(&id, |entry| (entry.merged_into, entry.placed_by_user) = place);
        }
    }
}

impl Entry {
    /// Whether it repeats, and has neither a region nor a tie.
    fn is_loose(&self) -> bool {
        let repeats = self.reliability.hits > 0 && self.shows_alone();
        self.trigger.is_none() && self.ties.same_cause.is_empty() && repeats
    }

    fn explains(&self, other: &Self) -> bool {
        explains(&self.known(), &other.hit, other.soc_or_usual())
    }
}

impl Snapshot {
    pub(super) fn next_seniority(&self, operator: &str) -> u64 {
        let most = self.entries_of(operator).map(|entry| entry.ties.seniority).max();
        most.unwrap_or(0).saturating_add(1)
    }
}
