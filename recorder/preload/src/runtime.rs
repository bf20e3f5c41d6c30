//! The runtime: its waits and errors as the program meets them, and the few functions that the
//! library calls itself.

use std::cell::Cell;
use std::mem::transmute;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::linking::{Frame, Hook};
use crate::state::{self, State};
use crate::wire::{ALL_STREAMS, Event};

const DEVICE_TO_HOST: i32 = 2;
const OPTION_DETERMINISTIC: u32 = 0;
const FUNCTION_NAMES: [&str; 5] = [
    "aclrtSynchronizeStream",
    "aclrtMemcpy",
    "aclrtMemcpyAsync",
    "aclrtMallocHost",
    "aclrtFreeHost",
];

static FUNCTIONS: [AtomicUsize; 5] = [const { AtomicUsize::new(0) }; 5];

thread_local! {
    static CURRENT_DEVICE: Cell<u32> = const { Cell::new(0) };
}

#[derive(Default)]
pub struct Device {
    pub is_deterministic: bool,
    /// The runtime has reported a device error, and no wait has succeeded since.
    pub has_failed: bool,
    /// A stream and the error that the library's own wait took from it, for the program's next.
    pub owed_error: Option<(u64, i32)>,
    /// Graphs under capture. A wait would spoil them, and a copy become part of them.
    captures: u32,
}

impl Device {
    pub fn is_capturing(&self) -> bool {
        self.captures > 0
    }

    pub fn may_be_read(&self) -> bool {
        !self.has_failed && !self.is_capturing()
    }
}

/// The real addresses of [`FUNCTION_NAMES`], each from the first library that has it.
#[derive(Default)]
pub struct Functions([Option<usize>; 5]);

impl Functions {
    pub fn offer(&mut self, name: &str, address: usize) {
        if let Some(position) = FUNCTION_NAMES.iter().position(|known| *known == name) {
            self.0[position].get_or_insert(address);
        }
    }

    pub fn publish(self) {
        FUNCTIONS.iter().zip(self.0).for_each(|(it, found)| it.store(found.unwrap_or(0), Relaxed));
    }
}

/// Calls the function at this position in [`FUNCTION_NAMES`], if the installation has it.
macro_rules! call {
    ($position:literal, $($argument:expr => $kind:ty),*) => {{
        type Function = Option<unsafe extern "C-unwind" fn($($kind),*) -> i32>;
        let address = FUNCTIONS[$position].load(Relaxed);
        // SAFETY: the types are those of the vendor's header, and host buffers have the size given.
        unsafe { transmute::<usize, Function>(address).map(|function| function($($argument),*)) }
    }};
}

pub fn synchronise(stream: u64) -> i32 {
    call!(0, stream => u64).unwrap_or(0)
}

/// Does not wait for any stream.
pub fn read(address: u64, length: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length).ok()?;
    bytes.resize(length, 0);
    let to = bytes.as_mut_ptr();
    let status = call!(1, to => *mut u8, length => usize, address => u64, length => usize, DEVICE_TO_HOST => i32);
    (status == Some(0)).then_some(bytes)
}

pub fn can_read_on_stream() -> bool {
    FUNCTIONS[2..].iter().all(|function| function.load(Relaxed) != 0)
}

/// `to` is pinned, so this only queues the copy.
pub fn read_on_stream(to: u64, address: u64, length: usize, stream: u64) {
    call!(2, to => u64, length => usize, address => u64, length => usize, DEVICE_TO_HOST => i32, stream => u64);
}

pub fn allocate_pinned(length: usize) -> Option<u64> {
    let mut start = 0;
    (call!(3, &raw mut start => *mut u64, length => usize) == Some(0)).then_some(start)
}

pub fn free_pinned(start: u64) {
    call!(4, start => u64);
}

pub fn current_device() -> u32 {
    CURRENT_DEVICE.get()
}

/// Whether the status of a launch or a copy tells of an earlier fault, not of its own arguments.
pub fn is_device_error(status: i32) -> bool {
    matches!(status, 361_001 | 507_000..=507_999)
}

impl State {
    /// A wait that began at `order` has ended with this status.
    pub fn waited(&mut self, stream: u64, order: u64, status: i32) {
        if status != 0 {
            return self.fail(status);
        }
        self.device.has_failed = false;
        self.memory.settle(&mut self.journal, stream, order);
        if self.journal.is_open() {
            self.journal.write(Event::Synchronised { stream, order });
        }
    }

    pub fn fail(&mut self, status: i32) {
        self.memory.read_backs.collect(&mut self.journal);
        if !std::mem::replace(&mut self.device.has_failed, true) {
            self.journal.write(Event::Failed { status });
        }
    }

    /// The runtime may report an error only once, and the program must not miss it.
    fn with_owed_error(&mut self, stream: u64, status: i32) -> i32 {
        let owed = self.device.owed_error.take_if(|owed| [owed.0, ALL_STREAMS].contains(&stream));
        owed.filter(|_| status == 0).map_or(status, |owed| owed.1)
    }
}

pub fn wait_for_stream(hook: &Hook, frame: &Frame) -> u64 {
    let [stream] = frame.words();
    wait(hook, frame, stream)
}

pub fn wait_for_device(hook: &Hook, frame: &Frame) -> u64 {
    wait(hook, frame, ALL_STREAMS)
}

fn wait(hook: &Hook, frame: &Frame, stream: u64) -> u64 {
    let order = state::lock().next_number();
    let status = hook.call(frame) as i32;
    let mut state = state::lock();
    let status = state.with_owed_error(stream, status);
    state.waited(stream, order, status);
    status as u64
}

/// It is not known which launches an event follows, so success settles none.
pub fn wait_for_event(hook: &Hook, frame: &Frame) -> u64 {
    let status = hook.call(frame) as i32;
    let state = &mut *state::lock();
    let status = state.with_owed_error(ALL_STREAMS, status);
    state.memory.read_backs.collect(&mut state.journal);
    if is_device_error(status) {
        state.fail(status);
    }
    status as u64
}

pub fn set_device(hook: &Hook, frame: &Frame) -> u64 {
    let ([device], result) = (frame.words(), hook.call(frame));
    if result as i32 == 0 {
        CURRENT_DEVICE.set(device as u32);
    }
    result
}

pub fn reset(hook: &Hook, frame: &Frame) -> u64 {
    {
        let state = &mut *state::lock();
        state.memory.release(&mut state.journal);
        (state.device.has_failed, state.device.owed_error) = (false, None);
    }
    hook.call(frame)
}

pub fn set_option(hook: &Hook, frame: &Frame) -> u64 {
    let ([option, value], result) = (frame.words(), hook.call(frame));
    if result as i32 == 0 && option as u32 == OPTION_DETERMINISTIC {
        state::lock().device.is_deterministic = value != 0;
    }
    result
}

pub fn begin_capture(hook: &Hook, frame: &Frame) -> u64 {
    state::lock().device.captures += 1;
    let result = hook.call(frame);
    if result as i32 != 0 {
        state::lock().device.captures -= 1;
    }
    result
}

pub fn end_capture(hook: &Hook, frame: &Frame) -> u64 {
    let result = hook.call(frame);
    let device = &mut state::lock().device;
    device.captures = device.captures.saturating_sub(1);
    result
}
