//! Backups: a header, one line of JSON for each record, and a count that shows the file is whole.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use npufuzz_proto::to_json;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Change, DATABASE, FLUSHED, FORMAT_VERSION, OWN_PREFIX, Records, Store, StoreError, at, lock,
    open_sled, records_of, replace_file, write,
};
use crate::{StorageConfig, unix_now};

#[derive(Deserialize)]
struct Header {
    npufuzz_backup: u64,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Line {
    Record { key: String, value: Value },
    End { records: usize },
}

impl Store {
    pub fn backup(&self) -> Result<Vec<u8>, StoreError> {
        let lines = || -> io::Result<_> {
            let Records(mut records) = records_of(&self.database)?;
            records.retain(|key, _| !key.starts_with(OWN_PREFIX));
            let mut out = Vec::new();
            writeln!(out, r#"{{"npufuzz_backup":{FORMAT_VERSION},"taken":{}}}"#, unix_now())?;
            for (key, value) in &records {
                let parts: [&[u8]; 5] =
                    [b"{\"key\":", &to_json(key), b",\"value\":", value, b"}\n"];
                out.extend(parts.concat());
            }
            writeln!(out, r#"{{"records":{}}}"#, records.len())?;
            Ok(out)
        };
        lines().map_err(at(&self.directory))
    }
}

/// Makes a store in `directory` from a backup that `check` accepts, or changes nothing.
pub(crate) fn restore(
    backup: &Path,
    directory: &Path,
    check: impl FnOnce(&Records) -> Result<(), String>,
) -> Result<usize, StoreError> {
    let records = read(backup)?;
    check(&records).map_err(|problem| StoreError::Backup { path: backup.to_owned(), problem })?;
    let _lock = lock(directory)?;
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
    write(&open_sled(&staging, &StorageConfig::default())?, changes.collect(), 1)?;
    replace_file(&directory.join(FLUSHED), b"1")?;
    fs::rename(staging, directory.join(DATABASE))
}

fn read(path: &Path) -> Result<Records, StoreError> {
    let unusable = |problem: String| StoreError::Backup { path: path.to_owned(), problem };
    let file = BufReader::new(File::open(path).map_err(at(path))?);
    let mut lines = (1..)
        .zip(file.lines())
        .filter(|(_, line)| !line.as_ref().is_ok_and(|line| line.trim().is_empty()));

    let first = lines.next().and_then(|(_, line)| line.ok()).unwrap_or_default();
    let header: Header = serde_json::from_str(first.trim_start_matches('\u{feff}'))
        .map_err(|_| unusable("it does not start with the header of `npufuzz backup`".into()))?;
    if header.npufuzz_backup > FORMAT_VERSION {
        return Err(StoreError::TooNew { path: path.to_owned(), found: header.npufuzz_backup });
    }

    let mut read = Records::default();
    for (number, line) in lines {
        match line.ok().and_then(|line| serde_json::from_str(&line).ok()) {
            Some(Line::Record { key, value }) => drop(read.0.insert(key, to_json(&value))),
            Some(Line::End { records }) if records == read.0.len() => return Ok(read),
            Some(Line::End { records }) => {
                return Err(unusable(format!("it has {} of {records} records", read.0.len())));
            }
            None => return Err(unusable(format!("line {number} is not a whole record"))),
        }
    }
    Err(unusable("it is cut short: the last line, with the count, is missing".into()))
}
