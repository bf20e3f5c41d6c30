//! Rounding in each of the core's modes.

use super::elements::update;
use super::encoding::Rounding;

/// What to add to a magnitude so that cutting off its `dropped` bits rounds it.
#[inline(always)]
fn bias(dropped: u64, negative: bool, odd: bool, rounding: Rounding) -> u64 {
    match rounding {
        Rounding::NearestEven => dropped / 2 + u64::from(odd),
        Rounding::NearestAway => dropped / 2 + 1,
        Rounding::Down if negative => dropped,
        Rounding::Up if !negative => dropped,
        Rounding::ToOdd if !odd => dropped,
        _ => 0,
    }
}

/// Drops the low `shift` bits of a magnitude, for a `shift` of 1 to 63.
#[inline(always)]
pub fn shorten(magnitude: u64, shift: u32, negative: bool, rounding: Rounding) -> u64 {
    (magnitude + bias((1 << shift) - 1, negative, magnitude >> shift & 1 != 0, rounding)) >> shift
}

pub fn integer_to_float(value: i64, rounding: Rounding) -> f32 {
    let magnitude = value.unsigned_abs();
    let excess = (64 - magnitude.leading_zeros()).saturating_sub(f32::MANTISSA_DIGITS);
    if excess == 0 || rounding == Rounding::NearestEven {
        return value as f32;
    }
    let exact = (shorten(magnitude, excess, value < 0, rounding) << excess) as f32;
    exact.copysign(value as f32)
}

#[inline(always)]
pub fn to_bfloat(value: f32, rounding: Rounding) -> u16 {
    let bits = value.to_bits();
    let bias = bias(0xffff, value.is_sign_negative(), bits >> 16 & 1 != 0, rounding) as u32;
    // Only the magnitude of a NaN could carry into the sign.
    (if value.is_nan() { 0x7fff } else { (bits + bias) >> 16 }) as u16
}

/// Rounds to whole numbers. A zero comes out positive.
pub fn to_whole(values: &mut [f32], rounding: Rounding) {
    /// From here on every float is whole, so adding it rounds. Unlike `round_ties_even` this needs
    /// no library call on baseline x86-64.
    const WHOLE: f32 = 8_388_608.0;
    fn each(values: &mut [f32], adjust: impl Fn(f32, f32) -> f32) {
        update(values, move |value| {
            let size = value.abs();
            let nearest = if size < WHOLE { size + WHOLE - WHOLE } else { size };
            adjust(value, nearest.copysign(value)) + 0.0
        });
    }
    let one_if = |condition: bool| if condition { 1.0f32 } else { 0.0 };
    match rounding {
        // No conversion to a whole number is offered with rounding to odd.
        Rounding::NearestEven | Rounding::ToOdd => each(values, |_, even| even),
        Rounding::Down => each(values, |x, even| even - one_if(even > x)),
        Rounding::Up => each(values, |x, even| even + one_if(even < x)),
        Rounding::ToZero => {
            each(values, |x, even| even - one_if(even.abs() > x.abs()).copysign(x));
        }
        Rounding::NearestAway => {
            each(values, |x, even| even + one_if(x.abs() - even.abs() == 0.5).copysign(x));
        }
    }
}
