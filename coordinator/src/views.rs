//! Campaigns and devices as users see them, on pages and as JSON.

use std::fmt;
use std::ops::RangeInclusive;

use npufuzz_model::{Counts, Soc};
use serde::{Deserialize, Serialize};

use crate::CampaignState;
use crate::listing::counted;

/// An operator has few cases below a tenth of the median, which is held within these bounds.
const ENOUGH_CASES: RangeInclusive<u64> = 32..=200;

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

    /// With fewer cases than this, it says little that an operator has no finding.
    pub fn enough_cases(&self) -> u64 {
        let mut cases = Vec::from_iter(self.operators.iter().map(|row| row.counts.cases));
        cases.sort_unstable();
        let median = cases.get(cases.len() / 2).copied().unwrap_or_default();
        (median / 10).clamp(*ENOUGH_CASES.start(), *ENOUGH_CASES.end())
    }
}

/// One campaign in full, and what the farm has yet to triage.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CampaignReport {
    #[serde(flatten)]
    pub campaign: CampaignView,
    #[serde(default)]
    pub triage_left: TriageLeft,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TriageLeft {
    /// Triage stages and replays in the queue. A stage that ends may add the next.
    pub jobs: usize,
    /// Those that have a stage to go.
    pub findings: usize,
    /// Each may still become a finding of its own.
    pub unlisted_hits: usize,
}

impl fmt::Display for TriageLeft {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.jobs == 0 {
            return formatter.write_str("No triage is left.");
        }
        write!(formatter, "Triage left: {}", counted(self.jobs, "job"))?;
        if self.findings > 0 {
            write!(formatter, "; {} not fully triaged", counted(self.findings, "finding"))?;
        }
        if self.unlisted_hits > 0 {
            let hits = counted(self.unlisted_hits, "hit");
            write!(formatter, "; {hits} not listed yet, which may be further bugs")?;
        }
        formatter.write_str(".")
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

impl LeftOut {
    pub(crate) const NOT_INSTALLED: &str = "it is not installed";

    /// Whether it merely has a contract: the build lacks it, and nobody asked for it.
    pub fn is_out_of_scope(&self) -> bool {
        !self.named && self.reason == Self::NOT_INSTALLED
    }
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
    /// Why it rests or is quarantined, the operator that it is busy with, or since when it is lost.
    pub detail: String,
    pub build: Option<npufuzz_model::Build>,
    pub host_only: bool,
}

impl DeviceView {
    pub(crate) const LOST: &str = "lost";

    pub fn is_lost(&self) -> bool {
        self.state == Self::LOST
    }
}
