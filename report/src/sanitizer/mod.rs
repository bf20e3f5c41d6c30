//! Reading mssanitizer's logs as a stream.

mod artefacts;
mod fold;
mod record;
mod wrapping;

use std::io::{self, BufRead};

use npufuzz_model::Hit;
use serde::{Deserialize, Serialize};

pub use artefacts::Artefacts;
use fold::Fold;
use record::Record;
pub(crate) use record::operator;

use crate::lines::for_each_line;

/// The rest of a longer line of a report is passed over.
const MAX_BODY_BYTES: usize = 4096;
const MARKER: &str = "======";
/// The tool checked nothing, or the program did not run to its end.
const UNCHECKED: [&str; 3] = ["No active sanitizer tool", "exited abnormally", "exited by signal"];

/// All reports of one cause in one operator. The hit has no case.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    pub hit: Hit,
    pub count: u64,
}

/// Other output may stand between the reports, and a time stamp before their lines.
pub fn read_sanitizer_log(log: impl BufRead, artefacts: &Artefacts) -> io::Result<Vec<Cause>> {
    let mut reader = Reader::new(artefacts);
    for_each_line(log, |line| reader.read(line))?;
    Ok(reader.finish())
}

pub(crate) struct Reader<'a> {
    fold: Fold<'a>,
    open: Option<Record>,
    /// The last line of a report, which the next line may continue.
    pending: Option<String>,
    has_clean_kernel: bool,
    has_doubtful_kernel: bool,
}

impl<'a> Reader<'a> {
    pub fn new(artefacts: &'a Artefacts) -> Self {
        let fold = Fold::new(artefacts);
        Self {
            fold,
            open: None,
            pending: None,
            has_clean_kernel: false,
            has_doubtful_kernel: false,
        }
    }

    pub fn read(&mut self, line: &str) {
        if let Some((_, marked)) = line.split_once(MARKER) {
            // Pasting may also have put a whole report on one line.
            for body in marked.split(" ====== ").map(body) {
                if !self.pending.as_mut().is_some_and(|start| wrapping::join_marked(start, body)) {
                    self.settle_line();
                    self.pending = Some(body.to_owned());
                }
            }
            return;
        }
        let is_status = line.contains("anitizer") && self.read_status(line);
        if is_status || !self.pending.as_mut().is_some_and(|it| wrapping::join(it, body(line))) {
            self.settle_line();
        }
    }

    /// Whether the tool itself says that it checked kernels and found nothing.
    pub fn says_clean(&self) -> bool {
        self.has_clean_kernel && !self.has_doubtful_kernel
    }

    pub fn finish(mut self) -> Vec<Cause> {
        self.settle_record();
        self.fold.finish()
    }

    /// False if the line is not the tool's own.
    fn read_status(&mut self, line: &str) -> bool {
        let marks = ["Sanitizer finished on kernel ", " sanitizer on kernel "];
        let kernel = marks.iter().find_map(|mark| Some(line.split_once(mark)?.1));
        if kernel.is_none() && !line.contains("[mssanitizer]") {
            return false;
        }
        self.has_clean_kernel |= line.contains("No error detected");
        self.has_doubtful_kernel |= line.contains("detected errors above")
            || UNCHECKED.iter().any(|words| line.contains(words));
        if let Some(kernel) = kernel {
            self.settle_record();
            self.fold.note_kernel(kernel.split(['.', ' ', '(']).next().unwrap_or_default());
        }
        true
    }

    fn settle_line(&mut self) {
        let Some(line) = self.pending.take() else { return };
        match (Record::start(&line), &mut self.open) {
            (None, Some(record)) if !line.starts_with("INFO:") => record.add(&line),
            (next, open) => {
                std::mem::replace(open, next).iter().for_each(|record| self.fold.add(record))
            }
        }
    }

    fn settle_record(&mut self) {
        self.settle_line();
        self.open.take().iter().for_each(|record| self.fold.add(record));
    }
}

/// A colour code may follow the text.
fn body(text: &str) -> &str {
    let text = &text[..text.floor_char_boundary(MAX_BODY_BYTES)];
    text.split('\x1b').next().unwrap_or_default().trim()
}
