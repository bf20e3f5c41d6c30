//! Broadcast operands against expanded copies of them.

use npufuzz_contract::broadcast;
use npufuzz_model::{Case, Direction, Kind, Slot, Tensor};

use super::results::{self, Subject};
use super::twin::{self, Relation};
use super::window::{MAX_SPELT_OUT, pattern_of};
use super::{Found, Results, batch};
use crate::lab::{DeviceError, Lab, Thoroughness};
use crate::oracle::trial::{direction, with_facets};

/// A product of matrices broadcasts all but so many axes.
const MATRIX_AXES: usize = 2;

struct Expansion {
    operands: Vec<Slot>,
    /// The output whose shape they take.
    output: Slot,
    /// How many of the operands' last axes stay as they are.
    kept_axes: usize,
}

pub(in crate::oracle) fn check(lab: &mut Lab<'_>, Results { subject, .. }: &Results<'_>) -> Found {
    let stated = lab.contract().spec.relations.as_ref().and_then(|relations| relations.broadcast);
    let Some(expansion) = Expansion::of(lab, subject).filter(|_| stated != Some(false)) else {
        return Ok(None);
    };
    let Some(full) = expansion.apply(subject.case) else { return Ok(None) };
    let Some(expected) = results::run(lab, &full)? else { return Ok(None) };
    let Some(mismatch) = subject.mismatch(subject.seen, &expected) else { return Ok(None) };
    let related = subject.standing_for(&full, &expected);
    let holds = expansion.kept_axes == 0
        && is_said_to_broadcast(lab, subject.case)
        && batch::is_pointwise(lab, subject, &full)?
        || twin::holds(lab, subject, subject.case, &expansion)?;
    // The expanded call may be the wrong one.
    if !holds
        || !results::is_steady(lab, &related)?
        || batch::check_subject(lab, &related, Thoroughness::Everything)?.is_some()
    {
        return Ok(None);
    }
    let hit = subject.hit(Kind::WrongValue, "broadcast", "with the operands expanded", &mismatch);
    Ok(Some(results::against_call(hit, &full, mismatch.difference.first)))
}

impl Expansion {
    fn of(lab: &Lab<'_>, subject: &Subject<'_>) -> Option<Self> {
        let (output, full) = subject.outputs().next()?;
        [0, MATRIX_AXES].into_iter().find_map(|kept_axes| {
            let operands = subject.case.tensors().filter(|(slot, tensor)| {
                direction(lab.contract(), *slot) == Direction::In
                    && slot.member.is_none()
                    && target(tensor, full, kept_axes).is_some()
                    // A tensor of rank 0 may count for less than others in type promotion.
                    && (tensor.rank() > 0 || subject.case.tensors().all(|(_, t)| t.dtype == tensor.dtype))
            });
            let operands: Vec<_> = operands.map(|(slot, _)| slot).collect();
            (!operands.is_empty()).then_some(Self { operands, output, kept_axes })
        })
    }

    fn apply(&self, case: &Case) -> Option<Case> {
        let (mut full, output) = (case.clone(), case.tensor(self.output)?);
        for &slot in &self.operands {
            let operand = case.tensor(slot).filter(|operand| !operand.overlaps_itself())?;
            *full.tensor_mut(slot)? = expanded(operand, &target(operand, output, self.kept_axes)?)?;
        }
        Some(full)
    }
}

/// The larger shape to which an operand broadcasts: the output's, with its own last axes.
fn target(operand: &Tensor, output: &Tensor, kept_axes: usize) -> Option<Vec<i64>> {
    let leading = &output.shape[..output.rank().checked_sub(kept_axes)?];
    let shape = [leading, &operand.shape[operand.rank().checked_sub(kept_axes)?..]].concat();
    let grows = operand.numel() < Tensor::new(operand.dtype, shape.clone()).numel();
    broadcast(&operand.shape, &shape).filter(|both| grows && *both == shape)
}

/// Without that word, a smaller operand may stand for a channel, or for a part of the output.
fn is_said_to_broadcast(lab: &Lab<'_>, case: &Case) -> bool {
    case.tensors().filter(|(slot, _)| slot.member.unwrap_or(0) == 0).any(|(slot, _)| {
        with_facets(lab.contract(), case, lab.soc(), slot, |facets, _| {
            facets.broadcasts_with.is_some() || facets.broadcasts_to.is_some()
        })
    })
}

impl Relation for Expansion {
    fn agrees(&self, lab: &mut Lab<'_>, twin: &Subject<'_>) -> Result<Option<bool>, DeviceError> {
        let Some(full) = self.apply(twin.case) else { return Ok(None) };
        Ok(results::run(lab, &full)?.map(|expected| {
            twin.outputs().all(|(slot, tensor)| {
                let [found, expected] =
                    [twin.seen, &expected].map(|run| results::contents(run, slot));
                found.zip(expected).is_some_and(|(a, b)| twin::is_tight(tensor.dtype, a, b))
            })
        }))
    }
}

/// A contiguous tensor of `shape` that holds what broadcasting `tensor` to it gives.
pub(super) fn expanded(tensor: &Tensor, shape: &[i64]) -> Option<Tensor> {
    let pattern = pattern_of(tensor)?;
    let own = Tensor::contiguous_strides(&tensor.shape).into_iter().zip(&tensor.shape);
    let mut strides = vec![0; shape.len().checked_sub(tensor.rank())?];
    strides.extend(own.map(|(stride, &length)| if length == 1 { 0 } else { stride }));
    // Leading axes that are broadcast only repeat the rest.
    let leading = strides.iter().take_while(|&&stride| stride == 0).count();
    let mut period = Tensor::new(tensor.dtype, shape[leading..].to_vec());
    period.strides = Some(strides.split_off(leading));
    let mut values = Vec::with_capacity(period.numel().filter(|&n| n <= MAX_SPELT_OUT)? as usize);
    period.for_each_address(|at| values.push(pattern[at % pattern.len()]));
    Some(Tensor { values, format: tensor.format, ..Tensor::new(tensor.dtype, shape.to_vec()) })
}

#[cfg(test)]
mod tests {
    use npufuzz_model::Dtype;

    use super::*;

    #[test]
    fn an_operand_of_a_product_grows_along_the_batch_alone() {
        let tensor = |shape: &[i64]| Tensor::new(Dtype::Float32, shape.to_vec());
        let grown = |shape, kept| target(&tensor(shape), &tensor(&[3, 4, 5]), kept);
        assert_eq!(grown(&[4, 1], 0), Some(vec![3, 4, 5]));
        assert_eq!(grown(&[1, 4, 9], 0), None);
        assert_eq!(grown(&[1, 4, 9], MATRIX_AXES), Some(vec![3, 4, 9]));
        assert_eq!(grown(&[3, 9, 5], MATRIX_AXES), None);
    }
}
