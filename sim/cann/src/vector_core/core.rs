//! One vector core, as its instructions see it.

use std::ops::Range;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, process, ptr, slice};

use super::atomic::Atomic;
use super::garbage::Garbage;
use super::instructions::Registers;
use super::run::{self, Run};
use super::signals;
use super::trace::{Extent, Space, Stray};
pub use crate::device::fault::Fault;

pub const BUFFER_BYTES: usize = 196_608;
/// The unit in which the buffer's use is noted.
const LINE_BYTES: usize = 128;
const LINES: usize = BUFFER_BYTES / LINE_BYTES;

pub(super) static CURRENT: AtomicPtr<Core> = AtomicPtr::new(ptr::null_mut());

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Read,
    Write,
}

pub struct Core {
    pub registers: Registers,
    /// The first byte of the unified buffer.
    pub buffer: *mut u8,
    /// Which of the launch's blocks the core runs.
    pub block: usize,
    /// What copies pad with.
    pub padding: u64,
    pub atomic: Option<Atomic>,
    pub stack: Range<usize>,
    /// The stack pointer of a block that has given up its turn.
    pub suspended_at: Option<usize>,
    /// A bit for each line of the buffer that has been reached since it last got garbage.
    used: [u64; LINES / 64],
}

/// The core whose kernel is calling. A kernel that has outlasted its time-out ends here.
#[inline]
pub fn current() -> &'static mut Core {
    if signals::has_expired() {
        run::time_out();
    }
    // SAFETY: the pointer is set only while that core runs, and cores run one at a time.
    unsafe { CURRENT.load(Relaxed).as_mut() }.unwrap_or_else(|| outside_kernel())
}

/// Ends the launch with a device fault.
#[cold]
pub fn fault(fault: Fault) -> ! {
    run::end(fault, None)
}

/// Ends the launch as one for which there is no kernel.
#[cold]
pub fn unsupported(instruction: &str) -> ! {
    run::end(Fault::NoKernel, Some(format!("The vector core model lacks {instruction}.")))
}

#[cold]
pub(super) fn outside_kernel() -> ! {
    eprintln!("simulated CANN: a function of the vector core was called outside a kernel");
    process::abort()
}

impl Core {
    /// The buffer counts as used, so that the first `scramble` fills all of it.
    pub(super) fn new(buffer: *mut u8, stack: Range<usize>) -> Self {
        Self {
            registers: Registers::default(),
            buffer,
            block: 0,
            padding: 0,
            atomic: None,
            stack,
            suspended_at: None,
            used: [u64::MAX; LINES / 64],
        }
    }

    /// Faults unless the range lies in this core's buffer.
    #[inline]
    pub fn reach(&mut self, start: *const u8, len: usize, access: Access) -> *mut u8 {
        let offset = (start as usize).wrapping_sub(self.buffer as usize);
        if len > 0 {
            if offset > BUFFER_BYTES || len > BUFFER_BYTES - offset {
                self.overflow(offset, len, access);
            }
            // Reads count too, or bytes that no kernel writes would read the same every time.
            self.mark_used(offset / LINE_BYTES, (offset + len - 1) / LINE_BYTES);
        }
        start.cast_mut()
    }

    pub(super) fn begin_block(&mut self, block: usize, garbage: &mut Garbage) {
        self.registers = Registers::default();
        self.block = block;
        self.padding = garbage.number();
        self.atomic = None;
        self.suspended_at = None;
    }

    /// Puts fresh garbage in the lines that have been used.
    pub(super) fn scramble(&mut self, garbage: &mut Garbage) {
        // SAFETY: the buffer is this core's, and no kernel is running.
        let buffer = unsafe { slice::from_raw_parts_mut(self.buffer, BUFFER_BYTES) };
        for (word, lines) in self.used.iter_mut().zip(buffer.chunks_exact_mut(64 * LINE_BYTES)) {
            let mut rest = mem::take(word);
            while rest != 0 {
                let first = rest.trailing_zeros();
                let end = first + (rest >> first).trailing_ones();
                garbage.fill(&mut lines[first as usize * LINE_BYTES..end as usize * LINE_BYTES]);
                rest &= u64::MAX.unbounded_shl(end);
            }
        }
    }

    #[inline]
    fn mark_used(&mut self, first: usize, last: usize) {
        let mut lines = u64::MAX << (first % 64);
        for word in &mut self.used[first / 64..last / 64] {
            *word |= mem::replace(&mut lines, u64::MAX);
        }
        self.used[last / 64] |= lines & u64::MAX >> (63 - last % 64);
    }

    #[cold]
    #[inline(never)]
    fn overflow(&self, offset: usize, len: usize, access: Access) -> ! {
        let extent = Extent { name: "buffer", address: 0, bytes: BUFFER_BYTES as u64 };
        let (start, len) = (offset as u64, len as u64);
        Run::current().record(Stray::new(Space::Buffer, access, extent, start, len, len));
        fault(Fault::BufferOverflow)
    }
}
