//! Device memory. The host only ever reaches it through the runtime's copies.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;

use npufuzz_model::Overrun;

use super::acl::{Acl, Handle};
use super::call::Stop;
use super::watchdog::DEVICE_BYTES;
use crate::arena::ALIGNMENT;
use crate::poison;

const HUGE_PAGES_FIRST: i32 = 0;
const TO_DEVICE: i32 = 1;
const TO_HOST: i32 = 2;
/// Mapped behind the last guard, so that a long overrun is measured instead of faulting.
const SLACK_BYTES: usize = 1 << 20;
/// A block larger than this is not kept for smaller calls.
const KEPT_BYTES: usize = 128 << 20;
const WORKSPACE_TAIL: usize = 4096;

pub(super) struct Block {
    allocation: Handle,
    allocated: usize,
    /// The usable part starts this far in.
    skip: usize,
}

impl Block {
    pub const EMPTY: Self = Self { allocation: null_mut(), allocated: 0, skip: 0 };

    /// Exactly `bytes` long, but never empty, which the runtime refuses.
    pub fn exact(acl: &Acl, bytes: usize) -> Result<Self, Stop> {
        let (mut allocation, allocated) = (null_mut(), bytes.max(1));
        DEVICE_BYTES.fetch_add(allocated as u64, Relaxed);
        // SAFETY: the pointer is to a live handle.
        let status = unsafe { (acl.aclrtMalloc)(&mut allocation, allocated, HUGE_PAGES_FIRST) };
        if status != 0 || allocation.is_null() {
            return Err(Stop::NoMemory { bytes, status });
        }
        Ok(Self { allocation, allocated, skip: 0 })
    }

    /// Makes room for `bytes` at an aligned start. Allocating is slow, so the block is reused.
    pub fn reserve(&mut self, acl: &Acl, bytes: usize) -> Result<(), Stop> {
        let needed = bytes + ALIGNMENT + SLACK_BYTES;
        if needed > self.allocated || self.allocated > KEPT_BYTES.max(2 * needed) {
            self.free(acl);
            let rounded = if needed < KEPT_BYTES / 8 { needed.next_power_of_two() } else { needed };
            *self = Self::exact(acl, rounded)?;
            self.skip = (self.allocation as usize).wrapping_neg() % ALIGNMENT;
        }
        Ok(())
    }

    pub fn free(&mut self, acl: &Acl) {
        let Self { allocation, allocated, .. } = std::mem::replace(self, Self::EMPTY);
        if !allocation.is_null() {
            // SAFETY: the block came from `aclrtMalloc`, and no task is running.
            unsafe { (acl.aclrtFree)(allocation) };
            DEVICE_BYTES.fetch_sub(allocated as u64, Relaxed);
        }
    }

    /// The address of `bytes` bytes at `position`, which must lie within the block.
    pub fn address(&self, position: usize, bytes: usize) -> Handle {
        assert!(self.skip + position + bytes <= self.allocated, "a range lies within its block");
        self.allocation.wrapping_byte_add(self.skip + position)
    }

    pub fn write(&self, acl: &Acl, position: usize, bytes: &[u8]) -> Result<(), Stop> {
        if bytes.is_empty() {
            return Ok(());
        }
        let (target, length) = (self.address(position, bytes.len()), bytes.len());
        // SAFETY: both ranges are `length` long, and the host's is only read.
        Stop::check(unsafe {
            (acl.aclrtMemcpy)(target, length, bytes.as_ptr().cast(), length, TO_DEVICE)
        })
    }

    pub fn read(&self, acl: &Acl, position: usize, bytes: &mut [u8]) -> Result<(), Stop> {
        if bytes.is_empty() {
            return Ok(());
        }
        let (source, length) = (self.address(position, bytes.len()), bytes.len());
        // SAFETY: both ranges are `length` long, and the host's is borrowed mutably.
        Stop::check(unsafe {
            (acl.aclrtMemcpy)(bytes.as_mut_ptr().cast(), length, source, length, TO_HOST)
        })
    }

    fn set(&self, acl: &Acl, position: usize, bytes: usize, value: u8) -> Result<(), Stop> {
        if let Some(memset) = acl.aclrtMemset {
            // SAFETY: the range lies within a block from `aclrtMalloc`.
            return Stop::check(unsafe {
                memset(self.address(position, bytes), bytes, value.into(), bytes)
            });
        }
        let chunk = vec![value; bytes.min(1 << 20)];
        (0..bytes).step_by(1 << 20).try_for_each(|done| {
            self.write(acl, position + done, &chunk[..chunk.len().min(bytes - done)])
        })
    }
}

/// Exactly as long as the first phase asked, between two guards. Only those are copied.
pub(super) struct Workspace {
    block: Block,
    bytes: usize,
    /// Both guards as they were written; empty for a workspace that has none.
    guards: Vec<u8>,
}

impl Workspace {
    pub const EMPTY: Self = Self { block: Block::EMPTY, bytes: 0, guards: Vec::new() };

    /// For a sanitizer, which knows the bounds of allocations.
    pub fn prepare_bare(&mut self, acl: &Acl, bytes: usize) -> Result<Handle, Stop> {
        self.block.free(acl);
        if bytes > 0 {
            self.block = Block::exact(acl, bytes)?;
        }
        Ok(self.block.allocation)
    }

    pub fn prepare(
        &mut self,
        acl: &Acl,
        bytes: usize,
        poison: u8,
        fill: bool,
    ) -> Result<Handle, Stop> {
        self.bytes = bytes;
        self.guards.clear();
        if bytes == 0 {
            return Ok(null_mut());
        }
        self.block.reserve(acl, ALIGNMENT + bytes + WORKSPACE_TAIL)?;
        self.guards.resize(ALIGNMENT + WORKSPACE_TAIL, 0);
        let (front, tail) = self.guards.split_at_mut(ALIGNMENT);
        for (guard, position) in [(front, 0), (tail, ALIGNMENT + bytes)] {
            poison::fill(guard, position, poison);
            self.block.write(acl, position, guard)?;
        }
        if fill {
            self.block.set(acl, ALIGNMENT, bytes, poison::uniform(poison))?;
        }
        Ok(self.block.address(ALIGNMENT, bytes))
    }

    pub fn overrun(&self, acl: &Acl) -> Result<Option<Overrun>, Stop> {
        let Some((front, tail)) = self.guards.split_at_checked(ALIGNMENT) else { return Ok(None) };
        let (mut overrun, mut found) = (None, [0; WORKSPACE_TAIL]);
        for (guard, position) in [(front, 0), (tail, ALIGNMENT + self.bytes)] {
            let found = &mut found[..guard.len()];
            self.block.read(acl, position, found)?;
            poison::note_changes(
                &mut overrun,
                (guard, found),
                position as i64 - ALIGNMENT as i64,
                self.bytes,
            );
        }
        Ok(overrun)
    }

    pub fn free(&mut self, acl: &Acl) {
        self.block.free(acl);
    }
}
