//! What the farm keeps of its jobs besides findings: totals, and cases worth mutating.

use std::collections::BTreeMap;

use npufuzz_model::Case;
use npufuzz_proto::{Usage, to_json};
use serde::{Deserialize, Serialize};

use super::{ArmKey, Farm};

/// For each operator and SoC.
const MAX_PARENTS: usize = 24;
const MAX_PARENT_BYTES: usize = 4096;
/// An operator whose error text never repeats stops looking fruitful here.
const MAX_BEHAVIOURS: usize = 1024;
/// Each becomes a series of a metric; later ones count as `other`.
const MAX_FAULT_CODES: usize = 32;

/// A case that showed a new behaviour.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Parent {
    behaviour: u64,
    campaign: u64,
    case: Case,
}

/// Since the store was made, for one SoC.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Totals {
    pub fuzz_micros: u64,
    pub triage_micros: u64,
    pub recovery_micros: u64,
    pub library_micros: u64,
    pub sandbox_restarts: u64,
    pub faults: BTreeMap<String, u64>,
    pub behaviours: u64,
    pub jobs_done: u64,
    pub jobs_lost: u64,
    pub jobs_parked: u64,
}

impl Farm {
    /// Returns how many of the behaviours are new to the campaign.
    pub(super) fn learn(&mut self, key: &ArmKey, behaviours: Vec<(u64, Case)>) -> u64 {
        let Some(activity) = self.active.get_mut(&key.campaign) else { return 0 };
        let operator = (key.pool.soc, key.operator.clone());
        let seen = activity.seen.entry(operator.clone()).or_default();
        let mut new = 0;
        for (behaviour, case) in behaviours {
            if seen.len() >= MAX_BEHAVIOURS || !seen.insert(behaviour) {
                continue;
            }
            new += 1;
            if to_json(&case).len() <= MAX_PARENT_BYTES {
                let parents = self.stored.parents.or_default(operator.clone());
                parents.retain(|parent| parent.behaviour != behaviour);
                // Later behaviours are the rarer ones.
                parents.insert(0, Parent { behaviour, campaign: key.campaign, case });
                parents.truncate(MAX_PARENTS);
            }
        }
        new
    }

    pub(super) fn parents(&self, key: &ArmKey, own_only: bool) -> Vec<Case> {
        let parents = self.stored.parents.get(&(key.pool.soc, key.operator.clone()));
        let usable = |parent: &&Parent| !own_only || parent.campaign == key.campaign;
        parents.into_iter().flatten().filter(usable).map(|parent| parent.case.clone()).collect()
    }

    pub(super) fn saved(&self, key: &ArmKey) -> Vec<Case> {
        self.corpus.saved_cases(&key.operator).unwrap_or_else(|error| {
            tracing::warn!("{} goes without its saved cases: {error}", key.operator);
            Vec::new()
        })
    }
}

impl Totals {
    pub(super) fn add(&mut self, usage: &Usage, is_triage: bool) {
        let use_of_time = if is_triage { &mut self.triage_micros } else { &mut self.fuzz_micros };
        *use_of_time += usage.device_micros.saturating_sub(usage.recovery_micros);
        self.recovery_micros += usage.recovery_micros;
        self.library_micros += usage.library_micros;
        self.sandbox_restarts += usage.sandbox_restarts;
        for (code, count) in &usage.faults {
            let fits = self.faults.contains_key(code) || self.faults.len() < MAX_FAULT_CODES;
            *self.faults.entry(if fits { code } else { "other" }.to_owned()).or_default() += count;
        }
    }
}
