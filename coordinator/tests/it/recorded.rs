//! Findings on the vendor's kernels, with model-labelled verdicts. See `docs/real-kernels.md`.

use npufuzz_corpus::Corpus;
use npufuzz_model::{Case, Hit, Severity, Status};
use serde::Deserialize;

#[derive(Deserialize)]
struct Recorded {
    id: String,
    /// Absent for one that is kept only because another duplicates it.
    label: Option<Label>,
    hit: Hit,
    control: Option<Case>,
    variants: Vec<Hit>,
}

#[derive(Deserialize)]
struct Label {
    verdict: String,
    duplicate_of: Option<String>,
    status: Status,
    severity: Severity,
}

fn recorded() -> Vec<Recorded> {
    let lines = include_str!("../fixtures/real-kernels.jsonl").lines();
    lines.map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn recorded_calls_fit_the_shipped_contracts() {
    let corpus = Corpus::load(&[]).unwrap();
    for Recorded { id, hit, control, variants, .. } in recorded() {
        let contract = corpus.contract(&hit.signature.operator).unwrap();
        for mut case in variants.into_iter().chain([hit]).map(|hit| hit.case).chain(control) {
            assert!(contract.signature.conform(&mut case).is_ok(), "{id}: {case}");
        }
    }
}

#[test]
fn labels_are_whole() {
    let all = recorded();
    for (id, label) in all.iter().filter_map(|one| Some((&one.id, one.label.as_ref()?))) {
        let original = all.iter().find(|other| Some(&other.id) == label.duplicate_of.as_ref());
        assert_eq!(original.is_some(), label.verdict == "duplicate", "{id}");
        let is_unconfirmed = label.status != Status::Confirmed;
        assert!(label.verdict != "false" || is_unconfirmed, "{id} is {}", label.severity);
    }
}
