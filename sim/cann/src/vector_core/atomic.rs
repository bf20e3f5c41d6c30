//! Copies to global memory that combine with what is there.

use super::core::{Fault, current, fault, unsupported};
use crate::kit::Dtype;
use crate::kit::minifloat::{from_bf16, from_f16, to_bf16, to_f16};

#[derive(Clone, Copy)]
pub struct Atomic {
    operation: Operation,
    dtype: Dtype,
}

#[derive(Clone, Copy)]
enum Operation {
    Add,
    Max,
    Min,
}

#[unsafe(no_mangle)]
extern "C" fn vcSetAtomic(operation: i32, dtype: Dtype) {
    let operation = match operation {
        0 => None,
        1 => Some(Operation::Add),
        2 => Some(Operation::Max),
        3 => Some(Operation::Min),
        _ => unsupported(&format!("atomic operation {operation}")),
    };
    current().atomic = operation.map(|operation| Atomic { operation, dtype });
}

impl Atomic {
    pub fn combine(self, target: &mut [u8], data: &[u8]) {
        let (real, integer) = (|a, b| self.on_reals(a, b), |a, b| self.on_integers(a, b));
        match self.dtype {
            Dtype::FLOAT => each(target, data, real),
            Dtype::FLOAT16 => each(target, data, |a, b| to_f16(real(from_f16(a), from_f16(b)))),
            Dtype::BFLOAT16 => each(target, data, |a, b| to_bf16(real(from_bf16(a), from_bf16(b)))),
            Dtype::INT32 => each(target, data, integer),
            Dtype::INT16 => each(target, data, |a: i16, b| integer(a.into(), b.into()) as i16),
            Dtype::INT8 => each(target, data, |a: i8, b| integer(a.into(), b.into()) as i8),
            dtype => unsupported(&format!("atomic copies of {dtype}")),
        }
    }

    fn on_reals(self, old: f32, new: f32) -> f32 {
        match self.operation {
            Operation::Add => old + new,
            _ if old.is_nan() || new.is_nan() => f32::NAN,
            Operation::Max => old.max(new),
            Operation::Min => old.min(new),
        }
    }

    fn on_integers(self, old: i32, new: i32) -> i32 {
        match self.operation {
            Operation::Add => old.wrapping_add(new),
            Operation::Max => old.max(new),
            Operation::Min => old.min(new),
        }
    }
}

/// `T` is a number, so any bytes are a value of it.
fn each<T: Copy>(target: &mut [u8], data: &[u8], combine: impl Fn(T, T) -> T) {
    // SAFETY: any bytes are a value of `T`, and a value of `T` is plain bytes.
    let ((head, target, tail), (_, data, _)) = unsafe { (target.align_to_mut(), data.align_to()) };
    if !head.is_empty() || !tail.is_empty() {
        fault(Fault::AtomicMisaligned);
    }
    target.iter_mut().zip(data).for_each(|(old, &new)| *old = combine(*old, new));
}
