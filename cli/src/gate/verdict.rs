//! What the gate makes of each finding, and of the run.

use std::fmt;

use npufuzz_coordinator::listing::counted;
use npufuzz_model::{Assessed, Kind, Status};
use serde::Serialize;

#[derive(Serialize)]
pub struct Verdict {
    #[serde(rename = "verdict")]
    pub outcome: Outcome,
    /// Why the gate could not decide.
    pub reason: Option<String>,
    /// The ids of the findings that fail it.
    new: Vec<String>,
    findings: Vec<Judged>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Pass,
    Fail,
    Error,
}

#[derive(Serialize)]
pub(super) struct Judged {
    id: String,
    operator: String,
    kind: Kind,
    pub verdict: Standing,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    New,
    /// The saved state has it open, or is of this very build.
    Known,
    /// It shows on the installation of `--base` too.
    InBase,
    Suspect,
    Dismissed,
    /// This build has not shown it.
    Absent,
}

impl Verdict {
    pub(super) fn new(findings: Vec<Judged>, error: Option<&anyhow::Error>) -> Self {
        let new = findings.iter().filter(|judged| judged.verdict == Standing::New);
        let new = Vec::from_iter(new.map(|judged| judged.id.clone()));
        let outcome = match error {
            Some(_) => Outcome::Error,
            None if new.is_empty() => Outcome::Pass,
            None => Outcome::Fail,
        };
        Self { outcome, reason: error.map(|error| format!("{error:#}")), new, findings }
    }

    /// `None` if the gate did not come to judge the findings.
    pub fn standing(&self, id: &str) -> Option<Standing> {
        self.findings.iter().find(|judged| judged.id == id).map(|judged| judged.verdict)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, ids) = (counted(self.new.len(), "finding"), self.new.join(", "));
        match self.outcome {
            Outcome::Pass => write!(formatter, "The gate passes: nothing is new in this build."),
            Outcome::Fail => {
                write!(formatter, "The gate fails for {count} that the base lacks: {ids}.")
            }
            Outcome::Error => write!(formatter, "The gate could not decide."),
        }
    }
}

/// Each of the run's findings, in their order, against the saved ones.
pub(super) fn compare(saved: &[Assessed], now: &[Assessed], build: &str) -> Vec<Judged> {
    // Whatever more is found on the very build that was saved, the base has it.
    let is_the_base = saved.iter().flat_map(|old| &old.evidence).any(|seen| seen.build.id == build);
    let judge = |finding: &Assessed| {
        let same = |old: &&Assessed| old.id == finding.id || finding.merged.contains(&old.id);
        let was_open = saved.iter().filter(same).any(|old| old.status != Status::Fixed);
        let is_shown = finding.evidence.iter().any(|seen| seen.build.id == build && seen.shown());
        let verdict = match finding.status {
            _ if !is_shown => Standing::Absent,
            Status::Suspect => Standing::Suspect,
            Status::Dismissed => Standing::Dismissed,
            _ if is_the_base || was_open => Standing::Known,
            _ => Standing::New,
        };
        let (id, operator) = (finding.id.clone(), finding.operator.clone());
        Judged { id, operator, kind: finding.kind, verdict }
    };
    now.iter().map(judge).collect()
}
