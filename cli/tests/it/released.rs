//! What users of the first release have, against this build. That release is built from history.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use crate::processes::{Farm, Process, command};
use crate::support::{json, list, text, word};

const RELEASE: &str = "d46c111";
const BUGS: (&str, &str) = ("NPUFUZZ_SIM_BUGS", "repeat-early-return,ascend-quant-rank,top-k-zero");
const SCOPE: &str =
    "--operators aclnnRepeat,aclnnAscendQuant,aclnnTopKTopPSample --cases 600 --seed 1";

/// Its source, with its binary under `target`.
static SOURCE: LazyLock<PathBuf> = LazyLock::new(|| {
    let source = Path::new(env!("CARGO_TARGET_TMPDIR")).join(RELEASE);
    let (archive, root) =
        (source.with_extension("tar"), Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    fs::create_dir_all(&source).unwrap();
    text(Command::new("git").args(["archive", RELEASE, "-o"]).arg(&archive).current_dir(root));
    text(Command::new("tar").arg("-xf").arg(&archive).current_dir(&source));
    let unoptimised = r#"profile.dev.package."*".opt-level=0"#;
    let build =
        ["build", "--locked", "-p", "npufuzz", "--target-dir", "target", "--config", unoptimised];
    text(Command::new(env!("CARGO")).args(build).current_dir(&source));
    source
});

fn released(line: &str, folder: &Path) -> Command {
    let mut command = Command::new(SOURCE.join("target/debug/npufuzz"));
    command.args(line.split_whitespace()).current_dir(folder).env(BUGS.0, BUGS.1);
    command.env("NPUFUZZ_PYTHON", "");
    command
}

/// Without what a later release adds or words otherwise.
fn essentials(findings: &Value) -> Vec<Value> {
    let keys = [
        "id", "operator", "kind", "status", "reason", "hits", "region", "case", "control",
        "severity", "variants", "merged", "evidence",
    ];
    list(findings)
        .iter()
        .map(|finding| keys.iter().map(|key| finding[key].clone()).collect())
        .collect()
}

#[test]
#[ignore = "builds the first release"]
fn its_store_and_backup_open_with_what_users_did_and_that_can_be_undone() {
    let folder = TempDir::new().unwrap();
    let old = |line: &str| released(line, folder.path());
    let new = |line: &str| json(command(line).current_dir(&folder));
    text(&mut old(&format!("run --sim {SCOPE} --triage-time 10m --state s")));
    let found = json(&mut old("findings --state s"));
    let of = |operator| list(&found).iter().find(|it| it["operator"] == operator).unwrap();
    let (repeat, variant) = (word(&of("aclnnRepeat")["id"]), word(&of("aclnnRepeat")["merged"][0]));
    for action in [
        format!("unmerge {variant}"),
        format!("merge {variant} --into {repeat}"),
        format!("dismiss {repeat} --reason documented"),
        "suppress x.rank==0 --reason scalars".to_owned(),
        "backup backup.jsonl".to_owned(),
    ] {
        text(&mut old(&format!("{action} --state s")));
    }
    let before = essentials(&json(&mut old("findings --state s")));
    text(command("restore backup.jsonl --state restored").current_dir(&folder));
    for state in ["s", "restored"] {
        assert_eq!(essentials(&new(&format!("findings --state {state}"))), before, "{state}");
    }
    for action in
        [format!("reopen {repeat}"), format!("unmerge {variant}"), "unsuppress x.rank==0".into()]
    {
        text(command(&format!("{action} --state s")).current_dir(&folder));
    }
    let mut run = command(&format!("run --sim {SCOPE} --triage-time 10m --state s"));
    let after = json(run.current_dir(&folder).env(BUGS.0, BUGS.1));
    let statuses = Vec::from_iter(list(&after["findings"]).iter().map(|it| word(&it["status"])));
    assert_eq!(statuses, ["confirmed"; 4]);
}

#[test]
#[ignore = "builds the first release"]
fn its_agent_finds_bugs_for_this_coordinator_and_its_commands_read_them() {
    let farm = Farm::start();
    let old =
        |line: &str| released(&format!("{line} --coordinator {}", farm.url), farm.folder.path());
    let _agent = Process::start(&mut old("agent --sim --devices 0 --spool spool"));
    let summary = json(&mut old(&format!("campaign start {SCOPE} --wait")));
    assert_eq!(summary["cases"], 600);
    let findings = json(&mut old("findings"));
    let statuses = Vec::from_iter(list(&findings).iter().map(|it| word(&it["status"])));
    assert_eq!(statuses, ["confirmed"; 3], "{findings}");
    text(&mut old(&format!("dismiss {} --reason known", word(&findings[0]["id"]))));
}

#[test]
#[ignore = "builds the first release"]
fn its_agent_is_sent_no_contract_that_it_cannot_read() {
    let mut farm = Farm::start();
    let contract = "format = 2\noperator = 'aclnnAbs'\noutputs = ['out']\n\
        signature = ['aclTensor* self', 'aclTensor* out']\n\
        [sizes]\nN = { min = 1 }\n[args.self]\nshape = '[N]'\n[args.out]\nshape = '[N]'\n";
    fs::create_dir(farm.folder.path().join("own")).unwrap();
    fs::write(farm.folder.path().join("own/abs.toml"), contract).unwrap();
    farm.coordinator.end_with(Signal::TERM);
    farm.restart_with("--corpus own");
    let agent = format!("agent --sim --devices 0 --spool spool --coordinator {}", farm.url);
    let _agent = Process::start(&mut released(&agent, farm.folder.path()));
    farm.json("campaign start --operators aclnnAbs,aclnnAdd --cases 200 --wait");
    let campaign = farm.json("campaign show 1");
    let [left_out] = list(&campaign["left_out"]) else { panic!("{campaign}") };
    assert_eq!(left_out["operator"], "aclnnAbs");
    assert!(word(&left_out["reason"]).contains("upgrade"), "{left_out}");
}

#[test]
#[ignore = "builds the first release"]
fn its_contracts_judge_as_they_did() {
    let contracts = SOURCE.join("corpus/contracts");
    let corpus = "--corpus imported --corpus corrected --corpus families --corpus curated";
    let (folder, operators) =
        (TempDir::new().unwrap(), ["aclnnRepeat", "aclnnAddcdiv", "aclnnBincount"]);
    text(command(&format!("operators {corpus}")).current_dir(&contracts));
    for operator in operators {
        let cases = folder.path().join(operator);
        fs::write(
            &cases,
            text(&mut released(&format!("generate {operator} --cases 300"), &contracts)),
        )
        .unwrap();
        let judge = format!("judge {} --soc 910b --json", cases.display());
        let verdicts = text(command(&format!("{judge} {corpus}")).current_dir(&contracts));
        assert_eq!(verdicts, text(&mut released(&judge, &contracts)), "{operator}");
        assert!(verdicts.contains("invalid"), "{operator}");
    }
}
