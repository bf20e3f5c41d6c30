//! A region that is fitted to calls which were made anyway, without a probe of its own.

use npufuzz_contract::Contract;
use npufuzz_corpus::Editor;
use npufuzz_model::{Case, Soc, Trigger};
use npufuzz_policy::Region;

use super::evidence::Evidence;
use super::fit::Fitter;
use crate::triage::full_part;

/// Two calls have too much in common by chance.
pub(crate) const LEAST_SHOWN: usize = 3;
/// Inside a guess, so many calls have shown the hit for each that has behaved.
const SHOWN_PER_BEHAVED: usize = 4;

/// A call, and the ids of the rules that it breaks.
pub(crate) type Made = (Case, Vec<String>);

/// `None` unless some condition sets the calls that showed a hit apart from those that behaved.
pub(crate) fn guess_region<'a>(
    contract: &Contract,
    soc: Soc,
    shown: impl IntoIterator<Item = &'a Made>,
    behaved: impl IntoIterator<Item = &'a Made>,
) -> Option<Region> {
    let mut shown = shown.into_iter();
    let (case, broken) = shown.next()?;
    let full_parts = full_part::wordings(contract, &Editor::new(contract, soc), case, soc).concat();
    let mut evidence = Evidence::new(contract, case, broken, &full_parts, soc);
    shown.for_each(|(case, broken)| evidence.add(case, broken, Some(true)));
    behaved.into_iter().for_each(|(case, broken)| evidence.add(case, broken, Some(false)));
    let evidence = &evidence;
    let fitter =
        Fitter { evidence, control: None, is_noisy: false, setbacks: 0, only_emptiness: None };
    let claims = fitter.best(&[]).claims;
    let [shown, behaved] =
        [&evidence.shown, &evidence.absent].map(|it| evidence.within(it, &claims).count_ones(..));
    if claims.is_empty() || shown < LEAST_SHOWN.max(behaved * SHOWN_PER_BEHAVED) {
        return None;
    }
    let conditions = claims.iter().map(|claim| claim.condition(evidence)).collect();
    let trigger = Trigger { conditions, partial: false };
    tracing::debug!(operator = contract.operator(), region = %trigger, shown, behaved, "guess");
    Region::of(&trigger)
}
