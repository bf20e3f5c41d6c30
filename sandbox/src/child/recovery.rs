//! Going on after a harmless crash of a first phase, which saves opening the device anew.
//!
//! A null pointer or a division by zero overwrites nothing. The thread ends where it stands, and
//! another takes over, since CANN keeps a call's state by thread. The crash may have left a lock
//! held, so the operator's known-good call must pass first; if it does not, the process dies as it
//! would have.

use std::ffi::c_int;
use std::io;
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};

use npufuzz_model::Ending;

use super::call::Caller;
use super::{SHARED, complete, crash, serve, thread};
use crate::protocol::{Crash, MESSAGE_BYTES, Reply, Setup};

/// Nothing is mapped below this, so an access there went through a null pointer.
const NULL_BYTES: usize = 1 << 16;
const UNMAPPED: c_int = 1;
/// Each leaves a stack and an executor behind.
const MAX_RECOVERIES: u32 = 512;

/// Set for the time of a first phase whose operator has a known-good call.
pub(super) static IS_POSSIBLE: AtomicBool = AtomicBool::new(false);
static CALLER: AtomicPtr<Caller> = AtomicPtr::new(std::ptr::null_mut());
static RECOVERIES: AtomicU32 = AtomicU32::new(0);

/// Puts the caller where a later thread finds it.
pub(super) fn keep(caller: Caller) -> &'static mut Caller {
    let caller = Box::into_raw(Box::new(caller));
    CALLER.store(caller, SeqCst);
    // SAFETY: the box is never freed, and no other thread uses it while this one lives.
    unsafe { &mut *caller }
}

/// For a signal's handler, once it has recorded the crash. It returns if the process must die.
pub(super) fn attempt(signal: c_int, info: &libc::siginfo_t) {
    // SAFETY: the kernel names an address with these codes of `SIGSEGV`.
    let is_null = || info.si_code == UNMAPPED && unsafe { info.si_addr() as usize } < NULL_BYTES;
    let is_harmless = signal == libc::SIGFPE || signal == libc::SIGSEGV && is_null();
    if is_harmless
        && thread::is_calling()
        && IS_POSSIBLE.swap(false, Relaxed)
        && RECOVERIES.fetch_add(1, Relaxed) < MAX_RECOVERIES
        && let Some(shared) = SHARED.get()
    {
        shared.control().is_recovering.store(true, SeqCst);
        // If the crash left the allocator locked, this blocks until the watchdog ends the process.
        if thread::spawn(take_over).is_ok() {
            // SAFETY: this ends the thread alone, and runs none of its destructors.
            unsafe { libc::syscall(libc::SYS_exit, 0) };
        }
    }
}

fn take_over(socket: &UnixStream, _: &'static Setup) -> io::Result<()> {
    let Some(shared) = SHARED.get() else { return Ok(()) };
    let control = shared.control();
    crash::prepare_thread();
    // SAFETY: the thread that had it stopped inside the vendor's code, and never goes on.
    let caller = unsafe { &mut *CALLER.load(SeqCst) };
    let words = &control.last_words;
    let mut frames = words.text();
    frames.truncate(frames.floor_char_boundary(MESSAGE_BYTES));
    let crash = Crash { signal: words.detail.load(SeqCst), frames };
    if !caller.recover() {
        return Ok(());
    }
    control.has_recovered.store(true, SeqCst);
    control.step.store(0, SeqCst);
    words.clear();
    control.is_recovering.store(false, SeqCst);
    // SAFETY: the record is that of the crashed call, which is not completed.
    let parts = unsafe { shared.parts(control.record(control.completed.load(SeqCst))) };
    let reply = Reply { crash: Some(crash), ..Reply::new(Ending::Accepted) };
    complete(socket, control, &reply, parts.reply)?;
    serve(socket, shared, caller)
}
