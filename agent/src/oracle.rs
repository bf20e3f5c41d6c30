//! The oracles: which observations are objections. `docs/oracles.md` is the manual.
//!
//! They run in the order of cause and effect, and the first hit without a doubt ends the search,
//! so that one cause gives one hit.

mod cause;
mod compare;
mod doubt;
mod failure;
mod guards;
mod hang;
mod harm;
mod lift;
mod outcome;
mod pace;
mod promise;
mod stray;
mod trial;
mod unwritten;
mod values;
mod vary;
mod verdict;

use npufuzz_contract::Verdict;
use npufuzz_model::{CallOptions, Case, Doubt, Ending, Hit, Kind, Severity, StraySite};

pub(crate) use cause::gist;
pub(crate) use lift::lifts;
pub(crate) use outcome::Outcome;
pub use outcome::describe;
pub(crate) use pace::Pace;
pub(crate) use trial::{Trial, lacks_kernel};
pub(crate) use values::{
    Lessons, check_cache, compares_values, contradict, first_related_call, witness,
};

use crate::lab::{DeviceError, Lab, Thoroughness};

pub(crate) fn apply(
    lab: &mut Lab<'_>,
    trial: &Trial<'_>,
    thoroughness: Thoroughness,
) -> Result<Vec<Hit>, DeviceError> {
    let mut hits = always_on(lab, trial)?;
    if thoroughness != Thoroughness::AlwaysOn && leave_results_sound(&hits) {
        hits.extend(values::check(lab, trial, thoroughness)?);
    }
    if thoroughness == Thoroughness::Everything && leave_results_sound(&hits) {
        hits.extend(check_cache(lab, trial, thoroughness)?);
    }
    hits.iter_mut().for_each(|hit| stray::explain(hit, trial, lab.soc()));
    // Last, so that a stray access is reported by its effect where it has one.
    if leave_results_sound(&hits) {
        hits.extend(stray::check(lab, trial, None)?);
    }
    Ok(hits)
}

/// Whether the hits may all be habits or have no effect, and so spoil no other output.
pub(crate) fn leave_results_sound(hits: &[Hit]) -> bool {
    hits.iter().all(|hit| {
        let is_in_place = hit.signature.kind == Kind::InputModified;
        hit.signature.kind == Kind::Sanitizer
            || hit.doubt.as_ref().is_some_and(|doubt| doubt.is_on_a_habit() || is_in_place)
    })
}

/// The options for a call that [`apply_like`] will look at.
pub(crate) fn options_like(lab: &Lab<'_>, case: &Case, like: &Hit) -> CallOptions {
    let options = lab.options(case);
    let read_back = CallOptions { read_back: true, ..options };
    match like.signature.kind {
        Kind::Hang => CallOptions { timeout: lab.cut_off(case), ..options },
        Kind::UnwrittenOutput | Kind::InputModified | Kind::StaleCache => read_back,
        kind if compares_values(kind) => read_back,
        _ => options,
    }
}

pub(crate) fn apply_like(
    lab: &mut Lab<'_>,
    trial: &Trial<'_>,
    like: &Hit,
) -> Result<Vec<Hit>, DeviceError> {
    if trial.outcome() == Outcome::Hang {
        return Ok(Vec::from_iter(unproven_hang(lab, trial)));
    }
    let mut hits = always_on(lab, trial)?;
    if leave_results_sound(&hits) {
        hits.extend(match like.signature.kind {
            Kind::StaleCache => values::check_cache_like(lab, trial, like)?,
            kind if compares_values(kind) => values::check(lab, trial, Thoroughness::Everything)?,
            _ => None,
        });
    }
    hits.iter_mut().for_each(|hit| stray::explain(hit, trial, lab.soc()));
    if let Some(site) = StraySite::of(&like.signature).filter(|_| leave_results_sound(&hits)) {
        hits.extend(stray::check(lab, trial, Some(site))?);
    }
    Ok(hits)
}

/// For a call that was cut off early.
pub(crate) fn unproven_hang(lab: &Lab<'_>, trial: &Trial<'_>) -> Option<Hit> {
    hang::unproven(lab, trial)
}

/// Whether a known-good call shows that the operator cannot be fuzzed here. A real installation
/// without its kernel lacks the package, while kernels for a model are built one dtype at a time.
pub(crate) fn refuses_example(lab: &Lab<'_>, trial: &Trial<'_>) -> bool {
    matches!(trial.outcome(), Outcome::Refused(_)) || trial.lacks_kernel() && !lab.build().simulated
}

/// For a known-good call that was refused.
pub(crate) fn refused_example(trial: &Trial<'_>) -> Hit {
    let mut hit = verdict::valid_rejected(trial);
    hit.signature.cause = "example".to_owned();
    Hit { doubt: Some(Doubt::ExampleRefused), severity: Severity::Low, ..hit }
}

/// Whether no always-on oracle objects to the observation of a valid call.
pub(crate) fn is_uneventful(observation: &npufuzz_model::Observation) -> bool {
    Outcome::of(observation) == Outcome::Accepted
        && observation.has_executor
        && observation.workspace_size.is_some()
        && observation.workspace_overrun.is_none()
        && observation
            .tensors
            .iter()
            .all(|seen| seen.overrun.is_none() && seen.marked_elements == 0)
}

fn always_on(lab: &mut Lab<'_>, trial: &Trial<'_>) -> Result<Vec<Hit>, DeviceError> {
    let hit = match trial.outcome() {
        Outcome::Accepted => return accepted(lab, trial),
        Outcome::Refused(refusal) => verdict::refused(lab, trial, refusal)?,
        Outcome::Crash => failure::crash(trial),
        Outcome::Assertion if trial.judgement.verdict != Verdict::Valid => None,
        Outcome::Assertion | Outcome::Fault => doubt_contents(lab, trial, failure::fault(trial))?,
        Outcome::Hang => hang::settle(lab, trial)?,
        Outcome::Void => verdict::missing_kernel(lab, trial)?,
    };
    let own = trial.observation.history.iter().filter(|case| case.operator == trial.case.operator);
    Ok(Vec::from_iter(hit.map(|hit| Hit { history: own.cloned().collect(), ..hit })))
}

fn accepted(lab: &mut Lab<'_>, trial: &Trial<'_>) -> Result<Vec<Hit>, DeviceError> {
    if let Some(mut hit) = verdict::accepted(lab, trial)? {
        // What such a call goes on to do is an effect, but tells how bad the lax check is.
        hit.overruns = guards::named_overruns(trial.case, &trial.observation);
        let harm = match guards::passes_padding(&trial.observation, lab.soc()) {
            true => Some(guards::describe_all(&hit.overruns)),
            false => stray::harm(lab, trial)?,
        };
        if let Some(harm) = harm {
            (hit.severity, hit.actual) = (Severity::High, format!("{}, and {harm}", hit.actual));
        }
        return Ok(vec![hit]);
    }
    if trial.observation.ending != Ending::Completed || trial.excuses_kernel() {
        return Ok(Vec::new());
    }
    let overrun = guards::overrun(lab, trial)?;
    let mut hits = Vec::from_iter(doubt_contents(lab, trial, overrun)?);
    // What may be a habit must not hide another bug.
    if leave_results_sound(&hits) {
        hits.extend(guards::changed_input(lab, trial)?);
    }
    if leave_results_sound(&hits) && doubt::effects_are_promised(trial) {
        hits.extend(unwritten::check(lab, trial)?);
    }
    Ok(hits)
}

fn doubt_contents(
    lab: &mut Lab<'_>,
    trial: &Trial<'_>,
    hit: Option<Hit>,
) -> Result<Option<Hit>, DeviceError> {
    match hit {
        Some(hit) if hit.doubt.is_none() => {
            Ok(Some(Hit { doubt: doubt::of_contents(lab, trial, &hit)?, ..hit }))
        }
        other => Ok(other),
    }
}
