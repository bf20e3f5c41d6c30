//! The curated contracts that the binary carries.

use npufuzz_contract::{Contract, Origin, Verdict};
use npufuzz_corpus::Corpus;

#[test]
fn every_curated_contract_is_complete_and_judges_its_known_good_call_valid() {
    let corpus = Corpus::load(&[]).unwrap();
    let (mut curated, mut problems) = (0, Vec::new());
    for name in corpus.names() {
        match corpus.contract(name) {
            Ok(contract) if contract.spec.origin == Origin::Curated => {
                curated += 1;
                problems.extend(shortfall(&contract).map(|problem| format!("{name}: {problem}")));
            }
            Ok(_) => {}
            Err(error) => problems.push(error.to_string()),
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
    assert!(curated >= 150, "only {curated} contracts are curated");
}

fn shortfall(contract: &Contract) -> Option<String> {
    let Some(example) = contract.example() else { return Some("no known-good call".to_owned()) };
    let supported: Vec<_> = contract.spec.socs.iter().filter(|entry| *entry.1).collect();
    if !contract.spec.complete || supported.is_empty() {
        return Some("incomplete, or for no SoC".to_owned());
    }
    supported.into_iter().find_map(|(&soc, _)| {
        let judgement = contract.judge(example, soc);
        (judgement.verdict != Verdict::Valid).then(|| {
            format!("{} on {soc}, breaking {:?}", judgement.verdict, judgement.broken_ids())
        })
    })
}
