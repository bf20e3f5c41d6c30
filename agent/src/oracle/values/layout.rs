//! Views against contiguous tensors with the same elements.

use npufuzz_model::{Case, Kind, Tensor};

use super::{Found, Results, batch, broadcast, results};
use crate::lab::{Lab, Thoroughness};

pub(in crate::oracle) fn check(lab: &mut Lab<'_>, Results { subject, .. }: &Results<'_>) -> Found {
    let Some(plain) = contiguous(subject.case) else { return Ok(None) };
    let Some(expected) = results::run(lab, &plain)? else { return Ok(None) };
    let Some(mismatch) = subject.mismatch(subject.seen, &expected) else { return Ok(None) };
    let related = subject.standing_for(&plain, &expected);
    // The contiguous call may be the wrong one, or the case may be wrong only now and then.
    if !results::is_steady(lab, &related)?
        || batch::check_subject(lab, &related, Thoroughness::Everything)?.is_some()
    {
        return Ok(None);
    }
    for _ in 0..3 {
        let again = results::run(lab, subject.case)?;
        if again.is_none_or(|again| subject.mismatch(&again, &expected).is_none()) {
            return Ok(None);
        }
    }
    let hit = subject.hit(Kind::LayoutMismatch, "view", "with contiguous tensors", &mismatch);
    Ok(Some(results::against_call(hit, &plain, mismatch.difference.first)))
}

/// The first poison reads as NaN, so a view of NaNs that is read in the wrong place still gives the
/// right results under it. Other contents will name that bug for what it is.
pub(super) fn may_hide_in_nans(case: &Case) -> bool {
    let has_nan = |view: &Tensor| view.values.iter().any(|value| value.as_f64().is_nan());
    case.tensors().any(|(_, view)| is_view(view) && has_nan(view))
}

fn is_view(tensor: &Tensor) -> bool {
    !tensor.is_contiguous() || tensor.offset != 0
}

/// `None` if the case has no view, or one that cannot be spelt out.
fn contiguous(case: &Case) -> Option<Case> {
    let mut plain = None;
    for (slot, view) in case.tensors().filter(|(_, view)| is_view(view)) {
        *plain.get_or_insert_with(|| case.clone()).tensor_mut(slot)? = copy_of(view)?;
    }
    plain
}

fn copy_of(view: &Tensor) -> Option<Tensor> {
    if !view.has_known_layout() {
        return None;
    }
    let mut copy = Tensor { strides: None, offset: 0, ..view.clone() };
    if !view.overlaps_itself() {
        return Some(copy);
    }
    for (length, stride) in copy.shape.iter_mut().zip(view.effective_strides()) {
        if stride == 0 {
            *length = 1;
        }
    }
    // Elements that overlap otherwise than by expansion depend on the order of filling.
    let distinct = Tensor { strides: view.strides.clone(), ..copy.clone() };
    broadcast::expanded(&copy, &view.shape).filter(|_| !distinct.overlaps_itself())
}
