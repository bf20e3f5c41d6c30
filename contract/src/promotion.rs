//! The vendor's rules for mixing and converting dtypes.

use npufuzz_model::Dtype::{self, *};

/// The common type of two tensors.
pub fn promote(left: Dtype, right: Dtype) -> Option<Dtype> {
    if left == right {
        return Some(left);
    }
    let (low, high) = if kind(left)? <= kind(right)? { (left, right) } else { (right, left) };
    Some(match (low, high) {
        (Uint16 | Uint32 | Uint64, _) | (_, Uint16 | Uint32 | Uint64) => return None,
        (Int8, Uint8) | (Uint8, Int8) => Int16,
        (Float16, Bfloat16) | (Bfloat16, Float16) => Float32,
        _ if low.is_float() && high.is_complex() => wider(complex_of(low), high),
        _ if kind(low) == kind(high) => wider(low, high),
        _ => high,
    })
}

/// The common type of a tensor and an `aclScalar`, whose width does not count.
pub fn promote_scalar(tensor: Dtype, scalar: Dtype) -> Option<Dtype> {
    if kind(scalar)? <= kind(tensor)? {
        return Some(tensor);
    }
    Some(match (tensor, scalar) {
        (Uint16 | Uint32 | Uint64, _) if scalar.is_float() => return None,
        (_, Uint16 | Uint32 | Uint64) => return None,
        (Bfloat16, _) => Complex64,
        _ if tensor.is_float() => complex_of(tensor),
        _ if scalar.is_complex() => Complex64,
        _ if scalar.is_float() => Float32,
        _ => scalar,
    })
}

/// Whether a result converts to an output: only upward, from bool to integer, float and complex.
pub fn castable(from: Dtype, to: Dtype) -> bool {
    from == to || kind(from).zip(kind(to)).is_some_and(|(from, to)| from <= to)
}

/// The 8-bit floats and the packed types are in none of the tables.
fn kind(dtype: Dtype) -> Option<u8> {
    match dtype {
        Bool => Some(0),
        _ if dtype.is_integer() && dtype.bits() >= 8 => Some(1),
        _ if dtype.is_float() && dtype.bits() >= 16 => Some(2),
        _ => dtype.is_complex().then_some(3),
    }
}

fn wider(left: Dtype, right: Dtype) -> Dtype {
    if left.bits() > right.bits() { left } else { right }
}

fn complex_of(float: Dtype) -> Dtype {
    match float {
        Float64 => Complex128,
        Float32 => Complex64,
        _ => Complex32,
    }
}
