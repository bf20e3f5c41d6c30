//! Writes outside the outputs: into guard zones, and into inputs.

use npufuzz_model::{
    Case, Direction, Doubt, Ending, Hit, Kind, Observation, Overrun, Severity, Slot, Soc,
};

use super::trial::{direction, marked_element, with_facets};
use super::{Trial, vary};
use crate::lab::{DeviceError, Lab};

/// The allocator rounds sizes up to this.
const BLOCK_BYTES: u64 = 32;
/// Steps to other unaligned lengths. They are odd and even, near and far, so that some leave any
/// short run of bad lengths; longer lengths take the same path through a kernel as the case.
const CONTROL_STEPS: [i64; 4] = [2, 9, 36, 75];

pub(super) fn overrun(lab: &mut Lab<'_>, trial: &Trial<'_>) -> Result<Option<Hit>, DeviceError> {
    let overruns = named_overruns(trial.case, &trial.observation);
    if overruns.is_empty() {
        return Ok(None);
    }
    let actual = overruns.iter().map(|(name, overrun)| describe(name, overrun)).collect::<Vec<_>>();
    let cause =
        if overrun_slots(&trial.observation).next().is_some() { "tensor" } else { "workspace" };
    let mut hit = Hit {
        actual: actual.join("; "),
        overruns,
        ..trial.hit(Kind::OutOfBoundsWrite, cause, "no write outside the outputs and the workspace")
    };
    if !passes_padding(&trial.observation, lab.soc()) {
        hit.severity = Severity::Medium;
        if !has_clean_neighbour(lab, trial)? {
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
fn has_clean_neighbour(lab: &mut Lab<'_>, trial: &Trial<'_>) -> Result<bool, DeviceError> {
    let Some(slot) = overrun_slots(&trial.observation).next() else { return Ok(false) };
    let shape = trial.case.tensor(slot).map_or(&[][..], |tensor| &tensor.shape);
    let Some(&last) = shape.iter().rev().find(|&&length| length > 1) else { return Ok(false) };
    // Otherwise a control would differ in its layout too, and a view may be written another way.
    if trial.case.tensors().any(|(_, tensor)| tensor.strides.is_some()) {
        let plain = vary::map_tensors(trial.case, |_, tensor| tensor.strides = None);
        let seen = lab.call(&plain, &lab.options(&plain))?;
        if overrun_slots(&seen).next().is_none() {
            return Ok(false);
        }
    }
    for step in CONTROL_STEPS {
        let control = vary::relength(trial.case, last, last + step);
        if is_unaligned(&control, slot) && lab.judge(&control).fits && is_clean(lab, &control)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether `control` is like the hit's case but for lengths, as unaligned, and overruns nothing.
pub(super) fn lifts(lab: &mut Lab<'_>, hit: &Hit, control: &Case) -> Result<bool, DeviceError> {
    let lengthless = |case| vary::map_tensors(case, |_, tensor| tensor.shape.fill(0));
    let overran =
        |slot: &Slot| hit.overruns.iter().any(|(name, _)| *name == control.slot_name(*slot));
    let mut slots = control.tensors().map(|(slot, _)| slot).filter(overran);
    let is_fair = lengthless(&hit.case) == lengthless(control)
        && control.bytes() >= hit.case.bytes()
        && slots.any(|slot| is_unaligned(control, slot));
    Ok(is_fair && lab.judge(control).fits && is_clean(lab, control)?)
}

fn is_unaligned(case: &Case, slot: Slot) -> bool {
    let bytes = case.tensor(slot).and_then(|tensor| tensor.storage_bytes());
    bytes.is_some_and(|bytes| !bytes.is_multiple_of(BLOCK_BYTES))
}

fn is_clean(lab: &mut Lab<'_>, case: &Case) -> Result<bool, DeviceError> {
    let seen = lab.call(case, &lab.options(case))?;
    Ok(seen.ending == Ending::Completed && named_overruns(case, &seen).is_empty())
}

pub(super) fn changed_input(lab: &Lab<'_>, trial: &Trial<'_>) -> Option<Hit> {
    let contract = lab.contract();
    let mut marked = trial.observation.tensors.iter().filter(|seen| seen.marked_elements > 0);
    let Some(seen) = marked.find(|seen| direction(contract, seen.slot) == Direction::In) else {
        return updated_out_of_turn(lab, trial);
    };
    let name = trial.case.slot_name(seen.slot);
    let actual =
        format!("{} elements changed, from element {}", seen.marked_elements, seen.first_marked);
    let mismatch = Some(marked_element(seen.slot, seen.first_marked));
    let hit = Hit { actual, mismatch, ..input_modified(lab, trial, seen.slot) };
    // Pages call an argument an input even where its name says that it is updated.
    let is_named_so =
        ["Ref", "RefOptional", "Out", "OutOptional"].iter().any(|end| name.ends_with(end))
            || seen.slot.param == 0 && trial.case.operator.contains("Inplace");
    let has_no_output =
        contract.signature.params.iter().all(|param| param.direction == Direction::In);
    let doubt = (!contract.spec.complete && (is_named_so || has_no_output))
        .then(|| Doubt::Other(format!("`{name}` may be meant to be updated in place")));
    Some(Hit { doubt, ..hit })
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
