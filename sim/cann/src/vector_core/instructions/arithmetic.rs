//! Arithmetic, logic and shifts, lane by lane.

use super::elements::{
    combine, load_floats, load_words, round_to, scalar_float, store_floats, store_words, update,
};
use super::encoding::Dtype::{self, F16, F32, I8, I16, I32, U8, U16, U32};
use super::encoding::Operation::{self, *};
use super::encoding::{Control, Instruction, Rounding};
use super::exponential::exp;
use super::lanes::{Mask, Place, Run, each_run};
use super::region::Stage;
use crate::vector_core::core::Core;

fn is_offered(operation: Operation, from: Dtype, to: Dtype) -> bool {
    if from != to {
        return matches!(
            (operation, from, to),
            (Multiply, F16, I8 | U8)
                | (AddRelu | SubtractRelu, F32, F16)
                | (AddRelu | SubtractRelu, F16 | I16, I8)
                | (AddProduct, F16, F32)
        );
    }
    match operation {
        Not | And | Or => matches!(from, I16 | U16),
        ShiftLeft | ShiftRight => matches!(from, I16 | U16 | I32 | U32),
        Add | Subtract | Multiply | Max | Min => matches!(from, F16 | F32 | I16 | I32),
        Relu => matches!(from, F16 | F32 | I32),
        AddRelu | SubtractRelu => matches!(from, F16 | F32 | I16),
        _ => matches!(from, F16 | F32),
    }
}

struct Computation {
    operation: Operation,
    from: Dtype,
    to: Dtype,
    control: Control,
    /// Stands for the second source if there is none.
    scalar: Option<u64>,
    rounds_shift: bool,
}

pub fn compute(core: &mut Core, instruction: &Instruction) {
    let operation = instruction.operation();
    let (from, to) = (instruction.dtype(&instruction.first), instruction.dtype(&instruction.to));
    if !is_offered(operation, from, to) {
        instruction.refuse_types();
    }
    let is_shift = matches!(operation, ShiftLeft | ShiftRight);
    let is_unary = matches!(operation, Abs | Relu | Exp | Log | Reciprocal | Sqrt | Rsqrt | Not);
    let has_second = !is_shift && !is_unary && !instruction.second.is_scalar();
    if has_second {
        instruction.dtype_shared_with(&instruction.second);
    }
    if is_shift && instruction.scalar > from.bits() as u64 {
        instruction.refuse("by more bits than a lane has");
    }
    let widest = from.bits().max(to.bits());
    let Some(mask) = Mask::new(&core.registers, instruction.repeats, widest) else { return };
    let first = Place::source(core, &instruction.first, from.bits(), &mask);
    let second = has_second.then(|| Place::source(core, &instruction.second, from.bits(), &mask));
    let target = Place::target(core, instruction, to.bits(), &mask);
    let computation = Computation {
        operation,
        from,
        to,
        control: core.registers.control,
        scalar: (!has_second).then_some(instruction.scalar),
        rounds_shift: instruction.mode == 1 && matches!(from, I16 | I32),
    };
    each_run(&mask, target, [Some(first), second], &mut |run| match from {
        F16 | F32 => computation.on_floats(run),
        _ => computation.on_integers(run),
    });
}

/// NaN wins, and +0 is above -0.
pub fn max(a: f32, b: f32) -> f32 {
    let either_way = (if a > b { a } else { b }, if b > a { b } else { a });
    let larger = f32::from_bits(either_way.0.to_bits() & either_way.1.to_bits());
    if a.is_nan() | b.is_nan() { f32::NAN } else { larger }
}

pub fn min(a: f32, b: f32) -> f32 {
    let either_way = (if a < b { a } else { b }, if b < a { b } else { a });
    let smaller = f32::from_bits(either_way.0.to_bits() | either_way.1.to_bits());
    if a.is_nan() | b.is_nan() { f32::NAN } else { smaller }
}

fn relu(x: f32) -> f32 {
    if x <= 0.0 { 0.0 } else { x }
}

impl Computation {
    fn on_floats(&self, run: Run) {
        let mut stage = Stage::new();
        let results = match self.operation {
            Add => self.binary(&run, &mut stage, |a, b| a + b),
            Subtract => self.binary(&run, &mut stage, |a, b| a - b),
            Multiply => self.binary(&run, &mut stage, |a, b| a * b),
            Divide => self.binary(&run, &mut stage, |a, b| a / b),
            Max => self.binary(&run, &mut stage, max),
            Min => self.binary(&run, &mut stage, min),
            LeakyRelu => {
                self.binary(&run, &mut stage, |a, b| if a.is_sign_negative() { a * b } else { a })
            }
            AddRelu => self.binary(&run, &mut stage, |a, b| relu(a + b)),
            SubtractRelu => self.binary(&run, &mut stage, |a, b| relu(a - b)),
            _ => {
                let a = load_floats(run.sources[0], self.from, run.lanes, &mut stage);
                self.in_place(a, &run);
                a
            }
        };
        if self.to.bits() < self.from.bits() {
            // The result exists in the sources' type first, and NaN is lost on the way down.
            round_to(results, self.from, self.control);
            update(results, |x| if x.is_nan() { 0.0 } else { x });
        }
        store_floats(run.to, self.to, results, Rounding::NearestEven, self.control);
    }

    /// Floats are computed as they are loaded, which saves a pass over each source.
    fn binary<'a>(
        &self,
        run: &Run,
        stage: &'a mut Stage<f32>,
        compute: impl Fn(f32, f32) -> f32,
    ) -> &'a mut [f32] {
        let [first, second] = run.sources;
        let scalar = self.scalar.map(|bits| scalar_float(bits, self.from));
        if self.from == F32 {
            return match scalar {
                Some(b) => first.load(run.lanes, stage, move |a| compute(a, b)),
                None => first.load_with(second, run.lanes, stage, compute),
            };
        }
        let a = load_floats(first, self.from, run.lanes, stage);
        match scalar {
            Some(b) => update(a, move |a| compute(a, b)),
            None => {
                combine(a, load_floats(second, self.from, run.lanes, &mut Stage::new()), compute)
            }
        }
        a
    }

    fn in_place(&self, a: &mut [f32], run: &Run) {
        match self.operation {
            Abs => update(a, f32::abs),
            Relu => update(a, relu),
            Exp => exp(a),
            Log => update(a, f32::ln),
            Reciprocal => update(a, f32::recip),
            Sqrt => update(a, f32::sqrt),
            Rsqrt => update(a, |x| f64::from(x).sqrt().recip() as f32),
            _ => self.multiply_add(a, run),
        }
    }

    fn multiply_add(&self, a: &mut [f32], run: &Run) {
        let (mut second_stage, mut target_stage) = (Stage::new(), Stage::new());
        let b = match self.scalar.map(|bits| scalar_float(bits, self.from)) {
            Some(scalar) => second_stage.fill(run.lanes, move |_| scalar),
            None => load_floats(run.sources[1], self.from, run.lanes, &mut second_stage),
        };
        let old = load_floats(run.to, self.to, run.lanes, &mut target_stage);
        let (factor, term) = if self.operation == AddProduct { (b, old) } else { (old, b) };
        // Not fused: the product is rounded before the sum.
        combine(a, factor, |a, b| a * b);
        round_to(a, self.to, self.control);
        combine(a, term, |a, b| a + b);
        if self.operation == ScaleAddRelu {
            update(a, relu);
        }
    }

    fn on_integers(&self, run: Run) {
        let (mut first_stage, mut second_stage) = (Stage::new(), Stage::new());
        let a = load_words(run.sources[0], self.from, run.lanes, &mut first_stage);
        let b = match self.scalar {
            Some(bits) => {
                let scalar = if self.from == I16 { (bits as i16).into() } else { bits as i32 };
                second_stage.fill(run.lanes, move |_| scalar)
            }
            None => load_words(run.sources[1], self.from, run.lanes, &mut second_stage),
        };
        let by = self.scalar.unwrap_or(0) as u32;
        let saturates = self.control.saturates_integers() || self.to == I8;
        match self.operation {
            Not => update(a, |a| !a),
            And => combine(a, b, |a, b| a & b),
            Or => combine(a, b, |a, b| a | b),
            Relu => update(a, |a| a.max(0)),
            Max => combine(a, b, i32::max),
            Min => combine(a, b, i32::min),
            ShiftLeft => update(a, move |a| a.unbounded_shl(by)),
            ShiftRight if self.from == U32 => {
                update(a, move |a| (a as u32).unbounded_shr(by) as i32)
            }
            ShiftRight if self.rounds_shift && by > 0 => {
                update(a, move |a| a.unbounded_shr(by) + (a >> (by - 1) & 1));
            }
            ShiftRight => update(a, move |a| a.unbounded_shr(by)),
            operation if saturates => {
                match operation {
                    Multiply => combine(a, b, i32::saturating_mul),
                    Add | AddRelu => combine(a, b, i32::saturating_add),
                    _ => combine(a, b, i32::saturating_sub),
                }
                let max = i32::MAX >> (32 - self.to.bits());
                update(a, move |a| a.max(!max).min(max));
            }
            Multiply => combine(a, b, i32::wrapping_mul),
            Add | AddRelu => combine(a, b, i32::wrapping_add),
            _ => combine(a, b, i32::wrapping_sub),
        }
        if matches!(self.operation, AddRelu | SubtractRelu) {
            update(a, |a| (a as i16).max(0).into());
        }
        store_words(run.to, self.to, a);
    }
}
