//! The ledger of findings: a state machine without I/O that folds hits into one finding per cause,
//! asks for their triage, and follows them from build to build.
//!
//! Each shrunk and mapped hit is an [`Entry`]. A finding is a [`Family`]: one entry and those that
//! were merged into it.

mod actions;
mod entry;
mod family;
mod habit;
mod intake;
mod kinship;
mod known_issues;
mod life_cycle;
mod outcome;
mod queue;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use npufuzz_model::{Build, Finding, KnownRegion, Pattern, ServedBy, Soc};
use serde::{Deserialize, Serialize};

pub use actions::{Action, LedgerError, Suppression};
use entry::{Entry, Tally};
use family::Family;
use habit::Habits;
use life_cycle::Builds;
use queue::Queue;

#[derive(Default)]
pub struct Ledger {
    entries: HashMap<String, Entry>,
    /// Each operator's entries, oldest first.
    by_operator: BTreeMap<String, Vec<String>>,
    builds: Builds,
    suppressions: Vec<Suppression>,
    next_serial: u64,
    tile_lengths: BTreeSet<u64>,
    queue: Queue,
    changed: BTreeSet<Key>,
}

/// A device, as far as findings depend on it.
#[derive(Debug, Clone, PartialEq)]
pub struct Site {
    pub build: Build,
    /// Unique in the farm.
    pub device: String,
    pub host_only: bool,
    /// The base limit for a call.
    pub timeout: Duration,
}

/// Where a result comes from.
#[derive(Debug, Clone, Copy)]
pub struct Origin<'a> {
    pub site: &'a Site,
    pub served_by: &'a ServedBy,
    /// The hash of the contract that the job used.
    pub contract: &'a str,
    /// Seconds since the Unix epoch.
    pub now: u64,
}

/// A part of the ledger as it is stored.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Record(Part);

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Part {
    Entry(Box<Entry>),
    /// Apart from its entry, since most results change nothing else.
    Tally(String, Tally),
    Builds(Builds),
    Suppressions(Vec<Suppression>),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Entry(String),
    Tally(String),
    Builds,
    Suppressions,
}

/// Periods below this are alignments, which every campaign tries anyway.
const SHORTEST_TILE: u64 = 257;
const MAX_TILE_LENGTHS: usize = 64;

impl Ledger {
    /// From the latest record of each key that [`Self::take_changed`] gave, in any order.
    pub fn restore(records: impl IntoIterator<Item = Record>) -> Self {
        let (mut ledger, mut entries, mut tallies) = (Self::default(), Vec::new(), HashMap::new());
        for Record(part) in records {
            match part {
                Part::Entry(entry) => entries.push(*entry),
                Part::Tally(id, tally) => drop(tallies.insert(id, tally)),
                Part::Builds(builds) => ledger.builds = builds,
                Part::Suppressions(suppressions) => ledger.suppressions = suppressions,
            }
        }
        entries.sort_by_key(|entry| entry.serial);
        for mut entry in entries {
            entry.tally = tallies.remove(&entry.id).unwrap_or_default();
            ledger.insert(entry);
        }
        ledger.changed.clear();
        ledger
    }

    /// The records to store since the last call, by key; `None` deletes one.
    pub fn take_changed(&mut self) -> Vec<(String, Option<Record>)> {
        let record = |key| match key {
            Key::Entry(id) => {
                let entry = self.entries.get(&id).map(|entry| Part::Entry(entry.clone().into()));
                (format!("entry/{id}"), entry)
            }
            Key::Tally(id) => {
                let tally = self.entries.get(&id).map(|entry| entry.tally.clone());
                (format!("tally/{id}"), tally.map(|tally| Part::Tally(id, tally)))
            }
            Key::Builds => ("builds".to_owned(), Some(Part::Builds(self.builds.clone()))),
            Key::Suppressions => {
                ("suppressions".to_owned(), Some(Part::Suppressions(self.suppressions.clone())))
            }
        };
        let changed = std::mem::take(&mut self.changed).into_iter().map(record);
        changed.map(|(key, part)| (key, part.map(Record))).collect()
    }

    /// The worst first.
    pub fn findings(&self) -> Vec<Finding> {
        let families = self.by_operator.keys().flat_map(|operator| self.families(operator));
        let habits = Habits::among(self.entries.values());
        let mut findings: Vec<_> = families.filter_map(|family| family.finding(&habits)).collect();
        findings.sort_by_key(|finding| finding.severity);
        findings
    }

    /// The finding with this id, or the one that it was merged into.
    pub fn finding(&self, id: &str) -> Option<Finding> {
        self.family(self.entries.get(id)?).finding(&Habits::among(self.entries.values()))
    }

    /// The operators that have findings.
    pub fn operators(&self) -> Vec<String> {
        self.by_operator.keys().cloned().collect()
    }

    /// Where the operator's open findings fire on this SoC.
    pub fn known_regions(&self, operator: &str, soc: Soc) -> Vec<KnownRegion> {
        self.open_regions(operator, soc, &[false, true])
    }

    /// Those for a job. A simulated build's must keep no call from a device, nor the reverse.
    pub(crate) fn known_regions_on(&self, operator: &str, build: &Build) -> Vec<KnownRegion> {
        self.open_regions(operator, build.soc, &[build.simulated])
    }

    fn open_regions(&self, operator: &str, soc: Soc, simulated: &[bool]) -> Vec<KnownRegion> {
        let open = self.entries_of(operator).filter(|entry| {
            let is_open = |&simulated| self.builds.is_open(&entry.tally.evidence, soc, simulated);
            entry.obsolete.is_none() && simulated.iter().any(is_open)
        });
        open.filter_map(Entry::known_region).collect()
    }

    /// The tile lengths that triage has found, on any operator.
    pub fn tile_lengths(&self) -> Vec<u64> {
        self.tile_lengths.iter().copied().collect()
    }

    pub fn suppressions(&self) -> &[Suppression] {
        &self.suppressions
    }

    fn entries_of(&self, operator: &str) -> impl Iterator<Item = &Entry> + use<'_> {
        self.by_operator.get(operator).into_iter().flatten().map(|id| &self.entries[id])
    }

    fn families(&self, operator: &str) -> impl Iterator<Item = Family<'_>> + use<'_> {
        let roots = self.entries_of(operator).filter(|entry| entry.merged_into.is_none());
        roots.map(|root| self.family(root))
    }

    fn insert(&mut self, entry: Entry) -> String {
        let id = entry.id.clone();
        self.next_serial = self.next_serial.max(entry.serial.saturating_add(1));
        self.by_operator.entry(entry.operator().to_owned()).or_default().push(id.clone());
        self.entries.insert(id.clone(), entry);
        self.edit(&id, |_| ());
        id
    }

    /// The one way to change an entry, which keeps the queue and the store in step with it.
    fn edit(&mut self, id: &str, change: impl FnOnce(&mut Entry)) {
        let Some(entry) = self.entries.get_mut(id) else { return };
        change(entry);
        for condition in entry.trigger.iter().flat_map(|trigger| &trigger.conditions) {
            if let Pattern::Periodic(period @ SHORTEST_TILE..) = condition.pattern
                && self.tile_lengths.len() < MAX_TILE_LENGTHS
            {
                self.tile_lengths.insert(period);
            }
        }
        self.queue.update(entry, &self.builds);
        self.changed.extend([Key::Entry(id.to_owned()), Key::Tally(id.to_owned())]);
    }

    fn edit_tally(&mut self, id: &str, change: impl FnOnce(&mut Tally)) {
        let Some(entry) = self.entries.get_mut(id) else { return };
        change(&mut entry.tally);
        self.queue.update(entry, &self.builds);
        self.changed.insert(Key::Tally(id.to_owned()));
    }

    fn meet(&mut self, build: &Build) {
        if self.builds.add(build) {
            self.changed.insert(Key::Builds);
        }
    }
}
