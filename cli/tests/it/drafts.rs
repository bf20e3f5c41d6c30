//! From a planted bug to a reproducer that a maintainer can run.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use npufuzz_sim::{BUGS, PlantedBug};
use serde_json::Value;

use crate::filing::tracker::{TOKEN, Tracker};
use crate::processes::files_in;
use crate::support::{json, list, npufuzz, text, word};

/// Fuzzes a build with these bugs, starting from their triggers, and gives the first one's finding.
pub fn find(bugs: &[&PlantedBug], state: &Path) -> Value {
    find_with(bugs, state, &[])
}

fn find_with(bugs: &[&PlantedBug], state: &Path, environment: &[(&str, &Path)]) -> Value {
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
    run.arg("--corpus")
        .arg(corpus.path())
        .arg("--state")
        .arg(state)
        .envs(environment.iter().copied());
    let summary = json(
        run.env("NPUFUZZ_SIM_BUGS", all(|bug| bug.name, ",")).env("NPUFUZZ_SIM_SOC", bugs[0].soc),
    );
    let findings = summary["findings"].as_array().unwrap();
    let found = findings
        .iter()
        .find(|finding| finding["kind"] == bugs[0].kind && finding["status"] != "suspect");
    found.unwrap_or_else(|| panic!("{}: {findings:?}", bugs[0].name)).clone()
}

/// The length of the reproducer in lines, or what is wrong with its verdicts.
fn check_script(bug: &PlantedBug) -> Result<usize, String> {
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
    let source = fs::read_to_string(draft.join("repro.cpp")).unwrap();
    // The agent has run a confirmed finding's script with the bug on.
    let manifest = manifest_in(&draft);
    let is_checked = manifest["reproducer"] == "reproduces";
    if !is_checked && finding["status"] == "confirmed" {
        return Err(format!("{}: {}\n{source}", bug.name, manifest["output"]));
    }
    for (bugs, status) in [(bug.name, 42), ("none", 0)].into_iter().skip(is_checked.into()) {
        let mut script = Command::new(draft.join("build_and_run_repro.sh"));
        script
            .current_dir("/")
            .env("ASCEND_HOME_PATH", &home)
            .env("NPUFUZZ_SIM_BUGS", bugs)
            .env("NPUFUZZ_SIM_SOC", bug.soc);
        let output =
            script.envs((bug.kind == "hang").then_some(("REPRO_SECONDS", "5"))).output().unwrap();
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if output.status.code() != Some(status)
            || !said.contains("is served by")
            || said.contains("warning")
        {
            return Err(format!(
                "{} with bugs {bugs}: {}\n{said}\n{source}",
                bug.name, output.status
            ));
        }
    }
    Ok(source.lines().count())
}

fn manifest_in(draft: &Path) -> Value {
    serde_json::from_slice(&fs::read(draft.join("repro_manifest.json")).unwrap()).unwrap()
}

fn check_scripts<'a>(bugs: impl Iterator<Item = &'a PlantedBug>) {
    let (lengths, wrong): (Vec<_>, Vec<_>) = bugs.map(check_script).partition(Result::is_ok);
    let wrong = Vec::from_iter(wrong.into_iter().filter_map(Result::err));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    let mut lengths = Vec::from_iter(lengths.into_iter().flatten());
    lengths.sort_unstable();
    println!("lines of the reproducers: {lengths:?}");
    assert!(lengths[lengths.len() / 2] <= 120);
}

#[test]
fn the_script_of_each_kind_exits_42_with_the_bug_and_0_without() {
    let mut kinds = BTreeSet::new();
    check_scripts(BUGS.iter().filter(|bug| !bug.needs_reference() && kinds.insert(bug.kind)));
}

#[test]
#[ignore = "needs PyTorch"]
fn the_script_of_every_bug_exits_42_with_it_and_0_without() {
    check_scripts(BUGS.iter());
}

#[test]
fn no_draft_holds_text_from_another_call() {
    let state = tempfile::tempdir().unwrap();
    let bugs = ["top-k-zero", "softmax-row-fit", "ascend-quant-rank", "batch-norm-null-variance"];
    find(&bugs.map(planted), state.path());
    let findings = json(npufuzz(&["findings", "--state"]).arg(state.path()));
    let confirmed = list(&findings).iter().filter(|finding| finding["status"] == "confirmed");
    let mut own_faults = 0;
    for finding in confirmed {
        let is_fault = finding["kind"] == "device-fault";
        let log = word(&finding["evidence"][0]["log"]);
        assert_eq!(log.matches("kernel_name=").count(), usize::from(is_fault), "{log}");
        own_faults += usize::from(is_fault);
        let own_kernel = word(&finding["cause"]).rsplit(' ').next();
        let files = files_in(&state.path().join("drafts").join(word(&finding["id"])));
        assert!(!files.is_empty());
        for text in files.iter().map(|file| fs::read_to_string(file).unwrap()) {
            let mut kernels = text.split("kernel_name=").skip(1);
            assert!(
                kernels.all(|kernel| is_fault && own_kernel == kernel.split('_').next()),
                "{text}"
            );
            assert!(text.matches("kernel_name=").count() <= 1, "{text}");
        }
    }
    assert!(own_faults >= 2);
}

#[test]
fn a_reproducer_that_fails_is_not_filed_and_one_without_a_compiler_is_unchecked() {
    let folder = tempfile::tempdir().unwrap();
    let [tools, failing, unchecked] = ["tools", "a", "b"].map(|name| folder.path().join(name));
    let bug = [planted("mul-promoted-type")];
    let draft = |state: &Path, finding: &Value| {
        let path = state.join("drafts").join(word(&finding["id"])).join("issue.en.md");
        fs::read_to_string(path).unwrap()
    };
    let finding = find_with(&bug, &unchecked, &[("PATH", &tools)]);
    assert!(draft(&unchecked, &finding).contains("which lacks g++"));

    fs::create_dir(&tools).unwrap();
    std::os::unix::fs::symlink("/bin/false", tools.join("g++")).unwrap();
    let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
    let finding = find_with(&bug, &failing, &[("PATH", path.as_ref())]);
    assert!(word(&finding["reason"]).contains("does not reproduce"));
    assert!(draft(&failing, &finding).contains("Do not file this"));
    let tracker = Tracker::start("github");
    let config = format!("[filing]\nservice = 'github'\nowner = 'cann'\napi = '{}'", tracker.url);
    fs::write(tools.join("farm.toml"), config).unwrap();
    let mut file = npufuzz(&["file", "--simulated", "--state"]);
    file.arg(&failing).arg("--config").arg(tools.join("farm.toml"));
    assert!(text(file.env("NPUFUZZ_TRACKER_TOKEN", TOKEN)).contains("not filed: its reproducer"));
    assert_eq!(tracker.data().requests, 0);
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
