//! How far a finding's claims have been checked.

use std::ops::{Add, Deref};

use serde::{Deserialize, Serialize};

use crate::{Finding, ReproducerRun, ReproducerState};

/// Fewer fresh cases inside a region do not test it.
const LEAST_INSIDE: u32 = 5;

crate::named_enum! {
    /// The most trusted sorts first.
    pub enum RegionState as "region state" {
        /// Fresh cases on both sides agree with it.
        Tested = "tested",
        /// More than one in ten of the fresh cases on one side disagree with it.
        Inexact = "inexact",
        /// It fits the cases that it was made from, and has met too few others.
        Untested = "untested",
        /// Time ran out before every factor was varied, so it may be far too wide.
        Partial = "partial",
    }
}

/// How a region fared on cases that it was not made from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Score {
    pub inside: u32,
    /// Those inside that misbehaved, as they should.
    pub inside_shown: u32,
    pub outside: u32,
    /// Those outside that misbehaved all the same.
    pub outside_shown: u32,
}

/// What has been checked of a finding. In JSON its keys stand beside the finding's own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Assessment {
    /// Absent without a region.
    pub region_state: Option<RegionState>,
    pub region_score: Option<Score>,
    /// Absent without a case.
    pub reproducer: Option<ReproducerState>,
    pub reproducer_run: Option<ReproducerRun>,
    /// Whether the evidence has a log of the first release, which may tell of other calls.
    pub log_is_shared: bool,
}

/// A finding as it is listed and drafted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Assessed {
    #[serde(flatten)]
    pub finding: Finding,
    #[serde(flatten)]
    pub assessment: Assessment,
}

impl Score {
    pub fn count(&mut self, is_inside: bool, shows: bool) {
        let (runs, shown) = match is_inside {
            true => (&mut self.inside, &mut self.inside_shown),
            false => (&mut self.outside, &mut self.outside_shown),
        };
        *runs += 1;
        *shown += u32::from(shows);
    }

    pub fn state(&self) -> RegionState {
        if self.inside < LEAST_INSIDE {
            RegionState::Untested
        } else if self.is_precise() && is_rare(self.outside_shown, self.outside) {
            RegionState::Tested
        } else {
            RegionState::Inexact
        }
    }

    /// Whether nine in ten of the cases inside misbehaved.
    pub fn is_precise(&self) -> bool {
        self.inside > 0 && is_rare(self.inside.saturating_sub(self.inside_shown), self.inside)
    }
}

fn is_rare(wrong: u32, runs: u32) -> bool {
    u64::from(wrong) * 10 <= u64::from(runs)
}

impl Add for Score {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            inside: self.inside.saturating_add(other.inside),
            inside_shown: self.inside_shown.saturating_add(other.inside_shown),
            outside: self.outside.saturating_add(other.outside),
            outside_shown: self.outside_shown.saturating_add(other.outside_shown),
        }
    }
}

impl Assessed {
    pub fn new(finding: Finding, assessment: Assessment) -> Self {
        Self { finding, assessment }
    }
}

/// With nothing checked.
impl From<Finding> for Assessed {
    fn from(finding: Finding) -> Self {
        let region_state = finding.region.as_ref().map(|_| RegionState::Untested);
        Self::new(finding, Assessment { region_state, ..Assessment::default() })
    }
}

impl Deref for Assessed {
    type Target = Finding;

    fn deref(&self) -> &Finding {
        &self.finding
    }
}
