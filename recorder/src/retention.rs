//! Which calls the file keeps when there are too many.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::table::{Call, Mark, Tally};

pub(crate) const MAX_LINES: usize = 10_000;
pub(crate) const MAX_BYTES: usize = 16 << 20;
/// Of the calls that were unfinished when the device failed.
const MAX_SUSPECTS: usize = 4096;
/// Whatever their contents, so many of the last distinct calls are kept.
const MAX_RECENT: usize = 1024;
/// Of older calls that differ only in contents, besides the extreme ones.
const MAX_VARIANTS: usize = 8;
/// Calls that faulted are kept whatever they take, up to so many.
const MAX_FAULTED: usize = 64;

/// Why a line is kept, from the best reason to none.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    /// It faulted, or is its operator's last call. No limit applies.
    Essential,
    /// Of the suspects like it, it has a control tensor's least or greatest element.
    ExtremeSuspect,
    Suspect,
    Recent,
    /// It is the last call with its arguments, or an extreme one. Operators take turns, and this
    /// counts the lines of the same operator ahead of it.
    Representative(usize),
    Variant,
    None,
}

/// Gives the lines to keep, the most recent last, and how many calls they no longer count. A line
/// that is dropped adds its count to one that differs only in contents, if such a one is kept.
pub(crate) fn select(mut lines: Vec<(Call, Tally)>) -> (Vec<(Call, Tally)>, u64) {
    lines.sort_unstable_by_key(|(_, tally)| Reverse(tally.time));
    let is_extreme = extremes(&lines, 0..lines.len());
    let claims = claims(&lines, &is_extreme);
    let mut by_claim: Vec<_> = (0..lines.len()).filter(|&at| claims[at] != Claim::None).collect();
    by_claim.sort_by_key(|&at| claims[at]);
    let (mut is_kept, mut count, mut bytes) = (vec![false; lines.len()], 0, 0);
    for at in by_claim {
        let more = lines[at].0.json_bytes();
        if claims[at] == Claim::Essential || count < MAX_LINES && bytes + more <= MAX_BYTES {
            (is_kept[at], count, bytes) = (true, count + 1, bytes + more);
        }
    }

    let (mut heirs, dropped): (Vec<_>, Vec<_>) = (0..lines.len()).partition(|&at| is_kept[at]);
    let mut unclaimed = FxHashMap::<_, u64>::default();
    for (call, tally) in dropped.into_iter().map(|at| &lines[at]) {
        *unclaimed.entry(call.family()).or_default() += tally.count;
    }
    // The most ordinary line inherits, so that a rare call does not look common.
    heirs.sort_by_key(|&at| (is_extreme[at], lines[at].1.mark, Reverse(at)));
    for at in heirs {
        lines[at].1.count += unclaimed.remove(&lines[at].0.family()).unwrap_or(0);
    }
    let kept = lines.into_iter().zip(is_kept).filter_map(|(line, is_kept)| is_kept.then_some(line));
    (kept.rev().collect(), unclaimed.values().sum())
}

/// `lines` start with the most recent.
fn claims(lines: &[(Call, Tally)], is_extreme: &[bool]) -> Vec<Claim> {
    let is_suspect = |at: &usize| lines[*at].1.mark >= Mark::Suspect;
    let is_extreme_suspect = extremes(lines, (0..lines.len()).filter(is_suspect));
    let mut by_operator = FxHashMap::<&str, usize>::default();
    let mut by_family = FxHashMap::<_, usize>::default();
    let (mut faulted, mut suspects) = (0, 0);
    let claims = lines.iter().enumerate().map(|(at, (call, tally))| {
        let variants = by_family.entry(call.family()).or_default();
        let representatives = by_operator.entry(&call.arguments.operator).or_default();
        let (is_representative, turn) = (*variants == 0 || is_extreme[at], *representatives);
        *variants += 1;
        *representatives += usize::from(is_representative);
        faulted += usize::from(tally.mark > Mark::Suspect);
        suspects += usize::from(is_suspect(&at));
        if turn == 0 || tally.mark > Mark::Suspect && faulted <= MAX_FAULTED {
            Claim::Essential
        } else if is_extreme_suspect[at] {
            Claim::ExtremeSuspect
        } else if is_suspect(&at) && suspects <= MAX_SUSPECTS {
            Claim::Suspect
        } else if at < MAX_RECENT {
            Claim::Recent
        } else if is_representative {
            Claim::Representative(turn)
        } else if *variants <= MAX_VARIANTS {
            Claim::Variant
        } else {
            Claim::None
        }
    });
    claims.collect()
}

/// Marks the lines that have the least or the greatest element of a control tensor, among those
/// with the same arguments. An index past the end or a count of 0 is such an element.
fn extremes(lines: &[(Call, Tally)], among: impl Iterator<Item = usize>) -> Vec<bool> {
    let mut records = FxHashMap::default();
    for at in among {
        let call = &lines[at].0;
        for (tensor, least, greatest) in call.extremes() {
            let own = [(least, at), (-greatest, at)];
            let best = records.entry((call.family(), tensor)).or_insert(own);
            *best = [best[0].min(own[0]), best[1].min(own[1])];
        }
    }
    let mut is_extreme = vec![false; lines.len()];
    records.into_values().flatten().for_each(|(_, at)| is_extreme[at] = true);
    is_extreme
}
