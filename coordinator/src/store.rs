//! The state directory: JSON records in sled, written in atomic groups.

mod backup;
mod copy;
mod database;
mod error;
mod headroom;
mod lock;
mod snapshots;
mod table;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub(crate) use backup::restore;
use database::Database;
pub use error::StoreError;
use error::{Failure, at};
use lock::Lock;
use npufuzz_proto::files;
pub(crate) use table::{Change, Records, Table};

use crate::{StorageConfig, unix_now};

pub(crate) const FORMAT_VERSION: u64 = 1;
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
    access: Access,
    /// Whether it serves one command, which must leave a coordinator's snapshots alone.
    is_local: bool,
}

enum Access {
    Write(Writer),
    /// What the store held when it was opened.
    Read(Records),
}

struct Writer {
    database: Database,
    group: u64,
    /// A group that failed is gone, so no later one may be written.
    failure: Option<io::Error>,
    _lock: Lock,
}

impl Store {
    /// Opens or creates the store. If it is damaged, or `load` cannot read it, it is set aside.
    pub fn open<T>(
        directory: &Path,
        config: &StorageConfig,
        load: impl FnOnce(&Records) -> Result<T, String>,
    ) -> Result<(Self, T), StoreError> {
        let lock = Lock::for_writing(directory)?;
        let (database, _, group, loaded) =
            checked(directory, load, |folder| Database::open(folder, config))?;
        let access = Access::Write(Writer { database, group, failure: None, _lock: lock });
        Ok((
            Self {
                directory: directory.to_owned(),
                config: config.clone(),
                access,
                is_local: false,
            },
            loaded,
        ))
    }

    /// Like [`Self::open`], but writes nothing to a sound store's disk, and keeps no lock.
    pub fn read<T>(
        directory: &Path,
        load: impl FnOnce(&Records) -> Result<T, String>,
    ) -> Result<(Self, T), StoreError> {
        let _lock = Lock::for_reading(directory)?;
        let ((), records, _, loaded) =
            checked(directory, load, |folder| Ok(((), copy::read(folder)?)))?;
        let (config, access) = (StorageConfig::default(), Access::Read(records));
        Ok((Self { directory: directory.to_owned(), config, access, is_local: false }, loaded))
    }

    pub fn exists(directory: &Path) -> bool {
        [DATABASE, FLUSHED].iter().any(|name| directory.join(name).exists())
    }

    pub fn is_writable(&self) -> bool {
        matches!(self.access, Access::Write(_))
    }

    /// Writes all of `changes` or none, and returns once they would outlast a power cut.
    pub fn commit(&mut self, changes: Vec<Change>) -> Result<(), StoreError> {
        let Access::Write(writer) = &mut self.access else {
            return Err(at(&self.directory)(io::Error::other("it was opened only for reading")));
        };
        if writer.failure.is_none() {
            writer.failure = writer.write_group(&self.directory, &self.config, changes).err();
        }
        writer
            .failure
            .as_ref()
            .map_or(Ok(()), |cause| Err(error::unwritten(&self.directory, cause)))
    }

    pub fn size_bytes(&self) -> io::Result<u64> {
        database::size_of(&self.directory.join(DATABASE))
    }

    pub fn free_bytes(&self) -> io::Result<u64> {
        headroom::free_bytes(&self.directory)
    }
}

impl Writer {
    fn write_group(
        &mut self,
        directory: &Path,
        config: &StorageConfig,
        changes: Vec<Change>,
    ) -> io::Result<()> {
        if changes.is_empty() {
            // sled's cleaner writes between groups too.
            return self.database.sync_blobs();
        }
        headroom::check_space(directory, u64::from(config.min_free_mib) << 20)?;
        self.group += 1;
        self.database.write(changes, self.group)?;
        replace_file(&directory.join(FLUSHED), self.group.to_string().as_bytes())
    }
}

/// Gives what `open` does, the number of the last group, and what `load` makes of the records.
fn checked<D, T>(
    directory: &Path,
    load: impl FnOnce(&Records) -> Result<T, String>,
    open: impl FnOnce(&Path) -> Result<(D, Records), Failure>,
) -> Result<(D, Records, u64, T), StoreError> {
    let (folder, count) = (directory.join(DATABASE), directory.join(FLUSHED));
    if count.exists() && !folder.exists() {
        let offer = snapshots::offer(directory);
        return Err(StoreError::Removed { directory: directory.to_owned(), offer });
    }
    let flushed = files::read_small(&count).ok().and_then(|text| text.trim().parse().ok());
    let damaged = |problem| set_aside(directory, problem);
    let (opened, records) = open(&folder).map_err(|failure| match failure {
        Failure::Damage(problem) => damaged(problem),
        Failure::Io(cause) => at(&folder)(cause),
    })?;
    let number = |key| records.get::<u64>(key).map(Option::unwrap_or_default).map_err(damaged);
    let found = number(FORMAT_KEY)?;
    if found > FORMAT_VERSION {
        return Err(StoreError::TooNew { path: folder, found });
    }
    let group = number(GROUP_KEY)?;
    if let Some(flushed) = flushed.filter(|flushed: &u64| group < *flushed) {
        return Err(damaged(format!("it holds {group} of the {flushed} groups that were written")));
    }
    let loaded = load(&records).map_err(damaged)?;
    Ok((opened, records, group, loaded))
}

fn set_aside(directory: &Path, problem: String) -> StoreError {
    let aside = directory.join(format!("{DATABASE}.damaged-{}", unix_now()));
    match fs::rename(directory.join(DATABASE), &aside).and_then(|()| files::sync(directory)) {
        Ok(()) => {
            let offer = snapshots::offer(directory);
            StoreError::Damaged { directory: directory.to_owned(), problem, aside, offer }
        }
        Err(cause) => at(directory)(io::Error::other(format!(
            "the store is damaged ({problem}), and cannot be set aside ({cause}); \
             `npufuzz restore` a snapshot or a backup into another folder"
        ))),
    }
}

/// Readers see the old contents or the new, never a part, even after a power cut.
fn replace_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    let partial = path.with_file_name("partial");
    let mut file = File::create(&partial)?;
    if let Err(error) = file.write_all(contents).and_then(|()| file.sync_all()) {
        // The store needs the room more.
        return fs::remove_file(partial).and(Err(error));
    }
    fs::rename(partial, path)?;
    files::sync_name(path)
}
