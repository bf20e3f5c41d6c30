//! The memory that parent and child share. It outlives a child, so the calls queued behind a
//! crash can go to another process.

use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicU64, AtomicUsize};

use memmap2::MmapRaw;
use npufuzz_model::Phase;
use rustix::fs::{FallocateFlags, MemfdFlags};

use crate::protocol::{MESSAGE_BYTES, TRACE_TEXT_BYTES};

/// The most requests in flight.
pub(crate) const QUEUE_LENGTH: usize = 256;
const CONTROL_BYTES: usize = size_of::<Control>().next_multiple_of(1 << 16);
const REPLY_BYTES: usize = MESSAGE_BYTES + 2048;

pub(crate) struct Shared {
    file: OwnedFd,
    map: MmapRaw,
}

#[repr(C)]
pub(crate) struct Control {
    /// Request `n` is in `queue[n % QUEUE_LENGTH]`; these two count requests.
    pub submitted: AtomicU64,
    pub completed: AtomicU64,
    /// The count of completed requests at which the parent wants waking, or 0.
    pub wake_parent_at: AtomicU64,
    pub child_sleeps: AtomicBool,
    /// Asks the child to shut the runtime down and exit.
    pub finish: AtomicBool,
    /// Whether a library is a model of the device, whose traces need room in each reply.
    pub has_model: AtomicBool,
    /// How long the child took to get ready, in microseconds; 0 until it is.
    pub start_micros: AtomicU64,
    /// Whether the child is trying to go on after a crash, and whether it ever has.
    pub is_recovering: AtomicBool,
    pub has_recovered: AtomicBool,
    /// What the child is doing, as a [`Step`], and how long that may take.
    pub step: AtomicU64,
    pub step_limit_ms: AtomicU64,
    pub last_words: LastWords,
    queue: [[AtomicUsize; 4]; QUEUE_LENGTH],
}

/// Written by a dying child, from a signal handler or from its watchdog.
#[repr(C)]
pub(crate) struct LastWords {
    /// A [`Cause`], or 0.
    pub cause: AtomicU8,
    /// The signal or the exit status.
    pub detail: AtomicI32,
    pub step: AtomicU64,
    pub text_length: AtomicUsize,
    /// A line `offset path` for each frame, or the text of a panic.
    pub text: [AtomicU8; 32 << 10],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    Signal = 1,
    SignalFromOutside,
    Exit,
    TimedOut,
    HostMemory,
    Panic,
}

/// A phase of one request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Step {
    pub request: u64,
    pub phase: Phase,
}

/// The place of one request: its reply, its own bytes, and the arena before and after the call.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Record {
    pub start: usize,
    pub request_bytes: usize,
    pub reply_bytes: usize,
    pub image_bytes: usize,
}

pub(crate) struct Parts<'a> {
    pub reply: &'a mut [u8],
    pub request: &'a mut [u8],
    pub before: &'a mut [u8],
    pub after: &'a mut [u8],
}

impl Shared {
    /// Pages cost memory only once they are touched.
    pub fn create(record_bytes: usize) -> io::Result<Self> {
        let file = rustix::fs::memfd_create("npufuzz-calls", MemfdFlags::CLOEXEC)?;
        rustix::fs::ftruncate(&file, CONTROL_BYTES.saturating_add(record_bytes) as u64)?;
        Self::open(file)
    }

    pub fn open(file: OwnedFd) -> io::Result<Self> {
        let map = MmapRaw::map_raw(&file)?;
        assert!(map.len() >= CONTROL_BYTES, "the file comes from `create`");
        Ok(Self { file, map })
    }

    pub fn file(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    pub fn capacity(&self) -> usize {
        self.map.len() - CONTROL_BYTES
    }

    pub fn control(&self) -> &Control {
        // SAFETY: the mapping is page-aligned, long enough and lives as long as `self`, and
        // `Control` consists of atomics, which start as zeros.
        unsafe { &*self.map.as_ptr().cast() }
    }

    /// # Safety
    /// The record must be the caller's alone while the parts live: the child's between `submitted`
    /// and `completed`, and the parent's otherwise.
    pub unsafe fn parts(&self, record: Record) -> Parts<'_> {
        let Range { start, end } = record.span();
        assert!(start <= end && end <= self.capacity(), "a record lies within the mapping");
        // SAFETY: the range was just checked, and the caller vouches that nobody else uses it.
        let bytes = unsafe {
            std::slice::from_raw_parts_mut(
                self.map.as_mut_ptr().add(CONTROL_BYTES + start),
                end - start,
            )
        };
        let (request, rest) = bytes.split_at_mut(record.request_bytes.next_multiple_of(64));
        let (reply, images) = rest.split_at_mut(record.reply_bytes);
        let (before, after) = images.split_at_mut(record.image_bytes);
        Parts { reply, request, before, after }
    }

    /// Gives the pages from `start` on back to the system.
    pub fn release_from(&self, start: usize) {
        let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        let (from, length) = (CONTROL_BYTES + start, self.capacity() - start);
        // If this fails, the pages merely stay.
        let _ = rustix::fs::fallocate(&self.file, flags, from as u64, length as u64);
    }
}

impl Control {
    pub fn reply_bytes(&self) -> usize {
        REPLY_BYTES + if self.has_model.load(Relaxed) { TRACE_TEXT_BYTES } else { 0 }
    }

    pub fn record(&self, request: u64) -> Record {
        let [start, request_bytes, reply_bytes, image_bytes] =
            self.queue[request as usize % QUEUE_LENGTH].each_ref().map(|field| field.load(Relaxed));
        Record { start, request_bytes, reply_bytes, image_bytes }
    }

    pub fn set_record(&self, request: u64, record: Record) {
        let values = [record.start, record.request_bytes, record.reply_bytes, record.image_bytes];
        for (field, value) in self.queue[request as usize % QUEUE_LENGTH].iter().zip(values) {
            field.store(value, Relaxed);
        }
    }

    /// Clears what the last child left, so that the next one starts at request `next`.
    pub fn reset(&self, next: u64) {
        self.completed.store(next, SeqCst);
        self.wake_parent_at.store(0, SeqCst);
        self.child_sleeps.store(false, SeqCst);
        self.finish.store(false, SeqCst);
        self.start_micros.store(0, SeqCst);
        self.is_recovering.store(false, SeqCst);
        self.has_recovered.store(false, SeqCst);
        self.step.store(0, SeqCst);
        self.last_words.clear();
    }
}

impl LastWords {
    pub fn cause(&self) -> Option<Cause> {
        use Cause::{Exit, HostMemory, Panic, Signal, SignalFromOutside, TimedOut};
        let stored = self.cause.load(SeqCst);
        let all = [Signal, SignalFromOutside, Exit, TimedOut, HostMemory, Panic];
        all.into_iter().find(|&cause| cause as u8 == stored)
    }

    pub fn clear(&self) {
        self.text_length.store(0, SeqCst);
        self.cause.store(0, SeqCst);
    }

    pub fn text(&self) -> String {
        let stored = self.text.iter().take(self.text_length.load(SeqCst));
        String::from_utf8_lossy(&stored.map(|byte| byte.load(Relaxed)).collect::<Vec<_>>())
            .into_owned()
    }
}

/// Appends without allocating or locking, as a signal handler must.
impl io::Write for &LastWords {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let start = self.text_length.load(SeqCst);
        let pairs = self.text.iter().skip(start).zip(bytes);
        let written = pairs.map(|(place, &byte)| place.store(byte, Relaxed)).count();
        self.text_length.store(start + written, SeqCst);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Step {
    /// Never 0, which stands for idle.
    pub fn encode(self) -> u64 {
        self.request << 8 | (self.phase as u64 + 1)
    }

    pub fn decode(word: u64) -> Option<Self> {
        let phase = *Phase::ALL.get((word as u8).checked_sub(1)? as usize)?;
        Some(Self { request: word >> 8, phase })
    }
}

impl Record {
    pub fn span(self) -> Range<usize> {
        let bytes =
            self.request_bytes.next_multiple_of(64) + self.reply_bytes + 2 * self.image_bytes;
        self.start..self.start + bytes
    }
}
