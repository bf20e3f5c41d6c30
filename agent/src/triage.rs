//! Triage: confirming, shrinking and mapping one hit, and replaying it on another build.
//! `docs/findings.md` is the manual.

mod broadcast;
mod budget;
mod conditions;
mod control;
mod early_return;
mod full_part;
mod hypothesis;
mod law;
mod map;
mod prober;
mod refine;
mod relations;
mod repeat;
mod shrink;
mod terms;

use std::time::Instant;

use npufuzz_corpus::Editor;
use npufuzz_model::{Case, Depth, Hit, Kind, Reliability, Stage, TriageResult, TriageWork};
use npufuzz_policy::{RegionTest, excuses_of};

use crate::lab::{DeviceError, Lab};
use prober::Prober;
pub(crate) use refine::{LEAST_SHOWN, Made, guess_region};

/// Why a search ends early.
enum Stop {
    OverBudget,
    Device(DeviceError),
}

impl From<DeviceError> for Stop {
    fn from(error: DeviceError) -> Self {
        Self::Device(error)
    }
}

/// Does one stage, and gives what it has found within its budget. The deadline sets that in runs,
/// and the time that processes take to start does not count.
pub fn run(
    lab: &mut Lab<'_>,
    work: &TriageWork,
    deadline: Instant,
) -> Result<TriageResult, DeviceError> {
    run_and_test(lab, work, deadline).map(|(result, _)| result)
}

/// The same, with how the region that it mapped fared on fresh cases.
pub fn run_and_test(
    lab: &mut Lab<'_>,
    work: &TriageWork,
    deadline: Instant,
) -> Result<(TriageResult, Option<RegionTest>), DeviceError> {
    let (contract, mut result) = (lab.contract().clone(), TriageResult::of(work));
    let mut hit = work.hit.clone();
    let fits = |case: &mut Case| contract.signature.conform(case).is_ok();
    if !fits(&mut hit.case) || !hit.history.iter_mut().all(fits) {
        return Ok((result, None));
    }
    let editor = Editor::new(&contract, lab.soc());
    let limit = lab.settings().max_case_bytes;
    // What showed without memory behind the tensors needs none in the large cases near it.
    if hit.stopped_at == Some(Depth::Descriptors) {
        lab.limit_bytes(limit.min(prober::AMPLE_BYTES));
    }
    let done = match work.stage {
        Stage::Confirm => confirm(lab, &editor, work, &hit, deadline, &mut result).map(|()| None),
        Stage::Replay => repeat::replay(lab, &hit, work.runs, deadline, &mut result).map(|()| None),
        Stage::Shrink | Stage::Map => explore(lab, &editor, work, &hit, deadline, &mut result),
    };
    lab.limit_bytes(limit);
    done.map(|test| (result, test))
}

fn confirm(
    lab: &mut Lab<'_>,
    editor: &Editor<'_>,
    work: &TriageWork,
    hit: &Hit,
    deadline: Instant,
    result: &mut TriageResult,
) -> Result<(), DeviceError> {
    repeat::confirm(lab, hit, deadline, result)?;
    // Excuses are settled on the shrunk case, and until then no control could confirm anything.
    let proven = result.hit.as_ref().filter(|hit| hit.doubt.is_none() && !result.needs_history);
    if let Some(hit) = proven {
        let mut prober = Prober::new(lab, hit, result.reliability, &work.known_regions, deadline);
        result.control =
            within_budget(control::find(&mut prober, editor, control::QUICK))?.flatten();
    }
    Ok(())
}

fn explore(
    lab: &mut Lab<'_>,
    editor: &Editor<'_>,
    work: &TriageWork,
    hit: &Hit,
    deadline: Instant,
    result: &mut TriageResult,
) -> Result<Option<RegionTest>, DeviceError> {
    // Probes cut a hang off early, so the last case needs the time to wait one out.
    let is_hang = hit.signature.kind == Kind::Hang;
    let reserve = if is_hang { lab.settings().timeout } else { Default::default() };
    let search_end = deadline.checked_sub(reserve).unwrap_or(deadline);
    let mut prober = Prober::new(lab, hit, work.reliability, &work.known_regions, search_end);
    if within_budget(prober.start())? != Some(true) {
        return Ok(None);
    }
    if work.stage == Stage::Shrink {
        within_budget(shrink::shrink(&mut prober, editor))?;
    } else {
        map::map(&mut prober, editor, &work.related, result)?;
    }
    prober.extend_budget();
    if result.control.is_none() {
        result.control =
            within_budget(control::find(&mut prober, editor, control::THOROUGH))?.flatten();
    }
    let test = match &mut result.trigger {
        Some(trigger) => refine::refine(&mut prober, editor, work, (trigger, &mut result.control))?,
        None => None,
    };
    let lifted = match (&hit.doubt, work.stage) {
        (None, _) => true,
        (Some(_), Stage::Shrink) => lift(&mut prober, editor, work.reliability, result)?,
        (Some(_), _) => false,
    };
    let mut found = prober.into_hit();
    if lifted && can_be_lifted(&found) {
        found.doubt = None;
    }
    if is_hang && found.case != hit.case && repeat::run_once(lab, &found)?.hit.is_none() {
        (found, result.control) = (hit.clone(), None);
    }
    result.hit = Some(found);
    Ok(test)
}

/// Whether controls lift every excuse, and the hit then repeats alone in a fresh sandbox.
fn lift(
    prober: &mut Prober<'_, '_>,
    editor: &Editor<'_>,
    reliability: Reliability,
    result: &mut TriageResult,
) -> Result<bool, DeviceError> {
    if !can_be_lifted(prober.hit()) {
        return Ok(false);
    }
    for wanted in excuses_of(prober.hit()).into_iter().filter_map(|excuse| excuse.control) {
        let Some(control) = within_budget(control::lifting(prober, editor, wanted))?.flatten()
        else {
            return Ok(false);
        };
        // For a promise the call without it is the control; this one only shows that it is kept.
        if prober.hit().signature.kind != Kind::ValidRejected || result.control.is_none() {
            result.control = Some(control);
        }
    }
    let hit = prober.hit().clone();
    let lab = prober.lab();
    lab.restart()?;
    for _ in 0..prober::repeats(reliability) {
        if repeat::run_once(lab, &hit)?.hit.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn can_be_lifted(hit: &Hit) -> bool {
    excuses_of(hit).iter().all(|excuse| excuse.control.is_some())
}

/// `None` if the budget ran out.
fn within_budget<T>(outcome: Result<T, Stop>) -> Result<Option<T>, DeviceError> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(Stop::OverBudget) => Ok(None),
        Err(Stop::Device(error)) => Err(error),
    }
}
