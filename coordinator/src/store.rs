//! The state directory: JSON records in sled, written in atomic groups.

mod backup;
mod snapshots;
mod table;

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) use backup::restore;
pub(crate) use table::{Change, Records, Table};

use crate::{StorageConfig, unix_now};

pub(crate) const FORMAT_VERSION: u64 = 1;
/// We flush each group ourselves, but only sled's own flusher empties its half-used segments.
const CLEAN_EVERY_MS: u64 = 2000;
const DATABASE: &str = "db";
/// Holds the number of the last group that reached the disk. sled recovers from some damage by
/// silently dropping its newest writes, which a count kept outside it reveals.
const FLUSHED: &str = "flushed";
/// The store's own keys, which backups leave out, begin with this.
const OWN_PREFIX: &str = "#";
const FORMAT_KEY: &str = "#format";
const GROUP_KEY: &str = "#group";

pub(crate) struct Store {
    directory: PathBuf,
    config: StorageConfig,
    database: sled::Db,
    group: u64,
    /// A group that failed is gone, so no later one may be written.
    failure: Option<String>,
    _lock: File,
}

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

enum OpenFailure {
    Damage(String),
    Other(StoreError),
}

impl Store {
    /// Opens or creates the store. If it is damaged, or `load` cannot read it, it is set aside.
    pub fn open<T>(
        directory: &Path,
        config: &StorageConfig,
        load: impl FnOnce(&Records) -> Result<T, String>,
    ) -> Result<(Self, T), StoreError> {
        let lock = lock(directory)?;
        let flushed = fs::read_to_string(directory.join(FLUSHED)).ok();
        if flushed.is_some() && !directory.join(DATABASE).exists() {
            let offer = snapshots::offer(directory);
            return Err(StoreError::Removed { directory: directory.to_owned(), offer });
        }
        let flushed = flushed.and_then(|text| text.trim().parse().ok()).unwrap_or(0);
        match read(&directory.join(DATABASE), config, flushed, load) {
            Ok((database, group, loaded)) => {
                let (directory, config) = (directory.to_owned(), config.clone());
                let store = Self { directory, config, database, group, failure: None, _lock: lock };
                Ok((store, loaded))
            }
            Err(OpenFailure::Damage(problem)) => Err(set_aside(directory, problem)),
            Err(OpenFailure::Other(error)) => Err(error),
        }
    }

    pub fn exists(directory: &Path) -> bool {
        [DATABASE, FLUSHED].iter().any(|name| directory.join(name).exists())
    }

    /// Writes all of `changes` or none, and returns once they are on disk.
    pub fn commit(&mut self, changes: Vec<Change>) -> Result<(), StoreError> {
        if self.failure.is_none() && !changes.is_empty() {
            self.failure = self.write_group(changes).err().map(|error| error.to_string());
        }
        self.failure.clone().map_or(Ok(()), |problem| {
            Err(StoreError::Write { directory: self.directory.clone(), problem })
        })
    }

    fn write_group(&mut self, changes: Vec<Change>) -> io::Result<()> {
        let free_mib = self.free_bytes()? >> 20;
        if free_mib < self.config.min_free_mib.into() {
            return Err(io::Error::other(format!("the disk is full ({free_mib} MiB free)")));
        }
        self.group += 1;
        write(&self.database, changes, self.group).map_err(|error| match error {
            // sled passes on an error's debug form, of which only the kind reads well.
            sled::Error::Io(cause) => io::Error::from(cause.kind()),
            other => other.into(),
        })?;
        replace_file(&self.directory.join(FLUSHED), self.group.to_string().as_bytes())
    }

    pub fn size_bytes(&self) -> io::Result<u64> {
        Ok(self.database.size_on_disk()?)
    }

    pub fn free_bytes(&self) -> io::Result<u64> {
        let disk = rustix::fs::statvfs(&self.directory)?;
        Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
    }
}

fn lock(directory: &Path) -> Result<File, StoreError> {
    fs::create_dir_all(directory).map_err(at(directory))?;
    let file = File::create(directory.join("lock")).map_err(at(directory))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(StoreError::InUse(directory.to_owned())),
        Err(TryLockError::Error(cause)) => Err(at(directory)(cause)),
    }
}

fn read<T>(
    path: &Path,
    config: &StorageConfig,
    flushed: u64,
    load: impl FnOnce(&Records) -> Result<T, String>,
) -> Result<(sled::Db, u64, T), OpenFailure> {
    let scan = || {
        let database = open_sled(path, config)?;
        let records = records_of(&database)?;
        Ok((database, records))
    };
    let (database, records) = match std::panic::catch_unwind(std::panic::AssertUnwindSafe(scan)) {
        Ok(Ok(opened)) => opened,
        Ok(Err(sled::Error::Io(cause))) if cause.raw_os_error().is_some() => {
            return Err(OpenFailure::Other(at(path)(cause)));
        }
        Ok(Err(error)) => return Err(OpenFailure::Damage(error.to_string())),
        Err(_) => return Err(OpenFailure::Damage("sled could not recover it".into())),
    };
    let number = |key| records.get::<u64>(key).map(Option::unwrap_or_default);
    let found = number(FORMAT_KEY).map_err(OpenFailure::Damage)?;
    if found > FORMAT_VERSION {
        return Err(OpenFailure::Other(StoreError::TooNew { path: path.to_owned(), found }));
    }
    let group = number(GROUP_KEY).map_err(OpenFailure::Damage)?;
    if group < flushed {
        let problem = format!("it holds {group} of the {flushed} groups that were written");
        return Err(OpenFailure::Damage(problem));
    }
    Ok((database, group, load(&records).map_err(OpenFailure::Damage)?))
}

fn open_sled(path: &Path, config: &StorageConfig) -> sled::Result<sled::Db> {
    let settings = sled::Config::new()
        .path(path)
        .cache_capacity(u64::from(config.cache_mib) << 20)
        .flush_every_ms(Some(CLEAN_EVERY_MS));
    // sled's threads hold its own lock for a moment after the last handle is dropped.
    for _ in 0..200 {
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

fn write(database: &sled::Db, changes: Vec<Change>, group: u64) -> sled::Result<()> {
    let mut batch = sled::Batch::default();
    batch.insert(FORMAT_KEY, FORMAT_VERSION.to_string().as_bytes());
    batch.insert(GROUP_KEY, group.to_string().as_bytes());
    for Change { key, value } in changes {
        match value {
            Some(value) => batch.insert(key.as_bytes(), value),
            None => batch.remove(key.as_bytes()),
        }
    }
    database.apply_batch(batch)?;
    database.flush().map(drop)
}

fn set_aside(directory: &Path, problem: String) -> StoreError {
    let aside = directory.join(format!("{DATABASE}.damaged-{}", unix_now()));
    match fs::rename(directory.join(DATABASE), &aside) {
        Ok(()) => {
            let offer = snapshots::offer(directory);
            StoreError::Damaged { directory: directory.to_owned(), problem, aside, offer }
        }
        Err(cause) => at(directory)(cause),
    }
}

/// Readers see the old contents or the new, never a part.
fn replace_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    let partial = path.with_extension("partial");
    fs::write(&partial, contents)?;
    fs::rename(partial, path)
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    move |cause| StoreError::Io { path: path.to_owned(), cause }
}
