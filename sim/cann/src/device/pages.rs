//! Host memory behind the device's, and the window through which kernels built for the host see it.

use std::ops::Range;

use super::memory::ADDRESSES;

const NO_ACCESS: i32 = 0;
const READ_WRITE: i32 = 0x3;
const PRIVATE_ANONYMOUS_UNRESERVED: i32 = 0x4022;
const MAP_FIXED: i32 = 0x10;
const REMAP_TO_FIXED: i32 = 0x3;
const FAILED: usize = usize::MAX;

unsafe extern "C" {
    fn mmap(at: usize, len: usize, access: i32, flags: i32, fd: i32, offset: i64) -> usize;
    fn mremap(start: *mut u8, len: usize, new_len: usize, flags: i32, ...) -> usize;
    fn mprotect(start: usize, len: usize, access: i32) -> i32;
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
        map(len, READ_WRITE).map(|start| Self { start: start as *mut u8, len, exposed_as: None })
    }

    /// Moves the pages to the place of `address` in the window, which no others may hold.
    pub fn expose(&mut self, window: &Window, address: u64) -> Option<()> {
        if self.exposed_as.is_none() {
            let place = window.pointer(address) as usize;
            if place + self.len > window.reserved.end {
                return None;
            }
            // SAFETY: the pages replace a part of the window that nothing uses.
            let moved = unsafe { mremap(self.start, self.len, self.len, REMAP_TO_FIXED, place) };
            self.start = (moved != FAILED).then_some(moved as *mut u8)?;
            self.exposed_as = Some(address);
        }
        Some(())
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        let flags = PRIVATE_ANONYMOUS_UNRESERVED | MAP_FIXED;
        // SAFETY: the mapping is this value's, and pointers into it borrow its owner.
        unsafe {
            if self.exposed_as.is_some() {
                mmap(self.start as usize, self.len, NO_ACCESS, flags, -1, 0);
            } else {
                munmap(self.start, self.len);
            }
        }
    }
}

/// Host addresses that stand for device addresses, at a fixed distance. It is never released.
pub struct Window {
    pub reserved: Range<usize>,
    distance: u64,
}

impl Window {
    /// The window is far wider than the device's memory, so that a wild index still ends in it.
    pub fn new() -> Option<Self> {
        let reserved = reserve(1 << 40)?;
        let first = (reserved.start + reserved.len() / 4).next_multiple_of(2 << 20);
        Some(Self { reserved, distance: (first as u64).wrapping_sub(ADDRESSES.start) })
    }

    pub fn pointer(&self, address: u64) -> *mut u8 {
        address.wrapping_add(self.distance) as *mut u8
    }

    pub fn address(&self, pointer: *const u8) -> u64 {
        (pointer as u64).wrapping_sub(self.distance)
    }
}

/// Addresses that fault when touched: as many of `wanted` as the host grants, and at least 8 GiB.
pub fn reserve(wanted: usize) -> Option<Range<usize>> {
    let mut lengths = (0..).map(|halvings| wanted >> halvings).take_while(|&len| len >= 8 << 30);
    lengths.find_map(|len| map(len, NO_ACCESS).map(|start| start..start + len))
}

/// Makes whole pages usable.
///
/// # Safety
/// The range is a part of what `reserve` gave the caller.
pub unsafe fn open(range: Range<usize>) -> Option<()> {
    // SAFETY: as the caller promises.
    (unsafe { mprotect(range.start, range.len(), READ_WRITE) } == 0).then_some(())
}

fn map(len: usize, access: i32) -> Option<usize> {
    // SAFETY: a new anonymous mapping disturbs nothing.
    let start = unsafe { mmap(0, len, access, PRIVATE_ANONYMOUS_UNRESERVED, -1, 0) };
    (start != FAILED).then_some(start)
}
