//! The lines of a log of any size, however it was saved or pasted.

use std::io::{self, BufRead, ErrorKind};

/// The rest of a longer line is passed over. A logger may put a whole fault report on one line.
const MAX_LINE_BYTES: usize = 128 << 10;

pub(crate) fn for_each_line(mut log: impl BufRead, mut visit: impl FnMut(&str)) -> io::Result<()> {
    if matches!(log.fill_buf()?, [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0x1f, 0x8b, ..]) {
        return Err(io::Error::new(
            ErrorKind::InvalidData,
            "it is UTF-16 or compressed; give it as plain UTF-8 text",
        ));
    }
    let mut bytes = Vec::new();
    while read_line(&mut log, &mut bytes)? {
        if !bytes.is_empty() {
            // A log that was copied from a web page has spaces that do not break.
            visit(&String::from_utf8_lossy(&bytes).replace('\u{a0}', " "));
        }
    }
    Ok(())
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
