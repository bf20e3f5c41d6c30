//! Sharing a host with others: a card's lock, its allowance of faults, and its reset.

use std::collections::VecDeque;
use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::host::{Host, LOCK_PREFIX};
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
    /// None for a simulator.
    host: Option<Host>,
    faults_per_hour: usize,
    /// The latest, no more than are allowed.
    faults: VecDeque<Instant>,
    _lock: Option<File>,
}

impl Card {
    pub fn claim(device: u32, manners: &Manners) -> Result<Self, AgentError> {
        let host = manners.device_nodes.as_deref().map(Host::new);
        let visible = std::env::var("ASCEND_RT_VISIBLE_DEVICES").unwrap_or_default();
        let position = visible_position(device, &visible);
        // In a container the nodes keep their physical ids, and the driver numbers them from 0.
        let real = host.as_ref().and_then(|host| host.cards().get(position as usize).copied());
        let (physical, is_real) = (real.unwrap_or(position), real.is_some());
        let common = || is_real.then(|| common_lock_folder(Path::new(LOCK_FOLDER)));
        let folder = manners.lock_folder.clone().or_else(common);
        Ok(Self {
            physical,
            host,
            faults_per_hour: manners
                .faults_per_hour
                .or(is_real.then_some(FAULTS_PER_HOUR))
                .unwrap_or(0),
            faults: VecDeque::new(),
            _lock: folder.map(|folder| lock(&folder, physical)).transpose()?,
        })
    }

    /// For a further worker, which launches nothing on a real card and so needs no lock of its own.
    pub fn unlocked(&self) -> Self {
        let (physical, faults) = (self.physical, VecDeque::new());
        Self { physical, host: self.host.clone(), faults_per_hour: 0, faults, _lock: None }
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
        self.host.as_ref().map_or(Ok(()), Host::check_unused)?;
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

/// All users must choose the same, or their locks would not meet.
fn common_lock_folder(preferred: &Path) -> PathBuf {
    let is_for_all =
        fs::metadata(preferred).is_ok_and(|meta| meta.permissions().mode() & 0o002 != 0);
    let is_writable = rustix::fs::access(preferred, rustix::fs::Access::WRITE_OK).is_ok();
    if is_for_all && is_writable { preferred } else { Path::new("/tmp") }.into()
}

fn lock(folder: &Path, card: u32) -> Result<File, AgentError> {
    let path = folder.join(format!("{LOCK_PREFIX}{card}.lock"));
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

/// A drain or Ctrl-C leaves the command running, since half a reset could leave the card worse off.
fn run_script(script: &str, stop: &CancellationToken) -> io::Result<()> {
    let mut command = Command::new("sh");
    command.args(["-c", script]).env_remove("NPUFUZZ_TOKEN").process_group(0);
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
    use crate::supervisor::host::tests::StandIn;

    #[test]
    fn visible_devices_are_renumbered_from_zero() {
        assert_eq!([0, 1].map(|device| visible_position(device, "2, 5")), [2, 5]);
        assert_eq!(visible_position(3, ""), 3);
    }

    #[test]
    fn a_reset_gets_the_physical_id_and_waits_for_the_users_of_all_cards() {
        let stand_in = StandIn::new();
        let log = stand_in.path("resets");
        // The fifth field of `stat` is the process group, which Ctrl-C must not reach.
        let script = "read -r id _ _ _ group _ < /proc/$$/stat; echo {card} $((id == group))";
        let manners = Manners {
            lock_folder: Some(stand_in.path("locks")),
            faults_per_hour: None,
            quarantine: Duration::ZERO,
            reset_command: Some(format!("{script} >> '{}'", log.display())),
            device_nodes: Some(stand_in.path("dev")),
        };
        let card = Card { host: Some(stand_in.host()), ..Card::claim(1, &manners).unwrap() };
        assert_eq!(card.faults_per_hour, FAULTS_PER_HOUR);
        assert!(matches!(Card::claim(1, &manners), Err(AgentError::CardTaken(12))));

        let stop = CancellationToken::new();
        stand_in.link("proc/2/fd/3", stand_in.path("dev/davinci_manager"));
        assert!(card.reset(&manners, &stop).unwrap_err().contains("process 2 holds"));
        fs::remove_dir_all(stand_in.path("proc/2")).unwrap();
        card.reset(&manners, &stop).unwrap();
        assert_eq!(fs::read_to_string(log).unwrap(), "12 1\n");
    }

    #[test]
    fn locks_go_where_every_user_can_take_them() {
        let folder = tempfile::tempdir().unwrap();
        for (mode, chosen) in [(0o755, Path::new("/tmp")), (0o1777, folder.path())] {
            fs::set_permissions(&folder, fs::Permissions::from_mode(mode)).unwrap();
            assert_eq!(common_lock_folder(folder.path()), chosen);
        }
    }
}
