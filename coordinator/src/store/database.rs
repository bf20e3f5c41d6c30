//! sled, with the syncs that it leaves out.
//!
//! It flushes its log with `sync_file_range`, which reaches neither the file's length nor the
//! disk's own cache. It never syncs its configuration, its folders, or the *blobs*: files of their
//! own for pages too large for the log.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use npufuzz_proto::files;

use super::{Change, FORMAT_KEY, FORMAT_VERSION, Failure, GROUP_KEY, Records, headroom};
use crate::StorageConfig;

/// We flush each group ourselves, but only sled's own flusher empties its half-used segments.
const CLEAN_EVERY_MS: u64 = 2000;
const LOG: &str = "db";
pub(super) const BLOBS: &str = "blobs";

/// Files with their lengths.
type Listing = BTreeSet<(PathBuf, u64)>;

pub(super) struct Database {
    sled: sled::Db,
    log: File,
    blobs: PathBuf,
    synced_blobs: Listing,
}

impl Database {
    pub fn open(folder: &Path, config: &StorageConfig) -> Result<(Self, Records), Failure> {
        let (blobs, mut synced_blobs) = (folder.join(BLOBS), Listing::new());
        files::create_folder(&blobs)?;
        // Recovery builds on whatever a killed process has left in the kernel's cache.
        sync_new(&blobs, &mut synced_blobs)?;
        sync_new(folder, &mut Listing::new())?;
        let settings = sled::Config::new()
            .cache_capacity(u64::from(config.cache_mib) << 20)
            .flush_every_ms(Some(CLEAN_EVERY_MS));
        let (sled, records) = recover(folder, settings)?;
        sync_new(&blobs, &mut synced_blobs)?;
        sync_new(folder, &mut Listing::new())?;
        Ok((Self { sled, log: File::open(folder.join(LOG))?, blobs, synced_blobs }, records))
    }

    pub fn records(&self) -> io::Result<Records> {
        Ok(records_of(&self.sled)?)
    }

    pub fn write(&mut self, changes: Vec<Change>, group: u64) -> io::Result<()> {
        let mut batch = sled::Batch::default();
        batch.insert(FORMAT_KEY, FORMAT_VERSION.to_string().as_bytes());
        batch.insert(GROUP_KEY, group.to_string().as_bytes());
        for Change { key, value } in changes {
            match value {
                Some(value) => batch.insert(key.as_bytes(), value),
                None => batch.remove(key.as_bytes()),
            }
        }
        self.sled.apply_batch(batch).map_err(readable)?;
        // Before the log names them: recovery passes over a missing blob, and keeps half a group.
        self.sync_blobs()?;
        self.sled.flush().map_err(readable)?;
        self.log.sync_data()
    }

    pub fn sync_blobs(&mut self) -> io::Result<()> {
        sync_new(&self.blobs, &mut self.synced_blobs)
    }
}

/// Opens sled, which mends the end of its log in place, and reads all its records.
pub(super) fn recover(
    folder: &Path,
    settings: sled::Config,
) -> Result<(sled::Db, Records), Failure> {
    // sled would take the table of pages that it was writing when it last died for a corrupt one.
    for (file, _) in list(folder)? {
        if file.extension().is_some_and(|extension| extension == "generating") {
            fs::remove_file(file)?;
        }
    }
    let (size, settings) = (size_of(folder)?, settings.path(folder));
    headroom::check(folder, size)?;
    let scan = || {
        let sled = open_sled(&settings)?;
        let records = records_of(&sled)?;
        Ok((sled, records))
    };
    catch_unwind(AssertUnwindSafe(scan)).unwrap_or_else(|panic| {
        // It panics on files that contradict each other, but also when the system refuses it.
        match panic.downcast_ref::<String>().filter(|message| message.contains("kind: ")) {
            Some(refusal) => Err(io::Error::other(format!("sled gave up: {refusal}")).into()),
            None => {
                headroom::check(folder, size)?;
                Err(Failure::Damage("sled could not recover it".into()))
            }
        }
    })
}

pub(super) fn size_of(folder: &Path) -> io::Result<u64> {
    Ok(list(folder)?.iter().chain(&list(&folder.join(BLOBS))?).map(|(_, length)| length).sum())
}

/// sled's threads hold its own lock for a moment after the last handle is dropped.
fn open_sled(settings: &sled::Config) -> sled::Result<sled::Db> {
    for _ in 0..1200 {
        match settings.open() {
            Err(error) if error.to_string().contains("could not acquire lock") => {
                std::thread::sleep(Duration::from_millis(25));
            }
            opened => return opened,
        }
    }
    Err(sled::Error::Io(rustix::io::Errno::BUSY.into()))
}

fn records_of(database: &sled::Db) -> sled::Result<Records> {
    let entry = |(key, value): (sled::IVec, sled::IVec)| {
        (String::from_utf8_lossy(&key).into_owned(), value.to_vec())
    };
    database.iter().map(|pair| pair.map(entry)).collect::<Result<_, _>>().map(Records)
}

/// Between its threads sled passes on an error's debug form, of which only the kind reads well.
fn readable(error: sled::Error) -> io::Error {
    match error {
        sled::Error::Io(cause) if cause.kind() == ErrorKind::StorageFull => cause.kind().into(),
        other => other.into(),
    }
}

/// Syncs the files of a folder that are new or have grown since `synced`, and then their names.
fn sync_new(folder: &Path, synced: &mut Listing) -> io::Result<()> {
    let present = list(folder)?;
    if present != *synced {
        for (file, _) in present.difference(synced) {
            unless_gone(files::sync(file))?;
        }
        files::sync(folder)?;
        *synced = present;
    }
    Ok(())
}

pub(super) fn list(folder: &Path) -> io::Result<Listing> {
    let mut listing = Listing::new();
    for entry in unless_gone(fs::read_dir(folder))?.into_iter().flatten() {
        let path = entry?.path();
        let file = unless_gone(fs::metadata(&path))?.filter(fs::Metadata::is_file);
        listing.extend(file.map(|file| (path, file.len())));
    }
    Ok(listing)
}

/// sled's cleaner may remove a file at any time.
fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
