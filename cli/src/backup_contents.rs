//! The blobs that a backup's cases name, which lie in the folder `FILE.contents` beside it.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use npufuzz_coordinator::Command;
use npufuzz_model::BlobId;
use npufuzz_proto::request::Body;
use npufuzz_proto::{files, to_json};
use tempfile::NamedTempFile;

use crate::store::Store;

/// The name of a state's own folder too.
const CONTENTS: &str = "contents";
/// What stands before a blob's id in a case.
const STORED_RECIPE: &[u8] = br#""kind":"stored","id":""#;

pub fn named_in(backup: &[u8]) -> BTreeSet<BlobId> {
    let id_at = |start: usize| {
        let id = backup[start + STORED_RECIPE.len()..].split(|&byte| byte == b'"').next()?;
        BlobId::try_from(String::from_utf8(id.to_vec()).ok()?).ok()
    };
    memchr::memmem::find_iter(backup, STORED_RECIPE).filter_map(id_at).collect()
}

/// A blob that the store has lost does not keep the rest from being backed up.
pub fn save(store: &mut Store, ids: &BTreeSet<BlobId>, backup: &Path) -> anyhow::Result<()> {
    let folder = backup.with_added_extension(CONTENTS);
    for id in ids.iter().filter(|id| read(&folder, id).is_none()) {
        match store.ask_raw(Body::ActJson(to_json(&Command::FetchBlob { id: id.clone() }))) {
            Ok(bytes) => write(&folder, id, &bytes)?,
            Err(error) => tracing::warn!("the backup lacks the contents {id}: {error:#}"),
        }
    }
    if !ids.is_empty() {
        tracing::info!("its cases need the folder {}; keep the two together", folder.display());
    }
    Ok(())
}

/// Removes what only an earlier backup of this name needed, since it may be large and private.
pub fn keep_only(ids: &BTreeSet<BlobId>, backup: &Path) -> io::Result<()> {
    let Ok(entries) = fs::read_dir(backup.with_added_extension(CONTENTS)) else { return Ok(()) };
    for entry in entries.flatten() {
        let id = BlobId::try_from(entry.file_name().to_string_lossy().into_owned());
        if id.is_ok_and(|id| !ids.contains(&id)) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

pub fn restore(backup: &Path, state: &Path) -> anyhow::Result<()> {
    // A pipe cannot be read again, and has no folder beside it.
    if !backup.is_file() {
        return Ok(());
    }
    let (own, beside) = (state.join(CONTENTS), backup.with_added_extension(CONTENTS));
    let of_snapshot = backup.with_file_name(PathBuf::from_iter(["..", CONTENTS]));
    for id in named_in(&fs::read(backup)?).iter().filter(|id| read(&own, id).is_none()) {
        match read(&beside, id).or_else(|| read(&of_snapshot, id)) {
            Some(bytes) => write(&own, id, &bytes)?,
            None => tracing::warn!(
                "{} lacks {id}; a case that names it cannot run until that file is in {}",
                beside.display(),
                own.display()
            ),
        }
    }
    Ok(())
}

/// `None` for a damaged file too.
fn read(folder: &Path, id: &BlobId) -> Option<Vec<u8>> {
    fs::read(folder.join(id.as_str())).ok().filter(|bytes| BlobId::of(bytes) == *id)
}

fn write(folder: &Path, id: &BlobId, bytes: &[u8]) -> anyhow::Result<()> {
    let path = folder.join(id.as_str());
    let written = files::create_folder(folder).and_then(|()| replace(&path, bytes));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Leaves the older file or the whole new one, which only its owner can read.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(std::path::absolute(path)?.with_file_name(""))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    files::sync_name(path)
}
