//! The totals of what agents' excuses have dropped.

use std::collections::BTreeMap;
use std::sync::Arc;

use npufuzz_policy::{Dropped, Drops};

use super::Farm;

/// An excuse's id, and an operator.
pub(crate) type DropKey = (String, String);

impl Farm {
    /// Most jobs drop something, so the count is stored apart from the sample, which seldom changes.
    pub(super) fn count_drops(&mut self, operator: &str, drops: &Drops) {
        for (excuse, dropped) in drops.iter() {
            let key = (excuse.to_owned(), operator.to_owned());
            let kept = self.stored.drop_samples.get(&key);
            if kept.is_none_or(|kept| kept.case.is_none() && dropped.case.is_some()) {
                self.stored.drop_samples.insert(key.clone(), dropped.clone().into());
            }
            let count = self.stored.drop_counts.or_default(key);
            *count = count.saturating_add(dropped.count);
        }
    }

    pub fn drops(&self) -> Vec<(DropKey, u64, Arc<Dropped>)> {
        let counts = self.stored.drop_counts.iter();
        let with_sample = |(key, count): (&DropKey, &u64)| {
            Some((key.clone(), *count, self.stored.drop_samples.get(key)?.clone()))
        };
        counts.filter_map(with_sample).collect()
    }

    pub fn drops_by_excuse(&self) -> BTreeMap<String, u64> {
        let mut totals = BTreeMap::<&str, u64>::new();
        for ((excuse, _), count) in self.stored.drop_counts.iter() {
            let total = totals.entry(excuse).or_default();
            *total = total.saturating_add(*count);
        }
        totals.into_iter().map(|(excuse, total)| (excuse.to_owned(), total)).collect()
    }
}
