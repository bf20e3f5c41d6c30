//! The regions of an operator's known findings.

use std::time::Duration;

use npufuzz_contract::Judgement;
use npufuzz_model::{Case, Hit, Kind, KnownRegion};
use npufuzz_policy::{Known, Region, explains};

use crate::lab::Lab;

/// Samples of regions where the process ends get one part in so many of an operator's time.
const SAMPLING_DIVISOR: u32 = 50;
/// What a sample is taken to cost at least.
pub(super) const LEAST_COST: Duration = Duration::from_millis(20);

pub(crate) struct Regions<'a>(Vec<(&'a KnownRegion, Region)>);

pub(super) fn may_sample(spent_in_regions: Duration, spent: Duration) -> bool {
    (spent_in_regions + LEAST_COST) * SAMPLING_DIVISOR <= spent
}

impl<'a> Regions<'a> {
    /// A region that this release cannot read is left out: its cases then run as any other.
    pub fn new(known: &'a [KnownRegion]) -> Self {
        Self(
            known.iter().filter_map(|known| Some((known, Region::parse(&known.region)?))).collect(),
        )
    }

    /// Only such regions are skipped. Elsewhere the process lives on, and the case may show more.
    pub fn ends_process(&self, lab: &Lab<'_>, case: &Case, judgement: &Judgement) -> bool {
        self.shows(lab, case, judgement, Kind::ends_process)
    }

    /// Whether the costly oracles would prove a known bug again, which takes dozens of calls.
    pub fn has_known_values(&self, lab: &Lab<'_>, case: &Case, judgement: &Judgement) -> bool {
        self.shows(lab, case, judgement, |kind| kind.traits().compares_values)
    }

    fn shows(
        &self,
        lab: &Lab<'_>,
        case: &Case,
        judgement: &Judgement,
        is_wanted: impl Fn(Kind) -> bool,
    ) -> bool {
        let mut wanted =
            self.0.iter().filter(|(known, _)| is_wanted(known.signature.kind)).peekable();
        if wanted.peek().is_none() {
            return false;
        }
        let broken = judgement.broken_ids();
        wanted.any(|(_, region)| region.holds(case, &broken, lab.soc()))
    }

    pub fn has_hang(&self) -> bool {
        self.0.iter().any(|(known, _)| known.signature.kind == Kind::Hang)
    }

    /// The id of the finding that explains the hit.
    pub fn finding_of(&self, lab: &Lab<'_>, hit: &Hit) -> Option<&'a str> {
        let explaining = self.0.iter().find(|(known, region)| {
            let known = Known { signature: &known.signature, region: Some(region), hit: None };
            explains(&known, hit, lab.soc())
        });
        explaining.map(|(known, _)| known.finding.as_str())
    }
}
