//! How much a contract knows, and what it lacks for fuzzing.

use std::collections::BTreeSet;
use std::sync::Arc;

use npufuzz_contract::{ArgSpec, Contract, Modal, Origin};
use npufuzz_model::{Arg, Direction, Soc, named_enum};

use crate::{Generated, Generator, Settings};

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

/// The modes, and the optional inputs, that no generated call has which keeps all rules.
pub fn untried(contract: &Arc<Contract>) -> Vec<Weakness> {
    let params = &contract.signature.params;
    let is_optional = |param: usize| {
        let says = |test: fn(&ArgSpec) -> bool| contract.layers(param).any(test);
        // What must always be null is reserved, and no call should have it.
        let is_reserved = contract.layers(param).all(|spec| spec.absent == Some(true));
        match contract.modal() {
            Some(modal) if modal.is_undescribed(param) => true,
            Some(modal) => modal.may_be_null(param) && !is_reserved,
            None => says(|spec| spec.optional.or(spec.absent) == Some(true)) && !is_reserved,
        }
    };
    let inputs = (0..params.len()).filter(|&param| params[param].direction != Direction::Out);
    let mut inputs = Vec::from_iter(inputs.filter(|&param| is_optional(param)));
    let supported = contract.spec.socs.iter().filter(|entry| *entry.1).map(|entry| *entry.0);
    let mut socs = Vec::from_iter(supported);
    socs.extend(socs.is_empty().then_some(Soc::Ascend910B));
    let on_socs = |modal: &Modal| socs.iter().fold(0, |all, &soc| all | modal.on(soc));
    let names = contract.modes();
    let modes = Modal::members(contract.modal().map_or(0, on_socs));
    let mut modes = Vec::from_iter(modes.map(|mode| names[mode]));
    let sample = if contract.modal().is_some() { 20 * SAMPLE } else { 4 * SAMPLE };
    for &soc in &socs {
        if inputs.is_empty() && modes.is_empty() {
            break;
        }
        let settings = Settings { host_only: true, ..Settings::default() };
        let generator = Generator::new(contract.clone(), soc, settings);
        let cases = (0..sample).filter_map(|index| generator.case(0, index));
        for Generated { case, .. } in cases.filter(|generated| generated.judgement.fits) {
            inputs.retain(|&param| case.args[param] == Arg::Null);
            let own = contract.modes_of(&case, soc);
            modes.retain(|mode| !own.contains(mode));
            if inputs.is_empty() && modes.is_empty() {
                break;
            }
        }
    }
    let inputs = Vec::from_iter(inputs.into_iter().map(|param| params[param].name.as_str()));
    let lists = [("is in the modes", modes), ("has the optional inputs", inputs)].into_iter();
    let weakness = |(what, names): (&str, Vec<&str>)| Weakness {
        key: "operator",
        problem: format!("no generated call that keeps all rules {what} {}", names.join(", ")),
    };
    lists.filter(|(_, names)| !names.is_empty()).map(weakness).collect()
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
