//! Records the aclnn calls of an unmodified program as cases.
//!
//! The library in `preload/` is loaded into the program, and each process writes what it does to a
//! journal in shared memory. This crate reads the journals, folds the calls and writes the file, so
//! that nothing is lost when the program dies.

mod declarations;
mod description;
mod folder;
mod output;
mod process;
mod program;
mod recording;
mod retention;
mod summary;
mod table;

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use npufuzz_corpus::Corpus;

use declarations::Declarations;
use folder::{Folder, Journal};
use output::Output;
use process::Process;
use program::Program;
use recording::Recording;
pub use summary::Summary;

/// A journal holds many times what a process can write meanwhile.
const POLL_INTERVAL: Duration = Duration::from_millis(4);
/// The file is written meanwhile, in case the recorder is killed together with the program.
const WRITE_INTERVAL: Duration = Duration::from_secs(1);
/// A large file is written less often: after so many times what writing it took.
const WRITE_SPACING: u32 = 50;

pub struct Options {
    pub out: PathBuf,
    /// Where to look for headers, after those beside the library that serves a call.
    pub cann_home: Option<PathBuf>,
    /// Wait for the device after each call, and save the inputs of one that faults.
    pub synchronises: bool,
    /// The most elements of an integer or boolean input whose contents are recorded.
    pub control_limit: u64,
    /// The most bytes of one call's inputs that are saved.
    pub save_limit: u64,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RecordError {
    #[error("cannot unpack the recorder ({0}); point TMPDIR at a writable folder")]
    Unpack(io::Error),
    #[error("cannot run {program}: {cause}")]
    Run { program: String, cause: io::Error },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
}

/// Runs the program to its end. The calling thread takes the process's signals meanwhile and passes
/// them on, so it must be the only one.
pub fn record(
    mut command: Command,
    options: &Options,
    corpus: Corpus,
) -> Result<Summary, RecordError> {
    let cannot_write = |cause| RecordError::Write { path: options.out.clone(), cause };
    let name = command.get_program().display().to_string();
    let cannot_run = |cause| RecordError::Run { program: name.clone(), cause };
    let output = Output::new(&options.out).map_err(cannot_write)?;
    let folder = Folder::create(options).map_err(RecordError::Unpack)?;
    let mut program = Program::start(&mut command, &folder.library()).map_err(cannot_run)?;

    let declarations = Declarations::new(corpus, options.cann_home.as_deref());
    let mut recording = Recording::new(declarations, output, folder.path());
    let mut processes: Vec<(Journal, Process)> = Vec::new();
    let mut next_write = Instant::now() + WRITE_INTERVAL;
    let status = loop {
        let status = program.wait(POLL_INTERVAL).map_err(cannot_run)?;
        let started = folder.new_journals(&mut recording.summary);
        processes.extend(started.into_iter().map(|journal| (journal, Process::default())));
        processes.retain_mut(|(journal, process)| process.follow(journal, &mut recording));
        if let Some(status) = status {
            break status;
        }
        let now = Instant::now();
        if recording.has_changed && now >= next_write {
            // Trouble with the disk must not end the program, and the last attempt reports it.
            let _ = recording.write(processes.iter().map(|(_, process)| process), false);
            next_write = now + WRITE_INTERVAL.max(now.elapsed() * WRITE_SPACING);
        }
    };
    let was_stopped = program.was_stopped(status);
    let living = processes.iter().map(|(_, process)| process);
    recording.write(living, !was_stopped).map_err(cannot_write)?;
    let exit_status = program::exit_status(status);
    Ok(Summary { exit_status, still_running: processes.len(), ..recording.summary })
}
