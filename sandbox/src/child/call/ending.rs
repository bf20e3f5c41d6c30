//! How a call that stopped early has ended, and whether its process can go on.

use std::time::Duration;

use npufuzz_model::{Ending, FaultText, Phase, StatusClass};

use super::{Caller, HOUSEKEEPING_LIMIT, Stop};
use crate::protocol::{MESSAGE_BYTES, Reply};

const WAIT_EXPIRED: i32 = 507_046;
/// A thread of the runtime fetches what kernels have printed every 200 ms.
const PRINT_DELAY: Duration = Duration::from_millis(300);

impl Caller {
    pub(super) fn conclude(&self, outcome: Result<(), Stop>, mut reply: Reply) -> Reply {
        reply.message = self.runtime.take_message();
        if let Err(stop) = outcome {
            (reply.ending, reply.last) = self.ending(stop, &reply.message);
        }
        // A spoilt process ends at once, and CANN's buffer would take the log of the fault with it.
        if reply.last {
            // SAFETY: the type is that of the vendor's header.
            unsafe { self.libraries.function::<extern "C" fn()>("DlogFlush") }.inspect(|it| it());
        }
        reply
    }

    /// Adds what the code and the error text of a failed synchronise do not tell.
    pub(super) fn explain_stop(&mut self, code: i32, timeout: Duration, reply: &mut Reply) {
        let class = StatusClass::of(code, &reply.message);
        if class == StatusClass::Hang {
            if let Some(limit) = self.runtime.kernel_limit.short_of(timeout) {
                let reason = format!("the device gives a kernel {limit:.1?} of the {timeout:.1?}");
                reply.ending = Ending::NotRun { reason };
            }
            return;
        }
        self.enter(Phase::Release, HOUSEKEEPING_LIMIT);
        let is_on_device = self.setup.has_kernel_tree && self.tracer.is_none();
        let may_be_late = is_on_device && class == StatusClass::KernelAssertion;
        let patience = if may_be_late { PRINT_DELAY } else { Duration::ZERO };
        let assertions = self.launch_mark.assertions(patience);
        if !assertions.is_empty() {
            let text = FaultText::shorten(&reply.message, MESSAGE_BYTES - assertions.len() - 1);
            reply.message = format!("{}\n{assertions}", text.trim_end());
        }
    }

    /// The ending, and whether the process is spoilt.
    fn ending(&self, stop: Stop, message: &str) -> (Ending, bool) {
        let phase = self.step.phase;
        let not_run = |reason| Ending::NotRun { reason };
        match stop {
            Stop::Declined(reason) => (not_run(reason), false),
            Stop::NoMemory { status, .. }
                if StatusClass::of(status, message) == StatusClass::Hardware =>
            {
                (Ending::Failed { phase, code: status }, true)
            }
            // A dead device answers like a full one, so the process goes too.
            Stop::NoMemory { bytes, status } => {
                (not_run(format!("aclrtMalloc returned {status} for {bytes} bytes")), true)
            }
            Stop::Status(WAIT_EXPIRED) => (Ending::TimedOut { phase, frames: Vec::new() }, true),
            Stop::Status(code) => match StatusClass::of(code, message) {
                StatusClass::OutOfMemory => {
                    (not_run(format!("out of memory in {phase} ({code})")), true)
                }
                // A kernel that is missing has not run, so the device is as it was. The runtime's
                // own codes of this class speak of the device or the driver instead.
                StatusClass::Environment
                    if phase == Phase::Synchronize && matches!(code / 1000, 161 | 361 | 561) =>
                {
                    (Ending::Failed { phase, code }, false)
                }
                class => {
                    let by_operator = matches!(phase, Phase::First | Phase::Launch);
                    (Ending::Failed { phase, code }, class.spoils_process() || !by_operator)
                }
            },
        }
    }
}
