//! The vector instructions of `npufuzz/vector_instructions.h`.
//!
//! An instruction checks its bounds once. It then loads its lanes into a stage, a few hundred at a
//! time, computes there in plain loops, and stores them. The loops thus see no overlap and no
//! strides, and exist once for all types.

mod arithmetic;
mod compare;
mod convert;
mod elements;
mod encoding;
mod exponential;
mod half;
mod lanes;
mod movement;
mod reduce;
mod region;
mod rounding;
mod simd;
mod sort;
mod transpose;

use super::core::{self, Core};
pub use encoding::Registers;
use encoding::{Instruction, Operation};

#[unsafe(no_mangle)]
extern "C" fn vcRegisters() -> *mut Registers {
    &raw mut core::current().registers
}

#[unsafe(no_mangle)]
extern "C" fn vcExecute(instruction: &Instruction) {
    use Operation::*;
    let run: fn(&mut Core, &Instruction) = match instruction.operation() {
        Abs | Relu | Exp | Log | Reciprocal | Sqrt | Rsqrt | Not | Add | Subtract | Multiply
        | Divide | Max | Min | And | Or | ShiftLeft | ShiftRight | LeakyRelu | AddRelu
        | SubtractRelu | AddProduct | ScaleAdd | ScaleAddRelu => arithmetic::compute,
        Convert => convert::convert,
        Dequantize => convert::dequantize,
        Sum | BlockSum | BlockMax | BlockMin | PairSum => reduce::fold,
        ReduceMax | ReduceMin => reduce::find_extremum,
        Compare | CompareToRegister => compare::compare,
        Select => compare::select,
        LoadCompareMask => compare::load_mask,
        StoreCompareMask => compare::store_mask,
        Fill => movement::fill,
        Copy => movement::copy,
        Broadcast => movement::broadcast,
        Gather => movement::gather,
        GatherBlocks => movement::gather_blocks,
        Compress => movement::compress,
        Transpose => transpose::square,
        TransposeBlocks => transpose::blocks,
        Sort => sort::sort,
        Merge => sort::merge,
    };
    run(core::current(), instruction);
}

#[unsafe(no_mangle)]
extern "C" fn vcConvertScalar(bits: u64, from_dtype: i32, to_dtype: i32, rounding: u32) -> u64 {
    convert::scalar(bits, from_dtype, to_dtype, rounding)
        .unwrap_or_else(|| core::unsupported("a scalar conversion between these types"))
}
