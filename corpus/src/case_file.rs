//! Files of JSON cases, one a line.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use npufuzz_model::{Case, CaseError, limits};

/// The cases of a file, as they are read and not yet conformed. Blank lines are passed over, and a
/// bad line costs only itself. `-` is standard input.
pub fn read_cases(path: &Path) -> Result<CaseLines, CaseFileError> {
    let open = || -> io::Result<Box<dyn BufRead + Send>> {
        if path == Path::new("-") {
            return Ok(Box::new(BufReader::new(io::stdin())));
        }
        let mut reader = BufReader::new(File::open(path)?);
        reader.fill_buf()?;
        Ok(Box::new(reader))
    };
    let reader = open().map_err(|cause| CaseFileError::Read { path: path.to_owned(), cause })?;
    Ok(CaseLines::new(path, reader))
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

pub struct CaseLines {
    path: PathBuf,
    /// Gone after an I/O error, which would only repeat.
    reader: Option<Box<dyn BufRead + Send>>,
    line: usize,
}

impl Iterator for CaseLines {
    type Item = Result<CaseLine, CaseFileError>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let bytes = match self.next_line() {
                Ok(bytes) => bytes?,
                Err(cause) => {
                    self.reader = None;
                    return Some(Err(CaseFileError::Read { path: self.path.clone(), cause }));
                }
            };
            match parse(&bytes) {
                Ok(None) => {}
                Ok(Some(case)) => return Some(Ok(CaseLine { line: self.line, case })),
                Err(problem) => return Some(Err(self.error(self.line, problem))),
            }
        }
    }
}

impl CaseLines {
    pub(crate) fn new(path: &Path, reader: Box<dyn BufRead + Send>) -> Self {
        Self { path: path.to_owned(), reader: Some(reader), line: 0 }
    }

    pub(crate) fn error(&self, line: usize, problem: String) -> CaseFileError {
        CaseFileError::Line { path: self.path.clone(), line, problem }
    }

    /// Keeps no more of a line than it takes to know that it is too long.
    fn next_line(&mut self) -> io::Result<Option<Vec<u8>>> {
        let Some(reader) = &mut self.reader else { return Ok(None) };
        let mut bytes = Vec::new();
        reader.take(limits::MAX_CASE_BYTES as u64 + 1).read_until(b'\n', &mut bytes)?;
        if bytes.len() > limits::MAX_CASE_BYTES && !bytes.ends_with(b"\n") {
            reader.skip_until(b'\n')?;
        }
        self.line += 1;
        Ok((!bytes.is_empty()).then_some(bytes))
    }
}

fn parse(bytes: &[u8]) -> Result<Option<Case>, String> {
    if bytes.len() > limits::MAX_CASE_BYTES {
        return Err(format!("the line is past the limit of {} bytes", limits::MAX_CASE_BYTES));
    }
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or("the line is not UTF-8; save the file as UTF-8")?;
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() {
        return Ok(None);
    }
    Case::from_json(text).map(Some).map_err(|error| match &error {
        CaseError::Json(json) if json.is_eof() || !text.starts_with('{') => {
            format!("{error}; write each case as one JSON object on one line")
        }
        _ => error.to_string(),
    })
}
