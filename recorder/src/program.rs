//! Running the program with the library loaded, and passing signals on to it.

#![allow(unsafe_code)]

use std::ffi::{OsStr, OsString};
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;
use std::{env, io, ptr};

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, sigset_t};

/// Signals by which someone ends a program that has done nothing wrong.
const STOPS: [i32; 5] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGKILL];

pub(crate) struct Program {
    child: Child,
    /// The signals that are blocked here, and waited for.
    taken: sigset_t,
    earlier_mask: sigset_t,
    was_asked_to_stop: bool,
}

impl Program {
    pub fn start(command: &mut Command, library: &Path) -> io::Result<Self> {
        command.env("LD_PRELOAD", appended("LD_PRELOAD", library.as_os_str()));
        // A sanitized program otherwise refuses to start with a library ahead of its runtime.
        command.env("ASAN_OPTIONS", appended("ASAN_OPTIONS", "verify_asan_link_order=0".as_ref()));
        // SAFETY: the sets are filled before they are read, and the child only sets its mask.
        let (taken, earlier_mask) = unsafe {
            let (mut taken, mut earlier) = (MaybeUninit::zeroed(), MaybeUninit::zeroed());
            for signal in [SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2] {
                libc::sigaddset(taken.as_mut_ptr(), signal);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, taken.as_ptr(), earlier.as_mut_ptr());
            let earlier = earlier.assume_init();
            command.pre_exec(move || {
                set_mask(&earlier);
                Ok(())
            });
            (taken.assume_init(), earlier)
        };
        let child = command.spawn().inspect_err(|_| set_mask(&earlier_mask))?;
        Ok(Self { child, taken, earlier_mask, was_asked_to_stop: false })
    }

    /// Gives the program's status if it ends within that time.
    pub fn wait(&mut self, limit: Duration) -> io::Result<Option<ExitStatus>> {
        if let Some(signal) = self.next_signal(limit) {
            self.was_asked_to_stop |= STOPS.contains(&signal.si_signo);
            // The terminal has sent Ctrl-C to the program as well.
            let is_from_keyboard = signal.si_code == libc::SI_KERNEL && signal.si_signo != SIGHUP;
            if signal.si_signo != SIGCHLD && !is_from_keyboard {
                // SAFETY: the child has not been reaped, so the id is still its own.
                unsafe { libc::kill(self.child.id() as i32, signal.si_signo) };
            }
        }
        self.child.try_wait()
    }

    /// Whether it was ended from outside, also behind a shell.
    pub fn was_stopped(&self, status: ExitStatus) -> bool {
        self.was_asked_to_stop || STOPS.contains(&(i32::from(exit_status(status)) - 128))
    }

    fn next_signal(&self, limit: Duration) -> Option<libc::siginfo_t> {
        let limit =
            libc::timespec { tv_sec: limit.as_secs() as _, tv_nsec: limit.subsec_nanos().into() };
        let mut signal = MaybeUninit::uninit();
        // SAFETY: the call fills `signal` if it succeeds.
        unsafe {
            (libc::sigtimedwait(&self.taken, signal.as_mut_ptr(), &limit) > 0)
                .then(|| signal.assume_init())
        }
    }
}

/// Signals that came while the file was being written were meant for the program.
impl Drop for Program {
    fn drop(&mut self) {
        while self.next_signal(Duration::ZERO).is_some() {}
        set_mask(&self.earlier_mask);
    }
}

/// As a shell gives it.
pub(crate) fn exit_status(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

fn set_mask(mask: &sigset_t) {
    // SAFETY: the set is valid, and the call is safe between `fork` and `exec`.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, mask, ptr::null_mut()) };
}

fn appended(variable: &str, entry: &OsStr) -> OsString {
    let inherited = env::var_os(variable).filter(|value| !value.is_empty());
    Vec::from_iter(inherited.as_deref().into_iter().chain([entry])).join(OsStr::new(":"))
}
