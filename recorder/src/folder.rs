//! The temporary folder that holds the library, its settings and the processes' journals.

#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

use memmap2::MmapRaw;
use npufuzz_model::{Dtype, Format};
use npufuzz_recorder_preload::wire::{ElementType, JOURNALS_FOLDER, Ring, SETTINGS_FILE, Settings};
use tempfile::TempDir;

use crate::{Options, Summary};

const LIBRARY_NAME: &str = "libnpufuzz_record.so";
static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libnpufuzz_record.so"));

pub(crate) struct Folder {
    folder: TempDir,
    /// Locked, which tells the library that its journal is being read.
    _settings: File,
}

/// The reading end of one process's journal.
pub(crate) struct Journal {
    pub ring: Ring,
    _map: MmapRaw,
    file: File,
}

impl Folder {
    pub fn create(options: &Options) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("npufuzz-record-").tempdir()?;
        if folder.path().to_string_lossy().contains([' ', ':']) {
            return Err(io::Error::other("LD_PRELOAD cannot name a path with a space or a colon"));
        }
        fs::write(folder.path().join(LIBRARY_NAME), LIBRARY)?;
        fs::create_dir(folder.path().join(JOURNALS_FOLDER))?;
        fs::write(folder.path().join(SETTINGS_FILE), settings(options).to_bytes())?;
        let settings = File::options().write(true).open(folder.path().join(SETTINGS_FILE))?;
        settings.lock()?;
        Ok(Self { folder, _settings: settings })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn library(&self) -> PathBuf {
        self.path().join(LIBRARY_NAME)
    }

    /// Each is unlinked once it is mapped, so its space is freed with its process. One that cannot
    /// be opened is tried again the next time.
    pub fn new_journals(&self, summary: &mut Summary) -> Vec<Journal> {
        let entries =
            fs::read_dir(self.path().join(JOURNALS_FOLDER)).into_iter().flatten().flatten();
        let mut warn = |error| summary.warn(format!("cannot read a process's journal: {error}"));
        entries.filter_map(|entry| Journal::open(&entry.path()).map_err(&mut warn).ok()).collect()
    }
}

impl Journal {
    fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(path)?;
        let map = MmapRaw::map_raw(&file)?;
        let start = NonNull::new(map.as_mut_ptr()).filter(|_| map.len() == Ring::FILE_BYTES);
        let start = start.ok_or_else(|| io::Error::other("it has the wrong size"))?;
        fs::remove_file(path)?;
        // SAFETY: the mapping has that size, and is kept beside the ring.
        Ok(Self { ring: unsafe { Ring::new(start) }, _map: map, file })
    }

    /// Whether its process has exited, died or called `exec`.
    pub fn has_ended(&self) -> bool {
        self.file.try_lock().is_ok()
    }
}

fn settings(options: &Options) -> Settings {
    let element_type = |code| {
        let dtype = Dtype::from_code(code).unwrap_or(Dtype::Undefined);
        let is_control = dtype.integer_range().is_some() && dtype.bits() >= 8;
        ElementType { bits: dtype.bits().into(), is_control }
    };
    let last_code = Dtype::ALL.iter().map(|dtype| dtype.code()).max().unwrap_or(0);
    let plain = Format::ALL.iter().filter(|format| !format.is_blocked());
    Settings {
        synchronises: options.synchronises,
        control_limit: options.control_limit,
        save_limit: options.save_limit,
        plain_formats: plain.map(|format| 1 << format.code()).sum(),
        element_types: (0..=last_code.into()).map(element_type).collect(),
    }
}
