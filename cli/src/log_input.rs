//! A log from a file of any size, or from a stream that must come to an end.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

const MAX_PIPE_BYTES: u64 = 2 << 30;
/// A terminal gives what is pasted into it, and other devices give no log at all.
const MAX_DEVICE_BYTES: u64 = 16 << 20;
const MAX_STREAM_LINES: u64 = 20_000_000;

/// `-` is standard input.
pub fn open(path: &Path) -> io::Result<impl BufRead + use<>> {
    let file = match path == Path::new("-") {
        true => io::stdin().as_fd().try_clone_to_owned()?.into(),
        false => File::open(path)?,
    };
    let kind = file.metadata()?.file_type();
    let source: Box<dyn Read> = match (kind.is_file(), kind.is_char_device()) {
        (true, _) => Box::new(file),
        (_, true) => Box::new(Stream::new(file, MAX_DEVICE_BYTES)),
        _ => Box::new(Stream::new(file, MAX_PIPE_BYTES)),
    };
    Ok(BufReader::with_capacity(1 << 16, source))
}

struct Stream<R> {
    source: R,
    max_bytes: u64,
    bytes: u64,
    lines: u64,
}

impl<R> Stream<R> {
    fn new(source: R, max_bytes: u64) -> Self {
        Self { source, max_bytes, bytes: 0, lines: 0 }
    }
}

impl<R: Read> Read for Stream<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.bytes += count as u64;
        self.lines += memchr::memchr_iter(b'\n', &buffer[..count]).count() as u64;
        if self.bytes > self.max_bytes || self.lines > MAX_STREAM_LINES {
            return Err(io::Error::other(format!(
                "it does not end within {} MiB and {MAX_STREAM_LINES} lines; save a longer log to a file",
                self.max_bytes >> 20
            )));
        }
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_may_have_so_many_lines_and_no_more() {
        let ends = |lines| {
            let mut stream = Stream::new(io::repeat(b'\n').take(lines), MAX_PIPE_BYTES);
            io::copy(&mut stream, &mut io::sink()).is_ok()
        };
        assert!(ends(MAX_STREAM_LINES) && !ends(u64::MAX));
    }
}
