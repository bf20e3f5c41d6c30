//! A host that loses power, lacks threads or has a wrong clock, through a preloaded library.

use std::fmt::Write;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tempfile::{NamedTempFile, TempDir};

use crate::processes::files_in;
use crate::support::text;

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/bad_host/preload.c");
    // Another run of the tests may have the library loaded.
    let (built, library) = (NamedTempFile::new_in(folder).unwrap(), folder.join("libbad_host.so"));
    let flags = ["-shared", "-fPIC", "-O1", "-pthread", source, "-ldl", "-o"];
    text(Command::new("cc").args(flags).arg(built.path()));
    fs::rename(built.path(), &library).unwrap();
    library
});

pub fn with_threads(command: &mut Command, most: usize) -> &mut Command {
    command.env("LD_PRELOAD", &*LIBRARY).env("BAD_HOST_THREADS", most.to_string())
}

pub fn with_clock_ahead(command: &mut Command, seconds: i64) -> &mut Command {
    command.env("LD_PRELOAD", &*LIBRARY).env("BAD_HOST_CLOCK", seconds.to_string())
}

/// A folder that can be put back to what has been synced.
pub struct Disk {
    root: PathBuf,
    synced: PathBuf,
    _folder: TempDir,
}

/// What a power cut takes, of all that was not synced.
#[derive(Debug, Clone, Copy)]
pub enum Loss {
    Everything,
    /// New names stay and removed ones are gone, as on a file system with a journal.
    Contents,
}

enum Node {
    File(Vec<u8>),
    Folder(Vec<(String, Node)>),
}

impl Disk {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let [root, synced] =
            ["disk", "synced"].map(|name| folder.path().canonicalize().unwrap().join(name));
        [&root, &synced].into_iter().for_each(|path| fs::create_dir(path).unwrap());
        Self { root, synced, _folder: folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// The command runs in the folder.
    pub fn serve<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.current_dir(&self.root).env("LD_PRELOAD", &*LIBRARY);
        command.env("BAD_HOST_DISK", &self.root).env("BAD_HOST_SYNCED", &self.synced)
    }

    /// No process may be using it.
    pub fn cut_power(&self, loss: Loss) {
        let left = self.left_of(&self.root, inode_of(&self.root), loss);
        for folder in [&self.root, &self.synced] {
            fs::remove_dir_all(folder).unwrap();
        }
        fs::create_dir(&self.synced).unwrap();
        self.lay_out(&self.root, &left);
    }

    fn left_of(&self, folder: &Path, inode: u64, loss: Loss) -> Node {
        let entries: Vec<(bool, u64, String)> = match loss {
            Loss::Everything => {
                let entry = |line: &str| {
                    let fields = Vec::from_iter(line.splitn(3, ' '));
                    (fields[0] == "1", fields[1].parse().unwrap(), fields[2].to_owned())
                };
                String::from_utf8(self.record_of(inode)).unwrap().lines().map(entry).collect()
            }
            Loss::Contents => {
                let name = |path: &Path| path.file_name().unwrap().to_string_lossy().into_owned();
                let entry = |path: PathBuf| (path.is_dir(), inode_of(&path), name(&path));
                files_in(folder).into_iter().map(entry).collect()
            }
        };
        let node = |(is_folder, inode, name): (bool, u64, String)| match is_folder {
            true => (name.clone(), self.left_of(&folder.join(name), inode, loss)),
            false => (name, Node::File(self.record_of(inode))),
        };
        Node::Folder(entries.into_iter().map(node).collect())
    }

    /// What was never synced is empty.
    fn record_of(&self, inode: u64) -> Vec<u8> {
        fs::read(self.synced.join(inode.to_string())).unwrap_or_default()
    }

    /// Writes a node, and records it as the library would, since it is on the disk now.
    fn lay_out(&self, path: &Path, node: &Node) {
        let record = || self.synced.join(inode_of(path).to_string());
        match node {
            Node::File(contents) => {
                fs::write(path, contents).unwrap();
                fs::write(record(), contents).unwrap();
                fs::hard_link(path, record().with_extension("pin")).unwrap();
            }
            Node::Folder(entries) => {
                fs::create_dir(path).unwrap();
                let mut names = String::new();
                for (name, node) in entries {
                    let (path, is_folder) = (path.join(name), matches!(node, Node::Folder(_)));
                    self.lay_out(&path, node);
                    writeln!(names, "{} {} {name}", u8::from(is_folder), inode_of(&path)).unwrap();
                }
                fs::write(record(), names).unwrap();
            }
        }
    }
}

fn inode_of(path: &Path) -> u64 {
    fs::metadata(path).unwrap().ino()
}
