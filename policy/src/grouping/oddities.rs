//! Comparing what is unusual in the calls of two regions.

use npufuzz_model::Pattern::{self, *};

use super::Mapped;
use crate::region::Clause;

/// Periods up to this are alignments; longer ones are tiles.
const LONGEST_ALIGNMENT: u64 = 256;

/// An oddity, with the hit whose region has it.
#[derive(Clone, Copy)]
struct Oddity<'a> {
    clause: &'a Clause,
    of: Mapped<'a>,
}

type Likeness = fn(Oddity<'_>, Oddity<'_>) -> bool;

/// Each has its like in the other region, but for extras that a shared number makes incidental.
pub(super) fn are_alike(one: Mapped<'_>, other: Mapped<'_>) -> bool {
    let shares_a_number = all(one).any(|own| {
        matches!(own.clause.pattern, Periodic(LONGEST_ALIGNMENT..) | LengthFrom(_))
            && all(other).any(|theirs| own.has_the_number_of(theirs))
    });
    let allows_extras = shares_a_number || one.region.is_partial || other.region.is_partial;
    // Two bugs of one bucket with an oddity in common are rarer than a roundabout region.
    share_one(one, other)
        && (one.shares_a_bucket_with(other)
            || all_match(one, other, resembles)
                && (allows_extras || all_match(other, one, resembles)))
}

pub(super) fn share_one(one: Mapped<'_>, other: Mapped<'_>) -> bool {
    any_matches(one, other, resembles)
}

/// To the number.
pub(super) fn are_equal(one: Mapped<'_>, other: Mapped<'_>) -> bool {
    are_among(one, other) && all_match(other, one, equals)
}

/// Whether `one` has oddities, and `other` has each of them to the number.
pub(super) fn are_among(one: Mapped<'_>, other: Mapped<'_>) -> bool {
    any_matches(one, other, equals) && all_match(one, other, equals)
}

fn all(of: Mapped<'_>) -> impl Iterator<Item = Oddity<'_>> {
    of.region.oddities().map(move |clause| Oddity { clause, of })
}

fn any_matches(one: Mapped<'_>, other: Mapped<'_>, likeness: Likeness) -> bool {
    all(one).any(|own| all(other).any(|theirs| likeness(own, theirs)))
}

/// Lengths that are too irregular to describe need no match.
fn all_match(one: Mapped<'_>, other: Mapped<'_>, likeness: Likeness) -> bool {
    all(one).all(|own| own.clause.pattern == LengthWithin || all(other).any(|it| likeness(own, it)))
}

fn equals(own: Oddity<'_>, other: Oddity<'_>) -> bool {
    own.has_the_number_of(other)
        || own.clause.pattern == other.clause.pattern && own.clause.term == other.clause.term
}

fn resembles(own: Oddity<'_>, other: Oddity<'_>) -> bool {
    let is_same_term = own.clause.term == other.clause.term;
    let near = |a: u64, b: u64| a.max(b) <= a.min(b).saturating_mul(4);
    let argument = |it: Oddity<'_>| it.clause.subject().map(|subject| subject.name);
    match (&own.clause.pattern, &other.clause.pattern) {
        _ if own.has_the_number_of(other) => true,
        (&Periodic(a), &Periodic(b)) => {
            near(a, b) || is_same_term && (a > LONGEST_ALIGNMENT) == (b > LONGEST_ALIGNMENT)
        }
        (&LengthFrom(a), &LengthFrom(b)) => is_same_term || near(a, b),
        // A lax check's lengths are mostly pinned by the checks that do work.
        (LengthWithin, LengthWithin | Periodic(_) | LengthFrom(_))
        | (Periodic(_) | LengthFrom(_), LengthWithin) => !own.of.concerns_a_rule(),
        (a, b) if a != b => false,
        (Broadcast, _) => true,
        (Empty | RankZero, _) if own.of.concerns_a_rule() => true,
        (Empty | RankZero | Null | View | Contents, _) if own.of.shares_a_bucket_with(other.of) => {
            true
        }
        _ => argument(own) == argument(other),
    }
}

impl Oddity<'_> {
    /// In elements, or in bytes: a limit in bytes is another number of elements for each dtype.
    fn has_the_number_of(self, other: Self) -> bool {
        let (own, theirs) = match (&self.clause.pattern, &other.clause.pattern) {
            (&Pattern::Periodic(own), &Pattern::Periodic(theirs))
            | (&Pattern::LengthFrom(own), &Pattern::LengthFrom(theirs)) => (own, theirs),
            _ => return false,
        };
        own == theirs
            || self.bits().zip(other.bits()).is_some_and(|(own_bits, other_bits)| {
                let apart =
                    own.saturating_mul(own_bits).abs_diff(theirs.saturating_mul(other_bits));
                // A bound starts one element past the limit.
                own_bits != other_bits && apart < own_bits.max(other_bits)
            })
    }

    /// Of the unit that it counts: a byte, or an element of the tensor that it is about.
    fn bits(self) -> Option<u64> {
        match self.clause.term.as_ref()?.counts_bytes() {
            true => Some(8),
            false => self.clause.element_bits(&self.of.hit.case),
        }
    }
}
