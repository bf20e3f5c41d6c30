//! A completed call's comparable outputs, and running related calls for theirs.

use std::cell::Cell;

use npufuzz_model::{
    Against, CallOptions, Case, Direction, Ending, Hit, Kind, Observation, Slot, Tensor,
};
use npufuzz_policy::Fact;

use crate::lab::{DeviceError, Lab};
use crate::oracle::compare::{Difference, Tolerance};
use crate::oracle::trial::{breaks_no_promise, direction};
use crate::oracle::{Objection, Trial, guards, unwritten, vary};

/// The call under test.
pub(super) struct Subject<'a> {
    pub trial: &'a Trial<'a>,
    pub case: &'a Case,
    pub seen: &'a Observation,
    compared: Vec<(Slot, Tolerance)>,
    pub comparisons: Cell<u32>,
}

pub(super) struct Deviation {
    pub slot: Slot,
    pub difference: Difference,
}

impl<'a> Subject<'a> {
    /// `None` if no output can be compared. The run under another poison tells which outputs the
    /// operator leaves unwritten.
    pub fn new(lab: &Lab<'_>, trial: &'a Trial<'a>, repoisoned: &Observation) -> Option<Self> {
        let (contract, case, seen) = (lab.contract(), trial.case, &trial.observation);
        let outputs = case.tensors().filter(|(slot, tensor)| {
            !tensor.is_empty()
                && match direction(contract, *slot) {
                    Direction::In => false,
                    Direction::InOut => true,
                    Direction::Out => unwritten::is_written(lab, trial, *slot, repoisoned),
                }
        });
        let compared: Vec<_> = outputs
            .filter_map(|(slot, _)| {
                Some((slot, Tolerance::of_output(contract, case, lab.soc(), slot)?))
            })
            .collect();
        let is_complete = [seen, repoisoned].iter().all(|run| run.ending == Ending::Completed);
        let comparisons = Cell::new(0);
        (is_complete && !compared.is_empty()).then_some(Self {
            trial,
            case,
            seen,
            compared,
            comparisons,
        })
    }

    /// Another call with the same outputs, held to the same tolerances.
    pub fn standing_for<'b>(&self, case: &'b Case, seen: &'b Observation) -> Subject<'b>
    where
        'a: 'b,
    {
        Subject {
            trial: self.trial,
            case,
            seen,
            compared: self.compared.clone(),
            comparisons: Cell::new(0),
        }
    }

    /// With no tolerance at all.
    pub fn strictly(&self) -> Self {
        let compared = self.compared.iter().map(|(slot, _)| (*slot, Tolerance::EXACT)).collect();
        Self { compared, comparisons: Cell::new(0), ..*self }
    }

    pub fn is_exact(&self) -> bool {
        self.compared.iter().all(|(_, tolerance)| *tolerance == Tolerance::EXACT)
    }

    pub fn outputs(&self) -> impl Iterator<Item = (Slot, &'a Tensor)> {
        self.compared.iter().filter_map(|(slot, _)| Some((*slot, self.case.tensor(*slot)?)))
    }

    pub fn difference(&self, slot: Slot, found: &[u8], expected: &[u8]) -> Option<Difference> {
        let (_, tolerance) =
            self.compared[self.compared.binary_search_by_key(&slot, |output| output.0).ok()?];
        let dtype = self.case.tensor(slot).filter(|_| found.len() == expected.len())?.dtype;
        self.count_comparison();
        tolerance.difference(dtype, found, expected)
    }

    pub fn count_comparison(&self) {
        self.comparisons.set(self.comparisons.get().saturating_add(1));
    }

    /// Between two runs whose outputs have the shapes of this call's.
    pub fn mismatch(&self, found: &Observation, expected: &Observation) -> Option<Deviation> {
        self.compared.iter().find_map(|&(slot, _)| {
            let difference =
                self.difference(slot, contents(found, slot)?, contents(expected, slot)?)?;
            Some(Deviation { slot, difference })
        })
    }

    /// Against another run of the same call. `like` completes "the same results as …".
    pub fn hit(&self, kind: Kind, cause: &str, like: &str, deviation: &Deviation) -> Hit {
        let Deviation { slot, difference } = deviation;
        Hit {
            actual: format!("in `{}`, {difference}", self.case.slot_name(*slot)),
            mismatch: Some(difference.mismatch(*slot, Against::Rerun)),
            ..self.trial.hit(kind, cause, format!("the same results as {like}"))
        }
    }
}

/// A mismatch whose expected value is this element of a related call's output.
pub(super) fn against_call(mut hit: Hit, related: &Case, element: usize) -> Objection {
    hit.compared_with = vec![related.clone()];
    if let Some(mismatch) = &mut hit.mismatch {
        mismatch.against = Against::Call { index: 0, element: element as u64 };
    }
    Objection { fact: Fact::Mismatch { is_relation_refuted: false }, hit }
}

pub(super) fn contents(seen: &Observation, slot: Slot) -> Option<&[u8]> {
    let at = seen.tensors.binary_search_by_key(&slot, |effects| effects.slot).ok()?;
    seen.tensors[at].contents.as_deref()
}

/// The results of a related call, if the contract allows it and it completes in good order.
/// Whatever else it does is left for the generator to find, with a case of its own.
pub(super) fn run(lab: &mut Lab<'_>, case: &Case) -> Result<Option<Observation>, DeviceError> {
    run_with(lab, case, None)
}

/// A `poison` that is given also fills the workspace.
pub(super) fn run_with(
    lab: &mut Lab<'_>,
    case: &Case,
    poison: Option<u8>,
) -> Result<Option<Observation>, DeviceError> {
    if !lab.fits_in_memory(case)
        || !breaks_no_promise(&lab.judge(case))
        || vary::shares_unevenly(case)
    {
        return Ok(None);
    }
    let timeout = lab.cut_off(case);
    let (poison_workspace, poison) = (poison.is_some(), poison.unwrap_or(0));
    let options =
        CallOptions { poison, poison_workspace, read_back: true, timeout, ..lab.options(case) };
    let seen = lab.call(case, &options)?;
    let is_orderly = seen.ending == Ending::Completed && !guards::passes_padding(&seen, lab.soc());
    Ok(is_orderly.then_some(seen))
}

/// Whether a related call gives the same results again, under each poison. What one of them leaves in
/// the workspace must not pass for steadiness.
pub(super) fn is_steady(lab: &mut Lab<'_>, related: &Subject<'_>) -> Result<bool, DeviceError> {
    for poison in [1, 0] {
        let again = run_with(lab, related.case, Some(poison))?;
        if again.is_none_or(|again| related.mismatch(related.seen, &again).is_some()) {
            return Ok(false);
        }
    }
    Ok(true)
}
