//! Where the process's libraries lie.

use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::slice;
use std::sync::LazyLock;

/// Libraries that hold no kernel, and whose locks and state a kernel must not be stopped in.
const SYSTEM_NAMES: [&str; 9] = [
    "libc.so",
    "libc-",
    "ld-",
    "libpthread",
    "linux-vdso",
    "libgcc_s",
    "libstdc++",
    "libacl_rt",
    "libvector_core",
];
const LOADED_SEGMENT: u32 = 1;

pub static SYSTEM: LazyLock<Vec<Range<usize>>> = LazyLock::new(|| {
    let mut ranges = Vec::new();
    for_each_segment(&mut |file, range| {
        // The runtime may have been loaded under its other name.
        if file == "libascendcl.so" || SYSTEM_NAMES.iter().any(|name| file.starts_with(name)) {
            ranges.push(range);
        }
    });
    ranges
});

/// The start of a `dl_phdr_info`.
#[repr(C)]
struct Module {
    base: usize,
    path: *const c_char,
    segments: *const Segment,
    segment_count: u16,
}

/// An `Elf64_Phdr`.
#[repr(C)]
struct Segment {
    kind: u32,
    flags: u32,
    file_offset: usize,
    address: usize,
    physical_address: usize,
    file_bytes: usize,
    bytes: usize,
    alignment: usize,
}

type Visitor<'a> = &'a mut dyn FnMut(&str, Range<usize>);

unsafe extern "C" {
    fn dl_iterate_phdr(visit: extern "C" fn(&Module, usize, *mut ()) -> i32, state: *mut ())
    -> i32;
}

pub fn is_system(address: usize) -> bool {
    SYSTEM.iter().any(|range| range.contains(&address))
}

/// Whether the bytes are part of a program or a library.
pub fn is_loaded(start: usize, len: usize) -> bool {
    let mut is_found = false;
    for_each_segment(&mut |_, range| {
        is_found |= range.contains(&start) && len <= range.end - start
    });
    is_found
}

/// Passes each loaded segment, with the name of its file.
fn for_each_segment(mut visitor: Visitor) {
    extern "C" fn visit(module: &Module, _size: usize, visitor: *mut ()) -> i32 {
        // SAFETY: the loader passes a module that it keeps loaded meanwhile, and the visitor.
        let (path, segments, visitor) = unsafe {
            let segments = slice::from_raw_parts(module.segments, module.segment_count.into());
            (CStr::from_ptr(module.path), segments, &mut *visitor.cast::<Visitor>())
        };
        let file = path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        for segment in segments.iter().filter(|segment| segment.kind == LOADED_SEGMENT) {
            let start = module.base + segment.address;
            visitor(str::from_utf8(file).unwrap_or_default(), start..start + segment.bytes);
        }
        0
    }
    // SAFETY: `visit` takes the state for what it is.
    unsafe { dl_iterate_phdr(visit, (&raw mut visitor).cast()) };
}
