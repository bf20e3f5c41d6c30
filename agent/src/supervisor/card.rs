//! Sharing a host with others: a card's lock, its allowance of faults, and its reset.

use std::collections::VecDeque;
use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use crate::AgentError;

const HOUR: Duration = Duration::from_secs(3600);
const FAULTS_PER_HOUR: usize = 600;
const LOCK_FOLDER: &str = "/run/lock";
const RESET_TIMEOUT: Duration = Duration::from_secs(600);

/// A device counts as a real card if the host has device nodes and the library is no simulator.
/// Only real cards are locked and rested by default.
#[derive(Debug, Clone)]
pub struct Manners {
    pub lock_folder: Option<PathBuf>,
    /// 0 for no limit.
    pub faults_per_hour: Option<usize>,
    /// The first wait of a sick device.
    pub quarantine: Duration,
    /// A shell command, in which `{card}` stands for the physical id.
    pub reset_command: Option<String>,
    /// The folder of the `davinciN` nodes; `None` for a simulator.
    pub device_nodes: Option<PathBuf>,
}

pub(crate) struct Card {
    physical: u32,
    node: Option<PathBuf>,
    faults_per_hour: usize,
    /// The latest, no more than are allowed.
    faults: VecDeque<Instant>,
    _lock: Option<File>,
}

impl Card {
    pub fn claim(device: u32, manners: &Manners) -> Result<Self, AgentError> {
        let nodes = manners.device_nodes.as_deref().map(list_nodes).unwrap_or_default();
        let visible = std::env::var("ASCEND_RT_VISIBLE_DEVICES").unwrap_or_default();
        let position = visible_position(device, &visible);
        let (physical, node) = match nodes.into_iter().nth(position as usize) {
            Some((physical, node)) => (physical, Some(node)),
            None => (position, None),
        };
        let is_real = node.is_some();
        let folder = manners.lock_folder.clone().or_else(|| is_real.then(default_lock_folder));
        Ok(Self {
            physical,
            node,
            faults_per_hour: manners
                .faults_per_hour
                .or(is_real.then_some(FAULTS_PER_HOUR))
                .unwrap_or(0),
            faults: VecDeque::new(),
            _lock: folder.map(|folder| lock(&folder, physical)).transpose()?,
        })
    }

    pub fn note_fault(&mut self) {
        self.faults.push_front(Instant::now());
        self.faults.truncate(self.faults_per_hour);
    }

    /// How long until the card is within its allowance again.
    pub fn rest_due(&self) -> Option<Duration> {
        let oldest = self.faults.back().filter(|_| self.faults.len() == self.faults_per_hour)?;
        HOUR.checked_sub(oldest.elapsed())
    }

    pub fn reset(&self, manners: &Manners, stop: &CancellationToken) -> Result<(), String> {
        let Some(template) = &manners.reset_command else { return Ok(()) };
        if let Some(process) = self.node.as_deref().and_then(process_using) {
            return Err(format!("process {process} is using card {}", self.physical));
        }
        let script = template.replace("{card}", &self.physical.to_string());
        tracing::info!("resetting card {}", self.physical);
        run_script(&script, stop).map_err(|error| format!("`{script}`: {error}"))
    }
}

/// The runtime numbers the devices that `ASCEND_RT_VISIBLE_DEVICES` lists from 0.
fn visible_position(device: u32, visible: &str) -> u32 {
    let listed = visible.split(',').nth(device as usize);
    listed.and_then(|position| position.trim().parse().ok()).unwrap_or(device)
}

/// In a container the nodes keep their physical ids, and the driver numbers them from 0.
fn list_nodes(folder: &Path) -> Vec<(u32, PathBuf)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut nodes: Vec<_> = entries
        .filter_map(|entry| {
            Some((entry.file_name().to_str()?.strip_prefix("davinci")?.parse().ok()?, entry.path()))
        })
        .collect();
    nodes.sort();
    nodes
}

fn default_lock_folder() -> PathBuf {
    let usable = rustix::fs::access(LOCK_FOLDER, rustix::fs::Access::WRITE_OK).is_ok();
    if usable { LOCK_FOLDER } else { "/tmp" }.into()
}

fn lock(folder: &Path, card: u32) -> Result<File, AgentError> {
    let path = folder.join(format!("npufuzz-card-{card}.lock"));
    // Reading is enough for a lock, so users of one host can share the file.
    let open = || {
        fs::create_dir_all(folder)?;
        match File::create_new(&path) {
            Ok(new) => new.set_permissions(fs::Permissions::from_mode(0o644)).map(|()| new),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => File::open(&path),
            Err(error) => Err(error),
        }
    };
    match open().map_err(TryLockError::Error).and_then(|file| file.try_lock().map(|()| file)) {
        Ok(file) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(AgentError::CardTaken(card)),
        Err(TryLockError::Error(cause)) => Err(AgentError::Lock { path, cause }),
    }
}

/// Sees the processes whose files this user may list; for root, all in its PID namespace.
fn process_using(node: &Path) -> Option<u32> {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    entries("/proc".into()).find_map(|process| {
        let id = process.file_name().to_str()?.parse().ok()?;
        let mut files = entries(process.path().join("fd"));
        files.any(|file| fs::read_link(file.path()).is_ok_and(|to| to == node)).then_some(id)
    })
}

/// A drain leaves the command running, since half a reset could leave the card worse off.
fn run_script(script: &str, stop: &CancellationToken) -> io::Result<()> {
    let mut command = Command::new("sh");
    command.args(["-c", script]).env_remove("NPUFUZZ_TOKEN");
    let mut child = command.stdin(Stdio::null()).stdout(io::stderr()).spawn()?;
    let deadline = Instant::now() + RESET_TIMEOUT;
    while Instant::now() < deadline && !stop.is_cancelled() {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => return Err(io::Error::other(status.to_string())),
            None => std::thread::sleep(Duration::from_millis(50)),
        }
    }
    if !stop.is_cancelled() {
        child.kill()?;
        child.wait()?;
    }
    Err(io::Error::other("it did not finish in time"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn visible_devices_are_renumbered_from_zero() {
        assert_eq!([0, 1].map(|device| visible_position(device, "2, 5")), [2, 5]);
        assert_eq!(visible_position(3, ""), 3);
    }

    #[test]
    fn a_reset_gets_the_physical_id_and_spares_a_card_in_use() {
        let temporary = tempfile::tempdir().unwrap();
        let folder = temporary.path().canonicalize().unwrap();
        for node in ["davinci4", "davinci12", "davinci_manager"] {
            File::create(folder.join(node)).unwrap();
        }
        let manners = Manners {
            lock_folder: Some(folder.clone()),
            faults_per_hour: None,
            quarantine: Duration::ZERO,
            reset_command: Some(format!("echo {{card}} >> '{}/resets'", folder.display())),
            device_nodes: Some(folder.clone()),
        };
        let (card, stop) = (Card::claim(1, &manners).unwrap(), CancellationToken::new());
        assert_eq!(card.faults_per_hour, FAULTS_PER_HOUR);
        assert!(matches!(Card::claim(1, &manners), Err(AgentError::CardTaken(12))));

        let neighbour = File::open(folder.join("davinci12")).unwrap();
        assert!(card.reset(&manners, &stop).unwrap_err().contains("is using card 12"));
        drop(neighbour);
        card.reset(&manners, &stop).unwrap();
        assert_eq!(fs::read_to_string(folder.join("resets")).unwrap(), "12\n");
    }
}
