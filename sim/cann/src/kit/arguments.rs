//! The C types of operator parameters, and how a first phase takes its own copy of each.

use std::ffi::{CStr, c_char};

use super::convert::convert;
use super::{Dtype, Lane, Tensor};
use crate::device::handle::Handle;

pub type In = *const Handle<Tensor>;
pub type Out = In;
pub type List = *const Handle<Members<Tensor>>;
pub type Number = *const Handle<Scalar>;
pub type Ints = *const Handle<Vec<i64>>;
pub type Text = *const c_char;

/// The contents of a list. Any member may be null.
pub type Members<T> = Vec<*const Handle<T>>;

#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub struct Scalar {
    pub bytes: [u8; 16],
    pub dtype: Dtype,
}

impl Scalar {
    pub fn real(value: f64) -> Self {
        let mut bytes = [0; 16];
        bytes[..8].copy_from_slice(&value.to_ne_bytes());
        Self { bytes, dtype: Dtype::DOUBLE }
    }

    pub fn cast(self, dtype: Dtype) -> Self {
        let mut cast = Self { bytes: [0; 16], dtype };
        // SAFETY: each side is aligned room for one element of any type.
        unsafe { convert(self.dtype, self.bytes.as_ptr(), dtype, cast.bytes.as_mut_ptr(), 1) };
        cast
    }

    pub fn get<T: Lane>(self) -> T {
        // SAFETY: the bytes hold a value of the lane's type.
        unsafe { self.cast(T::DTYPE).bytes.as_ptr().cast::<T>().read_unaligned() }
    }
}

/// What a first phase has gathered from its arguments.
#[derive(Default)]
pub struct Call {
    pub addresses: Vec<u64>,
    /// The executor cache's key, if the cache is on: everything but the addresses.
    pub key: Option<Vec<i64>>,
    /// The workspace that contiguous copies of the strided tensors would take.
    pub temporaries: u64,
    pub has_negative_size: bool,
}

impl Call {
    #[inline(never)]
    fn note(&mut self, words: &[i64]) {
        if let Some(key) = &mut self.key {
            key.push(words.len() as i64);
            key.extend(words);
        }
    }
}

pub trait Argument {
    type Value;

    /// # Safety
    /// A pointer is null or what its C type says.
    unsafe fn capture(self, name: &'static str, call: &mut Call) -> Self::Value;
}

impl Argument for In {
    type Value = Option<Tensor>;

    #[inline(never)]
    unsafe fn capture(self, name: &'static str, call: &mut Call) -> Self::Value {
        call.note(&[self.is_null().into()]);
        // SAFETY: as the caller promises.
        let tensor: &Tensor = unsafe { self.as_ref() }?;
        call.note(&[
            tensor.dtype.0.into(),
            tensor.format.0.into(),
            tensor.offset,
            tensor.storage_len as i64,
        ]);
        call.note(&tensor.shape);
        call.note(&tensor.strides);
        call.has_negative_size |= tensor.shape.iter().any(|&size| size < 0);
        if !tensor.is_contiguous() {
            let bytes = tensor.len().saturating_mul(tensor.dtype.size()).min(1 << 56);
            call.temporaries =
                call.temporaries.saturating_add((bytes as u64 + 32).next_multiple_of(512));
        }
        call.addresses.push(tensor.address);
        Some(Tensor { name, slot: call.addresses.len() - 1, ..tensor.clone() })
    }
}

impl Argument for List {
    type Value = Option<Vec<Option<Tensor>>>;

    unsafe fn capture(self, name: &'static str, call: &mut Call) -> Self::Value {
        // SAFETY: as the caller promises, for the list and so for its members.
        unsafe {
            call.note(&[self.as_ref().map_or(-1, |members| members.len() as i64)]);
            Some(self.as_ref()?.iter().map(|member| member.capture(name, call)).collect())
        }
    }
}

impl Argument for Number {
    type Value = Option<Scalar>;

    unsafe fn capture(self, _: &'static str, call: &mut Call) -> Self::Value {
        call.note(&[self.is_null().into()]);
        // SAFETY: as the caller promises.
        let scalar = **unsafe { self.as_ref() }?;
        let bits = i128::from_ne_bytes(scalar.bytes);
        call.note(&[scalar.dtype.0.into(), bits as i64, (bits >> 64) as i64]);
        Some(scalar)
    }
}

impl Argument for Ints {
    type Value = Option<Vec<i64>>;

    unsafe fn capture(self, _: &'static str, call: &mut Call) -> Self::Value {
        call.note(&[self.is_null().into()]);
        // SAFETY: as the caller promises.
        let values = unsafe { self.as_ref() }?;
        call.note(values);
        Some(values.to_vec())
    }
}

impl Argument for Text {
    type Value = Option<String>;

    unsafe fn capture(self, _: &'static str, call: &mut Call) -> Self::Value {
        call.note(&[self.is_null().into()]);
        // SAFETY: as the caller promises.
        let text = unsafe { CStr::from_ptr(self.as_ref()?) }.to_string_lossy().into_owned();
        call.note(&text.bytes().map(i64::from).collect::<Vec<_>>());
        Some(text)
    }
}

macro_rules! by_value {
    ($($kind:ty => $word:expr),*) => {$(
        impl Argument for $kind {
            type Value = Self;

            unsafe fn capture(self, _: &'static str, call: &mut Call) -> Self {
                call.note(&[$word(self)]);
                self
            }
        }
    )*};
}

by_value! {
    bool => i64::from,
    i8 => i64::from,
    i32 => i64::from,
    i64 => i64::from,
    f64 => |value: f64| value.to_bits() as i64,
    Dtype => |dtype: Dtype| i64::from(dtype.0)
}
