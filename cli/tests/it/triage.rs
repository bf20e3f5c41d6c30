//! From a user's own calls to findings and drafts.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::processes::{command, files_in};
use crate::support::{npufuzz, text, word};

struct Triaged {
    status: i32,
    findings: Vec<Value>,
    account: String,
}

fn triage(command: &mut Command) -> Triaged {
    let output = command.arg("--json").output().unwrap();
    let account = String::from_utf8(output.stderr).unwrap();
    let findings = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{account}"));
    Triaged { status: output.status.code().unwrap(), findings, account }
}

pub fn write_calls(folder: &Path, calls: &[Value]) {
    let lines = calls.iter().map(|call| format!("{call}\n"));
    fs::write(folder.join("calls.jsonl"), String::from_iter(lines)).unwrap();
}

/// Each row has its own k, and the simulator faults on a 0 in a long row.
pub fn sampling(ks: &[i32], vocabulary: usize) -> Value {
    let rows = ks.len();
    json!({"operator": "aclnnTopKTopPSample", "args": {
        "logits": {"dtype": "bfloat16", "shape": [rows, vocabulary]},
        "topK": {"dtype": "int32", "shape": [rows], "values": ks},
        "topP": {"dtype": "bfloat16", "shape": [rows], "values": [1.0]},
        "q": null, "eps": 1e-8, "isNeedLogits": false, "topKGuess": 32,
        "logitsSelectIdx": {"dtype": "int64", "shape": [rows]},
        "logitsTopKPSelect": {"dtype": "float32", "shape": [rows, vocabulary]}}})
}

pub fn repeat(repeats: [i32; 2], out: [i32; 2]) -> Value {
    json!({"operator": "aclnnRepeat", "args": {"self": {"dtype": "float32", "shape": [3, 2]},
        "repeats": repeats, "out": {"dtype": "float32", "shape": out}}})
}

#[test]
fn a_recording_leads_to_a_draft_and_is_known_the_second_time() {
    let folder = TempDir::new().unwrap();
    let run = |bugs: &str| {
        let mut line = command("triage calls.jsonl --sim --state state");
        triage(line.current_dir(&folder).env("NPUFUZZ_SIM_BUGS", bugs))
    };
    let mut faulted = sampling(&[5, 9, 0, 7], 9000);
    faulted["faulted"] = true.into();
    let unknown = json!({"operator": "aclnnNoSuchThing", "args": {}, "count": 7});
    write_calls(folder.path(), &[repeat([2, 4], [6, 8]), unknown, faulted]);
    let first = run("top-k-zero,repeat-early-return");
    let [finding] = first.findings.as_slice() else { panic!("{}", first.account) };
    assert_eq!((first.status, word(&finding["status"])), (42, "confirmed"), "{finding}");
    assert_eq!((&finding["lines"], &finding["already_known"]), (&json!([3]), &json!(false)));
    assert_eq!(finding["is_crash"], true);
    let verdict = format!("Your crash is {} (line 3)", word(&finding["id"]));
    assert!(first.account.contains(&verdict), "{}", first.account);
    assert_eq!(finding["case"]["args"]["logits"]["shape"][0], 1);
    assert!(word(&finding["region"]).contains("topK"), "{finding}");
    assert!(Path::new(word(&finding["draft"])).join("repro.cpp").is_file());
    for said in
        ["a new finding", "known issue: http", "aclnnNoSuchThing, line 2: not run", "2 of 3"]
    {
        assert!(first.account.contains(said), "{said}: {}", first.account);
    }

    write_calls(folder.path(), &[sampling(&[0, 1], 20_000)]);
    let again = run("top-k-zero,repeat-early-return");
    assert_eq!((again.findings.len(), &again.findings[0]["id"]), (1, &finding["id"]));
    assert_eq!((again.status, &again.findings[0]["already_known"]), (42, &json!(true)));

    write_calls(folder.path(), &[repeat([2, 4], [6, 8])]);
    let clean = run("top-k-zero,repeat-early-return");
    assert_eq!((clean.status, clean.findings.len()), (0, 0), "{}", clean.account);
}

#[test]
fn a_call_that_breaks_the_page_s_rules_is_its_caller_s_fault() {
    let folder = TempDir::new().unwrap();
    let gather = json!({"operator": "aclnnGather", "faulted": true, "args": {
        "self": {"dtype": "float32", "shape": [4]}, "dim": 0,
        "index": {"dtype": "int64", "shape": [2], "values": [1, 4000000]},
        "out": {"dtype": "float32", "shape": [2]}}});
    write_calls(folder.path(), &[repeat([2, 4], [6, 4]), repeat([2, 4], [6, 5]), gather]);
    let mut line = command("triage calls.jsonl --sim");
    let Triaged { status, findings, account } =
        triage(line.current_dir(&folder).env("NPUFUZZ_SIM_BUGS", "none"));
    assert_eq!((status, findings.len()), (0, 0), "{account}");
    for said in [
        "aclnnRepeat, lines 1 and 2: it breaks rule `out-shape`: `out` has shape [6, 4], but must have shape [6, 8]",
        "aclnnGather, line 3: it breaks rule `index-contents`: `index` holds values from 1 to 4000000",
        "the caller's fault",
        "aclnnRepeat.md#L",
    ] {
        assert!(account.contains(said), "{said}: {account}");
    }
    assert_eq!(files_in(folder.path()).len(), 1, "no folder of drafts is made for nothing");
}

/// A simulator in `folder/cann` with the custom package of `row_norm.cpp`.
pub fn install_row_norm(folder: &Path) -> PathBuf {
    let home = folder.join("cann");
    text(npufuzz(&["sim", "install"]).arg(&home));
    let package = home.join("opp/vendors/mine/op_api");
    ["lib", "include"].iter().for_each(|part| fs::create_dir_all(package.join(part)).unwrap());
    fs::write(home.join("opp/vendors/config.ini"), "load_priority=mine\n").unwrap();
    let header = "#include \"aclnn/acl_meta.h\"\nextern \"C\" {\n\
        aclnnStatus aclnnRowNormGetWorkspaceSize(const aclTensor *x, const aclTensor *out, \
        uint64_t *workspaceSize, aclOpExecutor **executor);\n\
        aclnnStatus aclnnRowNorm(void *workspace, uint64_t workspaceSize, aclOpExecutor *executor, \
        aclrtStream stream);\n}\n";
    fs::write(package.join("include/aclnn_row_norm.h"), header).unwrap();
    let mut compiler = Command::new("c++");
    compiler.args(["-std=c++17", "-O1", "-shared", "-fPIC", "-I"]).arg(home.join("include"));
    compiler.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/row_norm.cpp"));
    compiler.arg("-L").arg(home.join("lib64")).args(["-lnnopbase", "-lacl_rt", "-o"]);
    text(compiler.arg(package.join("lib/libcust_opapi.so")));
    home
}

/// Writes a call whose `x` is noise, but for 777 and -777 at these columns of one row.
pub fn write_rows(folder: &Path, [rows, columns]: [usize; 2], row: usize, [high, low]: [usize; 2]) {
    let noise = |at| npufuzz_model::pattern_fraction(1, at as u64) as f32;
    let mut x = Vec::from_iter((0..rows * columns).map(noise));
    (x[row * columns + high], x[row * columns + low]) = (777.0, -777.0);
    // Neither does harm without the other.
    (x[1], x[(rows - 1) * columns]) = (777.0, -777.0);
    let bytes = Vec::from_iter(x.into_iter().map(f32::to_le_bytes));
    fs::write(folder.join("x.bin"), bytes.as_flattened()).unwrap();
    let call = json!({"operator": "aclnnRowNorm", "args": {
        "x": {"dtype": "float32", "shape": [rows, columns], "file": "x.bin"},
        "out": {"dtype": "float32", "shape": [rows]}}});
    write_calls(folder, &[call]);
}

#[test]
fn eight_mib_of_real_contents_shrink_to_what_matters_of_one_row() {
    let folder = TempDir::new().unwrap();
    install_row_norm(folder.path());
    write_rows(folder.path(), [1024, 2048], 517, [300, 1900]);
    let triaged =
        triage(command("triage calls.jsonl --cann-home cann --devices 0").current_dir(&folder));
    let [finding] = triaged.findings.as_slice() else { panic!("{}", triaged.account) };
    let x = &finding["case"]["args"]["x"];
    assert_eq!((&x["shape"], &x["values"]), (&json!([1, 2]), &json!([777.0, -777.0])), "{finding}");
    assert_eq!(finding["case"]["args"]["out"]["shape"], json!([1]));
    assert!(word(&finding["draft"]).contains("npufuzz-drafts"), "{}", triaged.account);
}

#[test]
fn a_finding_keeps_the_contents_that_it_needs_after_their_file_is_gone() {
    let folder = TempDir::new().unwrap();
    let home = install_row_norm(folder.path());
    write_rows(folder.path(), [4, 50_000], 2, [7, 40_000]);
    let in_folder = |line: &str| {
        let mut command = command(line);
        command.current_dir(&folder).env("ROW_NORM_LONG", "1");
        command
    };
    let triaged =
        triage(&mut in_folder("triage calls.jsonl --cann-home cann --devices 0 --state state"));
    let finding = &triaged.findings[0];
    assert_eq!(finding["case"]["args"]["x"]["shape"], json!([1, 40_001]), "{finding}");
    assert!(finding.to_string().len() < 20_000, "the case names its contents");
    fs::remove_file(folder.path().join("x.bin")).unwrap();

    text(&mut in_folder("backup farm.jsonl --state state"));
    fs::remove_dir_all(folder.path().join("state")).unwrap();
    text(&mut in_folder("restore farm.jsonl --state state"));
    text(&mut in_folder(&format!("draft {} --state state --out draft", word(&finding["id"]))));
    let again =
        triage(&mut in_folder("triage draft/case.json --cann-home cann --devices 0 --state state"));
    assert_eq!(again.findings[0]["id"], finding["id"], "{}", again.account);
    let mut script = Command::new(folder.path().join("draft/build_and_run_repro.sh"));
    script.args(["--vendor", "mine"]).env("ASCEND_HOME_PATH", home).env("ROW_NORM_LONG", "1");
    let output = script.output().unwrap();
    assert_eq!(output.status.code(), Some(42), "{output:?}");
    assert_eq!(
        files_in(&folder.path().join("state/contents")).len(),
        1,
        "only what a case names stays"
    );
}
