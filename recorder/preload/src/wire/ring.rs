//! A journal's memory: a queue of bytes in a file that one process writes and the recorder reads.

use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Where the header has its fields. Each counter has a cache line of its own.
const WRITTEN: usize = 0;
const READ: usize = 128;
/// 0 while there is no answer, then its length plus one.
const ANSWERED: usize = 256;
const ANSWER: usize = 384;
const HEADER: usize = 4096;
const CAPACITY: usize = 8 << 20;

/// Bytes become visible only when all are written, so the writer may die at any point.
pub struct Ring(NonNull<u8>);

// SAFETY: the mapping belongs to no thread.
unsafe impl Send for Ring {}

impl Ring {
    pub const FILE_BYTES: usize = HEADER + CAPACITY;
    /// The most to push at once.
    pub const MAX_PUSH: usize = CAPACITY / 2;

    /// # Safety
    /// `start` is a shared, writable mapping of [`Self::FILE_BYTES`] that outlives the ring.
    pub unsafe fn new(start: NonNull<u8>) -> Self {
        Self(start)
    }

    /// False if there is no room yet.
    #[inline]
    pub fn push(&mut self, bytes: &[u8]) -> bool {
        let written = self.counter(WRITTEN).load(Relaxed);
        let waiting = written.wrapping_sub(self.counter(READ).load(Acquire)) as usize;
        if waiting.saturating_add(bytes.len()) > CAPACITY {
            return false;
        }
        let mut rest = bytes.as_ptr();
        for (part, length) in self.parts(written, bytes.len()) {
            // SAFETY: the parts lie in the mapping, and are as long as `bytes` together.
            unsafe {
                ptr::copy_nonoverlapping(rest, part, length);
                rest = rest.add(length);
            }
        }
        self.counter(WRITTEN).store(written.wrapping_add(bytes.len() as u64), Release);
        true
    }

    /// Replaces `bytes` with all that was pushed since the last time. False if the header is damaged.
    pub fn drain(&mut self, bytes: &mut Vec<u8>) -> bool {
        let written = self.counter(WRITTEN).load(Acquire);
        let read = self.counter(READ).load(Relaxed);
        let waiting = written.wrapping_sub(read) as usize;
        bytes.clear();
        if waiting <= CAPACITY {
            for (part, length) in self.parts(read, waiting) {
                // SAFETY: the part lies in the mapping, and is not written until it has been read.
                bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(part, length) });
            }
        }
        self.counter(READ).store(written, Release);
        waiting <= CAPACITY
    }

    /// Replies to the one question that the writer may have open.
    pub fn answer(&mut self, bytes: &[u8]) {
        assert!(bytes.len() <= HEADER - ANSWER, "a plan is a few bytes for each parameter");
        // SAFETY: the answer fits in the header, and is not read until it is announced.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.at(ANSWER), bytes.len()) };
        self.counter(ANSWERED).store(bytes.len() as u64 + 1, Release);
    }

    pub fn take_answer(&mut self) -> Option<Vec<u8>> {
        let length = (self.counter(ANSWERED).swap(0, Acquire) as usize).checked_sub(1)?;
        let length = length.min(HEADER - ANSWER);
        // SAFETY: that much lies in the header, and stays until the next question.
        Some(unsafe { std::slice::from_raw_parts(self.at(ANSWER), length) }.to_vec())
    }

    /// Where at most `CAPACITY` bytes from a position lie: up to the end, and from the start.
    #[inline]
    fn parts(&self, position: u64, length: usize) -> [(*mut u8, usize); 2] {
        let offset = position as usize % CAPACITY;
        let first = length.min(CAPACITY - offset);
        [(self.at(HEADER + offset), first), (self.at(HEADER), length - first)]
    }

    #[inline]
    fn counter(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: the offset is aligned and in the header, and both sides use it atomically.
        unsafe { AtomicU64::from_ptr(self.at(offset).cast()) }
    }

    #[inline]
    fn at(&self, offset: usize) -> *mut u8 {
        self.0.as_ptr().wrapping_add(offset)
    }
}
