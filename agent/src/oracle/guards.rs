//! Writes outside the outputs: into guard zones, and into inputs.

use npufuzz_model::{Case, Direction, Ending, Hit, Kind, Observation, Overrun, Slot, Soc};
use npufuzz_policy::Fact;

use super::trial::{direction, marked_element, with_facets};
use super::{Inquiry, Objection, Objections, Trial};
use crate::lab::{DeviceError, Lab};

pub(super) fn overrun(lab: &mut Lab<'_>, inquiry: &Inquiry<'_>) -> Objections {
    let (trial, seen) = (inquiry.trial, &inquiry.trial.observation);
    let overruns = named_overruns(trial.case, seen);
    if overruns.is_empty() || seen.ending != Ending::Completed {
        return Ok(Vec::new());
    }
    let cause = if overrun_slots(seen).next().is_some() { "tensor" } else { "workspace" };
    let expected = "no write outside the outputs and the workspace";
    let hit = trial.hit(Kind::OutOfBoundsWrite, cause, expected);
    let fact = Fact::Overrun { passes_padding: passes_padding(seen, lab.soc()) };
    Ok(vec![Objection { fact, hit: Hit { actual: describe_all(&overruns), overruns, ..hit } }])
}

pub(super) fn named_overruns(case: &Case, observation: &Observation) -> Vec<(String, Overrun)> {
    let tensors = observation.tensors.iter();
    let tensors =
        tensors.filter_map(|seen| Some((case.slot_name(seen.slot), seen.overrun.clone()?)));
    let workspace = observation.workspace_overrun.clone();
    tensors.chain(workspace.map(|overrun| ("workspace".to_owned(), overrun))).collect()
}

pub(super) fn overrun_slots(observation: &Observation) -> impl Iterator<Item = Slot> {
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

pub(super) fn changed_input(lab: &mut Lab<'_>, inquiry: &Inquiry<'_>) -> Objections {
    let trial = inquiry.trial;
    if trial.observation.ending != Ending::Completed {
        return Ok(Vec::new());
    }
    let marked = trial.observation.tensors.iter().filter(|seen| seen.marked_elements > 0);
    let mut inputs = Vec::from_iter(marked);
    inputs.retain(|seen| direction(lab.contract(), seen.slot) == Direction::In);
    inputs.dedup_by_key(|seen| seen.slot.param);
    let changed = inputs.into_iter().map(|seen| {
        let (count, first) = (seen.marked_elements, seen.first_marked);
        let actual = format!("{count} elements changed, from element {first}");
        input_modified(lab, trial, (seen.slot, first), actual)
    });
    Ok(changed.chain(updated_out_of_turn(lab, trial)).collect())
}

pub(super) fn example_changes(lab: &mut Lab<'_>, param: usize) -> Result<bool, DeviceError> {
    let Some(example) = lab.contract().example().cloned() else { return Ok(false) };
    let seen = lab.call(&example, &lab.options(&example))?;
    Ok(seen.tensors.iter().any(|seen| seen.slot.param == param && seen.marked_elements > 0))
}

/// An in-place input that this call must leave alone. Only contents that were read back tell.
fn updated_out_of_turn(lab: &Lab<'_>, trial: &Trial<'_>) -> Option<Objection> {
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
            && case.tensors().all(|(output, _)| case.shared_input(output) != Some(seen.slot))
    });
    let actual = "it changed, though this call does not update it".to_owned();
    changed.map(|seen| input_modified(lab, trial, (seen.slot, 0), actual))
}

fn input_modified(
    lab: &Lab<'_>,
    trial: &Trial<'_>,
    (slot, element): (Slot, u64),
    actual: String,
) -> Objection {
    let param = &lab.contract().signature.params[slot.param];
    let expected = format!("`{}` unchanged", trial.case.slot_name(slot));
    let hit = trial.hit(Kind::InputModified, &param.name, expected);
    let is_in_place = param.direction == Direction::InOut;
    Objection {
        fact: Fact::ChangedInput { param: slot.param, is_in_place },
        hit: Hit { actual, mismatch: Some(marked_element(slot, element)), ..hit },
    }
}
