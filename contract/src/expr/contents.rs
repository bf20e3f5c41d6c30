//! Questions about a tensor's `values`, answered from the pattern or the recipe where that is
//! quicker than from the elements.

use npufuzz_model::limits::MAX_VALUES;
use npufuzz_model::{Number, PartitionForm, Recipe, Tensor};

use super::operators::{add, multiply};
use super::value::OVERFLOW;
use super::{EvalError, Value};

type Outcome = Result<Value<'static>, EvalError>;

const TOO_MANY: EvalError = EvalError("the tensor has too many values to list");

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Question {
    /// Each number that occurs, in any order and any number of times.
    Members,
    /// Some of those, with the least and the greatest.
    Outline,
    Count,
    Sum,
    Distinct,
    Sorted,
}

impl Question {
    pub fn answer(self, tensor: &Tensor) -> Outcome {
        match self {
            Self::Members => members(tensor).map(Value::from_iter),
            Self::Outline => Ok(tensor.outline().into_iter().collect()),
            Self::Count => Ok(Value::Int(tensor.numel().ok_or(OVERFLOW)? as i64)),
            Self::Sum => sum_over(tensor, |number| Ok(number.into())),
            Self::Distinct => is_distinct(tensor).map(Value::Bool),
            Self::Sorted => is_sorted(tensor).map(Value::Bool),
        }
    }
}

/// Unless there are more than a case could spell.
pub(crate) fn elements(tensor: &Tensor) -> Result<impl Iterator<Item = Number>, EvalError> {
    let is_few = tensor.numel().is_some_and(|count| count <= MAX_VALUES as u64);
    is_few.then(|| tensor.elements()).ok_or(TOO_MANY)
}

pub(crate) fn members(tensor: &Tensor) -> Result<Vec<Number>, EvalError> {
    match tensor.recipe() {
        Some(recipe) if recipe.mask_style().is_none() => Ok(elements(tensor)?.collect()),
        _ => Ok(tensor.outline()),
    }
}

/// The sum of what `term` makes of each element. It is called once for each number of a pattern.
pub(super) fn sum_over<'a>(
    tensor: &Tensor,
    mut term: impl FnMut(Number) -> Result<Value<'a>, EvalError>,
) -> Result<Value<'a>, EvalError> {
    let count = tensor.numel().ok_or(OVERFLOW)? as i64;
    if count == 0 || tensor.recipe().is_some() {
        return elements(tensor)?.try_fold(Value::Int(0), |sum, next| add(&[sum, term(next)?]));
    }
    let expanded = tensor.shape.iter().zip(tensor.strides.iter().flatten());
    let copies: i64 = expanded.filter(|axis| *axis.1 == 0).map(|axis| axis.0).product();
    let (pattern, filled) = (tensor.outline(), count / copies);
    let period = pattern.len() as i64;
    (0..).zip(pattern).try_fold(Value::Int(0), |sum, (position, number)| {
        let times = (filled / period + i64::from(position < filled % period)) * copies;
        add(&[sum, multiply(&[term(number)?, Value::Int(times)])?])
    })
}

pub(crate) fn is_distinct(tensor: &Tensor) -> Result<bool, EvalError> {
    let count = tensor.numel().ok_or(OVERFLOW)?;
    if count > tensor.pattern_length() as u64 {
        return Ok(false);
    }
    Ok(has_distinct_runs(tensor, count) || all_differ(elements(tensor)?))
}

/// Whether its recipe alone shows that each run of so many elements has no number twice.
pub(crate) fn has_distinct_runs(tensor: &Tensor, run: u64) -> bool {
    let (row, count) = (tensor.shape.last().map_or(1, |&row| row as u64), tensor.numel());
    let group = |whole: bool| if whole { count.unwrap_or(u64::MAX) } else { row };
    let (group, low, high) = match tensor.recipe() {
        Some(Recipe::Permutation { whole }) => (group(whole), 0, i128::from(group(whole)) - 1),
        Some(Recipe::Distinct { low, high, whole }) => (group(whole), low.into(), high.into()),
        _ => return false,
    };
    let holds_ids = |(least, most): (i128, i128)| least <= low && high <= most;
    tensor.dtype.integer_range().is_some_and(holds_ids)
        && !tensor.overlaps_itself()
        && group.is_multiple_of(run)
        && i128::from(group) <= high - low + 1
}

pub(crate) fn is_sorted(tensor: &Tensor) -> Result<bool, EvalError> {
    let count = tensor.numel().ok_or(OVERFLOW)?;
    let decisive = match tensor.recipe() {
        _ if tensor.overlaps_itself() => count,
        Some(Recipe::Partition { form: PartitionForm::Ends | PartitionForm::Offsets, .. }) => 0,
        Some(_) => count,
        // After one period and the start of the next, nothing new comes.
        None => tensor.pattern_length() as u64 + 1,
    };
    let seen = decisive.min(MAX_VALUES as u64 + 1);
    let is_sorted = tensor.elements().take(seen as usize).map(Number::as_f64).is_sorted();
    if is_sorted && seen < decisive { Err(TOO_MANY) } else { Ok(is_sorted) }
}

/// As `==` tells them apart: the two zeros are one number, and no NaN is another.
pub(crate) fn all_differ(numbers: impl Iterator<Item = Number>) -> bool {
    let keys = numbers.filter_map(|number| match number {
        Number::Int(whole) => Some((whole, 0)),
        Number::Float(float) if float.fract() == 0.0 && float.abs() < 1e30 => {
            Some((float as i128, 0))
        }
        Number::Float(float) => (!float.is_nan()).then_some((0, float.to_bits())),
    });
    let mut keys: Vec<_> = keys.collect();
    keys.sort_unstable();
    keys.windows(2).all(|pair| pair[0] != pair[1])
}
