//! Device memory: one flat address space, mapped in 2 MiB pages that the host cannot read.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::time::{SystemTime, UNIX_EPOCH};
use std::{ptr, slice};

/// No host mapping lies here, so a host that dereferences a device pointer crashes.
pub const ADDRESSES: Range<u64> = 0x1240_0000_0000..0x2240_0000_0000;
pub const CAPACITY: usize = 64 << 30;

const PAGE: usize = 2 << 20;
const ALIGNMENT: usize = 64;
/// Only this much of each end of an allocation is scrambled, so that large ones stay cheap.
const SCRAMBLED: usize = 128 << 10;
/// How many released segments keep their host pages for the next allocation, and up to what size.
const SPARE_SEGMENTS: usize = 4;
const SPARE_BYTES: usize = 64 << 20;

pub struct Memory {
    /// Mapped address ranges by their start, with an unmapped page after each.
    segments: BTreeMap<u64, Segment>,
    spare: Vec<Pages>,
    noise: u64,
}

struct Segment {
    pages: Pages,
    /// The allocations within, in order. Small ones are neighbours.
    blocks: Vec<Range<usize>>,
}

impl Memory {
    pub fn new() -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self { segments: BTreeMap::new(), spare: Vec::new(), noise: now.as_nanos() as u64 }
    }

    pub fn allocate(&mut self, size: usize) -> Option<u64> {
        let address = self.place(size).or_else(|| self.map(size))?;
        let ends = size.min(SCRAMBLED);
        self.scramble(address, ends);
        let rest = (size - ends).min(SCRAMBLED);
        self.scramble(address + (size - rest) as u64, rest);
        Some(address)
    }

    pub fn free(&mut self, address: u64) -> Option<()> {
        let (&start, segment) = self.segments.range_mut(..=address).next_back()?;
        let offset = (address - start) as usize;
        segment
            .blocks
            .remove(segment.blocks.binary_search_by_key(&offset, |block| block.start).ok()?);
        if segment.blocks.is_empty() {
            let pages = self.segments.remove(&start)?.pages;
            if pages.len <= SPARE_BYTES {
                self.spare.insert(0, pages);
                self.spare.truncate(SPARE_SEGMENTS);
            }
        }
        Some(())
    }

    pub fn used(&self) -> usize {
        self.segments.values().map(|segment| segment.pages.len).sum()
    }

    /// What a kernel can reach: any mapped bytes, whoever owns them.
    pub fn mapped(&self, address: u64, len: usize) -> Option<*mut u8> {
        let (segment, bytes) = self.locate(address, len)?;
        Some(segment.pages.start.wrapping_add(bytes.start))
    }

    /// What a copy can reach: the bytes of one allocation.
    pub fn allocated(&self, address: u64, len: usize) -> Option<*mut u8> {
        let (segment, bytes) = self.locate(address, len)?;
        let after = segment.blocks.partition_point(|block| block.start <= bytes.start);
        let block = segment.blocks[..after].last()?;
        (bytes.end <= block.end).then(|| segment.pages.start.wrapping_add(bytes.start))
    }

    /// A number that differs from call to call and from run to run.
    pub fn noise(&mut self) -> u64 {
        self.noise = self.noise.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.noise ^ self.noise >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed ^ mixed >> 29
    }

    fn locate(&self, address: u64, len: usize) -> Option<(&Segment, Range<usize>)> {
        let (start, segment) = self.segments.range(..=address).next_back()?;
        let offset = (address - start) as usize;
        let end = offset.checked_add(len).filter(|&end| end <= segment.pages.len)?;
        Some((segment, offset..end))
    }

    /// Takes the first gap that fits in a single-page segment.
    fn place(&mut self, size: usize) -> Option<u64> {
        let mut shared = self.segments.iter_mut().filter(|(_, segment)| segment.pages.len == PAGE);
        shared.find_map(|(start, Segment { blocks, .. })| {
            let (index, offset) = (0..=blocks.len()).find_map(|index| {
                let free = blocks[..index].last().map_or(0, |b| b.end.next_multiple_of(ALIGNMENT));
                let limit = blocks.get(index).map_or(PAGE, |block| block.start);
                (size <= limit - free).then_some((index, free))
            })?;
            blocks.insert(index, offset..offset + size);
            Some(start + offset as u64)
        })
    }

    fn map(&mut self, size: usize) -> Option<u64> {
        let len =
            size.checked_next_multiple_of(PAGE).filter(|&len| len <= CAPACITY - self.used())?;
        let pages = match self.spare.iter().position(|pages| pages.len == len) {
            Some(index) => self.spare.remove(index),
            None => Pages::map(len)?,
        };
        let mut start = ADDRESSES.start;
        for (&taken, segment) in &self.segments {
            if start + (len + PAGE) as u64 <= taken {
                break;
            }
            start = taken + (segment.pages.len + PAGE) as u64;
        }
        self.segments.insert(start, Segment { pages, blocks: std::iter::once(0..size).collect() });
        Some(start)
    }

    fn scramble(&mut self, address: u64, len: usize) {
        let Some(start) = self.mapped(address, len) else { return };
        let (mut word, step) = (self.noise(), self.noise() | 1);
        // SAFETY: `mapped` vouches for the range, and `&mut self` excludes other users.
        for chunk in unsafe { slice::from_raw_parts_mut(start, len) }.chunks_exact_mut(8) {
            word = word.wrapping_add(step);
            chunk.copy_from_slice(&word.to_ne_bytes());
        }
    }
}

/// Host memory that costs nothing until it is touched.
struct Pages {
    start: *mut u8,
    len: usize,
}

// SAFETY: the mapping belongs to this value alone.
unsafe impl Send for Pages {}

unsafe extern "C" {
    fn mmap(at: *mut c_void, len: usize, access: i32, flags: i32, fd: i32, offset: i64) -> *mut u8;
    fn munmap(start: *mut u8, len: usize) -> i32;
}

impl Pages {
    fn map(len: usize) -> Option<Self> {
        const READ_WRITE: i32 = 0x3;
        const PRIVATE_ANONYMOUS_UNRESERVED: i32 = 0x4022;
        // SAFETY: a new anonymous mapping disturbs nothing.
        let start =
            unsafe { mmap(ptr::null_mut(), len, READ_WRITE, PRIVATE_ANONYMOUS_UNRESERVED, -1, 0) };
        (start as isize != -1).then(|| Self { start, len })
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map` made, and pointers into it borrow its owner.
        unsafe { munmap(self.start, self.len) };
    }
}
