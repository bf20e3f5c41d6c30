//! Not waiting for a slow runtime once the program has been told to stop.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// A start that is quicker than this still ends, so that a job can check its last hits.
const GRACE: Duration = Duration::from_secs(1);
const LOOK_EVERY: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

static IS_STOPPING: AtomicBool = AtomicBool::new(false);

/// From now on, every sandbox of this program fails to start unless it does so at once.
pub fn abandon_slow_starts() {
    IS_STOPPING.store(true, Ordering::Relaxed);
}

pub(crate) fn is_stopping() -> bool {
    IS_STOPPING.load(Ordering::Relaxed)
}

/// Waits for a starting process to speak. The error is `Interrupted` if the start was abandoned,
/// and `WouldBlock` past the limit.
pub(crate) fn await_word(socket: &UnixStream, limit: Duration) -> io::Result<()> {
    let started = Instant::now();
    while !matches!(poll(&mut [PollFd::new(socket, PollFlags::IN)], Some(&LOOK_EVERY)), Ok(1..)) {
        if started.elapsed() > limit {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        if started.elapsed() > GRACE && is_stopping() {
            return Err(io::ErrorKind::Interrupted.into());
        }
    }
    Ok(())
}
