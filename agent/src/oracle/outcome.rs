//! What a call's ending means, from its return code and error text together.

use npufuzz_model::{Ending, Observation, Phase, StatusClass};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Outcome {
    /// Every call that was made returned 0.
    Accepted,
    Refused(Refusal),
    /// The kernel stopped itself over its input: a refusal, unless the call is valid.
    Assertion,
    Fault,
    Hang,
    Crash,
    /// A limit of the farm, exhausted memory, a missing kernel or a sick device: nothing about
    /// the operator.
    Void,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Refusal {
    /// By the checks of the arguments, or with an internal error.
    Plain,
    /// By shape inference or tiling, where many operators leave their checks.
    Late,
}

impl Outcome {
    pub fn of(observation: &Observation) -> Self {
        match observation.ending {
            Ending::Accepted | Ending::Completed => Self::Accepted,
            Ending::Failed { phase, code } => Self::of_failure(phase, code, &observation.message),
            Ending::Crashed { .. } => Self::Crash,
            Ending::TimedOut { phase: Phase::Prepare, .. } | Ending::NotRun { .. } => Self::Void,
            Ending::TimedOut { .. } => Self::Hang,
        }
    }

    /// Whether the sandbox is replaced afterwards, which costs far more than a call.
    pub fn ends_process(self) -> bool {
        matches!(self, Self::Assertion | Self::Fault | Self::Hang | Self::Crash)
    }

    fn of_failure(phase: Phase, code: i32, message: &str) -> Self {
        use StatusClass as Class;
        match StatusClass::of(code, message) {
            _ if matches!(phase, Phase::Prepare | Phase::Release) => Self::Void,
            Class::Harness | Class::OutOfMemory | Class::Hardware | Class::Doubtful => Self::Void,
            Class::Environment => Self::Void,
            Class::Hang => Self::Hang,
            Class::KernelAssertion => Self::Assertion,
            Class::KernelFault => Self::Fault,
            // A later release may have codes and words for a fault that fit no pattern.
            Class::Internal | Class::Unknown if phase == Phase::Synchronize => Self::Fault,
            _ if phase == Phase::Synchronize => Self::Void,
            Class::RejectedLate => Self::Refused(Refusal::Late),
            _ if phase == Phase::Launch => Self::Refused(Refusal::Late),
            _ => Self::Refused(Refusal::Plain),
        }
    }
}

/// Such as `161002 from the first phase`.
pub fn describe(ending: &Ending) -> String {
    let place = |phase: &Phase| match phase {
        Phase::Prepare => "the making of the arguments",
        Phase::First => "the first phase",
        Phase::Launch => "the second phase",
        Phase::Synchronize => "the synchronise",
        Phase::Release => "the release of the arguments and the executor",
    };
    match ending {
        Ending::Accepted => "0 from the first phase".to_owned(),
        Ending::Completed => "0 from both phases".to_owned(),
        Ending::Failed { phase, code } => format!("{code} from {}", place(phase)),
        Ending::Crashed { phase, cause, .. } => format!("{cause} in {}", place(phase)),
        Ending::TimedOut { phase, .. } => format!("no return from {}", place(phase)),
        Ending::NotRun { reason } => format!("not run: {reason}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BESIDE_AN_IDLE_CORE: &str = "aicore error, core id is 0, error code = 95, \
        aivec error, core id is 0, error code = 0, errcode:(0) errorStr: timeout or trap error.";

    #[test]
    fn code_and_text_decide_together() {
        let (first, sync) = (Phase::First, Phase::Synchronize);
        for (phase, code, message, outcome) in [
            (first, 561_103, "x is nullptr", Outcome::Refused(Refusal::Plain)),
            (first, 561_103, "Failed to execute tiling", Outcome::Refused(Refusal::Late)),
            (first, 561_000, "Cannot find binary for op X", Outcome::Void),
            (first, 161_001, "does not support opType X", Outcome::Void),
            (sync, 561_000, "Cannot find binary for op X", Outcome::Void),
            (first, 561_002, "Cannot find tilingKey 7", Outcome::Refused(Refusal::Plain)),
            (first, 207_001, "", Outcome::Void),
            (Phase::Prepare, 161_002, "", Outcome::Void),
            (sync, 507_035, "error code = 0x800000", Outcome::Fault),
            (sync, 507_035, "Assertion `n > 0' failed", Outcome::Assertion),
            (sync, 507_035, "EZ2001 error code = 0x800000", Outcome::Void),
            (sync, 507_036, "", Outcome::Assertion),
            (sync, 507_015, BESIDE_AN_IDLE_CORE, Outcome::Fault),
            (sync, 507_036, BESIDE_AN_IDLE_CORE, Outcome::Fault),
            (
                sync,
                507_035,
                "errcode:(0, 0, 0) errorStr: timeout or trap error.",
                Outcome::Assertion,
            ),
            (sync, 507_035, "words of a later release", Outcome::Fault),
            (sync, 507_777, "words of a later release", Outcome::Fault),
            (sync, 507_054, "", Outcome::Void),
            (sync, 507_046, "", Outcome::Hang),
        ] {
            assert_eq!(Outcome::of_failure(phase, code, message), outcome, "{code} {message}");
        }
    }
}
