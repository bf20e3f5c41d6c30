//! The costly oracles, which compare a call's results with those of related calls.

pub(super) mod axis;
pub(super) mod batch;
pub(super) mod broadcast;
pub(super) mod cache;
pub(super) mod layout;
mod peer;
pub(super) mod reference;
pub(super) mod repeat;
mod results;
mod twin;
mod window;

use std::borrow::Cow;
use std::cell::Cell;

use npufuzz_contract::Tag;
use npufuzz_model::{
    CallOptions, Direction, Ending, Hit, MaskStyle, Observation, Recipe, pattern_fraction,
};

pub(crate) use peer::{contradict, witness};
use results::Subject;
pub(crate) use twin::Lessons;

use super::trial::direction;
use super::{Found, ORACLES, Oracle, Trial, vary};
use crate::lab::{DeviceError, Lab, Thoroughness};

/// Poisoning a larger workspace costs more than the call, so only a share of sampled cases get it.
const LARGE_WORKSPACE: u64 = 1 << 20;
const LARGE_WORKSPACE_SHARE: f64 = 0.25;

/// The oracles' way through one call's results, which ends at the first objection.
pub(super) struct Comparison<'a> {
    trial: &'a Trial<'a>,
    thoroughness: Thoroughness,
    /// Gathered for the first oracle that asks; the inner `None` if nothing can be compared.
    results: Option<Option<Results<'a>>>,
}

/// What an oracle of results is given.
pub(super) struct Results<'a> {
    subject: Subject<'a>,
    /// The same call under the other poison.
    repoisoned: Cow<'a, Observation>,
    thoroughness: Thoroughness,
    /// Once set, no later oracle could tell anything.
    is_settled: Cell<bool>,
}

impl<'a> Comparison<'a> {
    pub fn new(trial: &'a Trial<'a>, thoroughness: Thoroughness) -> Self {
        Self { trial, thoroughness, results: None }
    }

    pub fn ask(&mut self, lab: &mut Lab<'_>, oracle: Oracle) -> Found {
        let (Oracle::Rerun(check) | Oracle::Relation(check)) = oracle else { return Ok(None) };
        if self.results.is_none() {
            self.results = Some(self.gather(lab)?);
        }
        let open = self.results.as_mut().and_then(Option::as_mut);
        let Some(results) = open.filter(|results| !results.is_settled.get()) else {
            return Ok(None);
        };
        let mut found = check(lab, results)?;
        if found.is_some() && matches!(oracle, Oracle::Relation(_)) {
            // A rare race may have spoilt both runs of the case alike.
            results.thoroughness = Thoroughness::Everything;
            let unsteady = repeat::check(lab, results)?;
            found = unsteady.or(found.filter(|_| !results.is_settled.get()));
        }
        results.is_settled.set(results.is_settled.get() || found.is_some());
        Ok(found)
    }

    /// How often the call's own results have been held against others.
    pub fn count(&self) -> u32 {
        let results = self.results.as_ref().and_then(Option::as_ref);
        results.map_or(0, |results| results.subject.comparisons.get())
    }

    fn gather(&self, lab: &mut Lab<'_>) -> Result<Option<Results<'a>>, DeviceError> {
        let Self { trial, thoroughness, .. } = *self;
        if !are_comparable(lab, trial) {
            return Ok(None);
        }
        let repoisoned = match &trial.repoisoned {
            Some(seen) if thoroughness == Thoroughness::Sampled => Cow::Borrowed(seen),
            _ => Cow::Owned(lab.call(trial.case, &other_poison(trial, thoroughness))?),
        };
        let subject = Subject::new(lab, trial, &repoisoned);
        let is_settled = Cell::new(false);
        Ok(subject.map(|subject| Results { subject, repoisoned, thoroughness, is_settled }))
    }
}

/// The first call that a sampled comparison would make, so that it can be queued ahead.
pub(crate) fn first_related_call(lab: &Lab<'_>, trial: &Trial<'_>) -> Option<CallOptions> {
    are_comparable(lab, trial).then(|| other_poison(trial, Thoroughness::Sampled))
}

fn other_poison(trial: &Trial<'_>, thoroughness: Thoroughness) -> CallOptions {
    let is_large = trial.observation.workspace_size > Some(LARGE_WORKSPACE);
    let is_its_turn = pattern_fraction(trial.case.bytes().unwrap_or(0), 2) < LARGE_WORKSPACE_SHARE;
    let poison_workspace = !is_large || is_its_turn || thoroughness == Thoroughness::Everything;
    CallOptions { poison: 1, poison_workspace, ..trial.options }
}

fn are_comparable(lab: &Lab<'_>, trial: &Trial<'_>) -> bool {
    let contract = lab.contract();
    let mut written =
        trial.case.tensors().filter(|(slot, _)| direction(contract, *slot) != Direction::In);
    trial.observation.ending == Ending::Completed
        && trial.has_promised_effects()
        && !contract.has_tag(Tag::Random)
        && !written.any(|(_, tensor)| tensor.overlaps_itself())
        && !vary::shares_unevenly(trial.case)
}

/// With cancellation, overflow or a narrowing cast, two right results can differ by any amount.
/// So a mismatch counts if it also shows with modest positive contents, or where no arithmetic
/// could explain it.
pub(super) fn survives_ordinary_contents(
    lab: &mut Lab<'_>,
    trial: &Trial<'_>,
    hit: &Hit,
) -> Result<bool, DeviceError> {
    let ordinary = with_ordinary_contents(trial.case);
    if ordinary == *trial.case || !has_arithmetic(lab, trial)? {
        return Ok(true);
    }
    let again = lab.try_out(&ordinary, trial.options)?;
    let mut comparison = Comparison::new(&again, Thoroughness::Everything);
    for &(_, oracle) in ORACLES {
        if let Some(found) = comparison.ask(lab, oracle)? {
            return Ok(found.hit.signature.kind == hit.signature.kind);
        }
    }
    Ok(false)
}

fn with_ordinary_contents(case: &npufuzz_model::Case) -> npufuzz_model::Case {
    vary::map_tensors(case, |_, tensor| {
        let style = tensor.recipe().and_then(Recipe::mask_style);
        let is_data = !vary::has_structure(tensor) || matches!(style, Some(MaskStyle::Data(_)));
        if tensor.dtype.integer_range().is_none() && is_data {
            (tensor.values, tensor.range) = (Vec::new(), None);
        }
    })
}

/// Whether results may be sums, or floats narrowed to integers.
fn has_arithmetic(lab: &mut Lab<'_>, trial: &Trial<'_>) -> Result<bool, DeviceError> {
    let Some(subject) = Subject::new(lab, trial, &trial.observation) else { return Ok(true) };
    if subject.is_exact() {
        return Ok(false);
    }
    let narrows = subject.outputs().any(|(_, tensor)| tensor.dtype.is_integer());
    Ok(narrows || !batch::is_pointwise(lab, &subject, trial.case)?)
}
