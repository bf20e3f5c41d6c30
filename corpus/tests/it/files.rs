//! Corpus folders and case files.

use std::fs;
use std::path::Path;

use npufuzz_corpus::{Corpus, read_cases};
use npufuzz_model::limits::MAX_CASE_BYTES;

use crate::support::CORPUS;

const CASE: &str = r#"{"operator":"aclnnMine","args":{"n":1}}"#;

fn write(folder: &Path, file: &str, text: &str) {
    fs::create_dir_all(folder.join(file).parent().unwrap()).unwrap();
    fs::write(folder.join(file), text).unwrap();
}

fn contract(operator: &str, origin: &str) -> String {
    format!("operator = \"{operator}\"\r\norigin = \"{origin}\"\r\nsignature = [\"int n\"]\r\n")
}

#[test]
fn each_shipped_contract_is_filed_under_its_operator_and_the_reports_are_saved() {
    for name in CORPUS.names() {
        assert_eq!(CORPUS.contract(name).unwrap().operator(), name);
    }
    assert_eq!(CORPUS.saved_cases("aclnnRepeat").unwrap().len(), 3);
    let error = CORPUS.contract("repeet").unwrap_err().to_string();
    assert!(error.contains("did you mean `aclnnRepeat`?"), "{error}");
}

#[test]
fn a_folder_adds_and_replaces_by_operator_at_any_depth() {
    let folder = tempfile::tempdir().unwrap();
    write(
        folder.path(),
        "a/b/anything.TOML",
        &format!("\u{feff}{}", contract("aclnnRepeat", "curated")),
    );
    write(folder.path(), "imported/aclnnRepeat.toml", &contract("aclnnRepeat", "imported"));
    write(
        folder.path(),
        "mine.toml",
        &format!("{}families.counted = {{}}", contract("aclnnMine", "package")),
    );
    write(folder.path(), "families/counted.toml", "args.n.min = 2");
    write(folder.path(), "cases/mine.jsonl", CASE);
    let corpus = Corpus::load(&[folder.path().to_owned()]).unwrap();
    assert_eq!(corpus.names().count(), CORPUS.names().count() + 1);
    assert_eq!(corpus.contract("aclnnRepeat").unwrap().signature.params.len(), 1);
    assert_eq!(corpus.contract("aclnnRepeat").unwrap().spec.origin.name(), "curated");
    assert!(corpus.contract("aclnnMine").unwrap().spec.args["n"].min.is_some());
    assert_eq!(corpus.saved_cases("aclnnMine").unwrap().len(), 1);
    assert_eq!(corpus.saved_cases("aclnnRepeat").unwrap(), []);
}

#[test]
fn a_bad_folder_names_its_file() {
    let folder = tempfile::tempdir().unwrap();
    let error = || Corpus::load(&[folder.path().to_owned()]).err().unwrap().to_string();
    assert!(error().contains("holds no contract"));
    write(folder.path(), "a.toml", &contract("aclnnMine", "curated"));
    write(folder.path(), "b.toml", &contract("aclnnMine", "curated"));
    assert!(error().contains("b.toml are both contracts for aclnnMine"), "{}", error());
    write(folder.path(), "b.toml", "\nsignature = [");
    assert!(error().contains("b.toml:2: "), "{}", error());
}

#[test]
fn a_bad_line_costs_only_itself() {
    let folder = tempfile::tempdir().unwrap();
    let long = "x".repeat(MAX_CASE_BYTES + 9);
    write(folder.path(), "c.jsonl", &format!("\u{feff}{CASE}\r\n \r\n{{\n{long}\n{CASE}"));
    let lines = read_cases(&folder.path().join("c.jsonl")).unwrap();
    let lines: Vec<_> =
        lines.map(|read| read.map(|read| read.line).map_err(|error| error.to_string())).collect();
    assert_eq!((&lines[0], &lines[3], lines.len()), (&Ok(1), &Ok(5), 4));
    assert!(
        lines[1]
            .as_ref()
            .is_err_and(|error| error.contains("c.jsonl:3: ") && error.contains("on one line"))
    );
    assert!(
        lines[2]
            .as_ref()
            .is_err_and(|error| error.contains("c.jsonl:4: the line is past the limit"))
    );
}

fn shipped_folder(name: &str) -> Corpus {
    Corpus::load(&[Path::new(env!("CARGO_MANIFEST_DIR")).join(name)]).unwrap()
}

#[test]
fn the_shipped_folders_load_as_the_binary_has_them_and_the_imports_alone_are_uncorrected() {
    let (all, imported) = (shipped_folder("contracts"), shipped_folder("contracts/imported"));
    let (plain, mut corrected) = (Corpus::shipped_import(), 0);
    for name in CORPUS.names() {
        let [own, shipped] = [&all, &*CORPUS].map(|corpus| {
            let files = corpus.file(name).into_iter().chain(corpus.corrections(name));
            Vec::from_iter(files.map(|file| file.text()))
        });
        assert_eq!(own, shipped, "{name}");
        assert_eq!(imported.file(name).unwrap().text(), plain.file(name).unwrap().text());
        assert!(imported.corrections(name).is_empty(), "{name}");
        if !CORPUS.corrections(name).is_empty() {
            corrected += 1;
            let [with, without] = [&*CORPUS, &plain].map(|corpus| corpus.contract(name).unwrap());
            assert_eq!(with.spec.origin, without.spec.origin, "{name} is curated as well");
            assert_ne!(with.meaning_hash(), without.meaning_hash(), "{name} is not corrected");
        }
    }
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("contracts/corrected");
    assert_eq!(corrected, fs::read_dir(folder).unwrap().count());
}

#[test]
fn a_correction_applies_to_the_contract_so_far_and_a_whole_copy_replaces_it() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let load = || Corpus::load(&folders.each_ref().map(|folder| folder.path().to_owned()));
    let bounds = || {
        let arg = load().unwrap().contract("aclnnMine").unwrap().spec.args["n"].clone();
        [arg.min, arg.max].map(|bound| bound.is_some())
    };
    let [first, second] = folders.each_ref().map(|folder| folder.path());
    write(first, "a.toml", "\u{feff}corrects = 'aclnnMine'\r\nnow.args.n.min = 1\r\n");
    write(second, "b.toml", "corrects = 'aclnnMine'\nnow.args.n.max = 9");
    let error = load().err().unwrap().to_string();
    assert!(error.contains("a.toml:1: no contract for operator `aclnnMine`"), "{error}");
    write(first, "z.toml", &contract("aclnnMine", "imported"));
    assert_eq!(bounds(), [true, true]);
    write(second, "corrected/c.toml", &(contract("aclnnMine", "imported") + "args.n.empty = true"));
    write(second, "imported/c.toml", &contract("aclnnMine", "imported"));
    assert_eq!(bounds(), [false, true]);
    assert_eq!(load().unwrap().contract("aclnnMine").unwrap().spec.args["n"].empty, Some(true));
}
