//! Reductions of repeats, blocks and pairs.

use super::arithmetic::{max, min};
use super::elements::{float_bits, load_floats, round_to, store_floats};
use super::encoding::{Control, Dtype, ExtremumLayout, Instruction, Operation, Rounding};
use super::lanes::{Active, Mask, Place, REPEAT_BYTES};
use super::region::{BLOCK_BYTES, Region, Stage};
use super::simd::vectorised;
use crate::vector_core::core::{Access, Core};

/// The mode of a sum that goes to the register.
const ACCUMULATE: u16 = 1;

fn float_type(instruction: &Instruction) -> Dtype {
    match instruction.dtype_shared_with(&instruction.to) {
        dtype @ (Dtype::F16 | Dtype::F32) => dtype,
        _ => instruction.refuse_types(),
    }
}

/// Combines neighbours until each `group` of lanes is one value, rounding at every level.
fn fold_tree(
    mut values: &mut [f32],
    group: usize,
    operation: Operation,
    dtype: Dtype,
    control: Control,
) -> &mut [f32] {
    fn halve(values: &mut [f32], merge: impl Fn(f32, f32) -> f32) -> &mut [f32] {
        let (pairs, _) = values.as_chunks::<2>();
        let mut stage = Stage::new();
        let merged = stage.map(pairs, move |[a, b]| merge(a, b));
        let front = &mut values[..merged.len()];
        front.copy_from_slice(merged);
        front
    }
    for _ in 0..group.ilog2() {
        values = match operation {
            Operation::BlockMax => halve(values, max),
            Operation::BlockMin => halve(values, min),
            _ => {
                let sums = halve(values, |a, b| a + b);
                round_to(sums, dtype, control);
                sums
            }
        };
    }
    values
}

/// The reductions that give values only.
pub fn fold(core: &mut Core, instruction: &Instruction) {
    let (operation, dtype) = (instruction.operation(), float_type(instruction));
    let (size, control) = (dtype.bits() / 8, core.registers.control);
    let accumulates = operation == Operation::Sum && instruction.mode == ACCUMULATE;
    if accumulates {
        core.registers.sum = 0;
    }
    let Some(mask) = Mask::new(&core.registers, instruction.repeats, dtype.bits()) else { return };
    // An inactive lane counts as the value that changes nothing.
    let (group, neutral) = match operation {
        Operation::Sum => (mask.width, -0.0),
        Operation::PairSum => (2, -0.0),
        Operation::BlockSum => (BLOCK_BYTES / size, -0.0),
        Operation::BlockMax => (BLOCK_BYTES / size, f32::NEG_INFINITY),
        _ => (BLOCK_BYTES / size, f32::INFINITY),
    };
    let source = Place::source(core, &instruction.first, dtype.bits(), &mask);
    let result_bytes = mask.width / group * size;
    let stride = usize::from(instruction.to.repeat_stride) * result_bytes;
    let target = (!accumulates).then(|| {
        let len = mask.extent(stride, |active| active.end().div_ceil(group) * size);
        let alignment = result_bytes.min(BLOCK_BYTES);
        Region::reach(core, instruction.to.address, len, alignment, Access::Write)
    });

    let (mut spare, mut stage, mut padded) = ([0; REPEAT_BYTES], Stage::new(), Stage::new());
    let spare = Region::of(&mut spare);
    let mut total = [-0.0];
    let mut accumulate = |sum: f32| {
        total[0] += sum;
        round_to(&mut total, dtype, control);
    };
    let at_once = source.repeats_at_once(&mask, target, stride);
    let whole_repeats = mask.end() / mask.width;
    let batched = if at_once > 1 { whole_repeats } else { 0 };
    for first in (0..batched).step_by(at_once) {
        let lanes = at_once.min(batched - first) * mask.width;
        let values = load_floats(source.row(first, lanes, spare), dtype, lanes, &mut stage);
        let results = fold_tree(values, group, operation, dtype, control);
        let per_store = if stride == result_bytes { results.len() } else { mask.width / group };
        match target {
            Some(target) => {
                for (repeat, results) in (first..).zip(results.chunks_mut(per_store)) {
                    store_floats(
                        target.skip(repeat * stride),
                        dtype,
                        results,
                        Rounding::NearestEven,
                        control,
                    );
                }
            }
            None => results.iter().for_each(|&sum| accumulate(sum)),
        }
    }
    for repeat in batched..mask.repeats {
        let active = mask.active(repeat);
        let lanes = active.end();
        let mut values = load_floats(source.row(repeat, lanes, spare), dtype, lanes, &mut stage);
        // The levels of a tree that would only merge in inactive lanes are left out.
        let tree = group.min(lanes.next_power_of_two().max(2));
        if active.has_gaps() || lanes & (tree - 1) != 0 {
            let lane_or_neutral = |lane| if active.has(lane) { values[lane] } else { neutral };
            values = padded.fill(lanes.next_multiple_of(tree), lane_or_neutral);
        }
        let results = fold_tree(values, tree, operation, dtype, control);
        let Some(target) = target else {
            accumulate(results[0]);
            continue;
        };
        let to = target.skip(repeat * stride);
        if !active.has_gaps() {
            store_floats(to, dtype, results, Rounding::NearestEven, control);
            continue;
        }
        for (index, result) in results.chunks_mut(1).enumerate() {
            if active.0 >> (index * group) & Active::first(group).0 != 0 {
                store_floats(to.skip(index * size), dtype, result, Rounding::NearestEven, control);
            }
        }
    }
    if accumulates {
        core.registers.sum = float_bits(total[0], dtype).into();
    }
}

/// The first active lane that is NaN, or else the first that is largest when multiplied by `sign`.
fn first_extremum(values: &[f32], active: Active, sign: f32) -> usize {
    // Integers in the order of the floats, because their maximum vectorises. The zeros are equal.
    let mut stage = Stage::new();
    let ranks = stage.map(values, move |x| {
        let bits = (x * sign + 0.0).to_bits() as i32;
        if x.is_nan() { i32::MAX } else { bits ^ (bits >> 31 & i32::MAX) }
    });
    if active.has_gaps() {
        for lane in (0..ranks.len()).filter(|&lane| !active.has(lane)) {
            ranks[lane] = i32::MIN;
        }
    }
    vectorised(
        #[inline(always)]
        move || {
            let best = ranks.iter().fold(i32::MIN, |best, &rank| best.max(rank));
            let mut first = u32::MAX;
            for (lane, &rank) in ranks.iter().enumerate() {
                first = first.min(if rank == best { lane as u32 } else { u32::MAX });
            }
            first as usize
        },
    )
}

/// The largest or smallest lane of each repeat, and where it is.
pub fn find_extremum(core: &mut Core, instruction: &Instruction) {
    let (dtype, layout) =
        (float_type(instruction), instruction.decode_mode(ExtremumLayout::from_code));
    let (size, control) = (dtype.bits() / 8, core.registers.control);
    let Some(mask) = Mask::new(&core.registers, instruction.repeats, dtype.bits()) else { return };
    let source = Place::source(core, &instruction.first, dtype.bits(), &mask);
    let result_bytes = match layout {
        ExtremumLayout::Value => size,
        ExtremumLayout::Index => 4,
        _ => 2 * size,
    };
    let stride = usize::from(instruction.to.repeat_stride) * result_bytes;
    let len = mask.extent(stride, |_| result_bytes);
    let target = Region::reach(core, instruction.to.address, len, result_bytes, Access::Write);

    let sign = if instruction.operation() == Operation::ReduceMax { 1.0 } else { -1.0 };
    // The first of equals stays, and so does the first NaN.
    let beats = |x: f32, best: f32| x * sign > best * sign || x.is_nan() && !best.is_nan();
    let (mut spare, mut stage) = ([0; REPEAT_BYTES], Stage::new());
    let spare = Region::of(&mut spare);
    let mut overall = None;
    for repeat in 0..mask.repeats {
        let active = mask.active(repeat);
        let lanes = active.end();
        let values = load_floats(source.row(repeat, lanes, spare), dtype, lanes, &mut stage);
        let index = first_extremum(values, active, sign);
        let mut best = [values[index]];
        round_to(&mut best, dtype, control);
        if overall.is_none_or(|(so_far, _)| beats(best[0], so_far)) {
            overall = Some((best[0], repeat * mask.width + index));
        }
        let (value, index) = (u64::from(float_bits(best[0], dtype)), index as u64);
        let result = match layout {
            ExtremumLayout::ValueIndex => value | index << dtype.bits(),
            ExtremumLayout::IndexValue => index | value << dtype.bits(),
            ExtremumLayout::Value => value,
            ExtremumLayout::Index => index,
        };
        target.skip(repeat * stride).copy_from(Region::of(&mut result.to_le_bytes()), result_bytes);
    }
    if let Some((value, index)) = overall {
        core.registers.extremum = u64::from(float_bits(value, dtype)) | (index as u64) << 32;
    }
}
