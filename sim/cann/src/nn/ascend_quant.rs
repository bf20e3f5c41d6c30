//! `aclnnAscendQuant`: scales, shifts and rounds to 8 or 4 bits.

use crate::kit::*;

/// An int32 output holds this many 4-bit values per element.
const PACKED: usize = 8;

struct AscendQuant {
    x: Tensor,
    /// Both broadcast to the shape of `x`.
    scale: Tensor,
    offset: Option<Tensor>,
    y: Tensor,
    squares_scale: bool,
    round: fn(f64) -> f64,
}

pub fn plan(
    x: Option<Tensor>,
    scale: Option<Tensor>,
    offset: Option<Tensor>,
    squares_scale: bool,
    round_mode: Option<String>,
    dst_type: i32,
    y: Option<Tensor>,
) -> Status<Plan> {
    present!(x, scale, y);
    let lowest_rank = if Bug::AscendQuantRank.is_on() { 0 } else { 1 };
    x.has_rank(lowest_rank..=8)?;
    y.has_rank(lowest_rank..=8)?;
    supported(x.name, x.dtype, &[Dtype::FLOATS])?;
    check_scale(&x, &scale, &offset)?;
    check_output(&x, &y, Dtype(dst_type))?;
    let mode = round_mode.unwrap_or_default();
    let round = match &*mode {
        "round" => Some(round_half_even as fn(f64) -> f64),
        "ceil" => Some(f64::ceil as _),
        "floor" => Some(f64::floor as _),
        "trunc" => Some(f64::trunc as _),
        _ => None,
    };
    let Some(round) = round else {
        refuse!("roundMode[{mode}] not in ['round','floor','ceil','trunc'].")
    };
    if x.format == Format::FRACTAL_NZ {
        let is_plain = x.dtype == Dtype::FLOAT && x.rank() == 3 && mode == "round";
        require!(
            is_plain && y.dtype == Dtype::INT32,
            "An NZ input must be 3-D float32, rounded to int32."
        );
    }
    if x.is_empty() {
        return Ok(Plan::nothing());
    }
    let shape = if x.rank() == 0 { &[1] } else { &x.shape[..] };
    let (scale, offset) =
        (scale.broadcast_to(shape), offset.map(|offset| offset.broadcast_to(shape)));
    let kernel = AscendQuant { x, scale, offset, y, squares_scale, round };
    Ok(Plan::new("AscendQuantV2", move |launch| kernel.run(launch))
        .with_workspace(SYSTEM_WORKSPACE))
}

fn check_scale(x: &Tensor, scale: &Tensor, offset: &Option<Tensor>) -> Status {
    supported(scale.name, scale.dtype, &[Dtype::FLOATS])?;
    if x.dtype != Dtype::FLOAT {
        same_dtype(x, scale)?;
    }
    if scale.shape != [1] {
        let mut shape = vec![1; if scale.rank() > 1 { x.rank().max(1) - 1 } else { 0 }];
        shape.push(x.last_size() as i64);
        scale.has_shape(&shape)?;
    }
    offset
        .iter()
        .try_for_each(|offset| same_dtype(scale, offset).and_then(|()| same_shape(scale, offset)))
}

fn check_output(x: &Tensor, y: &Tensor, dtype: Dtype) -> Status {
    supported("dstType", dtype, &[&[Dtype::INT8, Dtype::INT32, Dtype::INT4]])?;
    supported(y.name, y.dtype, &[&[dtype]])?;
    let (mut shape, last) = (x.shape.clone(), x.last_size());
    require!(
        dtype != Dtype::INT4 || last.is_multiple_of(2),
        "The last dimension of x must be even."
    );
    if dtype == Dtype::INT32 {
        require!(last.is_multiple_of(PACKED), "The last dimension of x must be a multiple of 8.");
        shape[x.rank() - 1] /= PACKED as i64;
    }
    y.has_shape(&shape)
}

impl AscendQuant {
    fn run(&self, launch: &Launch) -> Run {
        let (x, scale, y) =
            (launch.view(&self.x)?, launch.view(&self.scale)?, launch.view(&self.y)?);
        let offset = self.offset.as_ref().map(|offset| launch.view(offset)).transpose()?;
        let tile = tile_len(1024, 36);
        let len = tile.min(x.len);
        let (mut values, mut scales, mut offsets) = (buffer(len)?, buffer(len)?, buffer(len)?);
        let mut levels: Vec<i64> = buffer(len)?;
        for part in core_tiles(x.len, tile) {
            let len = part.len();
            x.read(part.start, &mut values[..len]);
            scale.read(part.start, &mut scales[..len]);
            if let Some(offset) = &offset {
                offset.read(part.start, &mut offsets[..len]);
            }
            for (index, level) in levels[..len].iter_mut().enumerate() {
                *level = self.level(values[index], scales[index], offsets[index]);
            }
            if y.dtype == Dtype::INT32 {
                let pack =
                    |eight: &[i64]| eight.iter().rfold(0, |word, level| word << 4 | level & 0xf);
                y.write(
                    part.start / PACKED,
                    &levels[..len].chunks(PACKED).map(pack).collect::<Vec<_>>(),
                );
            } else {
                y.write(part.start, &levels[..len]);
            }
        }
        Ok(())
    }

    fn level(&self, value: f64, scale: f64, offset: f64) -> i64 {
        let once = value as f32 * scale as f32;
        let scaled = if self.squares_scale { once * scale as f32 } else { once };
        let limit = if self.y.dtype == Dtype::INT8 { 128 } else { 8 };
        ((self.round)((scaled + offset as f32).into()) as i64).clamp(-limit, limit - 1)
    }
}
