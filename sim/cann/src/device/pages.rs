//! Host memory behind the device's, and the window through which kernels built for the host see it.

use std::mem;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::memory::ADDRESSES;

/// Linux puts a program and its mappings above these addresses or far below, so they fault without
/// being mapped for it. Mapping terabytes would take qemu minutes.
const VACANT: Range<usize> = 0x3000_0000_0000..0x4000_0000_0000;
const WINDOW_BYTES: usize = 512 << 30;

const READ_WRITE: i32 = 0x3;
const PRIVATE_ANONYMOUS_UNRESERVED: i32 = 0x4022;
const REMAP_TO_FIXED: i32 = 0x3;
const FAILED: usize = usize::MAX;

unsafe extern "C" {
    fn mmap(at: usize, len: usize, access: i32, flags: i32, fd: i32, offset: i64) -> usize;
    fn mremap(start: *mut u8, len: usize, new_len: usize, flags: i32, ...) -> usize;
    fn munmap(start: *mut u8, len: usize) -> i32;
}

/// Host memory that costs nothing until it is touched.
pub struct Pages {
    pub start: *mut u8,
    pub len: usize,
    /// The device address as which the pages lie in a window, if they do.
    pub exposed_as: Option<u64>,
}

// SAFETY: the mapping belongs to this value alone.
unsafe impl Send for Pages {}

impl Pages {
    pub fn map(len: usize) -> Option<Self> {
        Self::map_near(0, len)
    }

    /// Fails if anything lies there.
    pub fn map_at(place: usize, len: usize) -> Option<Self> {
        Self::map_near(place, len).filter(|pages| pages.start as usize == place)
    }

    /// Moves the pages to the place of `address` in the window.
    pub fn expose(&mut self, window: &Window, address: u64) -> Option<()> {
        if self.exposed_as.is_some() {
            return Some(());
        }
        let (place, len) = (window.pointer(address) as usize, self.len);
        let target = Self::map_at(place, len).filter(|_| place + len <= window.reserved.end)?;
        // SAFETY: the pages replace a mapping that was made for the purpose.
        if unsafe { mremap(self.start, len, len, REMAP_TO_FIXED, place) } == FAILED {
            return None;
        }
        (self.start, self.exposed_as) = (target.leak().start as *mut u8, Some(address));
        Some(())
    }

    /// Keeps the mapping for good.
    pub fn leak(self) -> Range<usize> {
        let range = self.start as usize..self.start as usize + self.len;
        mem::forget(self);
        range
    }

    fn map_near(place: usize, len: usize) -> Option<Self> {
        // SAFETY: a new anonymous mapping disturbs nothing.
        let start = unsafe { mmap(place, len, READ_WRITE, PRIVATE_ANONYMOUS_UNRESERVED, -1, 0) };
        (start != FAILED).then(|| Self { start: start as *mut u8, len, exposed_as: None })
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's, and pointers into it borrow its owner.
        unsafe { munmap(self.start, self.len) };
    }
}

/// Host addresses that stand for device addresses, at a fixed distance.
pub struct Window {
    pub reserved: Range<usize>,
    distance: u64,
}

impl Window {
    /// The window is far wider than the device's memory, so that a wild index still ends in it.
    pub fn new() -> Option<Self> {
        let reserved = reserve(WINDOW_BYTES)?;
        let first = reserved.start + WINDOW_BYTES / 4;
        Some(Self { reserved, distance: first as u64 - ADDRESSES.start })
    }

    pub fn pointer(&self, address: u64) -> *mut u8 {
        address.wrapping_add(self.distance) as *mut u8
    }

    pub fn address(&self, pointer: *const u8) -> u64 {
        (pointer as u64).wrapping_sub(self.distance)
    }
}

/// Sets vacant addresses aside for good. `len` is whole gibibytes, and only one library may call.
pub fn reserve(len: usize) -> Option<Range<usize>> {
    static NEXT: AtomicUsize = AtomicUsize::new(VACANT.start);
    let start = NEXT.fetch_add(len, Relaxed);
    (start + len <= VACANT.end).then_some(start..start + len)
}
