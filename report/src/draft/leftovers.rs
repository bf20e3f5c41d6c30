//! The files of an earlier draft that a new one in the same folder does not have.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use super::DraftError;

/// The names that the folder's last draft wrote. Any other file is the user's, whatever its name.
const LISTING: &str = ".draft-files";

/// After `new` has been written.
pub(super) fn remove(folder: &Path, new: &BTreeMap<String, String>) -> Result<(), DraftError> {
    let listing = folder.join(LISTING);
    let earlier = fs::read_to_string(&listing).unwrap_or_default();
    let stale = earlier.lines().filter(|name| !new.contains_key(*name));
    for path in stale.filter_map(|name| Path::new(name).file_name()).map(|it| folder.join(it)) {
        match fs::remove_file(&path) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                return Err(DraftError::Write { path, cause });
            }
            _ => {}
        }
    }
    let names: String = new.keys().flat_map(|name| [name, "\n"]).collect();
    fs::write(&listing, names).map_err(|cause| DraftError::Write { path: listing, cause })
}
