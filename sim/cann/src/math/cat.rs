//! `aclnnCat`: joins tensors along an axis.

use crate::kit::*;

/// The most tensors that one kernel takes.
const BATCH: usize = 32;

pub fn plan(tensors: Option<Vec<Option<Tensor>>>, dim: i64, out: Option<Tensor>) -> Status<Plan> {
    present!(tensors, out);
    if Bug::CatNullMember.is_on() {
        tensors.iter().for_each(|member| dereference(member.as_ref()));
    }
    let mut tensors = members(tensors, "tensors")?;
    require!(!tensors.is_empty(), "The list of tensors cannot be empty.");
    check_dtypes(&tensors, &out)?;
    let axis = check_shapes(&tensors, dim, &out)?;
    if Bug::CatBatchOrder.is_on() {
        tensors = tensors.chunks(BATCH).rev().flatten().cloned().collect();
    }
    let mut start = 0;
    let mut copies = Vec::new();
    for tensor in tensors {
        let len = tensor.size(axis) as i64;
        if !tensor.is_empty() {
            copies.push((tensor, out.narrowed(axis, start, len)));
        }
        start += len;
    }
    Ok(Plan::new("ConcatD", move |launch| {
        copies.iter().try_for_each(|(from, to)| launch.copy(from, to))
    }))
}

fn check_dtypes(tensors: &[Tensor], out: &Tensor) -> Status {
    let [unsigned, float8, scale, float4] =
        [Dtype::WIDE_UNSIGNED, Dtype::FLOAT8, &[Dtype::FLOAT8_E8M0], Dtype::FLOAT4].map(on_950);
    let dtypes = [Dtype::COMMON, &[Dtype::COMPLEX64], unsigned, float8, scale, float4];
    tensors.iter().chain([out]).try_for_each(|tensor| tensor.is_of(&dtypes))?;
    let common = tensors
        .iter()
        .try_fold(tensors[0].dtype, |common, tensor| promoted(common, tensor.dtype))?;
    converts(common, out.dtype)
}

fn check_shapes(tensors: &[Tensor], dim: i64, out: &Tensor) -> Status<usize> {
    tensors.iter().try_for_each(|tensor| tensor.has_rank(1..=8))?;
    let axis = tensors[0].axis(dim)?;
    let mut shape = tensors[0].shape.clone();
    let mut total = Some(0i64);
    for tensor in tensors {
        shape[axis] = tensor.size(axis) as i64;
        if !(Bug::CatEmptyMember.is_on() && tensor.is_empty()) {
            tensor.has_shape(&shape)?;
        }
        total = total.and_then(|total| total.checked_add(shape[axis]));
    }
    shape[axis] = total.unwrap_or(-1);
    out.has_shape(&shape).map(|()| axis)
}
