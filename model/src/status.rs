//! What CANN's return codes mean.

use crate::{CoreRecord, FaultText};

crate::named_enum! {
    pub enum StatusClass as "status class" {
        Success = "success",
        /// An argument check said no.
        Rejected = "rejected",
        /// Shape inference or tiling said no, which is where many operators check arguments.
        RejectedLate = "rejected-late",
        /// The installation lacks a kernel, a package or a feature.
        Environment = "environment",
        /// A generic inner error whose text does not tell a refusal from a bug.
        Ambiguous = "ambiguous",
        Internal = "internal",
        /// The runtime says that its caller is wrong.
        Harness = "harness",
        OutOfMemory = "out-of-memory",
        KernelFault = "kernel-fault",
        /// A kernel checked its data and stopped on purpose.
        KernelAssertion = "kernel-assertion",
        Hang = "hang",
        /// The device is sick, and belongs in quarantine.
        Hardware = "hardware",
        /// The case or the device may be at fault; a probe decides.
        Doubtful = "doubtful",
        Unknown = "unknown",
    }
}

const MISSING_KERNEL: &[&str] = &[
    "does not has any binary",
    "Cannot find binary for op",
    "Cannot find kernel file",
    "The tiling function does not exist",
    "does not support opType",
];
const LATE_REFUSAL: &[&str] = &["failed to execute tiling", "tiling failed", "infershape failed"];
/// Such lines are the same for every error of a code, and name causes that this one did not have.
const ADVICE: [&str; 2] = ["Possible Cause:", "Solution:"];

impl StatusClass {
    /// The class of a return code, with the error text that came with it.
    pub fn of(code: i32, message: &str) -> Self {
        let says = |phrases: &[&str]| {
            let is_advice = |line: &&str| ADVICE.iter().any(|at| line.trim_start().starts_with(at));
            let mut lines = message.lines().filter(|line| !is_advice(line));
            lines.any(|line| {
                let line = line.to_ascii_lowercase();
                phrases.iter().any(|phrase| line.contains(&phrase.to_ascii_lowercase()))
            })
        };
        let wrong_soc = || says(&["SoC version"]) && says(&["verification failed"]);
        let lacks_kernel = || says(MISSING_KERNEL) || wrong_soc();
        match Self::of_code(code) {
            Self::RejectedLate | Self::Ambiguous if says(&["Cannot find tilingKey"]) => {
                Self::Internal
            }
            Self::RejectedLate | Self::Ambiguous if lacks_kernel() => Self::Environment,
            // A generated operator answers a missing kernel with the code for a null pointer.
            Self::Rejected if code == 161_001 && lacks_kernel() => Self::Environment,
            // It answers a chip that is not on its list with the code for a bad argument.
            Self::Rejected if wrong_soc() => Self::Environment,
            Self::Ambiguous if says(LATE_REFUSAL) => Self::RejectedLate,
            Self::KernelFault | Self::Hang if says(&["EZ2001"]) => Self::Doubtful,
            Self::KernelFault if stopped_itself(code, message) => Self::KernelAssertion,
            // Whichever call meets a fault first reports it, under a code of its own.
            Self::Internal | Self::Ambiguous | Self::Unknown if a_core_faulted(message) => {
                if says(&["EZ2001"]) { Self::Doubtful } else { Self::KernelFault }
            }
            class => class,
        }
    }

    pub(crate) fn of_code(code: i32) -> Self {
        match code {
            0 => Self::Success,
            161_001..=161_999 => Self::Rejected,
            561_001 | 561_002 => Self::RejectedLate,
            561_003 | 561_107..=561_113 | 561_117 | 207_000 | 107_001 | 207_004 => {
                Self::Environment
            }
            561_000 | 561_103 | 361_001 => Self::Ambiguous,
            561_101..=561_119 | 507_000 | 507_001 => Self::Internal,
            100_000 | 107_000 | 107_002 | 107_003 => Self::Harness,
            207_001 | 207_018 | 200_000 => Self::OutOfMemory,
            507_011 | 507_015 | 507_016 | 507_018 | 507_035 | 507_036 => Self::KernelFault,
            507_042..=507_045 | 507_049 | 507_050 | 507_057 => Self::KernelFault,
            507_014 | 507_017 | 507_034 | 507_046 | 507_048 | 107_020 => Self::Hang,
            507_010 | 507_033 | 507_053 | 507_054 => Self::Hardware,
            507_013 | 507_055 | 507_056 | 507_899 | 507_901 => Self::Doubtful,
            _ => Self::Unknown,
        }
    }

    /// Whether later calls in the same process would only echo this one.
    pub fn spoils_process(self) -> bool {
        use StatusClass::{Doubtful, Hang, Hardware, KernelAssertion, KernelFault, OutOfMemory};
        matches!(self, KernelFault | KernelAssertion | Hang | Hardware | Doubtful | OutOfMemory)
    }
}

fn stopped_itself(code: i32, message: &str) -> bool {
    if message.trim().is_empty() {
        return FaultText::is_trap(code);
    }
    FaultText::parse(message).is_assertion(code)
}

fn a_core_faulted(message: &str) -> bool {
    let is_faulty = |core: &CoreRecord| core.kind.is_some() && core.has_error();
    message.contains("core id") && FaultText::parse(message).cores.iter().any(is_faulty)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_settles_an_ambiguous_code() {
        for (code, text, class) in [
            (561_103, "", StatusClass::Ambiguous),
            (561_103, "Failed to execute tiling", StatusClass::RejectedLate),
            (561_103, "Op Demo does not has any binary", StatusClass::Environment),
            (561_002, "Cannot find tilingKey[7]", StatusClass::Internal),
            (507_057, "", StatusClass::KernelFault),
            (507_035, "EZ2001: a hardware event", StatusClass::Doubtful),
            (507_035, "[ASSERT] demo.h:7", StatusClass::KernelAssertion),
            (507_018, "errcode:1, msg:execute kernel param invalid.", StatusClass::KernelAssertion),
            (161_001, "The binary does not support opType [Demo]", StatusClass::Environment),
            (161_001, "Reason: 1.SoC version x verification failed.", StatusClass::Environment),
            (161_002, "Reason: SoC version x verification failed.", StatusClass::Environment),
            (507_036, "", StatusClass::KernelAssertion),
            (507_036, "words of a later release", StatusClass::KernelFault),
            (507_044, "errorStr: timeout or trap error.", StatusClass::KernelFault),
            (
                507_035,
                "fault kernel_name=AssertionCheck_1, param invalid",
                StatusClass::KernelFault,
            ),
            (507_018, "paramAddr=0x10. The argument is invalid.", StatusClass::KernelFault),
            (507_000, "aivec error, core id is 1, error code = 0x10,", StatusClass::KernelFault),
            (161_001, "x is nullptr", StatusClass::Rejected),
            (561_002, "Reason: The tiling function does not exist.", StatusClass::Environment),
            (
                561_002,
                "Reason: bad x.\n    Solution: If the tiling function does not exist, add it.",
                StatusClass::RejectedLate,
            ),
            (161_002, "Cannot find binary for op", StatusClass::Rejected),
        ] {
            assert_eq!(StatusClass::of(code, text), class, "{code} {text}");
        }
    }
}
