//! What the summary says of the work that was not done.

use serde_json::json;

use crate::processes::{Farm, command};
use crate::support::{json, list, text};

#[test]
fn operators_with_few_or_no_cases_are_named_and_not_counted_as_clean() {
    let run = |operators: &str| {
        let mut run = command(&format!("run --sim --cases 1 --seed 1 --operators {operators}"));
        run.env("NPUFUZZ_SIM_BUGS", "none");
        run
    };
    let summary = json(&mut run("aclnnAdd,aclnnRepeat"));
    assert_eq!(list(&summary["operators"]).len(), 2);
    assert_eq!(summary["few_cases"], json!(["aclnnAdd"]));
    assert_eq!(summary["untested"], json!(["aclnnRepeat"]));
    assert_eq!(summary["triage_left"], json!({"jobs": 0, "findings": 0, "unlisted_hits": 0}));

    let table = text(&mut run("*"));
    for words in ["  untested", "got no case", "1 operator got few", "1 case of 1 operator"] {
        assert!(table.contains(words), "{table}");
    }
}

#[test]
fn the_triage_that_is_left_is_counted() {
    let folder = tempfile::tempdir().unwrap();
    let mut run = command("run --sim --operators aclnnRepeat --cases 8 --triage-time 0s --state s");
    // Each launch outlasts the coordinator's tick, so triage cannot end before the campaign does.
    run.envs([("NPUFUZZ_SIM_LAUNCH_US", "100000"), ("NPUFUZZ_SIM_WAIT", "sleep")]);
    let summary = json(run.env("NPUFUZZ_SIM_BUGS", "repeat-early-return").current_dir(&folder));
    let left = &summary["triage_left"];
    assert!(left["jobs"].as_u64() > Some(0) && left["findings"].as_u64() > Some(0), "{left}");
    let shown = text(command("campaign show 1 --state s").current_dir(&folder));
    assert!(shown.contains(&format!("Triage left: {} job", left["jobs"])), "{shown}");
}

#[test]
fn a_campaign_that_no_agent_has_served_has_no_clean_operator() {
    let farm = Farm::start();
    farm.json("campaign start --operators aclnnForeach*");
    let operators = list(&farm.json("campaign show 1")["operators"]).len();
    let shown = text(&mut farm.command("campaign show 1"));
    assert!(shown.contains(&format!(" 0 without findings, {operators} with too few")), "{shown}");
}
