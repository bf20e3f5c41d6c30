//! Holding an incomplete contract's page to its word.
//!
//! Such a contract calls nothing valid, since an unread line may forbid it. A refusal counts only
//! if the same call is accepted without the one thing that the page promises.

mod weak;

use npufuzz_contract::{ArgSpec, Contract, Expr, Origin, Scope};
use npufuzz_model::{
    Arg, Case, Depth, Direction, Doubt, Dtype, Format, Hit, Kind, Number, Soc, Tensor,
};

use super::doubt::may_hold_indices;
use super::trial::direction;
use super::{Outcome, Trial, vary};
use crate::lab::{DeviceError, Lab};

pub(super) struct Promise {
    /// Such as `self-empty`, `out-strided` or `dtype=bfloat16`.
    pub name: String,
    /// The call without it; all must be accepted.
    without: Vec<Case>,
}

/// For a refused call that fits the contract.
pub(super) fn refused(lab: &mut Lab<'_>, trial: &Trial<'_>) -> Result<Option<Hit>, DeviceError> {
    let (contract, case, soc) = (lab.contract().clone(), trial.case, lab.soc());
    let unprovable = || {
        Doubt::Other("the contract is incomplete, and its page may limit the promise".to_owned())
    };
    if trial.options.depth == Depth::Descriptors && !lab.fits_in_memory(case) {
        return first_broken(lab, trial, weak::size(case), |_| unprovable());
    }
    let strong =
        first_broken(lab, trial, used_by(&contract, case, soc), |name| doubt(&contract, name))?;
    if strong.is_some() {
        return Ok(strong);
    }
    let weak = [weak::format(&contract, case), weak::absent(&contract, case, soc)];
    first_broken(lab, trial, weak.into_iter().flatten(), |_| unprovable())
}

fn first_broken(
    lab: &mut Lab<'_>,
    trial: &Trial<'_>,
    promises: impl IntoIterator<Item = Promise>,
    doubt: impl Fn(&str) -> Doubt,
) -> Result<Option<Hit>, DeviceError> {
    for promise in promises {
        if all_accepted(lab, &promise.without)? {
            let expected = format!("0 from both phases, since the page promises {}", promise.name);
            return Ok(Some(Hit {
                doubt: Some(doubt(&promise.name)),
                compared_with: promise.without,
                ..trial.hit(Kind::ValidRejected, promise.name, expected)
            }));
        }
    }
    Ok(None)
}

fn doubt(contract: &Contract, promise: &str) -> Doubt {
    let topic = promise.rsplit(['-', '=']).next().unwrap_or(promise);
    if contract.spec.hedged.iter().any(|hedged| hedged == topic) {
        Doubt::Other("a line of the page that was not read may limit the promise".to_owned())
    } else {
        Doubt::UnprovenPromise
    }
}

/// For the promise of a dtype, the known-good call with the dtypes and the ND formats of `case`.
pub(super) fn in_the_example(contract: &Contract, promise: &str, case: &Case) -> Option<Case> {
    let mut example = contract.example().filter(|_| promise.starts_with("dtype="))?.clone();
    for (param, dtype) in dtypes(case) {
        for member in example.args[param].members_mut() {
            match member {
                Arg::Tensor(tensor) => {
                    let own = case.args[param].as_tensor().map(|own| own.format);
                    tensor.format = own.filter(|own| *own == Format::Nd).unwrap_or(tensor.format);
                    tensor.dtype = dtype;
                }
                Arg::Scalar(scalar) => {
                    (scalar.dtype, scalar.value) = (dtype, dtype.round(scalar.value))
                }
                _ => {}
            }
        }
    }
    Some(example)
}

fn all_accepted(lab: &mut Lab<'_>, cases: &[Case]) -> Result<bool, DeviceError> {
    for case in cases {
        if Outcome::of(&lab.call(case, &lab.options(case))?) != Outcome::Accepted {
            return Ok(false);
        }
    }
    Ok(true)
}

pub(super) fn used_by(contract: &Contract, case: &Case, soc: Soc) -> Vec<Promise> {
    let from_the_end = axis_from_the_end(contract, case, soc);
    let all = [strided(contract, case), empty(contract, case), dtype(contract, case), from_the_end];
    all.into_iter().flatten().collect()
}

/// The same axes, counted from the start, make the very same call.
fn axis_from_the_end(contract: &Contract, case: &Case, soc: Soc) -> Option<Promise> {
    let scope = contract.scope(case, soc);
    (0..case.args.len()).find_map(|param| {
        let rank = axis_count(&contract.facets(param, &scope), &scope)?;
        let mut plain = case.clone();
        for member in plain.args[param].members_mut() {
            if let Arg::Int(axis @ ..0) = member {
                *axis += i128::from(rank.max(1));
            }
        }
        let name = format!("{}-negative", contract.signature.params[param].name);
        (plain != *case).then(|| Promise { name, without: vec![plain] })
    })
}

/// Of the axes that an argument may name, if it does: pages also give that as bounds.
fn axis_count(facets: &ArgSpec, scope: &Scope<'_>) -> Option<i64> {
    let int = |expr: &Option<Expr>| expr.as_ref()?.eval(scope).ok()?.int().ok();
    let is_rank = || facets.max.as_ref().is_some_and(|max| max.text().contains(".rank"));
    let by_bounds =
        || int(&facets.max)?.checked_add(1).filter(|count| int(&facets.min) == Some(-count));
    int(&facets.axis_of).or_else(|| by_bounds().filter(|_| is_rank()))
}

fn strided(contract: &Contract, case: &Case) -> Option<Promise> {
    // Among several views, nothing tells which one is refused.
    let mut views = case.tensors().filter(|(_, tensor)| !tensor.is_contiguous());
    let (slot, _) = views.next()?;
    if views.any(|(other, _)| other.param != slot.param) {
        return None;
    }
    let name = format!("{}-strided", contract.signature.params[slot.param].name);
    // No framework writes through a view whose elements share an address.
    let mut written =
        case.tensors().filter(|(slot, _)| direction(contract, *slot) != Direction::In);
    if written.any(|(_, tensor)| tensor.overlaps_itself()) {
        return None;
    }
    let plain = vary::map_tensors(case, |_, tensor| (tensor.strides, tensor.offset) = (None, 0));
    Some(Promise { name, without: vec![plain] })
}

/// Several lengths stand in for 0, since one could suit a derived shape by chance.
fn empty(contract: &Contract, case: &Case) -> Option<Promise> {
    let is_input = |slot| direction(contract, slot) != Direction::Out;
    let (slot, first) = case.tensors().find(|(slot, it)| it.is_empty() && is_input(*slot))?;
    // An index that lines up with it must be no longer along any axis, even if it is empty too.
    let is_longer = |index: &Tensor| {
        may_hold_indices(index)
            && index.rank() == first.rank()
            && first.shape.iter().zip(&index.shape).any(|(own, other)| *own == 0 && *other > 0)
    };
    if case.tensors().any(|(slot, tensor)| is_input(slot) && is_longer(tensor)) {
        return None;
    }
    // An index points at something, and a list's output needs room for its own input.
    let lacks_room =
        |member| case.tensors().any(|(slot, out)| slot.member == member && out.is_empty());
    let mut filled = case.tensors().filter(|(slot, tensor)| is_input(*slot) && !tensor.is_empty());
    if filled.any(|(other, tensor)| {
        may_hold_indices(tensor) || other.member.is_some() && lacks_room(other.member)
    }) {
        return None;
    }
    let name = format!("{}-empty", contract.signature.params[slot.param].name);
    Some(Promise { name, without: [1, 2, 3].map(|length| vary::relength(case, 0, length)).into() })
}

/// Only where one dtype of the known-good call became another throughout: a page that lists
/// dtypes for each tensor does not promise every mixture of them.
fn dtype(contract: &Contract, case: &Case) -> Option<Promise> {
    let example = contract.example()?;
    let usual = |param: usize| {
        example.tensors().find(|(slot, _)| slot.param == param).map(|(_, tensor)| tensor.dtype)
    };
    let pairs: Vec<(Dtype, Dtype)> =
        case.tensors().filter_map(|(slot, now)| Some((usual(slot.param)?, now.dtype))).collect();
    let &(from, to) = pairs.iter().find(|(from, to)| from != to)?;
    // An output's dtype may be chosen by another argument, and a scalar's may have to follow.
    let is_input = |slot| direction(contract, slot) != Direction::Out;
    let changes_input =
        case.tensors().any(|(slot, _)| is_input(slot) && usual(slot.param) == Some(from));
    let lags = case.args.values().flat_map(Arg::members).any(|arg| match arg {
        Arg::Scalar(scalar) => scalar.dtype == from || overflows(scalar.value, to),
        other => *other == Arg::from(from),
    });
    if !changes_input || lags {
        return None;
    }
    // Packed types come with demands on lengths, which an unread line may hold.
    if to.bits() < 8 || pairs.iter().any(|&(was, now)| now != if was == from { to } else { was }) {
        return None;
    }
    let plain = vary::map_tensors(case, |slot, tensor| {
        tensor.dtype = usual(slot.param).unwrap_or(tensor.dtype);
    });
    Some(Promise { name: format!("dtype={to}"), without: vec![plain] })
}

fn overflows(value: Number, dtype: Dtype) -> bool {
    let (value, rounded) = (value.as_f64(), dtype.round(value).as_f64());
    value.is_finite() && (value - rounded).abs() > value.abs().max(2.0) / 2.0
}

/// Whether a call mixes dtypes that its imported contract does not relate. Pages list them for each
/// argument, and often leave unsaid that the two must match or promote.
pub(super) fn mixes_freely(contract: &Contract, case: &Case, soc: Soc) -> bool {
    let Some((_, first)) = dtypes(case).next() else { return false };
    let scope = contract.scope(case, soc);
    let is_free = |param| {
        let facets = contract.facets(param, &scope);
        [&facets.dtype, &facets.promotes_with, &facets.cast_from].iter().all(|key| key.is_none())
            && facets.dtypes.as_ref().is_none_or(|listed| listed.contains(&first))
    };
    contract.spec.origin != Origin::Curated
        && dtypes(case).any(|(param, dtype)| dtype != first && is_free(param))
}

/// Of each tensor and scalar, with its parameter. A list goes by its first member.
pub(super) fn dtypes(case: &Case) -> impl Iterator<Item = (usize, Dtype)> {
    case.args.values().enumerate().filter_map(|(param, arg)| match arg.members().first()? {
        Arg::Tensor(tensor) => Some((param, tensor.dtype)),
        Arg::Scalar(scalar) => Some((param, scalar.dtype)),
        _ => None,
    })
}
