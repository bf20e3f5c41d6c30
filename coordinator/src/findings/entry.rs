//! One hit on its way through triage.

use std::sync::{Arc, OnceLock};

use npufuzz_model::{
    Build, Case, Hit, Kind, KnownRegion, Pattern, Reliability, ServedBy, Soc, Stage, Sweep, Trigger,
};
use npufuzz_policy::{Excuse, Known, Mapped, Region, RegionTest, habit_of};
use serde::{Deserialize, Serialize};

use super::known_issues;
use super::reproducers::Check;
use super::suppression::Matcher;
use super::tally::Tally;
use super::ties::Ties;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    pub id: String,
    /// Orders entries by age.
    pub serial: u64,
    /// The smallest so far.
    pub hit: Hit,
    /// The hit before shrinking, which its region must cover too. It is kept until that is mapped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unshrunk: Option<Hit>,
    /// Where it was first seen; a log may not tell.
    pub soc: Option<Soc>,
    pub source: Source,
    /// A hash of the last contract under which it showed.
    pub contract: String,
    /// What triage has still to do.
    pub next: Option<Stage>,
    /// Jobs for `next` that came to nothing.
    pub attempts: u32,
    pub reliability: Reliability,
    pub control: Option<Case>,
    pub needs_history: bool,
    /// Its case passes, and makes the calls after it fail.
    #[serde(default)]
    pub harms_later_calls: bool,
    /// Whether its confirmation was tried on a device that had not hit it.
    pub tried_elsewhere: bool,
    pub trigger: Option<Trigger>,
    /// How the trigger fared on fresh cases.
    #[serde(default)]
    pub test: Option<RegionTest>,
    pub sweep: Option<Sweep>,
    /// Hits of its bucket that came during its triage, and may have another cause.
    pub waiting: Vec<Sighting>,
    /// Not listed: it lies in the bucket of an older entry, and may turn out a variant of that.
    pub provisional: bool,
    #[serde(default)]
    pub ties: Ties,
    /// The root of its finding. This and the next follow from the ties of the operator's entries.
    pub merged_into: Option<String>,
    /// Whether a user's merge or unmerge decides where it is.
    pub placed_by_user: bool,
    /// A user's reason.
    pub dismissed: Option<String>,
    /// Orders an operator's dismissals, so that reopening takes back only the last.
    #[serde(default)]
    pub dismissal_number: u64,
    /// Why it does not stand under a changed contract.
    pub obsolete: Option<String>,
    #[serde(default)]
    pub lapse: Option<Lapse>,
    #[serde(default)]
    pub check: Option<Check>,
    #[serde(skip)]
    pub tally: Tally,
    #[serde(skip)]
    pub derived: Derived,
}

/// How an entry became obsolete.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Lapse {
    /// A hash of the contract under which it does not stand.
    pub contract: String,
    /// Whether that contract says that the call was right, and not only fails to say otherwise.
    pub is_disproved: bool,
}

/// What is worked out when an entry changes, and not each time that it is read.
#[derive(Debug, Clone, Default)]
pub(super) struct Derived {
    /// The habit that would explain it.
    pub habit: Option<&'static Excuse>,
    pub known_issue: Option<&'static str>,
    /// The reason of the first suppression that covers it.
    pub suppressed: Option<Arc<str>>,
    /// Compiled when it is first needed.
    region: Arc<OnceLock<Option<Region>>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Source {
    Device,
    HostOnly,
    /// There is no case to run.
    Log,
    /// It shows beside another SoC or under mssanitizer, which triage does not have.
    Aside,
}

impl Source {
    pub fn is_triaged(self) -> bool {
        matches!(self, Self::Device | Self::HostOnly)
    }
}

/// A sample with all that is needed to open an entry for it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Sighting {
    pub hit: Hit,
    /// The hits that it stands for.
    pub count: u64,
    pub first_case: u64,
    pub build: Build,
    pub served_by: ServedBy,
    pub device: String,
    pub source: Source,
    pub contract: String,
    pub time: u64,
}

impl Entry {
    pub fn new(id: String, serial: u64, hit: Hit, source: Source) -> Self {
        Self {
            id,
            serial,
            hit,
            soc: None,
            source,
            contract: String::new(),
            next: source.is_triaged().then_some(Stage::Confirm),
            attempts: 0,
            reliability: Reliability::default(),
            control: None,
            needs_history: false,
            harms_later_calls: false,
            tried_elsewhere: false,
            trigger: None,
            test: None,
            sweep: None,
            unshrunk: None,
            waiting: Vec::new(),
            provisional: false,
            ties: Ties::default(),
            merged_into: None,
            placed_by_user: false,
            dismissed: None,
            dismissal_number: 0,
            obsolete: None,
            lapse: None,
            check: None,
            tally: Tally::default(),
            derived: Derived::default(),
        }
    }

    pub fn operator(&self) -> &str {
        &self.hit.signature.operator
    }

    pub fn kind(&self) -> Kind {
        self.hit.signature.kind
    }

    pub fn is_doubted(&self) -> bool {
        self.hit.doubt.is_some()
    }

    /// Whether triage ran its case and never saw the hit again.
    pub fn never_repeated(&self) -> bool {
        self.reliability.runs > 0 && self.reliability.hits == 0
    }

    /// Whether its case has shown the hit with no call before or after it.
    pub fn shows_alone(&self) -> bool {
        !self.never_repeated() && !self.needs_history && !self.harms_later_calls
    }

    pub fn advance(&mut self, next: Option<Stage>) {
        (self.next, self.attempts) = (next, 0);
    }

    pub fn known_region(&self) -> Option<KnownRegion> {
        Some(KnownRegion {
            finding: self.id.clone(),
            signature: self.hit.signature.clone(),
            region: self.trigger.as_ref()?.to_string(),
        })
    }

    pub fn set_trigger(&mut self, trigger: Option<Trigger>) {
        (self.trigger, self.test, self.derived.region) = (trigger, None, Arc::default());
    }

    pub fn region(&self) -> Option<&Region> {
        self.derived.region.get_or_init(|| Region::of(self.trigger.as_ref()?)).as_ref()
    }

    /// Those of its region, in elements of its own case.
    pub fn periods(&self) -> impl Iterator<Item = u64> {
        let mut conditions = self.trigger.iter().flat_map(|trigger| &trigger.conditions);
        let has_one = conditions.any(|it| matches!(it.pattern, Pattern::Periodic(_)));
        let region = has_one.then(|| self.region()).flatten();
        region.into_iter().flat_map(|region| region.periods_in(&self.hit.case))
    }

    pub fn is_partly_mapped(&self) -> bool {
        self.trigger.as_ref().is_some_and(|trigger| trigger.partial)
    }

    /// Whether fresh cases have shown that its region makes the other's needless.
    pub fn covers(&self, other: &Self) -> bool {
        let is_shown = self.test.as_ref().is_some_and(|test| test.covers.contains(&other.id))
            || other.test.as_ref().is_some_and(|test| test.covered_by.contains(&self.id));
        is_shown
            && self.test.as_ref().is_some_and(|test| test.score.is_precise())
            && self.region().is_some_and(|it| it.contains(&other.hit, other.soc_or_usual()))
    }

    pub fn known(&self) -> Known<'_> {
        Known { signature: &self.hit.signature, region: self.region(), hit: Some(&self.hit) }
    }

    pub fn mapped(&self) -> Option<Mapped<'_>> {
        let (hit, control) = (&self.hit, self.control.as_ref());
        Some(Mapped { hit, region: self.region()?, control, soc: self.soc_or_usual() })
    }

    pub fn soc_or_usual(&self) -> Soc {
        self.soc.unwrap_or(Soc::Ascend910B)
    }

    /// Whether a contract has shown it to be no bug. One that was stored with no lapse stays so
    /// until it is judged again.
    pub fn is_disproved(&self) -> bool {
        self.obsolete.is_some() && self.lapse.as_ref().is_none_or(|lapse| lapse.is_disproved)
    }

    pub fn derive(&mut self, suppressions: &[Matcher]) {
        self.derived.habit = habit_of(&self.hit);
        self.derived.known_issue = known_issues::address(self);
        self.derived.suppressed = Matcher::first_covering(suppressions, self);
    }
}

pub(super) fn ids<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Vec<String> {
    entries.into_iter().map(|entry| entry.id.clone()).collect()
}
