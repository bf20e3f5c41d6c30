//! Doubts that any oracle's hit may have, and the controls that lift doubts.

use npufuzz_contract::{ArgSpec, Contents, Facet, Judgement, Verdict};
use npufuzz_model::{Arg, Case, Direction, Doubt, Dtype, Ending, Hit, Kind, Phase, Slot, Tensor};

use super::outcome::Refusal;
use super::trial::{direction, with_facets};
use super::{Outcome, Trial, guards, promise, vary, verdict};
use crate::lab::{DeviceError, Lab};

pub(crate) fn lifts(lab: &mut Lab<'_>, hit: &Hit, control: &Case) -> Result<bool, DeviceError> {
    match &hit.doubt {
        None => Ok(true),
        Some(Doubt::UnenforcedRule { rule } | Doubt::CheckedLater { rule }) => {
            enforces(lab, hit, rule, control)
        }
        Some(Doubt::UnprovenPromise) => {
            let promises = promise::used_by(lab.contract(), control);
            let uses_it = promises.iter().any(|promise| promise.name == hit.signature.cause);
            Ok(uses_it
                && lab.judge(control).fits
                && Outcome::of(&lab.call(control, &lab.options(control))?) == Outcome::Accepted)
        }
        Some(Doubt::Padding) => guards::lifts(lab, hit, control),
        Some(_) => Ok(false),
    }
}

/// Whether a control that breaks the rule, and none that the hit's case keeps, is refused as the
/// page says.
fn enforces(lab: &mut Lab<'_>, hit: &Hit, rule: &str, control: &Case) -> Result<bool, DeviceError> {
    let broken = lab.judge(control).broken;
    let Some(same) = broken.iter().find(|broken| broken.id == rule) else { return Ok(false) };
    // An unread line may waive the rule in the hit's mode, so a control must be in that mode too.
    // An integer 0 is likelier a count that ends the checks early.
    let mut pairs = hit.case.args.values().zip(control.args.values()).enumerate();
    let changes_mode = pairs.any(|(param, (own, other))| {
        let is_mode = matches!(own, Arg::Bool(_) | Arg::Text(_) | Arg::Int(1..=8));
        is_mode && own != other && same.param.is_some_and(|broken| broken != param)
    });
    let may_be_waived = changes_mode && !lab.contract().spec.unread.is_empty();
    if may_be_waived || broken.iter().any(|other| !hit.broken.contains(&other.id)) {
        return Ok(false);
    }
    let seen = lab.call(control, &lab.options(control))?;
    let Ending::Failed { phase, code } = seen.ending else { return Ok(false) };
    let is_refused = matches!(Outcome::of(&seen), Outcome::Refused(Refusal::Plain | Refusal::Late));
    let is_as_documented = phase == Phase::First && verdict::code_of(same) == Some(code);
    Ok(is_refused && (hit.signature.kind != Kind::WrongCode || is_as_documented))
}

/// Why what a kernel did may be the caller's fault, though no rule of the contract says so.
pub(super) fn of_contents(
    lab: &mut Lab<'_>,
    trial: &Trial<'_>,
) -> Result<Option<Doubt>, DeviceError> {
    let unknown = unknown_integers(lab, trial);
    if unknown.is_empty() {
        return Ok(None);
    }
    // No index is in range of an empty axis.
    if trial.case.tensors().any(|(_, tensor)| tensor.is_empty()) {
        return Ok(Some(Doubt::UnknownContents));
    }
    // 0 is a valid index, and 1 a valid count. If either behaves, the contents were the cause.
    for value in [0i64, 1] {
        let control = vary::map_tensors(trial.case, |slot, tensor| {
            if unknown.contains(&slot) {
                tensor.values = vec![value.into()];
            }
        });
        let seen = lab.call(&control, &lab.options(&control))?;
        if seen.ending == Ending::Completed && guards::named_overruns(&control, &seen).is_empty() {
            return Ok(Some(Doubt::UnknownContents));
        }
    }
    Ok(None)
}

/// Inputs that may be indices or counts, of which the contract says nothing.
pub(super) fn unknown_integers(lab: &Lab<'_>, trial: &Trial<'_>) -> Vec<Slot> {
    let (contract, case) = (lab.contract(), trial.case);
    if trial.judgement.verdict == Verdict::Valid {
        return Vec::new();
    }
    let is_unknown = |slot| {
        with_facets(contract, case, lab.soc(), slot, |facets, _| {
            facets.contents.is_none() && !holds_data(facets)
        })
    };
    let inputs = case.tensors().filter(|(slot, _)| direction(contract, *slot) != Direction::Out);
    let integers = inputs.filter(|(_, tensor)| may_hold_indices(tensor));
    integers.map(|(slot, _)| slot).filter(|slot| is_unknown(*slot)).collect()
}

/// An argument that may as well be floats is no index.
pub(super) fn holds_data(facets: &ArgSpec) -> bool {
    match facets.contents {
        Some(contents) => matches!(contents, Contents::Data | Contents::Finite),
        None => facets.dtypes.iter().flatten().any(|dtype| dtype.is_float()),
    }
}

pub(super) fn may_hold_indices(tensor: &Tensor) -> bool {
    matches!(tensor.dtype, Dtype::Int32 | Dtype::Int64 | Dtype::Uint32 | Dtype::Uint64)
}

/// Whether the page promises anything of what an accepted call does to memory. Formats that only
/// name axes change nothing in that.
pub(super) fn effects_are_promised(trial: &Trial<'_>) -> bool {
    !trial.excuses_kernel() && breaks_no_promise(&trial.judgement)
}

pub(super) fn breaks_no_promise(judgement: &Judgement) -> bool {
    // A rule that has no value, as when a size overflows, may well be broken.
    judgement.all_evaluated && judgement.broken.iter().all(|rule| rule.facet == Some(Facet::Format))
}
