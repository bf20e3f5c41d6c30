//! The same call again: under the same poison, and under the other.

use npufuzz_contract::Tag;
use npufuzz_model::{CallOptions, Doubt, Ending, Hit, Kind, Observation};

use super::results::{self, Deviation, Subject};
use crate::lab::{DeviceError, Lab, Thoroughness};
use crate::oracle::{doubt, unwritten};

/// A race may show in one run of several.
const THOROUGH_REPEATS: usize = 6;
/// A race and a read of stale memory each look like the other at times, so they share a cause.
const CAUSE: &str = "results";
const UNDER_OTHER_POISON: &str = "with other bytes in the outputs, guards and workspace";
const IN_DETERMINISTIC_MODE: &str = "the same call, bit for bit, in deterministic mode";

/// The results vary, so no relation can be checked. That is no hit where the page allows it.
pub(super) struct Unsteady {
    pub hit: Option<Hit>,
}

pub(super) fn check(
    lab: &mut Lab<'_>,
    subject: &Subject<'_>,
    repoisoned: &Observation,
    thoroughness: Thoroughness,
) -> Result<Option<Unsteady>, DeviceError> {
    let strict = subject.strictly();
    let repeated = if is_deterministic(lab, subject) { &strict } else { subject };
    let by_poison = repeated.mismatch(subject.seen, repoisoned);
    let is_thorough = by_poison.is_some() || thoroughness == Thoroughness::Everything;
    // The run under the other poison was a repeat too.
    let options = CallOptions { poison_workspace: true, ..subject.trial.options };
    let mut steady: Option<Observation> = None;
    for _ in 0..if is_thorough { THOROUGH_REPEATS } else { 0 } {
        let again = lab.call(subject.case, &options)?;
        if again.ending != Ending::Completed {
            return Ok(Some(Unsteady { hit: None }));
        }
        match &steady {
            Some(first) => {
                if let Some(mismatch) = repeated.mismatch(&again, first) {
                    return Ok(Some(Unsteady { hit: varying(lab, subject, &mismatch)? }));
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
    let hit = match subject.mismatch(&steady, &other) {
        Some(mismatch) => Some(reading_poison(lab, subject, &mismatch)?),
        None => varying(lab, subject, &mismatch)?,
    };
    Ok(Some(Unsteady { hit }))
}

/// Whether the hit stands whatever the conditioning of the contents.
pub(super) fn is_beyond_rounding(hit: &Hit) -> bool {
    [UNDER_OTHER_POISON, IN_DETERMINISTIC_MODE].iter().any(|like| hit.expected.ends_with(like))
}

fn is_deterministic(lab: &Lab<'_>, subject: &Subject<'_>) -> bool {
    subject.case.deterministic && !lab.build().lacks_deterministic_mode
}

fn varying(lab: &mut Lab<'_>, subject: &Subject<'_>, mismatch: &Deviation) -> super::Found {
    let contract = lab.contract().clone();
    let is_tagged = contract.has_tag(Tag::Nondeterministic);
    if is_tagged && !is_deterministic(lab, subject) {
        return Ok(None);
    }
    let like = if is_deterministic(lab, subject) { IN_DETERMINISTIC_MODE } else { "the same call" };
    let doubt = if contract.spec.complete {
        None
    } else if contract.has_tag(Tag::Indexed)
        || !doubt::unknown_integers(lab, subject.trial).is_empty()
    {
        Some(Doubt::Other("duplicate indices may leave the result open".to_owned()))
    } else if !is_tagged && !example_is_steady(lab, 0)? {
        Some(Doubt::Other("the known-good call varies too: the operator may be random".to_owned()))
    } else {
        None
    };
    Ok(Some(Hit { doubt, ..subject.hit(Kind::Nondeterministic, CAUSE, like, mismatch) }))
}

fn reading_poison(
    lab: &mut Lab<'_>,
    subject: &Subject<'_>,
    mismatch: &Deviation,
) -> Result<Hit, DeviceError> {
    let is_promised = unwritten::is_promised(lab, subject.trial, mismatch.slot) == Some(true);
    let doubt = if !doubt::unknown_integers(lab, subject.trial).is_empty() {
        Some(Doubt::UnknownContents)
    } else if !is_promised && !example_is_steady(lab, 1)? {
        Some(Doubt::Other("the operator may add to what its output holds".to_owned()))
    } else {
        None
    };
    Ok(Hit { doubt, ..subject.hit(Kind::Nondeterministic, CAUSE, UNDER_OTHER_POISON, mismatch) })
}

fn example_is_steady(lab: &mut Lab<'_>, poison: u8) -> Result<bool, DeviceError> {
    let Some(example) = lab.contract().example().cloned() else { return Ok(false) };
    let trial = lab.try_out(&example, CallOptions { read_back: true, ..lab.options(&example) })?;
    let Some(again) = results::run_with(lab, &example, Some(poison))? else { return Ok(false) };
    let subject = Subject::new(lab, &trial, &again);
    Ok(subject.is_some_and(|subject| subject.strictly().mismatch(subject.seen, &again).is_none()))
}
