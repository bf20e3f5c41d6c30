//! One condition of a region, in a form that can be widened.

use std::ops::RangeInclusive;

use fixedbitset::FixedBitSet;
use npufuzz_model::{Condition, Pattern};

use super::evidence::Evidence;
use super::traits::Trait;
use crate::triage::law::{Law, describe_residues, roundest};

/// Of each comparison in a condition, in letters of its spelling.
const COMPARISON_COST: f32 = 5.0;
const LETTERS_PER_UNIT: f32 = 6.0;
/// Limits are round numbers, so each significant bit of a bound counts against it.
const BIT_COST: f32 = 0.4;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Claim {
    /// Any of these traits.
    Has(Vec<usize>),
    /// A quantity's bounds: the lower, the upper, or one value as both.
    Within(usize, Option<i64>, Option<i64>),
    /// A quantity's residues. They may start below 0, and so wrap around.
    Residues {
        quantity: usize,
        period: i64,
        span: RangeInclusive<i64>,
    },
    Among {
        choice: usize,
        names: Vec<String>,
        is_denied: bool,
    },
}

/// Values of a quantity between a row that shows the hit and one that does not.
pub(super) struct Gap {
    pub quantity: usize,
    pub shown_row: usize,
    pub untried: RangeInclusive<i64>,
    /// Those on the two sides of the bound that was guessed.
    pub decisive: [i64; 2],
}

impl Claim {
    /// The narrowest claims of every form that hold for all of `rows`.
    pub fn around(evidence: &Evidence, rows: &FixedBitSet) -> Vec<Self> {
        let traits = evidence.traits.iter().enumerate();
        let shared = traits.filter(|(_, (_, own))| rows.is_subset(own));
        let mut claims = Vec::from_iter(shared.map(|(position, _)| Self::Has(vec![position])));
        claims.extend(any_argument(evidence, rows));
        for (quantity, column) in evidence.quantities.iter().enumerate() {
            let Some(values) = column.values_in(rows) else { continue };
            let (least, most) = (values.iter().min().copied(), values.iter().max().copied());
            claims
                .extend([Self::Within(quantity, least, None), Self::Within(quantity, None, most)]);
            claims.extend((least == most).then_some(Self::Within(quantity, least, most)));
        }
        for &(quantity, period) in &evidence.periods {
            let Some(values) = evidence.quantities[quantity].values_in(rows) else { continue };
            let follow_a_tile = values.iter().all(|value| *value > period);
            claims.extend(follow_a_tile.then_some(Self::Within(quantity, Some(period + 1), None)));
            let have_a_tail = values.iter().all(|value| value % period != 0);
            claims.extend(have_a_tail.then_some(Self::Residues {
                quantity,
                period,
                span: 1..=period - 1,
            }));
            let span = shortest_span(values, period);
            claims.extend(span.map(|span| Self::Residues { quantity, period, span }));
        }
        for (choice, column) in evidence.choices.iter().enumerate() {
            let Some(names) = column.values_in(rows).map(distinct) else { continue };
            let others = evidence.absent.ones().filter_map(|row| column.values[row].clone());
            let others = distinct(others.filter(|name| !names.contains(name)).collect());
            claims.extend([(names, false), (others, true)].into_iter().filter_map(
                |(names, is_denied)| {
                    (!names.is_empty()).then_some(Self::Among { choice, names, is_denied })
                },
            ));
        }
        claims
    }

    pub fn rows(&self, evidence: &Evidence) -> FixedBitSet {
        let with_value = |quantity: usize, holds: &dyn Fn(i64) -> bool| {
            evidence.rows(|row| evidence.quantities[quantity].values[row].is_some_and(holds))
        };
        match self {
            Self::Has(traits) => traits.iter().fold(FixedBitSet::new(), |mut rows, position| {
                rows.union_with(&evidence.traits[*position].1);
                rows
            }),
            Self::Within(quantity, from, to) => with_value(*quantity, &|value| {
                from.is_none_or(|from| from <= value) && to.is_none_or(|to| value <= to)
            }),
            Self::Residues { quantity, period, span } => with_value(*quantity, &|value| {
                span.contains(&unwrapped(value, *span.start(), *period))
            }),
            Self::Among { choice, names, is_denied } => evidence.rows(|row| {
                let name = evidence.choices[*choice].values[row].as_ref();
                name.is_some_and(|name| names.contains(name) != *is_denied)
            }),
        }
    }

    pub fn condition(&self, evidence: &Evidence) -> Condition {
        match self {
            Self::Has(traits) => {
                let mut first = evidence.traits[traits[0]].0.condition.clone();
                if traits.len() > 1 {
                    let text = |at: &usize| evidence.traits[*at].0.condition.text.as_str();
                    first.text =
                        format!("({})", Vec::from_iter(traits.iter().map(text)).join(" || "));
                }
                first
            }
            Self::Within(quantity, from, to) => {
                let quantity = &evidence.quantities[*quantity].term;
                let is_none = *to == Some(0) && (quantity.is_a_size() || quantity.is_a_rank());
                let law = Law { from: if is_none { *to } else { *from }, to: *to, cycle: None };
                let (text, term) = (law.describe(quantity.expr.text()), quantity.term().to_owned());
                Condition { text, term, pattern: quantity.pattern(&law) }
            }
            Self::Residues { quantity, period, span } => {
                let term = evidence.quantities[*quantity].term.expr.text().to_owned();
                let [first, last] = [span.start(), span.end()].map(|it| it.rem_euclid(*period));
                let runs = match first <= last {
                    true => vec![(first, last)],
                    false => vec![(0, last), (first, period - 1)],
                };
                let text = describe_residues(&term, *period, &runs);
                Condition { text, term, pattern: Pattern::Periodic(period.unsigned_abs()) }
            }
            Self::Among { choice, names, is_denied } => {
                let term = evidence.choices[*choice].term.text().to_owned();
                let text = match (&names[..], is_denied) {
                    ([only], false) => format!("{term} == {only}"),
                    ([only], true) => format!("{term} != {only}"),
                    (_, false) => format!("{term} in [{}]", names.join(", ")),
                    (_, true) => format!("!({term} in [{}])", names.join(", ")),
                };
                Condition { text, term, pattern: Pattern::Path }
            }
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

    /// A size has no end, so the greatest that was tried is no condition.
    pub fn can_be_challenged(&self, evidence: &Evidence) -> bool {
        match self {
            Self::Within(quantity, None, Some(2..)) => {
                evidence.quantities[*quantity].term.is_a_rank()
            }
            Self::Has(traits) => traits.len() == 1,
            _ => true,
        }
    }

    /// Whether it is on whole blocks of bytes, on a layout, or on the axis that is worked along.
    pub fn is_a_trait_of_kernels(&self, evidence: &Evidence) -> bool {
        matches!(self, Self::Has(traits) if evidence.traits[traits[0]].0.rarity <= 0.25)
    }

    /// How unlikely it is beforehand, and the letters that it takes.
    pub fn cost(&self, evidence: &Evidence) -> (f32, usize) {
        let rarity_of = |quantity: &usize| evidence.quantities[*quantity].term.rarity;
        let (text, rarity) = match self {
            // These are most of all claims, and have their text already.
            Self::Has(traits) if traits.len() == 1 => {
                let only = &evidence.traits[traits[0]].0;
                return (
                    spelling_cost(&only.condition.text) + only.rarity,
                    only.condition.text.len(),
                );
            }
            Self::Has(traits) => (self.condition(evidence).text, -2.0 * (traits.len() - 1) as f32),
            Self::Within(quantity, from, to) => {
                (self.condition(evidence).text, bound_rarity(evidence, *quantity, *from, *to))
            }
            Self::Residues { quantity, .. } => (self.condition(evidence).text, rarity_of(quantity)),
            Self::Among { .. } => (self.condition(evidence).text, 0.5),
        };
        (spelling_cost(&text) + rarity, text.len())
    }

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

/// The number that has the value's residue, from `start` on.
fn unwrapped(value: i64, start: i64, period: i64) -> i64 {
    start + (value % period - start).rem_euclid(period)
}

/// The residues of the values, without the widest gap between them. It lies as near 0 as it can.
fn shortest_span(values: Vec<i64>, period: i64) -> Option<RangeInclusive<i64>> {
    let residues = distinct(values.into_iter().map(|value| value.rem_euclid(period)).collect());
    let next = residues.iter().skip(1).copied().chain([residues.first()? + period]);
    let (last, first) = residues.iter().copied().zip(next).max_by_key(|(at, next)| next - at)?;
    let length = period - (first - last);
    let first = unwrapped(first, -(period + length) / 2, period);
    (length + 1 < period).then(|| first..=first + length)
}

/// For each trait of the hit's case that not all rows have: the same in enough other arguments.
fn any_argument(evidence: &Evidence, rows: &FixedBitSet) -> Vec<Claim> {
    let traits = || evidence.traits.iter().enumerate();
    let starts = traits().filter(|(_, (it, own))| it.family.is_some() && own.contains(0));
    let complete = |(start, (first, own)): (usize, &(Trait, FixedBitSet))| {
        let (mut left, mut chosen) = (rows.clone(), vec![start]);
        left.difference_with(own);
        while !left.is_clear() {
            let kin = traits().filter(|(_, (it, _))| it.family == first.family);
            let (next, (_, own)) = kin.max_by_key(|(_, (_, own))| own.intersection_count(&left))?;
            (!own.is_disjoint(&left)).then_some(())?;
            left.difference_with(own);
            chosen.push(next);
        }
        chosen.sort_unstable();
        (chosen.len() > 1).then_some(Claim::Has(chosen))
    };
    starts.filter_map(complete).collect()
}

fn bound_rarity(evidence: &Evidence, quantity: usize, from: Option<i64>, to: Option<i64>) -> f32 {
    let term = &evidence.quantities[quantity].term;
    let (side, first) = match (from, to) {
        (_, Some(0)) => (0.5, 0),
        (Some(from), None) => (0.5, from),
        (None, to) => (3.0, to.unwrap_or(0).saturating_add(1)),
        (Some(only), Some(_)) => (5.0, only),
    };
    let follows_a_tile =
        to.is_none() && evidence.periods.contains(&(quantity, first.saturating_sub(1)));
    let is_a_limit_per_core =
        term.is_per_core() && first >= 64 && roundness_cost(first) <= BIT_COST;
    term.rarity
        + side
        + if follows_a_tile || is_a_limit_per_core { -3.0 } else { roundness_cost(first) }
}

/// Of a bound whose upper side starts at `first`.
pub(super) fn roundness_cost(first: i64) -> f32 {
    BIT_COST * significant_bits(first).min(significant_bits(first.saturating_sub(1))) as f32
}

fn spelling_cost(text: &str) -> f32 {
    let comparisons = 1 + text.matches(" && ").count() + text.matches(" || ").count();
    COMPARISON_COST * comparisons as f32 + text.len() as f32 / LETTERS_PER_UNIT
}

fn significant_bits(number: i64) -> u32 {
    let size = number.unsigned_abs();
    (u64::BITS - size.leading_zeros()).saturating_sub(size.trailing_zeros())
}

fn distinct<T: Ord>(mut all: Vec<T>) -> Vec<T> {
    all.sort_unstable();
    all.dedup();
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_of_residues_leaves_out_the_widest_gap() {
        assert_eq!(shortest_span(vec![2745, 5503, 8250], 2752), Some(-7..=-1));
        assert_eq!(shortest_span(vec![32_324, 64_668], 32_320), Some(4..=28));
        assert_eq!(shortest_span(vec![63, 64, 66], 64), Some(-1..=2));
        assert_eq!(shortest_span(vec![0, 1, 2, 3], 4), None);
    }

    #[test]
    fn a_bound_is_guessed_at_a_round_number() {
        assert_eq!(step_between(100, 9000), 8193);
        assert_eq!(step_between(28, 32), 32);
        assert_eq!(step_between(0, 4), 1);
        assert_eq!(step_between(39, 40), 40);
    }
}
