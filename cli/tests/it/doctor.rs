use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::npufuzz;

/// The exit status, and each check that is not `ok` as one text.
fn complaints(command: &mut Command) -> (Option<i32>, Vec<String>) {
    let output = command.arg("--json").output().unwrap();
    let checks: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    let complaints = checks.iter().filter(|check| check["grade"] != "ok").map(Value::to_string);
    (output.status.code(), complaints.collect())
}

fn install(home: &Path) {
    assert!(npufuzz(&["sim", "install"]).arg(home).output().unwrap().status.success());
}

#[test]
fn the_simulator_is_ready_on_all_its_devices() {
    let output = npufuzz(&["doctor", "--sim"]).env("NPUFUZZ_SIM_DEVICES", "2").output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && !text.contains("warning"), "{text}");
    assert_eq!(text.matches("the known-good call of").count(), 2, "{text}");
}

#[test]
fn a_sick_device_is_named() {
    let mut doctor = npufuzz(&["doctor", "--sim"]);
    doctor.env("NPUFUZZ_SIM_DEVICES", "2").env("NPUFUZZ_SIM_SICK_DEVICE", "1");
    let (status, complaints) = complaints(&mut doctor);
    assert_eq!(status, Some(1));
    assert!(
        complaints.iter().all(|check| check.contains("device 1") && check.contains("npu-smi")),
        "{complaints:?}"
    );
}

#[test]
fn a_header_that_differs_brings_the_import_command() {
    let home = tempfile::tempdir().unwrap();
    install(home.path());
    let prototype =
        "int aclnnRepeatGetWorkspaceSize(double x, uint64_t* size, aclOpExecutor** executor);";
    fs::write(home.path().join("include/aclnnop/aclnn_repeat.h"), prototype).unwrap();
    let (status, complaints) =
        complaints(npufuzz(&["doctor"]).env("ASCEND_HOME_PATH", home.path()));
    assert_eq!((status, complaints.len()), (Some(0), 1));
    assert!(
        complaints[0].contains("aclnnRepeat is disabled")
            && complaints[0].contains("npufuzz import")
    );
}

#[test]
fn a_broken_library_and_a_wrong_device_fail() {
    let home = tempfile::tempdir().unwrap();
    install(home.path());
    fs::write(home.path().join("lib64/libopapi_cv.so"), "cut short").unwrap();
    let (status, complaints) =
        complaints(npufuzz(&["doctor", "--devices", "5", "--cann-home"]).arg(home.path()));
    assert_eq!(status, Some(1));
    assert!(
        complaints[0].contains("libopapi_cv.so") && complaints[1].contains("no device 5"),
        "{complaints:?}"
    );
}

#[test]
fn no_target_is_wrong_usage() {
    assert_eq!(npufuzz(&["doctor"]).output().unwrap().status.code(), Some(2));
}
