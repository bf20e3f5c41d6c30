//! Recordings as seeds.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::processes::{Farm, command, failure_of};
use crate::support::{json, list, word};
use crate::triage::{repeat, sampling, write_calls};

#[test]
fn a_campaign_takes_a_recording_s_operators_and_finds_a_bug_near_its_calls() {
    let folder = TempDir::new().unwrap();
    let cast = |length: usize| {
        let tensor = json!({"dtype": "float32", "shape": [1, length]});
        json!({"operator": "aclnnCast", "count": 9, "args": {"self": tensor, "dtype": "float32", "out": tensor}})
    };
    // One element more, and the last tile is shorter than a block.
    write_calls(folder.path(), &[cast(12_288), repeat([2, 4], [6, 8])]);
    let mut run = command("run --sim --seeds calls.jsonl --cases 300 --seed 1 --triage-time 0s");
    let summary = json(run.current_dir(&folder).env("NPUFUZZ_SIM_BUGS", "cast-short-tile"));
    let operators = list(&summary["operators"]).iter().map(|row| word(&row["operator"]));
    assert_eq!(Vec::from_iter(operators), ["aclnnCast", "aclnnRepeat"]);
    assert_eq!(summary["findings"][0]["kind"], "unwritten-output", "{summary}");

    let mut none = command("run --sim --seeds calls.jsonl --operators aclnnAbs");
    assert!(failure_of(none.current_dir(&folder)).contains("no call to fuzz"));
}

/// The dtypes of `self` in the findings of a campaign whose contract lists float16 alone.
fn wrongly_accepted(origin: &str, status: i32) -> Vec<Value> {
    let folder = TempDir::new().unwrap();
    let contract = format!(
        r#"format = 1
        operator = "aclnnAbs"
        origin = "{origin}"
        signature = ["const aclTensor* self", "aclTensor* out"]
        outputs = ["out"]
        args.self = {{ dtypes = ["float16"] }}
        args.out = {{ dtype = "self.dtype", shape = "self.shape" }}"#
    );
    fs::create_dir(folder.path().join("corpus")).unwrap();
    fs::write(folder.path().join("corpus/abs.toml"), contract).unwrap();
    let tensor = json!({"dtype": "float32", "shape": [4, 8]});
    let call =
        json!({"operator": "aclnnAbs", "status": status, "args": {"self": tensor, "out": tensor}});
    write_calls(folder.path(), &[call]);
    let mut run = command(
        "run --sim --seeds calls.jsonl --corpus corpus --cases 20 --seed 1 --triage-time 0s",
    );
    let summary = json(run.current_dir(&folder).env("NPUFUZZ_SIM_BUGS", "none"));
    assert_eq!(summary["cases"], 20);
    let findings = list(&summary["findings"]).iter().filter(|it| it["cause"] == "self-dtype");
    findings.map(|finding| finding["case"]["args"]["self"]["dtype"].clone()).collect()
}

#[test]
fn an_accepted_call_outweighs_an_import_but_not_a_curated_contract() {
    let reports_it = |origin, status| wrongly_accepted(origin, status).contains(&json!("float32"));
    assert!(!reports_it("imported", 0));
    assert!(reports_it("imported", 161_002));
    assert!(reports_it("curated", 0));
}

#[test]
fn contents_reach_an_agent_of_another_process() {
    let farm = Farm::start();
    let _agent = farm.agent("--devices 0", &[("NPUFUZZ_SIM_BUGS", "top-k-zero")]);
    let mut call = sampling(&[0], 1 << 20);
    call["args"]["q"] = json!({"dtype": "float32", "shape": [1, 1 << 20], "file": "q.bin"});
    call["args"]["logits"]["file"] = "logits.bin".into();
    fs::write(farm.folder.path().join("logits.bin"), vec![0x3f; 2 << 20]).unwrap();
    fs::write(farm.folder.path().join("q.bin"), vec![0x3f; 4 << 20]).unwrap();
    write_calls(farm.folder.path(), &[call]);
    let summary = farm.json("campaign start --seeds calls.jsonl --cases 1 --triage-time 0s --wait");
    assert_eq!(
        (&summary["cases"], &summary["findings"][0]["kind"]),
        (&json!(1), &json!("device-fault"))
    );
}
