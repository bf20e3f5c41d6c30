//! Half precision, with the processor's own conversions where it has them.

use super::encoding::Rounding;
use super::region::{Region, Stage};
use super::rounding::shorten;

pub const MAX: f32 = 65504.0;
const INFINITY: u16 = 0x7c00;
/// The exponents' biases differ by this.
const REBIAS: u32 = 127 - 15;

pub fn to_float(half: u16) -> f32 {
    let magnitude = u32::from(half & 0x7fff);
    let bits = match magnitude as u16 {
        ..0x400 => (magnitude as f32 / (1 << 24) as f32).to_bits(),
        0x400..INFINITY => (magnitude << 13) + (REBIAS << 23),
        INFINITY.. => magnitude << 13 | f32::INFINITY.to_bits(),
    };
    f32::from_bits(u32::from(half & 0x8000) << 16 | bits)
}

#[inline(always)]
pub fn from_float(value: f32, rounding: Rounding) -> u16 {
    let negative = value.is_sign_negative();
    let sign = u16::from(negative) << 15;
    if !value.is_finite() {
        return sign | INFINITY | u16::from(value.is_nan()) << 9;
    }
    // Every larger value rounds as the last float below 2^16 does.
    let bits = value.abs().to_bits().min(65536f32.to_bits() - 1);
    let exponent = bits >> 23;
    let (magnitude, shift) = if exponent > REBIAS {
        (bits - (REBIAS << 23), 13)
    } else {
        (bits & 0x7f_ffff | u32::from(exponent > 0) << 23, (REBIAS + 14 - exponent).min(25))
    };
    sign | shorten(magnitude.into(), shift, negative, rounding) as u16
}

pub fn load<'a>(from: Region, lanes: usize, stage: &'a mut Stage<f32>) -> &'a mut [f32] {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("f16c") {
        // SAFETY: the processor has the feature.
        return unsafe { f16c::load(from, lanes, stage) };
    }
    from.load(lanes, stage, to_float)
}

pub fn store(to: Region, values: &[f32], rounding: Rounding) {
    #[cfg(target_arch = "x86_64")]
    if rounding == Rounding::NearestEven && is_x86_feature_detected!("f16c") {
        // SAFETY: the processor has the feature.
        return unsafe { f16c::store(to, values) };
    }
    match rounding {
        Rounding::NearestAway => to.store(
            values,
            #[inline(always)]
            |value| from_float(value, Rounding::NearestAway),
        ),
        _ => to.store(values, move |value| from_float(value, rounding)),
    }
}

/// Rounds to the nearest halves, as the core does between the steps of one instruction.
pub fn round(values: &mut [f32]) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("f16c") {
        // SAFETY: the processor has the feature.
        return unsafe { f16c::round(values) };
    }
    values.iter_mut().for_each(round_one);
}

fn round_one(value: &mut f32) {
    *value = to_float(from_float(*value, Rounding::NearestEven));
}

#[cfg(target_arch = "x86_64")]
mod f16c {
    use super::{Region, Rounding, Stage};
    use std::arch::x86_64::{
        __m128i, __m256, _MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph,
    };
    use std::mem::transmute;

    #[target_feature(enable = "f16c")]
    fn widen(halves: [u16; 8]) -> [f32; 8] {
        // SAFETY: the arrays and the vectors have the same sizes, and no invalid values.
        unsafe { transmute(_mm256_cvtph_ps(transmute::<[u16; 8], __m128i>(halves))) }
    }

    #[target_feature(enable = "f16c")]
    fn narrow(floats: [f32; 8]) -> [u16; 8] {
        // SAFETY: as in `widen`.
        unsafe {
            let floats = transmute::<[f32; 8], __m256>(floats);
            transmute(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(floats))
        }
    }

    #[target_feature(enable = "f16c")]
    pub fn load<'a>(from: Region, lanes: usize, stage: &'a mut Stage<f32>) -> &'a mut [f32] {
        stage.fill_eights(
            lanes,
            |index| widen(from.get(index)),
            |lane| super::to_float(from.get(lane)),
        )
    }

    #[target_feature(enable = "f16c")]
    pub fn store(to: Region, values: &[f32]) {
        let (eights, rest) = values.as_chunks();
        to.store(eights, |eight| narrow(eight));
        for (index, &value) in rest.iter().enumerate() {
            to.set(eights.len() * 8 + index, super::from_float(value, Rounding::NearestEven));
        }
    }

    #[target_feature(enable = "f16c")]
    pub fn round(values: &mut [f32]) {
        let (eights, rest) = values.as_chunks_mut();
        for eight in eights {
            *eight = widen(narrow(*eight));
        }
        rest.iter_mut().for_each(super::round_one);
    }
}
