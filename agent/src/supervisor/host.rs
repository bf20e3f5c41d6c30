//! What this process can know of the host's cards and of who uses them.
//!
//! The driver closes `/dev/davinciN` at once, and its users hold `/dev/davinci_manager`, which names
//! no card. A reset may reach every card, as it does over HCCS. So any user of the driver counts.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rustix::fs::Access;
use rustix::io::Errno;

/// The kernel gives its first namespace this number on every host.
const FIRST_PID_NAMESPACE: &str = "pid:[4026531836]";
const MANAGER: &str = "davinci_manager";
const SHARED_NODES: [&str; 4] = [MANAGER, "davinci_manager_docker", "devmm_svm", "hisi_hdc"];
pub(super) const LOCK_PREFIX: &str = "npufuzz-card-";

#[derive(Clone)]
pub(crate) struct Host {
    nodes: PathBuf,
    processes: PathBuf,
}

impl Host {
    /// `nodes` is the folder of the `davinciN` nodes.
    pub fn new(nodes: &Path) -> Self {
        Self { nodes: nodes.canonicalize().unwrap_or(nodes.to_owned()), processes: "/proc".into() }
    }

    /// The physical ids, in the driver's order. It skips cards that a device cgroup denies.
    pub fn cards(&self) -> Vec<u32> {
        let nodes = fs::read_dir(&self.nodes).into_iter().flatten().flatten();
        let allowed = nodes
            .filter(|node| rustix::fs::access(node.path(), Access::READ_OK) != Err(Errno::PERM));
        let mut cards: Vec<_> =
            allowed.filter_map(|node| card_of(node.file_name().to_str()?)).collect();
        cards.sort_unstable();
        cards
    }

    /// Whether the driver takes this process for a container, as it does in any mount namespace but
    /// the host's. It then binds every card that has a node to that namespace.
    pub fn is_container(&self) -> bool {
        // Each namespace has mounts of its own, and anyone may read their ids.
        let first_mount = |process: &str| {
            let mounts = fs::read_to_string(self.processes.join(process).join("mountinfo")).ok()?;
            mounts.split(' ').next().map(str::to_owned)
        };
        let mounts = first_mount("1").zip(first_mount("self"));
        !self.sees_all_processes() || mounts.is_some_and(|(host, own)| host != own)
    }

    /// The error says who uses a card of this host, or why that cannot be known.
    pub fn check_unused(&self) -> Result<(), String> {
        if self.cards().is_empty() && !self.nodes.join(MANAGER).exists() {
            return Ok(());
        }
        if !self.sees_all_processes() || !self.processes.join("1").exists() {
            return Err(
                "the host's other processes are hidden from this one, as in a container".into()
            );
        }
        let unlisted = |error| format!("the host's processes cannot be listed: {error}");
        for process in fs::read_dir(&self.processes).map_err(unlisted)? {
            let process = process.map_err(unlisted)?;
            let Ok(id) = process.file_name().to_string_lossy().parse::<u32>() else { continue };
            let files = open_files(&process.path()).map_err(|error| {
                format!("process {id} cannot be inspected, and may be using a card: {error}")
            })?;
            let is_own = id == std::process::id();
            let held = files.iter().find(|file| self.is_node(file) || !is_own && is_lock(file));
            if let Some(file) = held {
                let file = file.display();
                return Err(format!("process {id} holds {file}, and a reset may reach every card"));
            }
        }
        Ok(())
    }

    fn sees_all_processes(&self) -> bool {
        let namespace = fs::read_link(self.processes.join("self/ns/pid"));
        namespace.is_ok_and(|namespace| namespace == Path::new(FIRST_PID_NAMESPACE))
    }

    /// A card that is passed through to a virtual machine has no node, and is held through VFIO.
    fn is_node(&self, file: &Path) -> bool {
        let name = name_of(file);
        let is_the_driver_s =
            SHARED_NODES.contains(&name) || card_of(name.trim_start_matches('v')).is_some();
        is_the_driver_s && file.parent() == Some(&self.nodes)
            || file.starts_with(self.nodes.join("vfio"))
    }
}

fn card_of(node: &str) -> Option<u32> {
    node.strip_prefix("davinci")?.parse().ok()
}

/// Another agent has the card, even while it rests.
fn is_lock(file: &Path) -> bool {
    name_of(file).starts_with(LOCK_PREFIX)
}

fn name_of(file: &Path) -> &str {
    let name = file.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    name.trim_end_matches(" (deleted)")
}

fn open_files(process: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = links(&process.join("fd"))?;
    // Once its first thread has ended, a process shows its files under the others alone.
    if files.is_empty() {
        for thread in entries(&process.join("task"))? {
            files.extend(links(&thread.join("fd"))?);
        }
    }
    Ok(files)
}

fn links(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let links = entries(folder)?.into_iter().map(fs::read_link);
    links.filter(|link| !link.as_ref().is_err_and(is_gone)).collect()
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let listed = fs::read_dir(folder).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    listed.or_else(|error| if is_gone(&error) { Ok(Vec::new()) } else { Err(error) })
}

/// Processes end, and close files, while they are looked at.
fn is_gone(error: &io::Error) -> bool {
    error.kind() == ErrorKind::NotFound || Errno::from_io_error(error) == Some(Errno::SRCH)
}

#[cfg(test)]
pub(crate) mod tests;
