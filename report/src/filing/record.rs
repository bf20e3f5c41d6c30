//! What is remembered of each finding's way to the tracker.

use std::fmt;

use npufuzz_model::Finding;
use serde::{Deserialize, Serialize};

use super::privacy::has_contents;
use crate::{Template, is_memory_safety};

/// Durable storage for [`Filing`]s.
pub trait Journal {
    fn filings(&self) -> Result<Vec<Filing>, String>;
    /// Returns once the state is on disk; a person's choices about the finding stay as they are.
    fn save(&mut self, finding: &str, state: &FilingState) -> Result<(), String>;
    /// Whether a user has ever given calls of the operator with their tensors' contents.
    fn was_given_contents(&self, _operator: &str) -> bool {
        false
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Filing {
    pub finding: String,
    /// A person has released it, past the hold on memory safety and on similar issues.
    pub approved: bool,
    pub template: Template,
    pub state: FilingState,
}

impl Filing {
    /// What holds for a finding as a whole, from the records of its parts. A merge can only tighten
    /// it: one part's hold is the finding's, and one that may be a vulnerability or shows contents
    /// is released only if every part was approved. The record is that of the part which has come
    /// furthest.
    pub fn of<'a>(finding: &Finding, record: impl Fn(&str) -> Option<&'a Self>) -> Self {
        let own = record(&finding.id).cloned().unwrap_or_default();
        let parts = || [&finding.id].into_iter().chain(&finding.merged).map(|id| record(id));
        let furthest = parts().flatten().min_by_key(|part| match &part.state {
            FilingState::Sending { .. } | FilingState::Filed(_) => (0, part.state.sent_at()),
            FilingState::Refused { .. } => (1, None),
            FilingState::Held { .. } => (2, None),
            FilingState::Unfiled => (3, None),
        });
        let is_approved = |part: Option<&Self>| match part {
            Some(part) if part.approved => true,
            Some(Self { state: FilingState::Held { .. }, .. }) => false,
            _ => !is_memory_safety(finding) && !has_contents(finding),
        };
        Self {
            approved: own.approved && parts().all(is_approved),
            template: own.template,
            ..furthest.cloned().unwrap_or(own)
        }
    }
}

/// Times are seconds since the Unix epoch.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "kebab-case")]
pub enum FilingState {
    #[default]
    Unfiled,
    /// This issue already names the operator and the symptom.
    Held {
        url: String,
    },
    Refused {
        reason: String,
    },
    /// Stored before the request leaves, since only the tracker can then say whether it arrived.
    Sending {
        repository: String,
        marker: String,
        at: u64,
    },
    Filed(Filed),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Filed {
    pub repository: String,
    pub number: u64,
    pub url: String,
    pub at: u64,
    /// The builds whose regression has its comment.
    pub commented: Vec<String>,
    /// When a comment left that may not have arrived.
    pub commenting_at: Option<u64>,
}

impl FilingState {
    pub(super) fn sent_at(&self) -> Option<u64> {
        match self {
            Self::Sending { at, .. } | Self::Filed(Filed { at, .. }) => Some(*at),
            _ => None,
        }
    }
}

/// What one round did about one finding.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub finding: String,
    pub step: Step,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "step", content = "detail", rename_all = "kebab-case")]
pub enum Step {
    /// Each of these three holds the address.
    Filed(String),
    AlreadyFiled(String),
    Commented(String),
    /// A dry run, with what it would send.
    WouldSend(String),
    /// Each of these two holds the reason.
    NotFiled(String),
    Failed(String),
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Filed(url) => write!(formatter, "filed as {url}"),
            Self::AlreadyFiled(url) => write!(formatter, "already filed as {url}"),
            Self::Commented(url) => write!(formatter, "regression reported on {url}"),
            Self::WouldSend(what) => write!(formatter, "would send {what}"),
            Self::NotFiled(reason) => write!(formatter, "not filed: {reason}"),
            Self::Failed(reason) => write!(formatter, "failed: {reason}"),
        }
    }
}
