//! The ledger as it is stored.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::builds::Builds;
use super::entry::Entry;
use super::suppression::Matcher;
use super::tally::Tally;
use super::ties::Ties;
use super::{Ledger, Suppression};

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
pub(super) enum Key {
    Entry(String),
    Tally(String),
    Builds,
    Suppressions,
}

/// Ranks a merged entry that was stored without ties below every finding of its time.
const JUNIOR: u64 = 1 << 40;

impl Ledger {
    /// From the latest record of each key that [`Self::take_changed`] gave, in any order.
    pub fn restore(records: impl IntoIterator<Item = Record>) -> Self {
        let (mut ledger, mut entries, mut tallies) = (Self::default(), Vec::new(), HashMap::new());
        for Record(part) in records {
            match part {
                Part::Entry(entry) => entries.push(*entry),
                Part::Tally(id, tally) => drop(tallies.insert(id, tally)),
                Part::Builds(builds) => ledger.now.builds = Arc::new(builds),
                Part::Suppressions(suppressions) => {
                    ledger.matchers = suppressions.iter().map(Matcher::lenient).collect();
                    ledger.now.suppressions = Arc::new(suppressions);
                }
            }
        }
        entries.sort_by_key(|entry| entry.serial);
        let dismissals: HashMap<_, _> =
            entries.iter().filter_map(|it| Some((it.id.clone(), it.dismissed.clone()?))).collect();
        for mut entry in entries {
            entry.tally = tallies.remove(&entry.id).unwrap_or_default();
            if entry.ties.seniority == 0 {
                add_ties(&mut entry, &dismissals);
            }
            ledger.insert(entry);
        }
        ledger.changed.clear();
        ledger
    }

    /// The records to store since the last call, by key; `None` deletes one.
    pub fn take_changed(&mut self) -> Vec<(String, Option<Record>)> {
        let record = |key| match key {
            Key::Entry(id) => {
                let entry = self.now.find(&id).map(|entry| Part::Entry(entry.clone().into()));
                (format!("entry/{id}"), entry)
            }
            Key::Tally(id) => {
                let tally = self.now.find(&id).map(|entry| entry.tally.clone());
                (format!("tally/{id}"), tally.map(|tally| Part::Tally(id, tally)))
            }
            Key::Builds => {
                ("builds".to_owned(), Some(Part::Builds(Builds::clone(&self.now.builds))))
            }
            Key::Suppressions => (
                "suppressions".to_owned(),
                Some(Part::Suppressions(self.now.suppressions.to_vec())),
            ),
        };
        let changed = std::mem::take(&mut self.changed).into_iter().map(record);
        changed.map(|(key, part)| (key, part.map(Record))).collect()
    }
}

/// An entry that was stored without ties says only which finding it is in, and that finding's root
/// alone holds the dismissal.
fn add_ties(entry: &mut Entry, dismissals: &HashMap<String, String>) {
    let (root, by_user) = (entry.merged_into.clone(), entry.placed_by_user);
    let is_listed = root.is_none() && !entry.provisional;
    entry.ties = Ties {
        seniority: entry.serial.saturating_add(if is_listed { 1 } else { JUNIOR }),
        same_cause: Vec::from_iter(root.clone().filter(|_| !by_user)),
        merged_by_user: root.clone().filter(|_| by_user),
        is_kept_apart: by_user && root.is_none(),
    };
    entry.harms_later_calls = entry.hit.signature.cause == super::outcome::LATER_CALLS_FAIL;
    if let Some(root) = root {
        entry.dismissed = dismissals.get(&root).cloned();
    }
}
