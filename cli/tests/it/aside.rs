//! Checks beside another SoC and under a sanitizer.

use std::fs;

use crate::processes::Farm;
use crate::support::{json, npufuzz, wait_for};

#[test]
fn a_value_that_is_wrong_on_one_soc_is_one_suspect_finding() {
    let farm = Farm::start();
    let _agents = [("910b", "none"), ("950", "cumsum-carry")].map(|(soc, bugs)| {
        let settings =
            [("NPUFUZZ_SIM_BUGS", bugs), ("NPUFUZZ_SIM_SOC", soc), ("NPUFUZZ_PYTHON", "")];
        farm.agent(&format!("--name {soc} --devices 0 --memory-limit 256KiB"), &settings)
    });
    farm.json("campaign start --operators aclnnCumsum --seed 1");
    let disputed = wait_for("the SoCs to disagree", || {
        let mut findings = farm.list("findings");
        findings.retain(|finding| finding["cause"] == "another SoC");
        findings.iter().any(|finding| finding["hits"].as_u64() > Some(1)).then_some(findings)
    });
    assert_eq!(disputed.len(), 1, "{disputed:?}");
    assert_eq!(
        (&disputed[0]["kind"], &disputed[0]["status"]),
        (&"wrong-value".into(), &"suspect".into())
    );
}

#[test]
fn a_sanitizers_report_becomes_a_finding_with_its_case() {
    let folder = tempfile::tempdir().unwrap();
    let tool = folder.path().join("tool.sh");
    fs::write(&tool, "\"$@\"\necho '====== ERROR: illegal read of size 64'\necho '======    at 0x40 on GM in Tile_1'\n").unwrap();
    let mut run = npufuzz(&[
        "run",
        "--sim",
        "--operators",
        "aclnnRepeat",
        "--cases",
        "200",
        "--seed",
        "1",
        "--sanitize",
        "0.05",
    ]);
    let summary = json(
        run.arg("--sanitizer")
            .arg(format!("sh {}", tool.display()))
            .env("NPUFUZZ_SIM_BUGS", "none"),
    );
    let [finding] = summary["findings"].as_array().unwrap().as_slice() else { panic!("{summary}") };
    assert_eq!((&finding["kind"], &finding["status"]), (&"sanitizer".into(), &"new".into()));
    assert_eq!(
        (&finding["cause"], &finding["case"]["operator"]),
        (&"illegal read on GM".into(), &"aclnnRepeat".into())
    );
}
