//! Backups: a header, one line of JSON for each record, and a last line that shows the file is whole.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use npufuzz_proto::{files, to_json};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::{
    Access, Change, DATABASE, Database, FLUSHED, FORMAT_VERSION, Failure, Lock, OWN_PREFIX,
    Records, Store, StoreError, at, replace_file,
};
use crate::{StorageConfig, unix_now};

const MAX_HEADER_BYTES: u64 = 4 << 10;
const MAX_LINE_BYTES: u64 = 256 << 20;
const MAX_BLANK_LINES: usize = 10_000;

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    npufuzz_backup: u64,
    #[serde(default)]
    taken: u64,
    /// Orders the snapshots of one state directory, from 1, whatever the clock said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<u64>,
    /// Whether a command took the snapshot, and not a coordinator.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub local: bool,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Line {
    Record { key: String, value: Value },
    End(End),
}

#[derive(Deserialize)]
struct End {
    records: usize,
    /// Of the lines before it. The first release wrote none.
    sha256: Option<String>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl Store {
    pub fn backup(&self) -> Result<Vec<u8>, StoreError> {
        self.backup_as(None)
    }

    pub(super) fn backup_as(&self, snapshot: Option<u64>) -> Result<Vec<u8>, StoreError> {
        let local = self.is_local && snapshot.is_some();
        let header = Header { npufuzz_backup: FORMAT_VERSION, taken: unix_now(), snapshot, local };
        Ok(match &self.access {
            Access::Read(records) => write(&header, records),
            Access::Write(writer) => {
                write(&header, &writer.database.records().map_err(at(&self.directory))?)
            }
        })
    }
}

/// No line feed ends it, so that every byte of it is needed.
fn write(header: &Header, records: &Records) -> Vec<u8> {
    let (mut out, mut count) = ([&to_json(header)[..], b"\n"].concat(), 0);
    for (key, value) in records.0.iter().filter(|(key, _)| !key.starts_with(OWN_PREFIX)) {
        let parts: [&[u8]; 5] = [b"{\"key\":", &to_json(key), b",\"value\":", value, b"}\n"];
        out.extend(parts.concat());
        count += 1;
    }
    let end = json!({"records": count, "sha256": hex::encode(Sha256::digest(&out))});
    out.extend(to_json(&end));
    out
}

/// Makes a store in `directory` from a backup that `check` accepts, or changes nothing.
pub(crate) fn restore(
    backup: &Path,
    directory: &Path,
    check: impl FnOnce(&Records) -> Result<(), String>,
) -> Result<usize, StoreError> {
    let records = Reader::open(backup)?.records(check)?;
    let _lock = Lock::for_writing(directory)?;
    if directory.join(DATABASE).exists() {
        return Err(StoreError::Occupied(directory.to_owned()));
    }
    let count = records.0.len();
    install(records, directory).map_err(at(directory))?;
    Ok(count)
}

fn install(records: Records, directory: &Path) -> io::Result<()> {
    let staging = directory.join(format!("{DATABASE}.restoring"));
    if staging.exists() {
        fs::remove_dir_all(&staging)?;
    }
    let changes = records.0.into_iter().map(|(key, value)| Change { key, value: Some(value) });
    match Database::open(&staging, &StorageConfig::default()) {
        Ok((mut database, _)) => database.write(changes.collect(), 1)?,
        Err(Failure::Io(cause)) => return Err(cause),
        Err(Failure::Damage(problem)) => return Err(io::Error::other(problem)),
    }
    replace_file(&directory.join(FLUSHED), b"1")?;
    fs::rename(staging, directory.join(DATABASE))?;
    files::sync(directory)
}

pub(super) struct Reader<'a> {
    path: &'a Path,
    file: BufReader<File>,
    line: usize,
    /// Of the lines so far, as they were written: an editor may have changed their ends.
    digest: Sha256,
}

impl<'a> Reader<'a> {
    pub fn open(path: &'a Path) -> Result<Self, StoreError> {
        let file = BufReader::new(File::open(path).map_err(at(path))?);
        Ok(Self { path, file, line: 0, digest: Sha256::new() })
    }

    pub fn header(&mut self) -> Result<Header, StoreError> {
        let first = self.next_line(MAX_HEADER_BYTES).ok().flatten().unwrap_or_default();
        let header: Header = serde_json::from_slice(&first)
            .map_err(|_| self.unusable("it does not start with the header of `npufuzz backup`"))?;
        match header.npufuzz_backup {
            ..=FORMAT_VERSION => Ok(header),
            found => Err(StoreError::TooNew { path: self.path.to_owned(), found }),
        }
    }

    pub fn records(
        mut self,
        check: impl FnOnce(&Records) -> Result<(), String>,
    ) -> Result<Records, StoreError> {
        self.header()?;
        let mut read = Records::default();
        let (end, digest) = loop {
            let before = self.digest.clone();
            let line = self.next_line(MAX_LINE_BYTES)?.ok_or_else(|| {
                self.unusable("it is cut short: the last line, with the count, is missing")
            })?;
            let problem = match serde_json::from_slice(&line) {
                Ok(Line::Record { key, value }) => match read.0.insert(key, to_json(&value)) {
                    None => continue,
                    Some(_) => "repeats a record",
                },
                Ok(Line::End(end)) => break (end, hex::encode(before.finalize())),
                Err(_) => "is not a whole record",
            };
            return Err(self.unusable(format!("line {} {problem}", self.line)));
        };
        if end.records != read.0.len() {
            return Err(self.unusable(format!(
                "it has {} of {} records",
                read.0.len(),
                end.records
            )));
        }
        if self.next_line(MAX_HEADER_BYTES)?.is_some() {
            return Err(self.unusable(format!("line {} follows the last line", self.line)));
        }
        check(&read).map_err(|problem| self.unusable(problem))?;
        // Where the checksum is missing, an unknown key is its own, garbled.
        if !end.sha256.map_or(end.unknown.is_empty(), |written| written == digest) {
            return Err(self.unusable("its checksum is wrong, so it has changed since it was made"));
        }
        Ok(read)
    }

    /// The next that is not blank.
    fn next_line(&mut self, limit: u64) -> Result<Option<Vec<u8>>, StoreError> {
        for _ in 0..=MAX_BLANK_LINES {
            let mut bytes = Vec::new();
            let mut limited = self.file.by_ref().take(limit + 1);
            if limited.read_until(b'\n', &mut bytes).map_err(at(self.path))? == 0 {
                return Ok(None);
            }
            self.line += 1;
            if bytes.len() as u64 > limit {
                let line = self.line;
                return Err(
                    self.unusable(format!("line {line} is past the limit of {limit} bytes"))
                );
            }
            let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
            if !text.is_empty() {
                self.digest.update(text);
                self.digest.update(b"\n");
                return Ok(Some(text.to_vec()));
            }
        }
        Err(self.unusable(format!("it has more than {MAX_BLANK_LINES} blank lines in a row")))
    }

    fn unusable(&self, problem: impl ToString) -> StoreError {
        StoreError::Backup { path: self.path.to_owned(), problem: problem.to_string() }
    }
}
