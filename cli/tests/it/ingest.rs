use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{json, list, npufuzz, text, word};

#[test]
fn artefacts_are_suspect_and_other_reads_are_new() {
    let read = |size: u64, address: u64, space: &str| {
        format!(
            "====== ERROR: illegal read of size {size}\n======    at {address:#x} on {space} in dyn_op_BatchNorm3D_L0_003\n"
        )
    };
    let folder = tempfile::tempdir().unwrap();
    let (log, state) = (folder.path().join("log"), folder.path().join("state"));
    fs::write(
        &log,
        (0..100).map(|row| read(34, row * 64, "UB")).collect::<String>() + &read(224, 0x1000, "GM"),
    )
    .unwrap();
    let findings = json(npufuzz(&["ingest"]).arg(&log).arg("--state").arg(&state));

    let by_status = |status: &str| {
        findings.as_array().unwrap().iter().find(|finding| finding["status"] == status).unwrap()
    };
    assert_eq!(findings.as_array().unwrap().len(), 2);
    assert_eq!(
        (&by_status("suspect")["hits"], &by_status("new")["hits"]),
        (&100.into(), &1.into())
    );
    assert!(by_status("suspect")["reason"].as_str().unwrap().contains("compact copy"));
    assert_eq!(json(npufuzz(&["findings", "--state"]).arg(&state)), findings);

    let id = by_status("new")["id"].as_str().unwrap();
    text(npufuzz(&["draft", id, "--state"]).arg(&state).arg("--out").arg(folder.path()));
    assert!(
        fs::read_to_string(folder.path().join("issue.en.md"))
            .unwrap()
            .contains("illegal read of size 224")
    );
}

const FAULT: &str = "RuntimeError: ACL stream synchronize failed, error code:507035\n\
    EZ9999: there is an aivec error exception, core id is 3, error code = 0x10, dump info:\n\
    fault kernel_name=TopKTopPSample_0123456789abcdef0123_high_performance_1, hash=1\n";

fn ingest(folder: &Path, log: &str) -> Command {
    fs::write(folder.join("log"), log).unwrap();
    let mut command = npufuzz(&["ingest", "log", "--state", "state"]);
    command.current_dir(folder);
    command
}

#[test]
fn a_runtime_log_names_its_kernel_its_known_issue_and_the_next_step() {
    let folder = tempfile::tempdir().unwrap();
    let said = text(&mut ingest(folder.path(), FAULT));
    for words in ["TopKTopPSample", "507035", "aivec 3", "issues/4521", "npufuzz record --sync"] {
        assert!(said.contains(words), "{words}: {said}");
    }
    let findings = json(&mut ingest(folder.path(), FAULT));
    let [finding] = list(&findings) else { panic!("{findings}") };
    assert!(
        finding["kind"] == "device-fault" && finding["status"] == "new" && finding["hits"] == 2
    );

    let draft = ["draft", word(&finding["id"]), "--state", "state", "--out", "."];
    text(npufuzz(&draft).current_dir(folder.path()));
    assert!(
        fs::read_to_string(folder.path().join("issue.en.md")).unwrap().contains("core id is 3")
    );
}

#[test]
fn the_log_of_a_stored_finding_leads_to_it() {
    let folder = tempfile::tempdir().unwrap();
    let mut run = npufuzz(&["run", "--sim", "--operators", "aclnnTopKTopPSample", "--seed", "1"]);
    let run = json(run.args(["--cases", "1500", "--state", "state"]).current_dir(folder.path()));
    let stored = list(&run["findings"]).iter().find(|it| it["kind"] == "device-fault").unwrap();

    let same = json(&mut ingest(folder.path(), word(&stored["hit"]["message"])));
    assert!(list(&same).iter().any(|it| it["id"] == stored["id"]));
    assert!(list(&same).iter().all(|it| !it["case"].is_null()));
    // Another error in that kernel may be another bug.
    let other = json(&mut ingest(folder.path(), FAULT));
    assert!(other[0]["case"].is_null() && list(&other).iter().any(|it| it["id"] == stored["id"]));
}

#[test]
fn a_log_with_nothing_in_it_fails_unless_mssanitizer_calls_it_clean() {
    let folder = tempfile::tempdir().unwrap();
    for log in ["", "step 1: loss 0.5\n"] {
        let output = ingest(folder.path(), log).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stderr).contains("found nothing in log"));
    }
    let clean = "[mssanitizer] Sanitizer finished on kernel Add. No error detected.\n";
    assert_eq!(json(&mut ingest(folder.path(), clean)), serde_json::json!([]));
}
