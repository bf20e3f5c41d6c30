//! What the death of a process says about the call that it was making.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::Ordering::SeqCst;

use npufuzz_model::{Ending, Frame, Phase};

use crate::SandboxError;
use crate::shared::{Cause, Control, Step};
use crate::symbols::Symbols;

/// The signals that a program brings on itself.
pub(crate) const CRASH_SIGNALS: [(i32, &str); 7] = [
    (libc::SIGSEGV, "SIGSEGV"),
    (libc::SIGABRT, "SIGABRT"),
    (libc::SIGBUS, "SIGBUS"),
    (libc::SIGFPE, "SIGFPE"),
    (libc::SIGILL, "SIGILL"),
    (libc::SIGTRAP, "SIGTRAP"),
    (libc::SIGSYS, "SIGSYS"),
];

/// The ending of `request`, unless the process died before it began.
pub(crate) fn ending(
    control: &Control,
    request: u64,
    status: Option<ExitStatus>,
    symbols: &mut Symbols,
) -> Result<Option<Ending>, SandboxError> {
    let words = &control.last_words;
    let (cause, detail) = (words.cause(), words.detail.load(SeqCst));
    if cause == Some(Cause::Panic) {
        return Err(SandboxError::Internal(words.text()));
    }
    let step = if cause.is_some() { &words.step } else { &control.step };
    let Some(Step { phase, .. }) =
        Step::decode(step.load(SeqCst)).filter(|step| step.request == request)
    else {
        return Ok(None);
    };
    let frames = symbols.frames(&words.text());
    let not_run = |reason: &str| Ending::NotRun { reason: reason.to_owned() };
    let signal = status.and_then(|status| status.signal()).and_then(crash_name);
    Ok(Some(match (cause, signal, status.and_then(|status| status.code())) {
        (Some(Cause::TimedOut), ..) => Ending::TimedOut { phase, frames },
        (Some(Cause::HostMemory), ..) => not_run("the library passed the host memory limit"),
        (Some(Cause::Signal), ..) => crash(phase, detail, frames),
        (Some(Cause::Exit), ..) => {
            Ending::Crashed { phase, cause: format!("exit {detail}"), frames }
        }
        (None, Some(name), _) => Ending::Crashed { phase, cause: name.to_owned(), frames },
        (None, _, Some(code)) => Ending::Crashed { phase, cause: format!("exit {code}"), frames },
        _ => not_run("the sandbox was killed or stopped from outside"),
    }))
}

pub(crate) fn crash(phase: Phase, signal: i32, frames: Vec<Frame>) -> Ending {
    Ending::Crashed { phase, cause: crash_name(signal).unwrap_or("signal").to_owned(), frames }
}

fn crash_name(signal: i32) -> Option<&'static str> {
    CRASH_SIGNALS.iter().find(|(number, _)| *number == signal).map(|(_, name)| *name)
}
