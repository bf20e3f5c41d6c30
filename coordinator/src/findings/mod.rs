//! The ledger of findings: a state machine without I/O that folds hits into one finding per cause,
//! asks for their triage, and follows them from build to build.
//!
//! Each hit that is triaged is an [`Entry`]. A finding is a [`Family`]: the entries that triage or a
//! user has tied together.

mod actions;
mod builds;
mod entry;
mod family;
mod given;
mod groups;
mod habits;
mod intake;
mod known_issues;
mod outcome;
mod outlook;
mod queue;
mod records;
mod rejudge;
mod reproducers;
mod snapshot;
mod status;
mod suppression;
mod tally;
#[cfg(test)]
mod tests;
mod ties;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use npufuzz_model::{Build, Finding, KnownRegion, ServedBy, Soc};

pub use actions::{Action, LedgerError};
use entry::Entry;
pub(crate) use given::Held;
pub(crate) use queue::Purpose;
use queue::Queue;
use records::Key;
pub use records::Record;
pub(crate) use reproducers::Checker;
pub(crate) use snapshot::Snapshot;
use suppression::Matcher;
pub use suppression::Suppression;
use tally::Tally;

#[derive(Default)]
pub struct Ledger {
    now: Snapshot,
    /// One for each of the snapshot's suppressions.
    matchers: Vec<Matcher>,
    next_serial: u64,
    tile_lengths: BTreeSet<u64>,
    queue: Queue,
    checks: reproducers::Checks,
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
    /// A hash of the contract that the job used: of its meaning, or else of its text.
    pub contract: &'a str,
    /// Seconds since the Unix epoch.
    pub now: u64,
}

/// Periods below this are alignments, which every campaign tries anyway.
const SHORTEST_TILE: u64 = 257;
const MAX_TILE_LENGTHS: usize = 64;

impl Ledger {
    /// What readers work on, once they have let go of the ledger. It takes no time to make.
    pub(crate) fn snapshot(&self) -> Snapshot {
        self.now.clone()
    }

    /// The worst first.
    pub fn findings(&self) -> Vec<Finding> {
        self.now.findings()
    }

    /// The finding with this id, or the one that it was merged into.
    pub fn finding(&self, id: &str) -> Option<Finding> {
        self.now.finding(id)
    }

    /// The operators that have findings.
    pub fn operators(&self) -> Vec<String> {
        self.now.operators().map(str::to_owned).collect()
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
        let open = self.now.entries_of(operator).filter(|entry| {
            let is_open =
                |&simulated| self.now.builds.is_open(&entry.tally.evidence, soc, simulated);
            entry.obsolete.is_none() && simulated.iter().any(is_open)
        });
        open.filter_map(Entry::known_region).collect()
    }

    /// The tile lengths that triage has found, on any operator.
    pub fn tile_lengths(&self) -> Vec<u64> {
        self.tile_lengths.iter().copied().collect()
    }

    pub fn suppressions(&self) -> &[Suppression] {
        &self.now.suppressions
    }

    fn insert(&mut self, entry: Entry) -> String {
        let id = entry.id.clone();
        self.next_serial = self.next_serial.max(entry.serial.saturating_add(1));
        self.now.insert(entry);
        self.edit(&id, |_| ());
        id
    }

    /// The one way to change an entry, which keeps all that follows from it in step.
    fn edit(&mut self, id: &str, change: impl FnOnce(&mut Entry)) {
        let builds = self.now.builds.clone();
        let Some(entry) = self.now.entry_mut(id) else { return };
        change(entry);
        entry.derive(&self.matchers);
        entry.forget_stale_check();
        self.checks.note_change(entry);
        for length in entry.periods().filter(|period| *period >= SHORTEST_TILE) {
            if self.tile_lengths.len() < MAX_TILE_LENGTHS {
                self.tile_lengths.insert(length);
            }
        }
        self.queue.update(entry, &builds);
        self.changed.extend([Key::Entry(id.to_owned()), Key::Tally(id.to_owned())]);
    }

    fn edit_tally(&mut self, id: &str, change: impl FnOnce(&mut Tally)) {
        let builds = self.now.builds.clone();
        let Some(entry) = self.now.entry_mut(id) else { return };
        change(&mut entry.tally);
        self.checks.note_change(entry);
        self.queue.update(entry, &builds);
        self.changed.insert(Key::Tally(id.to_owned()));
    }

    fn meet(&mut self, build: &Build) {
        if !self.now.builds.knows(build) {
            Arc::make_mut(&mut self.now.builds).add(build);
            self.changed.insert(Key::Builds);
        }
    }
}
