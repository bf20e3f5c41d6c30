//! From a planted bug to a reproducer that a maintainer can run.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use npufuzz_sim::{BUGS, PlantedBug};
use serde_json::Value;

use crate::support::{json, npufuzz, text};

/// Fuzzes a build with these bugs, starting from their triggers, and gives the first one's finding.
pub fn find(bugs: &[&PlantedBug], state: &Path) -> Value {
    let all = |part: fn(&PlantedBug) -> &str, between| {
        Vec::from_iter(bugs.iter().map(|bug| part(bug))).join(between)
    };
    let corpus = tempfile::tempdir().unwrap();
    fs::write(corpus.path().join("trigger.jsonl"), all(|bug| bug.trigger(), "\n")).unwrap();
    // A busy machine must not turn a slow call into a hang.
    let timeout = if bugs.iter().any(|bug| bug.kind == "hang") { "2s" } else { "60s" };
    let mut run =
        npufuzz(&["run", "--sim", "--seed", "1", "--timeout", timeout, "--triage-time", "300s"]);
    run.args([
        "--operators",
        &all(|bug| bug.operator, ","),
        "--cases",
        &(20 * bugs.len()).to_string(),
    ]);
    run.arg("--corpus").arg(corpus.path()).arg("--state").arg(state);
    let summary = json(
        run.env("NPUFUZZ_SIM_BUGS", all(|bug| bug.name, ",")).env("NPUFUZZ_SIM_SOC", bugs[0].soc),
    );
    let findings = summary["findings"].as_array().unwrap();
    let found = findings
        .iter()
        .find(|finding| finding["kind"] == bugs[0].kind && finding["status"] != "suspect");
    found.unwrap_or_else(|| panic!("{}: {findings:?}", bugs[0].name)).clone()
}

/// What is wrong with the script's verdicts, if anything.
fn check_script(bug: &PlantedBug) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    let [state, home, draft] =
        ["state", "cann home", "the draft"].map(|name| folder.path().join(name));
    let finding = find(&[bug], &state);
    text(npufuzz(&["sim", "install"]).arg(&home));
    text(
        npufuzz(&["draft", finding["id"].as_str().unwrap(), "--state"])
            .arg(&state)
            .arg("--out")
            .arg(&draft),
    );
    [(bug.name, 42), ("none", 0)].into_iter().find_map(|(bugs, status)| {
        let mut script = Command::new(draft.join("build_and_run_repro.sh"));
        script
            .current_dir("/")
            .env("ASCEND_HOME_PATH", &home)
            .env("NPUFUZZ_SIM_BUGS", bugs)
            .env("NPUFUZZ_SIM_SOC", bug.soc);
        let output =
            script.envs((bug.kind == "hang").then_some(("REPRO_SECONDS", "5"))).output().unwrap();
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let is_right = output.status.code() == Some(status)
            && said.contains("is served by")
            && !said.contains("warning");
        (!is_right).then(|| format!("{} with bugs {bugs}: {}\n{said}", bug.name, output.status))
    })
}

#[test]
fn the_script_of_each_kind_exits_42_with_the_bug_and_0_without() {
    let mut kinds = BTreeSet::new();
    let wrong: Vec<_> = BUGS
        .iter()
        .filter(|bug| !bug.needs_reference() && kinds.insert(bug.kind))
        .filter_map(check_script)
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_run_writes_the_drafts_of_its_confirmed_findings() {
    let state = tempfile::tempdir().unwrap();
    let finding = find(&[planted("ascend-quant-rank")], state.path());
    let draft = state.path().join("drafts").join(finding["id"].as_str().unwrap());
    for name in
        ["issue.zh.md", "issue.en.md", "repro.cpp", "repro_manifest.json", "build_and_run_repro.sh"]
    {
        assert!(
            fs::read_to_string(draft.join(name)).unwrap().contains("aclnnAscendQuant"),
            "{name}"
        );
    }
    let replay = npufuzz(&["replay", "--sim"]).arg(draft.join("case.json")).output().unwrap();
    assert_eq!(replay.status.code(), Some(42));
    let home = state.path().join("cann");
    let package = home.join("opp/vendors/mine/op_api/lib");
    text(npufuzz(&["sim", "install"]).arg(&home));
    fs::create_dir_all(&package).unwrap();
    fs::copy(home.join("lib64/libopapi_nn.so"), package.join("libcust_opapi.so")).unwrap();
    let mut script = Command::new(draft.join("build_and_run_repro.sh"));
    let output = script.args(["--vendor", "mine"]).env("ASCEND_HOME_PATH", &home).output().unwrap();
    assert_eq!(output.status.code(), Some(42));
    assert!(String::from_utf8_lossy(&output.stdout).contains("mine/op_api/lib/libcust_opapi.so"));
    let homeless = Command::new(draft.join("build_and_run_repro.sh"))
        .env_remove("ASCEND_HOME_PATH")
        .output()
        .unwrap();
    assert_eq!(homeless.status.code(), Some(1));
}

pub fn planted(name: &str) -> &'static PlantedBug {
    BUGS.iter().find(|bug| bug.name == name).unwrap()
}
