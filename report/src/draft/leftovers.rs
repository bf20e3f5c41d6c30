//! The files of an earlier draft that a new one in the same folder does not have.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use serde_json::Value;

use super::{CASE, CONTROL, DraftError, EMAIL, ISSUE_EN, ISSUE_ZH, MANIFEST, TTK};
use crate::repro::{SCRIPT, SOURCE};

pub(super) fn remove(folder: &Path, new: &BTreeMap<String, String>) -> Result<(), DraftError> {
    // Where no draft has been, even a `case.json` is the user's.
    if ![ISSUE_ZH, ISSUE_EN].iter().all(|name| folder.join(name).is_file()) {
        return Ok(());
    }
    let failure = |path: &Path, cause| DraftError::Write { path: path.to_owned(), cause };
    let stems = Vec::from_iter([CASE, CONTROL].into_iter().flat_map(|it| data_stems(folder, it)));
    let entries = fs::read_dir(folder).map_err(|cause| failure(folder, cause))?.flatten();
    let files = entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_file()));
    let names = files.filter_map(|entry| entry.file_name().into_string().ok());
    for name in names.filter(|name| !new.contains_key(name) && is_of_a_draft(name, &stems)) {
        let path = folder.join(name);
        match fs::remove_file(&path) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(failure(&path, cause)),
            _ => {}
        }
    }
    Ok(())
}

/// `STEM_ARG` for each argument of the case that the earlier draft has as `STEM.json`.
fn data_stems(folder: &Path, stem: &str) -> Vec<String> {
    let text = fs::read(folder.join(format!("{stem}.json"))).unwrap_or_default();
    let case: Value = serde_json::from_slice(&text).unwrap_or_default();
    let args = case["args"].as_object().into_iter().flat_map(|args| args.keys());
    args.map(|arg| format!("{stem}_{arg}")).collect()
}

fn is_of_a_draft(name: &str, data_stems: &[String]) -> bool {
    let Some(stem) = name.strip_suffix(".hex") else {
        return [EMAIL, MANIFEST, TTK, SOURCE, SCRIPT].contains(&name)
            || matches!(name.strip_suffix(".json"), Some(CASE | CONTROL));
    };
    let is_numbered = |start: &str| stem.strip_prefix(start).is_some_and(is_number);
    is_numbered("repro_data")
        || data_stems.iter().any(|known| stem == known || is_numbered(&format!("{known}_")))
}

fn is_number(text: &str) -> bool {
    text.parse::<usize>().is_ok_and(|number| number.to_string() == text)
}
