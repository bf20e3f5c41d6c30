//! Backups that the coordinator takes by itself, as `snapshots/UNIX_SECONDS.jsonl`.

use std::fs;
use std::path::{Path, PathBuf};

use npufuzz_proto::files;

use super::backup::Reader;
use super::{Store, StoreError, at, replace_file};
use crate::unix_now;

const FOLDER: &str = "snapshots";

/// The newest is the greatest. The clock may have been wrong, so the time only breaks ties.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Snapshot {
    /// 0 for those of the first release.
    number: u64,
    is_past: bool,
    time: u64,
    path: PathBuf,
    is_local: bool,
}

impl Store {
    pub fn spare_others_snapshots(&mut self) {
        self.is_local = true;
    }

    pub fn snapshot(&self) -> Result<(), StoreError> {
        let Some(older_kept) = self.config.snapshots_kept.checked_sub(1) else { return Ok(()) };
        let (folder, older) = (self.directory.join(FOLDER), newest_first(&self.directory));
        let number = older.first().map_or(0, |last| last.number).saturating_add(1);
        let backup = self.backup_as(Some(number))?;
        let (mut older, spared): (Vec<_>, Vec<_>) =
            older.into_iter().partition(|snapshot| snapshot.is_local || !self.is_local);
        let mut time = unix_now();
        // One of the same name would be overwritten.
        while spared.iter().any(|snapshot| snapshot.time == time) {
            time += 1;
        }
        let path = folder.join(format!("{time}.jsonl"));
        files::create_folder(&folder)
            .and_then(|()| replace_file(&path, &backup))
            .map_err(at(&folder))?;
        older.retain(|snapshot| snapshot.path != path);
        let mut surplus = older.into_iter().skip(older_kept);
        surplus.try_for_each(|snapshot| fs::remove_file(snapshot.path)).map_err(at(&folder))
    }

    /// In seconds since the Unix epoch.
    pub fn last_snapshot(&self) -> Option<u64> {
        newest_first(&self.directory).first().map(|snapshot| snapshot.time)
    }
}

/// What a user whose store is gone can do.
pub(super) fn offer(directory: &Path) -> String {
    // What damaged the store may have reached a snapshot too.
    let is_whole = |snapshot: &Snapshot| {
        Reader::open(&snapshot.path).and_then(|reader| reader.records(|_| Ok(()))).is_ok()
    };
    match newest_first(directory).into_iter().find(is_whole) {
        Some(last) => format!(
            "To go on from the last snapshot, run `npufuzz restore {} --state {}`",
            last.path.display(),
            directory.display()
        ),
        None => "There is no snapshot: `npufuzz restore` a backup, or use a new --state".into(),
    }
}

fn newest_first(directory: &Path) -> Vec<Snapshot> {
    let entries = fs::read_dir(directory.join(FOLDER)).into_iter().flatten().flatten();
    let snapshot = |entry: fs::DirEntry| {
        let time = entry.file_name().to_str()?.strip_suffix(".jsonl")?.parse().ok()?;
        let path = entry.path();
        let header = Reader::open(&path).and_then(|mut reader| reader.header());
        let (number, is_local) =
            header.map_or((0, false), |header| (header.snapshot.unwrap_or(0), header.local));
        Some(Snapshot { number, is_past: time <= unix_now(), time, path, is_local })
    };
    let mut snapshots = Vec::from_iter(entries.filter_map(snapshot));
    snapshots.sort_by(|one, other| other.cmp(one));
    snapshots
}
