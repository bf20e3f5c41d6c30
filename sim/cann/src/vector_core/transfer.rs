//! Copies between global memory and the buffer.

use std::{ptr, slice};

use super::core::{Access, Core, Fault, current, fault, unsupported};
use super::global::{self, Bursts};
use crate::kit::BLOCK_BYTES;

const GLOBAL_TO_BUFFER: i32 = 0;
const BUFFER_TO_GLOBAL: i32 = 1;
const BUFFER_TO_BUFFER: i32 = 2;

/// A `vcTransfer`.
#[repr(C)]
struct Transfer {
    to: *mut u8,
    from: *const u8,
    direction: i32,
    bursts: u32,
    burst_bytes: u32,
    from_gap_bytes: usize,
    to_gap_bytes: usize,
    element_bytes: u32,
    left_padding: u32,
    right_padding: u32,
}

#[unsafe(no_mangle)]
extern "C" fn vcSetPadding(bits: u64) {
    current().padding = bits;
}

#[unsafe(no_mangle)]
extern "C" fn vcTransferData(transfer: &Transfer) {
    let core = current();
    match transfer.direction {
        _ if transfer.bursts == 0 || transfer.burst_bytes == 0 => {}
        GLOBAL_TO_BUFFER => transfer.load(core),
        BUFFER_TO_GLOBAL => transfer.store(core),
        BUFFER_TO_BUFFER => transfer.move_within(core),
        direction => unsupported(&format!("copies of direction {direction}")),
    }
}

impl Transfer {
    fn load(&self, core: &mut Core) {
        let (len, element) = (self.burst_bytes as usize, (self.element_bytes as usize).clamp(1, 8));
        let left = self.left_padding as usize * element;
        let padding = left + self.right_padding as usize * element;
        let row_bytes = (len + padding).next_multiple_of(BLOCK_BYTES);
        let to = self.in_buffer(core, self.to, row_bytes, self.to_gap_bytes, Access::Write);
        let from = self.in_global(self.from, self.from_gap_bytes, Access::Read);
        let value = core.padding.to_le_bytes();
        for burst in 0..to.count {
            // SAFETY: both sides have been checked, and global memory is not the buffer.
            let (row, data) = unsafe {
                let row = slice::from_raw_parts_mut(to.nth(burst), row_bytes);
                (row, slice::from_raw_parts(from.nth(burst), len))
            };
            row[left..left + len].copy_from_slice(data);
            // Without padding, the last block is filled up with the burst's first element.
            let filler = if padding == 0 { &data[..element.min(len)] } else { &value[..element] };
            repeat(&mut row[..left], filler);
            repeat(&mut row[left + len..], filler);
        }
    }

    fn store(&self, core: &mut Core) {
        let len = self.burst_bytes as usize;
        let from = self.in_buffer(core, self.from, len, self.from_gap_bytes, Access::Read);
        let to = self.in_global(self.to, self.to_gap_bytes, Access::Write);
        for burst in 0..to.count {
            // SAFETY: both sides have been checked, and global memory is not the buffer.
            let (target, data) = unsafe {
                let target = slice::from_raw_parts_mut(to.nth(burst), len);
                (target, slice::from_raw_parts(from.nth(burst), len))
            };
            match core.atomic {
                Some(atomic) => atomic.combine(target, data),
                None => target.copy_from_slice(data),
            }
        }
    }

    fn move_within(&self, core: &mut Core) {
        let len = self.burst_bytes as usize;
        let from = self.in_buffer(core, self.from, len, self.from_gap_bytes, Access::Read);
        let to = self.in_buffer(core, self.to, len, self.to_gap_bytes, Access::Write);
        for burst in 0..to.count {
            // SAFETY: both sides have been checked.
            unsafe { ptr::copy(from.nth(burst), to.nth(burst), len) };
        }
    }

    fn in_global(&self, start: *const u8, gap: usize, access: Access) -> Bursts {
        let (count, len) = (self.bursts as usize, self.burst_bytes as usize);
        let bursts = Bursts { start, count, len, stride: len.saturating_add(gap) };
        global::reach(bursts, access);
        bursts
    }

    fn in_buffer(
        &self,
        core: &mut Core,
        start: *const u8,
        len: usize,
        gap: usize,
        access: Access,
    ) -> Bursts {
        let stride = len.next_multiple_of(BLOCK_BYTES).saturating_add(gap);
        let bursts = Bursts { start, count: self.bursts as usize, len, stride };
        for start in (0..bursts.count).map(|burst| bursts.nth(burst)) {
            if !(start as usize).is_multiple_of(BLOCK_BYTES) {
                fault(Fault::CopyMisaligned);
            }
            core.reach(start, len, access);
        }
        bursts
    }
}

fn repeat(bytes: &mut [u8], pattern: &[u8]) {
    bytes.iter_mut().zip(pattern.iter().cycle()).for_each(|(byte, value)| *byte = *value);
}
