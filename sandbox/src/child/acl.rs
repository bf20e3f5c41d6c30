//! The C functions of the runtime and of nnopbase that the sandbox calls.

use std::ffi::{c_char, c_void};

use super::libraries::Libraries;

pub(super) type Handle = *mut c_void;

macro_rules! functions {
    (
        required { $($needed:ident($($needed_arg:ty),*) -> $needed_result:ty;)* }
        optional { $($extra:ident($($extra_arg:ty),*) -> $extra_result:ty;)* }
    ) => {
        #[allow(non_snake_case)]
        pub(super) struct Acl {
            $(pub $needed: unsafe extern "C" fn($($needed_arg),*) -> $needed_result,)*
            $(pub $extra: Option<unsafe extern "C" fn($($extra_arg),*) -> $extra_result>,)*
        }

        impl Acl {
            /// Fails with the name of a required function that no library has.
            pub fn find(libraries: &Libraries) -> Result<Self, &'static str> {
                // SAFETY: the types are those of the vendor's headers.
                Ok(unsafe {
                    Self {
                        $($needed: libraries.function(stringify!($needed)).ok_or(stringify!($needed))?,)*
                        $($extra: libraries.function(stringify!($extra)),)*
                    }
                })
            }

            pub fn missing(&self) -> Vec<String> {
                let all = [$((stringify!($extra), self.$extra.is_none())),*];
                all.iter().filter(|(_, missing)| *missing).map(|(name, _)| (*name).to_owned()).collect()
            }
        }
    };
}

functions! {
    required {
        aclInit(*const c_char) -> i32;
        aclrtSetDevice(i32) -> i32;
        aclrtGetSocName() -> *const c_char;
        aclrtCreateStream(*mut Handle) -> i32;
        aclrtSynchronizeStream(Handle) -> i32;
        aclrtMalloc(*mut Handle, usize, i32) -> i32;
        aclrtFree(Handle) -> i32;
        aclrtMemcpy(*mut c_void, usize, *const c_void, usize, i32) -> i32;
    }
    optional {
        aclFinalize() -> i32;
        aclGetRecentErrMsg() -> *const c_char;
        aclsysGetVersionStr(*mut c_char, *mut c_char) -> i32;
        aclrtGetDeviceCount(*mut u32) -> i32;
        aclrtResetDevice(i32) -> i32;
        aclrtDestroyStream(Handle) -> i32;
        aclrtSynchronizeStreamWithTimeout(Handle, i32) -> i32;
        aclrtSetOpExecuteTimeOut(u32) -> i32;
        aclrtSetOpExecuteTimeOutV2(u64, *mut u64) -> i32;
        aclrtSetSysParamOpt(i32, i64) -> i32;
        aclrtCtxSetSysParamOpt(i32, i64) -> i32;
        aclrtMemset(Handle, usize, i32, usize) -> i32;
        aclDestroyAclOpExecutor(Handle) -> i32;
        aclCreateTensor(*const i64, u64, i32, *const i64, i64, i32, *const i64, u64, Handle) -> Handle;
        aclCreateScalar(*mut c_void, i32) -> Handle;
        aclCreateIntArray(*const i64, u64) -> Handle;
        aclCreateFloatArray(*const f32, u64) -> Handle;
        aclCreateBoolArray(*const bool, u64) -> Handle;
        aclCreateTensorList(*const Handle, u64) -> Handle;
        aclCreateScalarList(*const Handle, u64) -> Handle;
        aclDestroyTensor(Handle) -> i32;
        aclDestroyScalar(Handle) -> i32;
        aclDestroyIntArray(Handle) -> i32;
        aclDestroyFloatArray(Handle) -> i32;
        aclDestroyBoolArray(Handle) -> i32;
        aclDestroyTensorList(Handle) -> i32;
        aclDestroyScalarList(Handle) -> i32;
    }
}
