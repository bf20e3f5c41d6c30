//! A job's result as it travels.

use npufuzz_contract::Coverage;
use npufuzz_model::{Case, JobResult, ReproducerRun};
use serde::{Deserialize, Serialize};

use crate::{Drops, Examined, RegionTest};

/// The first release reads and writes the result alone.
#[derive(Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reported {
    #[serde(flatten)]
    pub result: JobResult,
    #[serde(default)]
    pub drops: Drops,
    #[serde(default)]
    pub coverage: Option<Coverage>,
    /// Of the first calls of a job that examines given ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub examined: Vec<Examined>,
    /// Of the region that a triage job mapped.
    #[serde(default)]
    pub region_test: Option<RegionTest>,
    /// From the check of a reproducer.
    #[serde(default)]
    pub reproducer: Option<ReproducerRun>,
    /// The calls that a hurried job has cut off.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overdue: Vec<Case>,
}

impl From<JobResult> for Reported {
    fn from(result: JobResult) -> Self {
        Self { result, ..Self::default() }
    }
}
