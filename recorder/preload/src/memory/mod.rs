//! The contents of control tensors, learnt without waiting for the device.
//!
//! What the host uploaded is remembered until something else may have written there. What the
//! device computed is copied out on the call's own stream, just before the call.

mod read_backs;
pub mod uploads;

use std::ops::Range;
use std::slice;

use read_backs::ReadBacks;
use uploads::Uploads;

use crate::calls::{Call, Operand};
use crate::journal::Journal;
use crate::linking::{Frame, Hook};
use crate::runtime;
use crate::state::{self, State};
use crate::wire::{ALL_STREAMS, Event};

const EVERYWHERE: Range<u64> = 0..u64::MAX;
const MAX_PENDING_WRITES: usize = 256;
/// Of all control tensors of one call.
const MAX_CONTROL_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Memory {
    pub read_backs: ReadBacks,
    uploads: Uploads,
    /// Where queued copies will write and, if nothing can be read on a stream, queued kernels.
    pending_writes: Vec<PendingWrite>,
    has_reported_other_work: bool,
}

struct PendingWrite {
    stream: u64,
    order: u64,
    range: Range<u64>,
}

/// A read of device memory, to be made with the lock released.
pub enum Read {
    OnStream { to: u64, from: Range<u64> },
    Now { tensor: u64, from: Range<u64> },
}

impl Read {
    pub fn make(self, call: u64, stream: u64) {
        match self {
            Self::OnStream { to, from } => {
                runtime::read_on_stream(to, from.start, length(&from), stream);
            }
            Self::Now { tensor, from } => {
                if let Some(bytes) = runtime::read(from.start, length(&from)) {
                    state::lock().journal.write(Event::Contents { call, tensor, bytes: &bytes });
                }
            }
        }
    }
}

pub fn length(range: &Range<u64>) -> usize {
    (range.end - range.start) as usize
}

pub fn overlap(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start < other.end && other.start < one.end
}

/// A call's control inputs, each with its number and its bytes on the device.
pub fn controls(call: &Call) -> impl Iterator<Item = (u64, &Operand, Range<u64>)> {
    let mut total = 0;
    let inputs = call.inputs().filter(|(_, operand, _)| operand.tensor.is_control);
    inputs.take_while(move |(_, _, range)| {
        total += length(range);
        total <= MAX_CONTROL_BYTES
    })
}

impl State {
    /// Writes the contents that the host uploaded. With a stream, it gives reads for the others.
    pub fn note_controls(&mut self, number: u64, call: &Call, stream: Option<u64>) -> Vec<Read> {
        let mut reads = Vec::new();
        for (tensor, operand, from) in controls(call) {
            if let Some(bytes) = self.memory.uploads.get(&from) {
                self.journal.write(Event::Contents { call: number, tensor, bytes });
                continue;
            }
            // A view past its storage may be past mapped memory, and only the call may fault on it.
            let is_safe = self.device.may_be_read() && operand.tensor.is_within_storage;
            let Some(stream) = stream.filter(|_| is_safe) else { continue };
            if runtime::can_read_on_stream() {
                let order = self.next_number();
                let to = self.memory.read_backs.reserve(stream, order, (number, tensor), &from);
                reads.extend(to.map(|to| Read::OnStream { to, from }));
            } else if !self.memory.is_pending(&from) {
                reads.push(Read::Now { tensor, from });
            }
        }
        reads
    }

    /// A kernel has been queued that writes there, or anywhere.
    pub fn note_kernel_write(&mut self, stream: u64, range: Option<Range<u64>>) {
        let range = range.unwrap_or(EVERYWHERE);
        self.memory.uploads.forget(&range);
        if !runtime::can_read_on_stream() {
            self.note_pending_write(stream, range);
        }
    }

    fn note_pending_write(&mut self, stream: u64, range: Range<u64>) {
        let order = self.next_number();
        let writes = &mut self.memory.pending_writes;
        let covers = |known: &&mut PendingWrite| {
            known.stream == stream
                && known.range.start <= range.start
                && range.end <= known.range.end
        };
        if let Some(known) = writes.iter_mut().find(covers) {
            known.order = order;
        } else if writes.len() < MAX_PENDING_WRITES {
            writes.push(PendingWrite { stream, order, range });
        } else {
            *writes = vec![PendingWrite { stream, order, range: EVERYWHERE }];
        }
    }

    /// Whether a copy was an upload whose bytes are now remembered.
    fn note_copy(&mut self, [to, _, from, count, kind]: [u64; 5], status: i32) -> bool {
        let range = span(to, count);
        let is_upload = matches!(kind as u32, 1 | 5) && from != 0;
        let is_known = status == 0
            && is_upload
            && (1..=Uploads::max_bytes()).contains(&count)
            && !self.device.is_capturing()
            && !self.memory.is_pending(&span(from, count));
        if is_known {
            // SAFETY: the runtime has just accepted these bytes of host memory as a source.
            let bytes = unsafe { slice::from_raw_parts(from as *const u8, count as usize) };
            self.memory.uploads.remember(to, bytes);
        } else {
            self.memory.uploads.forget(&range);
        }
        if runtime::is_device_error(status) {
            self.fail(status);
        }
        is_known
    }
}

impl Memory {
    /// All that was queued on the stream before `order` is done.
    pub fn settle(&mut self, journal: &mut Journal, stream: u64, order: u64) {
        let is_done = |write: &PendingWrite| {
            let streams = [stream, write.stream];
            write.order < order && (stream == write.stream || streams.contains(&ALL_STREAMS))
        };
        self.pending_writes.retain(|write| !is_done(write));
        self.read_backs.collect(journal);
        self.read_backs.abandon(stream, order);
    }

    /// Before a reset, which frees the device's memory.
    pub fn release(&mut self, journal: &mut Journal) {
        self.read_backs.collect(journal);
        self.read_backs.release();
        self.uploads.forget(&EVERYWHERE);
        self.pending_writes.clear();
    }

    fn is_pending(&self, range: &Range<u64>) -> bool {
        self.pending_writes.iter().any(|write| overlap(&write.range, range))
    }
}

pub fn allocate(hook: &Hook, frame: &Frame) -> u64 {
    let ([place, size], result) = (frame.words(), hook.call(frame));
    if result as i32 == 0 && place != 0 {
        // SAFETY: the runtime has just written the address there.
        let start = unsafe { (place as *const u64).read() };
        state::lock().memory.uploads.forget(&span(start, size));
    }
    result
}

pub fn copy(hook: &Hook, frame: &Frame) -> u64 {
    let result = hook.call(frame);
    state::lock().note_copy(frame.words(), result as i32);
    result
}

pub fn copy_on_stream(hook: &Hook, frame: &Frame) -> u64 {
    let ([to, _, _, count, _, stream], result) = (frame.words(), hook.call(frame));
    let mut state = state::lock();
    if !state.note_copy(frame.words(), result as i32) {
        state.note_pending_write(stream, span(to, count));
    }
    result
}

pub fn fill(hook: &Hook, frame: &Frame) -> u64 {
    let [to, _, _, count] = frame.words();
    state::lock().memory.uploads.forget(&span(to, count));
    hook.call(frame)
}

pub fn other_work(hook: &Hook, frame: &Frame) -> u64 {
    {
        let mut state = state::lock();
        state.note_kernel_write(ALL_STREAMS, None);
        if !std::mem::replace(&mut state.memory.has_reported_other_work, true) {
            state.journal.write(Event::OtherWork {});
        }
    }
    hook.call(frame)
}

fn span(start: u64, count: u64) -> Range<u64> {
    start..start.saturating_add(count)
}
