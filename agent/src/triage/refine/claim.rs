//! One condition of a region, in a form that can be widened.

use std::ops::RangeInclusive;

use fixedbitset::FixedBitSet;
use npufuzz_model::{Condition, Pattern};

use super::evidence::Evidence;
use super::traits::Trait;
use crate::triage::law::{Law, describe_residues};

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
}

/// The number that has the value's residue, from `start` on.
pub(super) fn unwrapped(value: i64, start: i64, period: i64) -> i64 {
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

pub(super) fn distinct<T: Ord>(mut all: Vec<T>) -> Vec<T> {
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
}
