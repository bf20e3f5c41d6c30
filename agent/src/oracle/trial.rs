//! One call, with what was seen and what the contract says of it.

use npufuzz_contract::{ArgSpec, Contract, Facet, Judgement, Scope};
use npufuzz_model::{
    Against, CallOptions, Case, Depth, Direction, Ending, Hit, HitSignature, Kind, Mismatch,
    Number, Observation, Phase, Slot, Soc, StatusClass, Tensor, Trace,
};

use super::Outcome;
use super::outcome::describe;
use crate::lab::Examination;

pub(crate) struct Trial<'a> {
    pub case: &'a Case,
    pub options: CallOptions,
    pub observation: Observation,
    pub trace: Trace,
    pub judgement: Judgement,
    /// The sampled run under the other poison, if it was made ahead.
    pub repoisoned: Option<Observation>,
}

impl Trial<'_> {
    pub fn outcome(&self) -> Outcome {
        Outcome::of(&self.observation)
    }

    pub fn code(&self) -> Option<i32> {
        match self.observation.ending {
            Ending::Failed { code, .. } => Some(code),
            _ => None,
        }
    }

    pub fn lacks_kernel(&self) -> bool {
        lacks_kernel(&self.observation)
    }

    /// A hit without excuses, whose `actual` is how the call ended.
    pub fn hit(&self, kind: Kind, cause: impl Into<String>, expected: impl Into<String>) -> Hit {
        let frames = match &self.observation.ending {
            Ending::Crashed { frames, .. } | Ending::TimedOut { frames, .. } => frames.clone(),
            _ => Vec::new(),
        };
        let signature =
            HitSignature { operator: self.case.operator.clone(), kind, cause: cause.into() };
        let actual = describe(&self.observation.ending);
        let history = self.observation.history.iter();
        Hit {
            history: history.filter(|case| case.operator == self.case.operator).cloned().collect(),
            broken: self.judgement.broken_ids(),
            code: self.code(),
            message: self.observation.message.clone(),
            frames,
            stopped_at: Some(self.options.depth).filter(|depth| *depth != Depth::Launch),
            ..Hit::new(signature, self.case.clone(), &expected.into(), &actual)
        }
    }

    /// Whether an excuse drops whatever the kernel does with the call.
    pub fn exempts_kernel(&self) -> bool {
        npufuzz_policy::exempts_kernel(self.case, &self.judgement)
    }

    /// Whether the page promises anything of what the call, once accepted, leaves in its outputs.
    pub fn has_promised_effects(&self) -> bool {
        !self.exempts_kernel() && breaks_no_promise(&self.judgement)
    }

    pub fn into_examination(self, hits: Vec<Hit>) -> Examination {
        Examination { observation: self.observation, judgement: self.judgement, hits }
    }
}

/// Whether either phase found that the installation has no kernel for the call.
pub(crate) fn lacks_kernel(observation: &Observation) -> bool {
    matches!(observation.ending, Ending::Failed { phase: Phase::First | Phase::Launch, code }
        if StatusClass::of(code, &observation.message) == StatusClass::Environment)
}

/// Points a reproducer to an element that changed or kept its poison; no values are compared.
pub(super) fn marked_element(slot: Slot, element: u64) -> Mismatch {
    let none = Number::Float(f64::NAN);
    Mismatch {
        slot,
        element,
        actual: none,
        expected: none,
        tolerance: 0.0,
        against: Against::Rerun,
    }
}

/// Formats that only name axes change nothing in what a call does to memory.
pub(super) fn breaks_no_promise(judgement: &Judgement) -> bool {
    // A rule that has no value, as when a size overflows, may well be broken.
    judgement.all_evaluated && judgement.broken.iter().all(|rule| rule.facet == Some(Facet::Format))
}

pub(crate) fn direction(contract: &Contract, slot: Slot) -> Direction {
    contract.signature.params[slot.param].direction
}

/// The tensors that a call reads, those that it updates in place among them.
pub(super) fn inputs<'c>(
    contract: &Contract,
    case: &'c Case,
) -> impl Iterator<Item = (Slot, &'c Tensor)> {
    case.tensors().filter(|(slot, _)| direction(contract, *slot) != Direction::Out)
}

/// Reads something off the facets that hold for one tensor of a call.
pub(crate) fn with_facets<T>(
    contract: &Contract,
    case: &Case,
    soc: Soc,
    slot: Slot,
    read: impl FnOnce(&ArgSpec, &Scope<'_>) -> T,
) -> T {
    let scope = contract.scope(case, soc);
    read(&contract.facets(slot.param, &scope), &scope.at_member(slot.member.unwrap_or(0)))
}
