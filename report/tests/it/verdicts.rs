//! A reproducer tells a faulty kernel from a sound one.

use std::fs;
use std::process::Command;

use npufuzz_model::{Against, Case, Mismatch, Number, Reliability, Slot};
use npufuzz_report::Reproducer;

use crate::findings::{contract, finding};

const CASE: &str = r#"{"operator":"aclnnAbs","args":{
    "self":{"dtype":"float32","shape":[2,2],"strides":[4,1]},"out":{"dtype":"float32","shape":[2,2]}}}"#;

/// Takes the place of the second phase, and copies rows that it takes to be `PITCH` elements apart.
const KERNEL: &str = r#"
aclnnStatus aclnnAbs(void*, uint64_t, aclOpExecutor*, aclrtStream) {
  for (int row = 0; row < 2; row++) {
    const uint8_t* from = &buffers["self"].before[kGuard + 4 * atoi(getenv("PITCH")) * row];
    CHECK(aclrtMemcpy(buffers["out"].device + kGuard + 8 * row, 8, from, 8, ACL_MEMCPY_HOST_TO_DEVICE));
  }
  return 0;
}
"#;

#[test]
fn an_output_that_is_copied_from_the_gaps_of_a_view_counts_as_unwritten() {
    let mut hit = finding("f1", "aclnnAbs", "unwritten-output").hit.unwrap();
    hit.case = Case::from_json(CASE).unwrap();
    hit.mismatch = Some(Mismatch {
        slot: Slot { param: 1, member: None },
        element: 2,
        actual: Number::Float(f64::NAN),
        expected: Number::Int(1),
        tolerance: 0.0,
        against: Against::Known,
    });
    let (contract, home) = (contract("aclnnAbs").unwrap(), tempfile::tempdir().unwrap());
    let reproducer = Reproducer::new(&contract, &hit, None, Reliability::default(), false);
    reproducer.unwrap().write_to(home.path()).unwrap();
    npufuzz_sim::install(home.path()).unwrap();
    let source = fs::read_to_string(home.path().join("repro.cpp")).unwrap() + KERNEL;
    fs::write(home.path().join("repro.cpp"), &source).unwrap();
    let flags = "-std=c++17 repro.cpp -Iinclude -Llib64 -lascendcl -lnnopbase -lopapi -ldl";
    let compiled = Command::new("c++").current_dir(&home).args(flags.split(' ')).status();
    assert!(compiled.unwrap().success(), "{source}");

    for (pitch, status) in [("2", 42), ("4", 0)] {
        let mut program = Command::new(home.path().join("a.out"));
        program.env("LD_LIBRARY_PATH", home.path().join("lib64"));
        let output = program.env("NPUFUZZ_SIM_BUGS", "none").env("PITCH", pitch).output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        assert_eq!(output.status.code(), Some(status), "with a pitch of {pitch}: {said}");
    }
}
