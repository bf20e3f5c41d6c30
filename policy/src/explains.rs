//! Whether a finding explains a hit.

use npufuzz_model::{Hit, HitSignature, Soc, StraySite};

use crate::{Harm, Region, excuses_of, habit_of};

/// A finding, or one variant of it.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub signature: &'a HitSignature,
    pub region: Option<&'a Region>,
    /// What its own case showed. An agent is not sent that, so its answer only sorts hits into
    /// batches, and the coordinator asks again.
    pub hit: Option<&'a Hit>,
}

pub fn explains(known: &Known<'_>, hit: &Hit, soc: Soc) -> bool {
    let lies_inside = || {
        known.hit.map_or_else(|| known.signature.is_like(&hit.signature), |own| own.is_like(hit))
            && known.region.is_some_and(|region| region.contains(hit, soc))
    };
    match known.hit {
        Some(own) => (lies_inside() || read_whole_vectors(own, hit)) && may_stand_for(own, hit),
        None => lies_inside(),
    }
}

/// Whether nothing is lost if `hit` is counted for `own`. It must not vanish into what may be
/// innocent or does less harm, nor an allowed call into what takes a forbidden one.
pub fn may_stand_for(own: &Hit, hit: &Hit) -> bool {
    let does_harm = Harm::of(hit).is_some_and(|harm| harm != Harm::None);
    own.signature.operator == hit.signature.operator
        && own.lacks_kernel() == hit.lacks_kernel()
        && (hit.doubt.is_some() || own.doubt.is_none())
        && own.severity <= hit.severity
        && (own.broken.is_empty() || !hit.broken.is_empty())
        && !(does_harm && habit_of(own).is_some() && habit_of(hit).is_none())
}

/// A kernel that loads whole vectors reads a little too far at many lines.
fn read_whole_vectors(own: &Hit, hit: &Hit) -> bool {
    let sites = [own, hit].map(|hit| {
        StraySite::of(&hit.signature).filter(|_| excuses_of(hit).iter().any(|it| it.is_harmless()))
    });
    matches!(sites, [Some(own), Some(other)] if own.is_like(other))
}
