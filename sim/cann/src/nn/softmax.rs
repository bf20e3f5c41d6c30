//! `aclnnSoftmax`.

use crate::kit::*;

const RESERVED_BYTES: usize = 1024;
/// A row is held twice, as float32.
const BYTES_PER_ELEMENT: usize = 8;

pub fn plan(input: Option<Tensor>, dim: i64, out: Option<Tensor>) -> Status<Plan> {
    present!(input, out);
    input.is_of(&[Dtype::FLOATS, &[Dtype::DOUBLE]])?;
    out.is_of(&[Dtype::FLOATS, &[Dtype::DOUBLE]])?;
    let axis = input.axis(dim)?;
    same_shape(&input, &out)?;
    let len = input.size(axis);
    require!(len > 0 || !Bug::SoftmaxEmptyAxis.is_on() => TILING_ERROR, "Failed to execute tiling: the axis is empty.");
    if input.is_empty() {
        return Ok(Plan::nothing());
    }
    let reserved = if Bug::SoftmaxRowFit.is_on() { 0 } else { RESERVED_BYTES };
    let holds_whole_row = len <= tile_len(reserved, BYTES_PER_ELEMENT);
    let (input, out) = (input.with_axis_last(axis), out.with_axis_last(axis));
    let plan = Plan::new("SoftmaxV2", move |launch| {
        if holds_whole_row && len * BYTES_PER_ELEMENT + RESERVED_BYTES > soc().buffer_bytes {
            return Err(Fault::BufferOverflow);
        }
        run(&launch.view(&input)?, &launch.view(&out)?, len)
    });
    Ok(plan.with_tiling_key(if holds_whole_row { 1000 } else { 2000 }))
}

fn run(input: &View, out: &View, len: usize) -> Run {
    let tile = tile_len(RESERVED_BYTES, BYTES_PER_ELEMENT);
    let is_one_instruction =
        Bug::SoftmaxRepeatCount.is_on() && len * size_of::<f32>() <= BLOCK_BYTES;
    for_rows(input, input.dtype, out, len, tile, &mut |number, row: &mut [f64]| {
        let peak = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        row.iter_mut().for_each(|value| *value = (*value - peak).exp());
        if !is_one_instruction || number % (tile / len) < MAX_REPEATS {
            let inverse = 1.0 / row.iter().sum::<f64>();
            row.iter_mut().for_each(|value| *value *= inverse);
        }
    })
}
