//! Input without end, and rules that take as long.

use std::fs;
use std::process::Command;

use super::in_shell;
use crate::processes::{Process, command};

#[track_caller]
fn assert_refused(command: &mut Command, reason: &str) {
    let mut process = Process::start(command);
    let (status, said) = (process.ended(), process.stdout() + &process.log());
    let last = said.lines().rev().take(3).collect::<String>();
    assert!(status.code() == Some(1) && last.contains(reason), "{command:?}: {last}");
}

#[test]
fn a_file_without_end_is_refused_by_every_reader() {
    let folder = tempfile::tempdir().unwrap();
    let filing = "[filing]\nservice = 'github'\nowner = 'me'\napi = 'http://127.0.0.1:1'\n";
    fs::write(folder.path().join("f.toml"), format!("{filing}token_file = '/dev/zero'")).unwrap();
    let serve = "coordinator --state s --listen 127.0.0.1:0 --http 127.0.0.1:0";
    for (line, reason) in [
        ("judge /dev/zero --soc 910b", "no case in"),
        ("judge /dev/urandom --soc 910b", "no case in"),
        ("replay /dev/zero --sim", "no case in"),
        ("triage /dev/zero --sim", "no case in"),
        ("ingest /dev/zero --state s", "does not end within"),
        ("ingest /dev/null --artefacts /dev/zero --state s", "limit of 1 MiB"),
        ("restore /dev/zero --state s", "does not start with the header"),
        (&format!("{serve} --config /dev/zero"), "limit of 1 MiB"),
        (&format!("{serve} --token-file /dev/zero"), "limit of 1 MiB"),
        (&format!("{serve} --tls-cert /dev/zero --tls-key /dev/zero"), "limit of 1 MiB"),
        (&format!("{serve} --config f.toml"), "the tracker's token"),
        ("findings --coordinator https://127.0.0.1:1 --ca-file /dev/zero", "limit of 1 MiB"),
    ] {
        assert_refused(command(line).current_dir(&folder), reason);
    }
    let header = r#"echo '{"npufuzz_backup":1}'"#;
    let restore = "restore /dev/stdin --state new";
    for (source, line, reason) in [
        ("yes ''", "judge - --soc 910b", "no case in"),
        ("yes", "judge - --soc 910b", "no case in"),
        ("yes ''", restore, "does not start with the header"),
        (&format!("{header}; yes ''"), restore, "blank lines"),
        (&format!("{header}; cat /dev/zero"), restore, "line 2 is past the limit"),
        (&format!(r#"{header}; yes '{{"key":"a","value":1}}'"#), restore, "line 3 repeats"),
    ] {
        let mut piped = in_shell(&format!("({source}) 2>/dev/null | \"$@\""), line);
        assert_refused(piped.current_dir(&folder), reason);
    }
}

#[test]
fn a_very_costly_rule_is_refused_and_named() {
    let folder = tempfile::tempdir().unwrap();
    let rule = |number| {
        let holds = "range(4096).all(a, size(range(4096)) + size(range(4096)) + a + n > -9)";
        format!("[rules.costly-{number}]\nholds = '{holds}'\notherwise = 'rejected'\n")
    };
    let head = "operator = 'aclnnCostly'\nsignature = ['int64_t n']\nargs.n.min = 0\n";
    let rules = String::from_iter((0..500).map(rule));
    fs::write(folder.path().join("costly.toml"), [head, &rules].concat()).unwrap();
    fs::write(folder.path().join("case"), r#"{"operator":"aclnnCostly","args":{"n":1}}"#).unwrap();
    for line in ["generate aclnnCostly", "judge case --soc 910b", "check", "run --sim --cases 1"] {
        let mut command = command(&format!("{line} --corpus ."));
        assert_refused(command.current_dir(&folder), "too many steps; simplify `range(4096).all(");
    }
}
