//! Whether an output is meant to be wholly written, where its contract does not say.
//!
//! It may be off under a flag, scattered into, filled as far as the data go, or larger than its use.
//! None of that depends on lengths alone, as a dropped tail or an early return does.

use npufuzz_contract::Tag;
use npufuzz_corpus::Editor;
use npufuzz_model::{Arg, Case, Direction, Ending, Slot, Tensor};
use npufuzz_policy::may_hold_indices;

use crate::lab::{DeviceError, Lab};
use crate::oracle::trial::{breaks_no_promise, direction, inputs, with_facets};
use crate::oracle::{Outcome, vary};

/// The lengths of twins: a short odd one, and whole blocks in any dtype.
const ODD_LENGTH: i64 = 5;
const ALIGNED_LENGTH: i64 = 32;
/// An output of a multiple of so many elements may have been rounded up, as masks are.
const ROUNDING: u64 = 8;
/// In fewer elements, a scatter or a triangle may cover everything.
const LEAST_TWIN_ELEMENTS: u64 = 4;
const MAX_TWIN_BYTES: u64 = 256 << 10;

/// For a gap of `count` of the output's `elements`.
pub(in crate::oracle) fn is_to_be_filled(
    lab: &mut Lab<'_>,
    case: &Case,
    output: Slot,
    [count, elements]: [u64; 2],
) -> Result<bool, DeviceError> {
    let contract = lab.contract().clone();
    let has_indices = contract.has_tag(Tag::Indexed)
        || inputs(&contract, case).skip(1).any(|(_, tensor)| may_hold_indices(tensor));
    let is_sized_by_input = inputs(&contract, case)
        .any(|(slot, it)| slot.member == output.member && it.numel() == Some(elements));
    if is_sized_by_input && !has_indices && count * 2 <= elements {
        return Ok(true);
    }
    // A call with an empty result may return at once, and leave its statistics alone.
    let is_empty_output = |(slot, tensor): (Slot, &Tensor)| {
        slot.member == output.member
            && direction(&contract, slot) == Direction::Out
            && tensor.is_empty()
    };
    if case.tensors().any(is_empty_output) {
        return Ok(false);
    }
    let question = ("filled", output.param, absent_arguments(case));
    if lab.notes().lessons.is_hopeless(case, &question) {
        return Ok(false);
    }
    let is_filled = twin_is_filled(lab, case, output, [count, elements])?;
    lab.notes().lessons.note(case, &question, is_filled);
    Ok(is_filled && has_its_right_size(lab, case, output)?)
}

fn absent_arguments(case: &Case) -> Vec<bool> {
    case.args.values().map(|arg| *arg == Arg::Null).collect()
}

/// Whether the call leaves a gap, and the same call at other lengths none, whatever the contents.
fn twin_is_filled(
    lab: &mut Lab<'_>,
    case: &Case,
    output: Slot,
    [count, elements]: [u64; 2],
) -> Result<bool, DeviceError> {
    let may_be_rounded = elements.is_multiple_of(ROUNDING) && count < elements;
    for length in [ODD_LENGTH].into_iter().chain((!may_be_rounded).then_some(ALIGNED_LENGTH)) {
        let twin = with_lengths(lab, case, length);
        if twin.tensor(output).and_then(|tensor| tensor.numel())
            >= Some(LEAST_TWIN_ELEMENTS.min(elements))
            && leaves_gaps(lab, &twin, output)? == Some(false)
        {
            return Ok(leaves_gaps(lab, case, output)? == Some(true));
        }
    }
    Ok(false)
}

/// Each free length in turn becomes `length`, unless that breaks a rule or takes too much memory.
fn with_lengths(lab: &Lab<'_>, case: &Case, length: i64) -> Case {
    let editor = Editor::new(lab.contract(), lab.soc());
    vary::axes(&editor, case).into_iter().fold(case.clone(), |twin, (axis, own)| {
        let is_usable = |next: &Case| {
            (own > length || next.bytes().is_some_and(|bytes| bytes <= MAX_TWIN_BYTES))
                && breaks_no_promise(&lab.judge(next))
        };
        editor.set(&twin, &axis, &length.into()).filter(is_usable).unwrap_or(twin)
    })
}

/// With zeros in all inputs, and with ones: equal indices scatter into one place, and equal data
/// give few distinct results. `None` unless those that complete agree.
fn leaves_gaps(lab: &mut Lab<'_>, case: &Case, output: Slot) -> Result<Option<bool>, DeviceError> {
    let mut gaps = Vec::new();
    for value in [0i64, 1] {
        let uniform = vary::map_tensors(case, |slot, tensor| {
            if direction(lab.contract(), slot) != Direction::Out {
                // As an index, 1 may be past the end of its axis.
                let value = if may_hold_indices(tensor) { 0 } else { value };
                tensor.values = vec![value.into()];
            }
        });
        if breaks_no_promise(&lab.judge(&uniform)) {
            let seen = lab.call(&uniform, &lab.options(&uniform))?;
            let effects = seen.tensors.iter().find(|effects| effects.slot == output);
            let effects = effects.filter(|_| seen.ending == Ending::Completed);
            gaps.extend(effects.map(|effects| effects.marked_elements > 0));
        }
    }
    Ok(gaps.first().copied().filter(|first| gaps.last() == Some(first)))
}

/// The contract gives its shape, or the operator refuses a longer one.
fn has_its_right_size(lab: &mut Lab<'_>, case: &Case, output: Slot) -> Result<bool, DeviceError> {
    let is_stated = with_facets(lab.contract(), case, lab.soc(), output, |facets, scope| {
        let shape = facets.shape.as_ref().and_then(|shape| shape.eval(scope).ok()?.ints().ok());
        shape.as_ref() == case.tensor(output).map(|tensor| &tensor.shape)
    });
    if is_stated {
        return Ok(true);
    }
    let longer = vary::map_tensors(case, |slot, tensor| {
        if slot == output {
            let row = tensor.shape.pop().unwrap_or(1);
            tensor.shape.push(row + 1);
            tensor.strides = None;
        }
    });
    Ok(matches!(Outcome::of(&lab.call(&longer, &lab.options(&longer))?), Outcome::Refused(_)))
}
