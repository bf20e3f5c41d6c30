//! Guesses at an output's shape, from how it relates to the inputs in the known-good call.

use npufuzz_contract::Contract;
use npufuzz_model::{Arg, Case, Tensor};

/// The likeliest first; there is always one.
pub(super) fn guesses(
    contract: &Contract,
    known: &Case,
    output: &str,
    member: usize,
) -> Vec<Vec<i64>> {
    let mut guesses = Vec::new();
    if let Some(example) = contract.example()
        && let Some(own) = example.args.get(output).and_then(|own| tensor(own, 0))
    {
        let pairs =
            known.args.iter().filter_map(|(name, arg)| Some((example.args.get(name)?, arg)));
        let pairs = Vec::from_iter(pairs.map(|(then, now)| (sizes(then, 0), sizes(now, member))));
        let alike = pairs.iter().filter(|(then, _)| *then == own.shape && !then.is_empty());
        guesses.extend(alike.map(|(_, now)| now.clone()).filter(|shape| is_shape(shape)));
        let lengths = own.shape.iter().enumerate();
        guesses.push(
            lengths.map(|(axis, &length)| follow(&pairs, own, axis).unwrap_or(length)).collect(),
        );
    }
    let first = known.args.values().find_map(|arg| tensor(arg, member));
    guesses.extend(first.map(|first| first.shape.clone()));
    guesses.extend([vec![1], vec![]]);
    guesses
}

fn tensor(arg: &Arg, member: usize) -> Option<&Tensor> {
    arg.members().get(member).or(arg.members().first())?.as_tensor()
}

/// A tensor's shape, or the integers of any other argument.
fn sizes(arg: &Arg, member: usize) -> Vec<i64> {
    let integer = |member: &Arg| match member {
        Arg::Int(value) => i64::try_from(*value).ok(),
        _ => None,
    };
    let integers = || arg.members().iter().filter_map(integer).collect();
    tensor(arg, member).map_or_else(integers, |tensor| tensor.shape.clone())
}

fn is_shape(sizes: &[i64]) -> bool {
    sizes.len() <= npufuzz_model::limits::MAX_RANK && sizes.iter().all(|&size| size >= 0)
}

/// What has become of the size that an axis equalled: one at the same place, counted from either
/// end, or else any, or else the product of an argument's sizes. A length of 1 equals too much.
fn follow(pairs: &[(Vec<i64>, Vec<i64>)], own: &Tensor, axis: usize) -> Option<i64> {
    let (length, from_end) = (Some(&own.shape[axis]).filter(|it| **it != 1)?, own.rank() - axis);
    let product = |sizes: &[i64]| sizes.iter().try_fold(1i64, |all, &size| all.checked_mul(size));
    let last = |sizes: &[i64]| sizes.get(sizes.len().checked_sub(from_end)?).copied();
    let at_start = pairs.iter().filter(|(then, _)| then.get(axis) == Some(length));
    let at_end = pairs.iter().filter(|(then, _)| last(then) == Some(*length));
    let anywhere =
        pairs.iter().filter_map(|(then, now)| now.get(then.iter().position(|it| it == length)?));
    let whole = pairs.iter().filter(|(then, _)| product(then) == Some(*length));
    at_start
        .filter_map(|(_, now)| now.get(axis).copied())
        .chain(at_end.filter_map(|(_, now)| last(now)))
        .chain(anywhere.copied())
        .chain(whole.filter_map(|(_, now)| product(now)))
        .find(|&length| length >= 0)
}
