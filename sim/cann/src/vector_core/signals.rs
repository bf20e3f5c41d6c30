//! Turns the signals that a kernel causes into device faults, and ends a kernel at its time-out.

use std::ops::Range;
use std::ptr;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use super::core::{CURRENT, Fault};
use super::machine::STACK_GUARD_BYTES;
use super::modules;
use super::posix::*;
use super::run::{self, Run};

/// A real-time signal that neither the C library nor the farm uses.
const TIMER_SIGNAL: i32 = 47;
/// How soon the timer tries again when it finds a kernel where it cannot be stopped.
const RETRY: Duration = Duration::from_millis(1);

static TRAPS: [Trap; 6] = [
    Trap::new(SIGSEGV),
    Trap::new(SIGBUS),
    Trap::new(SIGFPE),
    Trap::new(SIGILL),
    Trap::new(SIGTRAP),
    Trap::new(TIMER_SIGNAL),
];
/// The thread that is running a launch, or zero.
static WATCHED_THREAD: AtomicUsize = AtomicUsize::new(0);
static HAS_EXPIRED: AtomicBool = AtomicBool::new(false);
static IS_WALKING_STACK: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: extern "C" fn(usize, usize) -> i32, argument: usize) -> i32;
}

/// A signal that the model handles, and what the program had set for it.
struct Trap {
    signal: i32,
    is_set: AtomicBool,
    previous: SharedAction,
}

/// While this lasts, the calling thread's kernel is watched. Its signal settings come back after.
pub struct Watch {
    timer: usize,
    previous_stack: SignalStack,
    previous_mask: SignalSet,
}

impl Watch {
    pub fn begin(stack: &Range<usize>, end: Instant) -> Option<Self> {
        LazyLock::force(&modules::SYSTEM);
        TRAPS.iter().for_each(Trap::set);
        let signals = SignalSet::of(TRAPS.iter().map(|trap| trap.signal));
        let (event, times) = (Event::for_this_thread(TIMER_SIGNAL), Times::until(end, RETRY));
        let mut timer = 0;
        let mut previous_stack = SignalStack::over(&(0..0));
        let mut previous_mask = SignalSet::of([]);
        // SAFETY: the structures are the C library's, and the stack is the machine's, for good.
        unsafe {
            if timer_create(CLOCK_MONOTONIC, &event, &mut timer) != 0 {
                return None;
            }
            sigaltstack(&SignalStack::over(stack), Some(&mut previous_stack));
            pthread_sigmask(SIG_UNBLOCK, &signals, Some(&mut previous_mask));
            WATCHED_THREAD.store(pthread_self(), SeqCst);
            timer_settime(timer, 0, &times, None);
        }
        Some(Self { timer, previous_stack, previous_mask })
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        WATCHED_THREAD.store(0, SeqCst);
        HAS_EXPIRED.store(false, SeqCst);
        // SAFETY: this undoes what `begin` did.
        unsafe {
            timer_delete(self.timer);
            // A handler that ended the launch has left all signals blocked. A last tick of the
            // timer must arrive now, and not in the next launch.
            pthread_sigmask(SIG_SETMASK, &self.previous_mask.without(TIMER_SIGNAL), None);
            if self.previous_mask.has(TIMER_SIGNAL) {
                pthread_sigmask(SIG_SETMASK, &self.previous_mask, None);
            }
            sigaltstack(&self.previous_stack, None);
        }
    }
}

#[inline]
pub fn has_expired() -> bool {
    HAS_EXPIRED.load(Relaxed)
}

pub fn is_in_kernel() -> bool {
    is_watched() && !CURRENT.load(Relaxed).is_null()
}

/// After this no handler of the program's runs on the calling thread.
pub fn block_all() {
    // SAFETY: the set is the C library's structure.
    unsafe { pthread_sigmask(SIG_SETMASK, &SignalSet::ALL, None) };
}

/// Ends the launch if the kernel has overwritten its own frames. The standard library would walk
/// them under a lock, which a fault would leave taken.
pub fn check_stack() {
    extern "C" fn go_on(_frame: usize, _argument: usize) -> i32 {
        0
    }
    IS_WALKING_STACK.store(true, SeqCst);
    // SAFETY: the set is the C library's structure, and a fault of the walk ends in `on_fault`.
    unsafe {
        pthread_sigmask(SIG_UNBLOCK, &SignalSet::of([SIGSEGV, SIGBUS]), None);
        _Unwind_Backtrace(go_on, 0);
    }
    IS_WALKING_STACK.store(false, SeqCst);
}

fn is_watched() -> bool {
    WATCHED_THREAD.load(Relaxed) == pthread_self()
}

impl Trap {
    const fn new(signal: i32) -> Self {
        Self { signal, is_set: AtomicBool::new(false), previous: SharedAction::new() }
    }

    fn set(&self) {
        if !self.is_set.load(SeqCst) {
            // SAFETY: the machine's lock keeps out other launches, and the handler reads the
            // previous action only once it is installed.
            unsafe {
                sigaction(self.signal, ptr::null(), self.previous.get());
                self.is_set.store(true, SeqCst);
                sigaction(self.signal, &Action::calling(on_signal), ptr::null_mut());
            }
        }
    }

    /// Hands the program a signal that is not a kernel's.
    fn pass_on(&self, info: &Info, context: *mut Context) {
        // SAFETY: `set` has stored the action, and the handler gets what the system gave this one.
        unsafe {
            // A fault happens again on return, and its handler then sees no frame of this library.
            let comes_again = info.is_fault() && self.signal != SIGTRAP;
            if let Some(handler) = (*self.previous.get()).handler().filter(|_| !comes_again) {
                return handler(self.signal, info, context);
            }
            sigaction(self.signal, self.previous.get(), ptr::null_mut());
            self.is_set.store(false, SeqCst);
            if !comes_again {
                raise(self.signal);
            }
        }
    }
}

extern "C" fn on_signal(signal: i32, info: &Info, context: *mut Context) {
    // SAFETY: the system passes the interrupted thread's registers.
    let counter = unsafe { &mut (*context).program_counter };
    if signal == TIMER_SIGNAL && info.is_from_timer() {
        on_timer(*counter);
    } else if info.is_fault() && is_in_kernel() {
        on_fault(signal, info.address, counter);
    } else if let Some(trap) = TRAPS.iter().find(|trap| trap.signal == signal) {
        trap.pass_on(info, context);
    }
}

/// In the system's libraries a kernel may hold a lock, so it goes on to its next instruction or tick.
fn on_timer(counter: usize) {
    if is_watched() {
        HAS_EXPIRED.store(true, SeqCst);
        if is_in_kernel() && !modules::is_system(counter) {
            let site = Run::current().machine.trace.sites.capture();
            run::end_at(Some(site), Fault::Hang, Some(run::STILL_RUNNING.to_owned()));
        }
    }
}

fn on_fault(signal: i32, address: usize, counter: &mut usize) -> ! {
    let (run, core) = (Run::current(), run::running_core());
    if (core.stack.start - STACK_GUARD_BYTES..core.stack.start).contains(&address) {
        run::end_at(None, Fault::StackOverflow, Some("The kernel ran out of stack.".to_owned()));
    }
    if IS_WALKING_STACK.swap(false, SeqCst) {
        run::end_at(None, Fault::Unmapped, Some("The kernel overwrote its stack.".to_owned()));
    }
    let (fault, note) = match signal {
        SIGFPE => (
            Fault::DivisionByZero,
            "The model stopped at an integer division by zero. A device goes on, with a result \
             that is not documented."
                .to_owned(),
        ),
        SIGILL | SIGTRAP => {
            (Fault::IllegalInstruction, "The host cannot run the kernel's code.".to_owned())
        }
        _ if run.machine.buffers.contains(&address) => {
            let offset = address.wrapping_sub(core.buffer as usize) as isize;
            (Fault::BufferOverflow, format!("A scalar access reached byte {offset} of the buffer."))
        }
        _ => (Fault::Unmapped, "A scalar access reached memory that is not mapped.".to_owned()),
    };
    // A backtrace looks up the byte before each address, as it should for a return address.
    *counter += 1;
    let site = run.machine.trace.sites.capture();
    run::end_at(Some(site), fault, Some(note))
}
