//! Promises whose refusal is reported, but which no control can prove: pages tie formats, absent
//! arguments and sizes to the rest of a call in too many ways.

use npufuzz_contract::Contract;
use npufuzz_corpus::{Editor, FactorKind};
use npufuzz_model::{Arg, Case, Format, Soc};
use npufuzz_policy::Promise;

use super::Use;
use crate::oracle::vary;

const LONG_AXIS: i64 = 4096;
const SHORT_AXIS: i64 = 8;
const MAX_CONTROL_BYTES: u64 = 1 << 20;

/// A listed format in place of the known-good call's ND, in all tensors of its rank.
pub(super) fn format(contract: &Contract, case: &Case) -> Option<Use> {
    let (_, first) = case.tensors().find(|(_, tensor)| tensor.format != Format::Nd)?;
    let is_throughout = case.tensors().all(|(_, tensor)| {
        tensor.format == if tensor.rank() == first.rank() { first.format } else { Format::Nd }
    });
    let is_free = contract.example()?.tensors().all(|(_, tensor)| tensor.format == Format::Nd);
    let plain = vary::map_tensors(case, |_, tensor| tensor.format = Format::Nd);
    let promise = Promise::Format(first.format);
    (is_throughout && is_free).then(|| Use { promise, without: vec![plain] })
}

/// The only argument of the known-good call that is left out.
pub(super) fn absent(contract: &Contract, case: &Case, soc: Soc) -> Option<Use> {
    let example = contract.example()?;
    let mut left_out = (0..case.args.len())
        .filter(|&at| case.args[at] == Arg::Null && example.args[at] != Arg::Null);
    let param = left_out.next().filter(|_| left_out.next().is_none())?;
    let editor = Editor::new(contract, soc);
    let mut factors = editor.factors(case).into_iter();
    let presence = factors.find(|it| it.param == param && it.kind == FactorKind::Presence)?;
    let promise = Promise::Absent(contract.signature.params[param].name.clone());
    Some(Use { promise, without: vec![editor.set(case, &presence, &Arg::Bool(true))?] })
}

/// More elements than 32 bits count.
pub(super) fn size(case: &Case) -> Option<Use> {
    let is_huge = case.tensors().any(|(_, tensor)| tensor.numel() > Some(i32::MAX as u64));
    let shortened = |short| {
        let lengths = case.tensors().flat_map(|(_, tensor)| tensor.shape.iter().copied());
        let long = lengths.filter(|length| *length > LONG_AXIS);
        long.fold(case.clone(), |case, length| vary::relength(&case, length, short))
    };
    // Two lengths, since one could suit a derived shape by chance.
    let without = Vec::from([SHORT_AXIS, SHORT_AXIS + 1].map(shortened));
    let are_small = without.iter().all(|case| case.bytes().is_some_and(|n| n <= MAX_CONTROL_BYTES));
    (is_huge && are_small).then(|| Use { promise: Promise::AnySize, without })
}
