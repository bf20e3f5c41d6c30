//! Whether a lax check does harm, as far as the call itself tells.

use npufuzz_contract::{ANY, ArgSpec, Broken, Contract, Facet, Scope, broadcast};
use npufuzz_model::{Case, Direction, Slot, Tensor};

use super::Trial;
use super::trial::{direction, with_facets};
use crate::lab::Lab;

/// Whether the operator logged an error on the argument and went on, or a call with any data needs
/// an axis that is not there or has a tensor of the wrong size.
pub(super) fn is_in_sight(lab: &Lab<'_>, trial: &Trial<'_>, rule: &Broken) -> bool {
    let (contract, case) = (lab.contract(), trial.case);
    let has_wrong_size = |(slot, tensor): (Slot, &Tensor)| {
        Some(slot.param) == rule.param
            && with_facets(contract, case, lab.soc(), slot, |facets, scope| {
                let serves = |wanted: &Vec<i64>| serves_as(lab, trial, (slot, tensor), wanted);
                !wanted_shapes(facets, scope).iter().any(serves)
            })
    };
    let names_an_axis =
        |param| contract.facets(param, &contract.scope(case, lab.soc())).axis_of.is_some();
    let is_in_the_error_text = |param: usize| {
        let is_gap = |letter: char| !letter.is_alphanumeric() && !"_'".contains(letter);
        let mut words = trial.observation.message.split(is_gap).map(|word| word.trim_matches('\''));
        words.any(|word| word == contract.signature.params[param].name)
    };
    let is_scalar_input = |(slot, tensor): (Slot, &Tensor)| {
        tensor.rank() == 0 && direction(contract, slot) != Direction::Out
    };
    match rule.facet {
        Some(Facet::Rank) if !has_empty_tensor(trial) => {
            rule.param.is_some_and(|param| lacks_the_axis_of_another(contract, case, param))
        }
        // A test of whether a cast or a broadcast is needed logs the same error as a check.
        Some(Facet::Dtype | Facet::Rank) => false,
        _ if rule.param.is_some_and(is_in_the_error_text) => true,
        _ if case.tensors().all(|(_, tensor)| tensor.is_empty()) => false,
        // One element is its own sum, whichever axis or shape is named.
        _ if case.tensors().take(1).any(is_scalar_input) => false,
        _ if trial.judgement.broken.iter().any(|rule| rule.facet == Some(Facet::Rank)) => false,
        Some(Facet::Shape) => case.tensors().any(has_wrong_size),
        Some(Facet::Value) => rule.param.is_some_and(names_an_axis) && !has_empty_tensor(trial),
        _ => false,
    }
}

/// A pointwise operator makes sense of rank 0. One that sizes another input by an axis of this one,
/// as a scale for each channel is, has no such axis to go by.
fn lacks_the_axis_of_another(contract: &Contract, case: &Case, param: usize) -> bool {
    let (params, Some(example)) = (&contract.signature.params, contract.example()) else {
        return false;
    };
    let rank = |case: &Case, param: usize| case.args[param].as_tensor().map(Tensor::rank);
    let follows_an_axis = |other: usize| {
        let facets = contract.spec.args.get(&params[other].name);
        let mut shapes = facets.into_iter().flat_map(|it| it.shape.iter().chain(&it.shape_in));
        params[other].direction == Direction::In
            && case.args[other].as_tensor().is_some()
            && rank(example, other).is_some_and(|own| own > 0 && Some(own) < rank(example, param))
            && shapes.any(|shape| contract.mentions(shape, &params[param].name))
    };
    params[param].direction != Direction::Out
        && rank(case, param) == Some(0)
        && (0..params.len()).any(follows_an_axis)
}

fn wanted_shapes(facets: &ArgSpec, scope: &Scope<'_>) -> Vec<Vec<i64>> {
    let exact = facets.shape.iter().flat_map(|shape| shape.eval(scope));
    let lists = facets.shape_in.iter().flat_map(|shapes| shapes.eval(scope));
    let shapes = exact.chain(lists.flat_map(|list| list.members().to_vec()));
    let flat = facets.numel.iter().flat_map(|count| count.eval(scope)?.ints());
    shapes.flat_map(|shape| shape.ints()).chain(flat).collect()
}

/// The right number of elements in another shape are the same bytes, a longer input holds all that
/// is read, and an operator may broadcast where its page does not say so.
fn serves_as(lab: &Lab<'_>, trial: &Trial<'_>, own: (Slot, &Tensor), wanted: &[i64]) -> bool {
    let (is_input, shape) = (|slot| direction(lab.contract(), slot) == Direction::In, &own.1.shape);
    let mut inputs = trial.case.tensors().filter(|(slot, _)| is_input(*slot));
    let count = |shape: &[i64]| shape.iter().try_fold(1i64, |count, n| count.checked_mul(*n));
    let broadcasts = match broadcast(shape, wanted) {
        Some(_) if is_input(own.0) => true,
        Some(both) => both == *shape && inputs.any(|(_, input)| input.shape == both),
        None => false,
    };
    let is_read = direction(lab.contract(), own.0) != Direction::Out && !has_empty_tensor(trial);
    !wanted.contains(&ANY)
        && (count(wanted) == count(shape) || is_read && count(wanted) < count(shape))
        || broadcasts && !has_empty_tensor(trial)
}

fn has_empty_tensor(trial: &Trial<'_>) -> bool {
    trial.case.tensors().any(|(_, tensor)| tensor.is_empty())
}
