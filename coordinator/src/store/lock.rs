//! One writer of a state directory, or any number of readers.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::Path;

use npufuzz_proto::files;

use super::{StoreError, at};

const NAME: &str = "lock";

pub(super) struct Lock(File);

impl Lock {
    pub fn for_writing(directory: &Path) -> Result<Self, StoreError> {
        files::create_folder(directory).map_err(at(directory))?;
        let file = File::create(directory.join(NAME)).map_err(at(directory))?;
        Self::taken(file.try_lock(), file, directory)
    }

    /// A copy of a state directory may lack the file, and then has no writer.
    pub fn for_reading(directory: &Path) -> Result<Option<Self>, StoreError> {
        match File::open(directory.join(NAME)) {
            Ok(file) => Self::taken(file.try_lock_shared(), file, directory).map(Some),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(at(directory)(cause)),
        }
    }

    fn taken(
        attempt: Result<(), TryLockError>,
        file: File,
        directory: &Path,
    ) -> Result<Self, StoreError> {
        match attempt {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => Err(StoreError::InUse(directory.to_owned())),
            Err(TryLockError::Error(cause)) => Err(at(directory)(cause)),
        }
    }
}

/// Closing the file is not enough while a child that another thread is starting shares it.
impl Drop for Lock {
    fn drop(&mut self) {
        self.0.unlock().ok();
    }
}
