//! The counts of what excuses dropped.

use std::collections::BTreeMap;

use npufuzz_model::{Case, Hit, Kind};
use serde::{Deserialize, Serialize};

use crate::Excuse;

/// A case that spells out more values is not kept as the sample.
const MAX_SAMPLE_VALUES: usize = 1024;

/// One operator's drops, by the id of their excuse.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Drops(BTreeMap<String, Dropped>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Dropped {
    pub count: u64,
    /// These three are of one drop, the first that was small enough to keep.
    pub kind: Kind,
    pub actual: String,
    pub case: Option<Case>,
}

impl Drops {
    pub fn count(&mut self, excuse: &Excuse, hit: Hit) {
        let values: usize = hit.case.tensors().map(|(_, tensor)| tensor.values.len()).sum();
        let is_small = values <= MAX_SAMPLE_VALUES && hit.case.blob_ids().next().is_none();
        let case = is_small.then_some(hit.case);
        self.add(
            excuse.id,
            Dropped { count: 1, kind: hit.signature.kind, actual: hit.actual, case },
        );
    }

    pub fn add(&mut self, id: &str, dropped: Dropped) {
        let Some(known) = self.0.get_mut(id) else {
            self.0.insert(id.to_owned(), dropped);
            return;
        };
        let count = known.count.saturating_add(dropped.count);
        if known.case.is_none() {
            *known = dropped;
        }
        known.count = count;
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Dropped)> {
        self.0.iter().map(|(id, dropped)| (id.as_str(), dropped))
    }
}
