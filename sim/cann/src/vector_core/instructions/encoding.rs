//! The structures and codes of the header.

use crate::vector_core::core;

/// An enum with the numbers that the header gives its values.
macro_rules! coded {
    ($name:ident { $($variant:ident = $code:literal),* $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($variant),* }

        impl $name {
            pub fn from_code(code: impl Into<i64>) -> Option<Self> {
                match code.into() {
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

coded!(Operation {
    Abs = 0, Relu = 1, Exp = 2, Log = 3, Reciprocal = 4, Sqrt = 5, Rsqrt = 6, Not = 7,
    Add = 16, Subtract = 17, Multiply = 18, Divide = 19, Max = 20, Min = 21, And = 22, Or = 23,
    ShiftLeft = 24, ShiftRight = 25, LeakyRelu = 26, AddRelu = 27, SubtractRelu = 28,
    AddProduct = 29, ScaleAdd = 30, ScaleAddRelu = 31,
    Convert = 48, Dequantize = 49,
    Sum = 64, ReduceMax = 65, ReduceMin = 66, BlockSum = 67, BlockMax = 68, BlockMin = 69,
    PairSum = 70,
    Compare = 80, CompareToRegister = 81, Select = 82, LoadCompareMask = 83, StoreCompareMask = 84,
    Fill = 96, Copy = 97, Broadcast = 98, Gather = 99, GatherBlocks = 100, Compress = 101,
    Transpose = 102, TransposeBlocks = 103,
    Sort = 112, Merge = 113,
});
coded!(Dtype {
    F32 = 0, F16 = 1, I8 = 2, I32 = 3, U8 = 4, I16 = 6, U16 = 7, U32 = 8, I64 = 9, Bf16 = 27,
    I4 = 29,
});
coded!(Rounding { NearestEven = 0, NearestAway = 1, Down = 2, Up = 3, ToZero = 4, ToOdd = 5 });
coded!(ExtremumLayout { ValueIndex = 0, IndexValue = 1, Value = 2, Index = 3 });
coded!(Comparison {
    Equal = 0, NotEqual = 1, Less = 2, Greater = 3, LessEqual = 4, GreaterEqual = 5,
});
coded!(Selection { ByRegister = 0, OrScalar = 1, ByAddress = 2 });

impl Dtype {
    pub fn bits(self) -> usize {
        match self {
            Self::I4 => 4,
            Self::I8 | Self::U8 => 8,
            Self::F16 | Self::Bf16 | Self::I16 | Self::U16 => 16,
            Self::F32 | Self::I32 | Self::U32 => 32,
            Self::I64 => 64,
        }
    }
}

#[repr(C)]
pub struct Operand {
    pub address: *const u8,
    dtype: i32,
    pub block_stride: u16,
    pub repeat_stride: u16,
}

impl Operand {
    pub fn is_scalar(&self) -> bool {
        self.dtype == -1
    }
}

#[repr(C)]
pub struct Instruction {
    operation: u16,
    pub mode: u16,
    pub repeats: u32,
    pub scalar: u64,
    pub to: Operand,
    pub first: Operand,
    pub second: Operand,
}

impl Instruction {
    pub fn operation(&self) -> Operation {
        Operation::from_code(self.operation)
            .unwrap_or_else(|| core::unsupported(&format!("operation {}", self.operation)))
    }

    pub fn dtype(&self, operand: &Operand) -> Dtype {
        Dtype::from_code(operand.dtype).unwrap_or_else(|| self.refuse_types())
    }

    /// The type of `first`, which `other` must share unless it is the scalar.
    pub fn dtype_shared_with(&self, other: &Operand) -> Dtype {
        if !other.is_scalar() && other.dtype != self.first.dtype {
            self.refuse_types();
        }
        self.dtype(&self.first)
    }

    pub fn decode_mode<T>(&self, from_code: fn(u16) -> Option<T>) -> T {
        from_code(self.mode).unwrap_or_else(|| self.refuse_mode())
    }

    #[cold]
    pub fn refuse(&self, circumstance: &str) -> ! {
        core::unsupported(&format!("{:?} {circumstance}", self.operation()))
    }

    #[cold]
    pub fn refuse_mode(&self) -> ! {
        self.refuse(&format!("in mode {}", self.mode))
    }

    #[cold]
    pub fn refuse_types(&self) -> ! {
        self.refuse(&format!("from dtype {} to dtype {}", self.first.dtype, self.to.dtype))
    }
}

/// What becomes of results that their type cannot hold, and how the mask is read.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Control(u64);

impl Default for Control {
    fn default() -> Self {
        Self(Self::KEEP_NON_FINITE)
    }
}

impl Control {
    const KEEP_NON_FINITE: u64 = 1 << 48;
    const SATURATE_INTEGERS: u64 = 1 << 53;
    const COUNTER_MODE: u64 = 1 << 56;
    const WRAP_CONVERSIONS: u64 = 1 << 59;

    pub fn saturates_halves(self) -> bool {
        self.0 & Self::KEEP_NON_FINITE == 0
    }

    pub fn saturates_integers(self) -> bool {
        self.0 & Self::SATURATE_INTEGERS != 0
    }

    pub fn wraps_conversions(self) -> bool {
        self.0 & Self::WRAP_CONVERSIONS != 0
    }
}

#[repr(C)]
pub struct Registers {
    pub(super) control: Control,
    pub(super) mask: [u64; 2],
    pub(super) compare_mask: [u64; 2],
    pub(super) scale: u64,
    pub(super) sum: u64,
    pub(super) extremum: u64,
    pub(super) kept: u64,
    pub(super) merged: u64,
    addresses: [u64; 64],
}

impl Default for Registers {
    fn default() -> Self {
        Self {
            control: Control::default(),
            mask: [u64::MAX; 2],
            compare_mask: [0; 2],
            scale: 0,
            sum: 0,
            extremum: 0,
            kept: 0,
            merged: 0,
            addresses: [0; 64],
        }
    }
}

impl Registers {
    /// In counter mode, the number of lanes.
    pub(super) fn count(&self) -> Option<usize> {
        (self.control.0 & Control::COUNTER_MODE != 0).then_some(self.mask[0] as u32 as usize)
    }
}

/// A 128-bit register as one number.
pub fn joined([low, high]: [u64; 2]) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}
