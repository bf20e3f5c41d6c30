//! One hit on its way through triage, and the counts of the hits like it.

use npufuzz_contract::{Expr, Scope};
use npufuzz_model::{
    Build, Case, Evidence, Hit, Kind, KnownRegion, Reliability, ServedBy, Soc, Stage, Sweep,
    Trigger,
};
use serde::{Deserialize, Serialize};

use super::life_cycle::{Lineage, proofs};

/// The cause of an entry whose case passes, and makes the calls after it fail.
pub(super) const HARMS_LATER_CALLS: &str = "later calls fail";
const MAX_EVIDENCE: usize = 32;
const MAX_DEVICES: usize = 2;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    pub id: String,
    /// Orders entries by age.
    pub serial: u64,
    /// The smallest so far.
    pub hit: Hit,
    /// Where it was first seen; a log may not tell.
    pub soc: Option<Soc>,
    pub source: Source,
    /// The hash of the contract that judged it.
    pub contract: String,
    /// What triage has still to do.
    pub next: Option<Stage>,
    /// Jobs for `next` that came to nothing.
    pub attempts: u32,
    pub reliability: Reliability,
    pub control: Option<Case>,
    pub needs_history: bool,
    /// Whether its confirmation was tried on a device that had not hit it.
    pub tried_elsewhere: bool,
    pub trigger: Option<Trigger>,
    pub sweep: Option<Sweep>,
    /// Hits of its bucket that came during its triage, and may have another cause.
    pub waiting: Vec<Sighting>,
    /// Not listed: it lies in the bucket of an older entry, and may turn out a variant of that.
    pub provisional: bool,
    pub merged_into: Option<String>,
    /// A user merged or unmerged it, which triage does not undo.
    pub placed_by_user: bool,
    pub dismissed: Option<String>,
    /// Why a changed contract no longer objects to it.
    pub obsolete: Option<String>,
    #[serde(skip)]
    pub tally: Tally,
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

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Tally {
    pub hits: u64,
    /// The hits that were counted here for want of triage, although outside every region.
    pub unexplained: u64,
    pub first_case: u64,
    pub first_seen: u64,
    pub last_seen: u64,
    /// The first devices that hit it.
    pub devices: Vec<String>,
    pub evidence: Vec<Evidence>,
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
            tried_elsewhere: false,
            trigger: None,
            sweep: None,
            waiting: Vec::new(),
            provisional: false,
            merged_into: None,
            placed_by_user: false,
            dismissed: None,
            obsolete: None,
            tally: Tally::default(),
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
        !self.never_repeated()
            && !self.needs_history
            && self.hit.signature.cause != HARMS_LATER_CALLS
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

    /// Whether the trigger holds for a hit's case.
    pub fn contains(&self, hit: &Hit) -> bool {
        let expr = self.trigger.as_ref().and_then(|trigger| Expr::parse(&trigger.to_string()).ok());
        expr.is_some_and(|expr| holds(&expr, hit, self.soc))
    }
}

pub(super) fn holds(expr: &Expr, hit: &Hit, soc: Option<Soc>) -> bool {
    let scope = Scope::new(&hit.case, soc.unwrap_or(Soc::Ascend910B));
    expr.holds(&scope.with_broken(&hit.broken))
}

impl Tally {
    pub fn count(&mut self, sighting: &Sighting) {
        if self.evidence.is_empty() {
            (self.first_case, self.first_seen) = (sighting.first_case, sighting.time);
        } else if sighting.count > 0 && self.evidence[0].build.id == sighting.build.id {
            // Results come in any order.
            self.first_case = self.first_case.min(sighting.first_case);
        }
        self.hits += sighting.count;
        self.last_seen = self.last_seen.max(sighting.time);
        if self.devices.len() < MAX_DEVICES && !self.devices.contains(&sighting.device) {
            self.devices.push(sighting.device.clone());
        }
        let evidence = self.evidence_for(&sighting.build, &sighting.served_by);
        evidence.hits = (evidence.hits + sighting.count).max(1);
    }

    pub fn evidence_for(&mut self, build: &Build, served_by: &ServedBy) -> &mut Evidence {
        let known = self.evidence.iter().position(|evidence| evidence.build.id == build.id);
        let position = known.unwrap_or_else(|| {
            self.make_room();
            self.evidence.push(Evidence {
                build: build.clone(),
                served_by: served_by.clone(),
                hits: 0,
                reliability: Reliability::default(),
                log: String::new(),
                clean: false,
            });
            self.evidence.len() - 1
        });
        &mut self.evidence[position]
    }

    /// Forgets the oldest build that says the same as the one before it in its lineage, so that the
    /// builds that first showed, fixed or brought back the finding stay.
    fn make_room(&mut self) {
        if self.evidence.len() < MAX_EVIDENCE {
            return;
        }
        let says =
            |e: &Evidence| (e.shown(), e.clean, !e.build.simulated && e.reliability.hits > 0);
        let successors = self.evidence.iter().enumerate().filter_map(|(position, this)| {
            let mut earlier = self.evidence[..position].iter();
            let before = earlier.rfind(|other| Lineage::of(other) == Lineage::of(this))?;
            Some((says(before) != says(this), position))
        });
        let position = successors.min().map_or(1, |(_, position)| position);
        self.evidence.remove(position);
    }

    pub fn began_simulated(&self) -> bool {
        self.evidence.first().is_some_and(|first| first.build.simulated)
    }

    /// For when a simulated build changes the case: what devices did with another says nothing of it.
    pub fn forget_hardware_replays(&mut self) {
        if self.began_simulated() {
            for real in self.evidence.iter_mut().filter(|evidence| !evidence.build.simulated) {
                (real.reliability, real.clean) = (Reliability::default(), false);
                real.log.clear();
            }
        }
    }

    pub fn shown_on_hardware(&self) -> bool {
        proofs(&self.evidence).any(|evidence| !evidence.build.simulated)
    }

    pub fn shown_on(&self, build: &Build) -> bool {
        proofs(&self.evidence).any(|evidence| evidence.build.id == build.id)
    }
}
