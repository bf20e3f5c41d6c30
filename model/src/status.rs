//! What CANN's return codes and fault texts mean.

use serde::{Deserialize, Serialize};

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
const ASSERTION: &[&str] = &["[assert]", "assertion", "param invalid"];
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
            Self::Ambiguous if says(LATE_REFUSAL) => Self::RejectedLate,
            Self::KernelFault | Self::Hang if says(&["EZ2001"]) => Self::Doubtful,
            Self::KernelFault if says(ASSERTION) => Self::KernelAssertion,
            class => class,
        }
    }

    fn of_code(code: i32) -> Self {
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

/// The part of a device fault's text that is the same on every run, core and build.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fault {
    /// Such as `aivec`.
    pub core: Option<String>,
    /// The core's error code as printed: hexadecimal on 910B, decimal on 950.
    pub error_code: Option<String>,
    /// The kernel's name without hash, mode and tiling key.
    pub kernel: Option<String>,
    pub tiling_key: Option<u64>,
}

impl Fault {
    /// Reads by field name, since the sentences around the fields change between releases.
    pub fn parse(message: &str) -> Self {
        let cores = ["fftsplus aivector", "fftsplus aicore", "aivec", "aicore"];
        let core = cores.into_iter().find(|core| message.contains(&format!("{core} error")));
        let name = field(message, "kernel_name").or_else(|| field(message, "kernelName"));
        let (kernel, tiling_key) = name.filter(|name| *name != "none").map(split_kernel).unzip();
        Self {
            core: core.map(str::to_owned),
            error_code: field(message, "error code").map(str::to_owned),
            kernel,
            tiling_key: tiling_key.flatten(),
        }
    }

    /// Such as `aivec 0x800000`; empty if the text names neither.
    pub fn class(&self) -> String {
        let parts = [self.core.as_deref(), self.error_code.as_deref()];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

/// The word after the first `name=` or `name = `.
fn field<'a>(message: &'a str, name: &str) -> Option<&'a str> {
    message.match_indices(name).find_map(|(at, _)| {
        let value = message[at + name.len()..].trim_start().strip_prefix('=')?.trim_start();
        let word = value.split(|next: char| !next.is_ascii_alphanumeric() && next != '_').next();
        word.filter(|word| !word.is_empty())
    })
}

/// A name is operator, hash, optional mode and tiling key, and on mixed cores a last suffix.
fn split_kernel(name: &str) -> (String, Option<u64>) {
    let is_hash = |part: &str| part.len() >= 16 && part.bytes().all(|b| b.is_ascii_hexdigit());
    let parts: Vec<_> = name.split('_').collect();
    let key_at = parts.iter().rposition(|part| !is_hash(part) && part.parse::<u64>().is_ok());
    let end = parts.iter().position(|part| is_hash(part)).or(key_at).unwrap_or(parts.len());
    (parts[..end].join("_"), key_at.filter(|&at| at >= end).and_then(|at| parts[at].parse().ok()))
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

    #[test]
    fn a_fault_keeps_only_its_stable_fields() {
        let fault = Fault::parse(
            "serial number is 7, the error is aivec error, core id is 12, error code = 0x800000, \
             fault kernel_name=Demo_V2_0123456789abcdef0123456789abcdef_high_performance_1001_mix_aiv, id=3",
        );
        assert_eq!(fault.class(), "aivec 0x800000");
        assert_eq!((fault.kernel.as_deref(), fault.tiling_key), (Some("Demo_V2"), Some(1001)));
        assert_eq!(Fault::parse("fault kernel_name=none, x"), Fault::default());
    }
}
