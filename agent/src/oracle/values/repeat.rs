//! The same call again: under the same poison, and under the other.

use npufuzz_model::{CallOptions, Ending, Kind, Observation};
use npufuzz_policy::{Fact, Unsteady};

use super::results::{self, Deviation, Subject};
use super::{Found, Results, layout};
use crate::lab::{DeviceError, Lab, Thoroughness};
use crate::oracle::{Objection, unwritten};

/// A race may show in one run of several.
const THOROUGH_REPEATS: usize = 6;
/// A race and a read of stale memory each look like the other at times, so they share a cause.
const CAUSE: &str = "results";

pub(in crate::oracle) fn check(lab: &mut Lab<'_>, results: &Results<'_>) -> Found {
    let Results { subject, repoisoned, thoroughness, is_settled } = results;
    let is_strict = subject.case.deterministic && !lab.build().lacks_deterministic_mode;
    let strict = subject.strictly();
    let (repeated, rerun) = if is_strict {
        (&strict, Unsteady::DeterministicRerun)
    } else {
        (subject, Unsteady::Rerun)
    };
    let by_poison = repeated.mismatch(subject.seen, repoisoned);
    if by_poison.is_some() && layout::may_hide_in_nans(subject.case) {
        is_settled.set(true);
        return Ok(None);
    }
    let is_thorough = by_poison.is_some() || *thoroughness == Thoroughness::Everything;
    // The run under the other poison was a repeat too.
    let options = CallOptions { poison_workspace: true, ..subject.trial.options };
    let mut steady: Option<Observation> = None;
    for _ in 0..if is_thorough { THOROUGH_REPEATS } else { 0 } {
        let again = lab.call(subject.case, &options)?;
        if again.ending != Ending::Completed {
            is_settled.set(true);
            return Ok(None);
        }
        match &steady {
            Some(first) => {
                if let Some(mismatch) = repeated.mismatch(&again, first) {
                    return Ok(Some(objection(subject, rerun, &mismatch)));
                }
            }
            None => steady = Some(again),
        }
    }
    let Some(steady) = steady else { return Ok(None) };
    let Some(mismatch) = by_poison.or_else(|| repeated.mismatch(subject.seen, &steady)) else {
        return Ok(None);
    };
    let other = lab.call(subject.case, &CallOptions { poison: 1, ..options })?;
    Ok(Some(match subject.mismatch(&steady, &other) {
        Some(mismatch) => {
            let promised = unwritten::is_promised(lab, subject.trial, mismatch.slot);
            let how = Unsteady::OtherPoison { is_output_promised: promised == Some(true) };
            objection(subject, how, &mismatch)
        }
        None => objection(subject, rerun, &mismatch),
    }))
}

fn objection(subject: &Subject<'_>, how: Unsteady, mismatch: &Deviation) -> Objection {
    let like = match how {
        Unsteady::Rerun => "the same call",
        Unsteady::DeterministicRerun => "the same call, bit for bit, in deterministic mode",
        Unsteady::OtherPoison { .. } => "with other bytes in the outputs, guards and workspace",
    };
    let hit = subject.hit(Kind::Nondeterministic, CAUSE, like, mismatch);
    Objection { fact: Fact::Unsteady(how), hit }
}

pub(in crate::oracle) fn example_is_steady(
    lab: &mut Lab<'_>,
    poison: u8,
) -> Result<bool, DeviceError> {
    let Some(example) = lab.contract().example().cloned() else { return Ok(false) };
    let trial = lab.try_out(&example, CallOptions { read_back: true, ..lab.options(&example) })?;
    let Some(again) = results::run_with(lab, &example, Some(poison))? else { return Ok(false) };
    let subject = Subject::new(lab, &trial, &again);
    Ok(subject.is_some_and(|subject| subject.strictly().mismatch(subject.seen, &again).is_none()))
}
