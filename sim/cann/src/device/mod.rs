//! The simulated machine, which `libacl_rt.so` owns and the other libraries reach through it.

#[macro_use]
pub mod status;
mod core_record;
pub mod fault;
pub mod handle;
pub mod memory;
pub mod pages;
pub mod queue;
pub mod settings;
pub mod time_out;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ffi::CString;
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::catalog::Bug;
use handle::Handle;
use queue::Device;
use settings::{Settings, Soc};
use status::{CONTEXT_NULL, STREAM_CONTEXT, Status};
use time_out::TimeOut;

/// What all threads share.
pub struct Process {
    pub settings: Settings,
    /// Why the environment could not be read; `aclInit` fails with it.
    pub misconfigured: Option<String>,
    pub initialised: AtomicBool,
    /// The devices that have been opened, and the operators that have been loaded, if that takes time.
    pub opened: Mutex<BTreeSet<i32>>,
    pub loaded: Mutex<BTreeSet<String>>,
    pub deterministic: AtomicBool,
    /// The mode at the first call of an operator, which releases before 9.1 keep.
    pub first_deterministic: OnceLock<bool>,
    pub time_out: Mutex<TimeOut>,
    pub devices: Vec<Mutex<Device>>,
}

/// What belongs to one thread.
#[derive(Default)]
pub struct Thread {
    pub device: Cell<Option<usize>>,
    /// Error text, which piles up until it is read.
    pub errors: RefCell<String>,
    pub last_read: RefCell<CString>,
}

pub struct Stream {
    pub device: usize,
    pub has_failure_mode: AtomicBool,
}

unsafe extern "Rust" {
    safe fn rt_sim_process() -> &'static Process;
    safe fn rt_sim_thread() -> *const Thread;
}

pub fn process() -> &'static Process {
    rt_sim_process()
}

/// The caller's state. `Thread` is not `Sync`, so the reference cannot outlive its thread.
pub fn thread() -> &'static Thread {
    // SAFETY: the pointer is to the calling thread's own state, which is never dropped.
    unsafe { &*rt_sim_thread() }
}

pub fn soc() -> &'static Soc {
    process().settings.soc
}

impl Bug {
    pub fn is_on(self) -> bool {
        process().settings.bugs.contains(self)
    }
}

impl crate::catalog::LaterBug {
    pub(crate) fn is_on(self) -> bool {
        process().settings.bugs.contains_later(self)
    }
}

/// A panic aborts, so no lock is ever poisoned.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The index of the device that the calling thread has set.
pub fn context() -> Status<usize> {
    let open = thread().device.get().filter(|&id| lock(&process().devices[id]).users > 0);
    open.ok_or_else(|| error!(CONTEXT_NULL, "the calling thread has no context: set a device"))
}

pub fn current_device() -> Status<MutexGuard<'static, Device>> {
    Ok(lock(&process().devices[context()?]))
}

/// The device behind a stream, which must be the calling thread's. Null is its default stream.
pub fn device_of(stream: Option<&Handle<Stream>>) -> Status<MutexGuard<'static, Device>> {
    let id = context()?;
    if stream.is_some_and(|stream| stream.device != id) {
        return Err(error!(STREAM_CONTEXT, "the stream is not in the current context"));
    }
    Ok(lock(&process().devices[id]))
}
