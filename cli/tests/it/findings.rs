//! Findings through their life: found, mapped, acted on, fixed, and held against a merge.

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::processes::{command, failure_of};
use crate::support::{json, text};

const REPEAT: &str = "repeat-early-return";
const BOTH: &str = "repeat-early-return,ascend-quant-rank";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn command(&self, line: &str) -> Command {
        let mut command = command(line);
        command.current_dir(&self.0);
        command
    }

    /// A short run on the two operators whose saved cases show a lax check.
    fn run(&self, bugs: &str, flags: &str) -> Command {
        let scope = "--operators aclnnRepeat,aclnnAscendQuant --cases 400 --seed 1";
        let mut run = self.command(&format!("run --sim {scope} --triage-time 10m {flags}"));
        run.env("NPUFUZZ_SIM_BUGS", bugs);
        run
    }

    fn findings(&self, flags: &str) -> Vec<Value> {
        serde_json::from_value(json(&mut self.command(&format!("findings --state s {flags}"))))
            .unwrap()
    }

    #[track_caller]
    fn only(&self, flags: &str) -> Value {
        let [finding] = self.findings(flags).try_into().unwrap();
        finding
    }
}

fn exit_status(command: &mut Command) -> Option<i32> {
    command.output().unwrap().status.code()
}

#[test]
fn three_ways_past_a_check_are_one_finding_whose_region_judge_takes() {
    let folder = Folder::new();
    text(&mut folder.run(REPEAT, "--state s"));
    let finding = folder.only("");
    assert_eq!(
        (&finding["kind"], &finding["status"]),
        (&"invalid-accepted".into(), &"confirmed".into())
    );
    assert!(finding["known_issue"].as_str().unwrap().ends_with("/3996"));

    let calls = [
        ("[3,2]", "[0,4]", "[4,4]", true),
        ("[0,2]", "[2,4]", "[9,9]", true),
        ("[3,2]", "[2,4]", "[0,8]", true),
        ("[3,2]", "[2,4]", "[6,4]", false),
        ("[3,2]", "[0,4]", "[0,8]", false),
    ];
    let lines = calls.map(|(shape, repeats, out, _)| {
        let tensor = |shape| format!(r#"{{"dtype":"float32","shape":{shape}}}"#);
        let (input, out) = (tensor(shape), tensor(out));
        format!(r#"{{"operator":"aclnnRepeat","args":{{"self":{input},"repeats":{repeats},"out":{out}}}}}"#)
    });
    fs::write(folder.0.path().join("calls.jsonl"), lines.join("\n")).unwrap();
    let region = finding["region"].as_str().unwrap();
    let judged = text(folder.command("judge calls.jsonl --soc 910b --json --expr").arg(region));
    let holds = |line| serde_json::from_str::<Value>(line).unwrap()["holds"] == true;
    assert_eq!(judged.lines().map(holds).collect::<Vec<_>>(), calls.map(|call| call.3), "{region}");
}

#[test]
fn users_filter_dismiss_suppress_and_unmerge() {
    let folder = Folder::new();
    text(&mut folder.run(BOTH, "--state s"));
    assert_eq!(folder.findings("--status confirmed --kind invalid-accepted").len(), 2);
    assert_eq!(folder.findings("--severity high").len(), 0);
    let repeat = folder.only("--operators aclnnRe*");
    let id = repeat["id"].as_str().unwrap();
    assert!(text(&mut folder.command(&format!("findings {id} --state s"))).contains("\ncontrol "));

    text(&mut folder.command(&format!("dismiss {id} --state s --reason documented")));
    assert_eq!(folder.only("--status dismissed")["reason"], "documented");
    let table = text(&mut folder.command("findings --state s"));
    assert!(!table.contains(id) && table.contains("aclnnAscendQuant"), "{table}");
    text(&mut folder.command(&format!("reopen {id} --state s")));

    text(&mut folder.command("suppress x.rank==0 --state s --reason scalars"));
    assert_eq!(folder.only("--status dismissed")["operator"], "aclnnAscendQuant");
    text(&mut folder.command("unsuppress x.rank==0 --state s"));

    let variant = repeat["merged"][0].as_str().unwrap();
    text(&mut folder.command(&format!("unmerge {variant} --state s")));
    assert_eq!(folder.findings("").len(), 3);
    text(&mut folder.command(&format!("merge {variant} --into {id} --state s")));
    assert_eq!(folder.only(variant)["id"], id);

    let error = failure_of(&mut folder.command(&format!("findings {} --state s", &id[1..])));
    assert!(error.contains(&format!("the nearest is {id}")), "{error}");
}

#[test]
fn a_suppression_says_what_it_matches_or_why_it_cannot_and_goes_alone() {
    let folder = Folder::new();
    text(&mut folder.run(BOTH, "--state s"));
    let suppress =
        |flags: &str| folder.command(&format!("suppress {flags} --reason why --state s"));
    for (expression, problem) in
        [("slef.rank==0", "did you mean `self`"), ("1+1", "neither true nor false")]
    {
        let error = failure_of(&mut suppress(&format!("{expression} --operators aclnnRe*")));
        assert!(error.contains(problem), "{error}");
    }
    assert!(text(&mut suppress("x.rank==7")).contains("no finding"));
    for operator in ["aclnnRepeat", "aclnnAscendQuant"] {
        assert!(text(&mut suppress(&format!("true --operators {operator}"))).contains("1 finding"));
    }
    text(&mut folder.command("unsuppress true --operators aclnnRepeat --state s"));
    assert_eq!(folder.only("--status dismissed")["operator"], "aclnnAscendQuant");
}

#[test]
fn a_new_import_dismisses_no_finding() {
    let folder = Folder::new();
    text(&mut folder.run(BOTH, "--state s"));
    let before = folder.findings("");
    let imported = concat!(env!("CARGO_MANIFEST_DIR"), "/../corpus/contracts/imported");
    text(folder.run(BOTH, "--state s --corpus").arg(imported));
    assert_eq!(folder.findings("--status dismissed"), [] as [Value; 0]);
    text(&mut folder.run(BOTH, "--state s"));
    for finding in before {
        assert_eq!(folder.only(finding["id"].as_str().unwrap())["status"], "confirmed");
    }
}

#[test]
fn drops_are_counted_and_listed_with_a_case_that_replays() {
    let folder = Folder::new();
    let imported = concat!(env!("CARGO_MANIFEST_DIR"), "/../corpus/contracts/imported");
    let with_imports = |line: &str| {
        let mut command = folder.command(line);
        command.arg("--corpus").arg(imported).env("NPUFUZZ_SIM_BUGS", "none");
        command
    };
    let scope = "--operators aclnnRepeat --cases 400 --seed 1 --triage-time 0s";
    text(&mut with_imports(&format!("run --sim {scope} --state s")));
    let excuse = json(&mut folder.command("excuses unread-line --state s"));
    let dropped = &excuse["dropped"]["aclnnRepeat"];
    let count = dropped["count"].as_u64().filter(|count| *count > 0).unwrap().to_string();
    let table = text(&mut folder.command("excuses --state s"));
    assert!(table.lines().any(|row| row.split_whitespace().take(3).eq([
        "unread-line",
        "drop",
        &count
    ])));

    fs::write(folder.0.path().join("dropped.jsonl"), dropped["case"].to_string()).unwrap();
    let replayed = text(&mut with_imports("replay dropped.jsonl --sim"));
    assert!(replayed.contains(dropped["actual"].as_str().unwrap()), "{replayed}");
    assert!(
        failure_of(&mut folder.command("excuses unred-line --state s")).contains("`unread-line`")
    );
}

#[test]
fn new_builds_fix_a_finding_and_bring_it_back() {
    let folder = Folder::new();
    let status_after = |bugs| {
        text(&mut folder.run(bugs, "--state s"));
        folder.only("--operators aclnnRepeat")["status"].clone()
    };
    assert_eq!(status_after(REPEAT), "confirmed");
    assert_eq!(status_after("none"), "fixed");
    assert_eq!(status_after(REPEAT), "fixed", "that is the old build");
    assert_eq!(status_after(BOTH), "regressed");
}

#[test]
fn the_gate_fails_for_what_the_base_build_lacks_and_for_nothing_else() {
    let folder = Folder::new();
    text(&mut folder.run(REPEAT, "--state s"));
    let before = folder.findings("");
    let gate = |bugs, flags: &str| folder.run(bugs, &format!("--state s --fail-on-new {flags}"));
    assert_eq!(exit_status(&mut gate("repeat-early-return,abs-rank", "")), Some(0));
    assert_eq!(exit_status(&mut gate("none", "")), Some(0));
    assert_eq!(exit_status(&mut gate(BOTH, "--result-state result")), Some(42));
    assert_eq!(folder.findings(""), before);
    assert!(text(&mut folder.command("findings --state result")).contains("aclnnAscendQuant"));

    // The simulator takes its bugs from the environment, so this base has both.
    text(&mut folder.command("sim install base"));
    assert_eq!(exit_status(&mut gate(BOTH, "--base base")), Some(0));
}

#[test]
fn the_gate_does_not_pass_what_it_could_not_test() {
    let folder = Folder::new();
    let mut absent = folder.command("run --sim --operators aclnnRepeat,aclnnTril --cases 50");
    absent.arg("--fail-on-new");
    for (mut gate, why) in [
        (absent, "aclnnTril was left out"),
        (folder.run("none", "--fail-on-new --vendor mine"), "not by the package `mine`"),
    ] {
        let output = gate.output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && message.contains(why), "{message}");
    }
}
