//! The writing end of this process's journal.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::ptr::NonNull;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{process, thread};

use crate::state;
use crate::system::{self, MADV_DONTFORK, MAP_SHARED, PROT_READ, PROT_WRITE};
use crate::wire::{Event, JOURNALS_FOLDER, Ring, SETTINGS_FILE};

const PAUSE: Duration = Duration::from_micros(500);

/// It is created at the first event, so a process that calls no operator leaves none.
#[derive(Default)]
pub struct Journal {
    ring: Option<Ring>,
    /// The journal could not be created, or the recorder has ended.
    has_stopped: bool,
    encoded: Vec<u8>,
}

impl Journal {
    pub fn is_open(&self) -> bool {
        self.ring.is_some()
    }

    /// Waits if the recorder has fallen behind.
    pub fn write(&mut self, event: Event<'_>) {
        if self.ring.is_none() && !self.has_stopped {
            self.open();
        }
        let mut encoded = std::mem::take(&mut self.encoded);
        encoded.clear();
        event.write(&mut encoded);
        self.wait_for(|ring| ring.push(&encoded).then_some(()));
        self.encoded = encoded;
    }

    pub fn ask(&mut self, question: Event<'_>) -> Option<Vec<u8>> {
        self.write(question);
        self.wait_for(Ring::take_answer)
    }

    fn wait_for<T>(&mut self, mut attempt: impl FnMut(&mut Ring) -> Option<T>) -> Option<T> {
        loop {
            if let Some(result) = attempt(self.ring.as_mut()?) {
                return Some(result);
            }
            if has_recorder_ended() {
                (self.ring, self.has_stopped) = (None, true);
            }
            thread::sleep(PAUSE);
        }
    }

    #[cold]
    fn open(&mut self) {
        match state::folder().filter(|_| !has_recorder_ended()).map(create) {
            Some(Ok(ring)) => self.ring = Some(ring),
            Some(Err(error)) => {
                let id = process::id();
                let _ = writeln!(io::stderr(), "npufuzz: cannot record process {id}: {error}");
            }
            None => {}
        }
        self.has_stopped = self.ring.is_none();
    }
}

/// A name in the library's folder that no other process uses, nor this one after an `exec`.
pub fn unique_name() -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    format!("{}-{}", process::id(), now.as_nanos())
}

/// The mapping keeps the lock after the file is closed, so the program has no descriptor more than
/// it would have had. A child does not inherit it.
fn create(folder: &Path) -> io::Result<Ring> {
    let name = unique_name();
    let file = File::create_new(folder.join(&name))?;
    file.lock()?;
    // A full disk must fail here, and not as SIGBUS in the program.
    match system::posix_fallocate(file.as_raw_fd(), 0, Ring::FILE_BYTES as i64) {
        0 => {}
        code => return Err(io::Error::from_raw_os_error(code)),
    }
    let access = PROT_READ | PROT_WRITE;
    // SAFETY: the mapping is new, of a file of that size, and never unmapped.
    let ring = unsafe {
        let start = system::mmap(0, Ring::FILE_BYTES, access, MAP_SHARED, file.as_raw_fd(), 0);
        let start = NonNull::new(start).filter(|start| start.addr().get() != usize::MAX);
        let start = start.ok_or_else(io::Error::last_os_error)?;
        system::madvise(start.as_ptr(), Ring::FILE_BYTES, MADV_DONTFORK);
        Ring::new(start)
    };
    fs::rename(folder.join(&name), folder.join(JOURNALS_FOLDER).join(&name))?;
    Ok(ring)
}

fn has_recorder_ended() -> bool {
    match state::folder().map(|folder| File::open(folder.join(SETTINGS_FILE))) {
        Some(Ok(settings)) => settings.try_lock_shared().is_ok(),
        // The program may be out of descriptors for a moment.
        Some(Err(error)) => error.raw_os_error() != Some(system::EMFILE),
        None => true,
    }
}
