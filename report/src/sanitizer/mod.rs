//! Reading mssanitizer's logs as a stream.

mod artefacts;
mod fold;
mod record;

use std::io::{self, BufRead, ErrorKind};

use npufuzz_model::Hit;
use serde::{Deserialize, Serialize};

pub use artefacts::Artefacts;
use fold::Fold;
use record::Record;

/// The rest of a longer line is passed over.
const MAX_LINE_BYTES: usize = 4096;
const MARKER: &str = "======";

/// All reports of one cause in one operator. The hit has no case.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    pub hit: Hit,
    pub count: u64,
}

/// Other output may stand between the reports, and a time stamp before their lines.
pub fn read_sanitizer_log(mut log: impl BufRead, artefacts: &Artefacts) -> io::Result<Vec<Cause>> {
    if matches!(log.fill_buf()?, [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0x1f, 0x8b, ..]) {
        return Err(io::Error::new(
            ErrorKind::InvalidData,
            "it is UTF-16 or compressed; give it as plain UTF-8 text",
        ));
    }
    let (mut fold, mut open, mut bytes) = (Fold::new(artefacts), None::<Record>, Vec::new());
    while read_line(&mut log, &mut bytes)? {
        // A log that was copied from a web page has spaces that do not break.
        let line = String::from_utf8_lossy(&bytes).replace('\u{a0}', " ");
        if let Some((_, body)) = line.split_once(MARKER) {
            // A colour code may follow the text.
            let body = body.split('\x1b').next().unwrap_or_default().trim();
            match (Record::start(body), &mut open) {
                (None, Some(record)) if !body.starts_with("INFO:") => record.add(body),
                (next, open) => {
                    std::mem::replace(open, next).iter().for_each(|record| fold.add(record))
                }
            }
        } else if let Some((_, kernel)) = line.split_once("Sanitizer finished on kernel ") {
            open.take().iter().for_each(|record| fold.add(record));
            fold.note_kernel(kernel.split(['.', ' ', '(']).next().unwrap_or_default());
        }
    }
    open.iter().for_each(|record| fold.add(record));
    Ok(fold.finish())
}

/// Up to the next line feed or carriage return. False at the end of the log.
fn read_line(log: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    loop {
        let buffer = log.fill_buf()?;
        if buffer.is_empty() {
            return Ok(!line.is_empty());
        }
        let end = memchr::memchr2(b'\n', b'\r', buffer);
        let length = end.unwrap_or(buffer.len());
        line.extend(&buffer[..length.min(MAX_LINE_BYTES - line.len())]);
        log.consume(length + usize::from(end.is_some()));
        if end.is_some() {
            return Ok(true);
        }
    }
}
