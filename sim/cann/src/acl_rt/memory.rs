//! Allocating, copying and filling memory.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ptr;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::{null_argument, put};
use crate::device::fault::{Fault, KernelName};
use crate::device::handle::Handle;
use crate::device::memory::{ADDRESSES, CAPACITY, Memory};
use crate::device::queue::{Device, Hardware, Task, wait_until};
use crate::device::status::*;
use crate::device::{Stream, current_device, device_of, lock, process, soc};

/// The host memory that `aclrtMallocHost` gave out, by address.
static PINNED: Mutex<BTreeMap<u64, Layout>> = Mutex::new(BTreeMap::new());

#[unsafe(no_mangle)]
extern "C" fn aclrtMalloc(address: Option<&mut u64>, size: usize, policy: i32) -> i32 {
    code(|| put(address, allocate(size, soc().allocation_padding, policy)?))
}

#[unsafe(no_mangle)]
extern "C" fn aclrtMallocAlign32(address: Option<&mut u64>, size: usize, policy: i32) -> i32 {
    code(|| put(address, allocate(size, 0, policy)?))
}

#[unsafe(no_mangle)]
extern "C" fn aclrtFree(address: u64) -> i32 {
    code(|| current_device()?.hardware.memory.free(address).ok_or_else(|| not_allocated(address)))
}

#[unsafe(no_mangle)]
extern "C" fn aclrtMallocHost(address: Option<&mut *mut u8>, size: usize) -> i32 {
    code(|| {
        check_size(size)?;
        let layout = Layout::from_size_align(size, 64).map_err(|_| out_of_memory(size))?;
        // SAFETY: the size is not zero.
        let start = unsafe { alloc::alloc(layout) };
        if start.is_null() {
            return Err(out_of_memory(size));
        }
        lock(&PINNED).insert(start as u64, layout);
        put(address, start)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aclrtFreeHost(start: *mut u8) -> i32 {
    let Some(layout) = lock(&PINNED).remove(&(start as u64)) else {
        return not_allocated(start as u64);
    };
    // SAFETY: `aclrtMallocHost` allocated it with this layout.
    unsafe { alloc::dealloc(start, layout) };
    0
}

#[unsafe(no_mangle)]
extern "C" fn aclrtGetMemInfo(
    _kind: i32,
    free: Option<&mut usize>,
    total: Option<&mut usize>,
) -> i32 {
    code(|| {
        put(free, CAPACITY - current_device()?.hardware.memory.used()).and(put(total, CAPACITY))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aclrtMemcpy(to: u64, room: usize, from: u64, len: usize, kind: i32) -> i32 {
    code(|| Transfer::copy(to, room, from, len, kind)?.run_now(&*current_device()?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aclrtMemcpyAsync(
    to: u64,
    room: usize,
    from: u64,
    len: usize,
    kind: i32,
    stream: Option<&Handle<Stream>>,
) -> i32 {
    code(|| Transfer::copy(to, room, from, len, kind)?.enqueue(&mut *device_of(stream)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aclrtMemset(to: u64, room: usize, value: i32, len: usize) -> i32 {
    code(|| Transfer::fill(to, room, value, len)?.run_now(&*current_device()?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aclrtMemsetAsync(
    to: u64,
    room: usize,
    value: i32,
    len: usize,
    stream: Option<&Handle<Stream>>,
) -> i32 {
    code(|| Transfer::fill(to, room, value, len)?.enqueue(&mut *device_of(stream)?))
}

fn allocate(size: usize, padding: usize, policy: i32) -> Status<u64> {
    check_size(size)?;
    if !(0..=7).contains(&policy) {
        return Err(error!(RT_PARAM_INVALID, "malloc policy {policy} is unknown"));
    }
    let padded = size.min(CAPACITY + 1).next_multiple_of(32) + padding;
    current_device()?.hardware.memory.allocate(padded).ok_or_else(|| out_of_memory(size))
}

/// A copy or a fill.
#[derive(Clone, Copy)]
struct Transfer {
    to: u64,
    source: Source,
    len: usize,
}

#[derive(Clone, Copy)]
enum Source {
    Address(u64),
    Byte(u8),
}

impl Transfer {
    fn copy(to: u64, room: usize, from: u64, len: usize, kind: i32) -> Status<Self> {
        let on_device = (ADDRESSES.contains(&from), ADDRESSES.contains(&to));
        let fits_kind = match kind {
            0 => on_device == (false, false),
            1 | 5 => on_device == (false, true),
            2 => on_device == (true, false),
            3 | 6 | 7 => on_device == (true, true),
            _ => kind == 4,
        };
        if len > 0 && (!fits_kind || from == 0) {
            return Err(error!(RT_PARAM_INVALID, "the addresses do not fit memcpy kind {kind}"));
        }
        Self { to, source: Source::Address(from), len }.within(room)
    }

    fn fill(to: u64, room: usize, value: i32, len: usize) -> Status<Self> {
        if len > 0 && is_pageable(to) {
            return Err(not_allocated(to));
        }
        Self { to, source: Source::Byte(value as u8), len }.within(room)
    }

    fn within(self, room: usize) -> Status<Self> {
        match self {
            Self { to: 0, len: 1.., .. } => Err(null_argument()),
            Self { len, .. } if len > room => {
                Err(error!(RT_PARAM_INVALID, "count {len} is greater than destMax {room}"))
            }
            _ => Ok(self),
        }
    }

    /// Does not wait for the queue.
    fn run_now(self, device: &Device) -> Status {
        device.check_health()?;
        let delay = self.delay();
        let end = (!delay.is_zero()).then(|| Instant::now() + delay);
        self.run(&device.hardware.memory)?;
        end.map_or(Ok(()), |end| wait_until(end, None))
    }

    /// Blocks unless the host's side is pinned.
    fn enqueue(self, device: &mut Device) -> Status {
        device.check_health()?;
        let from = match self.source {
            Source::Address(from) => from,
            Source::Byte(_) => self.to,
        };
        if is_pageable(self.to) || is_pageable(from) {
            device.synchronise(None)?;
            return self.run_now(device);
        }
        self.reach(self.to, &device.hardware.memory)?;
        self.reach(from, &device.hardware.memory)?;
        let work = Box::new(move |hardware: &mut Hardware| {
            self.run(&hardware.memory).map(|()| Duration::ZERO).map_err(|_| Fault::Unmapped.into())
        });
        let kernel = KernelName { operator: "MemcpyAsync", tiling_key: 0 };
        device.enqueue(Task { kernel, work }, self.delay());
        Ok(())
    }

    fn run(self, memory: &Memory) -> Status {
        if self.len == 0 {
            return Ok(());
        }
        let to = self.reach(self.to, memory)?;
        // SAFETY: `reach` checks device and pinned ranges; the caller vouches for other host memory.
        unsafe {
            match self.source {
                Source::Address(from) => ptr::copy(self.reach(from, memory)?, to, self.len),
                Source::Byte(byte) => ptr::write_bytes(to, byte, self.len),
            }
        }
        Ok(())
    }

    fn reach(self, address: u64, memory: &Memory) -> Status<*mut u8> {
        let len = self.len;
        let start = if ADDRESSES.contains(&address) {
            memory.allocated(address, len)
        } else {
            pinned_room(address).is_none_or(|room| len <= room).then_some(address as *mut u8)
        };
        start.ok_or_else(|| {
            error!(RT_PARAM_INVALID, "{len} bytes at {address:#x} are not within one allocation")
        })
    }

    /// Only bytes that cross between host and device take time.
    fn delay(self) -> Duration {
        let crosses = matches!(self.source, Source::Address(from)
            if ADDRESSES.contains(&from) != ADDRESSES.contains(&self.to));
        let bytes = if crosses { self.len as f64 } else { 0.0 };
        Duration::from_nanos((bytes * process().settings.copy_ns_per_byte) as u64)
    }
}

fn is_pageable(address: u64) -> bool {
    !ADDRESSES.contains(&address) && pinned_room(address).is_none()
}

/// The bytes from `address` to the end of the pinned allocation that holds it.
fn pinned_room(address: u64) -> Option<usize> {
    let pinned = lock(&PINNED);
    let (start, layout) = pinned.range(..=address).next_back()?;
    layout.size().checked_sub((address - start) as usize).filter(|&room| room > 0)
}

fn check_size(size: usize) -> Status {
    if size == 0 { Err(error!(INVALID_PARAM, "size must be greater than zero")) } else { Ok(()) }
}

fn out_of_memory(size: usize) -> i32 {
    error!(OUT_OF_MEMORY, "Failed to allocate {size} bytes of memory.")
}

fn not_allocated(address: u64) -> i32 {
    error!(RT_PARAM_INVALID, "{address:#x} is not memory that the runtime allocated")
}
