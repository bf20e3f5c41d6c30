//! The assertions that kernels print. The runtime leaves them out of its error text.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::time::{Duration, Instant};

const ASSERTION_TAG: &str = "[ASSERT]";
/// Every core may print the same assertion.
const KEPT_ASSERTIONS: usize = 2;
const ASSERTION_CHARS: usize = 500;

/// A place in standard output, which is a file that all of a sandbox's processes append to.
#[derive(Clone, Copy, Default)]
pub(super) struct OutputMark(u64);

impl OutputMark {
    pub fn now() -> Self {
        Self(rustix::fs::fstat(rustix::stdio::stdout()).map_or(0, |stat| stat.st_size as u64))
    }

    /// The assertions since, one a line. If there is none yet, it waits so long for one.
    pub fn assertions(self, patience: Duration) -> String {
        let started = Instant::now();
        loop {
            // SAFETY: null flushes every stream. The process ends without doing so after a fault.
            unsafe { libc::fflush(std::ptr::null_mut()) };
            let found = self.read_assertions().unwrap_or_default();
            if !found.is_empty() || started.elapsed() >= patience {
                return found;
            }
            std::thread::sleep(patience / 10);
        }
    }

    fn read_assertions(self) -> Option<String> {
        // A pipe, as under a wrapper, has no length. A file that has shrunk was emptied meanwhile.
        let length = Some(Self::now().0).filter(|&length| length > 0)?;
        let mut output = File::open("/proc/self/fd/1").ok()?;
        output.seek(SeekFrom::Start(if length < self.0 { 0 } else { self.0 })).ok()?;
        let lines = BufReader::new(output).split(b'\n').map_while(Result::ok);
        let assertions = lines.filter_map(|line| {
            let line = String::from_utf8_lossy(&line);
            let words = line[line.find(ASSERTION_TAG)?..].chars().take(ASSERTION_CHARS);
            Some(words.chain(['\n']).collect::<String>())
        });
        Some(assertions.take(KEPT_ASSERTIONS).collect())
    }
}
