//! The C library's `expf`, in a loop that vectorises.

use super::elements::all;
use super::region::Stage;
use std::f64::consts::{LN_2, LOG2_E};

pub fn exp(values: &mut [f32]) {
    let mut stage = Stage::new();
    let results = stage.map(values, estimate);
    for (values, results) in values.chunks_mut(32).zip(results.chunks_mut(32)) {
        if !all(results, |result| !result.is_nan()) {
            for (result, x) in results.iter_mut().zip(&*values).filter(|(y, _)| y.is_nan()) {
                *result = x.exp();
            }
        }
        values.copy_from_slice(results);
    }
}

/// NaN where the library has to decide: near the ends of the range, and close to halfway between
/// two floats. Elsewhere the library rounds correctly, since it errs by at most 0.502 ulp.
#[inline(always)]
fn estimate(x: f32) -> f32 {
    /// Adding this leaves a whole number in the low bits.
    const ALIGN: f64 = (3u64 << 51) as f64;
    /// One ulp of a float, in those of a double.
    const ULP: u32 = 1 << 29;
    const MARGIN: u32 = ULP / 400;
    let aligned = f64::from(x) * LOG2_E + ALIGN;
    let r = f64::from(x) - (aligned - ALIGN) * LN_2;
    // The Taylor series, which errs by less than 0.0002 ulp. Its pairs do not wait for each other.
    let pair = |even: f64, odd: f64| 1.0 / even + r * (1.0 / odd);
    let (r2, r4) = (r * r, r * r * (r * r));
    let tail = pair(24.0, 120.0) + r2 * pair(720.0, 5040.0) + r4 * pair(40320.0, 362_880.0);
    let series = pair(1.0, 1.0) + r2 * pair(2.0, 6.0) + r4 * tail;
    let bits = series.to_bits().wrapping_add(aligned.to_bits() << 52);
    let is_clear = (bits as u32).wrapping_sub(ULP / 2 - MARGIN) % ULP > 2 * MARGIN;
    if is_clear & (x.abs() < 87.0) { f64::from_bits(bits) as f32 } else { f32::NAN }
}
