//! Element types, their promotion and which casts the vendor's pages allow.

use std::fmt;

/// An `aclDataType`. Callers may pass any number.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Dtype(pub i32);

/// In the order of promotion.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Bool,
    Integer,
    Real,
    Complex,
}

macro_rules! dtypes {
    ($($name:ident = $code:literal, $bits:literal, $class:ident;)*) => {
        impl Dtype {
            $(pub const $name: Self = Self($code);)*

            /// Zero for a type without a size.
            pub fn bits(self) -> usize {
                match self {
                    $(Self::$name => $bits,)*
                    _ => 0,
                }
            }

            pub fn class(self) -> Class {
                match self {
                    $(Self::$name => Class::$class,)*
                    _ => Class::Integer,
                }
            }
        }

        impl fmt::Display for Dtype {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(match *self {
                    $(Self::$name => concat!("DT_", stringify!($name)),)*
                    _ => "DT_UNDEFINED",
                })
            }
        }
    };
}

dtypes! {
    FLOAT = 0, 32, Real;
    FLOAT16 = 1, 16, Real;
    INT8 = 2, 8, Integer;
    INT32 = 3, 32, Integer;
    UINT8 = 4, 8, Integer;
    INT16 = 6, 16, Integer;
    UINT16 = 7, 16, Integer;
    UINT32 = 8, 32, Integer;
    INT64 = 9, 64, Integer;
    UINT64 = 10, 64, Integer;
    DOUBLE = 11, 64, Real;
    BOOL = 12, 8, Bool;
    COMPLEX64 = 16, 64, Complex;
    COMPLEX128 = 17, 128, Complex;
    BFLOAT16 = 27, 16, Real;
    INT4 = 29, 4, Integer;
    UINT1 = 30, 1, Integer;
    COMPLEX32 = 33, 32, Complex;
    HIFLOAT8 = 34, 8, Real;
    FLOAT8_E5M2 = 35, 8, Real;
    FLOAT8_E4M3FN = 36, 8, Real;
    FLOAT8_E8M0 = 37, 8, Real;
    FLOAT6_E3M2 = 38, 6, Real;
    FLOAT6_E2M3 = 39, 6, Real;
    FLOAT4_E2M1 = 40, 4, Real;
    FLOAT4_E1M2 = 41, 4, Real;
}

impl Dtype {
    /// What the vector cores compute in.
    pub const FLOATS: &[Self] = &[Self::FLOAT, Self::FLOAT16, Self::BFLOAT16];
    /// PyTorch's real types and bool.
    pub const COMMON: &[Self] = &[
        Self::FLOAT,
        Self::FLOAT16,
        Self::BFLOAT16,
        Self::DOUBLE,
        Self::INT8,
        Self::UINT8,
        Self::INT16,
        Self::INT32,
        Self::INT64,
        Self::BOOL,
    ];
    pub const COMPLEX: &[Self] = &[Self::COMPLEX64, Self::COMPLEX128];
    pub const WIDE_UNSIGNED: &[Self] = &[Self::UINT16, Self::UINT32, Self::UINT64];
    pub const FLOAT8: &[Self] = &[Self::HIFLOAT8, Self::FLOAT8_E5M2, Self::FLOAT8_E4M3FN];
    pub const FLOAT4: &[Self] = &[Self::FLOAT4_E2M1, Self::FLOAT4_E1M2];

    /// The bytes of an element in a kernel's buffer, where packed types are unpacked.
    pub fn size(self) -> usize {
        self.bits().div_ceil(8)
    }

    /// The type that two tensors are computed in, if they have one.
    pub fn promoted(self, other: Self) -> Option<Self> {
        let stands_alone =
            |dtype: Self| dtype.is_minifloat() || Self::WIDE_UNSIGNED.contains(&dtype);
        let rank = |dtype: Self| (dtype.class(), dtype.bits());
        let (low, high) = if rank(self) <= rank(other) { (self, other) } else { (other, self) };
        Some(match (low, high) {
            _ if low == high => low,
            _ if stands_alone(low) || stands_alone(high) => return None,
            (Self::INT8 | Self::UINT8, Self::INT8 | Self::UINT8) => Self::INT16,
            (Self::FLOAT16 | Self::BFLOAT16, Self::FLOAT16 | Self::BFLOAT16) => Self::FLOAT,
            (Self::DOUBLE, Self::COMPLEX64) => Self::COMPLEX128,
            _ => high,
        })
    }

    /// A result converts to an output of its own class or a higher one.
    pub fn converts_to(self, out: Self) -> bool {
        self == out || self.class() <= out.class() && !self.is_minifloat() && !out.is_minifloat()
    }

    pub fn is_minifloat(self) -> bool {
        self.class() == Class::Real && self.bits() <= 8
    }
}
