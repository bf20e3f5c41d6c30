//! Reports with hits, kept as `FARM/LEASE.pb` until the coordinator has stored them.
//!
//! A device gets no job while the link is down, so the spool holds a few files for each.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::PathBuf;

use npufuzz_proto::{Report, files};
use prost::Message;

use crate::AgentError;

const EXTENSION: &str = "pb";

/// Without a folder it keeps nothing.
pub(crate) struct Spool(Option<PathBuf>);

impl Spool {
    pub fn open(folder: Option<PathBuf>) -> Result<Self, AgentError> {
        if let Some(path) = &folder {
            let writable = files::create_folder(path).and_then(|()| tempfile::tempfile_in(path));
            writable.map_err(|cause| AgentError::Spool { path: path.clone(), cause })?;
        }
        Ok(Self(folder))
    }

    /// The report is still in memory, so a full disk need not stop the agent.
    pub fn keep(&self, farm: u64, report: &Report) {
        let (Some(folder), Some(path)) = (self.folder(farm), self.file(farm, report.lease)) else {
            return;
        };
        let write = || -> io::Result<()> {
            files::create_folder(&folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            io::Write::write_all(&mut file, &report.encode_to_vec())?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            files::sync(&folder)
        };
        if let Err(error) = write() {
            tracing::warn!("cannot keep hits in {}: {error}", path.display());
        }
    }

    /// Most reports have no file. One that a power cut brings back is sent again, and counts once.
    pub fn remove(&self, farm: u64, lease: u64) {
        self.file(farm, lease).map(fs::remove_file);
    }

    pub fn load(&self, farm: u64) -> BTreeMap<u64, Report> {
        let entries = self.folder(farm).into_iter().flat_map(fs::read_dir).flatten().flatten();
        let files = entries.map(|entry| entry.path());
        let read = |path: PathBuf| {
            let report = Report::decode(fs::read(&path).ok()?.as_slice());
            let report = report.ok().filter(|report| report.outcome.is_some());
            if report.is_none() {
                tracing::warn!("{} is damaged, and is not sent; remove it", path.display());
            }
            report.map(|report| (report.lease, report))
        };
        files
            .filter(|path| path.extension().is_some_and(|e| e == EXTENSION))
            .filter_map(read)
            .collect()
    }

    fn folder(&self, farm: u64) -> Option<PathBuf> {
        Some(self.0.as_ref()?.join(format!("{farm:016x}")))
    }

    fn file(&self, farm: u64, lease: u64) -> Option<PathBuf> {
        Some(self.folder(farm)?.join(format!("{lease:016x}.{EXTENSION}")))
    }
}
