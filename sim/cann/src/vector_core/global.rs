//! Global memory as a kernel reaches it, and whose bytes an access was meant for.

use std::borrow::Cow;
use std::ops::Range;
use std::ptr;

use super::core::{Access, Fault, current, fault};
use super::launch::Kernel;
use super::modules;
use super::run::Run;
use super::trace::{Extent, Space, Stray};
use crate::device::memory::Memory;
use crate::device::pages::Window;

/// Kernels copy their arguments in whole blocks, so the bytes up to this boundary count as theirs.
const ARGUMENT_ALIGNMENT: usize = 64;
/// Overruns are far more common than underruns, so the distance to a later extent weighs more.
const UNDERRUN_WEIGHT: u64 = 4;

pub struct Global<'a> {
    memory: &'a Memory,
    window: &'static Window,
    extents: Cow<'a, [Extent]>,
    /// The extent that held the last access.
    recent: usize,
    /// The room for arguments, and how much of it is the kernel's.
    arguments: Range<usize>,
    argument_bytes: usize,
}

/// Equal runs of bytes, at a steady distance.
#[derive(Clone, Copy)]
pub struct Bursts {
    pub start: *const u8,
    pub count: usize,
    pub len: usize,
    pub stride: usize,
}

impl Bursts {
    pub fn nth(self, burst: usize) -> *mut u8 {
        self.start.wrapping_add(burst.wrapping_mul(self.stride)).cast_mut()
    }

    /// From the first byte to the last. There is at least one burst.
    fn span(self) -> usize {
        (self.count - 1).saturating_mul(self.stride).saturating_add(self.len)
    }

    fn against(self, extent: Extent, address: u64, access: Access) -> Stray {
        let (span, bytes) = (self.span() as u64, (self.count * self.len) as u64);
        Stray::new(Space::Global, access, extent, address, span, bytes)
    }
}

#[unsafe(no_mangle)]
extern "C" fn vcCheckScalar(start: *const u8, len: usize, is_write: i32) {
    let access = if is_write == 0 { Access::Read } else { Access::Write };
    let (core, run, place) = (current(), Run::current(), start as usize);
    if run.machine.buffers.contains(&place) {
        core.reach(start, len, access);
    } else if len > 0 && run.global.holds(place) {
        reach(Bursts { start, count: 1, len, stride: 0 }, access);
    }
}

/// Records an access that leaves its extent, and faults if any of it is not mapped.
pub fn reach(bursts: Bursts, access: Access) {
    let run = Run::current();
    let (stray, is_mapped) = run.global.examine(bursts, access);
    if let Some(stray) = stray {
        run.record(stray);
    }
    if !is_mapped {
        fault(Fault::Unmapped);
    }
}

impl<'a> Global<'a> {
    /// Puts the kernel's arguments in `room`, which is the machine's.
    pub fn new(kernel: &'a Kernel, memory: &'a Memory, room: &Range<usize>) -> Self {
        let len = kernel.arguments.len();
        // SAFETY: a launch whose arguments do not fit is refused, and no kernel is running.
        unsafe { ptr::copy_nonoverlapping(kernel.arguments.as_ptr(), room.start as *mut u8, len) };
        let allocation = |range: Range<u64>| Extent {
            name: "allocation",
            address: range.start,
            bytes: range.end - range.start,
        };
        let extents = match &kernel.extents[..] {
            [] => memory.allocations().map(allocation).collect(),
            named => Cow::Borrowed(named),
        };
        let (arguments, argument_bytes) = (room.clone(), len.next_multiple_of(ARGUMENT_ALIGNMENT));
        Self { memory, window: kernel.window, extents, recent: 0, arguments, argument_bytes }
    }

    fn holds(&self, place: usize) -> bool {
        self.window.reserved.contains(&place) || self.arguments.contains(&place)
    }

    /// What of the access is stray, and whether all of it is mapped.
    fn examine(&mut self, bursts: Bursts, access: Access) -> (Option<Stray>, bool) {
        let (place, span) = (bursts.start as usize, bursts.span());
        if self.arguments.contains(&place) {
            let extent =
                Extent { name: "arguments", address: 0, bytes: self.argument_bytes as u64 };
            let stray = bursts.against(extent, (place - self.arguments.start) as u64, access);
            return ((stray.past > 0).then_some(stray), span <= self.arguments.end - place);
        }
        if !self.holds(place) {
            // A kernel's constants lie in global memory on a device, and here in its library.
            return (None, access == Access::Read && modules::is_loaded(place, span));
        }
        let address = self.window.address(bursts.start);
        let is_mapped = |start, len| self.memory.mapped(self.window.address(start), len).is_some();
        let is_mapped = is_mapped(bursts.start, span)
            || (0..bursts.count).all(|burst| is_mapped(bursts.nth(burst), bursts.len));
        if self.is_within_extent(address, span as u64) {
            return (None, is_mapped);
        }
        (self.owner(address).map(|extent| bursts.against(extent, address, access)), is_mapped)
    }

    fn is_within_extent(&mut self, address: u64, len: u64) -> bool {
        let holds = |extent: &Extent| {
            address >= extent.address && address.saturating_add(len) <= extent.end()
        };
        self.extents.get(self.recent).is_some_and(holds)
            || self.extents.iter().position(holds).map(|found| self.recent = found).is_some()
    }

    /// The extent that holds the address and goes on furthest, or else the nearest.
    fn owner(&self, address: u64) -> Option<Extent> {
        self.extents.iter().copied().min_by_key(|extent| {
            let distance = match extent.address.checked_sub(address) {
                Some(ahead @ 1..) => ahead.saturating_mul(UNDERRUN_WEIGHT),
                _ => (address + 1).saturating_sub(extent.end()),
            };
            (distance, u64::MAX - extent.end())
        })
    }
}
