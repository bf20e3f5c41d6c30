//! Backups that the coordinator takes by itself, as `snapshots/UNIX_SECONDS.jsonl`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::{Store, StoreError, at};
use crate::unix_now;

const FOLDER: &str = "snapshots";

impl Store {
    pub fn snapshot(&self) -> Result<(), StoreError> {
        if self.config.snapshots_kept == 0 {
            return Ok(());
        }
        let folder = self.directory.join(FOLDER);
        save(&folder, &self.backup()?).map_err(at(&folder))?;
        let mut old = list(&self.directory).into_iter().rev().skip(self.config.snapshots_kept);
        old.try_for_each(|(_, path)| fs::remove_file(path)).map_err(at(&folder))
    }

    /// In seconds since the Unix epoch.
    pub fn last_snapshot(&self) -> Option<u64> {
        list(&self.directory).pop().map(|(time, _)| time)
    }
}

/// What a user whose store is gone can do.
pub(super) fn offer(directory: &Path) -> String {
    match list(directory).pop() {
        Some((_, last)) => format!(
            "To go on from the last snapshot, run `npufuzz restore {} --state {}`",
            last.display(),
            directory.display()
        ),
        None => "There is no snapshot: `npufuzz restore` a backup, or use a new --state".into(),
    }
}

fn save(folder: &Path, backup: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let partial = folder.join("partial");
    let mut file = File::create(&partial)?;
    if let Err(error) = file.write_all(backup).and_then(|()| file.sync_all()) {
        // The store needs the room more.
        return fs::remove_file(partial).and(Err(error));
    }
    fs::rename(partial, folder.join(format!("{}.jsonl", unix_now())))
}

/// The oldest first.
fn list(directory: &Path) -> Vec<(u64, PathBuf)> {
    let entries = fs::read_dir(directory.join(FOLDER)).into_iter().flatten().flatten();
    let mut snapshots: Vec<_> = entries
        .filter_map(|entry| {
            let time = entry.file_name().to_str()?.strip_suffix(".jsonl")?.parse().ok()?;
            Some((time, entry.path()))
        })
        .collect();
    snapshots.sort();
    snapshots
}
