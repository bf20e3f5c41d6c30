use std::fs;

use crate::support::{json, npufuzz, text};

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
