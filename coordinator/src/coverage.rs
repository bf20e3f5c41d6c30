//! What has not been tried of an operator.

use npufuzz_contract::Gaps;
use npufuzz_model::Soc;
use serde::{Deserialize, Serialize};

use crate::{Coordinator, Error};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CoverageView {
    pub operator: String,
    /// Those on which it was fuzzed.
    pub socs: Vec<SocCoverage>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SocCoverage {
    pub cases: u64,
    #[serde(flatten)]
    pub gaps: Gaps,
}

impl Coordinator {
    pub(crate) fn coverage(&self, operator: &str) -> Result<CoverageView, Error> {
        // A store is often read without the `--corpus` that it was filled with.
        let contract = match self.corpus().contract(operator) {
            Ok(contract) => contract,
            Err(error) => self.contract_of_findings(operator).ok_or(Error::refused(error))?,
        };
        let recorded = Vec::from_iter(Soc::ALL.iter().filter_map(|soc| {
            let (farm, key) = (self.farm(), (*soc, operator.to_owned()));
            let (counts, coverage) = (&farm.stored().counts, &farm.stored().coverage);
            Some((*soc, counts.get(&key)?.cases, coverage.get(&key)?.clone()))
        }));
        let socs = recorded.into_iter().map(|(soc, cases, coverage)| SocCoverage {
            cases,
            gaps: coverage.gaps(&contract, soc),
        });
        Ok(CoverageView { operator: operator.to_owned(), socs: socs.collect() })
    }
}
