//! The work of triaging one finding, and what comes of it.

use serde::{Deserialize, Serialize};

use crate::{Case, Hit, KnownRegion, Reliability, Sweep, Trigger};

crate::named_enum! {
    /// In the order in which a coordinator hands them out.
    pub enum Stage as "stage" {
        /// Repeat the hit alone in a fresh sandbox, and look for a control.
        Confirm = "confirm",
        /// Run a finding's cases on a build or SoC that has not seen them.
        Replay = "replay",
        /// Make the case small, and settle its doubt.
        Shrink = "shrink",
        /// State when it fires.
        Map = "map",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TriageWork {
    pub finding: String,
    pub stage: Stage,
    pub hit: Hit,
    #[serde(default)]
    pub reliability: Reliability,
    /// For `Map`, other hits that may share the cause; for `Replay`, the finding's other variants.
    #[serde(default)]
    pub related: Vec<Hit>,
    /// The operator's other findings, which a varied case must not be mistaken for.
    #[serde(default)]
    pub known_regions: Vec<KnownRegion>,
    /// For `Replay`, the clean runs of each case that are wanted.
    #[serde(default)]
    pub runs: u32,
}

/// What a stage found before its time ran out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TriageResult {
    pub finding: String,
    pub stage: Stage,
    /// The hit as it showed last, without its doubt if a control lifted that.
    #[serde(default)]
    pub hit: Option<Hit>,
    /// A neighbour of the hit's case that behaves.
    #[serde(default)]
    pub control: Option<Case>,
    /// From `Confirm` and `Replay`. No runs means that this device cannot tell.
    #[serde(default)]
    pub reliability: Reliability,
    /// From `Confirm`: the hit needs the calls of its `history` before it.
    #[serde(default)]
    pub needs_history: bool,
    /// From `Confirm`: an earlier call, after which any call fails like this.
    #[serde(default)]
    pub culprit: Option<Case>,
    #[serde(default)]
    pub trigger: Option<Trigger>,
    #[serde(default)]
    pub sweep: Option<Sweep>,
    /// From the check of a reproducer: the end of CANN's log for the hit's call alone.
    #[serde(default)]
    pub log: String,
}

impl TriageResult {
    /// The result of `work` before anything has been learnt.
    pub fn of(work: &TriageWork) -> Self {
        Self {
            finding: work.finding.clone(),
            stage: work.stage,
            hit: None,
            control: None,
            reliability: Reliability::default(),
            needs_history: false,
            culprit: None,
            trigger: None,
            sweep: None,
            log: String::new(),
        }
    }
}
