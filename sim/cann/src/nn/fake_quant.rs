//! `aclnnFakeQuantPerChannelAffineCachemask`: quantises and dequantises each channel.

use crate::kit::*;

struct FakeQuant {
    /// The input and both outputs have their channel axis first.
    input: Tensor,
    out: Tensor,
    mask: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    limits: (f64, f64),
    is_transposed: bool,
}

pub fn plan(
    input: Option<Tensor>,
    scale: Option<Tensor>,
    zero_point: Option<Tensor>,
    axis: i64,
    quant_min: i64,
    quant_max: i64,
    out: Option<Tensor>,
    mask: Option<Tensor>,
) -> Status<Plan> {
    present!(input, scale, zero_point, out, mask);
    for tensor in [&input, &scale, &out] {
        tensor.is_of(&[&[Dtype::FLOAT, Dtype::FLOAT16]])?;
    }
    zero_point.is_of(&[&[Dtype::INT32]])?;
    mask.is_of(&[&[Dtype::BOOL]])?;
    let axis = input.axis(axis)?;
    scale.has_shape(&[input.size(axis) as i64])?;
    same_shape(&scale, &zero_point)?;
    same_shape(&input, &out)?;
    same_shape(&input, &mask)?;
    require!(quant_min <= quant_max, "quantMin should be less than or equal to quantMax.");
    if input.is_empty() {
        return Ok(Plan::nothing());
    }
    let [input, out, mask] = [input, out, mask].map(|tensor| tensor.with_axis_at(axis, 0));
    let limits = (quant_min as f64, quant_max as f64);
    let kernel =
        FakeQuant { input, out, mask, scale, zero_point, limits, is_transposed: axis != 0 };
    let plan = Plan::new("FakeQuantAffineCachemask", move |launch| kernel.run(launch));
    Ok(plan.with_workspace(SYSTEM_WORKSPACE))
}

impl FakeQuant {
    fn run(&self, launch: &Launch) -> Run {
        let (input, out, mask) =
            (launch.view(&self.input)?, launch.view(&self.out)?, launch.view(&self.mask)?);
        let (scales, zero_points) =
            (launch.load::<f64>(&self.scale)?, launch.load::<f64>(&self.zero_point)?);
        let (channel_len, tile) = (input.len / scales.len(), tile_len(8000, 68));
        let (mut values, mut inside) = (buffer(tile.min(input.len))?, buffer(tile.min(input.len))?);
        // Short channels share a tile.
        let group = (tile / channel_len).max(1) * channel_len;
        for part in tiles(0..input.len, group).flat_map(|channels| tiles(channels, tile)) {
            let (values, inside) = (&mut values[..part.len()], &mut inside[..part.len()]);
            input.read(part.start, values);
            let channels = values.chunks_mut(channel_len).zip(inside.chunks_mut(channel_len));
            for (channel, (values, inside)) in (part.start / channel_len..).zip(channels) {
                self.quantise(values, inside, scales[channel], zero_points[channel]);
            }
            out.write(part.start, values);
            mask.write(part.start, inside);
        }
        self.copy_out_surplus(
            launch,
            self.last_tile_len(channel_len, tile) - (channel_len - 1) % tile - 1,
        )
    }

    fn quantise(&self, values: &mut [f64], inside: &mut [i64], scale: f64, zero_point: f64) {
        let (low, high) = self.limits;
        let inverse = 1.0 / scale as f32;
        for (value, inside) in values.iter_mut().zip(inside) {
            let level = round_half_even((*value as f32 * inverse).into()) + zero_point;
            *inside = i64::from(low <= level && level <= high);
            *value = (level.max(low).min(high) - zero_point) * scale;
        }
    }

    /// How many elements the copy of a channel's last tile moves.
    fn last_tile_len(&self, channel_len: usize, tile: usize) -> usize {
        let is_float = self.input.dtype == Dtype::FLOAT && self.out.dtype == Dtype::FLOAT;
        let aligned = channel_len.next_multiple_of(BLOCK_BYTES / size_of::<f32>());
        if Bug::FakeQuantTail.is_on() && is_float && aligned.is_multiple_of(tile) {
            return tile;
        }
        (channel_len - 1) % tile + 1
    }

    /// Each channel's surplus is overwritten by the next channel, so only the last one's shows.
    fn copy_out_surplus(&self, launch: &Launch, surplus: usize) -> Run {
        for (output, padding) in [(&self.out, 0.0), (&self.mask, 1.0)] {
            if surplus > 0 && !self.is_transposed && output.is_whole() {
                launch.view(&output.span(output.len(), surplus))?.write(0, &vec![padding; surplus]);
            }
        }
        Ok(())
    }
}
