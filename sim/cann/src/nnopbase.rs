//! `libnnopbase.so`: operator arguments and executors.

use std::ffi::c_char;
use std::sync::atomic::Ordering::Relaxed;
use std::{ptr, slice};

use crate::device::handle::Handle;
use crate::device::status::PARAM_NULLPTR;
use crate::kit::{Dtype, Executor, Format, Members, Scalar, Tensor};

#[unsafe(no_mangle)]
extern "C" fn aclnnInit(_config: *const c_char) -> i32 {
    0
}

#[unsafe(no_mangle)]
extern "C" fn aclnnFinalize() -> i32 {
    0
}

/// Like CANN's, this checks next to nothing.
#[unsafe(no_mangle)]
unsafe extern "C" fn aclCreateTensor(
    shape: *const i64,
    rank: usize,
    dtype: Dtype,
    strides: *const i64,
    offset: i64,
    format: Format,
    storage: *const i64,
    storage_rank: usize,
    address: u64,
) -> *mut Handle<Tensor> {
    // SAFETY: the caller passes arrays of these lengths, or null.
    let arrays = unsafe { (copy(shape, rank), copy(strides, rank), copy(storage, storage_rank)) };
    let (Some(shape), strides, storage) = arrays else { return ptr::null_mut() };
    let mut tensor = Tensor::contiguous(dtype, shape);
    tensor.strides = strides.unwrap_or(tensor.strides);
    // A packed view starts on a byte.
    tensor.offset = if dtype.bits() == 4 { offset & !1 } else { offset };
    tensor.format = format;
    tensor.address = address;
    tensor.storage_len = storage.map_or(0, |storage| crate::kit::count(&storage));
    Handle::create(tensor)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aclCreateScalar(value: *const u8, dtype: Dtype) -> *mut Handle<Scalar> {
    let refused = [Dtype::INT4, Dtype::UINT1, Dtype::COMPLEX32].contains(&dtype);
    if value.is_null() || refused || dtype.bits() == 0 {
        return ptr::null_mut();
    }
    let mut bytes = [0; 16];
    // SAFETY: the caller passes one value of this type, and none is longer than 16 bytes.
    unsafe { ptr::copy_nonoverlapping(value, bytes.as_mut_ptr(), dtype.size()) };
    Handle::create(Scalar { dtype, bytes })
}

macro_rules! arrays {
    ($($create:ident $element:ty),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $create(values: *const $element, len: usize) -> *mut Handle<Vec<$element>> {
            // SAFETY: the caller passes an array of this length, or null.
            unsafe { copy(values, len) }.map_or(ptr::null_mut(), Handle::create)
        }
    )*};
}

arrays! {
    aclCreateIntArray i64,
    aclCreateFloatArray f32,
    aclCreateBoolArray u8,
    aclCreateTensorList *const Handle<Tensor>,
    aclCreateScalarList *const Handle<Scalar>
}

macro_rules! destructors {
    ($($destroy:ident $object:ty $(, $members:ident)?;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $destroy(handle: *const Handle<$object>) -> i32 {
            // SAFETY: the caller gives up the object, and a list owns its members.
            unsafe {
                let _object = Handle::destroy(handle);
                $(for member in _object.into_iter().flatten() {
                    $members(member);
                })?
            }
            0
        }
    )*};
}

destructors! {
    aclDestroyTensor Tensor;
    aclDestroyScalar Scalar;
    aclDestroyIntArray Vec<i64>;
    aclDestroyFloatArray Vec<f32>;
    aclDestroyBoolArray Vec<u8>;
    aclDestroyTensorList Members<Tensor>, aclDestroyTensor;
    aclDestroyScalarList Members<Scalar>, aclDestroyScalar;
}

/// A `vcExecutor`: the start of an executor that a custom package has made.
#[repr(C)]
struct ForeignExecutor {
    mark: u64,
    destroy: unsafe extern "C" fn(*const ForeignExecutor),
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aclDestroyAclOpExecutor(executor: *const Handle<Executor>) -> i32 {
    const FOREIGN: u64 = 0x5643_4558_4543_5554;
    let foreign = executor.cast::<ForeignExecutor>();
    // SAFETY: the caller gives up an executor, and either kind starts with its mark.
    unsafe {
        if !foreign.is_null() && (*foreign).mark == FOREIGN {
            ((*foreign).destroy)(foreign);
        } else {
            Handle::destroy(executor);
        }
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn aclGetViewShape(
    tensor: Option<&Handle<Tensor>>,
    shape: Option<&mut *mut i64>,
    rank: Option<&mut usize>,
) -> i32 {
    give_array(tensor.map(|tensor| &tensor.shape[..]), shape, rank)
}

#[unsafe(no_mangle)]
extern "C" fn aclGetViewStrides(
    tensor: Option<&Handle<Tensor>>,
    strides: Option<&mut *mut i64>,
    rank: Option<&mut usize>,
) -> i32 {
    give_array(tensor.map(|tensor| &tensor.strides[..]), strides, rank)
}

macro_rules! getters {
    ($($get:ident $field:ident $kind:ty),*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $get(tensor: Option<&Handle<Tensor>>, value: Option<&mut $kind>) -> i32 {
            let (Some(tensor), Some(value)) = (tensor, value) else { return PARAM_NULLPTR };
            *value = tensor.$field;
            0
        }
    )*};
}

getters! {
    aclGetViewOffset offset i64,
    aclGetDataType dtype Dtype,
    aclGetFormat format Format,
    aclGetRawTensorAddr address u64
}

#[unsafe(no_mangle)]
extern "C" fn aclSetAclOpExecutorRepeatable(executor: Option<&Handle<Executor>>) -> i32 {
    let Some(executor) = executor else { return PARAM_NULLPTR };
    executor.is_repeatable.store(true, Relaxed);
    0
}

fn give_array(
    values: Option<&[i64]>,
    start: Option<&mut *mut i64>,
    len: Option<&mut usize>,
) -> i32 {
    let (Some(values), Some(start), Some(len)) = (values, start, len) else { return PARAM_NULLPTR };
    // Rust's allocator and C++'s `delete[]` both rest on `malloc`. The extra element makes even
    // an empty array an allocation.
    *start = [values, &[0]].concat().leak().as_mut_ptr();
    *len = values.len();
    0
}

/// # Safety
/// `values` is null or points to `len` values.
unsafe fn copy<T: Copy>(values: *const T, len: usize) -> Option<Vec<T>> {
    match len {
        0 => Some(Vec::new()),
        _ if values.is_null() => None,
        // SAFETY: as the caller promises.
        _ => Some(unsafe { slice::from_raw_parts(values, len) }.to_vec()),
    }
}
