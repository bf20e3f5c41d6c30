//! `aclnnCumsum`. complex128 runs on the AI CPU, which is slow but not hung.

use std::thread;
use std::time::Duration;

use crate::kit::*;

const AI_CPU_TIME_PER_ELEMENT: Duration = Duration::from_micros(1);

struct Cumsum {
    /// Both have the summed axis last.
    input: Tensor,
    out: Tensor,
    drops_carry: bool,
}

pub fn plan(input: Option<Tensor>, dim: i64, dtype: Dtype, out: Option<Tensor>) -> Status<Plan> {
    present!(input, out);
    for tensor in [&input, &out] {
        tensor.is_of(&[Dtype::COMMON, Dtype::COMPLEX])?;
        require!(
            tensor.dtype != Dtype::BOOL,
            "{} not implemented for {}.",
            tensor.name,
            tensor.dtype
        );
    }
    supported("dtype", dtype, &[&[out.dtype]])?;
    converts(input.dtype, dtype)?;
    same_shape(&input, &out)?;
    let axis = input.axis(dim)?;
    if Bug::CumsumScalarWrap.is_on() {
        wrap_by_adding(dim, input.rank());
    }
    if input.is_empty() {
        return Ok(Plan::nothing());
    }
    let drops_carry = Bug::CumsumCarry.is_on() && axis + 1 < input.rank();
    let kernel =
        Cumsum { input: input.with_axis_last(axis), out: out.with_axis_last(axis), drops_carry };
    Ok(Plan::new("Cumsum", move |launch| in_lane_of!(dtype, kernel.run(launch))))
}

/// Never ends at rank 0, and then sleeps so as not to take a core from the tests.
#[inline(never)]
fn wrap_by_adding(dim: i64, rank: usize) {
    let mut axis = dim + rank as i64;
    while axis < 0 {
        axis += rank as i64;
        thread::sleep(Duration::from_millis(100));
    }
}

impl Cumsum {
    fn run<T: Lane>(&self, launch: &Launch) -> Run {
        let (input, out) = (launch.view(&self.input)?, launch.view(&self.out)?);
        if out.dtype == Dtype::COMPLEX128 {
            launch.extra_time.set(AI_CPU_TIME_PER_ELEMENT.mul_f64(out.len as f64));
        }
        let (len, tile) = (self.input.last_size(), tile_len(8192, 32));
        for_rows(&input, out.dtype, &out, len, tile, &mut |_, row: &mut [T]| {
            let mut carry = T::default();
            for part in row.chunks_mut(tile) {
                for value in part {
                    carry = carry.plus(*value);
                    *value = carry;
                }
                if self.drops_carry {
                    carry = T::default();
                }
            }
        })
    }
}
