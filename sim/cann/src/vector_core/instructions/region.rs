//! Checked ranges of memory that may overlap each other, and the stage that lanes are loaded into.

use super::simd::vectorised;
use crate::vector_core::core::{self, Access, BUFFER_BYTES, Core, Fault};
use std::cell::Cell;
use std::mem::MaybeUninit;

pub const BLOCK_BYTES: usize = 32;
pub const STAGE_LANES: usize = 512;

/// A number for which every bit pattern is a value.
pub trait Plain: Copy {}
impl Plain for u8 {}
impl Plain for i8 {}
impl Plain for u16 {}
impl Plain for i16 {}
impl Plain for u32 {}
impl Plain for i32 {}
impl Plain for u64 {}
impl Plain for i64 {}
impl Plain for f32 {}
impl<T: Plain, const N: usize> Plain for [T; N] {}

#[derive(Clone, Copy)]
pub struct Region<'a>(&'a [Cell<u8>]);

impl Region<'static> {
    /// Faults unless the range is aligned and lies in the core's buffer.
    pub fn reach(
        core: &mut Core,
        start: *const u8,
        len: usize,
        alignment: usize,
        access: Access,
    ) -> Self {
        // On a card the buffer starts at address 0, and some kernels make pointers from offsets.
        let start = match start.addr() {
            offset @ ..BUFFER_BYTES => core.buffer.wrapping_add(offset).cast_const(),
            _ => start,
        };
        if start.addr() & (alignment - 1) != 0 {
            core::fault(Fault::BufferMisaligned);
        }
        let start = core.reach(start, len, access);
        // SAFETY: the range lies in the buffer, which outlives the launch and which only this
        // core's thread touches. Cells may overlap.
        Self(unsafe { std::slice::from_raw_parts(start.cast(), len) })
    }

    pub fn source(core: &mut Core, start: *const u8, len: usize) -> Self {
        Self::reach(core, start, len, BLOCK_BYTES, Access::Read)
    }

    pub fn target(core: &mut Core, start: *const u8, len: usize) -> Self {
        Self::reach(core, start, len, BLOCK_BYTES, Access::Write)
    }
}

/// The pointer for an address of which a kernel kept 32 bits. A small number is an offset.
pub fn widen_address(core: &Core, address: u64) -> *const u8 {
    let low = address as u32;
    let from_pointer = low.wrapping_sub(core.buffer.addr() as u32);
    let is_offset = from_pointer as usize >= BUFFER_BYTES && (low as usize) < BUFFER_BYTES;
    core.buffer.wrapping_offset(if is_offset { low } else { from_pointer } as i32 as isize)
}

impl<'a> Region<'a> {
    pub fn of(bytes: &'a mut [u8]) -> Self {
        Self(Cell::from_mut(bytes).as_slice_of_cells())
    }

    pub fn skip(self, bytes: usize) -> Self {
        Self(&self.0[bytes..])
    }

    pub fn starts_with(self, other: Region) -> bool {
        self.0.as_ptr() == other.0.as_ptr()
    }

    pub fn overlaps(self, other: Region) -> bool {
        let (ours, theirs) = (self.0.as_ptr_range(), other.0.as_ptr_range());
        ours.start < theirs.end && theirs.start < ours.end
    }

    /// Panics unless `count` elements fit.
    fn elements<T>(self, count: usize) -> *mut T {
        self.0[..count * size_of::<T>()].as_ptr().cast_mut().cast()
    }

    pub fn get<T: Plain>(self, index: usize) -> T {
        // SAFETY: the element lies in the region, and any bits are a `T`.
        unsafe { self.elements::<T>(index + 1).add(index).read_unaligned() }
    }

    pub fn set<T: Plain>(self, index: usize, value: T) {
        // SAFETY: the element lies in the region, whose bytes are cells.
        unsafe { self.elements::<T>(index + 1).add(index).write_unaligned(value) }
    }

    pub fn copy_from(self, source: Region, bytes: usize) {
        // SAFETY: both ranges lie in their regions, and `copy` allows overlap.
        unsafe { std::ptr::copy(source.elements::<u8>(bytes), self.elements(bytes), bytes) }
    }

    /// Stages the first `count` elements, each through `decode`.
    pub fn load<T: Plain, U>(
        self,
        count: usize,
        stage: &mut Stage<U>,
        decode: impl Fn(T) -> U,
    ) -> &mut [U] {
        let start = self.elements::<T>(count);
        // SAFETY: `fill` asks only for indices below `count`, and any bits are a `T`.
        stage.fill(
            count,
            #[inline(always)]
            move |index| decode(unsafe { start.add(index).read_unaligned() }),
        )
    }

    /// Stages what `merge` makes of the first `count` elements of two regions.
    pub fn load_with<'s, T: Plain, U>(
        self,
        other: Region,
        count: usize,
        stage: &'s mut Stage<U>,
        merge: impl Fn(T, T) -> U,
    ) -> &'s mut [U] {
        let (ours, theirs) = (self.elements::<T>(count), other.elements::<T>(count));
        // SAFETY: as in `load`.
        stage.fill(count, move |index| unsafe {
            merge(ours.add(index).read_unaligned(), theirs.add(index).read_unaligned())
        })
    }

    pub fn store<T: Plain, U: Copy>(self, values: &[U], encode: impl Fn(U) -> T) {
        self.fill(
            values.len(),
            #[inline(always)]
            move |index| {
                // SAFETY: `fill` asks only for indices below the length.
                encode(unsafe { *values.get_unchecked(index) })
            },
        );
    }

    pub fn fill<T: Plain>(self, count: usize, value: impl Fn(usize) -> T) {
        let start = self.elements::<T>(count);
        vectorised(
            #[inline(always)]
            move || {
                for index in 0..count {
                    // SAFETY: the element lies in the region, whose bytes are cells.
                    unsafe { start.add(index).write_unaligned(value(index)) }
                }
            },
        );
    }
}

/// Room for lanes. It starts uninitialised, because most instructions use little of it.
#[repr(align(32))]
pub struct Stage<T>([MaybeUninit<T>; STAGE_LANES]);

impl<T> Stage<T> {
    pub fn new() -> Self {
        Self([const { MaybeUninit::uninit() }; STAGE_LANES])
    }

    pub fn map<U: Copy>(&mut self, values: &[U], change: impl Fn(U) -> T) -> &mut [T] {
        // SAFETY: `fill` asks only for indices below the length.
        self.fill(
            values.len(),
            #[inline(always)]
            move |index| change(unsafe { *values.get_unchecked(index) }),
        )
    }

    pub fn fill(&mut self, count: usize, value: impl Fn(usize) -> T) -> &mut [T] {
        let slots = &mut self.0[..count];
        let unwritten = &mut *slots;
        vectorised(
            #[inline(always)]
            move || {
                for (index, slot) in unwritten.iter_mut().enumerate() {
                    slot.write(value(index));
                }
            },
        );
        // SAFETY: the loop wrote every slot.
        unsafe { std::slice::from_raw_parts_mut(slots.as_mut_ptr().cast(), count) }
    }
}

impl Stage<f32> {
    /// Like `fill`, eight lanes at a time. The last lanes, if fewer, come from `one`.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub fn fill_eights(
        &mut self,
        count: usize,
        eight: impl Fn(usize) -> [f32; 8],
        one: impl Fn(usize) -> f32,
    ) -> &mut [f32] {
        let slots = &mut self.0[..count];
        let (eights, rest) = slots.as_chunks_mut::<8>();
        for (index, slots) in eights.iter_mut().enumerate() {
            *slots = eight(index).map(MaybeUninit::new);
        }
        for (index, slot) in rest.iter_mut().enumerate() {
            slot.write(one(eights.len() * 8 + index));
        }
        // SAFETY: the loops wrote every slot.
        unsafe { std::slice::from_raw_parts_mut(slots.as_mut_ptr().cast(), count) }
    }
}
