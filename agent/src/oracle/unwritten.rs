//! Outputs that still hold their poison.

pub(super) mod purpose;

use npufuzz_contract::Tag;
use npufuzz_model::{
    CallOptions, Direction, Ending, Hit, Kind, Observation, Slot, Tensor, TensorEffects,
};
use npufuzz_policy::Fact;

use super::trial::{direction, marked_element, with_facets};
use super::{Inquiry, Objection, Objections, Trial};
use crate::lab::Lab;

/// Results that equal the poison are taken for chance up to this many times their expected number.
const CHANCE_FACTOR: f64 = 3.0;

/// Which elements of an output stayed unwritten under both poisons.
struct Gap {
    count: u64,
    first: u64,
    /// Stretches of adjacent elements.
    stretches: u64,
    of: u64,
}

/// With contents read back, every marked output is followed up; without, only those with more
/// marks than chance explains.
pub(super) fn check(lab: &mut Lab<'_>, inquiry: &Inquiry<'_>) -> Objections {
    let trial = inquiry.trial;
    if trial.observation.ending != Ending::Completed || !trial.has_promised_effects() {
        return Ok(Vec::new());
    }
    let marked = trial.observation.tensors.iter().filter(|seen| {
        seen.marked_elements > 0 && direction(lab.contract(), seen.slot) == Direction::Out
    });
    let mut outputs: Vec<(Slot, &Tensor, Option<bool>)> = marked
        .filter_map(|seen| Some((seen, trial.case.tensor(seen.slot)?)))
        .filter(|(seen, tensor)| trial.options.read_back || beyond_chance(seen, tensor))
        .map(|(seen, tensor)| (seen.slot, tensor, is_promised(lab, trial, seen.slot)))
        .collect();
    outputs.retain(|(_, tensor, promised)| *promised != Some(false) && !tensor.overlaps_itself());
    if outputs.is_empty() {
        return Ok(Vec::new());
    }
    let options = CallOptions { read_back: true, ..trial.options };
    let first = match trial.options.read_back {
        true => &trial.observation,
        false => &lab.call(trial.case, &options)?,
    };
    let second = lab.call(trial.case, &CallOptions { poison: options.poison ^ 1, ..options })?;
    let objections = outputs.into_iter().filter_map(|(slot, tensor, promised)| {
        let gap = gap(tensor, slot, [first, &second])?;
        let (count, elements, is_promised) = (gap.count, gap.of, promised.is_some());
        let fact = Fact::Gap { slot, count, elements, is_promised };
        Some(Objection { fact, hit: hit(trial, slot, &gap) })
    });
    Ok(objections.collect())
}

fn beyond_chance(seen: &TensorEffects, tensor: &Tensor) -> bool {
    let elements = tensor.numel().unwrap_or(0);
    let by_chance = elements as f64 / 2f64.powi(tensor.dtype.bits() as i32);
    seen.marked_elements == elements || seen.marked_elements as f64 > by_chance * CHANCE_FACTOR
}

/// Whether all of an output holds results, given a run under each poison.
pub(super) fn is_written(
    lab: &Lab<'_>,
    trial: &Trial<'_>,
    slot: Slot,
    other: &Observation,
) -> bool {
    let seen = trial.observation.tensors.iter().find(|seen| seen.slot == slot);
    let Some((seen, tensor)) = seen.zip(trial.case.tensor(slot)) else { return false };
    is_promised(lab, trial, slot).unwrap_or_else(|| {
        !beyond_chance(seen, tensor) && gap(tensor, slot, [&trial.observation, other]).is_none()
    })
}

/// `None` where the contract does not say.
pub(super) fn is_promised(lab: &Lab<'_>, trial: &Trial<'_>, slot: Slot) -> Option<bool> {
    let contract = lab.contract();
    let stated = with_facets(contract, trial.case, lab.soc(), slot, |facets, scope| {
        facets.written.as_ref().map(|written| written.holds(scope))
    });
    stated.or(contract.has_tag(Tag::DataDependent).then_some(false))
}

/// A written element is the same under both poisons, and an unwritten one differs in every byte.
fn gap(tensor: &Tensor, slot: Slot, runs: [&Observation; 2]) -> Option<Gap> {
    let [first, second] = runs.map(|run| {
        run.tensors.iter().find(|seen| seen.slot == slot && run.ending == Ending::Completed)
    });
    let (first, second) = (first?, second?);
    let width = (tensor.dtype.bits() as usize).div_ceil(8);
    if first.marked_elements == 0 || second.marked_elements == 0 {
        return None;
    }
    let pairs = first.contents.as_ref()?.chunks(width).zip(second.contents.as_ref()?.chunks(width));
    let mut gap = Gap { count: 0, first: 0, stretches: 0, of: pairs.len() as u64 };
    let mut inside = false;
    for (at, (left, right)) in pairs.enumerate() {
        let differs = left.iter().zip(right).all(|(left, right)| left != right);
        if differs && gap.count == 0 {
            gap.first = at as u64;
        }
        gap.count += u64::from(differs);
        gap.stretches += u64::from(differs && !inside);
        inside = differs;
    }
    // With more differences than marks, the results themselves vary.
    (gap.count > 0 && gap.count <= first.marked_elements.min(second.marked_elements)).then_some(gap)
}

fn hit(trial: &Trial<'_>, slot: Slot, gap: &Gap) -> Hit {
    let name = trial.case.slot_name(slot);
    let actual = format!(
        "{} of its {} elements unwritten under two poisons, in {} stretches from element {}",
        gap.count, gap.of, gap.stretches, gap.first
    );
    let hit = trial.hit(Kind::UnwrittenOutput, "output", format!("all of `{name}` written"));
    let mismatch = Some(marked_element(slot, gap.first));
    Hit { actual, mismatch, ..hit }
}
