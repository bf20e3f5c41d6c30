//! Why a store cannot be used.

use std::io;
use std::path::{Path, PathBuf};

use super::FORMAT_VERSION;
use super::headroom::Shortage;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot use {path}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
    #[error("{0} holds no store; give the --state folder of an earlier run or coordinator")]
    Absent(PathBuf),
    #[error(
        "the state directory {0} is in use by another npufuzz process; stop that one, \
         reach it with --coordinator URL, or choose another --state"
    )]
    InUse(PathBuf),
    #[error(
        "{path} is in format {found}, and this npufuzz reads up to {FORMAT_VERSION}; \
         use the newer npufuzz that wrote it"
    )]
    TooNew { path: PathBuf, found: u64 },
    #[error("the store in {directory} is damaged: {problem}. It is kept as {aside}. {offer}")]
    Damaged { directory: PathBuf, problem: String, aside: PathBuf, offer: String },
    #[error("the store in {directory} has been set aside or removed. {offer}")]
    Removed { directory: PathBuf, offer: String },
    #[error(
        "cannot write to the store in {directory}: {problem}. All acknowledged results are \
         safe; make room or repair the disk, then start again"
    )]
    Write { directory: PathBuf, problem: String },
    #[error("{0} already holds a store; restore into an empty --state folder")]
    Occupied(PathBuf),
    #[error("{path} is no usable backup: {problem}")]
    Backup { path: PathBuf, problem: String },
}

/// Why sled did not give its records.
pub(super) enum Failure {
    /// The bytes on disk are wrong, so trying again cannot help.
    Damage(String),
    /// It says nothing of the bytes on disk.
    Io(io::Error),
}

impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

impl From<sled::Error> for Failure {
    fn from(error: sled::Error) -> Self {
        use io::ErrorKind::{InvalidData, UnexpectedEof};
        match error {
            sled::Error::Io(cause) if !matches!(cause.kind(), UnexpectedEof | InvalidData) => {
                Self::Io(cause)
            }
            sled::Error::ReportableBug(bug) => Self::Io(io::Error::other(bug)),
            damage => Self::Damage(damage.to_string()),
        }
    }
}

pub(super) fn at(path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    move |cause| StoreError::Io { path: path.to_owned(), cause: Shortage::explain(cause) }
}

/// Blames the disk only for what may be its fault.
pub(super) fn unwritten(directory: &Path, cause: &io::Error) -> StoreError {
    let problem = cause.to_string();
    match Shortage::of(cause) {
        Some(Shortage::Space) | None => {
            StoreError::Write { directory: directory.to_owned(), problem }
        }
        Some(_) => at(directory)(io::Error::new(cause.kind(), problem)),
    }
}
