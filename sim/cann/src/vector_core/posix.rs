//! The C library's signals and timers, as glibc lays them out on x86-64 and AArch64.

use std::cell::UnsafeCell;
use std::mem;
use std::ops::Range;
use std::time::{Duration, Instant};

pub const SIGILL: i32 = 4;
pub const SIGTRAP: i32 = 5;
pub const SIGBUS: i32 = 7;
pub const SIGFPE: i32 = 8;
pub const SIGSEGV: i32 = 11;
pub const SIG_UNBLOCK: i32 = 1;
pub const SIG_SETMASK: i32 = 2;
pub const CLOCK_MONOTONIC: i32 = 1;

const SA_SIGINFO: i32 = 4;
const SA_ONSTACK: i32 = 0x0800_0000;
const SA_RESTART: i32 = 0x1000_0000;
const SIG_IGN: usize = 1;
const SI_TIMER: i32 = -2;
const SIGEV_THREAD_ID: i32 = 4;
const IS_X86: bool = cfg!(target_arch = "x86_64");
const SYS_GETTID: i64 = if IS_X86 { 186 } else { 178 };

unsafe extern "C" {
    pub fn sigaction(signal: i32, action: *const Action, previous: *mut Action) -> i32;
    pub fn sigaltstack(stack: &SignalStack, previous: Option<&mut SignalStack>) -> i32;
    pub fn pthread_sigmask(how: i32, set: &SignalSet, previous: Option<&mut SignalSet>) -> i32;
    pub safe fn pthread_self() -> usize;
    pub fn raise(signal: i32) -> i32;
    pub fn timer_create(clock: i32, event: &Event, timer: &mut usize) -> i32;
    pub fn timer_settime(timer: usize, flags: i32, new: &Times, old: Option<&mut Times>) -> i32;
    pub fn timer_delete(timer: usize) -> i32;
    fn syscall(number: i64, ...) -> i64;
}

pub type Handler = extern "C" fn(i32, &Info, *mut Context);

/// A `sigset_t`. All signals fit in its first word.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SignalSet(u64, [u64; 15]);

impl SignalSet {
    pub const ALL: Self = Self(u64::MAX, [0; _]);

    pub fn of(signals: impl IntoIterator<Item = i32>) -> Self {
        Self(signals.into_iter().fold(0, |bits, signal| bits | 1 << (signal - 1)), [0; _])
    }

    pub fn has(&self, signal: i32) -> bool {
        self.0 & Self::of([signal]).0 != 0
    }

    pub fn without(&self, signal: i32) -> Self {
        Self(self.0 & !Self::of([signal]).0, self.1)
    }
}

/// A `struct sigaction`.
#[repr(C)]
pub struct Action {
    handler: usize,
    mask: SignalSet,
    flags: i32,
    restorer: usize,
}

impl Action {
    /// The handler runs on the signal stack, with all signals blocked.
    pub fn calling(handler: Handler) -> Self {
        let flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
        Self { handler: handler as usize, mask: SignalSet::ALL, flags, restorer: 0 }
    }

    pub fn handler(&self) -> Option<Handler> {
        // SAFETY: any greater value is a handler, and one that takes fewer arguments ignores them.
        (self.handler > SIG_IGN).then(|| unsafe { mem::transmute::<usize, Handler>(self.handler) })
    }
}

/// An action that a handler can read.
pub struct SharedAction(UnsafeCell<Action>);

// SAFETY: the action is reached only through a raw pointer, whose users order their accesses.
unsafe impl Sync for SharedAction {}

impl SharedAction {
    pub const fn new() -> Self {
        Self(UnsafeCell::new(Action { handler: 0, mask: SignalSet::ALL, flags: 0, restorer: 0 }))
    }

    pub fn get(&self) -> *mut Action {
        self.0.get()
    }
}

/// The start of a `siginfo_t`.
#[repr(C)]
pub struct Info {
    signal: i32,
    errno: i32,
    code: i32,
    pub address: usize,
}

impl Info {
    /// Whether an instruction caused the signal, and no process sent it.
    pub fn is_fault(&self) -> bool {
        self.code > 0
    }

    pub fn is_from_timer(&self) -> bool {
        self.code == SI_TIMER
    }
}

/// The start of a `ucontext_t`.
#[repr(C)]
pub struct Context {
    before: [usize; if IS_X86 { 21 } else { 55 }],
    pub program_counter: usize,
}

/// A `stack_t`.
#[repr(C)]
pub struct SignalStack {
    start: usize,
    flags: i32,
    len: usize,
}

impl SignalStack {
    pub fn over(range: &Range<usize>) -> Self {
        Self { start: range.start, flags: 0, len: range.len() }
    }
}

/// A `struct sigevent`.
#[repr(C)]
pub struct Event {
    value: usize,
    signal: i32,
    kind: i32,
    thread: i32,
    rest: [i32; 11],
}

impl Event {
    pub fn for_this_thread(signal: i32) -> Self {
        // SAFETY: the call takes no arguments and cannot fail.
        let thread = unsafe { syscall(SYS_GETTID) } as i32;
        Self { value: 0, signal, kind: SIGEV_THREAD_ID, thread, rest: [0; _] }
    }
}

/// A `struct itimerspec`, in seconds and nanoseconds.
#[repr(C)]
pub struct Times {
    interval: [u64; 2],
    first: [u64; 2],
}

impl Times {
    pub fn until(end: Instant, interval: Duration) -> Self {
        let split = |time: Duration| [time.as_secs(), time.subsec_nanos().into()];
        // Zero would stop the timer.
        let first = end.saturating_duration_since(Instant::now()).max(Duration::from_nanos(1));
        Self { interval: split(interval), first: split(first) }
    }
}
