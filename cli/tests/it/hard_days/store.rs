//! A store on a host that lacks something, or whose clock is wrong.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::{in_shell, write_log};
use crate::bad_host::{with_clock_ahead, with_threads};
use crate::processes::{Process, command, failure_of, files_in};
use crate::support::{json, list, text};

const YEAR: i64 = 365 * 24 * 3600;
const SERVE: &str = "coordinator --state s --listen 127.0.0.1:0 --http 127.0.0.1:0";
/// Those that take a finding's id name one of the backup's.
const READERS: [&str; 8] = [
    "findings --json",
    "findings 0c215d76",
    "draft 0c215d76 --out draft",
    "backup backup.jsonl",
    "campaign list",
    "campaign show 1",
    "excuses",
    "coverage aclnnRepeat",
];

/// A folder with the store `s`, which has two confirmed findings.
fn stocked() -> TempDir {
    let folder = TempDir::new().unwrap();
    let backup = "/../coordinator/tests/fixtures/backup-1.jsonl";
    let mut restore = command("restore --state s");
    text(restore.arg([env!("CARGO_MANIFEST_DIR"), backup].concat()).current_dir(&folder));
    folder
}

fn findings(folder: &TempDir) -> Value {
    json(command("findings --state s").current_dir(folder))
}

fn times_of_change(path: &Path) -> BTreeMap<PathBuf, SystemTime> {
    let own = (path.to_owned(), fs::metadata(path).unwrap().modified().unwrap());
    files_in(path).iter().flat_map(|inner| times_of_change(inner)).chain([own]).collect()
}

#[test]
fn a_lack_of_threads_or_files_is_said_and_leaves_the_store_alone() {
    let folder = stocked();
    let before = findings(&folder);
    let check = |command: &mut Command, remedy: &str| {
        let output = command.current_dir(&folder).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        let is_refused = output.status.code() == Some(1) && said.contains(remedy);
        assert!(output.status.success() || is_refused, "{command:?}: {said}");
        assert!(!said.contains("panicked") && !said.contains("damaged"), "{command:?}: {said}");
        is_refused
    };
    for line in ["findings --state s", "approve 0c215d76 --state s"] {
        let refusals = [1, 2, 6, 8, 64]
            .map(|threads| check(with_threads(&mut command(line), threads), "`ulimit -u`"));
        assert_eq!(refusals, [true, true, true, true, false]);
        let refusals = [5, 6, 8, 64].map(|files| {
            check(&mut in_shell(&format!("ulimit -n {files}; exec \"$@\""), line), "`ulimit -n`")
        });
        assert_eq!(refusals, [true, true, true, false]);
    }
    for threads in [1, 6] {
        assert!(check(with_threads(&mut command(SERVE), threads), "`ulimit -u`"));
    }
    assert_eq!(findings(&folder), before);
}

#[test]
fn readers_change_nothing_in_a_state_and_need_no_temporary_folder() {
    let folder = stocked();
    let before = times_of_change(&folder.path().join("s"));
    // As if another reader were at work.
    let lock = fs::File::open(folder.path().join("s/lock")).unwrap();
    lock.lock_shared().unwrap();
    for line in READERS {
        text(command(&format!("{line} --state s")).current_dir(&folder).env("TMPDIR", "nowhere"));
    }
    assert_eq!(times_of_change(&folder.path().join("s")), before);
}

#[test]
#[ignore = "needs root, to mount"]
fn readers_work_on_a_read_only_or_full_disk_and_a_writer_leaves_it_alone() {
    let folder = stocked();
    let before = findings(&folder);
    fs::create_dir(folder.path().join("disk")).unwrap();
    for (spoil, problem) in
        [("mount -o remount,ro disk", "Read-only"), ("cat /dev/zero >disk/filler", "make room")]
    {
        let on_bad_disk = |script: &str, line: &str| {
            let mount = "mount -t tmpfs -o size=8m none disk && cp -r s disk";
            let shell =
                in_shell(&format!("{mount} || exit 9; {spoil} 2>/dev/null; {script}"), line);
            let mut private = Command::new("unshare");
            private.arg("--mount").arg(shell.get_program()).args(shell.get_args());
            private.args(["--state", "disk/s"]).current_dir(&folder).env("TMPDIR", "disk");
            private
        };
        READERS.iter().for_each(|line| drop(text(&mut on_bad_disk("\"$@\"", line))));
        let write_then_read = "\"$@\" 2>refusal; \"$1\" findings --json --state disk/s";
        let after = text(&mut on_bad_disk(write_then_read, "dismiss 0c215d76 --reason why"));
        assert_eq!(after.parse::<Value>().unwrap(), before);
        let refusal = fs::read_to_string(folder.path().join("refusal")).unwrap();
        assert!(refusal.contains(problem) && !refusal.contains("damaged"), "{refusal}");
    }
}

#[test]
fn the_latest_snapshots_are_kept_and_offered_whatever_the_clock_said() {
    for shifts in [[YEAR, 2 * YEAR, 0], [0, YEAR, -YEAR], [-YEAR, 0, YEAR]] {
        let folder = TempDir::new().unwrap();
        let path = |name: &str| folder.path().join(name);
        fs::write(path("farm.toml"), "storage.snapshots_kept = 2").unwrap();
        for (run, shift) in shifts.into_iter().enumerate() {
            write_log(&path("log"), [format!("Run{run}")]);
            text(command("ingest log --state s").current_dir(&folder));
            let mut serve = command(&format!("{SERVE} --config farm.toml"));
            let mut serve = Process::start(with_clock_ahead(serve.current_dir(&folder), shift));
            serve.says("metrics are at ");
            assert!(serve.end_with(Signal::TERM).success());
        }
        assert_eq!(files_in(&path("s/snapshots")).len(), 2);
        fs::write(path("s/db/db"), []).unwrap();
        let refusal = failure_of(command("findings --state s").current_dir(&folder));
        let offer = refusal.split("`npufuzz ").nth(1).unwrap().split('`').next().unwrap();
        text(command(offer).current_dir(&folder));
        assert_eq!(list(&findings(&folder)).len(), 3, "{shifts:?}");
    }
}
