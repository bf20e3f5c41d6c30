//! `aclnnCast`.

use crate::kit::*;

pub fn plan(input: Option<Tensor>, dtype: Dtype, out: Option<Tensor>) -> Status<Plan> {
    present!(input, out);
    let (narrow, half_complex) =
        ([Dtype::FLOAT8, Dtype::FLOAT4].map(on_950), on_950(&[Dtype::COMPLEX32]));
    let inputs =
        [Dtype::COMMON, Dtype::COMPLEX, Dtype::WIDE_UNSIGNED, narrow[0], narrow[1], half_complex];
    input.is_of(&inputs)?;
    if dtype != Dtype::INT4 || !soc().is_950 {
        supported("dtype", dtype, &inputs)?;
    }
    out.is_of(&[&[dtype]])?;
    require!(input.format == out.format, "Format of self and out should be equal.");
    same_shape(&input, &out)?;
    if dtype == Dtype::INT4 {
        require!(input.is_contiguous(), "self must be contiguous for a cast to {dtype}.");
        require!(input.last_size().is_multiple_of(2) => TILING_ERROR, "The last dimension must be even for {dtype}.");
    }
    let is_counted = !Bug::CastCount.is_on() || i32::try_from(input.len()).is_ok();
    require!(is_counted => TILING_ERROR, "Failed to execute tiling: the element count is {}.", input.len() as i32);
    Ok(Plan::new("Cast", move |launch| {
        let (input, out) = (launch.view(&input)?, launch.view(&out)?);
        let shortest = if Bug::CastShortTile.is_on() { BLOCK_BYTES / dtype.size() } else { 0 };
        // The first tile takes a path that copies by the byte.
        let copied = tiles(0..input.len, tile_len(0, 16))
            .filter(|part| part.start == 0 || part.len() >= shortest);
        copied.for_each(|part| input.copy_to(&out, part));
        Ok(())
    }))
}
