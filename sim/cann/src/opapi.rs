//! `libopapi.so`: the older name for all operators, which hands each call to the library that has it.
#![allow(non_snake_case)]

use std::ffi::{c_char, c_void};
use std::sync::OnceLock;
use std::{mem, process};

use crate::kit::Dtype;
use crate::kit::arguments::{In, Ints, List, Number, Out, Text};

macro_rules! forward {
    ($library:literal, $symbol:expr, $($parameter:ident: $kind:ty),*) => {
        const _: () = {
            #[unsafe(export_name = $symbol)]
            unsafe extern "C" fn forwarded($($parameter: $kind),*) -> i32 {
                static TARGET: OnceLock<usize> = OnceLock::new();
                let find = || resolve(concat!($library, "\0"), concat!($symbol, "\0"));
                // SAFETY: the target was declared from the same table, so it has this signature.
                unsafe {
                    let target: unsafe extern "C" fn($($kind),*) -> i32 =
                        mem::transmute(*TARGET.get_or_init(find));
                    target($($parameter),*)
                }
            }
        };
    };
}

macro_rules! forward_all {
    ($library:literal $($name:ident $header:literal $module:ident
        ($($parameter:ident: $kind:ident $([unless $bug:ident])?),*))*) => {$(
        forward!($library, concat!(stringify!($name), "GetWorkspaceSize"),
            $($parameter: $kind,)* size: *mut u64, executor: *mut c_void);
        forward!($library, stringify!($name),
            workspace: *mut c_void, size: u64, executor: *mut c_void, stream: *mut c_void);
    )*};
}

math_operators!(forward_all);
nn_operators!(forward_all);

unsafe extern "C" {
    fn dlopen(file: *const c_char, flags: i32) -> *mut c_void;
    fn dlsym(library: *mut c_void, symbol: *const c_char) -> usize;
}

/// Both names end in a zero byte. The library is found beside this one.
fn resolve(library: &str, symbol: &str) -> usize {
    const NOW: i32 = 2;
    // SAFETY: both are C strings.
    let address = unsafe {
        let handle = dlopen(library.as_ptr().cast(), NOW);
        if handle.is_null() { 0 } else { dlsym(handle, symbol.as_ptr().cast()) }
    };
    if address == 0 {
        eprintln!(
            "simulated CANN: {} is missing; install it again",
            library.trim_end_matches('\0')
        );
        process::abort();
    }
    address
}
