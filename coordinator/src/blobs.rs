//! The state's folder `contents`: a file for each blob that a stored case names.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use npufuzz_model::{Blob, BlobId};
use npufuzz_proto::files;

use crate::{Coordinator, Error, StoreError};

const PARTIAL: &str = "partial";
/// Also how long a blob may wait for the campaign that it was sent for.
const SWEEP_EVERY: Duration = Duration::from_secs(3600);

pub(crate) struct Blobs {
    folder: PathBuf,
    /// With when each was last given, unless that was before this process.
    held: Mutex<BTreeMap<BlobId, (Blob, Option<Instant>)>>,
}

impl Blobs {
    /// Reads no blob until a case needs it.
    pub fn open(state: &Path) -> Self {
        let blobs = Self { folder: state.join("contents"), held: Mutex::default() };
        let id = |path: PathBuf| BlobId::try_from(path.file_name()?.to_str()?.to_owned()).ok();
        blobs.files().filter_map(id).for_each(|id| blobs.hold(id, None));
        blobs
    }

    /// Writes a blob that this process holds.
    pub fn keep(&self, id: &BlobId) -> Result<(), Error> {
        let path = self.path(id);
        if !path.is_file() {
            let blob = Blob::find(id);
            let bytes = blob.as_ref().and_then(Blob::bytes).ok_or_else(|| missing(id))?;
            let write = || {
                files::create_folder(&self.folder)?;
                let mut file = File::create(path.with_extension(PARTIAL))?;
                file.write_all(bytes)?;
                file.sync_all()?;
                fs::rename(path.with_extension(PARTIAL), &path)?;
                files::sync(&self.folder)
            };
            write().map_err(|cause| self.unusable(cause))?;
        }
        self.hold(id.clone(), Some(Instant::now()));
        Ok(())
    }

    /// Takes a blob from another host, in pieces that come in order.
    pub fn receive(
        &self,
        id: &BlobId,
        offset: u64,
        piece: &[u8],
        is_last: bool,
    ) -> Result<(), Error> {
        let partial = self.path(id).with_extension(PARTIAL);
        let open = || {
            files::create_folder(&self.folder)?;
            let file =
                File::options().write(true).create(true).truncate(offset == 0).open(&partial)?;
            Ok((file.metadata()?.len(), file))
        };
        let (length, file) = open().map_err(|cause| self.unusable(cause))?;
        if length != offset {
            return Err(Error::refused(
                "a piece of the contents came out of order; send them again",
            ));
        }
        let write = || {
            file.write_all_at(piece, offset)?;
            is_last.then(|| file.sync_all().and_then(|()| fs::read(&partial))).transpose()
        };
        let Some(whole) = write().map_err(|cause| self.unusable(cause))? else { return Ok(()) };
        if BlobId::of(&whole) != *id {
            return Err(Error::refused("the contents have another hash than their id"));
        }
        let named = fs::rename(&partial, self.path(id)).and_then(|()| files::sync(&self.folder));
        named.map_err(|cause| self.unusable(cause))?;
        self.keep(id)
    }

    pub fn read(&self, id: &BlobId) -> Result<Vec<u8>, Error> {
        fs::read(self.path(id)).map_err(|_| missing(id))
    }

    fn hold(&self, id: BlobId, given: Option<Instant>) {
        let path = self.path(&id);
        let blob = Blob::deferred(id.clone(), move || fs::read(&path).ok());
        self.held().insert(id, (blob, given));
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> + use<> {
        fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path())
    }

    fn path(&self, id: &BlobId) -> PathBuf {
        self.folder.join(id.as_str())
    }

    fn held(&self) -> MutexGuard<'_, BTreeMap<BlobId, (Blob, Option<Instant>)>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn unusable(&self, cause: io::Error) -> Error {
        StoreError::Io { path: self.folder.clone(), cause }.into()
    }
}

fn missing(id: &BlobId) -> Error {
    Error::Refused(format!("the state's folder `contents` lacks {id}"))
}

impl Coordinator {
    pub(crate) async fn keep_sweeping(self) -> Result<(), Error> {
        loop {
            self.blocking(|coordinator| {
                // The saved cases of a corpus name blobs too, which a finding must outlive.
                let saved = coordinator.corpus().blob_ids();
                if let Err(error) =
                    saved.into_iter().try_for_each(|id| coordinator.blobs().keep(id))
                {
                    tracing::warn!("the contents of saved cases are not stored: {error}");
                }
                coordinator.sweep_blobs(SWEEP_EVERY);
                Ok(())
            })
            .await?;
            tokio::time::sleep(SWEEP_EVERY).await;
        }
    }

    /// Removes the blobs that no record names, unless they were given within `grace`. They may be
    /// large, and private. One that cannot be removed now is tried again.
    pub(crate) fn sweep_blobs(&self, grace: Duration) {
        let blobs = self.blobs();
        let is_stale = |path: &PathBuf| {
            let age =
                fs::metadata(path).and_then(|file| file.modified()).map(|time| time.elapsed());
            path.extension().is_some_and(|e| e == PARTIAL)
                && matches!(age, Ok(Ok(age)) if age >= grace)
        };
        blobs.files().filter(is_stale).for_each(|path| drop(fs::remove_file(path)));
        if blobs.held().is_empty() {
            return;
        }
        let Ok(records) = self.commit().and_then(|_| Ok(self.store().backup()?)) else { return };
        let records = String::from_utf8_lossy(&records);
        blobs.held().retain(|id, (_, given)| {
            given.is_some_and(|given| given.elapsed() < grace)
                || records.contains(id.as_str())
                || fs::remove_file(blobs.path(id)).is_err()
        });
    }
}
