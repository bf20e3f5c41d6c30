//! Plain kernels that copy, cast and fill. They need no vector core.

use std::ptr;
use std::time::Duration;

use super::launch::{array, enqueue, null_argument};
use crate::device::Stream;
use crate::device::fault::{KernelName, no_kernel};
use crate::device::handle::Handle;
use crate::device::memory::Memory;
use crate::device::queue::{Hardware, Task};
use crate::device::status::{RT_PARAM_INVALID, Status, code};
use crate::kit::{Dtype, MAX_AXES, Run, Scalar, Tensor, View, tiles};

/// A transposing copy takes this many columns at a time, whose cache lines serve the next rows.
const STRIP_COLUMNS: usize = 16;

/// A `vcView`.
#[repr(C)]
struct Request {
    address: u64,
    dtype: Dtype,
    rank: u32,
    shape: *const i64,
    strides: *const i64,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn vcCopyView(
    to: Option<&Request>,
    from: Option<&Request>,
    stream: Option<&Handle<Stream>>,
) -> i32 {
    code(|| {
        let (to, from) = to.zip(from).ok_or_else(null_argument)?;
        let operator = if to.dtype == from.dtype { "ViewCopy" } else { "Cast" };
        // SAFETY: the caller fills in the views as the header says.
        let (to, from) = unsafe { (to.capture(operator)?, from.capture(operator)?) };
        if to.len() != from.len() {
            let (to, from) = (to.len(), from.len());
            return Err(error!(RT_PARAM_INVALID, "a view of {from} elements is copied to {to}"));
        }
        launch(operator, stream, move |memory| copy(to, from, memory))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn vcFill(
    to: Option<&Request>,
    element: *const u8,
    stream: Option<&Handle<Stream>>,
) -> i32 {
    code(|| {
        // SAFETY: the caller fills in the view as the header says.
        let to = unsafe {
            to.filter(|_| !element.is_null()).ok_or_else(null_argument)?.capture("Fill")
        }?;
        let mut value = Scalar { dtype: to.dtype, bytes: [0; 16] };
        // SAFETY: the caller passes one element, and none is longer than 16 bytes.
        unsafe { ptr::copy_nonoverlapping(element, value.bytes.as_mut_ptr(), to.dtype.size()) };
        launch("Fill", stream, move |memory| view(&to, memory).map(|to| to.fill(value)))
    })
}

impl Request {
    /// # Safety
    /// The shape and the strides are null or have `rank` entries.
    unsafe fn capture(&self, operator: &str) -> Status<Tensor> {
        let (dtype, rank) = (self.dtype, self.rank as usize);
        // SAFETY: as the caller promises.
        let (shape, strides) = unsafe { (array(self.shape, rank)?, array(self.strides, rank)?) };
        if shape.iter().any(|&size| size < 0) {
            return Err(error!(RT_PARAM_INVALID, "a view has a negative size"));
        }
        if dtype.bits() == 0 || !dtype.bits().is_multiple_of(8) {
            return Err(no_kernel(operator, &format!("The plain kernels lack {dtype}.")));
        }
        let axes = shape.iter().zip(strides).filter(|&(&size, _)| size != 1);
        let (shape, strides): (Vec<i64>, Vec<i64>) = axes.unzip();
        if shape.len() > MAX_AXES {
            return Err(no_kernel(operator, &format!("The plain kernels take {MAX_AXES} axes.")));
        }
        Ok(Tensor { strides, address: self.address, ..Tensor::contiguous(dtype, shape) })
    }
}

fn launch(
    operator: &'static str,
    stream: Option<&Handle<Stream>>,
    kernel: impl FnOnce(&Memory) -> Run + Send + 'static,
) -> Status {
    let work = Box::new(|hardware: &mut Hardware| {
        kernel(&hardware.memory)?;
        Ok(Duration::ZERO)
    });
    enqueue(Task { kernel: KernelName { operator, tiling_key: 0 }, work }, stream)
}

/// Copies reach global memory at any byte, and a temporary behind an odd workspace needs that.
fn view<'a>(tensor: &Tensor, memory: &'a Memory) -> Run<View<'a>> {
    View::at(tensor, tensor.address, memory)
}

fn copy(to: Tensor, from: Tensor, memory: &Memory) -> Run {
    let copy_all = |to: &Tensor, from: &Tensor| {
        view(from, memory)?.copy_to(&view(to, memory)?, 0..from.len());
        Ok(())
    };
    let (to, from) = (shaped_like(&to, &from), shaped_like(&from, &to));
    if to.is_empty() || to.shape != from.shape || !(is_transposed(&to) || is_transposed(&from)) {
        return copy_all(&to, &from);
    }
    tiles(0..to.last_size(), STRIP_COLUMNS).try_for_each(|columns| {
        let (start, len) = (columns.start as i64, columns.len() as i64);
        let strip = |tensor: &Tensor| tensor.narrowed(tensor.rank() - 1, start, len);
        copy_all(&strip(&to), &strip(&from))
    })
}

/// A contiguous tensor can take the shape of any other of its length.
fn shaped_like(tensor: &Tensor, other: &Tensor) -> Tensor {
    if !tensor.is_contiguous() {
        return tensor.clone();
    }
    let Tensor { shape, strides, .. } = Tensor::contiguous(tensor.dtype, other.shape.clone());
    tensor.with_axes(shape, strides)
}

/// Whether neighbours along an outer axis lie closer than those along the last.
fn is_transposed(tensor: &Tensor) -> bool {
    tensor.strides.split_last().is_some_and(|(last, outer)| {
        outer.iter().any(|stride| (1..last.unsigned_abs()).contains(&stride.unsigned_abs()))
    })
}
