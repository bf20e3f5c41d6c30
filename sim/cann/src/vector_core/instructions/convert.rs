//! Conversions between types, plain and scaled.

use super::elements::{all, load_floats, store_floats, update};
use super::encoding::Dtype::{self, Bf16, F16, F32, I4, I8, I16, I32, I64, U8};
use super::encoding::{Control, Instruction, Rounding};
use super::lanes::{Mask, Place, each_run};
use super::region::{Region, Stage, widen_address};
use super::{half, rounding};
use crate::vector_core::core::Core;

const INTO_HIGH_HALF: u16 = 1;
const SCALE_TABLE: u16 = 2;
/// One for each 16-bit lane of a block.
const TABLE_ENTRIES: usize = 16;

struct Conversion {
    from: Dtype,
    to: Dtype,
    rounding: Rounding,
    control: Control,
}

impl Conversion {
    fn is_offered(&self) -> bool {
        match (self.from, self.to) {
            (F32, F16) => true,
            (F32, F32 | Bf16 | I16 | I32 | I64)
            | (F16, I4 | I8 | U8 | I16 | I32)
            | (Bf16, I32)
            | (I16, F16)
            | (I32 | I64, F32) => self.rounding != Rounding::ToOdd,
            (F16 | Bf16 | I16, F32) | (I4 | I8 | U8, F16) | (I32, I16 | I64) | (I64, I32) => {
                self.rounding == Rounding::NearestEven
            }
            _ => false,
        }
    }

    fn apply(&self, to: Region, from: Region, lanes: usize) {
        match (self.from, self.to) {
            (I32, F32) if self.rounding == Rounding::NearestEven => self.on_floats(to, from, lanes),
            (I32, F32) if fit_floats(from, lanes) => self.on_floats(to, from, lanes),
            (I32 | I64, _) => self.on_integers(to, from, lanes),
            _ => self.on_floats(to, from, lanes),
        }
    }

    fn on_floats(&self, to: Region, from: Region, lanes: usize) {
        let mut stage = Stage::new();
        let values = load_floats(from, self.from, lanes, &mut stage);
        if self.from == self.to {
            rounding::to_whole(values, self.rounding);
        }
        store_floats(to, self.to, values, self.rounding, self.control);
    }

    fn on_integers(&self, to: Region, from: Region, lanes: usize) {
        let mut stage = Stage::new();
        let values = match self.from {
            I32 => from.load(lanes, &mut stage, |x: i32| i64::from(x)),
            _ => from.load(lanes, &mut stage, |x: i64| x),
        };
        if matches!(self.to, I16 | I32) && !self.control.wraps_conversions() {
            let max = i64::MAX >> (64 - self.to.bits());
            update(values, move |x| x.max(!max).min(max));
        }
        match self.to {
            I16 => to.store(values, |x| x as i16),
            I32 => to.store(values, |x| x as i32),
            I64 => to.store(values, |x| x),
            _ => to.store(values, |x| rounding::integer_to_float(x, self.rounding)),
        }
    }
}

/// Whether floats hold these words exactly, so that the rounding does not matter.
fn fit_floats(words: Region, lanes: usize) -> bool {
    all(words.load(lanes, &mut Stage::new(), i32::unsigned_abs), |size| {
        size <= 1 << f32::MANTISSA_DIGITS
    })
}

pub fn convert(core: &mut Core, instruction: &Instruction) {
    let (from, to) = (instruction.dtype(&instruction.first), instruction.dtype(&instruction.to));
    let rounding = instruction.decode_mode(Rounding::from_code);
    let conversion = Conversion { from, to, rounding, control: core.registers.control };
    if !conversion.is_offered() {
        instruction.refuse(&format!("from {from:?} to {to:?}, rounding {rounding:?}"));
    }
    let widest = from.bits().max(to.bits());
    let Some(mask) = Mask::new(&core.registers, instruction.repeats, widest) else { return };
    if (from == I4 || to == I4) && mask.splits_a_pair() {
        instruction.refuse("of one half of a byte");
    }
    let source = Place::source(core, &instruction.first, from.bits(), &mask);
    let target = Place::target(core, instruction, to.bits(), &mask);
    each_run(&mask, target, [Some(source), None], &mut |run| {
        conversion.apply(run.to, run.sources[0], run.lanes);
    });
}

pub fn scalar(bits: u64, from: i32, to: i32, rounding: u32) -> Option<u64> {
    let conversion = Conversion {
        from: Dtype::from_code(from)?,
        to: Dtype::from_code(to).filter(|&to| to != I4)?,
        rounding: Rounding::from_code(rounding)?,
        control: Control::default(),
    };
    conversion.is_offered().then(|| {
        let mut result = [0; 8];
        conversion.apply(Region::of(&mut result), Region::of(&mut bits.to_le_bytes()), 1);
        u64::from_le_bytes(result)
    })
}

pub fn dequantize(core: &mut Core, instruction: &Instruction) {
    match (instruction.dtype(&instruction.first), instruction.dtype(&instruction.to)) {
        (I32, F16) => scale_to_halves(core, instruction),
        (I16, I8 | U8) => scale_to_bytes(core, instruction),
        _ => instruction.refuse_types(),
    }
}

fn scale_to_halves(core: &mut Core, instruction: &Instruction) {
    let Some(mask) = Mask::new(&core.registers, instruction.repeats, 32) else { return };
    let source = Place::source(core, &instruction.first, 32, &mask);
    let target = Place::target(core, instruction, 16, &mask);
    let (scale, control) = (half::to_float(core.registers.scale as u16), core.registers.control);
    each_run(&mask, target, [Some(source), None], &mut |run| {
        let mut stage = Stage::new();
        let values = load_floats(run.sources[0], I32, run.lanes, &mut stage);
        update(values, move |x| x * scale);
        store_floats(run.to, F16, values, Rounding::NearestEven, control);
    });
}

fn scale_to_bytes(core: &mut Core, instruction: &Instruction) {
    let Some(mask) = Mask::new(&core.registers, instruction.repeats, 16) else { return };
    let source = Place::source(core, &instruction.first, 16, &mask);
    let target =
        Place::half_blocks(core, instruction, instruction.mode & INTO_HIGH_HALF != 0, &mask);
    let table: [u64; TABLE_ENTRIES] = if instruction.mode & SCALE_TABLE != 0 {
        let address = widen_address(core, core.registers.scale);
        Region::source(core, address, TABLE_ENTRIES * 8).get(0)
    } else {
        [core.registers.scale; TABLE_ENTRIES]
    };
    each_run(&mask, target, [Some(source), None], &mut |run| {
        let mut stage = Stage::new();
        let scaled = |lane| quantize(run.sources[0].get(lane), table[lane % TABLE_ENTRIES]);
        run.to.store(stage.fill(run.lanes, scaled), |byte| byte);
    });
}

/// `entry` holds a float of which 10 fraction bits count, a 9-bit offset at bit 37, and at bit 46
/// whether the result is signed.
fn quantize(value: i16, entry: u64) -> u8 {
    let scale = f32::from_bits(entry as u32 & !0x1fff);
    let offset = (entry as i64) << 18 >> 55;
    let result = (f32::from(value) * scale + offset as f32).round_ties_even();
    if entry >> 46 & 1 != 0 { result as i8 as u8 } else { result as u8 }
}
