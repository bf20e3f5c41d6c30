//! The main thread of the sandbox process: it ends the process when the parent is gone, a phase
//! overruns its time, or the library eats the host's memory.
//!
//! The parent's death shows as a hang-up on the socket. Unlike the kernel's parent-death signal,
//! that does not fire when just the starting thread ends, and it passes through a wrapper.

use std::fs::{self, File};
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::Signal;

use super::{SHARED, crash, thread};
use crate::memory::private_bytes;
use crate::protocol::Setup;
use crate::shared::Cause;

const TICK: Duration = Duration::from_millis(20);
/// For a dying thread to record its frames.
const LAST_WORDS_LIMIT: Duration = Duration::from_secs(2);
/// Growth up to this, or up to what the process held after its first call, is no leak.
const LEAK_BYTES: u64 = 128 << 20;
const OUTPUT_BYTES: i64 = 4 << 20;

/// Device memory that the process holds; a simulator takes it from the host.
pub(super) static DEVICE_BYTES: AtomicU64 = AtomicU64::new(0);
/// Set once a call has ended: the first one loads much of the library.
pub(super) static WARMED_UP: AtomicBool = AtomicBool::new(false);
pub(super) static HAS_LEAKED: AtomicBool = AtomicBool::new(false);

pub(super) fn watch(socket: &UnixStream, setup: &Setup) -> ! {
    let mut memory =
        MemoryWatch { statm: File::open("/proc/self/statm").ok(), idle: None, warm: None };
    let (mut step, mut spent) = (0, Duration::ZERO);
    let (mut dying_in, mut dying) = (0, Duration::ZERO);
    loop {
        let before = Instant::now();
        if parent_leaves_within(socket, TICK) {
            let _ = fs::remove_dir_all(&setup.scratch);
            let _ = rustix::process::kill_current_process_group(Signal::KILL);
        }
        let Some(control) = SHARED.get().map(|shared| shared.control()) else { continue };
        // Time during which the whole process stood still is not the operator's.
        let tick = before.elapsed().min(2 * TICK);
        let limit = || Duration::from_millis(control.step_limit_ms.load(SeqCst));
        if control.last_words.cause().is_some() {
            // A process that recovers from one crash after another is not stuck in any.
            let request = control.completed.load(SeqCst);
            dying = if request == dying_in { dying + tick } else { tick };
            dying_in = request;
            let is_recovering = control.is_recovering.load(SeqCst);
            if dying > if is_recovering { limit() } else { LAST_WORDS_LIMIT } {
                crash::leave(1);
            }
            continue;
        }
        let now = control.step.load(SeqCst);
        spent = if now == step { spent + tick } else { Duration::ZERO };
        step = now;
        let overdue = step != 0 && spent > limit() && control.step.load(SeqCst) == step;
        if overdue && crash::claim(Cause::TimedOut, 0) {
            thread::signal_calling(crash::TRACE_SIGNAL);
        }
        if memory.is_past(setup.host_memory_limit) && crash::claim(Cause::HostMemory, 0) {
            crash::leave(1);
        }
        if !setup.separate_allocations {
            cap_output();
        }
    }
}

/// Parks a thread that has nothing left to do until the watchdog ends the process.
pub(super) fn await_end() -> ! {
    loop {
        std::thread::sleep(Duration::from_secs(1));
    }
}

fn parent_leaves_within(socket: &UnixStream, limit: Duration) -> bool {
    let limit = Timespec::try_from(limit).ok();
    matches!(
        rustix::event::poll(&mut [PollFd::new(socket, PollFlags::RDHUP)], limit.as_ref()),
        Ok(1..)
    )
}

/// Standard output is a file in append mode, which a talkative library would grow for weeks.
fn cap_output() {
    let output = rustix::stdio::stdout();
    if rustix::fs::fstat(output).is_ok_and(|stat| stat.st_size > OUTPUT_BYTES) {
        let _ = rustix::fs::ftruncate(output, 0);
    }
}

/// An address-space limit cannot do this job: the driver reserves terabytes.
struct MemoryWatch {
    statm: Option<File>,
    /// Private bytes when first seen, and after the first call.
    idle: Option<u64>,
    warm: Option<u64>,
}

impl MemoryWatch {
    fn is_past(&mut self, limit: u64) -> bool {
        let Some(private) = self.statm.as_ref().and_then(private_bytes) else { return false };
        let device = DEVICE_BYTES.load(Relaxed);
        let own = private.saturating_sub(device);
        if WARMED_UP.load(Relaxed) {
            let warm = *self.warm.get_or_insert(own.min(self.idle.unwrap_or(own) + limit / 4));
            HAS_LEAKED.store(own > warm + warm.max(LEAK_BYTES).min(limit / 2), Relaxed);
        }
        // A simulated kernel may work on wider copies of its tensors.
        own > self.idle.get_or_insert(own).saturating_add(limit).saturating_add(4 * device)
    }
}
