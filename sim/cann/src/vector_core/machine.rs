//! The cores with their buffers and stacks. A process has one set, so its kernels run one at a time.

use std::ops::Range;
use std::sync::Mutex;

use super::core::{BUFFER_BYTES, Core};
use super::garbage::Garbage;
use super::trace::Trace;
use crate::device::pages::{Pages, reserve};

/// The most arguments that a launch may have.
pub const ARGUMENT_BYTES: usize = 16 << 20;
/// The unusable addresses below each stack.
pub const STACK_GUARD_BYTES: usize = 32 << 20;

const STACK_BYTES: usize = 8 << 20;
const SIGNAL_STACK_BYTES: usize = 256 << 10;
/// The distance between cores. It is no power of two, so that an index which has wrapped round
/// does not lead from one buffer into another.
const SLOT_BYTES: usize = 83 << 20;

pub static MACHINE: Mutex<Option<Machine>> = Mutex::new(None);

pub struct Machine {
    /// Those that a launch has needed so far.
    pub cores: Vec<Core>,
    pub garbage: Garbage,
    pub trace: Trace,
    /// The buffers, with wide margins that fault.
    pub buffers: Range<usize>,
    pub arguments: Range<usize>,
    pub signal_stack: Range<usize>,
    stacks: Range<usize>,
}

// SAFETY: the pointers are into mappings that belong to the machine alone.
unsafe impl Send for Machine {}

impl Machine {
    pub fn new(seed: u64) -> Option<Self> {
        let (buffers, stacks) = (reserve(128 << 30)?, reserve(8 << 30)?);
        Some(Self {
            cores: Vec::new(),
            garbage: Garbage::new(seed),
            trace: Trace::default(),
            buffers,
            arguments: open_slot(&stacks, -1, ARGUMENT_BYTES)?,
            signal_stack: open_slot(&stacks, -2, SIGNAL_STACK_BYTES)?,
            stacks,
        })
    }

    /// Readies the first `count` cores for a launch.
    pub fn prepare(&mut self, count: usize) -> Option<()> {
        for slot in self.cores.len() as isize..count as isize {
            let buffer = open_slot(&self.buffers, slot, BUFFER_BYTES)?;
            let stack = open_slot(&self.stacks, slot, STACK_BYTES)?;
            self.cores.push(Core::new(buffer.start as *mut u8, stack));
        }
        self.cores[..count].iter_mut().for_each(|core| core.scramble(&mut self.garbage));
        Some(())
    }
}

/// Makes the first bytes of a slot usable. Slots count from the middle of the reservation.
fn open_slot(reserved: &Range<usize>, slot: isize, len: usize) -> Option<Range<usize>> {
    let middle = reserved.start + reserved.len() / 2;
    let start = middle.checked_add_signed(slot * SLOT_BYTES as isize)?;
    Pages::map_at(start, len).map(Pages::leak)
}
