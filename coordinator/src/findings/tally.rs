//! The counts of an entry's hits, and what each build has shown of it.

use npufuzz_model::{Build, Evidence, Reliability, ServedBy};
use serde::{Deserialize, Serialize};

use super::builds::{Lineage, proofs};
use super::entry::Sighting;

const MAX_EVIDENCE: usize = 32;
const MAX_DEVICES: usize = 2;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Tally {
    pub hits: u64,
    /// The hits that were counted here for want of triage, although outside every region.
    pub unexplained: u64,
    pub first_case: u64,
    pub first_seen: u64,
    pub last_seen: u64,
    /// The first devices that hit it.
    pub devices: Vec<String>,
    pub evidence: Vec<Evidence>,
}

impl Tally {
    pub fn count(&mut self, sighting: &Sighting) {
        if self.evidence.is_empty() {
            (self.first_case, self.first_seen) = (sighting.first_case, sighting.time);
        } else if sighting.count > 0 && self.evidence[0].build.id == sighting.build.id {
            // Results come in any order.
            self.first_case = self.first_case.min(sighting.first_case);
        }
        self.hits += sighting.count;
        self.last_seen = self.last_seen.max(sighting.time);
        if self.devices.len() < MAX_DEVICES && !self.devices.contains(&sighting.device) {
            self.devices.push(sighting.device.clone());
        }
        let evidence = self.evidence_for(&sighting.build, &sighting.served_by);
        evidence.hits = (evidence.hits + sighting.count).max(1);
    }

    pub fn evidence_for(&mut self, build: &Build, served_by: &ServedBy) -> &mut Evidence {
        let known = self.evidence.iter().position(|evidence| evidence.build.id == build.id);
        let position = known.unwrap_or_else(|| {
            self.make_room();
            self.evidence.push(Evidence {
                build: build.clone(),
                served_by: served_by.clone(),
                hits: 0,
                reliability: Reliability::default(),
                log: String::new(),
                clean: false,
            });
            self.evidence.len() - 1
        });
        &mut self.evidence[position]
    }

    /// Forgets the oldest build that says the same as the one before it in its lineage, so that the
    /// builds that first showed, fixed or brought back the finding stay.
    fn make_room(&mut self) {
        if self.evidence.len() < MAX_EVIDENCE {
            return;
        }
        let says =
            |e: &Evidence| (e.shown(), e.clean, !e.build.simulated && e.reliability.hits > 0);
        let successors = self.evidence.iter().enumerate().filter_map(|(position, this)| {
            let mut earlier = self.evidence[..position].iter();
            let before = earlier.rfind(|other| Lineage::of(other) == Lineage::of(this))?;
            Some((says(before) != says(this), position))
        });
        let position = successors.min().map_or(1, |(_, position)| position);
        self.evidence.remove(position);
    }

    pub fn began_simulated(&self) -> bool {
        self.evidence.first().is_some_and(|first| first.build.simulated)
    }

    /// For when a simulated build changes the case: what devices did with another says nothing of it.
    pub fn forget_hardware_replays(&mut self) {
        if self.began_simulated() {
            for real in self.evidence.iter_mut().filter(|evidence| !evidence.build.simulated) {
                (real.reliability, real.clean) = (Reliability::default(), false);
            }
        }
    }

    pub fn shown_on_hardware(&self) -> bool {
        proofs(&self.evidence).any(|evidence| !evidence.build.simulated)
    }

    pub fn shown_on(&self, build: &Build) -> bool {
        proofs(&self.evidence).any(|evidence| evidence.build.id == build.id)
    }
}
