//! Hits, and the findings that they are folded into.

use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

use crate::{
    Build, Case, Depth, Doubt, Frame, Kind, Number, Overrun, ServedBy, Slot, Soc, StatusClass,
    StraySite, Sweep,
};

crate::named_enum! {
    pub enum Status as "status" {
        New = "new",
        Confirmed = "confirmed",
        Flaky = "flaky",
        Suspect = "suspect",
        Fixed = "fixed",
        Regressed = "regressed",
        Dismissed = "dismissed",
    }
}

crate::named_enum! {
    /// The worst sorts first.
    pub enum Severity as "severity" {
        Critical = "critical",
        High = "high",
        Medium = "medium",
        Low = "low",
    }
}

/// What picks a hit's bucket.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HitSignature {
    pub operator: String,
    pub kind: Kind,
    /// The stable part of the cause: a broken rule, a fault class and kernel, or vendor frames.
    pub cause: String,
}

impl HitSignature {
    /// Whether one bug could give both. Where a cause is only the rule or the tensor that showed
    /// it, the kind alone decides.
    pub fn is_like(&self, other: &Self) -> bool {
        let cause_decides = self.kind.traits().cause_tells_bugs_apart
            || [self, other].into_iter().any(|signature| StraySite::of(signature).is_some());
        self.operator == other.operator
            && self.kind == other.kind
            && (!cause_decides || self.cause == other.cause)
    }
}

/// One oracle's objection to one case.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    pub signature: HitSignature,
    pub severity: Severity,
    pub case: Case,
    /// One phrase each, such as `161002 from the first phase` and `0 from both phases`.
    pub expected: String,
    pub actual: String,
    /// The excuses that stand. A finding stays `suspect` unless triage lifts them all.
    #[serde(default)]
    pub doubt: Option<Doubt>,
    /// The contract's rules that the case breaks.
    #[serde(default)]
    pub broken: Vec<String>,
    /// The status that a call returned, if it failed.
    #[serde(default)]
    pub code: Option<i32>,
    /// CANN's error text.
    #[serde(default)]
    pub message: String,
    #[serde(default)]
    pub frames: Vec<Frame>,
    /// By tensor name, or `workspace`.
    #[serde(default)]
    pub overruns: Vec<(String, Overrun)>,
    /// Calls that the same process must make first, or that it made last.
    #[serde(default)]
    pub history: Vec<Case>,
    /// The calls whose results the case's were compared with.
    #[serde(default)]
    pub compared_with: Vec<Case>,
    #[serde(default)]
    pub mismatch: Option<Mismatch>,
    /// How far the call went, where that was not to a launch.
    #[serde(default)]
    pub stopped_at: Option<Depth>,
}

impl Hit {
    /// With its kind's severity, and no further detail.
    pub fn new(signature: HitSignature, case: Case, expected: &str, actual: &str) -> Self {
        Self {
            severity: signature.kind.severity(),
            signature,
            case,
            expected: expected.to_owned(),
            actual: actual.to_owned(),
            doubt: None,
            broken: Vec::new(),
            code: None,
            message: String::new(),
            frames: Vec::new(),
            overruns: Vec::new(),
            history: Vec::new(),
            compared_with: Vec::new(),
            mismatch: None,
            stopped_at: None,
        }
    }

    /// Whether it objects that the installation has no kernel for the call, whatever its cause.
    pub fn lacks_kernel(&self) -> bool {
        let class = self.code.map(|code| StatusClass::of(code, &self.message));
        self.signature.kind == Kind::ValidRejected && class == Some(StatusClass::Environment)
    }
}

/// The element at which two results differ most.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mismatch {
    pub slot: Slot,
    /// In row-major order; a complex element counts as two.
    pub element: u64,
    pub actual: Number,
    pub expected: Number,
    /// The largest absolute difference that would have passed.
    pub tolerance: f64,
    pub against: Against,
}

/// Where an expected value comes from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Against {
    /// An element of the same output of one of `Hit::compared_with`.
    Call { index: usize, element: u64 },
    /// The same call again, perhaps over another poison.
    Rerun,
    /// A reference, another SoC, or the call with the executor cache off.
    Known,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reliability {
    pub hits: u32,
    pub runs: u32,
}

/// What one build showed of a finding.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub build: Build,
    pub served_by: ServedBy,
    pub hits: u64,
    pub reliability: Reliability,
    /// The end of CANN's log, from a process that made the finding's call and no other.
    #[serde(default)]
    pub log: String,
    /// Whether enough replays on this build were clean to call the finding absent from it.
    #[serde(default)]
    pub clean: bool,
}

/// One cause in one operator, as users see it.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Finding {
    pub id: String,
    pub operator: String,
    pub kind: Kind,
    pub status: Status,
    /// Why the finding is suspect, flaky or dismissed.
    pub reason: Option<String>,
    pub socs: Vec<Soc>,
    pub hits: u64,
    /// The operator's cases up to the first hit.
    pub first_case: u64,
    /// When it fires, as an expression.
    pub region: Option<String>,
    /// The smallest case; a finding from a log has none.
    pub case: Option<Case>,
    /// A neighbour of `case` that behaves.
    pub control: Option<Case>,
    pub severity: Severity,
    pub cause: String,
    /// Whether no real device has shown it.
    pub simulated: bool,
    /// What `case` showed.
    pub hit: Option<Hit>,
    pub evidence: Vec<Evidence>,
    /// Seconds since the Unix epoch.
    pub first_seen: u64,
    pub last_seen: u64,
    /// Further ways to set off the same cause, each shrunk, and what they showed.
    #[serde(default)]
    pub variants: Vec<Hit>,
    /// The ids of the findings that were merged into this one.
    #[serde(default)]
    pub merged: Vec<String>,
    /// What it shares with findings of other operators: a doubt, or a lax rule.
    #[serde(default)]
    pub group: Option<String>,
    #[serde(default)]
    pub sweep: Option<Sweep>,
    /// The address of the public report, if it is a known issue.
    #[serde(default)]
    pub known_issue: Option<String>,
    /// Whether it was seen by first-phase calls alone, with nothing launched.
    #[serde(default)]
    pub host_only: bool,
}

impl Finding {
    /// Whether it has shown only where the operator's kernels run on the vector core model.
    pub fn is_from_model(&self) -> bool {
        let mut shown = self.evidence.iter().filter(|evidence| evidence.shown());
        self.simulated && !self.host_only && shown.any(|seen| seen.served_by.is_on_the_model())
    }

    /// A real build on which a simulated finding does not show.
    pub fn clean_hardware(&self) -> Option<&Build> {
        let clean = self.evidence.iter().filter(|evidence| self.simulated && evidence.clean);
        clean.map(|evidence| &evidence.build).rfind(|build| !build.simulated)
    }
}

/// The fields, and the key `model`, which follows from them.
impl Serialize for Finding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        macro_rules! with_fields {
            ($($field:ident)*) => {{
                // The pattern does not compile unless it names every field.
                let Self { $($field),* } = self;
                let length = [$(stringify!($field)),*].len() + 1;
                let mut fields = serializer.serialize_struct("Finding", length)?;
                $(fields.serialize_field(stringify!($field), $field)?;)*
                fields
            }};
        }
        let mut fields = with_fields!(
            id operator kind status reason socs hits first_case region case control severity cause
            simulated hit evidence first_seen last_seen variants merged group sweep known_issue
            host_only
        );
        fields.serialize_field("model", &self.is_from_model())?;
        fields.end()
    }
}

impl Evidence {
    /// Whether the build has the finding, by a fuzzed case or by a replay.
    pub fn shown(&self) -> bool {
        self.hits > 0 || self.reliability.hits > 0
    }
}
