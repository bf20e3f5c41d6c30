//! Power cuts, which discard all that was not synced.

use std::fs;

use rustix::process::Signal;
use serde_json::Value;

use super::write_log;
use crate::bad_host::{Disk, Loss};
use crate::processes::{Process, command, files_in};
use crate::support::{json, list, text};

const SERVE: &str = "coordinator --state farm/state --listen 127.0.0.1:0 --http 127.0.0.1:0";

fn findings(disk: &Disk, state: &str) -> Value {
    json(command("findings --state").arg(disk.path(state)))
}

#[test]
fn what_was_acknowledged_outlasts_a_power_cut() {
    let (disk, log) = (Disk::new(), tempfile::NamedTempFile::new().unwrap());
    let mut count = 0;
    for (round, loss) in [Loss::Everything, Loss::Contents].repeat(2).into_iter().enumerate() {
        let mut coordinator = Process::start(disk.serve(&mut command(SERVE)));
        let url = coordinator.says("connect to ");
        let client = |line: &str| command(&format!("{line} --coordinator {url}"));
        write_log(log.path(), (0..20).map(|number| format!("Round{round}Number{number}")));
        let added = json(client("ingest").arg(log.path()));
        count += list(&added).len();
        // So large a record makes sled write a file of its own.
        let patterns = format!("aclnnAb[{}]*,", "s".repeat(200)).repeat(400) + "aclnnAbs";
        text(client("campaign start").args(["--operators", &patterns].repeat(2)));
        let acknowledged = json(&mut client("findings"));
        assert_eq!(list(&acknowledged).len(), count);

        coordinator.end_with(Signal::KILL);
        disk.cut_power(loss);
        assert!(findings(&disk, "farm/state") == acknowledged, "round {round}, {loss:?}");
        let campaigns = json(command("campaign list --state").arg(disk.path("farm/state")));
        assert_eq!(list(&campaigns).len(), round + 1, "{loss:?}");
    }
    assert!(!files_in(&disk.path("farm/state/db/blobs")).is_empty());
}

#[test]
fn so_do_a_snapshot_a_backup_and_a_restored_store() {
    let disk = Disk::new();
    let then_cut = |line: &str| {
        text(disk.serve(&mut command(line)));
        disk.cut_power(Loss::Everything);
    };
    write_log(&disk.path("log"), ["First", "Second"]);
    then_cut("ingest log --state farm/state");
    let before = findings(&disk, "farm/state");
    assert_eq!(list(&before).len(), 2);
    assert!(fs::read(disk.path("log")).unwrap().is_empty(), "the cut must take what nobody synced");

    let mut coordinator = Process::start(disk.serve(&mut command(SERVE)));
    coordinator.says("metrics are at ");
    assert!(coordinator.end_with(Signal::TERM).success());
    disk.cut_power(Loss::Everything);
    then_cut("backup backup.jsonl --state farm/state");
    let snapshot = files_in(&disk.path("farm/state/snapshots")).pop().unwrap();
    fs::copy(snapshot, disk.path("snapshot.jsonl")).unwrap();
    for name in ["snapshot", "backup"] {
        then_cut(&format!("restore {name}.jsonl --state restored/{name}"));
        assert_eq!(findings(&disk, &format!("restored/{name}")), before);
    }
}
