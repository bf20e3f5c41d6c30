//! The work that a coordinator leases to a device, and what comes back.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Case, Hit, HitSignature, TriageResult, TriageWork};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub operator: String,
    /// The job ends early, with what it has, after this long.
    pub time_budget: Duration,
    pub work: Work,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Work {
    Fuzz(FuzzWork),
    Triage(Box<TriageWork>),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FuzzWork {
    pub seed: u64,
    /// An operator's cases are numbered from 0 in each campaign and SoC, so that sweeps go on
    /// from job to job.
    pub first_index: u64,
    pub strategy: Strategy,
    pub cases: u64,
    /// Use no saved case and no tile hint.
    pub from_scratch: bool,
    /// Leave out the costly oracles, so that a case is one call, as in a benchmark's baselines.
    pub always_on_only: bool,
    /// Saved cases, which run as they are before the generated ones.
    pub saved: Vec<Case>,
    /// Cases that showed new behaviour.
    pub parents: Vec<Case>,
    /// Tile lengths that triage found, on any operator.
    pub tile_lengths: Vec<u64>,
    pub known_regions: Vec<KnownRegion>,
    /// Results of other SoCs to compare with, and how many to bring back for them.
    pub witnesses: Vec<Witness>,
    pub witnesses_wanted: usize,
}

/// What a case gave on one SoC.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Witness {
    pub soc: crate::Soc,
    pub case: Case,
    /// Packed elements, in Base64.
    pub outputs: Vec<(crate::Slot, String)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KnownRegion {
    pub finding: String,
    pub signature: HitSignature,
    pub region: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobResult {
    pub counts: Counts,
    /// How many of the job's case numbers were used up, skipped ones included.
    pub indices: u64,
    pub hits: Vec<Hits>,
    /// Each behaviour's hash with a small case that shows it.
    pub behaviours: Vec<(u64, Case)>,
    pub witnesses: Vec<Witness>,
    /// Why the operator cannot be fuzzed on this build.
    pub pause: Option<String>,
    pub triage: Option<TriageResult>,
    /// Restarts included.
    pub device_time: Duration,
}

/// Each case counts once, however many calls its oracles made.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub cases: u64,
    pub accepted: u64,
    pub refused: u64,
    pub meant_valid: u64,
    pub meant_valid_accepted: u64,
}

impl std::ops::AddAssign<&Self> for Counts {
    fn add_assign(&mut self, other: &Self) {
        let Self { cases, accepted, refused, meant_valid, meant_valid_accepted } = other;
        self.cases += cases;
        self.accepted += accepted;
        self.refused += refused;
        self.meant_valid += meant_valid;
        self.meant_valid_accepted += meant_valid_accepted;
    }
}

/// A job's hits of one signature that lie in one finding's region, or in none.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hits {
    pub finding: Option<String>,
    pub count: u64,
    /// The job's cases up to the first of them.
    pub first_case: u64,
    /// A few small ones; at least one.
    pub samples: Vec<Hit>,
}

crate::named_enum! {
    /// How a fuzz job chooses its cases.
    #[derive(Default)]
    pub enum Strategy as "strategy" {
        #[default]
        Search = "search",
        /// The baseline to measure against: uniform choices, log-uniform sizes and no feedback.
        Uniform = "uniform",
        /// Sizes and strides past 2^31, as far as the byte limit allows.
        Slow = "slow",
    }
}
