//! The controls that lift excuses.

use std::cmp::Ordering;

use npufuzz_contract::{ArgSpec, Broken, Expr, Facet, Value};
use npufuzz_model::{Arg, CType, Case, Direction, Ending, Hit, Kind, Phase, Slot, Tensor};
use npufuzz_policy::{Control, Promise, dtypes};

use super::trial::with_facets;
use super::{Outcome, promise, refused, round_up};
use crate::lab::{DeviceError, Lab};

/// Libraries refuse a higher rank in any tensor, whatever its own rule says.
const GREATEST_RANK: usize = 8;

/// Runs `control`, and says whether it is of the sort that an excuse asks for.
pub(crate) fn lifts(
    lab: &mut Lab<'_>,
    hit: &Hit,
    wanted: Control,
    control: &Case,
) -> Result<bool, DeviceError> {
    match wanted {
        Control::RuleEnforced => enforces(lab, hit, control),
        Control::PromiseKept => {
            let used = promise::used_by(lab.contract(), control, lab.soc());
            let same = used.iter().find(|it| it.promise.to_string() == hit.signature.cause);
            let Some(promise::Use { promise, .. }) = same else { return Ok(false) };
            let is_dtype = matches!(promise, Promise::Dtype(_));
            Ok(keeps_promise(lab, hit, control)? && (!is_dtype || takes_the_dtypes(lab, control)?))
        }
        Control::MixtureAccepted => {
            Ok(dtypes(control).eq(dtypes(&hit.case)) && keeps_promise(lab, hit, control)?)
        }
        Control::CleanLength => round_up::lifts(lab, hit, control),
    }
}

fn keeps_promise(lab: &mut Lab<'_>, hit: &Hit, control: &Case) -> Result<bool, DeviceError> {
    Ok(!may_follow_other_rules(lab, &hit.case, control, None)
        && lab.judge(control).fits
        && Outcome::of(&lab.call(control, &lab.options(control))?) == Outcome::Accepted)
}

/// A dtype that the known-good call cannot have comes with demands of its own, as a packed one does.
fn takes_the_dtypes(lab: &mut Lab<'_>, control: &Case) -> Result<bool, DeviceError> {
    let Some(example) = promise::example_with_dtypes(lab.contract(), control) else {
        return Ok(true);
    };
    Ok(!lab.judge(&example).fits
        || Outcome::of(&lab.call(&example, &lab.options(&example))?) == Outcome::Accepted)
}

/// Whether a control that breaks the rule, and none that the hit's case keeps, is refused as the
/// page says.
fn enforces(lab: &mut Lab<'_>, hit: &Hit, control: &Case) -> Result<bool, DeviceError> {
    let (rule, broken) = (hit.signature.cause.as_str(), lab.judge(control).broken);
    let Some(same) = broken.iter().find(|broken| broken.id == rule) else { return Ok(false) };
    // Variants of one facet that stand on different lines are different rules of the page.
    let is_elsewhere = |own: &Broken| own.id == rule && own.line != same.line;
    if broken.iter().any(|other| !hit.broken.contains(&other.id))
        || lab.judge(&hit.case).broken.iter().any(is_elsewhere)
        || may_follow_other_rules(lab, &hit.case, control, same.param)
        || meets_a_general_check(lab, &hit.case, control, same)
        || may_switch_on_the_output(lab, &hit.case, control, same)
    {
        return Ok(false);
    }
    let seen = lab.call(control, &lab.options(control))?;
    let Ending::Failed { phase, code } = seen.ending else { return Ok(false) };
    let is_refused = matches!(Outcome::of(&seen), Outcome::Refused(_));
    let is_as_documented = phase == Phase::First && refused::code_of(same) == Some(code);
    Ok(is_refused
        && (hit.signature.kind != Kind::WrongCode || is_as_documented)
        && !refused::is_refused_anyway(lab, control, &seen)?)
}

/// An unread line may waive a rule or a promise in the case's mode, so a control must be in that
/// mode too, unless the mode is the `subject` of the rule.
fn may_follow_other_rules(
    lab: &Lab<'_>,
    case: &Case,
    control: &Case,
    subject: Option<usize>,
) -> bool {
    let is_mode = |param: usize| {
        with_facets(lab.contract(), case, lab.soc(), Slot { param, member: None }, |facets, _| {
            match case.args[param] {
                Arg::Bool(_) | Arg::Text(_) => true,
                Arg::Int(_) if facets.one_of.is_some() => true,
                // An integer 0 is likelier a count that ends the checks early.
                Arg::Int(1..=8) => facets.axis_of.is_none(),
                _ => false,
            }
        })
    };
    let mut changed = (0..case.args.len()).filter(|&param| case.args[param] != control.args[param]);
    !lab.contract().spec.unread.is_empty()
        && changed.any(|param| Some(param) != subject && is_mode(param))
}

/// An output that a mask or an absent input turns off need not be checked.
fn may_switch_on_the_output(lab: &Lab<'_>, case: &Case, control: &Case, rule: &Broken) -> bool {
    let params = &lab.contract().signature.params;
    let mut pairs = params.iter().zip(case.args.values().zip(control.args.values()));
    rule.param.is_some_and(|param| params[param].direction == Direction::Out)
        && pairs.any(|(param, (own, other))| {
            let is_mask = param.ctype == CType::BoolArray;
            own != other && (is_mask || *own == Arg::Null && param.direction == Direction::In)
        })
}

/// Whether the control would be refused without the page's rule as well: for an oddity that the
/// case lacks, or for a number or a list that is too small where the case's is too large.
fn meets_a_general_check(lab: &Lab<'_>, case: &Case, control: &Case, rule: &Broken) -> bool {
    let any = |case: &Case, is_odd: fn(&Tensor) -> bool| case.tensors().any(|(_, it)| is_odd(it));
    let gains = |is_odd| any(control, is_odd) && !any(case, is_odd);
    let is_stranger = gains(Tensor::is_empty) || gains(|tensor| tensor.rank() > GREATEST_RANK);
    let Some(param) = rule.param else { return is_stranger };
    let slot = Slot { param, member: None };
    let ranks = |case: &Case| Vec::from_iter(case.tensors().map(|(_, tensor)| tensor.rank()));
    match rule.facet {
        Some(Facet::Rank) => with_facets(lab.contract(), control, lab.soc(), slot, |facets, _| {
            let mut tensors = control.tensors().filter(|(slot, _)| slot.param == param);
            tensors.any(|(_, tensor)| tensor.rank() > GREATEST_RANK)
                && !facets.ranks.is_some_and(|ranks| ranks.contains(GREATEST_RANK))
        }),
        _ if is_stranger => true,
        // Many operators check ranks at once, and leave the lengths to tiling.
        Some(Facet::Shape) => lab.host_only() && ranks(case) != ranks(control),
        Some(facet @ (Facet::Value | Facet::Length)) => {
            is_too_large(lab, case, param, facet) && !is_too_large(lab, control, param, facet)
        }
        _ => false,
    }
}

fn is_too_large(lab: &Lab<'_>, case: &Case, param: usize, facet: Facet) -> bool {
    let arg = &case.args[param];
    let values = match arg {
        Arg::List(members) if facet == Facet::Length => &[Arg::Int(members.len() as i128)][..],
        other => other.members(),
    };
    values.iter().enumerate().any(|(member, value)| {
        let slot = Slot { param, member: Some(member) };
        with_facets(lab.contract(), case, lab.soc(), slot, |facets: &ArgSpec, scope| {
            let order = |limit: &Option<Expr>| {
                Value::from(value).compare(&limit.as_ref()?.eval(scope).ok()?).ok()?
            };
            let most = if facet == Facet::Length { &facets.max_length } else { &facets.max };
            order(most).is_some_and(Ordering::is_gt)
                || facet == Facet::Value && order(&facets.below).is_some_and(Ordering::is_ge)
        })
    })
}
