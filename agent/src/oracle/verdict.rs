//! The return code against the verdict.

use npufuzz_contract::{Broken, Consequence, Facet, Origin, Verdict};
use npufuzz_model::{Arg, CType, Doubt, Hit, Kind, Severity};

use super::outcome::Refusal;
use super::{Outcome, Trial, cause, harm, promise};
use crate::lab::{DeviceError, Lab};

/// The codes of the argument checks, which run in the first phase itself.
const EARLY_CODES: [i32; 2] = [161_001, 161_002];

/// For a call that returned 0.
pub(super) fn accepted(lab: &mut Lab<'_>, trial: &Trial<'_>) -> Result<Option<Hit>, DeviceError> {
    let gave_up = !trial.observation.has_executor && gives_executors(lab)?;
    let rules = trial.judgement.rejected().filter(|rule| !follows_unlisted_format(trial, rule));
    let rules = rules.filter(|rule| rule.facet.is_some() || !may_have_overflowed(trial));
    let rules = rules.map(|rule| (rule, acceptance_doubt(lab, trial, rule)));
    let Some((rule, doubt)) = rules.min_by_key(|(_, doubt)| doubt.is_some()) else {
        return Ok(unfinished_first_phase(trial, gave_up));
    };
    let mut hit = trial.hit(Kind::InvalidAccepted, &rule.id, demanded(rule));
    if gave_up {
        // The operator gave up on the call too, so the rule is right, and a launch would crash.
        let actual = format!("{}, and no executor", hit.actual);
        return Ok(Some(Hit { actual, severity: Severity::High, ..hit }));
    }
    if harm::is_in_sight(lab, trial, rule) {
        hit.severity = Severity::Medium;
    }
    Ok(Some(Hit { doubt: of_extreme_integer(trial).or(doubt), ..hit }))
}

/// A sum with such a number overflows in any code, and no maintainer adds a check for that alone.
fn of_extreme_integer(trial: &Trial<'_>) -> Option<Doubt> {
    has_integer_from(trial, 1 << 62)
        .then(|| Doubt::Other("it takes an integer near the limit of int64".to_owned()))
}

fn has_integer_from(trial: &Trial<'_>, least: i128) -> bool {
    let mut members = trial.case.args.values().flat_map(Arg::members);
    members.any(|arg| matches!(arg, Arg::Int(value) if value.abs() >= least))
}

/// An operator that does all its work in the first phase gives none for the known-good call either.
fn gives_executors(lab: &mut Lab<'_>) -> Result<bool, DeviceError> {
    if let Some(known) = lab.notes().gives_executors {
        return Ok(known);
    }
    let Some(example) = lab.contract().example().cloned() else { return Ok(true) };
    let seen = lab.call(&example, &lab.options(&example))?;
    let gives =
        seen.has_executor || !seen.message.is_empty() || Outcome::of(&seen) != Outcome::Accepted;
    Ok(*lab.notes().gives_executors.insert(gives))
}

/// A rule that overflows has no verdict, and may be the one that lets the call through.
fn may_have_overflowed(trial: &Trial<'_>) -> bool {
    !trial.judgement.all_evaluated && has_integer_from(trial, i32::MAX.into())
}

/// Operators treat an unlisted format as they like. They need not hold another tensor to it, and
/// may not give the axes the meaning that it names.
fn follows_unlisted_format(trial: &Trial<'_>, rule: &Broken) -> bool {
    matches!(rule.facet, Some(Facet::FormatMatch | Facet::Shape | Facet::Size))
        && trial.judgement.broken.iter().any(|other| other.facet == Some(Facet::Format))
}

pub(super) fn refused(
    lab: &mut Lab<'_>,
    trial: &Trial<'_>,
    refusal: Refusal,
) -> Result<Option<Hit>, DeviceError> {
    let hit = match trial.judgement.verdict {
        Verdict::Invalid => return Ok(wrong_code(lab, trial, refusal)),
        Verdict::Valid => {
            let is_mixed = promise::mixes_freely(lab.contract(), trial.case, lab.soc());
            Some(Hit { doubt: is_mixed.then_some(Doubt::UnprovenMixture), ..valid_rejected(trial) })
        }
        Verdict::Unspecified if trial.judgement.fits => promise::refused(lab, trial)?,
        Verdict::Unspecified => None,
    };
    Ok(hit.map(|hit| {
        let doubt = newer_feature(lab, trial).or_else(|| of_extreme_integer(trial));
        Hit { doubt: doubt.or(hit.doubt), ..hit }
    }))
}

/// It has the cause that a refusal would have, and `Hit::lacks_kernel` tells the two apart.
pub(super) fn missing_kernel(
    lab: &mut Lab<'_>,
    trial: &Trial<'_>,
) -> Result<Option<Hit>, DeviceError> {
    if !trial.lacks_kernel() || trial.judgement.verdict == Verdict::Invalid {
        return Ok(None);
    }
    let reason = "no kernel was found: the installation may lack a package";
    let doubt = Some(Doubt::Other(reason.to_owned()));
    Ok(refused(lab, trial, Refusal::Plain)?.map(|hit| Hit { doubt, ..hit }))
}

pub(super) fn valid_rejected(trial: &Trial<'_>) -> Hit {
    let code = trial.code().unwrap_or_default();
    let cause = format!("{code} {}", cause::gist(&trial.observation.message));
    trial.hit(Kind::ValidRejected, cause.trim_end(), "0 from both phases")
}

fn acceptance_doubt(lab: &Lab<'_>, trial: &Trial<'_>, broken: &Broken) -> Option<Doubt> {
    let rule = broken.id.clone();
    let is_early = code_of(broken).is_some_and(|code| EARLY_CODES.contains(&code));
    let launched = trial.options.depth == npufuzz_model::Depth::Launch;
    if lab.contract().spec.origin != Origin::Curated {
        Some(Doubt::UnenforcedRule { rule })
    } else if !launched && !is_early {
        Some(Doubt::CheckedLater { rule })
    } else if broken.facet == Some(Facet::Dtype) {
        // Pages gain dtypes, so a later release rightly takes one that this page does not list.
        other_release(lab).filter(|releases| releases.0.is_lt()).map(|releases| releases.1)
    } else {
        None
    }
}

/// A first phase that returns 0 owes its caller a workspace size and an executor.
fn unfinished_first_phase(trial: &Trial<'_>, gave_up: bool) -> Option<Hit> {
    let observation = &trial.observation;
    let (kind, missing) = match (observation.has_executor, observation.workspace_size) {
        (true, Some(_)) => return None,
        (false, _) if !gave_up => return None,
        (true, None) => (Kind::UnwrittenOutput, "workspaceSize"),
        // With an error text, it saw a fault in the call and returned the wrong status.
        (false, _)
            if !observation.message.is_empty() && trial.judgement.verdict != Verdict::Valid =>
        {
            (Kind::InvalidAccepted, "executor")
        }
        (false, _) => (Kind::UnwrittenOutput, "executor"),
    };
    let hit = trial.hit(kind, missing, format!("an error, or `*{missing}` written"));
    Some(Hit { actual: format!("0 from the first phase, with `*{missing}` unwritten"), ..hit })
}

fn wrong_code(lab: &Lab<'_>, trial: &Trial<'_>, refusal: Refusal) -> Option<Hit> {
    // Any broken rule may be the one that is checked first, so each must name another code.
    let mut codes = trial.judgement.broken.iter().map(code_of);
    if codes.any(|code| code.is_none() || code == trial.code()) {
        return None;
    }
    let broken = trial.judgement.broken.first()?;
    // So may one that could not be evaluated, as when a size overflows; but null is checked first.
    if !trial.judgement.all_evaluated && broken.facet != Some(Facet::Null) {
        return None;
    }
    let rule = broken.id.clone();
    let doubt = if may_be_two_rules(lab, trial, broken) {
        let reason =
            format!("the page gives this code too, and `{rule}` may fold two of its rules");
        Some(Doubt::Other(reason))
    } else if refusal == Refusal::Late {
        Some(Doubt::CheckedLater { rule })
    } else if lab.contract().spec.complete || broken.facet == Some(Facet::Null) {
        None
    } else {
        Some(Doubt::UnenforcedRule { rule })
    };
    Some(Hit { doubt, ..trial.hit(Kind::WrongCode, &broken.id, demanded(broken)) })
}

/// Pages hold a list's members to each other and to other lists, with a code for each, where an
/// import has one rule.
fn may_be_two_rules(lab: &Lab<'_>, trial: &Trial<'_>, rule: &Broken) -> bool {
    let contract = lab.contract();
    let Some(param) = rule.param.filter(|_| rule.facet == Some(Facet::DtypeMatch)) else {
        return false;
    };
    let facets = contract.facets(param, &contract.scope(trial.case, lab.soc()));
    contract.spec.origin != Origin::Curated
        && contract.signature.params[param].ctype == CType::TensorList
        && facets.otherwise.values().any(|stated| *stated == Consequence::Rejected(trial.code()))
}

pub(super) fn code_of(rule: &Broken) -> Option<i32> {
    match rule.consequence {
        Consequence::Rejected(code) => code,
        _ => None,
    }
}

fn demanded(rule: &Broken) -> String {
    let answer = code_of(rule).map_or_else(|| "a refusal".to_owned(), |code| code.to_string());
    format!("{answer}, since the call breaks `{}`", rule.id)
}

/// An older installation may lack whatever the known-good call does not use. A simulator has no
/// release of its own.
fn newer_feature(lab: &Lab<'_>, trial: &Trial<'_>) -> Option<Doubt> {
    let (order, doubt) = other_release(lab)?;
    (order.is_gt() && !promise::used_by(lab.contract(), trial.case, lab.soc()).is_empty())
        .then_some(doubt)
}

/// How the contract's release compares with the installed one, by their first two numbers.
fn other_release(lab: &Lab<'_>) -> Option<(std::cmp::Ordering, Doubt)> {
    let numbers = |release: &str| -> Option<[u32; 2]> {
        let mut parts = release.split('.').map(str::parse);
        Some([parts.next()?.ok()?, parts.next()?.ok()?])
    };
    let build = Some(lab.build()).filter(|build| !build.simulated)?;
    let (contract, installed) = (lab.contract().spec.release.clone()?, build.cann_version.clone()?);
    let order = numbers(&contract)?.cmp(&numbers(&installed)?);
    Some((order, Doubt::OtherRelease { contract, installed }))
}
