//! Making a case small while it shows the same bug.

mod contents;

use npufuzz_corpus::{Editor, Factor, FactorKind};
use npufuzz_model::{Arg, Case, PATTERN_LENGTH, limits};

use super::Stop;
use super::prober::Prober;

/// Each step may cost a restart. Mapping finds the exact least length later, by bisection.
const MAX_STEPS: usize = 120;
const MAX_FOLDS: usize = 8;
/// The editor's steps try each of so many values by itself.
const FEW_VALUES: usize = 16;
/// What is left of stored contents is spelt out up to here, so that the case needs no blob.
const MAX_SPELT_VALUES: usize = 1 << 15;

/// Leaves the smallest case with the prober, also when time runs out.
pub(super) fn shrink(prober: &mut Prober<'_, '_>, editor: &Editor<'_>) -> Result<(), Stop> {
    let mut search = || {
        // The editor's steps would scramble real contents, so those go first.
        contents::reduce(prober, editor, PATTERN_LENGTH)?;
        contents::spell_out(prober, limits::MAX_INLINE_VALUES)?;
        take_steps(prober, editor)?;
        let before = prober.case().clone();
        contents::reduce(prober, editor, FEW_VALUES)?;
        if *prober.case() == before { Ok(()) } else { take_steps(prober, editor) }
    };
    match search() {
        Err(Stop::Device(error)) => Err(error.into()),
        ended => contents::spell_out(prober, MAX_SPELT_VALUES).and(ended),
    }
}

fn take_steps(prober: &mut Prober<'_, '_>, editor: &Editor<'_>) -> Result<(), Stop> {
    let mut folds = 0;
    for _ in 0..MAX_STEPS {
        let case = prober.case().clone();
        // A rule that is still broken in the end is then part of the trigger.
        let repaired = editor.repair(&case).filter(|_| !prober.hit().broken.is_empty());
        if adopt_first(prober, repaired.into_iter().chain(editor.smaller(&case)))? {
            continue;
        }
        folds += 1;
        if folds > MAX_FOLDS || !adopt_first(prober, folded(editor, &case).into_iter())? {
            break;
        }
    }
    Ok(())
}

fn adopt_first(
    prober: &mut Prober<'_, '_>,
    candidates: impl Iterator<Item = Case>,
) -> Result<bool, Stop> {
    for candidate in candidates {
        prober.check_budget()?;
        if candidate != *prober.case() && prober.adopt(&candidate)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Cases with the product of two lengths on one axis. If that product is what matters, neither
/// length can shrink alone.
fn folded(editor: &Editor<'_>, case: &Case) -> Vec<Case> {
    let factors = editor.factors(case);
    let lengths: Vec<_> =
        factors.iter().filter_map(|f| Some((f, length(f).filter(|n| *n > 1)?))).collect();
    let pairs = lengths.iter().flat_map(|from| lengths.iter().rev().map(move |to| (from, to)));
    let fold = |((from, moved), (to, kept)): (&(&Factor, i64), &(&Factor, i64))| {
        let same_tensor = (from.param, from.member) == (to.param, to.member);
        let product = moved.checked_mul(*kept).filter(|_| same_tensor && from.term != to.term)?;
        editor.set(&editor.set(case, from, &Arg::from(1))?, to, &product.into())
    };
    pairs.filter_map(fold).collect()
}

pub(super) fn length(factor: &Factor) -> Option<i64> {
    whole_number(factor).filter(|_| matches!(factor.kind, FactorKind::Length { .. }))
}

pub(super) fn whole_number(factor: &Factor) -> Option<i64> {
    if let Arg::Int(value) = factor.value { value.try_into().ok() } else { None }
}
