//! Running a finding's reproducer on an agent: who can, the job, and what came of it.

use serde::{Deserialize, Serialize};

use crate::{Build, Case, Ending, Hit, Reliability, Stage, TriageWork};

crate::named_enum! {
    #[derive(Default)]
    #[non_exhaustive]
    pub enum ReproducerState as "reproducer state" {
        Reproduces = "reproduces",
        /// It did not compile, or did not show the finding.
        Fails = "fails",
        /// An agent with g++ has yet to run it.
        Pending = "pending",
        #[default]
        Unchecked = "unchecked",
    }
}

crate::named_enum! {
    /// What an agent lacks to run a reproducer.
    #[non_exhaustive]
    pub enum MissingTool as "tool" {
        Compiler = "g++",
        Headers = "headers",
        Sanitizer = "mssanitizer",
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ReproducerRun {
    pub state: ReproducerState,
    pub missing: Option<MissingTool>,
    /// Whether it took the case's own bytes in every input, since plain ones did not show it.
    pub exact_contents: bool,
    /// What the program printed, without the library's own lines.
    pub output: String,
    /// How the control's call ended.
    pub control: Option<Ending>,
}

/// A device's build as its agent announces it. The first release sends the build alone.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AnnouncedBuild {
    #[serde(flatten)]
    pub build: Build,
    /// Absent if the agent takes no job that checks a reproducer.
    #[serde(default)]
    pub has_compiler: Option<bool>,
}

impl AnnouncedBuild {
    pub fn new(build: Build, has_compiler: bool) -> Self {
        Self { build, has_compiler: Some(has_compiler) }
    }
}

/// The stages cannot grow, so the check travels as a replay of no runs, with the control as its
/// related hit. Nothing outside this file knows that.
impl TriageWork {
    pub fn reproducer_check(
        finding: String,
        hit: Hit,
        control: Option<Case>,
        reliability: Reliability,
    ) -> Self {
        let related =
            Vec::from_iter(control.map(|case| Hit::new(hit.signature.clone(), case, "", "")));
        let (stage, known_regions) = (Stage::Replay, Vec::new());
        Self { finding, stage, hit, reliability, related, known_regions, runs: 0 }
    }

    pub fn is_reproducer_check(&self) -> bool {
        self.stage == Stage::Replay && self.runs == 0
    }

    pub fn reproducer_control(&self) -> Option<&Case> {
        self.related.first().map(|hit| &hit.case)
    }
}
