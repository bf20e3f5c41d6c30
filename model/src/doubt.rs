//! Why something that looks like a bug may be innocent.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How a hit stores and sends its excuses. A finding stays `suspect` while its hit has a doubt.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Doubt {
    /// Lifted by a control that breaks the same rule and is refused.
    UnenforcedRule {
        rule: String,
    },
    /// Lifted by a control that breaks the same rule and is refused in the first phase.
    CheckedLater {
        rule: String,
    },
    /// Lifted by a control that uses the same promise and is accepted.
    UnprovenPromise,
    /// Lifted by a control with the same dtypes that is accepted.
    UnprovenMixture,
    /// Lifted by a control of another unaligned length that leaves the padding alone.
    Padding,
    OtherRelease {
        contract: String,
        installed: String,
    },
    UnpromisedOutput,
    ExampleRefused,
    UnknownContents,
    Slow,
    SocsDisagree,
    Other(String),
}

impl Doubt {
    /// Whether the kernel may do so on purpose, and its results are sound.
    pub fn is_on_a_habit(&self) -> bool {
        matches!(self, Self::Padding | Self::UnpromisedOutput)
    }

    /// Whether some control could remove it.
    pub fn liftable(&self) -> bool {
        matches!(
            self,
            Self::UnenforcedRule { .. }
                | Self::CheckedLater { .. }
                | Self::UnprovenPromise
                | Self::UnprovenMixture
                | Self::Padding
        )
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reason = match self {
            Self::UnenforcedRule { rule } => &format!(
                "no call that breaks the imported rule `{rule}` was refused: the import may be wrong"
            ),
            Self::CheckedLater { rule } => {
                &format!("only the first phase ran, and rule `{rule}` may be checked later")
            }
            Self::UnprovenPromise => {
                "the contract is incomplete, and no call that uses the same promise was accepted"
            }
            Self::UnprovenMixture => {
                "no call with this mixture of dtypes was accepted: the import may lack a rule on it"
            }
            Self::Padding => {
                "the write stays in the allocator's padding, and no unaligned length was free of it"
            }
            Self::OtherRelease { contract, installed } => {
                &format!("the contract describes CANN {contract}, but {installed} is installed")
            }
            Self::UnpromisedOutput => "the contract does not promise that this output is written",
            Self::ExampleRefused => {
                "the known-good call was refused, so the operator is paused for this build"
            }
            Self::UnknownContents => {
                "the contract does not say what the contents of an integer tensor may be"
            }
            Self::Slow => "no case of like size is known to finish: the operator may only be slow",
            Self::SocsDisagree => "two SoCs disagree, and no reference says which is right",
            Self::Other(reason) => reason,
        };
        formatter.write_str(reason)
    }
}
