//! `npufuzz run` on the custom package in `sim/tests/kernels`, whose kernels run on the vector core model.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::processes::command;
use crate::support::{json, list, text, word};

const KERNELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../sim/tests/kernels");

/// Builds the package with these flags, fuzzes it, and gives the run's summary.
fn fuzz(flags: &[&str]) -> Value {
    let folder = tempfile::tempdir().unwrap();
    text(command("sim install cann").current_dir(&folder));
    fs::create_dir_all(folder.path().join("package/op_api/lib")).unwrap();
    let mut compile = Command::new("c++");
    compile.current_dir(&folder).args(flags);
    compile.args(["-std=c++17", "-O1", "-g1", "-fno-omit-frame-pointer", "-shared", "-fPIC"]);
    compile.args(["add", "gather_rows", "row_sum"].map(|file| format!("{KERNELS}/{file}.cpp")));
    compile.args(["-Icann/include", "-Lcann/lib64", "-lvector_core", "-lnnopbase"]);
    compile.arg("-Wl,-rpath,$ORIGIN/../../../cann/lib64");
    text(compile.args(["-o", "package/op_api/lib/libcust_opapi.so"]));

    let mut run = command(
        "run --cann-home cann --operators aclnnCore* --cases 1500 --seed 1 --memory-limit 1MiB \
         --timeout 60s --triage-time 300s",
    );
    run.current_dir(&folder).args(["--corpus", &format!("{KERNELS}/contracts")]);
    let summary = json(run.env("ASCEND_CUSTOM_OPP_PATH", folder.path().join("package")));
    let is_fuzzed = |row: &&Value| row["meant_valid_accepted"].as_u64() > Some(50);
    assert_eq!(list(&summary["operators"]).iter().filter(is_fuzzed).count(), 3, "{summary}");
    summary
}

#[test]
fn sound_kernels_give_no_finding() {
    assert_eq!(fuzz(&[])["findings"], Value::Array(Vec::new()));
}

#[test]
fn each_planted_bug_is_one_finding_and_an_over_read_names_its_line() {
    let summary = fuzz(&["-DPLANTED_BUGS"]);
    let mut findings: Vec<_> = list(&summary["findings"]).iter().collect();
    findings.sort_by_key(|finding| word(&finding["operator"]));
    let kinds: Vec<_> =
        findings.iter().map(|found| (word(&found["operator"]), word(&found["kind"]))).collect();
    let expected = [
        ("aclnnCoreAdd", "out-of-bounds-write"),
        ("aclnnCoreGatherRows", "device-fault"),
        ("aclnnCoreRowSum", "sanitizer"),
    ];
    assert_eq!(kinds, expected);
    assert_eq!([&findings[0]["status"], &findings[1]["status"]], ["confirmed"; 2]);

    let source = fs::read_to_string(format!("{KERNELS}/row_sum.cpp")).unwrap();
    let line = source.lines().position(|line| line.ends_with("// over-read")).unwrap() + 1;
    let over_read = findings[2].to_string();
    assert!(over_read.contains(&format!("row_sum.cpp:{line}")), "{over_read}");
}
