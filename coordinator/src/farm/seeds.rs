//! A recording as a campaign's seeds, and the contracts that recordings have taught.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use npufuzz_contract::Contract;
use npufuzz_corpus::CorpusError;
use npufuzz_model::{Case, FuzzWork};
use serde::{Deserialize, Serialize};

use super::dispatch::job_load;
use super::{ArmKey, Farm};

/// The recorded calls near which one job searches. Jobs take them in turn.
const MAX_JOB_PARENTS: usize = 24;

/// One operator's recorded calls, in the order in which they run.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Seeds {
    pub calls: Vec<Case>,
    /// The positions of those that the library accepted.
    pub accepted: Vec<usize>,
}

/// It holds for as long as the corpus has the contract that it was made from.
#[derive(Serialize, Deserialize)]
pub(super) struct Taught {
    /// The hash of that one.
    base: String,
    text: String,
    #[serde(skip)]
    parsed: OnceLock<Option<Arc<Contract>>>,
}

impl Farm {
    /// The corpus's contract, with what recordings have taught it.
    pub fn contract(&self, operator: &str) -> Result<Arc<Contract>, CorpusError> {
        let base = self.corpus.contract(operator)?;
        let taught = self.stored.taught.get(operator).filter(|taught| taught.base == base.hash());
        let taught = taught.and_then(|Taught { text, parsed, .. }| {
            parsed.get_or_init(|| Contract::parse(operator, text).ok().map(Arc::new)).clone()
        });
        Ok(taught.unwrap_or(base))
    }

    pub fn teach(&mut self, contract: Contract) {
        let operator = contract.operator().to_owned();
        let Ok(base) = self.corpus.contract(&operator) else { return };
        self.stored.ledger.rejudge(&contract);
        let (base, text) = (base.hash().to_owned(), contract.text().to_owned());
        let parsed = Some(Arc::new(contract)).into();
        self.stored.taught.insert(operator, Taught { base, text, parsed });
    }

    pub fn give_seeds(&mut self, campaign: u64, seeds: BTreeMap<String, Seeds>) {
        for (operator, seeds) in seeds {
            seeds.calls.iter().for_each(|call| self.note_contents(&operator, Some(call)));
            self.stored.seeds.insert((campaign, operator), seeds);
        }
    }

    /// Makes the recorded calls an operator's first cases, and gives those to search near.
    pub(super) fn sow(&self, key: &ArmKey, work: &mut FuzzWork) -> Vec<Case> {
        let Some(Seeds { calls, accepted }) =
            self.stored.seeds.get(&(key.campaign, key.operator.clone()))
        else {
            return Vec::new();
        };
        let unrun = calls.get(work.first_index as usize..).unwrap_or_default();
        work.saved = job_load(unrun.iter().take(work.cases as usize));
        if work.saved.len() < unrun.len() {
            // The schedule takes back the case numbers that a job leaves.
            work.cases = work.saved.len() as u64;
        }
        let parents = match accepted.is_empty() {
            true => Vec::from_iter(calls),
            false => accepted.iter().map(|&position| &calls[position]).collect(),
        };
        let turn = npufuzz_model::pattern_fraction(work.seed, work.first_index);
        let in_turn = parents.iter().cycle().skip((turn * parents.len() as f64) as usize);
        in_turn.take(parents.len().min(MAX_JOB_PARENTS)).map(|call| call.summarised()).collect()
    }

    pub(super) fn drop_seeds(&mut self, campaign: u64) {
        let keys = self.stored.seeds.keys().filter(|key| key.0 == campaign);
        for key in Vec::from_iter(keys.cloned()) {
            self.stored.seeds.remove(&key);
        }
    }
}
