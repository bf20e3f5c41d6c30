//! The vector instructions, against the computations in `instructions/`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use npufuzz_sim::install;

const FAMILIES: [&str; 6] =
    ["arithmetic", "conversions", "reductions", "comparisons", "movement", "sorting"];

static HOME: LazyLock<PathBuf> = LazyLock::new(|| {
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("instructions");
    install(&home).unwrap();
    let sources = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/instructions"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "cpp"));
    let mut compile = Command::new("c++");
    compile.current_dir(&home).args(["-std=c++17", "-O1", "-Iinclude"]).args(sources);
    compile.args(["-Llib64", "-lvector_core", "-lacl_rt", "-o", "trials"]);
    assert!(compile.status().unwrap().success());
    home
});

static REPORTS: LazyLock<[String; FAMILIES.len()]> = LazyLock::new(|| FAMILIES.map(run));

fn run(scenario: &str) -> String {
    let mut trials = Command::new(HOME.join("trials"));
    trials.arg(scenario).env_clear().env("LD_LIBRARY_PATH", HOME.join("lib64"));
    String::from_utf8(trials.output().unwrap().stdout).unwrap()
}

fn assert_ends(scenarios: &[&str], ending: &str) {
    for scenario in scenarios {
        let report = run(scenario);
        assert!(report.contains(ending), "{scenario}: {report}");
    }
}

#[test]
fn every_instruction_matches_its_definition() {
    for (family, report) in FAMILIES.iter().zip(&*REPORTS) {
        assert!(report.ends_with("completed\n"), "{family}: {report}");
    }
}

#[test]
fn every_operation_of_the_header_has_a_trial() {
    let header = fs::read_to_string(HOME.join("include/npufuzz/vector_instructions.h")).unwrap();
    let (operations, _) = header.split_once("} vcOperation;").unwrap();
    let declared: BTreeSet<&str> = operations
        .lines()
        .filter_map(|line| line.strip_prefix("    VC_"))
        .map(|line| line.split([' ', ',']).nth(2).expect("an operation states its number"))
        .collect();
    let lines = REPORTS.iter().flat_map(|report| report.lines());
    assert_eq!(declared, lines.filter_map(|line| line.strip_prefix("tested ")).collect());
}

#[test]
fn only_blocks_with_an_active_lane_must_lie_in_the_buffer() {
    assert_ends(&["inactive_blocks_outside", "gather_last_word"], "completed");
    assert_ends(
        &["active_lane_outside", "earlier_repeat_outside", "gather_outside"],
        "the ub address out of bounds",
    );
}

#[test]
fn a_misaligned_operand_faults_unless_nothing_runs() {
    assert_ends(&["misaligned", "gather_misaligned"], "is not aligned");
    assert_ends(&["misaligned_without_repeats"], "completed");
}

#[test]
fn what_the_core_lacks_or_nothing_defines_ends_as_no_kernel() {
    let lacking = ["missing_type", "missing_rounding", "missing_operation"];
    let undefined = ["blocks_written_to_one", "half_a_byte", "sort_nan"];
    assert_ends(&[lacking.as_slice(), &undefined].concat(), "The vector core model lacks");
}
