//! A sandbox's private folder: what its processes print, and what CANN logs.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::identity::files_under;
use crate::installation::file_name;

const KEPT_LOG_FILES: usize = 8;

pub(crate) struct Logs(TempDir);

/// The length of each file at one moment.
pub(crate) struct Mark(HashMap<PathBuf, u64>);

impl Logs {
    pub fn create() -> io::Result<Self> {
        tempfile::Builder::new().prefix("npufuzz-sandbox-").tempdir().map(Self)
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn cann_folder(&self) -> PathBuf {
        self.folder().join("cann")
    }

    /// The file behind the standard output and error of one worker's processes. It is made anew
    /// if a cleaner of temporary folders has removed it.
    pub fn open_output(&self, worker: usize) -> io::Result<File> {
        fs::create_dir_all(self.folder())?;
        File::options().create(true).append(true).open(self.output(worker))
    }

    pub fn output_length(&self, worker: usize) -> u64 {
        fs::metadata(self.output(worker)).map_or(0, |meta| meta.len())
    }

    /// The end of what was printed since the output had length `since`.
    pub fn output_tail(&self, worker: usize, since: u64, bytes: u64) -> String {
        tail(&self.output(worker), since, bytes).unwrap_or_default()
    }

    /// The end of what each worker has printed, the latest last.
    pub fn output_tails(&self, bytes: u64) -> String {
        let files = (0..).map(|worker| self.output(worker)).take_while(|file| file.exists());
        oldest_first(files).iter().filter_map(|file| tail(file, 0, bytes).ok()).collect()
    }

    /// The end of CANN's newest host log.
    pub fn cann_tail(&self, bytes: u64) -> String {
        let files = self.cann_files();
        let newest = files.iter().rfind(|file| is_host_log(file)).or(files.last());
        newest.and_then(|file| tail(file, 0, bytes).ok()).unwrap_or_default()
    }

    pub fn mark(&self, worker: usize) -> Mark {
        let files = files_under(&self.cann_folder()).chain([self.output(worker)]);
        Mark(
            files.filter_map(|file| Some((file.clone(), fs::metadata(file).ok()?.len()))).collect(),
        )
    }

    /// The end of what was printed since the mark, and of what one process has logged since.
    pub fn since(&self, mark: &Mark, worker: usize, process: u32, bytes: u64) -> String {
        // A process that is gone may have had the same id, so the mark counts for its files too.
        let news = |file: &PathBuf| {
            let start = mark.0.get(file).copied().unwrap_or(0);
            let text = tail(file, start, bytes).unwrap_or_default();
            match text.split_once('\n') {
                Some((_, whole_lines)) if text.len() as u64 >= bytes => whole_lines.to_owned(),
                _ => text,
            }
        };
        let prefix = format!("plog-{process}_");
        let is_own = |file: &PathBuf| is_host_log(file) && file_name(file).starts_with(&prefix);
        let newest = self.cann_files().into_iter().rfind(is_own);
        [self.output(worker)].iter().chain(&newest).map(news).collect()
    }

    /// CANN caps the logs of one process, but each restart brings a new set.
    pub fn prune(&self, live_processes: &[u32]) {
        let marks = Vec::from_iter(live_processes.iter().map(|process| format!("-{process}_")));
        let is_closed = |file: &&PathBuf| !marks.iter().any(|mark| file_name(file).contains(mark));
        for file in self.cann_files().iter().rev().filter(is_closed).skip(KEPT_LOG_FILES) {
            // A file that stays is tried again at the next restart.
            let _ = fs::remove_file(file);
        }
    }

    fn cann_files(&self) -> Vec<PathBuf> {
        oldest_first(files_under(&self.cann_folder()))
    }

    fn output(&self, worker: usize) -> PathBuf {
        self.folder().join(format!("output-{worker}.log"))
    }
}

fn oldest_first(files: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut files = Vec::from_iter(files);
    files.sort_by_cached_key(|file| fs::metadata(file).and_then(|meta| meta.modified()).ok());
    files
}

fn is_host_log(file: &Path) -> bool {
    file.parent().is_some_and(|folder| folder.ends_with("debug/plog"))
}

fn tail(path: &Path, since: u64, bytes: u64) -> io::Result<String> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len();
    // A file shorter than `since` has been emptied meanwhile.
    let since = if since > length { 0 } else { since };
    file.seek(SeekFrom::Start(length.saturating_sub(bytes).max(since)))?;
    let mut text = Vec::new();
    file.take(bytes).read_to_end(&mut text)?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}
