//! What sled needs of the host, checked before it touches a store.
//!
//! Short of threads it panics or hangs. Short of files it takes a record that it cannot open for
//! the torn end of its log, and erases all that follows.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::RwLock;
use std::thread;

/// Its pool of seven, and its flusher.
const THREADS: usize = 8;
const FILES: usize = 8;
/// Beside the records themselves.
const MEMORY_BYTES: u64 = 32 << 20;
/// Recovery writes a segment and a table of pages.
pub(super) const RECOVERY_BYTES: u64 = 2 << 20;

#[derive(Clone, Copy)]
pub(super) enum Shortage {
    Threads,
    Files,
    Memory,
    Space,
}

pub(super) fn check(folder: &Path, store_bytes: u64) -> io::Result<()> {
    check_space(folder, RECOVERY_BYTES)?;
    (0..FILES).map(|_| File::open(folder)).collect::<io::Result<Vec<_>>>()?;
    check_threads()?;
    let mut memory = Vec::<u8>::new();
    memory.try_reserve_exact((store_bytes + MEMORY_BYTES).try_into().unwrap_or(usize::MAX))?;
    drop(std::hint::black_box(memory));
    Ok(())
}

pub(super) fn check_space(folder: &Path, wanted_bytes: u64) -> io::Result<()> {
    let free = free_bytes(folder)?;
    if free < wanted_bytes {
        let problem = format!("the disk is full ({} MiB free)", free >> 20);
        return Err(io::Error::new(ErrorKind::StorageFull, problem));
    }
    Ok(())
}

pub(super) fn free_bytes(folder: &Path) -> io::Result<u64> {
    let disk = rustix::fs::statvfs(folder)?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}

fn check_threads() -> io::Result<()> {
    let gate = RwLock::new(());
    thread::scope(|scope| {
        let closed = gate.write();
        let start = |_| thread::Builder::new().spawn_scoped(scope, || drop(gate.read()));
        let started = (0..THREADS).map(start).collect::<io::Result<Vec<_>>>();
        drop(closed);
        // The scope would wait only for their work, and not for their end.
        started?.into_iter().for_each(|thread| drop(thread.join()));
        Ok(())
    })
}

impl Shortage {
    pub fn of(cause: &io::Error) -> Option<Self> {
        match cause.kind() {
            ErrorKind::WouldBlock => Some(Self::Threads),
            ErrorKind::OutOfMemory => Some(Self::Memory),
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Some(Self::Space),
            // This has no kind, and sled passes on only its text.
            _ => cause.to_string().contains("Too many open files").then_some(Self::Files),
        }
    }

    /// Adds the remedy, if the error is a shortage.
    pub fn explain(cause: io::Error) -> io::Error {
        let (resource, remedy) = match Self::of(&cause) {
            Some(Self::Threads) => ("threads", "raise `ulimit -u`, `-v` or the service's TasksMax"),
            Some(Self::Files) => ("open files", "raise `ulimit -n` or the service's LimitNOFILE"),
            Some(Self::Memory) => ("memory", "free some, or raise `ulimit -v`"),
            Some(Self::Space) => ("space", "make room"),
            None => return cause,
        };
        let advice = format!("it lacks a resource, {resource}: {cause}. Nothing is lost; {remedy}");
        io::Error::new(cause.kind(), advice)
    }
}
