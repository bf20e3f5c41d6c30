//! Records why the process dies and where. The heap may be corrupt and the stack exhausted by
//! then, so this allocates nothing and runs on a stack of its own.

use std::ffi::{CStr, c_int, c_void};
use std::io::Write;
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use super::{SHARED, recovery, watchdog};
use crate::death::CRASH_SIGNALS;
use crate::shared::Cause;

/// Sent by the watchdog to make the calling thread record its frames.
pub(super) const TRACE_SIGNAL: c_int = libc::SIGUSR2;
const HANDLER_STACK_BYTES: usize = 256 << 10;
const MAX_FRAMES: usize = 64;

static EXIT_EXPECTED: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    fn _Unwind_Backtrace(
        visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        state: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, exact: *mut c_int) -> usize;
}

/// Must run on the calling thread.
pub(super) fn install() {
    std::panic::set_hook(Box::new(|panic| {
        if let Some(shared) = SHARED.get().filter(|_| claim(Cause::Panic, 0)) {
            let _ = write!(&shared.control().last_words, "{panic}");
        }
        leave(1)
    }));
    prepare_thread();
    // SAFETY: all zeros are a valid `sigaction`, and the handlers have the types that `SA_SIGINFO`
    // and `on_exit` ask for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_signal as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        // With all signals blocked, a fault inside the handler ends the process at once.
        libc::sigfillset(&mut action.sa_mask);
        for signal in CRASH_SIGNALS.map(|(signal, _)| signal).into_iter().chain([TRACE_SIGNAL]) {
            libc::sigaction(signal, &action, null_mut());
        }
        // A library's handler that exits would make a kill from outside look like its own doing.
        for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGQUIT] {
            libc::signal(signal, libc::SIG_DFL);
        }
        on_exit(on_library_exit, null_mut());
    }
}

/// Gives the thread a stack for the handler. One that a handler has started has all signals blocked.
pub(super) fn prepare_thread() {
    let stack = Box::leak(Box::<[u8]>::new_uninit_slice(HANDLER_STACK_BYTES));
    let stack =
        libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: stack.len() };
    let mut none = MaybeUninit::uninit();
    // SAFETY: the stack is never freed, and the set is initialised before it is read.
    unsafe {
        libc::sigaltstack(&stack, null_mut());
        libc::sigemptyset(none.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, none.as_ptr(), null_mut());
    }
}

pub(super) fn expect_exit() {
    EXIT_EXPECTED.store(true, SeqCst);
}

/// Records the cause of death, unless there is one already.
pub(super) fn claim(cause: Cause, detail: i32) -> bool {
    let Some(control) = SHARED.get().map(|shared| shared.control()) else { return false };
    let words = &control.last_words;
    let step = control.step.load(SeqCst);
    let first = words.cause.compare_exchange(0, cause as u8, SeqCst, SeqCst).is_ok();
    if first {
        words.step.store(step, SeqCst);
        words.detail.store(detail, SeqCst);
    }
    first
}

/// Exits without running the library's destructors, which may block for a minute.
pub(super) fn leave(status: c_int) -> ! {
    // SAFETY: `_exit` has no precondition, and is allowed in a signal handler.
    unsafe { libc::_exit(status) }
}

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`, which names a sender if its code is not positive.
    let (info, from_outside) =
        unsafe { (&*info, (*info).si_code <= 0 && (*info).si_pid() != libc::getpid()) };
    let is_recovering = || SHARED.get().is_some_and(|it| it.control().is_recovering.load(SeqCst));
    if from_outside {
        claim(Cause::SignalFromOutside, signal);
    } else if signal == TRACE_SIGNAL || claim(Cause::Signal, signal) {
        record_frames();
        recovery::attempt(signal, info);
    } else if !is_recovering() {
        // Another thread is recording its own crash.
        watchdog::await_end();
    }
    leave(128 + signal)
}

extern "C" fn on_library_exit(status: c_int, _: *mut c_void) {
    if !EXIT_EXPECTED.load(SeqCst) {
        if claim(Cause::Exit, status) {
            record_frames();
        }
        leave(status)
    }
}

/// Frames are stored one by one, so that those before a smashed one survive.
fn record_frames() {
    extern "C" fn visit(context: *mut c_void, count: *mut c_void) -> c_int {
        let mut exact = 0;
        // SAFETY: the unwinder passes its context, and the counter of `record_frames`.
        let (address, count) =
            unsafe { (_Unwind_GetIPInfo(context, &mut exact), &mut *count.cast::<usize>()) };
        // A return address may already belong to the next function.
        record_frame(address.wrapping_sub(usize::from(exact == 0)));
        *count += 1;
        c_int::from(*count >= MAX_FRAMES)
    }
    let mut count = 0usize;
    // SAFETY: `visit` is the only user of the counter, which outlives the walk.
    unsafe { _Unwind_Backtrace(visit, (&raw mut count).cast()) };
}

fn record_frame(address: usize) {
    let own_base = module_of(record_frame as *const () as usize).map(|(base, _)| base);
    if let Some((base, path)) = module_of(address).filter(|(base, _)| Some(*base) != own_base)
        && let Some(shared) = SHARED.get()
    {
        let mut words = &shared.control().last_words;
        // Frames that do not fit are left out.
        let _ = writeln!(words, "{} {}", address - base, path.to_str().unwrap_or_default());
    }
}

/// The base address and the file of the loaded object that holds `address`.
pub(super) fn module_of(address: usize) -> Option<(usize, &'static CStr)> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` takes any address and fills `info` if it returns non-zero. The name lives
    // as long as the library, and none is ever unloaded.
    unsafe {
        let info = (libc::dladdr(address as *const c_void, info.as_mut_ptr()) != 0)
            .then(|| info.assume_init())?;
        (!info.dli_fname.is_null())
            .then(|| (info.dli_fbase as usize, CStr::from_ptr(info.dli_fname)))
    }
}
