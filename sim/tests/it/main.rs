//! The installation as a C++ program sees it.

mod instructions;
mod vector_core;

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use npufuzz_sim::{OPERATORS, install};

const ON_950: (&str, &str) = ("NPUFUZZ_SIM_SOC", "950");

static HOME: LazyLock<PathBuf> = LazyLock::new(|| {
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("simulator");
    install(&home).unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/client.cpp");
    let mut compile = Command::new("c++");
    compile.current_dir(&home).args(["-std=c++17", "-Iinclude", "-c", source]);
    for operator in OPERATORS {
        compile.args(["-include", &format!("aclnnop/{}", operator.header)]);
    }
    assert!(compile.status().unwrap().success());
    for (program, libraries) in [
        ("old-names", "-lascendcl -lnnopbase -lopapi"),
        ("split-names", "-lacl_rt -lnnopbase -lopapi_math -lopapi_nn"),
    ] {
        let mut link = Command::new("c++");
        link.current_dir(&home).args(["client.o", "-pthread", "-Llib64", "-o", program]);
        assert!(link.args(libraries.split(' ')).status().unwrap().success());
    }
    home
});

/// What a scenario of `client.cpp` prints, and the signal that ends it.
fn run(program: &str, scenario: &str, environment: &[(&str, &str)]) -> String {
    let mut client = Command::new(HOME.join(program));
    client.arg(scenario).env_clear().env("LD_LIBRARY_PATH", HOME.join("lib64"));
    let output = client.envs(environment.iter().copied()).output().unwrap();
    let signal = output.status.signal().map(|number| format!("signal {number}"));
    (String::from_utf8(output.stdout).unwrap() + &signal.unwrap_or_default()).trim().to_owned()
}

fn observe(scenario: &str, environment: &[(&str, &str)]) -> String {
    run("split-names", scenario, environment)
}

#[test]
fn a_result_appears_at_synchronise_under_either_set_of_library_names() {
    for program in ["old-names", "split-names"] {
        assert_eq!(run(program, "result_at_synchronise", &[]), "0 9 0 3 6");
    }
}

#[test]
fn a_cached_plan_runs_on_the_new_call_s_memory() {
    assert_eq!(observe("cache_hit_takes_new_addresses", &[]), "3 15");
}

#[test]
fn memory_is_flat_and_closed_to_the_host() {
    assert_eq!(observe("overrun_lands_in_neighbour", &[]), "3");
    assert_eq!(observe("read_device_pointer", &[]), "signal 11");
}

#[test]
fn copies_reach_the_soc_s_padding_and_no_further() {
    assert_eq!(observe("copy_limit", &[]), "0 0 0 107000");
    assert_eq!(observe("copy_limit", &[ON_950]), "0 107000 107000 107000");
}

#[test]
fn a_fault_surfaces_at_synchronise_in_the_soc_s_words_and_persists() {
    assert_eq!(observe("fault_persists", &[]), "0 507035 1 361001 507035");
    assert_eq!(observe("fault_persists", &[ON_950]), "0 507035 0 361001 507035");
}

#[test]
fn error_text_outlasts_a_success_until_it_is_read() {
    assert_eq!(observe("errors_pile_up", &[]), "161001 7 1 1");
}

#[test]
fn another_thread_has_no_context() {
    assert_eq!(observe("context_per_thread", &[]), "107002");
}

#[test]
fn a_launch_consumes_its_executor() {
    assert_eq!(observe("launch_twice", &[]), "0 signal 6");
}

#[test]
fn a_delayed_launch_outlasts_a_short_wait() {
    let delay = ("NPUFUZZ_SIM_LAUNCH_US", "600000000");
    assert_eq!(observe("synchronise_with_timeout", &[delay]), "507046");
}

#[test]
fn time_outs_round_up_to_the_firmware_s_steps() {
    assert_eq!(observe("time_outs", &[]), "4294 8589 1090921");
    assert_eq!(observe("time_outs", &[("NPUFUZZ_SIM_TIME_OUT_STEP_US", "3000")]), "201 762 762");
}

#[test]
fn releases_before_9_1_keep_the_deterministic_mode_of_the_first_call() {
    let results = |release| observe("results_by_mode", &[ON_950, ("NPUFUZZ_SIM_RELEASE", release)]);
    assert_eq!(["8.5", "9.0", "9.1"].map(results), ["2 2", "2 2", "2 1"]);
}

#[test]
fn a_device_is_sick_while_its_file_exists() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("sick");
    let launch_on = |physical_id| {
        let environment = [
            ("NPUFUZZ_SIM_DEVICES", "2"),
            ("NPUFUZZ_SIM_SICK_DEVICE", "1"),
            ("NPUFUZZ_SIM_SICK_WHILE", file.to_str().unwrap()),
            ("ASCEND_RT_VISIBLE_DEVICES", physical_id),
        ];
        observe("synchronise_with_timeout", &environment)
    };
    assert_eq!(launch_on("1"), "0");
    fs::write(&file, "").unwrap();
    assert_eq!([launch_on("0"), launch_on("1")], ["0", "507054"]);
}

#[test]
fn the_version_names_the_bug_set() {
    let version = |bugs| observe("version", &[("NPUFUZZ_SIM_BUGS", bugs)]);
    assert_eq!(version("all"), "9.1.0-simulated+bugs.all Ascend910B3");
    assert_eq!(version("none"), "9.1.0-simulated+bugs.none Ascend910B3");
    assert_eq!(version("abs-rank, top-k-zero"), version("top-k-zero,abs-rank"));
    assert_ne!(version("all,-abs-rank"), version("all,-top-k-zero"));
}

#[test]
fn an_unknown_setting_fails_at_init() {
    assert!(observe("version", &[("NPUFUZZ_SIM_BUGS", "top-k")]).contains("unknown bug `top-k`"));
    assert!(observe("version", &[("NPUFUZZ_SIM_SOC", "310")]).contains("set it to 910b or 950"));
    assert!(observe("version", &[("NPUFUZZ_SIM_KERNELS", "Abs")]).contains("operator `Abs`"));
}

#[test]
fn install_replaces_a_simulator_but_not_a_real_installation() {
    let home = tempfile::tempdir().unwrap();
    install(home.path()).unwrap();
    install(home.path()).unwrap();
    fs::write(home.path().join("share/info/runtime/version.info"), "Version=9.1.0\n").unwrap();
    let refusal = install(home.path()).unwrap_err();
    assert!(refusal.to_string().contains("holds a CANN installation"));
}
