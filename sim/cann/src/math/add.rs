//! `aclnnAdd`: self + alpha × other.

use super::binary::{Binary, DTYPES};
use crate::kit::*;

struct Add {
    operands: Binary,
    alpha: Scalar,
    len: usize,
    through_float: bool,
}

pub fn plan(
    input: Option<Tensor>,
    other: Option<Tensor>,
    alpha: Option<Scalar>,
    out: Option<Tensor>,
) -> Status<Plan> {
    present!(input, other, alpha, out);
    let operands = Binary::check(&input, &other, out)?;
    let common = operands.common;
    supported("alpha", alpha.dtype, DTYPES)?;
    converts(alpha.dtype, common)?;
    let Complex(real, imaginary) = alpha.get();
    let mut len = operands.out.len();
    if Bug::AddZeroAlpha.is_on() && real == 0.0 && imaginary == 0.0 {
        len = len.min(input.len());
    }
    let through_float = Bug::AddThroughFloat.is_on() && common == Dtype::INT32 && real != 1.0;
    let kernel = Add { operands, alpha, len, through_float };
    Ok(Plan::new("Add", move |launch| in_lane_of!(common, kernel.run(launch))))
}

impl Add {
    fn run<T: Lane>(&self, launch: &Launch) -> Run {
        let alpha: T = self.alpha.get();
        self.operands.run(launch, self.len, &|_, lefts: &mut [T], rights| {
            lefts
                .iter_mut()
                .zip(rights)
                .for_each(|(left, right)| *left = left.plus(alpha.times(*right)));
            if self.through_float {
                T::narrow(lefts, Dtype::FLOAT);
            }
        })
    }
}
