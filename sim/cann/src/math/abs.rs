//! `aclnnAbs`. Like many kernels it writes whole blocks, into the allocator's padding.

use crate::kit::*;

pub fn plan(input: Option<Tensor>, out: Option<Tensor>) -> Status<Plan> {
    present!(input, out);
    supported(input.name, input.dtype, &[Dtype::COMMON, &[Dtype::COMPLEX32, Dtype::COMPLEX64]])?;
    let magnitude = match input.dtype {
        Dtype::COMPLEX32 => Dtype::FLOAT16,
        Dtype::COMPLEX64 => Dtype::FLOAT,
        real => real,
    };
    supported(out.name, out.dtype, &[&[magnitude]])?;
    require!(!input.format.is_private(), "Format of self is not supported.");
    input.has_rank(0..=if Bug::AbsRank.is_on() { MAX_AXES } else { 8 })?;
    same_shape(&input, &out)?;
    let mut input = input;
    if Bug::AbsOffset.is_on() && input.is_contiguous() {
        input.offset = 0;
    }
    Ok(Plan::new("Abs", move |launch| {
        run(&launch.view(&input)?, &launch.view(&out)?)?;
        if out.is_whole() { launch.finish_block(&out, out.len()) } else { Ok(()) }
    }))
}

fn run(input: &View, out: &View) -> Run {
    match input.dtype.class() {
        Class::Real => for_tiles(input, out, &mut |tile: &mut [f64]| {
            tile.iter_mut().for_each(|x| *x = x.abs())
        }),
        Class::Complex => for_tiles(input, out, &mut |tile: &mut [Complex]| {
            tile.iter_mut().for_each(|x| *x = Complex(x.0.hypot(x.1), 0.0));
        }),
        _ => for_tiles(input, out, &mut |tile: &mut [i64]| {
            tile.iter_mut().for_each(|x| *x = x.wrapping_abs())
        }),
    }
}
