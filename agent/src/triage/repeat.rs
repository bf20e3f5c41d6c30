//! Running a hit's own case again: alone, after its history, or on another build.

use std::time::Instant;

use npufuzz_model::{Case, Hit, Kind, Reliability, TriageResult};

use super::can_be_lifted;
use crate::lab::{DeviceError, Lab, Thoroughness};
use crate::oracle::{Outcome, is_blind_to, lacks_kernel};

/// After a miss, runs go on until this many hits or runs.
const HITS_OF_A_FLAKY: u32 = 8;
const MAX_RUNS: u32 = 100;

pub(super) struct Run {
    /// Whether the call was made at all.
    pub counts: bool,
    pub hit: Option<Hit>,
}

/// Measures the reliability in a fresh sandbox, and tries the history if the hit never shows.
pub(super) fn confirm(
    lab: &mut Lab<'_>,
    hit: &Hit,
    deadline: Instant,
    result: &mut TriageResult,
) -> Result<(), DeviceError> {
    // A restart is spent on a doubted hit only once controls have lifted its excuses.
    if hit.doubt.is_none() {
        lab.restart()?;
    }
    let reliable = hit.signature.kind.traits().confirming_runs;
    let enough = |seen: Reliability| {
        seen.hits >= HITS_OF_A_FLAKY || seen.hits >= reliable && seen.hits == seen.runs
    };
    // Half of the time is left for the history, or for the control.
    let halfway = lab.now() + deadline.saturating_duration_since(lab.now()) / 2;
    count_runs(lab, hit, MAX_RUNS, halfway, enough, result)?;
    if result.hit.is_none() && result.reliability.runs > 0 && !hit.history.is_empty() {
        try_history(lab, hit, deadline, result)?;
    }
    Ok(())
}

pub(super) fn replay(
    lab: &mut Lab<'_>,
    hit: &Hit,
    runs: u32,
    deadline: Instant,
    result: &mut TriageResult,
) -> Result<(), DeviceError> {
    count_runs(lab, hit, runs, deadline, |seen| seen.hits > 0, result)
}

/// Unlike a probe, this waits out the whole limit of a hang.
pub(super) fn run_once(lab: &mut Lab<'_>, hit: &Hit) -> Result<Run, DeviceError> {
    run_case(lab, &hit.case, hit)
}

fn run_case(lab: &mut Lab<'_>, case: &Case, like: &Hit) -> Result<Run, DeviceError> {
    let examination = match like.signature.kind {
        Kind::Hang => lab.examine(case, Thoroughness::AlwaysOn)?,
        _ => lab.probe(case, like)?,
    };
    let hits = examination.hits.into_iter();
    let mut hits = hits.filter(|hit| hit.signature.kind == like.signature.kind);
    if like.lacks_kernel() && lacks_kernel(&examination.observation) {
        // No oracle objects to a known-good call that its contract does not call valid.
        return Ok(Run { counts: true, hit: hits.next().or_else(|| Some(like.clone())) });
    }
    // A missing kernel is no sign that anything else is absent, nor is a missing reference.
    let is_void = Outcome::of(&examination.observation) == Outcome::Void;
    let hit = hits.find(|hit| !is_void && !is_excused(hit, like));
    Ok(Run { counts: hit.is_some() || !is_void && !is_blind_to(lab, case, like), hit })
}

/// Whether a hit has an innocent explanation that `like` lacks.
pub(super) fn is_excused(hit: &Hit, like: &Hit) -> bool {
    let was_lifted = hit.signature == like.signature && can_be_lifted(hit);
    hit.doubt.is_some() && like.doubt.is_none() && !was_lifted
}

fn count_runs(
    lab: &mut Lab<'_>,
    hit: &Hit,
    max_runs: u32,
    deadline: Instant,
    enough: impl Fn(Reliability) -> bool,
    result: &mut TriageResult,
) -> Result<(), DeviceError> {
    loop {
        let run = run_once(lab, hit)?;
        if !run.counts {
            return Ok(());
        }
        result.reliability.runs += 1;
        result.reliability.hits += u32::from(run.hit.is_some());
        if let Some(shown) = run.hit.filter(|_| result.hit.is_none()) {
            result.hit = Some(Hit { history: Vec::new(), ..shown });
        }
        let seen = result.reliability;
        if enough(seen) || seen.runs >= max_runs || lab.now() >= deadline {
            return Ok(());
        }
    }
}

fn try_history(
    lab: &mut Lab<'_>,
    hit: &Hit,
    deadline: Instant,
    result: &mut TriageResult,
) -> Result<(), DeviceError> {
    let mut history = hit.history.clone();
    let Some(shown) = after(lab, &history, &hit.case, hit)? else { return Ok(()) };
    let mut chunk = history.len().div_ceil(2);
    while chunk > 0 && lab.now() < deadline {
        let mut start = 0;
        while start < history.len() && chunk < history.len() && lab.now() < deadline {
            let mut shorter = history.clone();
            shorter.drain(start..history.len().min(start + chunk));
            match after(lab, &shorter, &hit.case, hit)? {
                Some(_) => history = shorter,
                None => start += chunk,
            }
        }
        chunk /= 2;
    }
    // If the known-good call fails in the case's place, the case was a bystander.
    if let Some(example) = lab.contract().example().cloned()
        && after(lab, &history, &example, hit)?.is_some()
    {
        result.culprit = history.last().cloned();
    }
    (result.reliability, result.needs_history) = (Reliability { hits: 1, runs: 1 }, true);
    result.hit = Some(Hit { history, ..shown });
    Ok(())
}

fn after(
    lab: &mut Lab<'_>,
    history: &[Case],
    case: &Case,
    like: &Hit,
) -> Result<Option<Hit>, DeviceError> {
    lab.restart()?;
    lab.play(history)?;
    Ok(run_case(lab, case, like)?.hit)
}
