//! Whether a write into the allocator's padding may be a kernel's way of rounding lengths up.

use npufuzz_corpus::Editor;
use npufuzz_model::{Case, Ending, Hit, Observation, Slot, Tensor};

use super::guards::{named_overruns, overrun_slots};
use super::trial::breaks_no_promise;
use super::{Trial, vary};
use crate::lab::{DeviceError, Lab};

/// The allocator rounds sizes up to this.
const BLOCK_BYTES: u64 = 32;
/// Steps to other unaligned lengths: near and far, so that some leave any short run of bad lengths,
/// and upwards, so that they take the case's path through a kernel.
const CONTROL_STEPS: [i64; 3] = [9, 2, 76];
const CONTROL_AXES: usize = 2;
/// Lengths that an outer axis is cut to. They are odd, so that the total stays as unaligned.
const SHORT_LENGTHS: [i64; 2] = [3, 1];
/// So many elements fill whole blocks in every dtype, and in a mask of bits.
const ALIGNED_ROW: i64 = 256;
const MAX_ALIGNED_BYTES: u64 = 1 << 20;
/// A step along an axis of length 1 multiplies the whole case. Past these bytes, by no more than this.
/// That hides no bug: one that needs the size has a shorter control, and any other shrinks first.
const ANY_CONTROL_BYTES: u64 = 4 << 20;
const MAX_GROWTH: u64 = 4;

/// A kernel may write its last block whole, and then does so at every unaligned length.
pub(super) fn may_explain(lab: &mut Lab<'_>, trial: &Trial<'_>) -> Result<bool, DeviceError> {
    let case = trial.case;
    let Some(slot) = overrun_slots(&trial.observation).next() else {
        let overrun = trial.observation.workspace_overrun.as_ref();
        return Ok(overrun
            .is_some_and(|at| at.last < at.storage_bytes.next_multiple_of(BLOCK_BYTES) as i64));
    };
    let question = (slot.param, case.tensor(slot).map(|tensor| tensor.dtype));
    if lab.notes().lessons.is_hopeless(case, &question) && !trial.options.read_back {
        return Ok(true);
    }
    // A view may be written another way, so the controls are compared with a contiguous call.
    let plain = vary::map_tensors(case, |_, tensor| (tensor.strides, tensor.offset) = (None, 0));
    if plain != *case && is_clean(lab, &plain)? {
        return Ok(true);
    }
    if overruns_when_aligned(lab, trial, slot)? {
        lab.notes().lessons.note(case, &question, true);
        return Ok(false);
    }
    for control in other_lengths(lab, &plain) {
        if is_fair(&control, case, slot) && is_clean(lab, &control)? {
            lab.notes().lessons.note(case, &question, true);
            return Ok(false);
        }
    }
    lab.notes().lessons.note(case, &question, false);
    Ok(true)
}

/// Whether the write goes just as far past a row of whole vectors, which no rounding explains.
fn overruns_when_aligned(
    lab: &mut Lab<'_>,
    trial: &Trial<'_>,
    slot: Slot,
) -> Result<bool, DeviceError> {
    let last = |case: &Case| case.tensor(slot)?.shape.last().copied();
    let excess = |seen: &Observation| {
        let overrun = seen.tensors.iter().find(|seen| seen.slot == slot)?.overrun.as_ref()?;
        Some(overrun.last - overrun.storage_bytes as i64)
    };
    let Some(step) = last(trial.case).map(|row| ALIGNED_ROW - row % ALIGNED_ROW) else {
        return Ok(false);
    };
    let editor = Editor::new(lab.contract(), lab.soc());
    let axes = vary::axes(&editor, trial.case);
    let mut controls =
        axes.iter().filter_map(|(axis, n)| editor.set(trial.case, axis, &(n + step).into()));
    let control = controls.find(|control| {
        last(control).is_some_and(|row| row % ALIGNED_ROW == 0)
            && control.bytes().is_some_and(|bytes| bytes <= MAX_ALIGNED_BYTES)
            && breaks_no_promise(&lab.judge(control))
    });
    let Some(control) = control else { return Ok(false) };
    Ok(excess(&lab.call(&control, &lab.options(&control))?) == excess(&trial.observation))
}

/// The case with one of its longest axes a little longer and odd, or short.
fn other_lengths(lab: &Lab<'_>, case: &Case) -> Vec<Case> {
    let editor = Editor::new(lab.contract(), lab.soc());
    let mut axes = vary::axes(&editor, case);
    axes.truncate(CONTROL_AXES);
    let lengths = axes.iter().flat_map(|(axis, own)| {
        let shorter = SHORT_LENGTHS.into_iter().filter(move |short| short < own);
        let longer = CONTROL_STEPS.map(|step| (own + step) | 1);
        longer.into_iter().chain(shorter).map(move |length| (axis, length))
    });
    let controls = lengths.filter_map(|(axis, length)| editor.set(case, axis, &length.into()));
    let most = case.bytes().unwrap_or(0).saturating_mul(MAX_GROWTH).max(ANY_CONTROL_BYTES);
    let controls = controls.filter(|control| control.bytes().is_some_and(|bytes| bytes <= most));
    controls.filter(|control| breaks_no_promise(&lab.judge(control))).collect()
}

/// Whether `control` is like the hit's case but for lengths, as unaligned, and overruns nothing.
pub(super) fn lifts(lab: &mut Lab<'_>, hit: &Hit, control: &Case) -> Result<bool, DeviceError> {
    let lengthless = |case| vary::map_tensors(case, |_, tensor| tensor.shape.fill(0));
    let overran =
        |slot: &Slot| hit.overruns.iter().any(|(name, _)| *name == control.slot_name(*slot));
    let mut slots = control.tensors().map(|(slot, _)| slot).filter(overran);
    let is_alike = lengthless(&hit.case) == lengthless(control)
        && slots.any(|slot| is_fair(control, &hit.case, slot));
    Ok(is_alike && lab.judge(control).fits && is_clean(lab, control)?)
}

/// A shorter row may take another path through the kernel, but fewer rows of the same length end
/// in the same block.
fn is_fair(control: &Case, case: &Case, slot: Slot) -> bool {
    let Some((new, old)) = control.tensor(slot).zip(case.tensor(slot)) else { return false };
    is_as_unaligned(new, old) && (control.bytes() >= case.bytes() || row(new) == row(old))
}

fn row(tensor: &Tensor) -> i64 {
    tensor.shape.iter().rev().find(|&&length| length > 1).copied().unwrap_or(1)
}

/// A kernel may round a row or the whole tensor, to bytes or to elements of another type. So both
/// counts must lack every factor of two that the case's lack, and one must leave a block open.
fn is_as_unaligned(control: &Tensor, case: &Tensor) -> bool {
    let twos = |it: &Tensor| [row(it).trailing_zeros(), it.numel().unwrap_or(0).trailing_zeros()];
    let block = (BLOCK_BYTES * 8 / u64::from(case.dtype.bits())).ilog2();
    let (new, old) = (twos(control), twos(case));
    let is_odd_somewhere =
        control.shape.iter().zip(&case.shape).any(|(new, old)| new != old && new % 2 == 1);
    !control.is_empty()
        && new[0] <= old[0]
        && new[1] <= old[1]
        && (new[0] < block || is_odd_somewhere)
}

fn is_clean(lab: &mut Lab<'_>, case: &Case) -> Result<bool, DeviceError> {
    let seen = lab.call(case, &lab.options(case))?;
    Ok(seen.ending == Ending::Completed && named_overruns(case, &seen).is_empty())
}
