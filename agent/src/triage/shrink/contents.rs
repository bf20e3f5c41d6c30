//! Shrinking real contents, in which an element's place matters: slices are cut out around those
//! that are needed, and then the elements that are not needed become plain.

use npufuzz_corpus::{Editor, Factor};
use npufuzz_model::{Case, Number, Run, Slot, Tensor, pick_runs};

use super::{adopt_first, length};
use crate::triage::Stop;
use crate::triage::prober::Prober;

/// A part that shows the hit may cost a restart and one that does not costs a call, so many small
/// parts are tried before two large ones.
const PARTS: [u64; 2] = [16, 2];
/// For each size of the piece that is taken out.
const MAX_MISSES: u32 = 6;
/// A part of a blob is described by its runs, in every copy of the case.
const MAX_RUNS: usize = 32;

/// Works on a case that has stored contents, or more than `fewest` values in a tensor.
pub(super) fn reduce(
    prober: &mut Prober<'_, '_>,
    editor: &Editor<'_>,
    fewest: usize,
) -> Result<(), Stop> {
    let is_real = |tensor: &Tensor| {
        tensor.blob_id().is_some() || tensor.values.len() > fewest && tensor.shares().is_none()
    };
    let real = |case: &Case| -> Vec<Slot> {
        case.tensors().filter(|(_, tensor)| is_real(tensor)).map(|(slot, _)| slot).collect()
    };
    if real(prober.case()).is_empty() {
        return Ok(());
    }
    for factor in editor.factors(prober.case()) {
        cut(prober, editor, &factor)?;
    }
    real(prober.case()).into_iter().try_for_each(|slot| simplify(prober, slot))
}

/// Turns the stored contents of at most so many elements into `values`.
pub(super) fn spell_out(prober: &mut Prober<'_, '_>, most: usize) -> Result<(), Stop> {
    let mut spelt = prober.case().clone();
    for (slot, tensor) in prober.case().tensors() {
        if let Some((short, own)) = tensor.spelt_out(most).zip(spelt.tensor_mut(slot)) {
            *own = short;
        }
    }
    if spelt != *prober.case() {
        prober.extend_budget();
        prober.adopt(&spelt)?;
    }
    Ok(())
}

fn cut(prober: &mut Prober<'_, '_>, editor: &Editor<'_>, factor: &Factor) -> Result<(), Stop> {
    let whole = prober.case().clone();
    // An earlier cut may have changed this length too.
    let present = editor.factors(&whole).into_iter().find(|own| own.term == factor.term);
    let Some(length) = present.as_ref().and_then(length).filter(|&length| length > 1) else {
        return Ok(());
    };
    keep_least(length as u64, |runs| {
        adopt_first(prober, editor.cuts(&whole, factor, runs).into_iter())
    })
    .map(drop)
}

fn simplify(prober: &mut Prober<'_, '_>, slot: Slot) -> Result<(), Stop> {
    let whole = prober.case().clone();
    let Some(tensor) = whole.tensor(slot) else { return Ok(()) };
    let count = Tensor::new(tensor.dtype, tensor.distinct_shape()).numel().unwrap_or(0);
    for fill in [1, 0].map(Number::Int) {
        let mut shows = |kept: &[Run]| {
            let mut filled = whole.clone();
            let plain = tensor.filled_except(kept, fill).zip(filled.tensor_mut(slot));
            let is_changed = plain.map(|(plain, own)| *own = plain).is_some();
            adopt_first(prober, is_changed.then_some(filled).into_iter())
        };
        if shows(&[])? || keep_least(count, shows)? {
            break;
        }
    }
    Ok(())
}

/// Looks for few of `count` positions with which the hit still `shows`, and says whether any went.
fn keep_least(
    count: u64,
    mut shows: impl FnMut(&[Run]) -> Result<bool, Stop>,
) -> Result<bool, Stop> {
    let mut kept = [0, count];
    'narrowing: while kept[1] - kept[0] > 1 {
        let length = kept[1] - kept[0];
        let mut sizes = PARTS.map(|parts| length.div_ceil(parts)).to_vec();
        sizes.dedup();
        for size in sizes {
            for start in (kept[0]..kept[1]).step_by(size as usize) {
                let part = [start, kept[1].min(start + size)];
                if shows(&[part])? {
                    kept = part;
                    continue 'narrowing;
                }
            }
        }
        break;
    }

    // Taking out a power of two keeps the rest where it was in its block or tile.
    let (mut runs, mut length) = (vec![kept], kept[1] - kept[0]);
    for size in (0..length.max(1).ilog2()).rev().map(|bits| 1 << bits) {
        let (mut start, mut misses) = (0, 0);
        while size < length && start + size <= length && misses < MAX_MISSES {
            let rest = pick_runs(&runs, &[[0, start], [start + size, length]]);
            if rest.len() <= MAX_RUNS && shows(&rest)? {
                (runs, length) = (rest, length - size);
            } else {
                (start, misses) = (start + size, misses + 1);
            }
        }
    }
    Ok(length < count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_positions_that_matter_are_found_wherever_they_lie() {
        for needed in [&[517][..], &[0], &[999], &[499, 500], &[3, 998], &[10, 400, 777]] {
            let mut last = Vec::new();
            let shows = |runs: &[Run]| {
                let positions = Vec::from_iter(runs.iter().flat_map(|&[start, end]| start..end));
                let shows = needed.iter().all(|position| positions.contains(position));
                if shows {
                    last = positions;
                }
                Ok(shows)
            };
            assert!(matches!(keep_least(1000, shows), Ok(true)));
            assert_eq!(last, needed);
        }
    }
}
