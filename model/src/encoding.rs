//! Numbers to and from the bits of each dtype.

use half::{bf16, f16};

use crate::{Dtype, Number};

impl Dtype {
    /// The bits of the nearest value that the type holds. A complex type gets it as its real part.
    #[inline(always)]
    pub fn encode(self, number: Number) -> u64 {
        if self == Self::Bool {
            return u64::from(number.as_f64() != 0.0);
        }
        if let Some((least, greatest)) = self.integer_range() {
            return number.as_i128().clamp(least, greatest) as u64
                & (u64::MAX >> (64 - self.bits()));
        }
        let value = number.as_f64();
        match self.component() {
            Self::Float64 => value.to_bits(),
            Self::Float32 => (value as f32).to_bits().into(),
            Self::Float16 => f16::from_f64(value).to_bits().into(),
            Self::Bfloat16 => bf16::from_f64(value).to_bits().into(),
            _ => self.nearest_small_float(value),
        }
    }

    /// The value of an element's bits; for a complex type, of one part's.
    #[inline(always)]
    pub fn decode(self, bits: u64) -> Number {
        if let Some((least, _)) = self.integer_range() {
            let unused = 64 - self.bits();
            let signed = ((bits << unused) as i64 >> unused).into();
            return Number::Int(if least < 0 { signed } else { bits.into() });
        }
        Number::Float(match self.component() {
            Self::Float64 => f64::from_bits(bits),
            Self::Float32 => f32::from_bits(bits as u32).into(),
            Self::Float16 => f16::from_bits(bits as u16).to_f64(),
            Self::Bfloat16 => bf16::from_bits(bits as u16).to_f64(),
            Self::Float8E5m2 => f16::from_bits((bits as u16) << 8).to_f64(),
            Self::Float8E4m3fn if bits & 0x7f == 0x7f => f64::NAN,
            Self::Float8E4m3fn => small_float(bits, 4, 3, 7),
            Self::Float8E8m0 if bits == 0xff => f64::NAN,
            Self::Float8E8m0 => 2f64.powi(bits as i32 - 127),
            Self::Float6E3m2 => small_float(bits, 3, 2, 3),
            Self::Float6E2m3 => small_float(bits, 2, 3, 1),
            Self::Float4E2m1 => small_float(bits, 2, 1, 1),
            Self::Float4E1m2 => small_float(bits, 1, 2, 1),
            Self::Hifloat8 => hifloat8(bits),
            _ => f64::NAN,
        })
    }

    /// What `number` becomes when the type holds it.
    pub fn round(self, number: Number) -> Number {
        self.decode(self.encode(number))
    }

    /// The numbers in packed bytes; a complex element gives two. Spare bits at the end count too.
    pub fn decode_all(self, bytes: &[u8]) -> impl Iterator<Item = Number> {
        let part = self.component();
        let count = (bytes.len() * 8).checked_div(part.bits() as usize).unwrap_or(0);
        (0..count).map(move |index| part.decode(part.read(bytes, index)))
    }

    /// The bits of one element of packed bytes, for types of up to 64 bits.
    #[inline(always)]
    pub fn read(self, bytes: &[u8], index: usize) -> u64 {
        let bits = self.bits() as usize;
        if bits < 8 {
            let (at, next) = (index * bits, bytes[((index + 1) * bits - 1) / 8]);
            return u64::from(u16::from_le_bytes([bytes[at / 8], next]) >> (at % 8)) % (1 << bits);
        }
        fn word<const BYTES: usize>(bytes: &[u8], index: usize) -> u64 {
            let mut word = [0; 8];
            word[..BYTES].copy_from_slice(&bytes[index * BYTES..][..BYTES]);
            u64::from_le_bytes(word)
        }
        // A length that is known at compile time makes the copy one load.
        match bits {
            8 => word::<1>(bytes, index),
            16 => word::<2>(bytes, index),
            32 => word::<4>(bytes, index),
            _ => word::<8>(bytes, index),
        }
    }

    /// The reverse of [`Self::read`].
    #[inline(always)]
    pub fn write(self, bytes: &mut [u8], index: usize, value: u64) {
        let bits = self.bits() as usize;
        match bits {
            8 => bytes[index] = value as u8,
            16 => bytes.as_chunks_mut().0[index] = (value as u16).to_le_bytes(),
            32 => bytes.as_chunks_mut().0[index] = (value as u32).to_le_bytes(),
            64 => bytes.as_chunks_mut().0[index] = value.to_le_bytes(),
            _ => {
                let (at, last) = (index * bits, ((index + 1) * bits - 1) / 8);
                let mask = ((1u16 << bits) - 1) << (at % 8);
                let (mask, value) =
                    (mask.to_le_bytes(), ((value as u16) << (at % 8) & mask).to_le_bytes());
                bytes[at / 8] = bytes[at / 8] & !mask[0] | value[0];
                bytes[last] = bytes[last] & !mask[1] | value[1];
            }
        }
    }

    fn nearest_small_float(self, value: f64) -> u64 {
        static VALUES: [std::sync::OnceLock<Vec<(f64, u64)>>; Dtype::ALL.len()] =
            [const { std::sync::OnceLock::new() }; Dtype::ALL.len()];
        let sorted = VALUES[self as usize].get_or_init(|| {
            let codes = 0..1u64 << self.bits();
            let mut all: Vec<_> = codes.map(|code| (self.decode(code).as_f64(), code)).collect();
            // A NaN's sign would sort it first.
            all.sort_by(|a, b| a.0.is_nan().cmp(&b.0.is_nan()).then(a.0.total_cmp(&b.0)));
            all
        });
        if value.is_nan() {
            return sorted.last().filter(|last| last.0.is_nan()).map_or(0, |last| last.1);
        }
        let above =
            sorted.partition_point(|entry| entry.0.total_cmp(&value).is_lt() && !entry.0.is_nan());
        let distance = |held: f64| if held == value { 0.0 } else { (held - value).abs() };
        sorted[above.saturating_sub(1)..sorted.len().min(above + 1)]
            .iter()
            .rev()
            .filter(|entry| !entry.0.is_nan())
            .min_by(|a, b| distance(a.0).total_cmp(&distance(b.0)))
            .map_or(0, |entry| entry.1)
    }
}

fn small_float(bits: u64, exponent_bits: u32, mantissa_bits: u32, bias: i32) -> f64 {
    let fraction = (bits % (1 << mantissa_bits)) as f64 / f64::from(1 << mantissa_bits);
    let magnitude = match (bits >> mantissa_bits) as i32 % (1 << exponent_bits) {
        0 => fraction * 2f64.powi(1 - bias),
        exponent => (1.0 + fraction) * 2f64.powi(exponent - bias),
    };
    if bits >> (exponent_bits + mantissa_bits) & 1 == 1 { -magnitude } else { magnitude }
}

/// After the sign, a prefix code gives the width of a sign-and-magnitude exponent.
fn hifloat8(bits: u64) -> f64 {
    let sign = if bits & 0x80 == 0 { 1.0 } else { -1.0 };
    let (exponent_bits, mantissa_bits) = match bits & 0x7f {
        0 => return if sign > 0.0 { 0.0 } else { f64::NAN },
        tiny @ 1..=7 => return sign * 2f64.powi(tiny as i32 - 23),
        0x6f => return sign * f64::INFINITY,
        0x08..=0x0f => (0, 3),
        0x10..=0x1f => (1, 3),
        0x20..=0x3f => (2, 3),
        0x40..=0x5f => (3, 2),
        _ => (4, 1),
    };
    let field = (bits >> mantissa_bits) as i32 % (1 << exponent_bits);
    let top = (1 << exponent_bits) / 2;
    let exponent = if field < top { top + field } else { -field };
    let fraction = (bits % (1 << mantissa_bits)) as f64 / f64::from(1 << mantissa_bits);
    sign * (1.0 + fraction) * 2f64.powi(exponent)
}
