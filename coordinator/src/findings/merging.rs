//! Which entries make one finding.
//!
//! That follows from their ties alone, so taking a tie away leaves the findings as they were without
//! it. A *variant group* is the entries that triage has tied; a user's merge joins two groups.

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

/// One operator's entries, with the group of each.
pub(super) struct Groups<'a> {
    entries: Vec<&'a Entry>,
    /// The least position among those that triage has tied it to.
    tied_to: Vec<usize>,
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
        let groups = self.now.groups_around(id);
        let moved =
            groups.entries.iter().zip(groups.places()).filter_map(|(entry, (root, by_user))| {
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
    pub(super) fn groups_around(&self, id: &str) -> Groups<'_> {
        let entries = Vec::from_iter(self.entries_of(self.entry(id).operator()));
        let mut groups = Groups { tied_to: Vec::from_iter(0..entries.len()), entries };
        for (position, entry) in groups.entries.clone().into_iter().enumerate() {
            for other in entry
                .ties
                .same_cause
                .iter()
                .filter_map(|id| groups.position(id))
                .collect::<Vec<_>>()
            {
                join(&mut groups.tied_to, position, other);
            }
        }
        groups
    }

    pub(super) fn next_seniority(&self, operator: &str) -> u64 {
        let most = self.entries_of(operator).map(|entry| entry.ties.seniority).max();
        most.unwrap_or(0).saturating_add(1)
    }
}

impl<'a> Groups<'a> {
    /// An entry's group, and the groups that users have merged into that.
    pub fn part_with(&self, id: &str) -> Vec<&'a Entry> {
        let mut part = Vec::from_iter(self.position(id).map(|position| self.group(position)));
        while let Some((from, _)) =
            self.merges().find(|(from, into)| part.contains(into) && !part.contains(from))
        {
            part.push(from);
        }
        let positions = (0..self.entries.len()).filter(|at| part.contains(&self.group(*at)));
        positions.map(|position| self.entries[position]).collect()
    }

    /// Whether triage has tied the two, directly or through others.
    pub fn are_tied(&self, one: &str, other: &str) -> bool {
        let [one, other] = [one, other].map(|id| self.position(id).map(|at| self.tied_to[at]));
        one == other
    }

    /// For each entry, the root of its finding and whether a user decided that.
    fn places(&self) -> Vec<(&'a Entry, bool)> {
        let (count, merges) = (self.entries.len(), Vec::from_iter(self.merges()));
        let mut finding = Vec::from_iter(0..2 * count);
        merges.iter().for_each(|&(from, into)| join(&mut finding, from, into));
        let is_absorbed = |at: usize| merges.iter().any(|(from, _)| *from == self.group(at));
        let place = |at: usize| {
            let members =
                (0..count).filter(|it| finding[self.group(*it)] == finding[self.group(at)]);
            let root = members.min_by_key(|&member| {
                let entry = self.entries[member];
                (is_absorbed(member), entry.provisional, entry.ties.seniority)
            });
            (
                self.entries[root.unwrap_or(at)],
                is_absorbed(at) || self.entries[at].ties.is_kept_apart,
            )
        };
        (0..count).map(place).collect()
    }

    /// The groups that users have merged, each with the one that it went into.
    fn merges(&self) -> impl Iterator<Item = (usize, usize)> {
        let merges = self.entries.iter().enumerate().filter_map(|(position, entry)| {
            let into = self.position(entry.ties.merged_by_user.as_ref()?)?;
            Some((self.group(position), self.group(into)))
        });
        merges.filter(|(from, into)| from != into)
    }

    /// A number below twice the count of entries.
    fn group(&self, position: usize) -> usize {
        match self.entries[position].ties.is_kept_apart {
            true => self.entries.len() + position,
            false => self.tied_to[position],
        }
    }

    fn position(&self, id: &str) -> Option<usize> {
        self.entries.iter().position(|entry| entry.id == id)
    }
}

/// Gives the two sets one label.
fn join(labels: &mut [usize], one: usize, other: usize) {
    let (kept, gone) = (labels[one].min(labels[other]), labels[one].max(labels[other]));
    labels.iter_mut().filter(|label| **label == gone).for_each(|label| *label = kept);
}
