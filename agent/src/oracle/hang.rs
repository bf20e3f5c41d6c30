//! Calls that do not return, and telling a hang from a slow call.

use std::time::Duration;

use npufuzz_corpus::Editor;
use npufuzz_model::{CallOptions, Case, Ending, Kind, Phase};
use npufuzz_policy::Fact;

use super::pace::{MARGIN, MAX_GROWTH, SMALL_BYTES};
use super::{Inquiry, Objection, Objections, Outcome, Trial, vary};
use crate::lab::{DeviceError, Lab};

/// Smaller cases that are tried for one that finishes.
const MAX_STEPS: usize = 5;
/// Time may grow faster than size, as for a product of matrices; by at most this factor more.
const MAX_EXTRA_GROWTH: f64 = 4.0;

/// What smaller calls tell of one that outlasted its whole limit.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Timing {
    Stuck,
    /// Its size explains the wait.
    Slow,
    /// No smaller call returns either.
    Unknown,
}

pub(super) fn check(_: &mut Lab<'_>, inquiry: &Inquiry<'_>) -> Objections {
    let Inquiry { trial, was_waited_out, .. } = *inquiry;
    if trial.outcome() != Outcome::Hang {
        return Ok(Vec::new());
    }
    let in_first_phase =
        matches!(trial.observation.ending, Ending::TimedOut { phase: Phase::First, .. });
    let cause = if in_first_phase { "first-phase" } else { "kernel" };
    let expected = format!("a return within {:.1?}", trial.options.timeout);
    let hit = trial.hit(Kind::Hang, cause, expected);
    Ok(vec![Objection { fact: Fact::Hang { in_first_phase, was_waited_out }, hit }])
}

pub(super) fn time(lab: &mut Lab<'_>, trial: &Trial<'_>) -> Result<Timing, DeviceError> {
    if bytes(trial.case) <= SMALL_BYTES {
        return Ok(Timing::Stuck);
    }
    let Some(expected) = expected_time(lab, trial)? else { return Ok(Timing::Unknown) };
    let limit = expected.saturating_mul(MARGIN);
    if limit <= trial.options.timeout {
        return Ok(Timing::Stuck);
    }
    if limit > lab.settings().timeout.saturating_mul(MAX_GROWTH) {
        return Ok(Timing::Slow);
    }
    let again = lab.call(trial.case, &CallOptions { timeout: limit, ..trial.options })?;
    Ok(if Outcome::of(&again) == Outcome::Hang { Timing::Stuck } else { Timing::Slow })
}

/// Scaled up from the first smaller case that finishes in a fraction of the limit. If even a small
/// one does not, size is not the reason.
fn expected_time(lab: &mut Lab<'_>, trial: &Trial<'_>) -> Result<Option<Duration>, DeviceError> {
    let (case, depth) = (trial.case, trial.options.depth);
    let mut smaller = case.clone();
    for _ in 0..MAX_STEPS {
        let Some(next) = quartered(lab, &smaller) else { break };
        smaller = next;
        let timeout = lab.cut_off(&smaller).max(lab.settings().timeout / MARGIN);
        let options = CallOptions { depth, ..lab.options(&smaller) };
        let seen = lab.call(&smaller, &CallOptions { timeout, ..options })?;
        match Outcome::of(&seen) {
            Outcome::Accepted => {
                // A first call may also have loaded kernels.
                let warm = lab.call(&smaller, &options)?;
                let ratio = bytes(case) as f64 / bytes(&smaller) as f64;
                let growth = ratio * ratio.sqrt().min(MAX_EXTRA_GROWTH);
                let seconds = seen.elapsed.min(warm.elapsed).as_secs_f64() * growth;
                return Ok(Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)));
            }
            Outcome::Hang if bytes(&smaller) > SMALL_BYTES => {}
            _ => break,
        }
    }
    Ok(None)
}

fn quartered(lab: &Lab<'_>, case: &Case) -> Option<Case> {
    let editor = Editor::new(lab.contract(), lab.soc());
    let mut axes = vary::axes(&editor, case).into_iter().filter(|(_, length)| *length > 1);
    axes.find_map(|(axis, length)| {
        let smaller = editor.set(case, &axis, &(length / 4).max(1).into())?;
        (smaller.bytes() < case.bytes()).then_some(smaller)
    })
}

fn bytes(case: &Case) -> u64 {
    case.bytes().unwrap_or(u64::MAX).max(SMALL_BYTES)
}
