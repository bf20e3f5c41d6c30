use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{npufuzz, text};

const OTHER_PROTOTYPE: &str =
    "int aclnnRepeatGetWorkspaceSize(double x, uint64_t* size, aclOpExecutor** executor);";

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
    fs::write(home.path().join("include/aclnnop/aclnn_repeat.h"), OTHER_PROTOTYPE).unwrap();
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
fn no_target_is_wrong_usage_and_still_gets_a_report() {
    // On a host with CANN there is a target, and this would use its card.
    if ["/usr/local/Ascend", "/etc/Ascend"].iter().any(|root| Path::new(root).exists()) {
        return;
    }
    let user = tempfile::tempdir().unwrap();
    let mut doctor = npufuzz(&["doctor", "--report", "report.txt"]);
    let output = doctor.current_dir(&user).env("HOME", user.path()).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(fs::read_to_string(user.path().join("report.txt")).unwrap().contains("none was found"));
}

#[test]
fn the_launch_check_looks_past_operators_that_have_no_kernel() {
    for release in ["8.5", "9.1"] {
        let with_kernels = |kernels| {
            let settings = [("NPUFUZZ_SIM_RELEASE", release), ("NPUFUZZ_SIM_KERNELS", kernels)];
            complaints(npufuzz(&["doctor", "--sim"]).envs(settings))
        };
        let (status, checks) = with_kernels("aclnnSoftmax");
        assert_eq!((status, checks.len()), (Some(0), 1), "{checks:?}");
        assert!(
            checks[0].contains("aclnnSoftmax ran") && checks[0].contains(" more"),
            "{checks:?}"
        );
        let (status, checks) = with_kernels("none");
        assert_eq!(status, Some(1));
        assert!(checks[0].contains("161001") && checks[0].contains("ops package"), "{checks:?}");
    }
}

#[test]
fn each_release_is_found_without_a_flag_and_gets_its_own_pages() {
    let toolkit = format!("{}-linux/ascend_toolkit_install.info", std::env::consts::ARCH);
    let (old, new) = ("ascend-toolkit/latest", "share/info/runtime/version.info");
    for (folder, file, version, name, pages) in [
        (
            old,
            "runtime/version.info",
            "Version=8.2.0.0.201\nversion_dir=8.2.RC1",
            "8.2.RC1",
            "v8.5.0-beta.1",
        ),
        (
            old,
            "version.cfg",
            "runtime_running_version=[8.3.0.1.200:8.3.RC1]",
            "8.3.RC1",
            "v8.5.0-beta.1",
        ),
        ("ascend-toolkit/8.3.RC2", &toolkit, "version=8.3.RC2", "8.3.RC2", "v8.5.0-beta.1"),
        ("cann", new, "Version=8.5.0\r\nversion_dir=cann", "8.5.0", "v8.5.0"),
        ("cann-9.0.1", new, "Version=9.0.1", "9.0.1", "v9.0.1"),
        ("cann", new, "Version=9.1.0", "9.1.0", "9.1.0"),
    ] {
        let user = tempfile::tempdir().unwrap();
        let home = user.path().join("Ascend").join(folder);
        install(&home);
        fs::remove_dir_all(home.join("share")).unwrap();
        fs::create_dir_all(home.join(file).parent().unwrap()).unwrap();
        fs::write(home.join(file), version).unwrap();
        fs::write(home.join("include/aclnnop/aclnn_repeat.h"), OTHER_PROTOTYPE).unwrap();
        let mut doctor = npufuzz(&["doctor"]);
        let output = text(doctor.env("HOME", user.path()).env("NPUFUZZ_PYTHON", "false"));
        assert!(output.contains(&format!("{folder} (CANN {name})")), "{output}");
        assert!(output.contains(&format!(" -b {pages} ")), "{output}");
    }
}

#[test]
fn a_report_has_the_checks_and_no_secret_even_if_a_wrapper_prints_them() {
    let folder = tempfile::tempdir().unwrap();
    let (report, wrapper) = (folder.path().join("report.txt"), folder.path().join("wrapper"));
    fs::write(&wrapper, "echo \"said $DB_PASSWORD $https_proxy $ASCEND_LICENCE $1\"").unwrap();
    let secrets = [
        ("NPUFUZZ_TOKEN", "t0ken-hush-1"),
        ("ASCEND_API_KEY", "hush2"),
        ("ASCEND_LICENCE", "licence-hush-3"),
        ("DB_PASSWORD", "hush 4"),
        ("https_proxy", "http://joe:hush5@proxy.example:3128"),
        ("LD_LIBRARY_PATH", "/opt/own/lib:https://joe:hush6@files.example/lib?sig=hush7"),
    ];
    let wrapped = format!("sh {} --with=hush8", wrapper.display());
    for (flags, status, said) in [
        (["--devices", "0"], 0, "the known-good call of"),
        (["--devices", "5"], 1, "there is no device 5"),
        (["--corpus", "absent"], 1, "absent"),
        (["--wrapper", &wrapped], 1, "said [removed]"),
    ] {
        let mut doctor = npufuzz(&["doctor", "--sim", "--report"]);
        let output = doctor.arg(&report).args(flags).envs(secrets).output().unwrap();
        let text = fs::read_to_string(&report).unwrap();
        assert_eq!(output.status.code(), Some(status), "{text}");
        for wanted in [said, "9.1.0-simulated", "/opt/own/lib", "NPUFUZZ_TOKEN is set"] {
            assert!(text.contains(wanted), "{wanted}: {text}");
        }
        assert!(!text.contains("hush"), "{text}");
    }
}
