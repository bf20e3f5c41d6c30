//! What both ends do with their own files: read a small one, and make one outlast a power cut.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::Path;

const MAX_SMALL_BYTES: u64 = 1 << 20;

/// Settings, a token or a certificate. A file without end is refused.
pub fn read_small(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_SMALL_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_SMALL_BYTES {
        return Err(io::Error::new(ErrorKind::FileTooLarge, "it is past the limit of 1 MiB"));
    }
    String::from_utf8(bytes)
        .map_err(|_| io::Error::new(ErrorKind::InvalidData, "it is not text; save it as UTF-8"))
}

/// Waits until a file's contents, or the names in a folder, are on the disk.
pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Waits until the name that a file or folder has just been given is on the disk.
pub fn sync_name(path: &Path) -> io::Result<()> {
    std::path::absolute(path)?.parent().map_or(Ok(()), sync)
}

/// Makes a folder with its missing parents, and waits until their names are on the disk.
pub fn create_folder(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let missing = Vec::from_iter(path.ancestors().take_while(|folder| !folder.exists()));
    fs::create_dir_all(&path)?;
    missing.into_iter().try_for_each(sync_name)
}
