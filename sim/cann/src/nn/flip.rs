//! `aclnnFlip`: reverses some axes.

use crate::kit::*;

/// The vector mask that moves 16-byte elements. The default is 0.
const WIDE_MASK: u64 = 0xffff;

pub fn plan(input: Option<Tensor>, dims: Option<Vec<i64>>, out: Option<Tensor>) -> Status<Plan> {
    present!(input, dims, out);
    input.is_of(&[Dtype::COMMON, Dtype::COMPLEX])?;
    input.has_rank(1..=8)?;
    out.is_of(&[&[input.dtype]])?;
    same_shape(&input, &out)?;
    let (mut reversed, mut is_reversed) = (input.clone(), [false; 8]);
    for dim in dims {
        let axis = input.axis(dim)?;
        require!(!is_reversed[axis], "Dim {axis} appears multiple times in the list of dims.");
        is_reversed[axis] = true;
        reversed = reversed.narrowed(axis, input.shape[axis] - 1, input.shape[axis]);
        reversed.strides[axis] = input.strides[axis].wrapping_neg();
    }
    if input.is_empty() {
        return Ok(Plan::nothing());
    }
    let size = out.dtype.size();
    let plan = Plan::new("ReverseV2", move |launch| {
        let leaves_mask = Bug::FlipLeftoverMask.is_on() && size == 16;
        let mask_before = launch.leftover.replace(if leaves_mask { WIDE_MASK } else { 0 });
        if size == 1 && mask_before != 0 {
            return Err(Fault::BufferOverflow);
        }
        launch.copy(&reversed, &out)
    });
    Ok(plan.with_tiling_key(size as u32))
}
