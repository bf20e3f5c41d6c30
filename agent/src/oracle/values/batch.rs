//! A batch against its slices, and a periodic input against its period.
//!
//! Both cut the call along an axis, or into single elements, and run the slices again at other
//! positions in a call of a round length. A bug in a tail, a tile or a core's share then falls on
//! other slices, or on none.

use npufuzz_model::{Case, Direction, Kind, Observation, Slot, Tensor, pattern_fraction};
use npufuzz_policy::Fact;

use super::results::{self, Deviation, Subject, contents};
use super::twin::{self, Relation};
use super::window::{Cut, MAX_SPELT_OUT, Window};
use super::{Found, Results};
use crate::lab::{DeviceError, Lab, Thoroughness};
use crate::oracle::Objection;
use crate::oracle::trial::direction;

/// So many elements fill whole vectors in any dtype of 32 bits or more, and whole blocks in all.
const ROUND_LENGTH: usize = 64;
/// Odd, so that a slice moves within its block.
const SHIFT: usize = 3;
/// A window may hold this many elements of a tensor, however small the case is.
const CHEAP_ELEMENTS: usize = 1 << 14;

pub(in crate::oracle) fn check(lab: &mut Lab<'_>, results: &Results<'_>) -> Found {
    check_subject(lab, &results.subject, results.thoroughness)
}

pub(super) fn check_subject(
    lab: &mut Lab<'_>,
    subject: &Subject<'_>,
    thoroughness: Thoroughness,
) -> Found {
    let mut cuts = cuts(lab, subject);
    if thoroughness != Thoroughness::Everything {
        cuts.retain(|cut| !lab.notes().lessons.is_hopeless(subject.case, cut));
        // The first covers every element where it applies; one other takes its turn.
        if cuts.len() > 2 {
            let turn = pattern_fraction(subject.case.bytes().unwrap_or(0), 0);
            let chosen = 1 + (turn * (cuts.len() - 1) as f64) as usize;
            cuts.swap(1, chosen);
            cuts.truncate(2);
        }
    }
    for cut in cuts {
        if let Some(objection) = check_cut(lab, subject, &cut)? {
            return Ok(Some(objection));
        }
    }
    Ok(None)
}

/// Whether small calls like `case` compute each element by itself.
pub(super) fn is_pointwise(
    lab: &mut Lab<'_>,
    subject: &Subject<'_>,
    case: &Case,
) -> Result<bool, DeviceError> {
    let Some((output, _)) = subject.outputs().next() else { return Ok(false) };
    match elements(lab, case, output) {
        Some(cut) => twin::holds(lab, subject, case, &cut),
        None => Ok(false),
    }
}

fn check_cut(lab: &mut Lab<'_>, subject: &Subject<'_>, cut: &Cut) -> Found {
    let Some(window) = covering(lab, subject.case, cut) else { return Ok(None) };
    let Some((_, seen)) = run(lab, subject.case, cut, window)? else { return Ok(None) };
    let period = cut.period(lab.contract(), subject.case);
    let Some(mismatch) = mismatch(subject, cut, window, &seen, period) else {
        lab.notes().lessons.note(subject.case, cut, true);
        return Ok(None);
    };
    let holds = twin::holds(lab, subject, subject.case, cut)?;
    lab.notes().lessons.note(subject.case, cut, holds);
    if !holds && !is_stated(lab, subject.case, cut) {
        return Ok(None);
    }
    let Some(vote) = outvote(lab, subject, cut, &mismatch)? else { return Ok(None) };
    let like = match cut.axes.iter().find(|(slot, _)| *slot == mismatch.slot) {
        Some((_, Some(axis))) => format!("for the same slices along axis {axis} in another call"),
        _ => "for the same elements in another call".to_owned(),
    };
    let fact = Fact::Mismatch { is_relation_refuted: !holds };
    let hit = subject.hit(Kind::WrongValue, "position", &like, &vote.deviation);
    Ok(Some(Objection { fact, ..results::against_call(hit, &vote.call, vote.element) }))
}

/// How the case deviates from a call that holds one of its slices alone.
struct Vote {
    deviation: Deviation,
    call: Case,
    /// Where that call's output has the expected value.
    element: usize,
}

/// A mismatch does not say which call is wrong. Two more calls, of a round and an odd length, start
/// with the slice in question: the case is wrong if they agree with each other and not with it.
fn outvote(
    lab: &mut Lab<'_>,
    subject: &Subject<'_>,
    cut: &Cut,
    mismatch: &Deviation,
) -> Result<Option<Vote>, DeviceError> {
    let (case, slot) = (subject.case, mismatch.slot);
    let Some((geometry, tensor)) = cut.geometry(case, slot).zip(case.tensor(slot)) else {
        return Ok(None);
    };
    let inner = geometry.inner * (tensor.dtype.bits() / tensor.dtype.component().bits()) as usize;
    let length = affordable(case, cut).min(ROUND_LENGTH);
    for element in [mismatch.difference.last, mismatch.difference.first] {
        let start = (element / inner % geometry.length) as i64;
        let alone = Window { start, length, step: 0 };
        let leading = Window { start, length: length + length.min(SHIFT), step: 1 };
        let mut votes = Vec::new();
        for window in [alone, leading] {
            let Some((call, seen)) = run(lab, case, cut, window)? else { return Ok(None) };
            let first_slice = Window { step: 0, ..window };
            votes.extend(
                overlaid(subject, cut, first_slice, &seen, slot, None).map(|all| (call, all)),
            );
        }
        if let ([(call, first), (_, second)], Some(own)) =
            (&votes[..], contents(subject.seen, slot))
            && subject.difference(slot, first, second).is_none()
            && subject.difference(slot, own, second).is_some()
            && let Some(difference) = subject.difference(slot, own, first)
        {
            let block = difference.first / inner / geometry.length;
            let element = block * length * inner + difference.first % inner;
            return Ok(Some(Vote {
                deviation: Deviation { slot, difference },
                call: call.clone(),
                element,
            }));
        }
    }
    Ok(None)
}

impl Relation for Cut {
    /// Half the slices at other positions show an operator that looks at positions or neighbours;
    /// one slice over and over shows one that looks at a sum or a maximum; all slices, one that treats
    /// only some of them otherwise.
    fn agrees(&self, lab: &mut Lab<'_>, twin: &Subject<'_>) -> Result<Option<bool>, DeviceError> {
        let Some(count) = self.length(twin.case).filter(|&count| count >= 8) else {
            return Ok(None);
        };
        let length = (count / 2).clamp(1, 2 * ROUND_LENGTH);
        let windows = [(count * 3 / 8 + 1, 1), (1, 0), (count - 2, 0)];
        for (start, step) in windows {
            let window = Window { start: start as i64, length, step };
            let Some((_, seen)) = run(lab, twin.case, self, window)? else { return Ok(None) };
            let is_same = twin.outputs().all(|(slot, tensor)| {
                let pair = self.geometry(twin.case, slot).zip(contents(twin.seen, slot));
                let Some((geometry, whole)) = pair.filter(|_| tensor.dtype.bits() >= 8) else {
                    return true;
                };
                let own = window.gather(whole, geometry, tensor.dtype.bits() as usize / 8);
                contents(&seen, slot).is_some_and(|part| twin::is_tight(tensor.dtype, &own, part))
            });
            if !is_same {
                return Ok(Some(false));
            }
        }
        let Some(window) = covering(lab, twin.case, self) else { return Ok(None) };
        let period = self.period(lab.contract(), twin.case);
        let seen = run(lab, twin.case, self, window)?;
        Ok(seen.map(|(_, seen)| mismatch(twin, self, window, &seen, period).is_none()))
    }

    fn axis_length(&self, case: &Case) -> Option<i64> {
        let &(slot, axis) = self.axes.first()?;
        let shape = &case.tensor(slot)?.shape;
        axis.map_or_else(|| shape.iter().max().copied(), |axis| shape.get(axis).copied())
    }
}

fn run(
    lab: &mut Lab<'_>,
    case: &Case,
    cut: &Cut,
    window: Window,
) -> Result<Option<(Case, Observation)>, DeviceError> {
    let Some(part) = cut.take(lab.contract(), case, window) else { return Ok(None) };
    Ok(results::run(lab, &part)?.map(|seen| (part, seen)))
}

fn mismatch(
    subject: &Subject<'_>,
    cut: &Cut,
    window: Window,
    seen: &Observation,
    period: Option<usize>,
) -> Option<Deviation> {
    subject.outputs().find_map(|(slot, tensor)| {
        let width = Some(tensor.dtype.bits() as usize / 8).filter(|&width| width > 0)?;
        let (whole, part) = (contents(subject.seen, slot)?, contents(seen, slot)?);
        if window.repeats(whole, part, cut.geometry(subject.case, slot)?, width, period) {
            subject.count_comparison();
            return None;
        }
        let expected = overlaid(subject, cut, window, seen, slot, period)?;
        let difference = subject.difference(slot, contents(subject.seen, slot)?, &expected)?;
        Some(Deviation { slot, difference })
    })
}

fn overlaid(
    subject: &Subject<'_>,
    cut: &Cut,
    window: Window,
    seen: &Observation,
    slot: Slot,
    period: Option<usize>,
) -> Option<Vec<u8>> {
    let width = Some(subject.case.tensor(slot)?.dtype.bits() as usize / 8).filter(|&n| n > 0)?;
    let (whole, part) = (contents(subject.seen, slot)?, contents(seen, slot)?);
    Some(window.overlay(whole, part, cut.geometry(subject.case, slot)?, width, period))
}

/// All slices, or one period of them, with some to spare at both ends. If that is too large, the
/// last ones.
fn covering(lab: &Lab<'_>, case: &Case, cut: &Cut) -> Option<Window> {
    let (count, most) = (cut.length(case)?, affordable(case, cut));
    let needed = cut.period(lab.contract(), case).unwrap_or(count);
    let round = [ROUND_LENGTH, 8].map(|unit| (needed + SHIFT + 1).next_multiple_of(unit));
    Some(match round.into_iter().find(|&length| length <= most) {
        Some(length) => Window { start: -(SHIFT as i64), length, step: 1 },
        None => {
            let length = most.min(needed + 2);
            let spare = usize::from(length > 1);
            Window { start: (count + spare) as i64 - length as i64, length, step: 1 }
        }
    })
}

/// The most slices that a window may hold.
fn affordable(case: &Case, cut: &Cut) -> usize {
    let each = cut.geometries(case).map(|geometry| {
        let slice = (geometry.outer * geometry.inner).max(1);
        let most = (2 * geometry.length).max(CHEAP_ELEMENTS / slice);
        // With room for the longer of the two voting calls.
        if geometry.outer == 1 { most } else { most.min(MAX_SPELT_OUT as usize / 2 / slice) }
    });
    each.min().unwrap_or(1).max(1)
}

/// The ways to cut the call that are worth a try: those that the contract states, or else along
/// each axis of an output.
fn cuts(lab: &Lab<'_>, subject: &Subject<'_>) -> Vec<Cut> {
    let case = subject.case;
    let relations = lab.contract().spec.relations.clone().unwrap_or_default();
    let largest = subject.outputs().max_by_key(|(_, tensor)| tensor.numel());
    let mut cuts = Vec::from_iter(stated_batch(lab, case));
    // In a list, a bug may lie in the members past some count.
    for (output, tensor) in largest.into_iter().chain(subject.outputs().last()) {
        let whole = elements(lab, case, output).filter(|_| relations.pointwise != Some(false));
        let axes = (0..tensor.rank()).filter(|_| tensor.rank() > 1 || whole.is_none());
        let along: Vec<_> = axes.filter_map(|axis| along(lab, case, tensor, axis)).collect();
        for cut in whole.into_iter().chain(along) {
            if !cuts.contains(&cut) {
                cuts.push(cut);
            }
        }
    }
    cuts
}

fn is_stated(lab: &Lab<'_>, case: &Case, cut: &Cut) -> bool {
    let pointwise = lab.contract().spec.relations.as_ref().and_then(|all| all.pointwise);
    pointwise == Some(true) && cut.axes.iter().all(|(_, axis)| axis.is_none())
        || stated_batch(lab, case).as_ref() == Some(cut)
}

fn stated_batch(lab: &Lab<'_>, case: &Case) -> Option<Cut> {
    let (contract, mut axes) = (lab.contract(), Vec::new());
    let (stated, scope) =
        (&contract.spec.relations.as_ref()?.batch_axes, contract.scope(case, lab.soc()));
    for (slot, tensor) in case.tensors() {
        let Some(axis) = stated.get(&contract.signature.params[slot.param].name) else { continue };
        let axis = axis.eval(&scope.at_member(slot.member.unwrap_or(0))).ok()?;
        if !axis.is_null() {
            let axis = axis.int().ok()?.checked_rem_euclid(tensor.rank() as i64)?;
            axes.push((slot, Some(axis as usize)));
        }
    }
    checked(lab, case, Cut { axes })
}

/// Every tensor of the output's shape, element by element. Others must be single elements, or
/// belong to other members of a list.
fn elements(lab: &Lab<'_>, case: &Case, output: Slot) -> Option<Cut> {
    let shape = &case.tensor(output)?.shape;
    let is_apart = |slot: Slot, tensor: &Tensor| {
        tensor.numel() == Some(1) || output.member.is_some() && slot.member.is_some()
    };
    let (same, other): (Vec<_>, Vec<_>) =
        case.tensors().partition(|(_, tensor)| tensor.shape == *shape);
    let axes = same.into_iter().map(|(slot, _)| (slot, None)).collect();
    checked(lab, case, Cut { axes })
        .filter(|_| other.into_iter().all(|(slot, tensor)| is_apart(slot, tensor)))
}

/// In each tensor, the axis of the same length that lines up with the output's from the end or
/// from the start, or else its only such axis.
fn along(lab: &Lab<'_>, case: &Case, output: &Tensor, axis: usize) -> Option<Cut> {
    let length = output.shape[axis];
    let axes = case.tensors().filter_map(|(slot, tensor)| {
        let fits = |at: &usize| tensor.shape.get(*at) == Some(&length);
        let from_end = (tensor.rank() + axis).checked_sub(output.rank());
        let mut all = (0..tensor.rank()).filter(fits);
        let only = all.next().filter(|_| all.next().is_none() && tensor.rank() != output.rank());
        Some((slot, Some(from_end.filter(fits).or(Some(axis).filter(fits)).or(only)?)))
    });
    checked(lab, case, Cut { axes: axes.collect() })
}

/// A cut needs several slices, and an input among its tensors.
fn checked(lab: &Lab<'_>, case: &Case, cut: Cut) -> Option<Cut> {
    let has_input =
        cut.axes.iter().any(|(slot, _)| direction(lab.contract(), *slot) != Direction::Out);
    let is_filled = cut.geometries(case).all(|geometry| geometry.outer * geometry.inner > 0);
    (has_input && is_filled && cut.length(case)? > 1).then_some(cut)
}
