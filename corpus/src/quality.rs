//! How much a contract knows, and what it lacks for fuzzing.

use std::collections::BTreeSet;
use std::sync::Arc;

use npufuzz_contract::{Contract, Origin};
use npufuzz_model::{Soc, named_enum};

use crate::{Generator, Settings};

/// The cases that are generated to see whether a contract yields valid calls.
const SAMPLE: u64 = 48;

named_enum! {
    pub enum Quality as "quality" {
        /// Written for this operator, and complete.
        Curated = "curated",
        /// The importer understood the whole page.
        Complete = "complete",
        /// Calls are found by varying the known-good one.
        Partial = "partial",
        /// Incomplete, and with no known-good call.
        Bare = "bare",
    }
}

impl Quality {
    pub fn of(contract: &Contract) -> Self {
        match (contract.spec.complete, contract.spec.origin, contract.example()) {
            (true, Origin::Curated, _) => Self::Curated,
            (true, ..) => Self::Complete,
            (false, _, Some(_)) => Self::Partial,
            (false, _, None) => Self::Bare,
        }
    }
}

/// Something that weakens the search, in a contract that loads.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Weakness {
    /// The key in the contract's file to look at.
    pub key: &'static str,
    pub problem: String,
}

/// Tries the contract out, on the first SoC that it supports.
pub fn weaknesses(contract: &Arc<Contract>) -> Vec<Weakness> {
    let supported = contract.spec.socs.iter().find(|entry| *entry.1).map(|entry| *entry.0);
    let soc = supported.unwrap_or(Soc::Ascend910B);
    let mut found = BTreeSet::new();
    let mut add = |key, problem: String| found.insert(Weakness { key, problem });
    match contract.example().map(|example| contract.judge(example, soc)) {
        None => add("operator", "no known-good call; add one as `example`".to_owned()),
        Some(judgement) if !judgement.broken.is_empty() => {
            let ids = judgement.broken_ids().join(", ");
            add("example", format!("on the {soc}, the known-good call breaks {ids}"))
        }
        Some(judgement) if !judgement.fits && supported.is_some() => add(
            "example",
            format!("on the {soc}, an expression has no value for the known-good call"),
        ),
        Some(_) => false,
    };
    let settings = Settings { host_only: true, ..Settings::default() };
    let generator = Generator::new(contract.clone(), soc, settings);
    let mut cases = (0..SAMPLE).filter_map(|index| generator.case(0, index));
    if !cases.any(|generated| generated.judgement.broken.is_empty()) {
        add("operator", format!("on the {soc}, none of {SAMPLE} generated calls keeps all rules"));
    }
    found.into_iter().collect()
}
