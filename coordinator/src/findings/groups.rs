//! The findings that an operator's ties make.
//!
//! A *group* is the entries that triage has tied. A user's merge joins two groups.

use super::Snapshot;
use super::entry::Entry;

/// One operator's entries, with the group of each.
pub(super) struct Groups<'a> {
    entries: Vec<&'a Entry>,
    /// The least position among those that triage has tied it to.
    tied_to: Vec<usize>,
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
}

impl<'a> Groups<'a> {
    pub fn entries(&self) -> impl Iterator<Item = &'a Entry> {
        self.entries.iter().copied()
    }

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

    /// An entry, with the rest of its group if it is the most senior there.
    pub fn led_by(&self, id: &str) -> Vec<&'a Entry> {
        let Some(own) = self.position(id) else { return Vec::new() };
        let group = (0..self.entries.len()).filter(|at| self.group(*at) == self.group(own));
        let leads = self.leader(self.group(own)) == Some(own);
        group.filter(|at| leads || *at == own).map(|at| self.entries[at]).collect()
    }

    /// Whether an entry that is kept apart would go back into this finding as a mere variant.
    pub fn was_taken_out_of(&self, id: &str, root: &str) -> bool {
        let Some(own) = self.position(id) else { return false };
        let mut seniors = (0..self.entries.len()).filter(|&at| {
            self.group(at) == self.tied_to[own]
                && self.entries[at].rank() < self.entries[own].rank()
        });
        let is_in_it = |entry: &Entry| entry.merged_into.as_ref().unwrap_or(&entry.id) == root;
        self.entries[own].ties.is_kept_apart && seniors.any(|at| is_in_it(self.entries[at]))
    }

    /// The changes after which every merge leads towards its finding's root. When triage ties two groups
    /// that users had merged, the merges may form a circle, or end in two places.
    pub fn merges_towards_roots(&self) -> Vec<(String, Option<String>)> {
        let (places, merges) = (self.places(), Vec::from_iter(self.merges()));
        let change = |(at, entry): (usize, &&Entry)| {
            let (root, group) = (places[at].0, self.group(at));
            let into = entry.ties.merged_by_user.as_ref().and_then(|id| self.position(id));
            let into = if self.group(self.position(&root.id)?) == group {
                into.filter(|into| self.group(*into) != group).map(|_| None)
            } else {
                let is_an_end = merges.iter().all(|(from, _)| *from != group);
                (is_an_end && self.leader(group) == Some(at)).then(|| Some(root.id.clone()))
            };
            Some((entry.id.clone(), into?))
        };
        self.entries.iter().enumerate().filter_map(change).collect()
    }

    /// The position of a group's most senior entry.
    fn leader(&self, group: usize) -> Option<usize> {
        let members = (0..self.entries.len()).filter(|at| self.group(*at) == group);
        members.min_by_key(|at| self.entries[*at].rank())
    }

    /// For each entry, the root of its finding and whether a user decided that.
    pub fn places(&self) -> Vec<(&'a Entry, bool)> {
        let (count, merges) = (self.entries.len(), Vec::from_iter(self.merges()));
        let mut finding = Vec::from_iter(0..2 * count);
        merges.iter().for_each(|&(from, into)| join(&mut finding, from, into));
        let is_absorbed = |at: usize| merges.iter().any(|(from, _)| *from == self.group(at));
        let place = |at: usize| {
            let members =
                (0..count).filter(|it| finding[self.group(*it)] == finding[self.group(at)]);
            let root = members.min_by_key(|&it| (is_absorbed(it), self.entries[it].rank()));
            let by_user = match root.filter(|root| *root != at) {
                Some(root) => self.tied_to[root] != self.tied_to[at],
                None => self.entries[at].ties.is_kept_apart,
            };
            (self.entries[root.unwrap_or(at)], by_user)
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

impl Entry {
    /// The least gives a group its id.
    fn rank(&self) -> (bool, u64) {
        (self.provisional, self.ties.seniority)
    }
}
