//! Reading what the runtime, its plog files and torch_npu say of failed calls, as a stream.

mod incident;
mod split;

use std::io::{self, BufRead};

pub use incident::Incident;
use split::Splitter;

use crate::lines::for_each_line;
use crate::sanitizer::{self, Artefacts, Cause};

/// All that a log of any kind holds.
#[derive(Debug)]
#[non_exhaustive]
pub struct Log {
    /// The reports of mssanitizer.
    pub reports: Vec<Cause>,
    pub incidents: Vec<Incident>,
    /// Whether mssanitizer says that it checked kernels and found nothing.
    pub says_clean: bool,
}

pub fn read_log(log: impl BufRead, artefacts: &Artefacts) -> io::Result<Log> {
    let (mut sanitizer, mut splitter) = (sanitizer::Reader::new(artefacts), Splitter::default());
    for_each_line(log, |line| {
        sanitizer.read(line);
        splitter.read(line);
    })?;
    let says_clean = sanitizer.says_clean();
    Ok(Log { reports: sanitizer.finish(), incidents: splitter.finish(), says_clean })
}

/// A pattern that is compiled on first use.
macro_rules! pattern {
    ($pattern:expr) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new($pattern).expect("patterns are part of the program")
        });
        &*COMPILED
    }};
}
use pattern;
