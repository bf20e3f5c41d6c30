//! What a running kernel has: its tensors, buffers, and the split of its work over cores and tiles.

use std::cell::Cell;
use std::ops::Range;
use std::time::Duration;

use super::{Dtype, Fault, Lane, Scalar, Tensor, View, soc};
use crate::device::memory::Memory;

/// The unit in which data moves between memory and the on-chip buffer.
pub const BLOCK_BYTES: usize = 32;
/// The float32 elements of a vector, and how many vectors one instruction can work through.
pub const VECTOR: usize = 64;
pub const MAX_REPEATS: usize = 255;
/// What many kernels ask for as workspace, whatever their input.
pub const SYSTEM_WORKSPACE: u64 = 16 << 20;

/// A core gets at least this many elements.
const CORE_MINIMUM: usize = 1024;
/// A row that needs more host memory than this is out of the simulator's reach.
const BUFFER_LIMIT: usize = 512 << 20;
/// So is a kernel with more multiplications than this, which a device would do at once.
const WORK_LIMIT: usize = 1 << 27;

pub type Run<T = ()> = Result<T, Fault>;

/// Calls a method that is generic over the lane, in the lane of a type.
macro_rules! in_lane_of {
    ($dtype:expr, $kernel:ident.$method:ident($launch:ident)) => {
        match $dtype.class() {
            Class::Bool | Class::Integer => $kernel.$method::<i64>($launch),
            Class::Real => $kernel.$method::<f64>($launch),
            Class::Complex => $kernel.$method::<Complex>($launch),
        }
    };
}

pub struct Launch<'a> {
    pub memory: &'a Memory,
    pub addresses: &'a [u64],
    pub workspace: u64,
    /// Differs from launch to launch, like the order in which cores finish.
    pub noise: u64,
    /// On-chip state that the kernel before has left.
    pub leftover: &'a Cell<u64>,
    /// How much longer than the simulation the device takes.
    pub extra_time: Cell<Duration>,
}

impl Launch<'_> {
    pub fn view(&self, tensor: &Tensor) -> Run<View<'_>> {
        View::new(tensor, self.addresses[tensor.slot], self.memory)
    }

    pub fn workspace(&self, dtype: Dtype, len: usize) -> Run<View<'_>> {
        View::new(&Tensor::contiguous(dtype, vec![len as i64]), self.workspace, self.memory)
    }

    /// All elements of a tensor.
    pub fn load<T: Lane>(&self, tensor: &Tensor) -> Run<Vec<T>> {
        let mut values = buffer(tensor.len())?;
        self.view(tensor)?.read(0, &mut values);
        Ok(values)
    }

    /// The elements of an optional tensor, or `len` times the default.
    pub fn load_or(&self, tensor: &Option<Tensor>, default: f64, len: usize) -> Run<Vec<f64>> {
        if let Some(tensor) = tensor {
            return self.load(tensor);
        }
        let mut values = buffer(len)?;
        values.fill(default);
        Ok(values)
    }

    /// Writes zeros past a contiguous tensor, up to where its last `tail` elements fill whole blocks.
    pub fn finish_block(&self, tensor: &Tensor, tail: usize) -> Run {
        let excess = tail.next_multiple_of(BLOCK_BYTES / tensor.dtype.size()) - tail;
        self.view(&tensor.span(tensor.len(), excess))?.fill(Scalar::real(0.0));
        Ok(())
    }

    /// Copies between tensors of equal length, casting if need be.
    pub fn copy(&self, source: &Tensor, target: &Tensor) -> Run {
        let (source, target) = (self.view(source)?, self.view(target)?);
        cores(source.len).for_each(|share| source.copy_to(&target, share));
        Ok(())
    }
}

pub fn buffer<T: Lane>(len: usize) -> Run<Vec<T>> {
    if len > BUFFER_LIMIT / size_of::<T>() {
        return Err(Fault::Exhausted);
    }
    Ok(vec![T::default(); len])
}

/// Gives up where the product of the factors is so much work that the kernel would seem to hang.
pub fn affordable(factors: &[usize]) -> Run {
    let work = factors.iter().copied().fold(1, usize::saturating_mul);
    if work > WORK_LIMIT { Err(Fault::Exhausted) } else { Ok(()) }
}

/// The elements of a tile, in whole vectors, when each needs this much of the on-chip buffer.
pub fn tile_len(reserved_bytes: usize, bytes_per_element: usize) -> usize {
    (soc().buffer_bytes - reserved_bytes) / bytes_per_element / VECTOR * VECTOR
}

/// Cuts a range into pieces of `len`, the last of which may be shorter.
pub fn tiles(range: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(len.max(1)).map(move |start| start..end.min(start + len.max(1)))
}

/// Each core's share of `len` elements.
pub fn cores(len: usize) -> impl Iterator<Item = Range<usize>> {
    let used = len.div_ceil(CORE_MINIMUM).clamp(1, soc().vector_cores);
    tiles(0..len, len.div_ceil(used).next_multiple_of(VECTOR))
}

/// Every tile of every core.
pub fn core_tiles(len: usize, tile: usize) -> impl Iterator<Item = Range<usize>> {
    cores(len).flat_map(move |share| tiles(share, tile))
}

/// Adding 2^52 drops the fraction. Baseline x86-64 would call the C library for this.
pub fn round_half_even(value: f64) -> f64 {
    const NO_FRACTION: f64 = (1u64 << 52) as f64;
    let size = value.abs();
    if size < NO_FRACTION { (size + NO_FRACTION - NO_FRACTION).copysign(value) } else { value }
}

/// Passes each row of `len` elements, with its number, from `input` through `work` to `output`.
/// The input is first cast to `dtype`. As many rows as fit share a tile.
pub fn for_rows<T: Lane>(
    input: &View,
    dtype: Dtype,
    output: &View,
    len: usize,
    tile: usize,
    work: &mut dyn FnMut(usize, &mut [T]),
) -> Run {
    let group = (tile / len).max(1) * len;
    let mut values = buffer(group.min(input.len))?;
    for part in tiles(0..input.len, group) {
        let values = &mut values[..part.len()];
        input.read_as(dtype, part.start, values);
        (part.start / len..)
            .zip(values.chunks_mut(len))
            .for_each(|(row, values)| work(row, values));
        output.write(part.start, values);
    }
    Ok(())
}

/// Passes each tile from `input` through `work` to `output`.
pub fn for_tiles<T: Lane>(input: &View, output: &View, work: &mut dyn FnMut(&mut [T])) -> Run {
    let mut values = buffer(input.len.min(tile_len(0, 16)))?;
    for part in core_tiles(input.len, values.len()) {
        let values = &mut values[..part.len()];
        input.read(part.start, values);
        work(values);
        output.write(part.start, values);
    }
    Ok(())
}

/// The mean and the biased variance.
pub fn moments(values: &[f64]) -> (f64, f64) {
    let len = values.len() as f64;
    let mean = values.iter().sum::<f64>() / len;
    (mean, values.iter().map(|value| (value - mean) * (value - mean)).sum::<f64>() / len)
}
