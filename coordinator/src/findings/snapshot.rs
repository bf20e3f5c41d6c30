//! The ledger's entries at one moment.
//!
//! A clone shares them, and a write copies only what it changes. So readers take one under the farm's
//! lock, and build findings outside it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use npufuzz_model::{Assessed, Finding};
use npufuzz_policy::Excuse;

use super::Suppression;
use super::builds::Builds;
use super::entry::Entry;
use super::family::Family;
use super::habits::Habits;

type Operator = Arc<str>;
type Entries = Arc<Vec<Arc<Entry>>>;

#[derive(Clone, Default)]
pub(crate) struct Snapshot {
    /// Each operator's entries, oldest first.
    entries: Arc<BTreeMap<Operator, Entries>>,
    /// By id, the operator and the position.
    places: Arc<HashMap<Arc<str>, (Operator, usize)>>,
    pub(super) builds: Arc<Builds>,
    pub(super) suppressions: Arc<Vec<Suppression>>,
}

impl Snapshot {
    /// The worst first.
    pub fn assessed(&self) -> Vec<Assessed> {
        let habits = Habits::among(self.all());
        let mut findings: Vec<_> = self.families().filter_map(|it| it.assessed(&habits)).collect();
        findings.sort_by_key(|finding| finding.severity);
        findings
    }

    pub fn findings(&self) -> Vec<Finding> {
        self.assessed().into_iter().map(|assessed| assessed.finding).collect()
    }

    /// The finding with this id, or the one that it was merged into.
    pub fn assessed_one(&self, id: &str) -> Option<Assessed> {
        self.family(self.find(id)?).assessed(&Habits::among(self.all()))
    }

    pub fn finding(&self, id: &str) -> Option<Finding> {
        self.assessed_one(id).map(|assessed| assessed.finding)
    }

    /// Each excuse that keeps a finding suspect, with that finding's operator and id.
    pub fn excused(&self) -> Vec<(&'static Excuse, &str, &str)> {
        let habits = Habits::among(self.all());
        let excused = self.families().flat_map(|family| {
            let root = family.root();
            let excuses = family.excuses(&habits).into_iter();
            excuses.map(move |excuse| (excuse, root.operator(), root.id.as_str()))
        });
        excused.collect()
    }

    pub fn suppressions(&self) -> &[Suppression] {
        &self.suppressions
    }

    pub(super) fn operators(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(AsRef::as_ref)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values().flat_map(|entries| entries.iter()).map(AsRef::as_ref)
    }

    pub(super) fn entries_of(&self, operator: &str) -> impl Iterator<Item = &Entry> + use<'_> {
        let entries = self.entries.get(operator).into_iter();
        entries.flat_map(|entries| entries.iter()).map(AsRef::as_ref)
    }

    pub(super) fn find(&self, id: &str) -> Option<&Entry> {
        let (operator, position) = self.places.get(id)?;
        Some(&self.entries[operator][*position])
    }

    /// For an id that the ledger itself holds.
    pub(super) fn entry(&self, id: &str) -> &Entry {
        self.find(id).expect("no entry is ever removed")
    }

    pub(super) fn entry_mut(&mut self, id: &str) -> Option<&mut Entry> {
        let (operator, position) = self.places.get(id)?;
        let entries = Arc::make_mut(&mut self.entries).get_mut(operator)?;
        Some(Arc::make_mut(&mut Arc::make_mut(entries)[*position]))
    }

    pub(super) fn insert(&mut self, entry: Entry) {
        let operator = Arc::<str>::from(entry.operator());
        let entries = Arc::make_mut(&mut self.entries).entry(operator.clone()).or_default();
        Arc::make_mut(&mut self.places).insert(entry.id.as_str().into(), (operator, entries.len()));
        Arc::make_mut(entries).push(entry.into());
    }

    pub(super) fn families(&self) -> impl Iterator<Item = Family<'_>> {
        self.all().filter(|entry| entry.merged_into.is_none()).map(|root| self.family(root))
    }
}
