//! Strings that name a layout with a letter for each axis, such as `BSND` and `NCHW`.

use npufuzz_contract::Contract;
use npufuzz_model::{Arg, Case, Direction};

use crate::dice::Dice;
use crate::view::reshape;

/// A letter that stands for two axes: the hidden size for heads, and tokens for sequences.
const MERGED: [(u8, [u8; 2]); 2] = [(b'H', *b"ND"), (b'T', *b"BS")];

/// Moves the axes of the required tensors from one layout to another, if both strings spell one.
/// In `BNSD_BSND` the second half is that of the outputs.
pub(super) fn rearrange(contract: &Contract, case: &mut Case, layouts: [&str; 2], dice: &mut Dice) {
    let counts = case.args.values().filter_map(|arg| match arg {
        Arg::Int(count @ 1..=1024) => Some(*count as i64),
        _ => None,
    });
    let heads = dice.among(Vec::from_iter(counts).into_iter()).unwrap_or(1);
    for (param, arg) in contract.signature.params.iter().zip(case.args.values_mut()) {
        let is_optional =
            contract.spec.args.get(&param.name).is_some_and(|it| it.optional == Some(true));
        let [old, new] = layouts.map(|layout| match layout.split_once('_') {
            Some((_, outputs)) if param.direction == Direction::Out => outputs.as_bytes(),
            Some((inputs, _)) => inputs.as_bytes(),
            None => layout.as_bytes(),
        });
        for tensor in arg.members_mut().iter_mut().filter_map(Arg::as_tensor_mut) {
            if let Some(shape) = moved(&tensor.shape, old, new, heads).filter(|_| !is_optional) {
                reshape(tensor, shape);
            }
        }
    }
}

fn moved(shape: &[i64], old: &[u8], new: &[u8], heads: i64) -> Option<Vec<i64>> {
    (shape.len() == old.len() && old.iter().all(u8::is_ascii_uppercase)).then_some(())?;
    let own = |letter: u8| old.iter().position(|&known| known == letter).map(|axis| shape[axis]);
    let length = |letter: u8| {
        MERGED.into_iter().find_map(|(merged, [outer, inner])| {
            if letter == merged {
                return own(outer)?.checked_mul(own(inner)?);
            }
            let whole = own(merged)?;
            let parts = if merged == b'H' && whole % heads == 0 { heads } else { 1 };
            [(outer, parts), (inner, whole / parts)]
                .into_iter()
                .find(|it| it.0 == letter)
                .map(|it| it.1)
        })
    };
    new.iter().map(|&letter| own(letter).or_else(|| length(letter))).collect()
}
