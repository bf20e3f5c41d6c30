//! Calls that are refused and should not be, or not with that code.

use npufuzz_contract::{Broken, Consequence, Verdict};
use npufuzz_corpus::Editor;
use npufuzz_model::{Case, Depth, Ending, Hit, Kind, Observation, Phase};
use npufuzz_policy::Fact;

use super::outcome::Refusal;
use super::{Inquiry, Objection, Objections, Outcome, Trial, cause, promise};
use crate::lab::{DeviceError, Lab};

pub(super) fn wrong_code(_: &mut Lab<'_>, inquiry: &Inquiry<'_>) -> Objections {
    let (trial, broken) = (inquiry.trial, &inquiry.trial.judgement.broken);
    let Outcome::Refused(refusal) = trial.outcome() else { return Ok(Vec::new()) };
    // Any broken rule may be the one that is checked first, so each must name another code.
    let is_wrong = broken.iter().map(code_of).all(|code| code.is_some() && code != trial.code());
    let object = |rule: &Broken| Objection {
        fact: Fact::WrongCode { rule: rule.clone(), is_late: refusal == Refusal::Late },
        hit: trial.hit(Kind::WrongCode, &rule.id, demanded(rule)),
    };
    Ok(Vec::from_iter(broken.first().filter(|_| is_wrong).map(object)))
}

/// A missing kernel has the cause that a refusal would have; `Hit::lacks_kernel` tells them apart.
pub(super) fn allowed_call(lab: &mut Lab<'_>, inquiry: &Inquiry<'_>) -> Objections {
    let trial = inquiry.trial;
    let is_refused = matches!(trial.outcome(), Outcome::Refused(_));
    if !is_refused && !trial.lacks_kernel() {
        return Ok(Vec::new());
    }
    let is_example = lab.contract().example() == Some(trial.case) && refuses_example(lab, trial);
    if is_example || trial.judgement.verdict == Verdict::Valid {
        return Ok(vec![without_a_promise(trial)]);
    }
    if !trial.judgement.fits {
        return Ok(Vec::new());
    }
    let Some(promise::Use { promise, without }) = promise::first_broken(lab, trial)? else {
        return Ok(Vec::from_iter(is_refused.then(|| without_a_promise(trial))));
    };
    let expected = format!("0 from both phases, since the page promises {promise}");
    let hit = trial.hit(Kind::ValidRejected, promise.to_string(), expected);
    let fact = Fact::Refused { promise: Some(promise) };
    Ok(vec![Objection { fact, hit: Hit { compared_with: without, ..hit } }])
}

fn without_a_promise(trial: &Trial<'_>) -> Objection {
    let code = trial.code().unwrap_or_default();
    let cause = format!("{code} {}", cause::gist(&trial.observation.message));
    let hit = trial.hit(Kind::ValidRejected, cause.trim_end(), "0 from both phases");
    Objection { fact: Fact::Refused { promise: None }, hit }
}

/// Whether a trial of the known-good call shows that the operator cannot be fuzzed here. The call may
/// be written for another SoC. A real installation without its kernel lacks the package, while
/// kernels for a model are built one dtype at a time.
pub(crate) fn refuses_example(lab: &Lab<'_>, trial: &Trial<'_>) -> bool {
    // A complete contract also knows the modes that only another SoC has.
    let is_for_another_soc = trial.judgement.verdict == Verdict::Invalid
        || lab.contract().spec.complete && !trial.judgement.broken.is_empty();
    !is_for_another_soc
        && (matches!(trial.outcome(), Outcome::Refused(_))
            || trial.lacks_kernel() && !lab.build().simulated)
}

pub(super) fn example_is_refused(
    lab: &mut Lab<'_>,
    trial: &Trial<'_>,
) -> Result<bool, DeviceError> {
    let contract = lab.contract().clone();
    let Some(example) = contract.example() else { return Ok(false) };
    if example == trial.case {
        return Ok(refuses_example(lab, trial));
    }
    if lab.notes().takes_example_of.as_deref() == Some(contract.hash()) {
        return Ok(false);
    }
    let own = lab.try_out(example, lab.options(example))?;
    let is_refused = refuses_example(lab, &own);
    lab.notes().takes_example_of = (!is_refused).then(|| contract.hash().to_owned());
    Ok(is_refused)
}

/// Whether a refusal owes nothing to the rules that the case breaks, as when a second bug is in it.
pub(crate) fn is_refused_anyway(
    lab: &mut Lab<'_>,
    case: &Case,
    refusal: &Observation,
) -> Result<bool, DeviceError> {
    let repaired = Editor::new(lab.contract(), lab.soc()).repair(case);
    let Some(repaired) = repaired.filter(|it| it != case && lab.fits_in_memory(it)) else {
        return Ok(false);
    };
    // A check of the arguments refuses within the first phase, which spares the launch.
    let mut options = lab.options(&repaired);
    if let Ending::Failed { phase: Phase::First, .. } = refusal.ending {
        options.depth = Depth::FirstPhase;
    }
    options.timeout = lab.cut_off(&repaired);
    let seen = lab.call(&repaired, &options)?;
    Ok(seen.ending == refusal.ending && cause::gist(&seen.message) == cause::gist(&refusal.message))
}

pub(super) fn code_of(rule: &Broken) -> Option<i32> {
    match rule.consequence {
        Consequence::Rejected(code) => code,
        _ => None,
    }
}

pub(super) fn demanded(rule: &Broken) -> String {
    let answer = code_of(rule).map_or_else(|| "a refusal".to_owned(), |code| code.to_string());
    format!("{answer}, since the call breaks `{}`", rule.id)
}
