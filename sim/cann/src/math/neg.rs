//! `aclnnNeg`.

use crate::kit::*;

/// A tile of the output, whatever its type.
const TILE_BYTES: usize = 32_320;

pub fn plan(input: Option<Tensor>, out: Option<Tensor>) -> Status<Plan> {
    present!(input, out);
    for tensor in [&input, &out] {
        let others = [Dtype::DOUBLE, Dtype::INT8, Dtype::INT32, Dtype::INT64];
        tensor.is_of(&[Dtype::FLOATS, Dtype::COMPLEX, &others])?;
    }
    converts(input.dtype, out.dtype)?;
    same_shape(&input, &out)?;
    Ok(Plan::new("Neg", move |launch| {
        negate(&launch.view(&input)?, &launch.view(&out)?)?;
        let bytes = out.len() * out.dtype.size();
        let follows_a_tile = bytes > TILE_BYTES && bytes % TILE_BYTES < BLOCK_BYTES;
        if LaterBug::NegShortBlock.is_on() && follows_a_tile && out.is_contiguous() {
            launch.finish_block(&out, out.len())?;
        }
        Ok(())
    }))
}

fn negate(input: &View, out: &View) -> Run {
    match input.dtype.class() {
        Class::Real => {
            for_tiles(input, out, &mut |tile: &mut [f64]| tile.iter_mut().for_each(|x| *x = -*x))
        }
        Class::Complex => for_tiles(input, out, &mut |tile: &mut [Complex]| {
            tile.iter_mut().for_each(|x| *x = Complex(-x.0, -x.1));
        }),
        _ => for_tiles(input, out, &mut |tile: &mut [i64]| {
            tile.iter_mut().for_each(|x| *x = x.wrapping_neg())
        }),
    }
}
