//! A kernel's access to a tensor: runs of elements, counted in row-major order whatever the strides.

use std::marker::PhantomData;
use std::ops::Range;

use super::convert::{CHUNK, Chunk, convert};
use super::{Dtype, Fault, Lane, Run, Scalar, Tensor, buffer};
use crate::device::memory::Memory;

/// Twice the greatest rank, since a repeat splits every axis.
pub const MAX_AXES: usize = 16;

pub struct View<'a> {
    pub dtype: Dtype,
    pub len: usize,
    /// Where element 0 of the storage would be in host memory.
    storage: *mut u8,
    offset: isize,
    /// Size and stride, innermost first, with neighbours merged where they can be.
    axes: [(usize, isize); MAX_AXES],
    rank: usize,
    memory: PhantomData<&'a Memory>,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    In,
    Out,
}

impl<'a> View<'a> {
    /// Over a storage, which must start on a block.
    pub fn new(tensor: &Tensor, address: u64, memory: &'a Memory) -> Result<Self, Fault> {
        if !tensor.is_empty() && !address.is_multiple_of(32) {
            return Err(Fault::Misaligned);
        }
        Self::at(tensor, address, memory)
    }

    /// Faults unless every element is mapped, so that later accesses need no check.
    #[inline(never)]
    pub fn at(tensor: &Tensor, address: u64, memory: &'a Memory) -> Result<Self, Fault> {
        let mut view = Self {
            dtype: tensor.dtype,
            len: tensor.len(),
            storage: std::ptr::null_mut(),
            offset: tensor.offset as isize,
            axes: [(1, 1); MAX_AXES],
            rank: 0,
            memory: PhantomData,
        };
        if view.len == 0 {
            return Ok(view);
        }
        view.storage = map_storage(tensor, address, memory).ok_or(Fault::Unmapped)?;
        for (&size, &stride) in tensor.shape.iter().zip(&tensor.strides).rev() {
            view.push_axis(size as usize, stride as isize);
        }
        Ok(view)
    }

    /// Reads the elements from `start` on, cast to the lane.
    pub fn read<T: Lane>(&self, start: usize, values: &mut [T]) {
        // SAFETY: the slice has room for its length in the lane's type.
        unsafe {
            self.transfer(Direction::In, start, T::DTYPE, values.as_mut_ptr().cast(), values.len())
        }
    }

    /// Reads the elements as they would be after a cast to `dtype`.
    pub fn read_as<T: Lane>(&self, dtype: Dtype, start: usize, values: &mut [T]) {
        if dtype == self.dtype {
            return self.read(start, values);
        }
        let mut chunk = Chunk::uninit();
        let chunk = chunk.as_mut_ptr().cast();
        for (start, part) in (start..).step_by(CHUNK).zip(values.chunks_mut(CHUNK)) {
            // SAFETY: both sides have room for the part, and the transfer fills the chunk.
            unsafe {
                self.transfer(Direction::In, start, dtype, chunk, part.len());
                convert(dtype, chunk, T::DTYPE, part.as_mut_ptr().cast(), part.len());
            }
        }
    }

    pub fn write<T: Lane>(&self, start: usize, values: &[T]) {
        let source = values.as_ptr().cast_mut().cast();
        // SAFETY: the slice holds its length in the lane's type, and is only read.
        unsafe { self.transfer(Direction::Out, start, T::DTYPE, source, values.len()) }
    }

    /// Copies elements to the same places of `target`, cast to its type.
    pub fn copy_to(&self, target: &View, elements: Range<usize>) {
        let mut chunk = Chunk::uninit();
        let chunk = chunk.as_mut_ptr().cast();
        let step = size_of::<Chunk>() / self.dtype.size();
        for start in elements.clone().step_by(step) {
            let len = step.min(elements.end - start);
            // SAFETY: the chunk has room for `step` elements, and the first transfer fills it.
            unsafe {
                self.transfer(Direction::In, start, self.dtype, chunk, len);
                target.transfer(Direction::Out, start, self.dtype, chunk, len);
            }
        }
    }

    pub fn fill(&self, value: Scalar) {
        let bytes = value.cast(self.dtype).bytes;
        let mut chunk = [0u128; CHUNK];
        chunk.fill(u128::from_ne_bytes(std::array::from_fn(|at| bytes[at % self.dtype.size()])));
        for start in (0..self.len).step_by(CHUNK) {
            let len = CHUNK.min(self.len - start);
            // SAFETY: the chunk holds at least `CHUNK` elements of any type.
            unsafe {
                self.transfer(Direction::Out, start, self.dtype, chunk.as_mut_ptr().cast(), len)
            };
        }
    }

    /// Copies all elements, bit for bit, to where they can be picked from in any order.
    pub fn stage(&self) -> Run<Staged> {
        let mut words: Vec<i64> = buffer(self.len.saturating_mul(self.dtype.size()).div_ceil(8))?;
        // SAFETY: the words have room for every element.
        unsafe { self.transfer(Direction::In, 0, self.dtype, words.as_mut_ptr().cast(), self.len) };
        Ok(Staged { dtype: self.dtype, len: self.len, words })
    }

    fn push_axis(&mut self, size: usize, stride: isize) {
        match self.axes[..self.rank].last_mut() {
            _ if size == 1 => {}
            Some(inner) if inner.1.wrapping_mul(inner.0 as isize) == stride => inner.0 *= size,
            _ => {
                self.axes[self.rank] = (size, stride);
                self.rank += 1;
            }
        }
    }

    /// # Safety
    /// `buffer` is aligned room for `len` elements of `dtype`, which it holds if they go out.
    #[inline(never)]
    unsafe fn transfer(
        &self,
        way: Direction,
        start: usize,
        dtype: Dtype,
        buffer: *mut u8,
        len: usize,
    ) {
        assert!(start + len <= self.len, "a kernel left its view");
        let (own_size, size) = (self.dtype.size(), dtype.size());
        let is_aligned = self.storage.addr().is_multiple_of(own_size);
        let is_dense =
            self.rank <= 1 && self.axes[0].1 == 1 && self.dtype.bits() >= 8 && is_aligned;
        let mut chunk = Chunk::uninit();
        let chunk: *mut u8 = chunk.as_mut_ptr().cast();
        let step = if dtype == self.dtype { len.max(1) } else { CHUNK };
        for done in (0..len).step_by(step) {
            let (first, len) = (start + done, step.min(len - done));
            // SAFETY: `new` found every element mapped, and the caller vouches for the buffer.
            unsafe {
                let buffer = buffer.add(done * size);
                let own = self
                    .storage
                    .wrapping_offset((self.offset + first as isize) * own_size as isize);
                match way {
                    Direction::In if is_dense => convert(self.dtype, own, dtype, buffer, len),
                    Direction::Out if is_dense => convert(dtype, buffer, self.dtype, own, len),
                    _ if dtype == self.dtype => self.walk(way, first, buffer, len),
                    Direction::In => {
                        self.walk(way, first, chunk, len);
                        convert(self.dtype, chunk, dtype, buffer, len);
                    }
                    Direction::Out => {
                        convert(dtype, buffer, self.dtype, chunk, len);
                        self.walk(way, first, chunk, len);
                    }
                }
            }
        }
    }

    /// Gathers or scatters elements, a row of the innermost axis at a time.
    ///
    /// # Safety
    /// As for `transfer`, with the view's own type and elements within the view.
    #[inline(never)]
    unsafe fn walk(&self, way: Direction, start: usize, mut buffer: *mut u8, mut len: usize) {
        let (mut position, mut element, mut rest) = ([0; MAX_AXES], self.offset, start);
        for (place, &(size, stride)) in position.iter_mut().zip(&self.axes[..self.rank]) {
            (*place, rest) = (rest % size, rest / size);
            element += *place as isize * stride;
        }
        let (row_len, stride) = self.axes[0];
        let size = self.dtype.size();
        let move_row = match self.dtype.bits() {
            4 => move_nibbles,
            8 => move_row::<u8>,
            16 => move_row::<[u8; 2]>,
            32 => move_row::<[u8; 4]>,
            64 => move_row::<[u8; 8]>,
            _ => move_row::<[u8; 16]>,
        };
        while len > 0 {
            let run = len.min(row_len - position[0]);
            // SAFETY: the run lies within one row of the view and within the buffer.
            unsafe {
                move_row(way, Row { storage: self.storage, element, stride }, buffer, run);
                buffer = buffer.add(run * size);
            }
            len -= run;
            element -= position[0] as isize * stride;
            position[0] = 0;
            for (place, &(size, stride)) in
                position.iter_mut().zip(&self.axes).take(self.rank).skip(1)
            {
                *place += 1;
                element += stride;
                if *place < size {
                    break;
                }
                *place = 0;
                element -= size as isize * stride;
            }
        }
    }
}

pub struct Staged {
    dtype: Dtype,
    len: usize,
    words: Vec<i64>,
}

impl Staged {
    /// Writes the elements with these numbers to `target`, from `start` on.
    pub fn pick(&self, numbers: &[i64], target: &View, start: usize) {
        let pick = match self.dtype.size() {
            1 => Self::pick_chunk::<u8>,
            2 => Self::pick_chunk::<u16>,
            4 => Self::pick_chunk::<u32>,
            8 => Self::pick_chunk::<u64>,
            _ => Self::pick_chunk::<[u64; 2]>,
        };
        let mut chunk = Chunk::uninit();
        for (start, numbers) in (start..).step_by(CHUNK).zip(numbers.chunks(CHUNK)) {
            pick(self, numbers, &mut chunk);
            // SAFETY: the chunk now holds an element for each number.
            unsafe {
                target.transfer(
                    Direction::Out,
                    start,
                    self.dtype,
                    chunk.as_mut_ptr().cast(),
                    numbers.len(),
                )
            };
        }
    }

    fn pick_chunk<T: Copy>(&self, numbers: &[i64], chunk: &mut Chunk) {
        // SAFETY: `pick` chose a `T` of the elements' size.
        let elements =
            unsafe { std::slice::from_raw_parts(self.words.as_ptr().cast::<T>(), self.len) };
        for (place, &number) in numbers.iter().enumerate().take(CHUNK) {
            // SAFETY: a chunk has `CHUNK` places for any type.
            unsafe { chunk.as_mut_ptr().cast::<T>().add(place).write(elements[number as usize]) };
        }
    }
}

fn map_storage(tensor: &Tensor, address: u64, memory: &Memory) -> Option<*mut u8> {
    let (mut lowest, mut highest) = (tensor.offset, tensor.offset);
    for (&size, &stride) in tensor.shape.iter().zip(&tensor.strides) {
        let end = if stride < 0 { &mut lowest } else { &mut highest };
        *end = end.checked_add((size - 1).checked_mul(stride)?)?;
    }
    let bits = tensor.dtype.bits() as i64;
    let first = lowest.checked_mul(bits)?.div_euclid(8);
    let last = highest.checked_mul(bits)?.checked_add(bits - 1)?.div_euclid(8);
    let start = memory.mapped(address.checked_add_signed(first)?, (last - first + 1) as usize)?;
    Some(start.wrapping_offset(-first as isize))
}

struct Row {
    storage: *mut u8,
    element: isize,
    stride: isize,
}

/// # Safety
/// The row's first `len` elements are mapped, and the buffer has room for them.
unsafe fn move_row<T: Copy>(way: Direction, row: Row, buffer: *mut u8, len: usize) {
    let (own, buffer) = (row.storage.cast::<T>().wrapping_offset(row.element), buffer.cast::<T>());
    let (from, from_step, to, to_step) = match way {
        Direction::In => (own, row.stride, buffer, 1),
        Direction::Out => (buffer, 1, own, row.stride),
    };
    for index in 0..len as isize {
        // SAFETY: as the caller promises.
        unsafe { *to.offset(index * to_step) = *from.offset(index * from_step) };
    }
}

/// # Safety
/// As for `move_row`. The buffer holds one element a byte.
unsafe fn move_nibbles(way: Direction, row: Row, buffer: *mut u8, len: usize) {
    for index in 0..len {
        let element = row.element + index as isize * row.stride;
        let (byte, shift) = (row.storage.wrapping_offset(element >> 1), (element & 1) * 4);
        // SAFETY: as the caller promises.
        unsafe {
            match way {
                Direction::In => *buffer.add(index) = *byte >> shift & 0xf,
                Direction::Out => {
                    *byte = *byte & !(0xf << shift) | (*buffer.add(index) & 0xf) << shift
                }
            }
        }
    }
}
