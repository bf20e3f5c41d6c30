//! The farm's own trouble. What an operator does is an observation, never an error.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error(
        "{} is not a CANN installation: {problem}. Pass the folder that CANN was installed to, \
         such as /usr/local/Ascend, as --cann-home, or use --sim",
        home.display()
    )]
    NoInstallation { home: PathBuf, problem: &'static str },
    #[error("the sandbox did not start: {0}")]
    Start(String),
    #[error(
        "the chip `{0}` is not supported; the supported families are 910B, 910_93, 950 and 310P"
    )]
    UnknownChip(String),
    #[error("{0}")]
    Devices(String),
    /// The operator is not installed, or its header contradicts the signature.
    #[error("{0}")]
    Unavailable(String),
    #[error("{} changed on disk; start again to use the new build", .0.display())]
    InstallationChanged(PathBuf),
    #[error("the case does not fit the signature of {operator} at `{param}`")]
    Mismatch { operator: String, param: String },
    #[error("no call is pending")]
    NothingPending,
    #[error("the sandbox itself failed: {0}")]
    Internal(String),
    #[error("cannot {action}: {error}")]
    Io { action: String, error: io::Error },
}

pub(crate) trait Context<T> {
    fn while_trying_to(self, action: impl ToString) -> Result<T, SandboxError>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn while_trying_to(self, action: impl ToString) -> Result<T, SandboxError> {
        self.map_err(|error| SandboxError::Io { action: action.to_string(), error: error.into() })
    }
}
