//! Comparisons, which give a bit for each lane, and selection by such bits.

use super::elements::{load_floats, load_words, scalar_float, store_words};
use super::encoding::{Comparison, Dtype, Instruction, Operation, Selection, joined};
use super::lanes::{Mask, Place, REPEAT_BYTES, each_run};
use super::region::{Region, STAGE_LANES, Stage, widen_address};
use super::simd::vectorised;
use crate::vector_core::core::{Access, Core};

const REGISTER_BYTES: usize = 16;

/// A bit for each lane of a stage.
type Bits = [u8; STAGE_LANES / 8];

fn bits_where<T: Copy>(a: &[T], b: &[T], holds: impl Fn(T, T) -> bool) -> Bits {
    let (mut flags, mut bits) = ([0u8; STAGE_LANES], [0; _]);
    let unset = &mut flags;
    vectorised(
        #[inline(always)]
        move || {
            for ((flag, &a), &b) in unset.iter_mut().zip(a).zip(b) {
                *flag = holds(a, b).into();
            }
        },
    );
    let (eights, _) = flags.as_chunks();
    for (byte, &eight) in bits.iter_mut().zip(&eights[..a.len().div_ceil(8)]) {
        // The product collects the lowest bits of eight bytes in its top byte.
        *byte = (u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
    }
    bits
}

fn compare_row(
    comparison: Comparison,
    dtype: Dtype,
    lanes: usize,
    first: Region,
    second: Option<Region>,
    scalar: u64,
) -> Bits {
    if dtype == Dtype::I32 {
        let (mut first_stage, mut second_stage) = (Stage::new(), Stage::new());
        let b = match second {
            Some(second) => load_words(second, dtype, lanes, &mut second_stage),
            None => second_stage.fill(lanes, move |_| scalar as i32),
        };
        return bits_where(load_words(first, dtype, lanes, &mut first_stage), b, |a, b| a == b);
    }
    let (mut first_stage, mut second_stage) = (Stage::new(), Stage::new());
    let a = load_floats(first, dtype, lanes, &mut first_stage);
    let scalar = scalar_float(scalar, dtype);
    let b = match second {
        Some(second) => load_floats(second, dtype, lanes, &mut second_stage),
        None => second_stage.fill(lanes, move |_| scalar),
    };
    match comparison {
        Comparison::Equal => bits_where(a, b, |a, b| a == b),
        // Unlike in IEEE 754, NaN is not unequal to anything.
        Comparison::NotEqual => bits_where(a, b, |a, b| (a < b) | (a > b)),
        Comparison::Less => bits_where(a, b, |a, b| a < b),
        Comparison::Greater => bits_where(a, b, |a, b| a > b),
        Comparison::LessEqual => bits_where(a, b, |a, b| a <= b),
        Comparison::GreaterEqual => bits_where(a, b, |a, b| a >= b),
    }
}

pub fn compare(core: &mut Core, instruction: &Instruction) {
    let comparison = instruction.decode_mode(Comparison::from_code);
    let dtype = instruction.dtype_shared_with(&instruction.second);
    if !matches!(
        (dtype, comparison),
        (Dtype::F16 | Dtype::F32, _) | (Dtype::I32, Comparison::Equal)
    ) {
        instruction.refuse(&format!("{comparison:?} on {dtype:?}"));
    }
    let to_register = instruction.operation() == Operation::CompareToRegister;
    let mask = match to_register {
        true => Mask::new(&core.registers, 1, dtype.bits()),
        false => Mask::whole(instruction.repeats, dtype.bits()),
    };
    let Some(mask) = mask else { return };
    if to_register && mask.repeats > 1 {
        instruction.refuse("of more lanes than one repeat has");
    }
    let first = Place::source(core, &instruction.first, dtype.bits(), &mask);
    let second = (!instruction.second.is_scalar())
        .then(|| Place::source(core, &instruction.second, dtype.bits(), &mask));
    let mut spare = [[0; REPEAT_BYTES]; 2];
    let spare = spare.each_mut().map(|bytes| Region::of(bytes));
    let bits_of = |repeat, lanes| {
        let a = first.row(repeat, lanes, spare[0]);
        let b = second.map(|second| second.row(repeat, lanes, spare[1]));
        compare_row(comparison, dtype, lanes, a, b, instruction.scalar)
    };
    if to_register {
        let active = mask.active(0).0;
        let found = joined(Region::of(&mut bits_of(0, mask.end())).get(0));
        let bits = joined(core.registers.compare_mask) & !active | found & active;
        core.registers.compare_mask = [bits as u64, (bits >> 64) as u64];
        return;
    }
    let target = Region::target(core, instruction.to.address, mask.end() / 8);
    let stride = mask.width / 8;
    let at_once = |source: Place| source.repeats_at_once(&mask, Some(target), stride);
    let step = at_once(first).min(second.map_or(usize::MAX, at_once));
    for repeat in (0..mask.repeats).step_by(step) {
        let lanes = step.min(mask.repeats - repeat) * mask.width;
        target.skip(repeat * stride).copy_from(Region::of(&mut bits_of(repeat, lanes)), lanes / 8);
    }
}

pub fn select(core: &mut Core, instruction: &Instruction) {
    let selection = instruction.decode_mode(Selection::from_code);
    let dtype = instruction.dtype_shared_with(&instruction.to);
    if !matches!(dtype, Dtype::F16 | Dtype::F32) {
        instruction.refuse_types();
    }
    let Some(mask) = Mask::new(&core.registers, instruction.repeats, dtype.bits()) else { return };
    let register = core.registers.compare_mask;
    let first = Place::source(core, &instruction.first, dtype.bits(), &mask);
    let second = (selection != Selection::OrScalar)
        .then(|| Place::source(core, &instruction.second, dtype.bits(), &mask));
    let target = Place::target(core, instruction, dtype.bits(), &mask);
    let stored_bits = match selection {
        Selection::ByRegister => None,
        Selection::OrScalar => Some(instruction.second.address),
        Selection::ByAddress => Some(widen_address(core, register[0])),
    }
    .map(|address| Region::source(core, address, mask.end().div_ceil(8)));
    let scalar = register[0] as i32;
    let register_bytes = joined(register).to_le_bytes();
    each_run(&mask, target, [Some(first), second], &mut |run| {
        let (mut first_stage, mut second_stage) = (Stage::new(), Stage::new());
        let a = load_words(run.sources[0], dtype, run.lanes, &mut first_stage);
        let b = match second {
            Some(_) => load_words(run.sources[1], dtype, run.lanes, &mut second_stage),
            None => second_stage.fill(run.lanes, move |_| scalar),
        };
        let mut bits = [0u8; STAGE_LANES / 8];
        let used = &mut bits[..run.lanes.div_ceil(8)];
        match stored_bits {
            Some(stored) => {
                let len = used.len();
                Region::of(used).copy_from(stored.skip(run.start / 8), len);
            }
            None => (used.iter_mut().zip(register_bytes[..mask.width / 8].iter().cycle()))
                .for_each(|(byte, &from_register)| *byte = from_register),
        }
        pick(a, b, used);
        store_words(run.to, dtype, a);
    });
}

/// Takes from `b` the lanes whose bit is clear. There is no branch, as the bits are often random.
fn pick(a: &mut [i32], b: &[i32], bits: &[u8]) {
    const ONES: u64 = 0x0101_0101_0101_0101;
    // A byte for each bit, all ones if the bit is clear. The product repeats the bits eight times,
    // each copy keeps another one, and the sum carries that to the top of its byte.
    let spread = |byte| {
        let kept = (u64::from(byte) * ONES) & 0x8040_2010_0804_0201;
        ((!(kept + 0x7f * ONES) >> 7 & ONES) * 0xff).to_le_bytes()
    };
    let mut stage = Stage::new();
    let flags = stage.map(bits, spread).as_flattened();
    vectorised(
        #[inline(always)]
        move || {
            for ((a, &b), &flag) in a.iter_mut().zip(b).zip(flags) {
                *a ^= (*a ^ b) & i32::from(flag as i8);
            }
        },
    );
}

pub fn load_mask(core: &mut Core, instruction: &Instruction) {
    let address = instruction.first.address;
    core.registers.compare_mask =
        Region::reach(core, address, REGISTER_BYTES, REGISTER_BYTES, Access::Read).get(0);
}

pub fn store_mask(core: &mut Core, instruction: &Instruction) {
    Region::reach(core, instruction.to.address, REGISTER_BYTES, REGISTER_BYTES, Access::Write)
        .set(0, core.registers.compare_mask);
}
