//! The functions of the C library that `std` does not offer. The numbers are the same on x86-64
//! and AArch64 Linux.

use std::ffi::{c_char, c_int, c_void};

pub const EMFILE: c_int = 24;
pub const PROT_READ: c_int = 1;
pub const PROT_WRITE: c_int = 2;
pub const PROT_EXEC: c_int = 4;
pub const MAP_SHARED: c_int = 1;
pub const MADV_DONTFORK: c_int = 10;
pub const RTLD_NEXT: *mut c_void = usize::MAX as *mut c_void;

/// `Dl_info`.
#[repr(C)]
pub struct AddressInfo {
    pub file: *const c_char,
    pub base: usize,
    pub symbol: *const c_char,
    pub address: usize,
}

/// The start of `dl_phdr_info`.
#[repr(C)]
pub struct ObjectInfo {
    pub base: usize,
    pub name: *const c_char,
    pub segments: *const Segment,
    pub segment_count: u16,
    /// How many objects the process has ever loaded.
    pub loads: u64,
}

/// `Elf64_Phdr`.
#[repr(C)]
pub struct Segment {
    pub kind: u32,
    pub flags: u32,
    offset: u64,
    pub address: usize,
    physical_address: u64,
    file_size: u64,
    pub size: usize,
    alignment: u64,
}

type Visit = unsafe extern "C" fn(&ObjectInfo, usize, *mut c_void) -> c_int;

unsafe extern "C" {
    pub fn dl_iterate_phdr(visit: Visit, data: *mut c_void) -> c_int;
    pub fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    pub safe fn getpagesize() -> c_int;
    pub fn madvise(start: *mut u8, length: usize, advice: c_int) -> c_int;
    pub fn mmap(
        at: usize,
        length: usize,
        access: c_int,
        flags: c_int,
        fd: c_int,
        offset: i64,
    ) -> *mut u8;
    pub fn mprotect(start: usize, length: usize, access: c_int) -> c_int;
    pub safe fn posix_fallocate(fd: c_int, offset: i64, length: i64) -> c_int;
    pub safe fn pthread_atfork(
        prepare: extern "C" fn(),
        parent: extern "C" fn(),
        child: extern "C" fn(),
    ) -> c_int;
}
