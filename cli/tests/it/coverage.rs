//! `npufuzz coverage`.

use std::path::Path;

use serde_json::{Value, json};

use crate::processes::command;
use crate::support::{json, list, text};

const ATTENTION: &str = "aclnnIncreFlashAttentionV4";

fn fuzz(folder: &Path, operator: &str, options: &str) -> Value {
    let mut run = command(&format!(
        "run --sim --operators {operator} --seed 1 --timeout 60s --state s {options}"
    ));
    text(run.current_dir(folder).env("NPUFUZZ_SIM_BUGS", "none").env("NPUFUZZ_PYTHON", ""));
    json(command(&format!("coverage {operator} --state s")).current_dir(folder))["socs"][0].clone()
}

fn has(names: &Value, name: &str) -> bool {
    list(names).contains(&name.into())
}

#[test]
fn gaps_close_as_runs_add_up_and_what_no_run_can_try_stays_listed() {
    let folder = tempfile::tempdir().unwrap();
    let early = fuzz(folder.path(), "aclnnAdd", "--cases 2 --host-only --from-scratch");
    let dtypes = |coverage: &Value| coverage["arguments"][0]["dtypes"].clone();
    assert!(list(&dtypes(&early)["untried"]).len() > 4, "{early}");
    assert!(has(&early["oracles"]["untried"], "overrun"), "{early}");
    assert!(has(&early["oracles"]["tried"], "crash"), "{early}");
    assert!(has(&early["rules"]["untried"], "out-shape"), "{early}");
    let table = text(command("coverage aclnnAdd --state s").current_dir(&folder));
    assert!(table.contains("self: dtypes") && table.contains("out-shape"), "{table}");

    let later = fuzz(folder.path(), "aclnnAdd", "--cases 1500");
    assert_eq!((&later["cases"], &dtypes(&later)["untried"]), (&json!(1502), &json!([])));
    assert!(has(&later["rules"]["tried"], "out-shape"), "{later}");
    assert!(later["arguments"][0]["most_elements"].as_u64() > Some(1000), "{later}");
    for oracle in ["overrun", "layout", "repeat", "broadcast"] {
        assert!(has(&later["oracles"]["tried"], oracle), "{oracle}: {later}");
    }
    // PyTorch is off, and the operator has no axis.
    for oracle in ["reference", "axis"] {
        assert!(has(&later["oracles"]["untried"], oracle), "{oracle}: {later}");
    }
}

#[test]
fn modes_are_counted_and_one_that_the_library_lacks_has_no_accepted_call() {
    let folder = tempfile::tempdir().unwrap();
    let coverage = fuzz(folder.path(), ATTENTION, "--cases 600 --host-only");
    let modes = list(&coverage["modes"]);
    let count = |mode: &Value, what: &str| mode[what].as_u64().unwrap();
    assert!(modes.iter().any(|mode| count(mode, "accepted") > 10), "{coverage}");
    assert!(modes.iter().any(|mode| count(mode, "calls") > 0 && count(mode, "accepted") == 0));

    let never = text(command("coverage aclnnAbs --state s").current_dir(&folder));
    assert_eq!(never, "No coverage has been recorded for aclnnAbs.\n");
    let misspelt = command("coverage aclnnAbz --state s").current_dir(&folder).output().unwrap();
    assert!(!misspelt.status.success());
    assert!(String::from_utf8_lossy(&misspelt.stderr).contains("aclnnAbs"));
}
