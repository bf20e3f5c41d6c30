//! Which of the operator's other regions hold the calls of this one, or lie within it.

use npufuzz_model::{Case, KnownRegion, Soc};
use npufuzz_policy::{Region, RegionTest};

/// Fewer calls in common prove nothing.
const LEAST_SHARED: usize = 3;

/// A call that shows the hit, or has not been made.
pub(super) struct Sample<'a> {
    pub case: &'a Case,
    pub broken: &'a [String],
    pub is_inside: bool,
}

pub(super) fn note(test: &mut RegionTest, samples: &[Sample<'_>], known: &[KnownRegion], soc: Soc) {
    for other in known {
        let Some(region) = Region::parse(&other.region) else { continue };
        let (mut shared, mut only_own, mut only_theirs) = (0, 0, 0);
        for sample in samples {
            match (sample.is_inside, region.holds(sample.case, sample.broken, soc)) {
                (true, true) => shared += 1,
                (true, false) => only_own += 1,
                (false, true) => only_theirs += 1,
                (false, false) => {}
            }
        }
        if shared >= LEAST_SHARED && only_theirs * 10 < shared {
            test.covers.push(other.finding.clone());
        }
        if shared >= LEAST_SHARED && only_own * 10 < shared {
            test.covered_by.push(other.finding.clone());
        }
    }
}
