//! Coordinators and agents as separate processes.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use crate::support::{json, npufuzz, wait_for};

/// `line` is split at spaces.
pub fn command(line: &str) -> Command {
    npufuzz(&line.split_whitespace().collect::<Vec<_>>())
}

/// The message of a command that must fail with status 1.
#[track_caller]
pub fn failure_of(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let message = String::from_utf8_lossy(&stderr).into_owned();
    assert_eq!((status.code(), stdout.len()), (Some(1), 0), "{message}");
    message
}

pub fn fetch(url: &str) -> Option<String> {
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    agent.get(url).call().ok()?.body_mut().read_to_string().ok()
}

/// Killed when dropped.
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    /// Its `TMPDIR`, so that a killed process leaves nothing behind.
    temporary: TempDir,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let (file, temporary) =
            (|to: &NamedTempFile| File::create(to).unwrap(), TempDir::new().unwrap());
        command.env("TMPDIR", temporary.path()).stdout(file(&stdout)).stderr(file(&stderr));
        let child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self { child, stdout, stderr, temporary }
    }

    pub fn id(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// The running processes that any of its threads started.
    pub fn children(&self) -> Vec<Pid> {
        let id = |path: PathBuf| Pid::from_raw(path.file_name()?.to_str()?.parse().ok()?);
        let all = files_in(Path::new("/proc")).into_iter().filter_map(id);
        all.filter(|process| parent_of(*process) == Some(self.id())).collect()
    }

    pub fn stdout(&self) -> String {
        fs::read_to_string(&self.stdout).unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    /// Waits for `text` in the log, and returns the rest of its line.
    #[track_caller]
    pub fn says(&mut self, text: &str) -> String {
        wait_for(text, || {
            let (ended, log) = (self.child.try_wait().unwrap(), self.log());
            let rest = log.split_once(text).and_then(|(_, rest)| rest.split_once('\n'));
            assert!(rest.is_some() || ended.is_none(), "it ended without `{text}`: {log}");
            rest.map(|(line, _)| line.to_owned())
        })
    }

    pub fn end_with(&mut self, signal: Signal) -> ExitStatus {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self.ended()
    }

    pub fn ended(&mut self) -> ExitStatus {
        wait_for("the process to end", || self.child.try_wait().unwrap())
    }

    pub fn temporary_files(&self) -> Vec<PathBuf> {
        files_in(self.temporary.path())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}

pub fn is_running(process: Pid) -> bool {
    parent_of(process).is_some()
}

/// `None` once the process has ended, even if nobody has waited for it.
fn parent_of(process: Pid) -> Option<Pid> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|state| *state != "Z")?;
    Pid::from_raw(fields.next()?.parse().ok()?)
}

pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// A coordinator with a folder for its state and for its agents' files.
pub struct Farm {
    pub coordinator: Process,
    pub url: String,
    pub http: String,
    pub folder: TempDir,
}

impl Farm {
    pub fn start() -> Self {
        Self::start_in(TempDir::new().unwrap(), "")
    }

    /// On the folder's `state`, if it has one, and with more tables in its configuration.
    pub fn start_in(folder: TempDir, tables: &str) -> Self {
        let config = "[jobs]\nlength = '200ms'\nlease = '5s'\n[storage]\nflush_every = '50ms'\n";
        fs::write(folder.path().join("farm.toml"), [config, tables].concat()).unwrap();
        let (coordinator, url, http) = Self::serve(folder.path(), "127.0.0.1:0", "127.0.0.1:0", "");
        Self { coordinator, url, http, folder }
    }

    /// Starts the coordinator again, at its old addresses.
    pub fn restart(&mut self) {
        self.restart_with("");
    }

    pub fn restart_with(&mut self, flags: &str) {
        let [listen, http] = [&self.url, &self.http].map(|url| url.trim_start_matches("http://"));
        self.coordinator = Self::serve(self.folder.path(), listen, http, flags).0;
    }

    fn serve(folder: &Path, listen: &str, http: &str, flags: &str) -> (Process, String, String) {
        let line = format!(
            "coordinator --state state --config farm.toml --listen {listen} --http {http} {flags}"
        );
        let mut process = Process::start(command(&line).current_dir(folder));
        let (url, http) = (process.says("connect to "), process.says("metrics are at "));
        (process, url, http)
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = command(&format!("{line} --coordinator {}", self.url));
        command.current_dir(self.folder.path());
        command
    }

    pub fn agent(&self, flags: &str, environment: &[(&str, &str)]) -> Process {
        let mut command = self.command(&format!("agent --sim --spool spool {flags}"));
        Process::start(command.envs(environment.iter().copied()))
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        json(&mut self.command(line))
    }

    #[track_caller]
    pub fn list(&self, line: &str) -> Vec<Value> {
        serde_json::from_value(self.json(line)).unwrap()
    }

    /// The first device that is in this state.
    #[track_caller]
    pub fn device_becomes(&self, state: &str) -> Value {
        wait_for(state, || self.list("devices").into_iter().find(|device| device["state"] == state))
    }
}
