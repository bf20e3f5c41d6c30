//! `generate`, `operators` and `check`.

use std::fs;

use crate::support::{json, npufuzz, text};

#[test]
fn generated_cases_are_repeatable_and_judged_valid() {
    let generate = || text(&mut npufuzz(&["generate", "aclnnRepeat", "--valid", "--cases", "50"]));
    let (cases, folder) = (generate(), tempfile::tempdir().unwrap());
    assert_eq!(cases, generate());
    let file = folder.path().join("cases.jsonl");
    fs::write(&file, cases).unwrap();
    let verdicts = text(npufuzz(&["judge", "--soc", "910b"]).arg(file));
    assert_eq!(verdicts.matches(r#""verdict":"valid""#).count(), 50);
}

#[test]
fn operators_says_which_are_installed() {
    let rows = json(&mut npufuzz(&["operators", "REPEAT", "--sim"]));
    let row =
        |name: &str| rows.as_array().unwrap().iter().find(|row| row["operator"] == name).unwrap();
    assert_eq!(row("aclnnRepeat")["installed"], true);
    assert_eq!(row("aclnnRepeat")["contract"], "curated");
    assert_eq!(row("aclnnRepeatInterleave")["installed"], false);
}

#[test]
fn check_names_the_file_and_line_of_each_problem() {
    let folder = tempfile::tempdir().unwrap();
    let head = |name| format!("operator = 'aclnn{name}'\nsignature = ['int n']\n");
    fs::write(folder.path().join("a.toml"), head("A") + "args.n.min = 'm'").unwrap();
    fs::write(folder.path().join("b.toml"), head("B") + "example = '{\"n\":0}'\nargs.n.min = 1")
        .unwrap();
    fs::write(folder.path().join("c.jsonl"), "\n{\"operator\":\"aclnnB\",\"args\":{}}").unwrap();
    let output = npufuzz(&["check"]).arg(folder.path()).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1));
    for expected in [
        "a.toml:3: ",
        "b.toml:3: on the 910b, the known-good call breaks n-value",
        "c.jsonl:2: argument `n`",
    ] {
        assert!(printed.contains(expected), "{printed}");
    }
}

#[test]
fn an_import_carries_a_correction_to_the_judge_unless_it_is_plain() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let prototype = "aclnnStatus aclnnMineGetWorkspaceSize(int64_t n, uint64_t *size, aclOpExecutor **executor)";
    fs::create_dir(path("mine")).unwrap();
    fs::write(path("aclnnMine.md"), format!("# aclnnMine\n\n```cpp\n{prototype}\n```\n")).unwrap();
    fs::write(path("mine/fix.toml"), "corrects = 'aclnnMine'\nnow.args.n.min = 1").unwrap();
    fs::write(path("cases.jsonl"), r#"{"operator":"aclnnMine","args":{"n":0}}"#).unwrap();
    let run = |args: &[&str]| text(npufuzz(args).current_dir(folder.path()));
    let judge = || run(&["judge", "cases.jsonl", "--soc", "910b", "--corpus", "out"]);

    let printed = run(&["import", ".", "--corpus", "mine", "--out", "out"]);
    assert!(printed.contains("Carried: 0 corrections, 0 curated, 1 of your own"), "{printed}");
    assert!(judge().contains("n-value"));
    assert_eq!(fs::read_dir(path("out")).unwrap().count(), 1);

    let printed = run(&["import", ".", "--plain", "--out", "out"]);
    assert!(printed.contains("set aside: out/replaced/aclnnMine.toml.1.old"), "{printed}");
    assert!(!judge().contains("n-value"));
}
