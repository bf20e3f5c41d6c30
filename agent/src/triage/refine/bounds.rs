//! Placing a bound between the last call that shows the hit and the first that does not.

use std::ops::RangeInclusive;

use fixedbitset::FixedBitSet;

use super::claim::{Claim, distinct, unwrapped};
use super::evidence::Evidence;
use crate::triage::law::roundest;

/// Values of a quantity between a row that shows the hit and one that does not.
pub(super) struct Gap {
    pub quantity: usize,
    pub shown_row: usize,
    pub untried: RangeInclusive<i64>,
    /// Those on the two sides of the bound that was guessed.
    pub decisive: [i64; 2],
}

impl Claim {
    /// Moves its bounds out to the roundest values that still keep `kept_out` out. `inside` are the
    /// rows of the whole region that show the hit.
    pub fn widen(
        &mut self,
        evidence: &Evidence,
        inside: &FixedBitSet,
        kept_out: &FixedBitSet,
    ) -> Vec<Gap> {
        match self {
            Self::Within(quantity, Some(from), None)
                if evidence.periods.contains(&(*quantity, from.saturating_sub(1))) =>
            {
                Vec::new()
            }
            // An axis that is not in use is no small length.
            Self::Within(_, None, Some(0 | 1)) => Vec::new(),
            Self::Within(quantity, from, to) if from != to => {
                let read = |row: usize| evidence.quantities[*quantity].values[row];
                let sides = Sides { quantity: *quantity, inside, kept_out, evidence };
                let lower = from.as_mut().and_then(|from| sides.lower(from, &read));
                lower.into_iter().chain(to.as_mut().and_then(|to| sides.upper(to, &read))).collect()
            }
            Self::Residues { quantity, period, span } => {
                let (values, period) = (&evidence.quantities[*quantity].values, *period);
                let sides = Sides { quantity: *quantity, inside, kept_out, evidence };
                let (mut first, mut last) = span.clone().into_inner();
                let (start, end) = (first, last);
                let upwards = |row: usize| Some(unwrapped(values[row]?, start, period));
                let downwards =
                    |row: usize| Some(unwrapped(values[row]?, end + 1 - period, period));
                let gaps = [sides.lower(&mut first, &downwards), sides.upper(&mut last, &upwards)];
                *span = first..=last;
                gaps.into_iter().flatten().collect()
            }
            Self::Among { choice, names, is_denied: true } => {
                let values = &evidence.choices[*choice].values;
                let needed =
                    distinct(kept_out.ones().filter_map(|row| values[row].clone()).collect());
                if !needed.is_empty() {
                    *names = needed;
                }
                Vec::new()
            }
            _ => Vec::new(),
        }
    }

    /// A lower bound as one of a whole tile, where another claim is about the residues of that tile.
    pub fn beside(&self, other: &Self) -> Option<Self> {
        let (Self::Within(_, Some(_), None), Self::Residues { quantity, period, .. }) =
            (self, other)
        else {
            return None;
        };
        Some(Self::Within(*quantity, Some(period + 1), None))
    }
}

/// The rows on the two sides of a bound on one quantity.
struct Sides<'a> {
    quantity: usize,
    inside: &'a FixedBitSet,
    kept_out: &'a FixedBitSet,
    evidence: &'a Evidence,
}

type Reading<'a> = &'a dyn Fn(usize) -> Option<i64>;

impl Sides<'_> {
    fn lower(&self, from: &mut i64, read: Reading<'_>) -> Option<Gap> {
        let absent = self.kept_out.ones().filter_map(read).filter(|it| it < from).max()?;
        let (shown, row) = self.inside.ones().filter_map(|row| Some((read(row)?, row))).min()?;
        *from = step_between(absent, shown);
        self.gap((row, shown), absent.saturating_add(1)..=shown - 1, [*from, *from - 1])
    }

    fn upper(&self, to: &mut i64, read: Reading<'_>) -> Option<Gap> {
        let absent = self.kept_out.ones().filter_map(read).filter(|it| it > to).min()?;
        let (shown, row) = self.inside.ones().filter_map(|row| Some((read(row)?, row))).max()?;
        *to = step_between(shown, absent) - 1;
        self.gap((row, shown), shown + 1..=absent - 1, [*to, *to + 1])
    }

    /// In the period of the row itself, where the values are residues.
    fn gap(
        &self,
        (shown_row, read): (usize, i64),
        untried: RangeInclusive<i64>,
        decisive: [i64; 2],
    ) -> Option<Gap> {
        let shift = self.evidence.quantities[self.quantity].values[shown_row]? - read;
        let moved = |value: i64| value.saturating_add(shift);
        (!untried.is_empty()).then(|| Gap {
            quantity: self.quantity,
            shown_row,
            untried: moved(*untried.start())..=moved(*untried.end()),
            decisive: decisive.map(moved),
        })
    }
}

/// The likeliest first value of the upper side: a round number, or the one after it.
fn step_between(low: i64, high: i64) -> i64 {
    let last = roundest(low.saturating_sub(1), high);
    let first = roundest(low, high.saturating_add(1));
    if first.trailing_zeros() > last.trailing_zeros() { first } else { last + 1 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_is_guessed_at_a_round_number() {
        assert_eq!(step_between(100, 9000), 8193);
        assert_eq!(step_between(28, 32), 32);
        assert_eq!(step_between(0, 4), 1);
        assert_eq!(step_between(39, 40), 40);
    }
}
