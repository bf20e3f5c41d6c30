//! `aclDataType`.

crate::named_enum! {
    pub enum Dtype as "dtype" {
        Float32 = "float32" | "float" | "fp32",
        Float16 = "float16" | "fp16",
        Bfloat16 = "bfloat16" | "bf16",
        Float64 = "float64" | "double" | "fp64",
        Int8 = "int8",
        Int16 = "int16",
        Int32 = "int32",
        Int64 = "int64",
        Uint8 = "uint8",
        Uint16 = "uint16",
        Uint32 = "uint32",
        Uint64 = "uint64",
        Bool = "bool",
        Complex32 = "complex32",
        Complex64 = "complex64",
        Complex128 = "complex128",
        Int4 = "int4",
        Uint1 = "uint1",
        Hifloat8 = "hifloat8",
        Float8E5m2 = "float8_e5m2",
        Float8E4m3fn = "float8_e4m3fn",
        Float8E8m0 = "float8_e8m0",
        Float6E3m2 = "float6_e3m2",
        Float6E2m3 = "float6_e2m3",
        Float4E2m1 = "float4_e2m1",
        Float4E1m2 = "float4_e1m2",
        String = "string",
        Undefined = "undefined" | "dt_undefined",
    }
}

#[derive(PartialEq)]
enum Class {
    Float,
    Signed,
    Unsigned,
    Complex,
    Other,
}

impl Dtype {
    #[inline(always)]
    const fn facts(self) -> (i32, u32, Class) {
        use Class::{Complex, Float, Other, Signed, Unsigned};
        match self {
            Self::Float32 => (0, 32, Float),
            Self::Float16 => (1, 16, Float),
            Self::Bfloat16 => (27, 16, Float),
            Self::Float64 => (11, 64, Float),
            Self::Int8 => (2, 8, Signed),
            Self::Int16 => (6, 16, Signed),
            Self::Int32 => (3, 32, Signed),
            Self::Int64 => (9, 64, Signed),
            Self::Uint8 => (4, 8, Unsigned),
            Self::Uint16 => (7, 16, Unsigned),
            Self::Uint32 => (8, 32, Unsigned),
            Self::Uint64 => (10, 64, Unsigned),
            Self::Bool => (12, 8, Other),
            Self::Complex32 => (33, 32, Complex),
            Self::Complex64 => (16, 64, Complex),
            Self::Complex128 => (17, 128, Complex),
            Self::Int4 => (29, 4, Signed),
            Self::Uint1 => (30, 1, Unsigned),
            Self::Hifloat8 => (34, 8, Float),
            Self::Float8E5m2 => (35, 8, Float),
            Self::Float8E4m3fn => (36, 8, Float),
            Self::Float8E8m0 => (37, 8, Float),
            Self::Float6E3m2 => (38, 6, Float),
            Self::Float6E2m3 => (39, 6, Float),
            Self::Float4E2m1 => (40, 4, Float),
            Self::Float4E1m2 => (41, 4, Float),
            Self::String => (13, 0, Other),
            Self::Undefined => (-1, 0, Other),
        }
    }

    /// The value of the C enum.
    pub const fn code(self) -> i32 {
        self.facts().0
    }

    pub fn from_code(code: i64) -> Option<Self> {
        Self::ALL.iter().copied().find(|dtype| i64::from(dtype.code()) == code)
    }

    /// Bits of one element; 0 for the two types that no tensor can have.
    #[inline]
    pub const fn bits(self) -> u32 {
        self.facts().1
    }

    /// Bytes of so many packed elements, unless that overflows.
    #[inline]
    pub fn bytes_of(self, elements: u64) -> Option<u64> {
        u64::try_from((u128::from(elements) * u128::from(self.bits())).div_ceil(8)).ok()
    }

    #[inline]
    pub fn is_float(self) -> bool {
        self.facts().2 == Class::Float
    }

    #[inline]
    pub fn is_integer(self) -> bool {
        matches!(self.facts().2, Class::Signed | Class::Unsigned)
    }

    pub fn is_complex(self) -> bool {
        self.facts().2 == Class::Complex
    }

    /// The type of a complex type's two parts; any other type is its own.
    #[inline]
    pub fn component(self) -> Self {
        match self {
            Self::Complex32 => Self::Float16,
            Self::Complex64 => Self::Float32,
            Self::Complex128 => Self::Float64,
            other => other,
        }
    }

    /// Least and greatest value of an integer type or `bool`.
    #[inline(always)]
    pub fn integer_range(self) -> Option<(i128, i128)> {
        match self.facts() {
            (_, bits, Class::Signed) => Some((-(1 << (bits - 1)), (1 << (bits - 1)) - 1)),
            (_, bits, Class::Unsigned) => Some((0, (1 << bits) - 1)),
            _ => (self == Self::Bool).then_some((0, 1)),
        }
    }

    /// Whether `aclCreateScalar` takes the type.
    pub fn fits_scalar(self) -> bool {
        self.bits() >= 8 && self != Self::Complex32
    }
}
