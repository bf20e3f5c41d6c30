//! Calls that return 0 and should not.

use npufuzz_contract::{Broken, Verdict};
use npufuzz_model::{Hit, Kind};
use npufuzz_policy::{Fact, Harm};

use super::refused::demanded;
use super::{Inquiry, Objection, Objections, Outcome, guards, harm, stray};
use crate::lab::{DeviceError, Lab};

/// One objection for each rule that demands a refusal.
pub(super) fn forbidden_call(lab: &mut Lab<'_>, inquiry: &Inquiry<'_>) -> Objections {
    let trial = inquiry.trial;
    if trial.outcome() != Outcome::Accepted || trial.judgement.verdict != Verdict::Invalid {
        return Ok(Vec::new());
    }
    // What such a call goes on to do is an effect, but tells how bad the lax check is.
    let overruns = guards::named_overruns(trial.case, &trial.observation);
    let effect = if !trial.observation.has_executor && gives_executors(lab)? {
        Some((Harm::NoExecutor, "no executor".to_owned()))
    } else if guards::passes_padding(&trial.observation, lab.soc()) {
        Some((Harm::Overrun, guards::describe_all(&overruns)))
    } else {
        stray::harm(lab, trial)?.map(|access| (Harm::Overrun, access))
    };
    let object = |rule: &Broken| {
        let mut hit = trial.hit(Kind::InvalidAccepted, &rule.id, demanded(rule));
        hit.overruns.clone_from(&overruns);
        let harm = match &effect {
            Some((harm, what)) => {
                hit.actual = format!("{}, and {what}", hit.actual);
                *harm
            }
            None if harm::is_in_sight(lab, trial, rule) => Harm::InSight,
            None => Harm::None,
        };
        Objection { fact: Fact::Accepted { rule: rule.clone(), harm }, hit }
    };
    Ok(trial.judgement.rejected().map(object).collect())
}

/// A first phase that returns 0 owes its caller a workspace size and an executor.
pub(super) fn unfinished_first_phase(_: &mut Lab<'_>, inquiry: &Inquiry<'_>) -> Objections {
    let (trial, observation) = (inquiry.trial, &inquiry.trial.observation);
    // With an error text, it saw a fault in the call and returned the wrong status.
    let saw_a_fault = !observation.message.is_empty() && trial.judgement.verdict != Verdict::Valid;
    let (fact, kind, missing) = match (observation.has_executor, observation.workspace_size) {
        _ if trial.outcome() != Outcome::Accepted => return Ok(Vec::new()),
        (true, Some(_)) => return Ok(Vec::new()),
        (true, None) => (Fact::NoWorkspaceSize, Kind::UnwrittenOutput, "workspaceSize"),
        (false, _) if saw_a_fault => (Fact::NoExecutor, Kind::InvalidAccepted, "executor"),
        (false, _) => (Fact::NoExecutor, Kind::UnwrittenOutput, "executor"),
    };
    let hit = trial.hit(kind, missing, format!("an error, or `*{missing}` written"));
    let actual = format!("0 from the first phase, with `*{missing}` unwritten");
    Ok(vec![Objection { fact, hit: Hit { actual, ..hit } }])
}

/// An operator that does all its work in the first phase gives none for the known-good call either.
pub(super) fn gives_executors(lab: &mut Lab<'_>) -> Result<bool, DeviceError> {
    if let Some(known) = lab.notes().gives_executors {
        return Ok(known);
    }
    let Some(example) = lab.contract().example().cloned() else { return Ok(true) };
    let seen = lab.call(&example, &lab.options(&example))?;
    let gives =
        seen.has_executor || !seen.message.is_empty() || Outcome::of(&seen) != Outcome::Accepted;
    Ok(*lab.notes().gives_executors.insert(gives))
}
