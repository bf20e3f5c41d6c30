//! Writes outside the outputs: into guard zones, and into inputs.

use npufuzz_contract::Origin;
use npufuzz_corpus::Editor;
use npufuzz_model::{
    Case, Direction, Doubt, Ending, Hit, Kind, Observation, Overrun, Severity, Slot, Soc, Tensor,
};

use super::trial::{direction, marked_element, with_facets};
use super::{Trial, doubt, vary};
use crate::lab::{DeviceError, Lab};

/// The allocator rounds sizes up to this.
const BLOCK_BYTES: u64 = 32;
/// Steps to other unaligned lengths: near and far, so that some leave any short run of bad lengths,
/// and upwards, so that they take the case's path through a kernel.
const CONTROL_STEPS: [i64; 3] = [9, 2, 76];
const CONTROL_AXES: usize = 2;
/// So many elements fill whole blocks in every dtype, and in a mask of bits.
const ALIGNED_ROW: i64 = 256;
const MAX_ALIGNED_BYTES: u64 = 1 << 20;

pub(super) fn overrun(lab: &mut Lab<'_>, trial: &Trial<'_>) -> Result<Option<Hit>, DeviceError> {
    let overruns = named_overruns(trial.case, &trial.observation);
    if overruns.is_empty() {
        return Ok(None);
    }
    let cause =
        if overrun_slots(&trial.observation).next().is_some() { "tensor" } else { "workspace" };
    let mut hit = Hit {
        actual: describe_all(&overruns),
        overruns,
        ..trial.hit(Kind::OutOfBoundsWrite, cause, "no write outside the outputs and the workspace")
    };
    if !passes_padding(&trial.observation, lab.soc()) {
        hit.severity = Severity::Medium;
        if may_be_habit(lab, trial)? {
            (hit.signature.cause, hit.doubt) = ("padding".to_owned(), Some(Doubt::Padding));
            hit.severity = Severity::Low;
        }
    }
    Ok(Some(hit))
}

pub(super) fn named_overruns(case: &Case, observation: &Observation) -> Vec<(String, Overrun)> {
    let tensors = observation.tensors.iter();
    let tensors =
        tensors.filter_map(|seen| Some((case.slot_name(seen.slot), seen.overrun.clone()?)));
    let workspace = observation.workspace_overrun.clone();
    tensors.chain(workspace.map(|overrun| ("workspace".to_owned(), overrun))).collect()
}

fn overrun_slots(observation: &Observation) -> impl Iterator<Item = Slot> {
    observation.tensors.iter().filter(|seen| seen.overrun.is_some()).map(|seen| seen.slot)
}

pub(super) fn describe_all(overruns: &[(String, Overrun)]) -> String {
    Vec::from_iter(overruns.iter().map(|(name, overrun)| describe(name, overrun))).join("; ")
}

fn describe(name: &str, overrun: &Overrun) -> String {
    let place = match u64::try_from(overrun.last) {
        Ok(last) if last >= overrun.storage_bytes => {
            format!("up to {} bytes past its end", last + 1 - overrun.storage_bytes)
        }
        _ if overrun.first < 0 => format!("up to {} bytes before its start", -overrun.first),
        _ => "outside its view".to_owned(),
    };
    format!("{} bytes changed around `{name}`, {place}", overrun.changed_bytes)
}

pub(super) fn passes_padding(observation: &Observation, soc: Soc) -> bool {
    let tensors = observation.tensors.iter().filter_map(|seen| seen.overrun.as_ref());
    tensors.chain(&observation.workspace_overrun).any(|overrun| !stays_in_padding(overrun, soc))
}

fn stays_in_padding(overrun: &Overrun, soc: Soc) -> bool {
    let end = overrun.storage_bytes;
    overrun.first >= end as i64 && overrun.last < (end + soc.padding_after(end)) as i64
}

/// A kernel may write its last block whole, and then does so at every unaligned length.
fn may_be_habit(lab: &mut Lab<'_>, trial: &Trial<'_>) -> Result<bool, DeviceError> {
    let case = trial.case;
    let Some(slot) = overrun_slots(&trial.observation).next() else {
        let overrun = trial.observation.workspace_overrun.as_ref();
        return Ok(overrun
            .is_some_and(|at| at.last < at.storage_bytes.next_multiple_of(BLOCK_BYTES) as i64));
    };
    let habit = (slot.param, case.tensor(slot).map(|tensor| tensor.dtype));
    if lab.notes().lessons.is_hopeless(case, &habit) && !trial.options.read_back {
        return Ok(true);
    }
    // A view may be written another way, so the controls are compared with a contiguous call.
    let plain = vary::map_tensors(case, |_, tensor| (tensor.strides, tensor.offset) = (None, 0));
    if plain != *case && is_clean(lab, &plain)? {
        return Ok(true);
    }
    if overruns_when_aligned(lab, trial, slot)? {
        lab.notes().lessons.note(case, &habit, true);
        return Ok(false);
    }
    for control in other_lengths(lab, &plain) {
        if is_as_unaligned(&control, case, slot) && is_clean(lab, &control)? {
            lab.notes().lessons.note(case, &habit, true);
            return Ok(false);
        }
    }
    lab.notes().lessons.note(case, &habit, false);
    Ok(true)
}

/// Whether the write goes just as far past a row of whole vectors, which no rounding explains.
fn overruns_when_aligned(
    lab: &mut Lab<'_>,
    trial: &Trial<'_>,
    slot: Slot,
) -> Result<bool, DeviceError> {
    let row = |case: &Case| case.tensor(slot)?.shape.last().copied();
    let excess = |seen: &Observation| {
        let overrun = seen.tensors.iter().find(|seen| seen.slot == slot)?.overrun.as_ref()?;
        Some(overrun.last - overrun.storage_bytes as i64)
    };
    let Some(step) = row(trial.case).map(|row| ALIGNED_ROW - row % ALIGNED_ROW) else {
        return Ok(false);
    };
    let editor = Editor::new(lab.contract(), lab.soc());
    let axes = vary::axes(&editor, trial.case);
    let mut controls =
        axes.iter().filter_map(|(axis, n)| editor.set(trial.case, axis, &(n + step).into()));
    let control = controls.find(|control| {
        row(control).is_some_and(|row| row % ALIGNED_ROW == 0)
            && control.bytes().is_some_and(|bytes| bytes <= MAX_ALIGNED_BYTES)
            && doubt::breaks_no_promise(&lab.judge(control))
    });
    let Some(control) = control else { return Ok(false) };
    Ok(excess(&lab.call(&control, &lab.options(&control))?) == excess(&trial.observation))
}

/// The case with one of its longest axes a little longer, and odd.
fn other_lengths(lab: &Lab<'_>, case: &Case) -> Vec<Case> {
    let editor = Editor::new(lab.contract(), lab.soc());
    let mut axes = vary::axes(&editor, case);
    axes.truncate(CONTROL_AXES);
    let steps = axes.iter().flat_map(|axis| CONTROL_STEPS.map(|step| (axis, step)));
    let controls = steps
        .filter_map(|((axis, length), step)| editor.set(case, axis, &((length + step) | 1).into()));
    controls.filter(|control| doubt::breaks_no_promise(&lab.judge(control))).collect()
}

/// Whether `control` is like the hit's case but for lengths, as unaligned, and overruns nothing.
pub(super) fn lifts(lab: &mut Lab<'_>, hit: &Hit, control: &Case) -> Result<bool, DeviceError> {
    let lengthless = |case| vary::map_tensors(case, |_, tensor| tensor.shape.fill(0));
    let overran =
        |slot: &Slot| hit.overruns.iter().any(|(name, _)| *name == control.slot_name(*slot));
    let mut slots = control.tensors().map(|(slot, _)| slot).filter(overran);
    let is_fair = lengthless(&hit.case) == lengthless(control)
        && control.bytes() >= hit.case.bytes()
        && slots.any(|slot| is_as_unaligned(control, &hit.case, slot));
    Ok(is_fair && lab.judge(control).fits && is_clean(lab, control)?)
}

/// A habit may round a row or the whole tensor, to bytes or to elements of another type. So both
/// counts must lack every factor of two that the case's lack, and one must leave a block open.
fn is_as_unaligned(control: &Case, case: &Case, slot: Slot) -> bool {
    let Some((control, case)) = control.tensor(slot).zip(case.tensor(slot)) else { return false };
    let twos = |tensor: &Tensor| {
        let row = tensor.shape.iter().rev().find(|&&length| length > 1).copied().unwrap_or(1);
        [row.trailing_zeros(), tensor.numel().unwrap_or(0).trailing_zeros()]
    };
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

pub(super) fn changed_input(
    lab: &mut Lab<'_>,
    trial: &Trial<'_>,
) -> Result<Option<Hit>, DeviceError> {
    let mut marked = trial.observation.tensors.iter().filter(|seen| seen.marked_elements > 0);
    let Some(seen) = marked.find(|seen| direction(lab.contract(), seen.slot) == Direction::In)
    else {
        return Ok(updated_out_of_turn(lab, trial));
    };
    let actual =
        format!("{} elements changed, from element {}", seen.marked_elements, seen.first_marked);
    let doubt = may_be_in_place(lab, seen.slot.param)?.then(|| {
        Doubt::Other(format!(
            "`{}` may be meant to be updated in place",
            trial.case.slot_name(seen.slot)
        ))
    });
    let mismatch = Some(marked_element(seen.slot, seen.first_marked));
    Ok(Some(Hit { actual, doubt, mismatch, ..input_modified(lab, trial, seen.slot) }))
}

/// Pages call an argument an input even where its name, or their own example, shows it updated.
fn may_be_in_place(lab: &mut Lab<'_>, param: usize) -> Result<bool, DeviceError> {
    let contract = lab.contract().clone();
    if contract.spec.complete && contract.spec.origin == Origin::Curated {
        return Ok(false);
    }
    let params = &contract.signature.params;
    let name = params[param].name.trim_end_matches("Optional");
    let is_named_so = name.ends_with("Ref")
        || name.ends_with("Out")
        || param == 0 && contract.operator().contains("Inplace");
    if is_named_so || params.iter().all(|param| param.direction == Direction::In) {
        return Ok(true);
    }
    let Some(example) = contract.example() else { return Ok(false) };
    let seen = lab.call(example, &lab.options(example))?;
    Ok(seen.tensors.iter().any(|seen| seen.slot.param == param && seen.marked_elements > 0))
}

/// An in-place input that this call must leave alone. Only contents that were read back tell.
fn updated_out_of_turn(lab: &Lab<'_>, trial: &Trial<'_>) -> Option<Hit> {
    let (contract, case) = (lab.contract(), trial.case);
    let changed = trial.observation.tensors.iter().find(|seen| {
        let Some((after, tensor)) = seen.contents.as_ref().zip(case.tensor(seen.slot)) else {
            return false;
        };
        direction(contract, seen.slot) == Direction::InOut
            && with_facets(contract, case, lab.soc(), seen.slot, |facets, scope| {
                let updated = facets.updated.as_ref().map(|when| when.eval(scope)?.bool());
                updated == Some(Ok(false))
            })
            && *after != tensor.contents()
    });
    let actual = "it changed, though this call does not update it".to_owned();
    changed.map(|seen| Hit {
        actual,
        mismatch: Some(marked_element(seen.slot, 0)),
        ..input_modified(lab, trial, seen.slot)
    })
}

fn input_modified(lab: &Lab<'_>, trial: &Trial<'_>, slot: Slot) -> Hit {
    let param = &lab.contract().signature.params[slot.param].name;
    trial.hit(Kind::InputModified, param, format!("`{}` unchanged", trial.case.slot_name(slot)))
}
