//! Argument handles, and the first-phase call through libffi.

use std::ffi::c_void;
use std::ptr::null_mut;

use libffi::low::{self, CodePtr, ffi_abi_FFI_DEFAULT_ABI, ffi_cif, ffi_type, types};

use super::acl::{Acl, Handle};
use super::call::Stop;
use crate::protocol::{Descriptor, Value};

type Destroy = Option<unsafe extern "C" fn(Handle) -> i32>;
type Locate<'a> = dyn FnMut(&Descriptor) -> Result<Handle, Stop> + 'a;

/// The C values of one call. The vectors are reused from call to call.
#[derive(Default)]
pub(super) struct Arguments {
    types: Vec<*mut ffi_type>,
    /// Each value in the low bytes of a word; both supported hosts are little-endian.
    words: Vec<u64>,
    pointers: Vec<*mut c_void>,
    handles: Vec<(Handle, Destroy)>,
}

impl Arguments {
    /// `values` must outlive the call, since strings are passed as they lie.
    pub fn create(&mut self, acl: &Acl, values: &[Value], locate: &mut Locate) -> Result<(), Stop> {
        self.types.clear();
        self.words.clear();
        for value in values {
            let (ctype, word) = match *value {
                Value::Bool(value) => (&raw mut types::uint8, value.into()),
                Value::Int8(value) => (&raw mut types::sint8, value as u64),
                Value::Int32(value) => (&raw mut types::sint32, value as u64),
                Value::Int64(value) => (&raw mut types::sint64, value as u64),
                Value::Float(value) => (&raw mut types::float, value.to_bits().into()),
                Value::Double(value) => (&raw mut types::double, value.to_bits()),
                _ => (&raw mut types::pointer, self.pointer(acl, value, locate)? as u64),
            };
            self.types.push(ctype);
            self.words.push(word);
        }
        Ok(())
    }

    /// # Safety
    /// `function` must be a first phase that takes the values last given to `create`.
    pub unsafe fn call(
        &mut self,
        function: *mut c_void,
        size: &mut u64,
        executor: &mut Handle,
    ) -> i32 {
        self.types.extend([&raw mut types::pointer; 2]);
        self.words.extend([&raw mut *size as u64, &raw mut *executor as u64]);
        self.pointers.clear();
        self.pointers.extend(self.words.iter_mut().map(|word| (&raw mut *word).cast()));
        let mut cif = ffi_cif::default();
        // SAFETY: each type is one of libffi's own and has its word, all outlive the call, and
        // libffi widens the result to a whole word.
        unsafe {
            let (count, result) = (self.types.len(), &raw mut types::sint32);
            low::prep_cif(
                &mut cif,
                ffi_abi_FFI_DEFAULT_ABI,
                count,
                result,
                self.types.as_mut_ptr(),
            )
            .expect("libffi takes its own scalar types");
            low::call::<i64>(&mut cif, CodePtr(function), self.pointers.as_mut_ptr()) as i32
        }
    }

    pub fn destroy(&mut self) {
        for (handle, destroy) in self.handles.drain(..) {
            // SAFETY: the handle is of the function's type, in no list, and no task is running.
            destroy.map(|destroy| unsafe { destroy(handle) });
        }
    }

    fn pointer(&mut self, acl: &Acl, value: &Value, locate: &mut Locate) -> Result<Handle, Stop> {
        // SAFETY: each function gets arrays with their true lengths, and copies them. A scalar's
        // 16 bytes hold the widest type.
        let (name, handle, destroy) = unsafe {
            match value {
                Value::Text(text) => return Ok(text.as_ptr().cast_mut().cast()),
                Value::Tensor(tensor) => (
                    "aclCreateTensor",
                    create_tensor(acl, tensor, locate(tensor)?),
                    acl.aclDestroyTensor,
                ),
                Value::Scalar { dtype, bits } => {
                    let mut host = u128::from(*bits);
                    let handle =
                        acl.aclCreateScalar.map(|create| create((&raw mut host).cast(), *dtype));
                    ("aclCreateScalar", handle, acl.aclDestroyScalar)
                }
                Value::IntArray(items) => (
                    "aclCreateIntArray",
                    create_array(acl.aclCreateIntArray, items),
                    acl.aclDestroyIntArray,
                ),
                Value::FloatArray(items) => (
                    "aclCreateFloatArray",
                    create_array(acl.aclCreateFloatArray, items),
                    acl.aclDestroyFloatArray,
                ),
                Value::BoolArray(items) => (
                    "aclCreateBoolArray",
                    create_array(acl.aclCreateBoolArray, items),
                    acl.aclDestroyBoolArray,
                ),
                Value::TensorList(members) => {
                    let list = self.list(acl, acl.aclCreateTensorList, members, locate)?;
                    ("aclCreateTensorList", list, acl.aclDestroyTensorList)
                }
                Value::ScalarList(members) => {
                    let list = self.list(acl, acl.aclCreateScalarList, members, locate)?;
                    ("aclCreateScalarList", list, acl.aclDestroyScalarList)
                }
                _ => return Ok(null_mut()),
            }
        };
        match handle {
            None => Err(Stop::Declined(format!("the installation lacks {name}"))),
            Some(handle) if handle.is_null() => {
                Err(Stop::Declined(format!("{name} refused an argument")))
            }
            Some(handle) => {
                self.handles.push((handle, destroy));
                Ok(handle)
            }
        }
    }

    fn list(
        &mut self,
        acl: &Acl,
        create: Option<unsafe extern "C" fn(*const Handle, u64) -> Handle>,
        members: &[Value],
        locate: &mut Locate,
    ) -> Result<Option<Handle>, Stop> {
        let earlier = self.handles.len();
        let members = members.iter().map(|member| self.pointer(acl, member, locate));
        let list = create_array(create, &members.collect::<Result<Vec<_>, _>>()?);
        // A list destroys its members.
        if list.is_some_and(|list| !list.is_null()) {
            self.handles.truncate(earlier);
        }
        Ok(list)
    }
}

fn create_tensor(acl: &Acl, tensor: &Descriptor, device: Handle) -> Option<Handle> {
    let (shape, rest) = tensor.dims.split_at(tensor.rank);
    let (strides, storage) = rest.split_at(tensor.rank);
    // SAFETY: the three arrays have the lengths given, and the device address is not followed.
    Some(unsafe {
        acl.aclCreateTensor?(
            shape.as_ptr(),
            shape.len() as u64,
            tensor.dtype,
            strides.as_ptr(),
            tensor.offset,
            tensor.format,
            storage.as_ptr(),
            storage.len() as u64,
            device,
        )
    })
}

fn create_array<T>(
    create: Option<unsafe extern "C" fn(*const T, u64) -> Handle>,
    items: &[T],
) -> Option<Handle> {
    // SAFETY: the array has the length given, and is copied.
    Some(unsafe { create?(items.as_ptr(), items.len() as u64) })
}
