//! Device memory: one flat address space, mapped in 2 MiB pages that the host cannot read.

use std::collections::BTreeMap;
use std::ops::Range;
use std::slice;
use std::time::{SystemTime, UNIX_EPOCH};

use super::pages::{Pages, Window};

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

    /// Every allocation, by its addresses.
    pub fn allocations(&self) -> impl Iterator<Item = Range<u64>> {
        self.segments.iter().flat_map(|(&start, segment)| {
            let place = move |offset: usize| start + offset as u64;
            segment.blocks.iter().map(move |block| place(block.start)..place(block.end))
        })
    }

    /// Lays out the mapped pages, and no others, in `window`. It costs nothing when they are there.
    pub fn expose(&mut self, window: &Window) -> Option<()> {
        self.spare.retain(|pages| pages.exposed_as.is_none());
        let mut segments = self.segments.iter_mut();
        segments.try_for_each(|(&start, segment)| segment.pages.expose(window, start))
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
        let mut start = ADDRESSES.start;
        for (&taken, segment) in &self.segments {
            if start + (len + PAGE) as u64 <= taken {
                break;
            }
            start = taken + (segment.pages.len + PAGE) as u64;
        }
        // Pages in a window would be in the way of the segment whose place they hold.
        let fits =
            |pages: &Pages| pages.len == len && pages.exposed_as.is_none_or(|at| at == start);
        let pages = match self.spare.iter().position(fits) {
            Some(index) => self.spare.remove(index),
            None => Pages::map(len)?,
        };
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
