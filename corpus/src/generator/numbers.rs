//! The numbers at which code goes wrong.

use npufuzz_model::{Dtype, Number};

use crate::dice::Dice;
use crate::domain::{Domain, spelt};

const COUNTER_LIMITS: [i128; 12] = [
    255,
    256,
    1024,
    1025,
    4095,
    4096,
    65_535,
    65_536,
    (1 << 24) + 1,
    (1 << 31) - 1,
    1 << 31,
    (1 << 32) + 1,
];

/// An end of the domain, or a special number of the type within it.
pub(super) fn extreme(domain: &Domain, dice: &mut Dice) -> Option<Number> {
    if !domain.choices.is_empty() {
        return dice.pick(&domain.choices).copied();
    }
    let ends = domain.low.into_iter().chain(domain.high);
    if let Some(end) = dice.among(ends).filter(|_| dice.chance(0.6)) {
        return Some(end);
    }
    (0..8).map(|_| special(domain.dtype, dice)).find(|&number| domain.contains(number))
}

/// A number that the domain does not hold, mostly the nearest one.
pub(super) fn outside(domain: &Domain, dice: &mut Dice) -> Option<Number> {
    let step = |number: Number, sign: i8, dice: &mut Dice| match number {
        Number::Int(whole) => Number::Int(whole + i128::from(sign)),
        Number::Float(float) if float.abs() < 1e-6 && dice.chance(0.5) => 0.0.into(),
        Number::Float(float) => (float + f64::from(sign) * dice.one_of([1.0, 0.0625])).into(),
    };
    let candidates = (0..8).filter_map(|_| match dice.below(6) {
        0..3 => Some(step(domain.low.or(dice.pick(&domain.choices).copied())?, -1, dice)),
        3..5 => Some(step(domain.high.or(dice.pick(&domain.choices).copied())?, 1, dice)),
        _ => Some(special(domain.dtype, dice)),
    });
    candidates.map(|number| spelt(domain.dtype, number)).find(|&number| !domain.contains(number))
}

/// Zero and its neighbours half of the time, and else a limit of the type.
pub(super) fn special(dtype: Dtype, dice: &mut Dice) -> Number {
    if dice.chance(0.5) {
        return spelt(dtype, dice.one_of([0, 0, 0, -1, -1, 1, 2, -2]).into());
    }
    let Some((least, greatest)) = dtype.integer_range() else {
        let (tiny, huge) = float_limits(dtype);
        let ordinary = dice.one_of([0.5, -0.5, 2.5, 1e-8, 3.0, 100.0, 16_777_217.0]);
        let value = dice.one_of([
            f64::NAN,
            f64::INFINITY,
            f64::NEG_INFINITY,
            -0.0,
            tiny,
            huge,
            -huge,
            ordinary,
            ordinary,
        ]);
        return value.into();
    };
    let counter = dice.one_of(COUNTER_LIMITS);
    let inexact = inexact(dtype, dice);
    let choices = [least, greatest, counter, counter, counter, -counter, inexact];
    spelt(dtype, Number::Int(dice.one_of(choices)))
}

/// An integer that the type holds, if it can, and that does not survive a detour through a float.
pub(super) fn inexact(dtype: Dtype, dice: &mut Dice) -> i128 {
    let powers = [11, 24, 24, 24, 31, 53, 53].into_iter();
    (1 << dice.among(powers.filter(|&power| power + 1 < dtype.bits())).unwrap_or(11)) + 1
}

/// A subnormal number, and the greatest finite one.
pub(super) fn float_limits(dtype: Dtype) -> (f64, f64) {
    let part = dtype.component();
    let greatest = match part {
        Dtype::Float64 => f64::MAX,
        Dtype::Float32 => f32::MAX.into(),
        Dtype::Bfloat16 => part.decode(0x7f7f).as_f64(),
        Dtype::Float16 => part.decode(0x7bff).as_f64(),
        _ => (0..1 << part.bits())
            .map(|bits| part.decode(bits).as_f64())
            .filter(|value| value.is_finite())
            .fold(0.0, f64::max),
    };
    (part.decode(3).as_f64(), greatest)
}
