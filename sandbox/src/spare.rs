//! The next process, which loads the libraries but leaves the device alone until its turn.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use crate::launcher::Launcher;
use crate::process::Process;

/// A thread starts it, so that no part of that stands between a fault and the next launch.
pub(crate) struct Spare(Option<JoinHandle<Option<Process>>>);

impl Spare {
    pub fn order(launcher: Arc<Launcher>, executor_cache: bool) -> Self {
        let prepare = move || {
            launcher.logs.prune();
            launcher.spawn(executor_cache).ok()
        };
        Self(thread::Builder::new().spawn(prepare).ok())
    }

    /// If there is none, starting one afresh will say why.
    pub fn take(&mut self) -> Option<Process> {
        self.0.take()?.join().ok()?
    }
}

impl Drop for Spare {
    fn drop(&mut self) {
        self.take();
    }
}
