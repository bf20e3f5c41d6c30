//! `aclnnRepeat`: tiles a tensor along each axis.

use crate::kit::*;

pub fn plan(input: Option<Tensor>, repeats: Option<Vec<i64>>, out: Option<Tensor>) -> Status<Plan> {
    present!(input, repeats, out);
    input.is_of(&[Dtype::COMMON, Dtype::COMPLEX, Dtype::WIDE_UNSIGNED, on_950(Dtype::FLOAT8)])?;
    same_dtype(&input, &out)?;
    out.is_of(&[&[input.dtype]])?;
    require!(repeats.len() <= 8, "The size of repeats cannot be larger than 8.");
    require!(repeats.len() >= input.rank(), "repeats has fewer entries than self has dimensions.");
    require!(repeats.iter().all(|&times| times >= 0), "repeats cannot be negative: {repeats:?}.");
    let is_empty = input.is_empty() || repeats.contains(&0);
    if Bug::RepeatEarlyReturn.is_on() && (is_empty || out.is_empty()) {
        return Ok(Plan::nothing());
    }
    let padded = [vec![1; repeats.len() - input.rank()], input.shape.clone()].concat();
    let sizes =
        padded.iter().zip(&repeats).map(|(size, &times)| size.checked_mul(times).unwrap_or(-1));
    out.has_shape(&sizes.collect::<Vec<_>>())?;
    if is_empty {
        return Ok(Plan::nothing());
    }
    // The broadcast behind it has eight axes: two for each that repeats, and one for the first.
    let repeated = repeats.iter().skip(1).filter(|&&times| times != 1).count();
    require!(repeated <= 3 => INNER_NULLPTR, "Too many dimensions are repeated at once.");
    let source = tiled(&input.broadcast_to(&padded), &repeats);
    Ok(Plan::new("Tile", move |launch| launch.copy(&source, &out)))
}

/// Puts an axis of stride 0 before each axis.
fn tiled(input: &Tensor, repeats: &[i64]) -> Tensor {
    let shape = repeats.iter().zip(&input.shape).flat_map(|(&times, &size)| [times, size]);
    input.with_axes(shape.collect(), input.strides.iter().flat_map(|&stride| [0, stride]).collect())
}
