//! Copies that are queued on a stream just before a call, and arrive in pinned memory later.
//!
//! Such a copy sees what the call will see, and is done before the call can fault. Its place is
//! filled with a mark first, which tells without any wait whether it has arrived.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{Ordering, fence};
use std::{ptr, slice};

use crate::journal::Journal;
use crate::runtime;
use crate::wire::Event;

const BUFFER_BYTES: usize = 4 << 20;
const MAX_BUFFERS: usize = 8;
const ALIGNMENT: usize = 64;
const MARK: u8 = 0xa5;

#[derive(Default)]
pub struct ReadBacks {
    buffers: Vec<Buffer>,
    /// The runtime has refused pinned memory, and is not asked again.
    was_refused: bool,
}

/// Serves one stream for as long as it has copies, which therefore arrive in order.
struct Buffer {
    start: u64,
    stream: u64,
    copies: VecDeque<QueuedCopy>,
}

struct QueuedCopy {
    call: u64,
    tensor: u64,
    order: u64,
    place: Range<usize>,
}

impl ReadBacks {
    /// Where to copy a tensor of a call to; nowhere if the device is too far behind.
    pub fn reserve(
        &mut self,
        stream: u64,
        order: u64,
        (call, tensor): (u64, u64),
        from: &Range<u64>,
    ) -> Option<u64> {
        let (buffer, length) = (self.buffer_for(stream)?, super::length(from));
        let offset = buffer.room_for(length)?;
        let to = buffer.start + offset as u64;
        // SAFETY: the place is within the buffer, and no other copy has it.
        unsafe { ptr::write_bytes(to as *mut u8, MARK, length) };
        buffer.stream = stream;
        buffer.copies.push_back(QueuedCopy { call, tensor, order, place: offset..offset + length });
        Some(to)
    }

    /// Writes the contents that have arrived.
    pub fn collect(&mut self, journal: &mut Journal) {
        for buffer in &mut self.buffers {
            while let Some(first) = buffer.copies.front() {
                // If the next has arrived and this one has not, the runtime refused it.
                let is_overtaken =
                    buffer.copies.get(1).and_then(|next| buffer.arrived(next)).is_some();
                if let Some(bytes) = buffer.arrived(first) {
                    journal.write(Event::Contents {
                        call: first.call,
                        tensor: first.tensor,
                        bytes,
                    });
                } else if !is_overtaken {
                    break;
                }
                buffer.copies.pop_front();
            }
        }
    }

    /// Gives up the copies that should have arrived, since the stream is past them.
    pub fn abandon(&mut self, stream: u64, order: u64) {
        for buffer in self.buffers.iter_mut().filter(|buffer| buffer.stream == stream) {
            while buffer.copies.pop_front_if(|copy| copy.order < order).is_some() {}
        }
    }

    /// A buffer that the device may still write to is left to the runtime.
    pub fn release(&mut self) {
        let idle = self.buffers.drain(..).filter(|buffer| buffer.copies.is_empty());
        idle.for_each(|buffer| runtime::free_pinned(buffer.start));
    }

    fn buffer_for(&mut self, stream: u64) -> Option<&mut Buffer> {
        let own = self.buffers.iter().position(|buffer| buffer.stream == stream);
        if let Some(at) = own.or_else(|| self.buffers.iter().position(|it| it.copies.is_empty())) {
            return self.buffers.get_mut(at);
        }
        if self.was_refused || self.buffers.len() == MAX_BUFFERS {
            return None;
        }
        let start = runtime::allocate_pinned(BUFFER_BYTES);
        self.was_refused = start.is_none();
        self.buffers.push(Buffer { start: start?, stream, copies: VecDeque::new() });
        self.buffers.last_mut()
    }
}

impl Buffer {
    /// After the newest copy or, at the end of the buffer, before the oldest.
    fn room_for(&self, length: usize) -> Option<usize> {
        let Some((oldest, newest)) = self.copies.front().zip(self.copies.back()) else {
            return (length <= BUFFER_BYTES).then_some(0);
        };
        let (oldest, next) = (oldest.place.start, newest.place.end.next_multiple_of(ALIGNMENT));
        if next <= oldest {
            (next + length <= oldest).then_some(next)
        } else if next + length <= BUFFER_BYTES {
            Some(next)
        } else {
            (length <= oldest).then_some(0)
        }
    }

    /// The bytes, once no word of them has the mark.
    fn arrived(&self, copy: &QueuedCopy) -> Option<&[u8]> {
        fence(Ordering::Acquire);
        let start = (self.start as usize + copy.place.start) as *const u8;
        // SAFETY: the place is within the buffer. The device writes each byte once.
        let bytes = unsafe { slice::from_raw_parts(start, copy.place.len()) };
        let is_marked = |word: &[u8]| word.iter().all(|&byte| byte == MARK);
        let has_arrived = !bytes.chunks(8).any(is_marked);
        fence(Ordering::Acquire);
        has_arrived.then_some(bytes)
    }
}
