//! The costly oracles, which compare a call's results with those of related calls.

mod batch;
mod broadcast;
mod cache;
mod layout;
mod peer;
mod reference;
mod repeat;
mod results;
mod twin;
mod window;

use std::borrow::Cow;

use npufuzz_contract::Tag;
use npufuzz_model::{CallOptions, Direction, Ending, Hit, Kind, pattern_fraction};

pub(crate) use cache::check as check_cache;
pub(super) use cache::check_like as check_cache_like;
pub(crate) use peer::{contradict, witness};
use results::Subject;
pub(crate) use twin::Lessons;

use super::trial::direction;
use super::{Trial, doubt, vary};
use crate::lab::{DeviceError, Lab, Thoroughness};

/// Poisoning a larger workspace costs more than the call, so only a share of sampled cases get it.
const LARGE_WORKSPACE: u64 = 1 << 20;
const LARGE_WORKSPACE_SHARE: f64 = 0.25;

type Found = Result<Option<Hit>, DeviceError>;

/// For a trial with contents read back, to which no always-on oracle objects.
pub(super) fn check(lab: &mut Lab<'_>, trial: &Trial<'_>, thoroughness: Thoroughness) -> Found {
    if trial.observation.ending != Ending::Completed || !are_promised(lab, trial) {
        return Ok(None);
    }
    let Some(hit) = first_mismatch(lab, trial, thoroughness)? else { return Ok(None) };
    Ok(survives_ordinary_contents(lab, trial, &hit)?.then_some(hit))
}

/// The first call that a sampled [`check`] would make, so that it can be queued ahead.
pub(crate) fn first_related_call(lab: &Lab<'_>, trial: &Trial<'_>) -> Option<CallOptions> {
    let is_checked = trial.observation.ending == Ending::Completed && are_promised(lab, trial);
    is_checked.then(|| other_poison(trial, Thoroughness::Sampled))
}

fn other_poison(trial: &Trial<'_>, thoroughness: Thoroughness) -> CallOptions {
    let is_large = trial.observation.workspace_size > Some(LARGE_WORKSPACE);
    let is_its_turn = pattern_fraction(trial.case.bytes().unwrap_or(0), 2) < LARGE_WORKSPACE_SHARE;
    let poison_workspace = !is_large || is_its_turn || thoroughness == Thoroughness::Everything;
    CallOptions { poison: 1, poison_workspace, ..trial.options }
}

fn are_promised(lab: &Lab<'_>, trial: &Trial<'_>) -> bool {
    let contract = lab.contract();
    let mut written =
        trial.case.tensors().filter(|(slot, _)| direction(contract, *slot) != Direction::In);
    doubt::effects_are_promised(trial)
        && !contract.has_tag(Tag::Random)
        && !written.any(|(_, tensor)| tensor.overlaps_itself())
}

/// A wrong stride reads poison too, and unsteady results fail every relation: hence this order.
fn first_mismatch(lab: &mut Lab<'_>, trial: &Trial<'_>, thoroughness: Thoroughness) -> Found {
    let repoisoned = match &trial.repoisoned {
        Some(seen) if thoroughness == Thoroughness::Sampled => Cow::Borrowed(seen),
        _ => Cow::Owned(lab.call(trial.case, &other_poison(trial, thoroughness))?),
    };
    let Some(subject) = Subject::new(lab, trial, &repoisoned) else { return Ok(None) };
    if let Some(hit) = layout::check(lab, &subject)? {
        return Ok(Some(hit));
    }
    if layout::may_hide_in_nans(trial.case) && subject.mismatch(subject.seen, &repoisoned).is_some()
    {
        return Ok(None);
    }
    if let Some(unsteady) = repeat::check(lab, &subject, &repoisoned, thoroughness)? {
        return Ok(unsteady.hit);
    }
    let found = match broadcast::check(lab, &subject)? {
        None => batch::check(lab, &subject, thoroughness)?,
        found => found,
    };
    let found = found.or_else(|| reference::check(lab, &subject));
    // A rare race may have spoilt both runs of the case alike.
    match found {
        Some(hit) => {
            let unsteady = repeat::check(lab, &subject, &repoisoned, Thoroughness::Everything)?;
            Ok(unsteady.map_or(Some(hit), |unsteady| unsteady.hit))
        }
        None => Ok(None),
    }
}

/// With cancellation, overflow or a narrowing cast, two right results can differ by any amount.
/// So a mismatch counts if it also shows with modest positive contents, or where no arithmetic
/// could explain it.
fn survives_ordinary_contents(
    lab: &mut Lab<'_>,
    trial: &Trial<'_>,
    hit: &Hit,
) -> Result<bool, DeviceError> {
    let ordinary = with_ordinary_contents(trial.case);
    if ordinary == *trial.case || repeat::is_beyond_rounding(hit) || !has_arithmetic(lab, trial)? {
        return Ok(true);
    }
    let again = lab.try_out(&ordinary, trial.options)?;
    if again.observation.ending != Ending::Completed || !are_promised(lab, &again) {
        return Ok(false);
    }
    let found = first_mismatch(lab, &again, Thoroughness::Everything)?;
    Ok(found.is_some_and(|found| found.signature.kind == hit.signature.kind))
}

fn with_ordinary_contents(case: &npufuzz_model::Case) -> npufuzz_model::Case {
    vary::map_tensors(case, |_, tensor| {
        if tensor.dtype.integer_range().is_none() {
            (tensor.values, tensor.range) = (Vec::new(), None);
        }
    })
}

/// Whether results may be sums, or floats narrowed to integers.
fn has_arithmetic(lab: &mut Lab<'_>, trial: &Trial<'_>) -> Result<bool, DeviceError> {
    let Some(subject) = Subject::new(lab, trial, &trial.observation) else { return Ok(true) };
    if subject.is_exact() {
        return Ok(false);
    }
    let narrows = subject.outputs().any(|(_, tensor)| tensor.dtype.is_integer());
    Ok(narrows || !batch::is_pointwise(lab, &subject, trial.case)?)
}

/// Whether hits of this kind come from the oracles behind [`check`].
pub(crate) fn compares_values(kind: Kind) -> bool {
    matches!(kind, Kind::Nondeterministic | Kind::LayoutMismatch | Kind::WrongValue)
}
