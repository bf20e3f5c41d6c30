//! What the library knows of its process, under one lock that is never held while the device works.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::hash::{BuildHasherDefault, Hasher};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use crate::calls::Call;
use crate::calls::executors::Executor;
use crate::calls::handles::Object;
use crate::journal::Journal;
use crate::memory::Memory;
use crate::runtime::Device;
use crate::wire::{Plan, SETTINGS_FILE, Settings};
use crate::{linking, system};

pub type ByAddress<T> = HashMap<u64, T, BuildHasherDefault<AddressHasher>>;

#[derive(Default)]
pub struct State {
    pub journal: Journal,
    pub objects: ByAddress<Object>,
    pub executors: ByAddress<Executor>,
    /// By the address of a first phase's hook; `None` for an operator with no signature.
    pub plans: ByAddress<Option<Arc<Plan>>>,
    /// By the key that they have in the framework's cache.
    pub cached_calls: ByAddress<Call>,
    pub memory: Memory,
    pub device: Device,
    last_number: u64,
}

static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);

/// The library's folder and the settings in it.
static SETUP: LazyLock<Option<(PathBuf, Settings)>> = LazyLock::new(|| {
    let library = linking::own_path()?;
    let folder = Path::new(OsStr::from_bytes(library.to_bytes())).parent()?;
    let settings = Settings::from_bytes(&fs::read(folder.join(SETTINGS_FILE)).ok()?)?;
    system::pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    Some((folder.to_owned(), settings))
});

thread_local! {
    static HELD_OVER_FORK: Cell<Option<ManuallyDrop<MutexGuard<'static, State>>>> =
        const { Cell::new(None) };
}

/// `None` in a process that started after the recorder had ended.
pub fn settings() -> Option<&'static Settings> {
    SETUP.as_ref().map(|setup| &setup.1)
}

pub fn folder() -> Option<&'static Path> {
    SETUP.as_ref().map(|setup| setup.0.as_path())
}

pub fn lock() -> MutexGuard<'static, State> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl State {
    /// Numbers calls and launches in the order in which they happen, from 1.
    pub fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }
}

extern "C" fn before_fork() {
    HELD_OVER_FORK.set(Some(ManuallyDrop::new(lock())));
}

extern "C" fn after_fork_in_parent() {
    drop(HELD_OVER_FORK.take().map(ManuallyDrop::into_inner));
}

/// The child keeps the handles, and starts a journal of its own at its first call.
extern "C" fn after_fork_in_child() {
    if let Some(mut state) = HELD_OVER_FORK.take().map(ManuallyDrop::into_inner) {
        state.journal = Journal::default();
        state.memory.read_backs = Default::default();
    }
}

/// The default hasher would cost more than all else that is done with a handle.
#[derive(Default)]
pub struct AddressHasher(u64);

impl Hasher for AddressHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, word: u64) {
        self.0 = (self.0 ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    fn finish(&self) -> u64 {
        self.0.rotate_left(26)
    }
}
