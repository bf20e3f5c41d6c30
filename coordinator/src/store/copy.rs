//! Reading a store without writing to its disk. sled cannot, so it gets a copy.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use tempfile::TempDir;

use super::database::{self, BLOBS};
use super::{Failure, Records, headroom};

/// The temporary folder is often on the very disk that is full.
const IN_MEMORY: &str = "/dev/shm";

pub(super) fn read(folder: &Path) -> Result<Records, Failure> {
    let room = database::size_of(folder)? + 2 * headroom::RECOVERY_BYTES;
    let copy = scratch(env::temp_dir(), room).or_else(|cause| {
        scratch(IN_MEMORY.into(), room).map_err(|_| {
            let problem = format!("{cause}; point TMPDIR at a folder with room for a copy of it");
            io::Error::new(cause.kind(), problem)
        })
    })?;
    fs::create_dir(copy.path().join(BLOBS))?;
    for part in ["", BLOBS] {
        for (file, _) in database::list(&folder.join(part))? {
            // Without the permissions, which may forbid writing.
            let to = copy.path().join(part).join(file.file_name().unwrap_or_default());
            io::copy(&mut File::open(&file)?, &mut File::create(to)?)?;
        }
    }
    let settings = sled::Config::new().temporary(true).flush_every_ms(None).cache_capacity(1 << 20);
    Ok(database::recover(copy.path(), settings)?.1)
}

fn scratch(parent: PathBuf, room: u64) -> io::Result<TempDir> {
    headroom::check_space(&parent, room)?;
    let private = Permissions::from_mode(0o700);
    tempfile::Builder::new().prefix("npufuzz-read-").permissions(private).tempdir_in(parent)
}
