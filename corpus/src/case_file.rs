//! Files of JSON cases, one a line, with the keys that a recording adds.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use npufuzz_model::{Blob, Case, CaseError, Slot, limits};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::contents_file::read_contents;

/// What may lie between two cases. A file without end has more.
const MAX_GAP_LINES: usize = 50_000;
const MAX_GAP_BYTES: usize = 256 << 20;

/// The cases of a file, as they are read and not yet conformed. Blank lines are passed over, and a
/// bad line costs only itself. `-` is standard input. Contents from files stay in memory for good.
pub fn read_cases(path: &Path) -> Result<CaseLines, CaseFileError> {
    if path == Path::new("-") {
        return Ok(CaseLines::new(path, Box::new(BufReader::new(io::stdin()))));
    }
    let open = || {
        let mut reader = BufReader::new(File::open(path)?);
        reader.fill_buf()?;
        Ok(reader)
    };
    let reader = open().map_err(|cause| CaseFileError::Read { path: path.to_owned(), cause })?;
    let file = path.canonicalize().ok().filter(|file| file.is_file());
    let folder = file.and_then(|file| Some(file.parent()?.to_owned()));
    Ok(CaseLines { folder, ..CaseLines::new(path, Box::new(reader)) })
}

/// Like [`read_cases`], with all that a line says. Contents from files last as long as their call,
/// and are refused unread if its tensors take more than `memory_limit`.
pub fn read_calls(
    path: &Path,
    memory_limit: u64,
) -> Result<impl Iterator<Item = Result<RecordedCall, CaseFileError>> + use<>, CaseFileError> {
    let mut lines = CaseLines { memory_limit, ..read_cases(path)? };
    Ok(std::iter::from_fn(move || lines.next_call()))
}

#[derive(Debug, thiserror::Error)]
pub enum CaseFileError {
    #[error("cannot read the cases in {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{}:{line}: {problem}", path.display())]
    Line { path: PathBuf, line: usize, problem: String },
}

#[derive(Debug, Clone)]
pub struct CaseLine {
    /// Counted from 1.
    pub line: usize,
    pub case: Case,
}

/// A case, and what became of it in the program that it was recorded from.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RecordedCall {
    /// Counted from 1.
    pub line: usize,
    pub case: Case,
    /// How often the call was made.
    pub count: u64,
    /// What the first phase returned.
    pub status: i32,
    /// The synchronise after it failed, or the process died in it.
    pub faulted: bool,
    /// The contents that the case names.
    #[serde(skip)]
    pub blobs: Vec<Blob>,
}

/// The keys beside `args` that are no part of the case.
#[derive(Deserialize)]
struct Circumstances {
    count: Option<u64>,
    status: Option<i32>,
    faulted: Option<bool>,
}

pub struct CaseLines {
    path: PathBuf,
    /// Where a tensor's `file` is found. Text that comes from no file has none.
    folder: Option<PathBuf>,
    memory_limit: u64,
    /// Gone after an I/O error, which would only repeat.
    reader: Option<Box<dyn BufRead + Send>>,
    line: usize,
    /// The lines and the bytes since the last case.
    gap: (usize, usize),
}

impl RecordedCall {
    /// The calls in a text, which can name no `file`. Errors call the text `name`.
    pub fn all_in(
        name: &str,
        text: Vec<u8>,
    ) -> impl Iterator<Item = Result<Self, CaseFileError>> + use<> {
        let mut lines = CaseLines::new(Path::new(name), Box::new(Cursor::new(text)));
        std::iter::from_fn(move || lines.next_call())
    }

    pub fn was_accepted(&self) -> bool {
        self.status == 0 && !self.faulted
    }
}

impl Iterator for CaseLines {
    type Item = Result<CaseLine, CaseFileError>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.next_call()?.map(|RecordedCall { line, case, blobs, .. }| {
            // A case alone has nowhere to hold them.
            std::mem::forget(blobs);
            CaseLine { line, case }
        }))
    }
}

impl CaseLines {
    pub(crate) fn new(path: &Path, reader: Box<dyn BufRead + Send>) -> Self {
        let (path, reader) = (path.to_owned(), Some(reader));
        Self { path, folder: None, memory_limit: u64::MAX, reader, line: 0, gap: (0, 0) }
    }

    pub(crate) fn error(&self, line: usize, problem: String) -> CaseFileError {
        CaseFileError::Line { path: self.path.clone(), line, problem }
    }

    fn next_call(&mut self) -> Option<Result<RecordedCall, CaseFileError>> {
        loop {
            let bytes = match self.next_line() {
                Ok(bytes) => bytes?,
                Err(cause) => {
                    self.reader = None;
                    return Some(Err(CaseFileError::Read { path: self.path.clone(), cause }));
                }
            };
            let call = match text_of(&bytes) {
                Ok("") => continue,
                text => text.and_then(|text| self.parse(text)),
            };
            if call.is_ok() {
                self.gap = (0, 0);
            }
            return Some(call.map_err(|problem| self.error(self.line, problem)));
        }
    }

    /// Keeps no more of a line than it takes to know that it is too long.
    fn next_line(&mut self) -> io::Result<Option<Vec<u8>>> {
        let Some(reader) = &mut self.reader else { return Ok(None) };
        let mut bytes = Vec::new();
        reader.take(limits::MAX_CASE_BYTES as u64 + 1).read_until(b'\n', &mut bytes)?;
        let mut length = bytes.len();
        if length > limits::MAX_CASE_BYTES && !bytes.ends_with(b"\n") {
            length += reader.take(MAX_GAP_BYTES as u64).skip_until(b'\n')?;
        }
        (self.line, self.gap) = (self.line + 1, (self.gap.0 + 1, self.gap.1 + length));
        if self.gap.0 > MAX_GAP_LINES || self.gap.1 > MAX_GAP_BYTES {
            let (line, mib) = (self.line, MAX_GAP_BYTES >> 20);
            return Err(io::Error::other(format!(
                "up to line {line} there is no case in {MAX_GAP_LINES} lines or {mib} MiB"
            )));
        }
        Ok((!bytes.is_empty()).then_some(bytes))
    }

    fn parse(&self, text: &str) -> Result<RecordedCall, String> {
        let explain = |error: serde_json::Error| {
            let is_broken_up = error.is_eof() || !text.starts_with('{');
            let advice = match is_broken_up {
                _ if text.contains('\r') => {
                    "; its lines end in CR alone, so save it with LF or CRLF"
                }
                true => "; write each case as one JSON object on one line",
                false => "",
            };
            format!("{}{advice}", CaseError::Json(error))
        };
        let (mut case, files) = match text.contains("\"file\"") {
            true => without_files(text).map_err(explain)?,
            false => (serde_json::from_str(text).map_err(explain)?, Vec::new()),
        };
        let Circumstances { count, status, faulted } =
            serde_json::from_str(text).map_err(explain)?;
        let mut blobs = Vec::new();
        for (slot, name) in files {
            let read = self.read_file(&mut case, slot, &name).map_err(|problem| {
                format!("argument `{}`: file {name}: {problem}", case.slot_name(slot))
            });
            blobs.extend(read?);
        }
        let (count, status) = (count.unwrap_or(1), status.unwrap_or(0));
        Ok(RecordedCall {
            line: self.line,
            case,
            count,
            status,
            faulted: faulted == Some(true),
            blobs,
        })
    }

    fn read_file(&self, case: &mut Case, slot: Slot, name: &Value) -> Result<Option<Blob>, String> {
        let name = name.as_str().ok_or("`file` is a path in quotes")?;
        let folder = self.folder.as_deref().ok_or(
            "only a case in a file has a folder to read from; give that file to `npufuzz triage` \
             or `replay`, or write the contents as `values`",
        )?;
        if let Some(bytes) = case.bytes().filter(|&bytes| bytes > self.memory_limit) {
            let limit = self.memory_limit;
            return Err(format!(
                "the call takes {bytes} bytes, past the --memory-limit of {limit}"
            ));
        }
        let tensor = case.tensor_mut(slot).ok_or("only a tensor has a `file`")?;
        if !tensor.values.is_empty() || tensor.range.is_some() {
            return Err(
                "a tensor with a `file` has no `values`, `range`, `recipe` or `shares`".into()
            );
        }
        read_contents(tensor, folder, name)
    }
}

fn text_of(bytes: &[u8]) -> Result<&str, String> {
    if bytes.len() > limits::MAX_CASE_BYTES {
        return Err(format!("the line is past the limit of {} bytes", limits::MAX_CASE_BYTES));
    }
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or("the line is not UTF-8; save the file as UTF-8")?;
    Ok(text.trim_start_matches('\u{feff}').trim())
}

/// The case, and the `file` that each of its tensors had.
fn without_files(text: &str) -> serde_json::Result<(Case, Vec<(Slot, Value)>)> {
    let (mut line, mut files) = (serde_json::from_str::<Value>(text)?, Vec::new());
    let args = line.get_mut("args").and_then(Value::as_object_mut);
    for (param, arg) in args.into_iter().flat_map(|args| args.values_mut()).enumerate() {
        let mut take = |member, arg: &mut Value| {
            let file = arg.as_object_mut().and_then(|keys| keys.remove("file"));
            files.extend(file.map(|file| (Slot { param, member }, file)));
        };
        match arg {
            Value::Array(members) => {
                members.iter_mut().enumerate().for_each(|(at, member)| take(Some(at), member));
            }
            other => take(None, other),
        }
    }
    Ok((serde_json::from_value(line)?, files))
}
