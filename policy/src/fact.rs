//! What oracles state. A fact says what was seen, and nothing on whether it is innocent.

use std::fmt;

use npufuzz_contract::{Broken, Contract};
use npufuzz_model::{Dtype, Format, Hit, Kind, Phase, Severity, Slot};

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Fact {
    /// It returned 0, and breaks a rule that demands a refusal.
    Accepted {
        rule: Broken,
        harm: Harm,
    },
    /// The first phase returned 0, and left `*executor` unwritten.
    NoExecutor,
    /// Likewise for `*workspaceSize`.
    NoWorkspaceSize,
    /// It breaks no rule, and was refused. With a promise, the same call without it was accepted.
    Refused {
        promise: Option<Promise>,
    },
    /// It was refused with a code that none of its broken rules names; late, if by tiling.
    WrongCode {
        rule: Broken,
        is_late: bool,
    },
    Crash {
        phase: Phase,
    },
    Fault {
        is_assertion: bool,
    },
    /// A call that was not waited out was cut off early.
    Hang {
        in_first_phase: bool,
        was_waited_out: bool,
    },
    Overrun {
        passes_padding: bool,
    },
    /// An in-place input is one that the contract lets other calls update.
    ChangedInput {
        param: usize,
        is_in_place: bool,
    },
    /// `count` of an output's elements kept their poison.
    Gap {
        slot: Slot,
        count: u64,
        elements: u64,
        is_promised: bool,
    },
    Unsteady(Unsteady),
    /// Its results differ from those of a related call or a reference. A refuted relation fails
    /// for small calls too.
    Mismatch {
        is_relation_refuted: bool,
    },
    SocsDisagree,
    StaleCache,
    /// An access outside a tensor, on the vector core model.
    Stray {
        reach: Reach,
        is_write: bool,
    },
}

/// What came of a call that should have been refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Harm {
    None,
    /// A tensor has the wrong size, an axis is missing, or the operator logged an error.
    InSight,
    /// It went past the allocator's padding.
    Overrun,
    /// The operator gave up on it, and still returned 0.
    NoExecutor,
}

/// How two runs of one call differ.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unsteady {
    Rerun,
    /// In some bit, in deterministic mode.
    DeterministicRerun,
    /// With other bytes in the outputs, guards and workspace.
    OtherPoison {
        is_output_promised: bool,
    },
}

/// How far a stray access goes. The worst sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Far,
    /// A read that ends a little past the padding.
    Slight,
    /// Within what the allocator adds to a tensor.
    Padding,
}

/// One thing that a page allows. Where it names an argument, that is the one which uses it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Promise {
    Strided(String),
    Empty(String),
    AxisFromTheEnd(String),
    Dtype(Dtype),
    Format(Format),
    Absent(String),
    /// More elements than 32 bits count.
    AnySize,
}

impl Fact {
    pub fn severity(&self, kind: Kind) -> Severity {
        match self {
            Self::Accepted { harm: Harm::InSight, .. } => Severity::Medium,
            Self::Accepted { harm: Harm::Overrun | Harm::NoExecutor, .. } => Severity::High,
            Self::Overrun { passes_padding: false } => Severity::Medium,
            Self::Stray { reach: Reach::Far, is_write: true } => Severity::Critical,
            Self::Stray { reach: Reach::Slight | Reach::Padding, .. } => Severity::Low,
            _ => kind.severity(),
        }
    }
}

impl Harm {
    /// Of a lax check's hit, which keeps its harm as its severity. That tells no missing executor
    /// from an overrun.
    pub(crate) fn of(hit: &Hit) -> Option<Self> {
        (hit.signature.kind == Kind::InvalidAccepted).then_some(match hit.severity {
            Severity::Low => Self::None,
            Severity::Medium => Self::InSight,
            Severity::High | Severity::Critical => Self::Overrun,
        })
    }
}

impl Promise {
    /// Pages tie formats, absent arguments and sizes to the rest of a call in too many ways for any
    /// control to prove them.
    pub(crate) fn is_provable(&self) -> bool {
        !matches!(self, Self::Format(_) | Self::Absent(_) | Self::AnySize)
    }

    /// Whether the contract says that an unread line may limit it.
    pub(crate) fn is_hedged(&self, contract: &Contract) -> bool {
        let topic = match self {
            Self::Strided(_) => "strided",
            Self::Empty(_) => "empty",
            Self::AxisFromTheEnd(_) => "negative",
            Self::Dtype(dtype) => dtype.name(),
            Self::Format(_) | Self::Absent(_) | Self::AnySize => return false,
        };
        contract.spec.hedged.iter().any(|hedged| hedged == topic)
    }
}

/// As the cause of a hit.
impl fmt::Display for Promise {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Strided(argument) => write!(formatter, "{argument}-strided"),
            Self::Empty(argument) => write!(formatter, "{argument}-empty"),
            Self::AxisFromTheEnd(argument) => write!(formatter, "{argument}-negative"),
            Self::Dtype(dtype) => write!(formatter, "dtype={dtype}"),
            Self::Format(format) => write!(formatter, "format={format}"),
            Self::Absent(argument) => write!(formatter, "{argument}-absent"),
            Self::AnySize => formatter.write_str("any-size"),
        }
    }
}
