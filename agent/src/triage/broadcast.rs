//! Conditions on two inputs of different shapes, one of which is broadcast to the other.

use npufuzz_contract::Contract;
use npufuzz_corpus::{Editor, FactorKind};
use npufuzz_model::{Case, Condition, Direction, Pattern, Slot};

use super::Stop;
use super::prober::Prober;
use super::terms::tensor_term;

/// Operands come first in a signature.
const MAX_OPERANDS: usize = 3;

/// The ways to state that a hit needs the broadcast, if it is gone with the shapes equal. The prober
/// is left with the trials that tell these ways apart.
pub(super) fn find(
    prober: &mut Prober<'_, '_>,
    editor: &Editor<'_>,
    contract: &Contract,
) -> Result<Vec<Condition>, Stop> {
    let case = prober.case().clone();
    let is_input = |slot: Slot| contract.signature.params[slot.param].direction != Direction::Out;
    let inputs = case.tensors().filter(|(slot, tensor)| is_input(*slot) && !tensor.is_empty());
    let inputs: Vec<_> = inputs.take(MAX_OPERANDS).collect();
    for (&(small, narrow), &(large, wide)) in
        inputs.iter().flat_map(|one| inputs.iter().map(move |other| (one, other)))
    {
        let (narrow, wide) = (&narrow.shape, &wide.shape);
        if narrow == wide || npufuzz_contract::broadcast(narrow, wide).as_ref() != Some(wide) {
            continue;
        }
        let mut ask =
            |shapes: &[Vec<i64>; 2]| match with_shapes(editor, &case, [small, large], shapes) {
                Some(case) => prober.ask(&case),
                None => Ok(None),
            };
        let lengthened = [vec![2], wide.clone()].concat();
        if ask(&[wide.clone(), wide.clone()])? == Some(false)
            && ask(&[lengthened.clone(), lengthened])? == Some(false)
        {
            for shapes in other_broadcasts(narrow, wide) {
                ask(&shapes)?;
            }
            return Ok(conditions(&tensor_term(&case, small), &tensor_term(&case, large)));
        }
    }
    Ok(Vec::new())
}

/// The other way round, along the last axis alone, and along the first: with and without that axis.
fn other_broadcasts(narrow: &[i64], wide: &[i64]) -> [[Vec<i64>; 2]; 4] {
    let (last, outer) =
        wide.split_last().map_or((2, &[][..]), |(last, outer)| (*last.max(&2), outer));
    let shape = |first: &[i64], last| [first, outer, &[last]].concat();
    [
        [wide.to_vec(), narrow.to_vec()],
        [shape(&[2], 1), shape(&[2], last)],
        [shape(&[1], last), shape(&[2], last)],
        [shape(&[], last), shape(&[2], last)],
    ]
}

/// `None` where the contract ties a shape to another.
fn with_shapes(
    editor: &Editor<'_>,
    case: &Case,
    slots: [Slot; 2],
    shapes: &[Vec<i64>; 2],
) -> Option<Case> {
    let set = |case: Case, (slot, kind, value): (Slot, FactorKind, i64)| {
        let mut factors = editor.factors(&case).into_iter();
        let factor =
            factors.find(|f| (f.param, f.member, f.kind) == (slot.param, slot.member, kind));
        match factor.filter(|factor| factor.value != value.into()) {
            Some(factor) => editor.set(&case, &factor, &value.into()),
            None => Some(case),
        }
    };
    let wanted = || slots.into_iter().zip(shapes);
    let ranks = wanted().map(|(slot, shape)| (slot, FactorKind::Rank, shape.len() as i64));
    let lengths = wanted().flat_map(|(slot, shape)| {
        shape.iter().enumerate().map(move |(axis, n)| (slot, FactorKind::Length { axis }, *n))
    });
    // Lengths of 1 first, so that the two broadcast at every step.
    let ones = lengths.clone().map(|(slot, kind, _)| (slot, kind, 1));
    let case = ranks.chain(ones).chain(lengths).try_fold(case.clone(), set)?;
    let is_done =
        wanted().all(|(slot, shape)| case.tensor(slot).is_some_and(|t| t.shape == *shape));
    is_done.then_some(case)
}

fn conditions(small: &str, large: &str) -> Vec<Condition> {
    let measures: [fn(&str) -> String; 5] = [
        |name| format!("{name}.shape"),
        |name| format!("{name}.numel"),
        |name| format!("{name}.rank"),
        |name| format!("{name}.shape[-1]"),
        |name| format!("length_at({name}.shape, -1)"),
    ];
    let texts = measures.into_iter().flat_map(|measure| {
        ["!=", "<"].map(|is| format!("{} {is} {}", measure(small), measure(large)))
    });
    texts
        .map(|text| Condition { text, term: small.to_owned(), pattern: Pattern::Broadcast })
        .collect()
}
