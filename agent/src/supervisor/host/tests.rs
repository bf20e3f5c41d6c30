use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::*;

/// Folders that stand for `/dev` and `/proc` of an idle host with cards 4 and 12.
pub struct StandIn(TempDir);

impl StandIn {
    pub fn new() -> Self {
        let host = Self(tempfile::tempdir().unwrap());
        for file in ["dev/davinci4", "dev/davinci12", "dev/davinci_manager"] {
            host.write(file, "");
        }
        host.write("proc/1/mountinfo", "22 1 8:1 / /");
        host.write("proc/self/mountinfo", "22 1 8:1 / /");
        host.link("proc/self/ns/pid", FIRST_PID_NAMESPACE);
        host.link("proc/1/fd/0", host.path("dev/null"));
        host
    }

    pub fn host(&self) -> Host {
        Host { processes: self.path("proc"), ..Host::new(&self.path("dev")) }
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(file)
    }

    pub fn write(&self, file: &str, text: &str) {
        fs::write(self.room_for(file), text).unwrap();
    }

    pub fn link(&self, file: &str, target: impl AsRef<Path>) {
        symlink(target, self.room_for(file)).unwrap();
    }

    fn room_for(&self, file: &str) -> PathBuf {
        let path = self.path(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let _ = fs::remove_file(&path);
        path
    }
}

fn objection(change: impl FnOnce(&StandIn)) -> String {
    let stand_in = StandIn::new();
    change(&stand_in);
    stand_in.host().check_unused().err().unwrap_or_default()
}

#[test]
fn a_user_of_any_card_is_in_the_way_of_a_reset() {
    let held = [
        "dev/davinci_manager",
        "dev/devmm_svm (deleted)",
        "dev/davinci4",
        "dev/vfio/7",
        "tmp/npufuzz-card-4.lock",
    ];
    for (file, place) in held.into_iter().flat_map(|file| [(file, "fd/3"), (file, "task/8/fd/3")]) {
        let objection = objection(|host| host.link(&format!("proc/2/{place}"), host.path(file)));
        assert!(objection.starts_with("process 2 holds"), "{file}: {objection}");
    }
    let own_lock = format!("proc/{}/fd/3", std::process::id());
    assert_eq!(objection(|host| host.link(&own_lock, "/tmp/npufuzz-card-4.lock")), "");
    assert_eq!(objection(|host| host.link("proc/2/fd/3", "/home/davinci4")), "");
}

#[test]
fn what_cannot_be_seen_is_in_the_way_of_a_reset() {
    assert!(objection(|host| host.link("proc/self/ns/pid", "pid:[4026532999]")).contains("hidden"));
    assert!(objection(|host| fs::remove_dir_all(host.path("proc/1")).unwrap()).contains("hidden"));
    // Permissions would not stop a test that runs as root, so these fail to be read otherwise.
    for unreadable in ["proc/2/fd", "proc/2/fd/3"] {
        assert!(objection(|host| host.write(unreadable, "")).contains("2 cannot be inspected"));
    }
}

#[test]
fn the_files_of_a_real_process_are_seen() {
    let stand_in = StandIn::new();
    let manager = fs::File::open(stand_in.path("dev/davinci_manager")).unwrap();
    let mut user = std::process::Command::new("sleep").arg("300").stdin(manager).spawn().unwrap();
    stand_in.link("proc/2", format!("/proc/{}", user.id()));
    let while_it_runs = stand_in.host().check_unused();
    user.kill().and_then(|()| user.wait()).unwrap();
    assert!(while_it_runs.unwrap_err().contains("davinci_manager"));
    assert_eq!(stand_in.host().check_unused(), Ok(()));
}
