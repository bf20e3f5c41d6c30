//! Moves lanes of each type between memory and a stage of floats or integers.

use super::encoding::{Control, Dtype, Rounding};
use super::region::{Region, Stage};
use super::simd::vectorised;
use super::{half, rounding};

const BFLOAT_MAX: f32 = f32::from_bits(0x7f7f_0000);

pub fn update<T: Copy>(values: &mut [T], change: impl Fn(T) -> T) {
    vectorised(
        #[inline(always)]
        move || {
            for value in values {
                *value = change(*value);
            }
        },
    );
}

pub fn combine<T: Copy>(values: &mut [T], others: &[T], change: impl Fn(T, T) -> T) {
    vectorised(
        #[inline(always)]
        move || {
            for (value, &other) in values.iter_mut().zip(others) {
                *value = change(*value, other);
            }
        },
    );
}

/// Does not stop early, so that it vectorises.
pub fn all<T: Copy>(values: &[T], holds: impl Fn(T) -> bool) -> bool {
    vectorised(
        #[inline(always)]
        move || values.iter().fold(true, |so_far, &x| so_far & holds(x)),
    )
}

/// Exact for floats, and for integers of up to 16 bits.
pub fn load_floats<'a>(
    from: Region,
    dtype: Dtype,
    lanes: usize,
    stage: &'a mut Stage<f32>,
) -> &'a mut [f32] {
    match dtype {
        Dtype::F32 => from.load(lanes, stage, |x: f32| x),
        Dtype::F16 => half::load(from, lanes, stage),
        Dtype::Bf16 => from.load(lanes, stage, |x: u16| f32::from_bits(u32::from(x) << 16)),
        Dtype::I4 => {
            stage.fill(lanes, |lane| f32::from(from.get::<i8>(lane / 2) << (4 - lane % 2 * 4) >> 4))
        }
        Dtype::I8 => from.load(lanes, stage, |x: i8| f32::from(x)),
        Dtype::U8 => from.load(lanes, stage, |x: u8| f32::from(x)),
        Dtype::I16 => from.load(lanes, stage, |x: i16| f32::from(x)),
        Dtype::I32 => from.load(lanes, stage, |x: i32| x as f32),
        Dtype::U16 | Dtype::U32 | Dtype::I64 => unreachable!("no instruction computes on these"),
    }
}

/// For types of 16 and 32 bits. Types other than `I16` are loaded as their bits.
pub fn load_words<'a>(
    from: Region,
    dtype: Dtype,
    lanes: usize,
    stage: &'a mut Stage<i32>,
) -> &'a mut [i32] {
    match (dtype, dtype.bits()) {
        (Dtype::I16, _) => from.load(lanes, stage, |x: i16| i32::from(x)),
        (_, 16) => from.load(lanes, stage, |x: u16| i32::from(x)),
        _ => from.load(lanes, stage, |x: i32| x),
    }
}

/// Keeps the low bits that fit.
pub fn store_words(to: Region, dtype: Dtype, values: &[i32]) {
    match dtype.bits() {
        8 => to.store(values, |x| x as u8),
        16 => to.store(values, |x| x as u16),
        _ => to.store(values, |x| x),
    }
}

/// The value of the scalar of an instruction on halves or floats.
pub fn scalar_float(bits: u64, dtype: Dtype) -> f32 {
    if dtype == Dtype::F16 { half::to_float(bits as u16) } else { f32::from_bits(bits as u32) }
}

/// The bits of a value that a half or a float holds exactly.
pub fn float_bits(value: f32, dtype: Dtype) -> u32 {
    match dtype {
        Dtype::F16 => half::from_float(value, Rounding::NearestEven).into(),
        _ => value.to_bits(),
    }
}

fn saturate(values: &mut [f32], max: f32, control: Control) {
    if control.saturates_halves() {
        update(values, move |x| limit(x, -max, max));
    }
}

/// NaN becomes 0. Unlike `clamp` this cannot panic, and so vectorises.
#[inline(always)]
fn limit(x: f32, min: f32, max: f32) -> f32 {
    let number = if x.is_nan() { 0.0 } else { x };
    let raised = if number > min { number } else { min };
    if raised < max { raised } else { max }
}

/// `x as i32`, which the compiler would convert one lane at a time.
#[inline(always)]
fn to_word(x: f32) -> i32 {
    const END: f32 = 2_147_483_648.0;
    // SAFETY: the limits fit an `i32`, and NaN is gone.
    let word: i32 = unsafe { limit(x, -END, END.next_down()).to_int_unchecked() };
    if x >= END { i32::MAX } else { word }
}

/// Makes intermediate results what they are in halves or floats.
pub fn round_to(values: &mut [f32], dtype: Dtype, control: Control) {
    if dtype == Dtype::F16 {
        saturate(values, half::MAX, control);
        half::round(values);
    }
}

pub fn store_floats(
    to: Region,
    dtype: Dtype,
    values: &mut [f32],
    rounding: Rounding,
    control: Control,
) {
    match dtype {
        Dtype::F32 => to.store(values, |x| x),
        Dtype::F16 => {
            saturate(values, half::MAX, control);
            half::store(to, values, rounding);
        }
        Dtype::Bf16 => {
            saturate(values, BFLOAT_MAX, control);
            // The usual modes get loops of their own, which vectorise.
            match rounding {
                Rounding::NearestEven => {
                    to.store(values, |x| rounding::to_bfloat(x, Rounding::NearestEven))
                }
                Rounding::NearestAway => {
                    to.store(values, |x| rounding::to_bfloat(x, Rounding::NearestAway))
                }
                _ => to.store(values, move |x| rounding::to_bfloat(x, rounding)),
            }
        }
        _ => {
            rounding::to_whole(values, rounding);
            store_whole(to, dtype, values, control);
        }
    }
}

/// NaN becomes 0.
fn store_whole(to: Region, dtype: Dtype, values: &[f32], control: Control) {
    let bits = dtype.bits();
    let (min, max) = match dtype {
        Dtype::U8 => (0, 255),
        _ => (i64::MIN >> (64 - bits), i64::MAX >> (64 - bits)),
    };
    let (low, end) = (min as f32, max as f32 + 1.0);
    let wraps = control.wraps_conversions() && !all(values, move |x| (x >= low) & (x < end));
    let fit = |x: f32| match wraps && x.is_finite() {
        true => (x % 2f32.powi(64)) as i128 as i64,
        false => (x as i64).clamp(min, max),
    };
    match dtype {
        Dtype::I64 => to.store(values, fit),
        Dtype::I4 => to.store(values.as_chunks().0, |[low, high]: [f32; 2]| {
            fit(low) as u8 & 15 | (fit(high) as u8) << 4
        }),
        Dtype::I32 if !wraps => to.store(values, to_word),
        _ if !wraps => {
            // Adding this leaves a small whole number in the low bits, and vectorises.
            const ALIGN: f32 = 12_582_912.0;
            let (min, max) = (min as f32, max as f32);
            let low_bits = move |x| (limit(x, min, max) + ALIGN).to_bits();
            match bits {
                8 => to.store(values, move |x| low_bits(x) as u8),
                _ => to.store(values, move |x| low_bits(x) as u16),
            }
        }
        _ => {
            store_words(to, dtype, Stage::new().fill(values.len(), |lane| fit(values[lane]) as i32))
        }
    }
}
