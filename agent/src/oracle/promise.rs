//! Holding an incomplete contract's page to its word.
//!
//! Such a contract calls nothing valid, since an unread line may forbid it. A refusal counts only
//! if the same call is accepted without the one thing that the page promises.

mod weak;

use npufuzz_contract::Contract;
use npufuzz_model::{Arg, Case, Depth, Direction, Dtype, Format, Number, Soc, Tensor};
use npufuzz_policy::{Promise, dtypes, may_hold_indices};

use super::trial::direction;
use super::{Outcome, Trial, vary};
use crate::lab::{DeviceError, Lab};

/// A call's use of a promise.
pub(super) struct Use {
    pub promise: Promise,
    /// The call without it; all must be accepted.
    pub without: Vec<Case>,
}

/// For a refused call that fits the contract, the promise without which it is accepted.
pub(super) fn first_broken(
    lab: &mut Lab<'_>,
    trial: &Trial<'_>,
) -> Result<Option<Use>, DeviceError> {
    let (contract, case, soc) = (lab.contract().clone(), trial.case, lab.soc());
    let used = if trial.options.depth == Depth::Descriptors && !lab.fits_in_memory(case) {
        Vec::from_iter(weak::size(case))
    } else {
        let weak = [weak::format(&contract, case), weak::absent(&contract, case, soc)];
        used_by(&contract, case, soc).into_iter().chain(weak.into_iter().flatten()).collect()
    };
    for one in used {
        if all_accepted(lab, &one.without)? {
            return Ok(Some(one));
        }
    }
    Ok(None)
}

/// The known-good call with the dtypes and the ND formats of `case`.
pub(super) fn example_with_dtypes(contract: &Contract, case: &Case) -> Option<Case> {
    let mut example = contract.example()?.clone();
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

pub(super) fn used_by(contract: &Contract, case: &Case, soc: Soc) -> Vec<Use> {
    let from_the_end = axis_from_the_end(contract, case, soc);
    let all = [strided(contract, case), empty(contract, case), dtype(contract, case), from_the_end];
    all.into_iter().flatten().collect()
}

fn axis_from_the_end(contract: &Contract, case: &Case, soc: Soc) -> Option<Use> {
    let (param, plain) = vary::axes_from_the_start(contract, case, soc)?;
    let promise = Promise::AxisFromTheEnd(contract.signature.params[param].name.clone());
    Some(Use { promise, without: vec![plain] })
}

fn strided(contract: &Contract, case: &Case) -> Option<Use> {
    // Among several views, nothing tells which one is refused.
    let mut views = case.tensors().filter(|(_, tensor)| !tensor.is_contiguous());
    let (slot, _) = views.next()?;
    if views.any(|(other, _)| other.param != slot.param) {
        return None;
    }
    let promise = Promise::Strided(contract.signature.params[slot.param].name.clone());
    // No framework writes through a view whose elements share an address.
    let mut written =
        case.tensors().filter(|(slot, _)| direction(contract, *slot) != Direction::In);
    if written.any(|(_, tensor)| tensor.overlaps_itself()) {
        return None;
    }
    let plain = vary::map_tensors(case, |_, tensor| (tensor.strides, tensor.offset) = (None, 0));
    Some(Use { promise, without: vec![plain] })
}

/// Several lengths stand in for 0, since one could suit a derived shape by chance.
fn empty(contract: &Contract, case: &Case) -> Option<Use> {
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
    let promise = Promise::Empty(contract.signature.params[slot.param].name.clone());
    Some(Use { promise, without: [1, 2, 3].map(|length| vary::relength(case, 0, length)).into() })
}

/// Only where one dtype of the known-good call became another throughout: a page that lists
/// dtypes for each tensor does not promise every mixture of them.
fn dtype(contract: &Contract, case: &Case) -> Option<Use> {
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
    Some(Use { promise: Promise::Dtype(to), without: vec![plain] })
}

fn overflows(value: Number, dtype: Dtype) -> bool {
    let (value, rounded) = (value.as_f64(), dtype.round(value).as_f64());
    value.is_finite() && (value - rounded).abs() > value.abs().max(2.0) / 2.0
}
