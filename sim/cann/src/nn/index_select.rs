//! `aclnnIndexSelect`: picks whole slices along one axis.

use super::gather::{INDEX_DTYPES, pick_along};
use crate::kit::*;

pub fn plan(
    input: Option<Tensor>,
    dim: i64,
    index: Option<Tensor>,
    out: Option<Tensor>,
) -> Status<Plan> {
    present!(input, index, out);
    input.is_of(&[Dtype::COMMON, Dtype::COMPLEX, Dtype::WIDE_UNSIGNED])?;
    let is_unlisted = Bug::IndexSelectFormat.is_on() && input.format == Format::HWCN;
    require!(!is_unlisted, "Format of self is not supported.");
    index.is_of(INDEX_DTYPES)?;
    index.has_rank(0..=1)?;
    out.is_of(&[&[input.dtype]])?;
    let axis = input.axis(dim)?;
    let (mut shape, mut strides) = (input.shape.clone(), vec![0; input.rank()]);
    if input.rank() == 0 {
        require!(index.len() == 1, "index must have one element when self has no dimensions.");
    } else {
        shape[axis] = index.len() as i64;
        strides[axis] = index.strides.first().copied().unwrap_or(0);
    }
    out.has_shape(&shape)?;
    if out.is_empty() {
        return Ok(Plan::nothing());
    }
    let index = index.with_axes(shape, strides);
    Ok(Plan::new("GatherV2", move |launch| pick_along(launch, axis, &input, &index, &out)))
}
