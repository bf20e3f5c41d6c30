//! `aclnnLogSoftmax`.

use crate::kit::*;

/// From this length on, the axis is shared out among the cores.
const SHARED_AXIS: usize = 40;

pub fn plan(input: Option<Tensor>, dim: i64, out: Option<Tensor>) -> Status<Plan> {
    present!(input, out);
    for tensor in [&input, &out] {
        tensor.is_of(&[Dtype::FLOATS, &[Dtype::DOUBLE]])?;
        tensor.has_rank(1..=8)?;
    }
    let axis = input.axis(dim)?;
    same_shape(&input, &out)?;
    if input.is_empty() {
        return Ok(Plan::nothing());
    }
    let (len, inner) = (input.size(axis), count(&input.shape[axis + 1..]));
    let is_shared = len >= SHARED_AXIS && out.is_contiguous();
    let (rows, results) = (input.with_axis_last(axis), out.with_axis_last(axis));
    let plan = Plan::new("LogSoftmaxV2", move |launch| {
        run(&launch.view(&rows)?, &launch.view(&results)?, len)?;
        if is_shared && LaterBug::LogSoftmaxTailMask.is_on() {
            launch.finish_block(&out, inner)?;
        }
        Ok(())
    });
    Ok(plan.with_tiling_key(if is_shared { 2000 } else { 1000 }))
}

fn run(input: &View, out: &View, len: usize) -> Run {
    for_rows(input, input.dtype, out, len, tile_len(0, 8), &mut |_, row: &mut [f64]| {
        let peak = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let total = row.iter().map(|value| (value - peak).exp()).sum::<f64>().ln();
        row.iter_mut().for_each(|value| *value = *value - peak - total);
    })
}
