//! What can go wrong, and what to do about it.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use crate::store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("cannot use the configuration {path}: {problem}")]
    Config { path: PathBuf, problem: String },
    #[error("cannot listen on {address}: {cause}; choose another address or port")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error(
        "{0} is not a loopback address, so it needs a token: set NPUFUZZ_TOKEN, \
         or give --token-file"
    )]
    Unprotected(SocketAddr),
    #[error("cannot set up TLS: {0}")]
    Tls(String),
    #[error("the server stopped: {0}")]
    Server(String),
    /// A request that cannot be granted as it stands.
    #[error("{0}")]
    Refused(String),
}

impl From<Error> for tonic::Status {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(reason) => Self::invalid_argument(reason),
            other => Self::internal(other.to_string()),
        }
    }
}

impl From<tonic::Status> for Error {
    fn from(status: tonic::Status) -> Self {
        Self::refused(status.message())
    }
}

impl Error {
    pub(crate) fn refused(reason: impl ToString) -> Self {
        Self::Refused(reason.to_string())
    }
}
