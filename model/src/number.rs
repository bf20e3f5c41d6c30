//! A number of a case: exact for all 64-bit integers, and with the non-finite floats that JSON lacks.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::Arg;

#[derive(Debug, Clone, Copy)]
pub enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
    #[inline]
    pub fn as_f64(self) -> f64 {
        // Converting 128 bits is a library call, which the compiler would make ahead of the test.
        #[cold]
        #[inline(never)]
        fn wide(value: i128) -> f64 {
            value as f64
        }
        match self {
            Self::Int(value) => i64::try_from(value).map_or_else(|_| wide(value), |n| n as f64),
            Self::Float(value) => value,
        }
    }

    /// Rounds towards zero and saturates; NaN is 0.
    #[inline]
    pub fn as_i128(self) -> i128 {
        match self {
            Self::Int(value) => value,
            Self::Float(value) => value as i128,
        }
    }

    /// Exact for two integers, which floats would round.
    #[inline]
    pub(crate) fn is_below(self, other: Self) -> bool {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => left < right,
            _ => self.as_f64() < other.as_f64(),
        }
    }

    /// The number that an argument spells, if it spells one.
    pub(crate) fn of_arg(arg: &Arg) -> Option<Self> {
        match arg {
            Arg::Bool(value) => Some(Self::Int(i128::from(*value))),
            Arg::Int(value) => Some(Self::Int(*value)),
            Arg::Float(value) => Some(Self::Float(*value)),
            Arg::Text(text) => {
                text.parse().ok().filter(|value: &f64| !value.is_finite()).map(Self::Float)
            }
            _ => None,
        }
    }
}

/// Bitwise for floats, so that a case with a NaN equals itself.
impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => left == right,
            (Self::Float(left), Self::Float(right)) => left.to_bits() == right.to_bits(),
            _ => false,
        }
    }
}

impl From<i64> for Number {
    fn from(value: i64) -> Self {
        Self::Int(value.into())
    }
}

impl From<f64> for Number {
    fn from(value: f64) -> Self {
        Self::Float(value)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => value.fmt(formatter),
            Self::Float(value) if value.is_nan() => formatter.write_str("nan"),
            Self::Float(value) => write!(formatter, "{value:?}"),
        }
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Int(value) => match i64::try_from(value) {
                Ok(small) => serializer.serialize_i64(small),
                Err(_) => serializer.serialize_i128(value),
            },
            Self::Float(value) if value.is_finite() => serializer.serialize_f64(value),
            Self::Float(_) => serializer.collect_str(self),
        }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::of_arg(&Arg::deserialize(deserializer)?)
            .ok_or_else(|| de::Error::custom(r#"expected a number, "nan", "inf" or "-inf""#))
    }
}
