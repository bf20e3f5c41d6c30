//! The kinds of hit, and one table of what follows from each.

use crate::Severity;

crate::named_enum! {
    pub enum Kind as "kind" {
        InvalidAccepted = "invalid-accepted",
        ValidRejected = "valid-rejected",
        WrongCode = "wrong-code",
        HostCrash = "host-crash",
        DeviceFault = "device-fault",
        Hang = "hang",
        OutOfBoundsWrite = "out-of-bounds-write",
        InputModified = "input-modified",
        UnwrittenOutput = "unwritten-output",
        Nondeterministic = "nondeterministic",
        LayoutMismatch = "layout-mismatch",
        WrongValue = "wrong-value",
        StaleCache = "stale-cache",
        Sanitizer = "sanitizer",
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct KindTraits {
    /// Unless the facts of a hit say otherwise.
    pub severity: Severity,
    /// Whether the call was accepted and returned, and so may show other kinds too.
    pub completes: bool,
    /// Whether each hit costs a restart of the sandbox.
    pub ends_process: bool,
    /// Whether it is about the check of one rule.
    pub concerns_a_rule: bool,
    /// Whether it takes results that were read back.
    pub needs_contents: bool,
    /// Whether it takes related calls or a reference to compare with.
    pub compares_values: bool,
    /// If not, the cause is only the rule or the tensor that showed it.
    pub cause_tells_bugs_apart: bool,
    /// Whether it may be a vulnerability.
    pub is_memory_safety: bool,
    /// Of the kinds that one bug shows, the least names it: a cause comes before its effects.
    pub naming_order: u8,
    /// The runs that confirm a hit if all show it. A fault costs a restart, a hang a time-out.
    pub confirming_runs: u32,
    /// The clean runs after which a varied case counts as behaving. A race may miss, and a wrong
    /// value may pass the tolerance with some contents.
    pub clean_runs: u32,
}

const SILENT: KindTraits = KindTraits {
    severity: Severity::High,
    completes: true,
    ends_process: false,
    concerns_a_rule: false,
    needs_contents: false,
    compares_values: false,
    cause_tells_bugs_apart: false,
    is_memory_safety: false,
    naming_order: u8::MAX,
    confirming_runs: 5,
    clean_runs: 1,
};
const REFUSAL: KindTraits = KindTraits { completes: false, ..SILENT };
const CORRUPTION: KindTraits =
    KindTraits { severity: Severity::Critical, is_memory_safety: true, ..SILENT };
const DEATH: KindTraits = KindTraits {
    completes: false,
    ends_process: true,
    cause_tells_bugs_apart: true,
    is_memory_safety: true,
    confirming_runs: 3,
    ..SILENT
};
const MISMATCH: KindTraits =
    KindTraits { needs_contents: true, compares_values: true, clean_runs: 2, ..SILENT };

impl Kind {
    pub const fn traits(self) -> KindTraits {
        use Severity::{Low, Medium};
        match self {
            Self::OutOfBoundsWrite => {
                KindTraits { naming_order: 0, cause_tells_bugs_apart: true, ..CORRUPTION }
            }
            Self::InputModified => {
                KindTraits { naming_order: 1, needs_contents: true, ..CORRUPTION }
            }
            Self::HostCrash => KindTraits { naming_order: 2, ..DEATH },
            Self::DeviceFault => KindTraits { naming_order: 3, ..DEATH },
            Self::Hang => KindTraits {
                naming_order: 4,
                cause_tells_bugs_apart: false,
                is_memory_safety: false,
                confirming_runs: 1,
                ..DEATH
            },
            Self::InvalidAccepted => {
                KindTraits { naming_order: 5, severity: Low, concerns_a_rule: true, ..SILENT }
            }
            Self::UnwrittenOutput => KindTraits { naming_order: 6, needs_contents: true, ..SILENT },
            Self::Nondeterministic => {
                KindTraits { naming_order: 7, severity: Medium, clean_runs: 3, ..MISMATCH }
            }
            Self::StaleCache => KindTraits {
                naming_order: 8,
                needs_contents: true,
                cause_tells_bugs_apart: true,
                ..SILENT
            },
            Self::LayoutMismatch => KindTraits { naming_order: 9, ..MISMATCH },
            Self::WrongValue => KindTraits { naming_order: 10, ..MISMATCH },
            Self::Sanitizer => KindTraits { is_memory_safety: true, ..SILENT },
            Self::ValidRejected => {
                KindTraits { severity: Medium, cause_tells_bugs_apart: true, ..REFUSAL }
            }
            Self::WrongCode => KindTraits { severity: Low, concerns_a_rule: true, ..REFUSAL },
        }
    }

    /// Whether each hit costs a restart of the sandbox.
    pub fn ends_process(self) -> bool {
        self.traits().ends_process
    }

    pub fn severity(self) -> Severity {
        self.traits().severity
    }
}
