//! Seeded mutation fuzzing of every reader of outside text: it answers or refuses, and never panics.
//!
//! `NPUFUZZ_FUZZ_SCALE` multiplies the rounds, and `NPUFUZZ_FUZZ_SEED` picks others.

mod mutate;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::{env, fs};

use npufuzz_contract::{Contract, Expr};
use npufuzz_coordinator::{Config, Coordinator};
use npufuzz_corpus::Corpus;
use npufuzz_model::{Case, Soc};
use npufuzz_proto::request::Body;
use npufuzz_proto::{ListCampaigns, ListFindings};
use npufuzz_report::{Artefacts, read_log, read_sanitizer_log};
use npufuzz_sim::BUGS;
use tempfile::TempDir;

use self::mutate::Mutator;

/// `read` says whether it took the text. Both answers must occur, or the mutants reach too little.
fn fuzz(samples: &[impl AsRef<str>], rounds: u64, mut read: impl FnMut(&str) -> bool) {
    let setting = |name| env::var(name).map_or(1, |value| value.parse::<u64>().unwrap());
    let mut mutator = Mutator::new(samples, setting("NPUFUZZ_FUZZ_SEED"));
    let (rounds, mut taken) = (rounds * setting("NPUFUZZ_FUZZ_SCALE"), 0);
    for round in 0..rounds {
        let mutant = mutator.next();
        let answer = catch_unwind(AssertUnwindSafe(|| read(&mutant)));
        taken += u64::from(answer.unwrap_or_else(|_| panic!("round {round} failed on:\n{mutant}")));
    }
    assert!((rounds / 50..rounds).contains(&taken), "{taken} of {rounds} were taken");
}

fn contracts_of_the_simulator() -> Vec<Arc<Contract>> {
    let corpus = Corpus::load(&[]).unwrap();
    BUGS.iter().map(|bug| corpus.contract(bug.operator).unwrap()).collect()
}

#[test]
fn cases() {
    let corpus = Corpus::load(&[]).unwrap();
    let samples: Vec<_> = BUGS.iter().flat_map(|bug| bug.trigger().lines()).collect();
    fuzz(&samples, 20_000, |text| {
        let Ok(mut case) = Case::from_json(text) else { return false };
        let Ok(contract) = corpus.conform(&mut case) else { return false };
        contract.judge(&case, Soc::ALL[0]);
        case.bytes();
        let written = serde_json::to_string(&case).unwrap();
        let mut again = Case::from_json(&written).unwrap();
        corpus.conform(&mut again).unwrap();
        assert_eq!(serde_json::to_string(&again).unwrap(), written);
        true
    });
}

#[test]
fn contracts() {
    let contracts = contracts_of_the_simulator();
    let samples: Vec<_> = contracts.iter().map(|contract| contract.text()).collect();
    fuzz(&samples, 1_000, |text| {
        let Ok(contract) = Contract::parse("mutant.toml", text) else { return false };
        for soc in Soc::ALL {
            contract.example().map(|example| contract.judge(example, *soc));
        }
        true
    });
}

#[test]
fn expressions() {
    let corpus = Corpus::load(&[]).unwrap();
    let contract = corpus.contract("aclnnRepeat").unwrap();
    let scope = contract.scope(contract.example().unwrap(), Soc::ALL[0]);
    let samples = [
        "self.shape[-1] % 2752 >= 2745 && self.numel * 4 / 3 - 1 < out.rank",
        "0 in repeats || self.dtype == 'float32' ? size(repeats) : -self.offset",
        "product(slice(self.shape, 0, -1)) + with(out.shape, 0, 2)[1]",
        "broadcast(self.shape, [1, 2]) != null && !self.has_nan && self.min <= 1.5",
        "repeats.all(r, r > 0) && repeats.map(r, r * 2).exists(r, r == self.max)",
        "soc in ['910b', '950'] && promote(self.dtype, 'int8') == out.dtype",
    ];
    fuzz(&samples, 5_000, |text| Expr::parse(text).is_ok_and(|expr| expr.eval(&scope).is_ok()));
}

#[test]
fn sanitizer_logs() {
    let samples = [
        "====== ERROR: illegal read of size 34\n======    at 0x4000 on UB in dyn_op_Norm_L0_001\n\
         ======    in block aiv(3) on device 0\n======    #0 /src/norm.h:120:5\n\n\
         ====== ERROR: illegal read of size 34\n======    at 0x4040 on UB in dyn_op_Norm_L0_001\n",
        "====== WARNING: out of bounds of size 32\n======    at 0x12c0 on GM when writing data in Add\n",
    ];
    let artefacts = Artefacts::shipped();
    fuzz(&samples, 5_000, |text| {
        read_sanitizer_log(text.as_bytes(), &artefacts).is_ok_and(|causes| !causes.is_empty())
    });
}

#[test]
fn runtime_logs() {
    let samples = include_str!("../../../model/tests/faults/wordings.txt").split("\n## ").skip(1);
    let artefacts = Artefacts::shipped();
    fuzz(&Vec::from_iter(samples), 2_000, |text| {
        let log = read_log(text.as_bytes(), &artefacts);
        log.is_ok_and(|log| log.incidents.iter().any(|incident| incident.cause().is_some()))
    });
}

#[test]
fn backups() {
    let backup = include_str!("../../../coordinator/tests/fixtures/backup-1.jsonl");
    fuzz(&[backup], 150, |text| {
        let folder = TempDir::new().unwrap();
        let (file, state) = (folder.path().join("mutant.jsonl"), folder.path().join("state"));
        fs::write(&file, text).unwrap();
        if Coordinator::restore(&file, &state).is_err() {
            assert!(!state.join("db").exists());
            return false;
        }
        let corpus = Corpus::load(&[]).unwrap();
        let restored = Coordinator::open_existing(&state, corpus, Config::default()).unwrap();
        restored.ask(Body::ListFindings(ListFindings {})).unwrap();
        restored.ask(Body::ListCampaigns(ListCampaigns {})).unwrap();
        true
    });
}
