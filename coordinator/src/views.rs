//! Campaigns and devices as users see them, on pages and as JSON.

use npufuzz_model::{Counts, Soc};
use serde::{Deserialize, Serialize};

use crate::CampaignState;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CampaignView {
    pub id: u64,
    pub state: CampaignState,
    pub patterns: Vec<String>,
    pub soc: Option<Soc>,
    pub priority: i32,
    pub seed: u64,
    pub from_scratch: bool,
    pub max_cases: Option<u64>,
    pub max_seconds: Option<f64>,
    #[serde(flatten)]
    pub counts: Counts,
    /// Time spent fuzzing.
    pub seconds: f64,
    /// Seconds since the Unix epoch.
    pub started: u64,
    pub last_progress: u64,
    /// These three are filled only where one campaign is asked for.
    pub operators: Vec<OperatorView>,
    pub left_out: Vec<LeftOut>,
    pub parked: Vec<ParkedJob>,
}

impl CampaignView {
    /// From 0 to 1, of the limit that is nearest; `None` without a limit.
    pub fn budget_used(&self) -> Option<f64> {
        let cases = self.max_cases.map(|most| self.counts.cases as f64 / most as f64);
        let time = self.max_seconds.map(|most| self.seconds / most);
        cases.into_iter().chain(time).map(|share| share.min(1.0)).reduce(f64::max)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct OperatorView {
    pub operator: String,
    #[serde(flatten)]
    pub counts: Counts,
    pub device_seconds: f64,
    pub behaviours: u64,
}

/// An operator that is not fuzzed, or no longer, on one build.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LeftOut {
    pub operator: String,
    pub soc: Soc,
    pub reason: String,
    /// The campaign asks for it by name.
    pub named: bool,
}

/// Cases whose job was lost three times, and is not given out again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ParkedJob {
    pub operator: String,
    pub soc: Soc,
    pub first_index: u64,
    pub cases: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DeviceView {
    pub agent: String,
    pub agent_version: String,
    pub device: u32,
    /// `starting`, `idle`, `busy`, `resting`, `quarantined`, or `lost` with its agent.
    pub state: String,
    /// Why it rests or is quarantined, or the operator that it is busy with.
    pub detail: String,
    pub build: Option<npufuzz_model::Build>,
    pub host_only: bool,
}
