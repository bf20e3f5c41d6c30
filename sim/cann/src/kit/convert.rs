//! Casts between element types. Kernels compute in the widest type of a class, its lane.

use std::mem::MaybeUninit;
use std::{ptr, slice};

use super::minifloat::{Table, from_bf16, from_f16, to_bf16, to_f16};
use super::{Class, Dtype};

/// How many elements pass through the stack at a time.
pub const CHUNK: usize = 256;

/// Room for a chunk of any type.
pub type Chunk = MaybeUninit<[Complex; CHUNK]>;

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Complex(pub f64, pub f64);

/// A type that kernels compute in. Any bytes are a value of it.
pub trait Lane: Copy + Default + 'static {
    const DTYPE: Dtype;

    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;

    /// Rounds or wraps each value as `dtype` would hold it.
    fn narrow(values: &mut [Self], dtype: Dtype) {
        for part in values.chunks_mut(CHUNK) {
            let mut chunk = Chunk::uninit();
            let (wide, narrow) = (part.as_mut_ptr().cast(), chunk.as_mut_ptr().cast());
            // SAFETY: both sides have room for the part, and the first cast fills the chunk.
            unsafe {
                convert(Self::DTYPE, wide, dtype, narrow, part.len());
                convert(dtype, narrow, Self::DTYPE, wide, part.len());
            }
        }
    }
}

impl Lane for f64 {
    const DTYPE: Dtype = Dtype::DOUBLE;

    fn plus(self, other: Self) -> Self {
        self + other
    }

    fn times(self, other: Self) -> Self {
        self * other
    }
}

impl Lane for i64 {
    const DTYPE: Dtype = Dtype::INT64;

    fn plus(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    fn times(self, other: Self) -> Self {
        self.wrapping_mul(other)
    }
}

impl Lane for Complex {
    const DTYPE: Dtype = Dtype::COMPLEX128;

    fn plus(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }

    fn times(self, other: Self) -> Self {
        Self(self.0 * other.0 - self.1 * other.1, self.0 * other.1 + self.1 * other.0)
    }
}

/// Casts `len` elements, at most a chunk unless the types are equal or one is the other's lane.
///
/// # Safety
/// `source` holds and `target` has room for `len` elements, each aligned for its type, and they
/// do not overlap unless the types are equal.
#[inline(never)]
pub unsafe fn convert(from: Dtype, source: *const u8, to: Dtype, target: *mut u8, len: usize) {
    let (mut first, mut second) = (Chunk::uninit(), Chunk::uninit());
    let (first, second) = (first.as_mut_ptr().cast::<u8>(), second.as_mut_ptr().cast::<u8>());
    // SAFETY: as the caller promises; each step fills the chunk that the next one reads.
    unsafe {
        if from == to {
            ptr::copy(source, target, len * from.size());
        } else if to == lane(from) {
            widen(from, Run { source, target, len });
        } else if from == lane(to) {
            narrow(to, Run { source, target, len });
        } else {
            assert!(len <= CHUNK);
            widen(from, Run { source, target: first, len });
            cross(from, to, Run { source: first, target: second, len });
            narrow(to, Run { source: second, target, len });
        }
    }
}

fn lane(dtype: Dtype) -> Dtype {
    match dtype.class() {
        Class::Bool | Class::Integer => Dtype::INT64,
        Class::Real => Dtype::DOUBLE,
        Class::Complex => Dtype::COMPLEX128,
    }
}

/// Elements to cast, with `convert`'s promises.
#[derive(Clone, Copy)]
struct Run {
    source: *const u8,
    target: *mut u8,
    len: usize,
}

impl Run {
    /// `A` and `B` are the element types that the run was made for.
    fn map<A: Copy, B>(self, cast: impl Fn(A) -> B) {
        // SAFETY: only `convert` makes runs, from what its caller promises.
        let (source, target) = unsafe {
            (
                slice::from_raw_parts(self.source.cast::<A>(), self.len),
                slice::from_raw_parts_mut(self.target.cast::<MaybeUninit<B>>(), self.len),
            )
        };
        for (to, &from) in target.iter_mut().zip(source) {
            to.write(cast(from));
        }
    }

    /// A run of complex numbers as twice as many real ones.
    fn parts(self) -> Self {
        Self { len: self.len * 2, ..self }
    }
}

fn widen(from: Dtype, run: Run) {
    match from {
        Dtype::FLOAT => run.map(|x: f32| f64::from(x)),
        Dtype::FLOAT16 => run.map(|x| f64::from(from_f16(x))),
        Dtype::BFLOAT16 => run.map(|x| f64::from(from_bf16(x))),
        Dtype::BOOL => run.map(|x: u8| i64::from(x != 0)),
        Dtype::INT4 => run.map(|x: i8| i64::from(x << 4 >> 4)),
        Dtype::INT8 => run.map(|x: i8| i64::from(x)),
        Dtype::UINT8 => run.map(|x: u8| i64::from(x)),
        Dtype::INT16 => run.map(|x: i16| i64::from(x)),
        Dtype::UINT16 => run.map(|x: u16| i64::from(x)),
        Dtype::INT32 => run.map(|x: i32| i64::from(x)),
        Dtype::UINT32 => run.map(|x: u32| i64::from(x)),
        Dtype::INT64 | Dtype::UINT64 | Dtype::DOUBLE => run.map(|x: u64| x),
        Dtype::COMPLEX32 => widen(Dtype::FLOAT16, run.parts()),
        Dtype::COMPLEX64 => widen(Dtype::FLOAT, run.parts()),
        Dtype::COMPLEX128 => widen(Dtype::DOUBLE, run.parts()),
        _ => {
            let table = Table::of(from);
            run.map(|x| table.decode(x));
        }
    }
}

fn narrow(to: Dtype, run: Run) {
    match to {
        Dtype::FLOAT => run.map(|x: f64| x as f32),
        Dtype::FLOAT16 => run.map(|x: f64| to_f16(x as f32)),
        Dtype::BFLOAT16 => run.map(|x: f64| to_bf16(x as f32)),
        Dtype::BOOL => run.map(|x: i64| u8::from(x != 0)),
        Dtype::INT4 | Dtype::INT8 | Dtype::UINT8 => run.map(|x: i64| x as u8),
        Dtype::INT16 | Dtype::UINT16 => run.map(|x: i64| x as u16),
        Dtype::INT32 | Dtype::UINT32 => run.map(|x: i64| x as u32),
        Dtype::INT64 | Dtype::UINT64 | Dtype::DOUBLE => run.map(|x: u64| x),
        Dtype::COMPLEX32 => narrow(Dtype::FLOAT16, run.parts()),
        Dtype::COMPLEX64 => narrow(Dtype::FLOAT, run.parts()),
        Dtype::COMPLEX128 => narrow(Dtype::DOUBLE, run.parts()),
        _ => {
            let table = Table::of(to);
            run.map(|x| table.encode(x));
        }
    }
}

/// From the lane of `from` to the lane of `to`. NaN becomes the integer 0.
fn cross(from: Dtype, to: Dtype, run: Run) {
    let real = |x: i64| if from == Dtype::UINT64 { x as u64 as f64 } else { x as f64 };
    let integer = |x: f64| if to == Dtype::UINT64 && x > 0.0 { x as u64 as i64 } else { x as i64 };
    match (from.class(), to.class()) {
        (Class::Real, Class::Bool) => run.map(|x: f64| i64::from(x != 0.0)),
        (Class::Real, Class::Integer) => run.map(integer),
        (Class::Real, Class::Complex) => run.map(|x| Complex(x, 0.0)),
        (Class::Complex, Class::Bool) => run.map(|x: Complex| i64::from(x.0 != 0.0 || x.1 != 0.0)),
        (Class::Complex, Class::Integer) => run.map(|x: Complex| integer(x.0)),
        (Class::Complex, Class::Real) => run.map(|x: Complex| x.0),
        (Class::Complex, Class::Complex) => run.map(|x: Complex| x),
        (Class::Bool | Class::Integer, Class::Real) => run.map(real),
        (Class::Bool | Class::Integer, Class::Complex) => run.map(|x| Complex(real(x), 0.0)),
        _ => run.map(|x: u64| x),
    }
}
