//! Which parameter each input of an ATK entry stands for.

use npufuzz_contract::Contract;
use npufuzz_model::{Arg, CType, Direction, Param};

use super::input::Input;
use crate::pattern;
use crate::seeds::{Notes, is_optional, names_of};

/// Shorter names differ by a letter on purpose.
const SHORTEST_MISSPELT: usize = 5;

/// By its name, then by a name much like it, and then by its kind. Only its name makes an input
/// an output.
pub(super) fn place(
    inputs: &[Input],
    contract: &Contract,
    notes: &mut Notes,
) -> Result<Vec<Option<Arg>>, String> {
    let (params, names) = (&contract.signature.params, names_of(contract));
    let mut placing = Placing { inputs, params, places: vec![None; inputs.len()] };
    let is_named = |input: &Input, at: usize| {
        let position = |name| names.position(name).or_else(|| names.position(untyped(name)));
        input.name().and_then(position) == Some(at) && input.may_be(params[at].ctype)
    };
    let is_read = |at: usize| params[at].direction != Direction::Out;
    placing.fill(|input, at| is_read(at) && is_named(input, at));
    let named = placing.places.clone();
    placing.fill(|input, at| {
        is_read(at)
            && input.looks_like(params[at].ctype)
            && input.name().is_some_and(|name| differ_by_a_letter(name, &params[at].name))
    });
    let is_needed = |at: &usize| {
        let Param { name, ctype, .. } = &params[*at];
        is_read(*at)
            && matches!(ctype, CType::Tensor | CType::TensorList)
            && !is_optional(contract, name)
    };
    // A gradient's input may have the name of its output.
    if placing.loose_tensors().count() > placing.free().filter(is_needed).count() {
        placing.fill(is_named);
    }
    let loose_before = placing.loose_tensors().count();
    let is_alike = |input: &Input, at: usize| is_read(at) && input.looks_like(params[at].ctype);
    placing.fill(|input, at| is_alike(input, at) && input.has_form_of(params[at].ctype));
    placing.fill(is_alike);
    // With tensors that go by their order, there is no telling which is one too many.
    if let Some(surplus) = placing.loose_tensors().next()
        && (placing.loose_tensors().count() < loose_before || inputs[surplus].name().is_none())
    {
        return Err(format!(
            "{} fits no parameter of {}",
            label(inputs, surplus),
            contract.operator()
        ));
    }
    let mut given = vec![None; params.len()];
    for (number, (input, &place)) in inputs.iter().zip(&placing.places).enumerate() {
        let label = label(inputs, number);
        let Some(at) = place else {
            notes.insert(format!(
                "{label} is no parameter of {}, and is left out",
                contract.operator()
            ));
            continue;
        };
        let Param { name, ctype, .. } = &params[at];
        if input.name().is_some()
            && named[number].is_none()
            && !is_named(input, at)
            && (number, at) != (0, 0)
        {
            notes.insert(format!("{label} is taken for `{name}`"));
        }
        given[at] = input.arg(*ctype, name, notes)?;
    }
    Ok(given)
}

struct Placing<'a> {
    inputs: &'a [Input],
    params: &'a [Param],
    /// For each input, the position of its parameter.
    places: Vec<Option<usize>>,
}

impl Placing<'_> {
    /// Gives each input that has no place the first free one that fits.
    fn fill(&mut self, fits: impl Fn(&Input, usize) -> bool) {
        for (number, input) in self.inputs.iter().enumerate() {
            let place = self.places[number].or_else(|| self.free().find(|&at| fits(input, at)));
            self.places[number] = place;
        }
    }

    fn free(&self) -> impl Iterator<Item = usize> {
        (0..self.params.len()).filter(|&at| !self.places.contains(&Some(at)))
    }

    fn loose_tensors(&self) -> impl Iterator<Item = usize> {
        (0..self.inputs.len())
            .filter(|&at| self.places[at].is_none() && self.inputs[at].is_tensor())
    }
}

fn label(inputs: &[Input], at: usize) -> String {
    inputs[at]
        .name()
        .map_or_else(|| format!("input {}", at + 1), |name| format!("the input `{name}`"))
}

/// A name may end in its type, as `scalesH_double` does.
fn untyped(name: &str) -> &str {
    pattern!("_(int|float|double|bool)$").find(name).map_or(name, |end| &name[..end.start()])
}

/// Whether one name has a letter more than the other, as `scale1` and `scales1`.
fn differ_by_a_letter(given: &str, declared: &str) -> bool {
    let names = [untyped(given), declared.trim_end_matches("Optional")];
    let mut names = names.map(|name| name.replace('_', "").to_lowercase().into_bytes());
    names.sort_by_key(Vec::len);
    let [short, long] = names;
    let same = short.iter().zip(&long).take_while(|(left, right)| left == right).count();
    short.len() >= SHORTEST_MISSPELT
        && long.len() == short.len() + 1
        && long[same].is_ascii_alphabetic()
        && short[same..] == long[same + 1..]
}
