//! Floating-point formats narrower than `f32`.

use std::sync::OnceLock;

use super::Dtype;

pub fn from_f16(bits: u16) -> f32 {
    let (sign, rest) = (u32::from(bits & 0x8000) << 16, u32::from(bits & 0x7fff) << 13);
    // Subnormals are built from a normal number, since arithmetic on `f32` subnormals is slow.
    let magnitude = match rest >> 23 {
        0 => (f32::from_bits(rest + (113 << 23)) - f32::from_bits(113 << 23)).to_bits(),
        31 => rest | 0x7f80_0000,
        _ => rest + (112 << 23),
    };
    f32::from_bits(sign | magnitude)
}

pub fn to_f16(value: f32) -> u16 {
    let (sign, rest) = (value.to_bits() >> 16 & 0x8000, value.to_bits() & 0x7fff_ffff);
    let magnitude = if rest >= 143 << 23 {
        if value.is_nan() { 0x7e00 } else { 0x7c00 }
    } else if rest < 113 << 23 {
        // Adding a half leaves the rounded subnormal in the low bits.
        (f32::from_bits(rest) + 0.5).to_bits() - 0.5f32.to_bits()
    } else {
        (rest - (112 << 23) + 0xfff + (rest >> 13 & 1)) >> 13
    };
    (sign | magnitude) as u16
}

pub fn from_bf16(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

pub fn to_bf16(value: f32) -> u16 {
    let bits = value.to_bits();
    if value.is_nan() { 0x7fc0 } else { ((bits + 0x7fff + (bits >> 16 & 1)) >> 16) as u16 }
}

/// A format of 8 bits or fewer, as the list of its values.
pub struct Table {
    values: Vec<f64>,
    /// The codes without a sign, by magnitude. An infinity or NaN stands where the next value would.
    ascending: Vec<(f64, u8)>,
    sign: u8,
    nan: u8,
}

impl Table {
    pub fn of(dtype: Dtype) -> &'static Self {
        static TABLES: [OnceLock<Table>; 8] = [const { OnceLock::new() }; 8];
        TABLES[(dtype.0 - Dtype::HIFLOAT8.0) as usize].get_or_init(|| Self::new(dtype))
    }

    pub fn decode(&self, code: u8) -> f64 {
        self.values[usize::from(code) % self.values.len()]
    }

    /// Rounds to the nearest value, ties to an even code.
    pub fn encode(&self, value: f64) -> u8 {
        if value.is_nan() {
            return self.nan;
        }
        let size = value.abs();
        let above = self.ascending.partition_point(|entry| entry.0 < size);
        let high = self.ascending[above.min(self.ascending.len() - 1)];
        let low = self.ascending[above.saturating_sub(1)];
        let middle = low.0.midpoint(high.0);
        let code = if size < middle || size == middle && low.1 & 1 == 0 { low.1 } else { high.1 };
        let signed = code | self.sign;
        if value.is_sign_negative() && signed != self.nan { signed } else { code }
    }

    fn new(dtype: Dtype) -> Self {
        let sign = if dtype == Dtype::FLOAT8_E8M0 { 0 } else { 1u8 << (dtype.bits() - 1) };
        let (nan, infinity) = match dtype {
            Dtype::HIFLOAT8 => (0x80, Some(0x6f)),
            Dtype::FLOAT8_E5M2 => (0x7f, Some(0x7c)),
            Dtype::FLOAT8_E4M3FN => (0x7f, None),
            Dtype::FLOAT8_E8M0 => (0xff, None),
            _ => (0, None),
        };
        let is_past_infinity = |code: u8| dtype == Dtype::FLOAT8_E5M2 && code > 0x7c;
        let codes = (0..=u8::MAX).take(1 << dtype.bits());
        let value = |code: u8| match code & !sign {
            rest if nan != 0 && (code == nan || rest == nan) || is_past_infinity(rest) => f64::NAN,
            rest => {
                let size =
                    if Some(rest) == infinity { f64::INFINITY } else { magnitude(dtype, rest) };
                if code == rest { size } else { -size }
            }
        };
        let mut ascending = Vec::new();
        for code in codes.clone().filter(|&code| code & sign == 0 && !is_past_infinity(code)) {
            let size = magnitude(dtype, code);
            ascending.insert(
                ascending.partition_point(|entry: &(f64, u8)| entry.0 < size),
                (size, code),
            );
        }
        Self { values: codes.map(value).collect(), ascending, sign, nan }
    }
}

fn magnitude(dtype: Dtype, code: u8) -> f64 {
    let (mantissa_bits, bias) = match dtype {
        Dtype::HIFLOAT8 => return hifloat8_magnitude(code),
        Dtype::FLOAT8_E8M0 => return 2f64.powi(i32::from(code) - 127),
        Dtype::FLOAT8_E5M2 => (2, 15),
        Dtype::FLOAT8_E4M3FN => (3, 7),
        Dtype::FLOAT6_E3M2 => (2, 3),
        Dtype::FLOAT6_E2M3 => (3, 1),
        Dtype::FLOAT4_E2M1 => (1, 1),
        _ => (2, 1),
    };
    match i32::from(code >> mantissa_bits) {
        0 => fraction(code, mantissa_bits) * 2f64.powi(1 - bias),
        exponent => (1.0 + fraction(code, mantissa_bits)) * 2f64.powi(exponent - bias),
    }
}

/// A prefix gives the width of the exponent, which has a sign and a hidden leading one.
fn hifloat8_magnitude(code: u8) -> f64 {
    let (exponent_bits, mantissa_bits) = match code {
        0 => return 0.0,
        1..0x08 => return 2f64.powi(i32::from(code) - 23),
        0x08..0x10 => return 1.0 + fraction(code, 3),
        0x10..0x20 => (1, 3),
        0x20..0x40 => (2, 3),
        0x40..0x60 => (3, 2),
        _ => (4, 1),
    };
    let (field, top) = (i32::from(code >> mantissa_bits), 1 << (exponent_bits - 1));
    let size = top | field & (top - 1);
    (1.0 + fraction(code, mantissa_bits)) * 2f64.powi(if field & top == 0 { size } else { -size })
}

fn fraction(code: u8, bits: u32) -> f64 {
    f64::from(code & ((1 << bits) - 1)) / f64::from(1 << bits)
}
