//! Neighbours of a case, for the oracles' further calls.

use npufuzz_contract::{ArgSpec, Contract, Expr, Measure, Scope};
use npufuzz_corpus::{Editor, Factor, FactorKind};
use npufuzz_model::{Arg, Case, Recipe, Slot, Soc, Tensor};

pub(super) fn map_tensors(case: &Case, mut change: impl FnMut(Slot, &mut Tensor)) -> Case {
    let mut changed = case.clone();
    for (slot, _) in case.tensors() {
        if let Some(tensor) = changed.tensor_mut(slot) {
            change(slot, tensor);
        }
    }
    changed
}

/// Every axis of length `from` becomes `to`, as does every integer that is too large to be an axis
/// or a mode and so repeats that length. Views of such tensors become contiguous. Partitions of
/// that length and ids below it follow.
pub(super) fn relength(case: &Case, from: i64, to: i64) -> Case {
    let mut changed = map_tensors(case, |_, tensor| {
        for length in tensor.shape.iter_mut().filter(|length| **length == from) {
            (*length, tensor.strides) = (to, None);
        }
        if let Some(mut recipe) = tensor.recipe() {
            match &mut recipe {
                Recipe::Partition { total, .. } if *total == from as u64 => *total = to as u64,
                Recipe::Distinct { high, .. } if *high == from - 1 => *high = to - 1,
                _ => {}
            }
            tensor.set_recipe(recipe);
        }
    });
    if from > MAX_MODE {
        let members = changed.args.values_mut().flat_map(Arg::members_mut);
        members.filter(|arg| **arg == Arg::from(from)).for_each(|arg| *arg = to.into());
    }
    changed
}

/// Whether other contents would make it ill formed, or are not its own to have.
pub(super) fn has_structure(tensor: &Tensor) -> bool {
    tensor.recipe().is_some() && !is_real_data(tensor) || tensor.shares().is_some()
}

/// Stored floats are data like any other, while stored integers may be indices.
pub(super) fn is_real_data(tensor: &Tensor) -> bool {
    tensor.blob_id().is_some() && tensor.dtype.integer_range().is_none()
}

/// Whether an output lies in an input's memory otherwise than element on element. Its results then
/// depend on the order in which a kernel works.
pub(super) fn shares_unevenly(case: &Case) -> bool {
    let geometry = |tensor: &Tensor| {
        let places = (tensor.shape.clone(), tensor.effective_strides(), tensor.offset);
        (tensor.dtype.bits(), tensor.is_tiled(), places)
    };
    case.tensors().any(|(slot, output)| {
        let input = case.shared_input(slot).and_then(|input| case.tensor(input));
        input.is_some_and(|input| geometry(input) != geometry(output))
    })
}

/// The greatest integer that is likelier an axis or a mode than a size.
pub(super) const MAX_MODE: i64 = 8;

/// The lengths that can vary by themselves, the longest first.
pub(super) fn axes(editor: &Editor<'_>, case: &Case) -> Vec<(Factor, i64)> {
    let lengths =
        editor.factors(case).into_iter().filter_map(|factor| match (factor.kind, &factor.value) {
            (FactorKind::Length { .. }, &Arg::Int(length)) => Some((factor, length as i64)),
            _ => None,
        });
    let mut axes: Vec<_> = lengths.collect();
    axes.sort_by_key(|(_, length)| std::cmp::Reverse(*length));
    axes
}

pub(super) fn longest_axis(case: &Case) -> Option<i64> {
    case.tensors().flat_map(|(_, tensor)| tensor.shape.iter().copied()).max()
}

/// The very same call, with the first argument that names axes from the end naming them from the
/// start. Gives that parameter too.
pub(super) fn axes_from_the_start(
    contract: &Contract,
    case: &Case,
    soc: Soc,
) -> Option<(usize, Case)> {
    let scope = contract.scope(case, soc);
    let is_negative = |arg: &Arg| matches!(arg, Arg::Int(..0));
    let (param, rank) = (0..case.args.len())
        .filter(|&param| case.args[param].members().iter().any(is_negative))
        .find_map(|param| Some((param, axis_count(&contract.facets(param, &scope), &scope)?)))?;
    let mut plain = case.clone();
    for member in plain.args[param].members_mut() {
        if let Arg::Int(axis @ ..0) = member {
            *axis += i128::from(rank.max(1));
        }
    }
    Some((param, plain))
}

/// Of the axes that an argument may name, if it does: pages also give that as bounds.
fn axis_count(facets: &ArgSpec, scope: &Scope<'_>) -> Option<i64> {
    let int = |expr: &Option<Expr>| expr.as_ref()?.eval(scope).ok()?.int().ok();
    let reads_a_rank =
        || facets.max.iter().flat_map(Expr::reads).any(|read| read.measure == Measure::Rank);
    let by_bounds =
        || int(&facets.max)?.checked_add(1).filter(|count| int(&facets.min) == Some(-count));
    int(&facets.axis_of).or_else(|| by_bounds().filter(|_| reads_a_rank()))
}
