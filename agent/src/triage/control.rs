//! Controls: cases that differ from a hit's in one factor, and behave.

use std::cmp::Reverse;

use npufuzz_corpus::{Editor, Factor, FactorKind};
use npufuzz_model::{Arg, Case, Kind};
use npufuzz_policy::Control;

use super::Stop;
use super::prober::{Answer, Prober};
use super::shrink::{length, whole_number};
use crate::oracle;

/// How many neighbours may show the hit, each perhaps at the cost of a restart.
pub(super) const QUICK: usize = 6;
pub(super) const THOROUGH: usize = 40;
/// The most calls that are spent on lifting one excuse.
const MAX_LIFTING_TRIES: usize = 400;

/// The best control among the neighbours: one that says most about the cause.
pub(super) fn find(
    prober: &mut Prober<'_, '_>,
    editor: &Editor<'_>,
    mut patience: usize,
) -> Result<Option<Case>, Stop> {
    let hit = prober.hit().clone();
    if hit.signature.kind == Kind::StaleCache {
        // The factor is the cache: the same call behaves without the one that primes it.
        return Ok(Some(hit.case));
    }
    let repaired = editor.repair(&hit.case).filter(|_| !hit.broken.is_empty());
    let neighbours = neighbours(editor, &hit.case, |_| true);
    let (early, late) = if prober.rule().is_some() { (None, repaired) } else { (repaired, None) };
    let mut fallback = None;
    for case in early.into_iter().chain(neighbours) {
        if !prober.is_comparable(&case) {
            continue;
        }
        let answer = prober.run(&case)?;
        if is_telling(prober, &case, answer) {
            return Ok(Some(case));
        }
        if matches!(answer, Answer::Behaves | Answer::Refused) {
            fallback.get_or_insert(case);
        }
        patience -= usize::from(answer == Answer::Shows);
        if patience == 0 {
            break;
        }
    }
    match late {
        Some(case) if prober.run(&case)? == Answer::Behaves => Ok(Some(case)),
        _ if fallback.is_some() || patience == 0 => Ok(fallback),
        _ => last_resort(prober, editor),
    }
}

/// For a lax check that is a call which it does refuse; otherwise one that is accepted.
pub(super) fn is_telling(prober: &Prober<'_, '_>, case: &Case, answer: Answer) -> bool {
    match prober.rule() {
        Some(rule) => answer == Answer::Refused && prober.broken(case).iter().any(|id| id == rule),
        None => answer == Answer::Behaves,
    }
}

/// When every call like it fails, one that breaks a rule shows that not just any call does.
fn last_resort(prober: &mut Prober<'_, '_>, editor: &Editor<'_>) -> Result<Option<Case>, Stop> {
    let case = prober.case().clone();
    for neighbour in neighbours(editor, &case, |_| true).take(MAX_LIFTING_TRIES) {
        if matches!(prober.run(&neighbour)?, Answer::Behaves | Answer::Refused) {
            return Ok(Some(neighbour));
        }
    }
    Ok(None)
}

/// A control of the sort that an excuse asks for.
pub(super) fn lifting(
    prober: &mut Prober<'_, '_>,
    editor: &Editor<'_>,
    wanted: Control,
) -> Result<Option<Case>, Stop> {
    let hit = prober.hit().clone();
    let may_tell = |factor: &Factor| match wanted {
        // A kernel with another dtype or mode is another kernel, which may round otherwise.
        Control::CleanLength => length(factor).is_some(),
        // A page that lists dtypes for each tensor does not promise every mixture of them.
        Control::PromiseKept | Control::MixtureAccepted => factor.kind != FactorKind::Dtype,
        Control::RuleEnforced => true,
    };
    // Shrinking may have left no other axis that could be the empty or the strided one.
    let deeper = neighbours(editor, &hit.case, |factor| factor.kind == FactorKind::Rank);
    let deeper = deeper.take(if wanted == Control::PromiseKept { 2 } else { 0 });
    let starts: Vec<_> = [hit.case.clone()].into_iter().chain(deeper).collect();
    let controls = starts.iter().flat_map(|start| neighbours(editor, start, may_tell));
    for case in controls.take(MAX_LIFTING_TRIES) {
        prober.check_budget()?;
        if prober.may_run(&case) && oracle::lifts(prober.lab(), &hit, wanted, &case)? {
            return Ok(Some(case));
        }
    }
    Ok(None)
}

/// The cases that differ in one factor: the first choice for each factor, then the second, and so
/// on, with the oddest factors first.
fn neighbours<'a>(
    editor: &'a Editor<'_>,
    case: &'a Case,
    wanted: impl Fn(&Factor) -> bool,
) -> impl Iterator<Item = Case> + 'a {
    let mut changes = Vec::new();
    for factor in oddest_first(editor, case).into_iter().filter(wanted) {
        let values = values(editor, case, &factor).into_iter();
        changes.extend(values.enumerate().map(|(choice, value)| (choice, factor.clone(), value)));
    }
    changes.sort_by_key(|change| change.0);
    changes.into_iter().filter_map(move |(_, factor, value)| editor.set(case, &factor, &value))
}

pub(super) fn oddest_first(editor: &Editor<'_>, case: &Case) -> Vec<Factor> {
    let mut factors = editor.factors(case);
    factors.sort_by_key(|factor| Reverse(oddness(factor)));
    factors
}

fn oddness(factor: &Factor) -> i64 {
    const ODD: i64 = 8;
    match (&factor.kind, &factor.value) {
        (FactorKind::Length { .. } | FactorKind::Count, Arg::Int(0)) => i64::MAX,
        (FactorKind::Length { .. } | FactorKind::Count, _) => whole_number(factor).unwrap_or(0),
        (FactorKind::Rank | FactorKind::Value, Arg::Int(0)) => ODD - 1,
        (FactorKind::Presence, Arg::Bool(false)) => ODD,
        (FactorKind::Contents, value) if !value.members().is_empty() => ODD,
        (FactorKind::Layout, Arg::Text(layout)) if layout != "contiguous" => ODD,
        (FactorKind::Dtype, _) => 2,
        _ => 1,
    }
}

/// Other values for a factor, the likeliest to behave first.
pub(super) fn values(editor: &Editor<'_>, case: &Case, factor: &Factor) -> Vec<Arg> {
    let numbers = match (&factor.kind, whole_number(factor)) {
        (FactorKind::Length { .. }, Some(length)) => {
            let further = [1, 9, 36, 75].map(|step| length.saturating_add(step));
            [length / 2, (length | 7).saturating_add(1), 1].into_iter().chain(further).collect()
        }
        // A check of the rank may be off by one, or by far.
        (FactorKind::Rank, Some(rank @ 9..)) => (1..=9).chain([0, rank + 1, 2 * rank]).collect(),
        (FactorKind::Rank, _) => (1..=9).chain([0]).collect(),
        _ => Vec::new(),
    };
    let numbers = numbers.into_iter().filter(|n| *n > 0 || factor.kind == FactorKind::Rank);
    let mut values = Vec::new();
    for value in numbers.map(Arg::from).chain(editor.alternatives(case, factor)) {
        if value != factor.value && !values.contains(&value) {
            values.push(value);
        }
    }
    values
}
