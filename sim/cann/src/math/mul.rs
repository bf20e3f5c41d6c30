//! `aclnnMul`: self × other.

use super::binary::Binary;
use crate::kit::*;

struct Mul {
    operands: Binary,
    /// How much of each row the right operand covers.
    covered: usize,
}

pub fn plan(input: Option<Tensor>, other: Option<Tensor>, out: Option<Tensor>) -> Status<Plan> {
    present!(input, other, out);
    let operands = Binary::check(&input, &other, out)?;
    let common = operands.common;
    require!(
        !Bug::MulPromotedType.is_on() || common != Dtype::INT16,
        "Mul not implemented for {common}."
    );
    let is_duplicated = Bug::MulRepeatCount.is_on() && other.last_size() == 1;
    let kernel =
        Mul { operands, covered: if is_duplicated { MAX_REPEATS * VECTOR } else { usize::MAX } };
    Ok(Plan::new("Mul", move |launch| in_lane_of!(common, kernel.run(launch))))
}

impl Mul {
    fn run<T: Lane>(&self, launch: &Launch) -> Run {
        let row_len = self.operands.out.last_size();
        self.operands.run(launch, self.operands.out.len(), &|start, lefts: &mut [T], rights| {
            if row_len > self.covered {
                let uncovered =
                    (start..).zip(&mut *rights).filter(|(at, _)| at % row_len >= self.covered);
                uncovered.for_each(|(_, right)| *right = T::default());
            }
            lefts.iter_mut().zip(rights).for_each(|(left, right)| *left = left.times(*right));
        })
    }
}
