//! `aclnnGather`: picks along one axis, by an index for each output element.

use crate::kit::*;

pub const INDEX_DTYPES: &[&[Dtype]] = &[&[Dtype::INT32, Dtype::INT64]];

pub fn plan(
    input: Option<Tensor>,
    dim: i64,
    index: Option<Tensor>,
    out: Option<Tensor>,
) -> Status<Plan> {
    present!(input, index, out);
    input.is_of(&[Dtype::COMMON, Dtype::WIDE_UNSIGNED])?;
    out.is_of(&[&[input.dtype]])?;
    let axis = check_index(&input, dim, &index)?;
    same_shape(&index, &out)?;
    if index.is_empty() {
        return Ok(Plan::nothing());
    }
    require!(input.size(axis) > 0, "self is empty along dim, but index is not empty.");
    let input = input.corner(&index.shape, axis);
    Ok(Plan::new("GatherElementsV2", move |launch| {
        check_buffers(input.size(axis).saturating_mul(input.dtype.size()), index.dtype)?;
        pick_along(launch, axis, &input, &index, &out)
    }))
}

/// Checks that `index` fits within `input` on every axis but the one that `dim` names.
pub fn check_index(input: &Tensor, dim: i64, index: &Tensor) -> Status<usize> {
    index.is_of(INDEX_DTYPES)?;
    index.has_rank(input.rank()..=input.rank())?;
    let axis = input.axis(dim)?;
    let fits =
        (0..input.rank()).all(|other| other == axis || index.size(other) <= input.size(other));
    require!(
        fits,
        "index {:?} is larger than {} {:?} apart from dim.",
        index.shape,
        input.name,
        input.shape
    );
    Ok(axis)
}

/// The on-chip buffers hold a row of the input and a tile of indices as int64.
fn check_buffers(row_bytes: usize, index: Dtype) -> Run {
    let row_room =
        if Bug::GatherLongAxis.is_on() { usize::from(row_bytes as u16) } else { row_bytes };
    let index_room = if Bug::GatherNarrowIndex.is_on() { index.size() } else { size_of::<i64>() };
    if row_room < row_bytes || index_room < size_of::<i64>() {
        Err(Fault::BufferOverflow)
    } else {
        Ok(())
    }
}

/// The three tensors differ in shape only along `axis`. A negative index counts from the end.
pub fn pick_along(
    launch: &Launch,
    axis: usize,
    input: &Tensor,
    index: &Tensor,
    out: &Tensor,
) -> Run {
    let (places, row_len) = (input.size(axis) as i64, out.size(axis));
    let rows = launch.view(&input.with_axis_last(axis))?.stage()?;
    let (index, out) =
        (launch.view(&index.with_axis_last(axis))?, launch.view(&out.with_axis_last(axis))?);
    let mut numbers: Vec<i64> = buffer(out.len.min(tile_len(8192, 32)))?;
    let (mut row_start, mut left_in_row) = (0, row_len);
    for part in core_tiles(out.len, numbers.len()) {
        let numbers = &mut numbers[..part.len()];
        index.read(part.start, numbers);
        for number in &mut *numbers {
            if !(-places..places).contains(number) {
                return Err(Fault::Assertion("the index is in range"));
            }
            *number += row_start + if *number < 0 { places } else { 0 };
            left_in_row -= 1;
            if left_in_row == 0 {
                (row_start, left_in_row) = (row_start + places, row_len);
            }
        }
        rows.pick(numbers, &out, part.start);
    }
    Ok(())
}
