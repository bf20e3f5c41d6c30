//! The law by which a hit depends on one whole number: bounds, and residues of a period.

use std::collections::{BTreeMap, BTreeSet};

use super::Stop;

/// Every residue of a period up to this is tried.
const LONGEST_SCANNED_PERIOD: i64 = 64;
const LONGEST_ALIGNMENT: i64 = 512;
const LONGEST_PERIOD: i64 = 1 << 20;
const MAX_PERIOD_TRIES: usize = 160;
/// Values are tried at the next multiples of these, since kernels change their ways there.
const STRIDES: [i64; 5] = [8, 256, 4096, 1 << 16, 1 << 24];

/// Where a hit shows. With no field set, it shows everywhere.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Law {
    pub from: Option<i64>,
    pub to: Option<i64>,
    pub cycle: Option<Cycle>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Cycle {
    pub period: i64,
    /// Ascending; at least one.
    pub residues: Vec<i64>,
}

/// Whether the hit shows at a value, if that can be told.
pub(super) type Ask<'a> = &'a mut dyn FnMut(i64) -> Result<Option<bool>, Stop>;

pub(super) struct Search<'a> {
    ask: Ask<'a>,
    /// No smaller value is tried.
    floor: i64,
    pub points: BTreeMap<i64, Option<bool>>,
}

impl<'a> Search<'a> {
    pub fn new(floor: i64, ask: Ask<'a>) -> Self {
        Self { ask, floor, points: BTreeMap::new() }
    }

    /// The law around `start`, where the hit shows. It may also show at the values of `hints`.
    pub fn law(&mut self, start: i64, hints: &[i64]) -> Result<Law, Stop> {
        self.points.insert(start, Some(true));
        let below =
            STRIDES.iter().map(|stride| start.saturating_sub(1).div_euclid(*stride) * stride);
        let mut below: Vec<_> =
            below.chain([start.saturating_sub(1), start / 2, 1, 0, -1]).collect();
        below.retain(|value| (self.floor..start).contains(value));
        let from = self.edge(start, below)?;

        let next_multiple = |stride: &i64| (start.div_euclid(*stride) + 1).checked_mul(*stride);
        let strides = STRIDES.iter().filter(|stride| **stride / 4096 <= start.max(1));
        let mut above: Vec<_> = strides.filter_map(next_multiple).collect();
        // A bound just past a tile may be that of every tail.
        above.extend(from.and_then(|from| (from - 1).checked_mul(2)));
        above.extend(start.checked_add(1));
        above.retain(|value| *value > start);
        let to = self.edge(start, above)?;

        if let Some(to) = to.filter(|to| start > 0 && *to < i64::MAX / 8) {
            let first = from.unwrap_or(1).max(1);
            if let Some(cycle) = self.cycle(first, to, hints)? {
                let from = self.onset(&cycle, first)?;
                return Ok(Law { from, to: None, cycle: Some(cycle) });
            }
            // The run may end at a mere gap, as where two wrong sums happen to agree.
            if first > 1 && to > first && self.shows(to + (to - first) / 3 + 2)? == Some(true) {
                return Ok(Law { from, to: None, cycle: None });
            }
        }
        Ok(Law { from, to, cycle: None })
    }

    fn shows(&mut self, value: i64) -> Result<Option<bool>, Stop> {
        if let Some(known) = self.points.get(&value) {
            return Ok(*known);
        }
        let answer = (self.ask)(value)?;
        self.points.insert(value, answer);
        Ok(answer)
    }

    /// The last value that shows on the way from `start` through `steps`, if one of them does not.
    fn edge(&mut self, start: i64, mut steps: Vec<i64>) -> Result<Option<i64>, Stop> {
        steps.sort_by_key(|step| step.abs_diff(start));
        let mut showing = start;
        for step in steps {
            match self.shows(step)? {
                Some(true) => showing = step,
                Some(false) => return self.nearest_edge(start, showing, step).map(Some),
                None => {}
            }
        }
        Ok(None)
    }

    /// There may be several edges between the two, as at each multiple of an alignment.
    fn nearest_edge(&mut self, start: i64, mut showing: i64, absent: i64) -> Result<i64, Stop> {
        for shift in 1..=LONGEST_ALIGNMENT.ilog2() {
            let multiple = match start < absent {
                true => (start >> shift << shift).saturating_add(1 << shift),
                false => (start - 1) >> shift << shift,
            };
            if showing.min(absent) < multiple && multiple < showing.max(absent) {
                match self.shows(multiple)? {
                    Some(true) => showing = multiple,
                    _ => return self.bisect(showing, multiple),
                }
            }
        }
        self.bisect(showing, absent)
    }

    /// Limits are round numbers, so the roundest value between the two is tried each time; and
    /// first the neighbour of the end that is round already.
    fn bisect(&mut self, mut showing: i64, mut absent: i64) -> Result<i64, Stop> {
        let towards = (absent.saturating_sub(showing)).signum();
        let mut guesses = vec![showing + towards, absent - towards];
        while showing.abs_diff(absent) > 1 {
            let (low, high) = (showing.min(absent), showing.max(absent));
            let guess = guesses.pop().filter(|guess| low < *guess && *guess < high);
            let value = guess.filter(|_| high.abs_diff(low) > 64).unwrap_or(roundest(low, high));
            let shows = self.shows(value)? == Some(true);
            *(if shows { &mut showing } else { &mut absent }) = value;
            if value % 1024 == 0 {
                guesses = vec![if shows { value + towards } else { value - towards }];
            }
        }
        Ok(showing)
    }

    /// The shortest period with which the run from `first` to `last` comes again.
    fn cycle(&mut self, first: i64, last: i64, hints: &[i64]) -> Result<Option<Cycle>, Stop> {
        for period in periods(first, last, hints) {
            if self.shows(last + period)? == Some(true)
                && self.shows(last + 1 + period)? == Some(false)
                && self.shows(last + 2 * period)? != Some(false)
                && self.shows(first + 3 * period)? != Some(false)
                && self.shows(last + 1 + 2 * period)? != Some(true)
            {
                let residues = self.residues(first, last, period)?;
                let gap = period - residues.len() as i64;
                if period <= LONGEST_SCANNED_PERIOD || self.is_clear(last + 1, gap)? {
                    return Ok(Some(Cycle { period, residues }));
                }
            }
        }
        Ok(None)
    }

    /// Chance gaps in one long run can line up like the ends of a period.
    fn is_clear(&mut self, start: i64, length: i64) -> Result<bool, Stop> {
        Ok(self.shows(start + length / 3)? != Some(true)
            && self.shows(start + length * 2 / 3)? != Some(true))
    }

    /// From the period after `last`, since a bound may have cut the first run short.
    fn residues(&mut self, first: i64, last: i64, period: i64) -> Result<Vec<i64>, Stop> {
        let mut showing = Vec::from_iter(first + period..=last + period);
        if period <= LONGEST_SCANNED_PERIOD {
            for value in last + 1..first + period {
                showing.extend((self.shows(value)? == Some(true)).then_some(value));
            }
        } else if self.shows(first + period - 1)? == Some(true) {
            showing.extend(self.bisect(first + period - 1, last + 1)?..first + period);
        }
        Ok(BTreeSet::from_iter(showing.iter().map(|value| value % period)).into_iter().collect())
    }

    /// The least value of the cycle that shows, unless that is the least of all.
    fn onset(&mut self, cycle: &Cycle, showing: i64) -> Result<Option<i64>, Stop> {
        let count = cycle.residues.len() as i64;
        let value = |at: i64| at / count * cycle.period + cycle.residues[(at % count) as usize];
        let within = cycle.residues.partition_point(|residue| *residue < showing % cycle.period);
        let (mut low, mut high) =
            (i64::from(value(0) == 0), showing / cycle.period * count + within as i64);
        if low >= high || self.shows(value(low))? == Some(true) {
            return Ok(None);
        }
        while high - low > 1 {
            let middle = low.midpoint(high);
            *(if self.shows(value(middle))? == Some(true) { &mut high } else { &mut low }) = middle;
        }
        Ok(Some(value(high)))
    }
}

/// Of the values strictly between two, the one that the highest power of two divides.
pub(super) fn roundest(low: i64, high: i64) -> i64 {
    let multiples = (0..63).rev().map(|shift| (high - 1) >> shift << shift);
    multiples.into_iter().find(|value| *value > low).unwrap_or(high - 1)
}

/// A run of failing lengths mostly begins or ends at a multiple of its period.
fn periods(first: i64, last: i64, hints: &[i64]) -> Vec<i64> {
    let mut periods = BTreeSet::from_iter((1..=8).map(|shift| 1 << shift));
    periods.extend([first - 1, first, last, last + 1].into_iter().flat_map(divisors));
    let hinted = hints.iter().filter(|hint| **hint > last).flat_map(|hint| {
        let distances = (first..=last).take(64).map(move |value| hint - value);
        distances.filter(|distance| distance % 8 == 0).flat_map(divisors)
    });
    let hinted = BTreeSet::from_iter(hinted.filter(|period| period % 8 == 0));
    let longer = |period: &i64| (last - first + 2..=LONGEST_PERIOD).contains(period);
    periods.union(&hinted).copied().filter(longer).take(MAX_PERIOD_TRIES).collect()
}

fn divisors(number: i64) -> Vec<i64> {
    let small = (1..=number.clamp(0, LONGEST_PERIOD * 64).isqrt()).filter(|d| number % d == 0);
    small.flat_map(|divisor| [divisor, number / divisor]).collect()
}

impl Law {
    pub fn holds_everywhere(&self) -> bool {
        *self == Self::default()
    }

    /// For a law that was found over multiples of `unit`, counted in those.
    pub fn in_steps_of(self, unit: i64) -> Self {
        let scale = |value: i64| value.saturating_mul(unit);
        let cycle = self.cycle.map(|Cycle { period, residues }| Cycle {
            period: scale(period),
            residues: residues.into_iter().map(scale).collect(),
        });
        Self { from: self.from.map(scale), to: self.to.map(scale), cycle }
    }

    /// The least value that shows, where the law has one.
    pub fn least(&self) -> Option<i64> {
        let cycle = self.cycle.as_ref();
        self.from.or(cycle.map(|c| c.residues.iter().copied().find(|r| *r > 0).unwrap_or(c.period)))
    }

    /// As an expression over `term`.
    pub fn describe(&self, term: &str) -> String {
        let mut parts = Vec::from_iter(self.cycle.as_ref().map(|cycle| cycle.describe(term)));
        match (self.from, self.to) {
            (Some(from), Some(to)) if from == to => parts.push(format!("{term} == {from}")),
            (from, to) => {
                parts.extend(from.map(|from| match from.rem_euclid(8) {
                    1 => format!("{term} > {}", from - 1),
                    _ => format!("{term} >= {from}"),
                }));
                parts.extend(to.map(|to| match to.rem_euclid(8) {
                    7 => format!("{term} < {}", to + 1),
                    _ => format!("{term} <= {to}"),
                }));
            }
        }
        parts.join(" && ")
    }
}

impl Cycle {
    fn describe(&self, term: &str) -> String {
        let runs = self.residues.chunk_by(|left, right| left + 1 == *right);
        let runs = Vec::from_iter(runs.map(|run| (run[0], run[run.len() - 1])));
        describe_residues(term, self.period, &runs)
    }
}

/// Each run of residues is its first and its last, and they ascend.
pub(super) fn describe_residues(term: &str, period: i64, runs: &[(i64, i64)]) -> String {
    let (rest, top) = (remainder(term, period), period - 1);
    match *runs {
        [(first, last)] if first == last => format!("{rest} == {first}"),
        [(1, last)] if last == top => format!("{rest} != 0"),
        [(first, last)] if last == top => format!("{rest} >= {first}"),
        [(0, last)] => format!("{rest} <= {last}"),
        [(first, last)] => format!("{rest} >= {first} && {rest} <= {last}"),
        [(0, last), (first, end)] if end == top => {
            format!("({rest} >= {first} || {rest} <= {last})")
        }
        _ => {
            let residues = runs.iter().flat_map(|&(first, last)| first..=last);
            format!("{rest} in {:?}", Vec::from_iter(residues))
        }
    }
}

pub(super) fn remainder(term: &str, period: i64) -> String {
    let is_compound = term.contains(' ') && !term.ends_with(')');
    if is_compound { format!("({term}) % {period}") } else { format!("{term} % {period}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The law found from `start`, and the values that showed: each costs a restart.
    fn search(start: i64, hints: &[i64], shows: impl Fn(i64) -> bool) -> (String, usize) {
        let mut ask = |value| Ok((value < 1 << 26).then(|| shows(value)));
        let mut search = Search::new(1, &mut ask);
        let Ok(law) = search.law(start, hints) else { panic!("nothing stops the search") };
        (law.describe("n"), search.points.values().filter(|shown| **shown == Some(true)).count())
    }

    #[test]
    fn laws_are_found_from_any_failing_value() {
        type Shows = fn(i64) -> bool;
        let laws: [(&str, Shows); 12] = [
            ("", |_| true),
            ("n > 8192", |n| n > 8192),
            ("n >= 12347", |n| n >= 12_347),
            ("n < 64", |n| n < 64),
            ("n >= 100 && n <= 300", |n| (100..=300).contains(&n)),
            ("n % 2752 >= 2745", |n| n % 2752 >= 2745),
            ("n % 12288 == 0", |n| n % 12_288 == 0),
            ("n % 3001 == 1 && n >= 3002", |n| n > 3001 && n % 3001 == 1),
            ("n % 8 != 0", |n| n % 8 != 0),
            ("n % 16 != 0 && n > 4096", |n| n > 4096 && n % 16 != 0),
            ("n % 2 == 1", |n| n % 2 == 1),
            ("n % 64 >= 33", |n| n % 64 > 32),
        ];
        for (expected, shows) in laws {
            let failing = (1..40_000).filter(|n| shows(*n)).collect::<Vec<_>>();
            for &start in failing.iter().step_by(failing.len() / 23 + 1) {
                assert_eq!(search(start, &[], shows).0, expected, "from {start}");
            }
        }
    }

    #[test]
    fn every_tail_of_a_tile_is_a_period_and_no_mere_bound() {
        let law = search(2753, &[], |n| n > 2752 && n % 2752 != 0).0;
        assert_eq!(law, "n % 2752 != 0 && n > 2752");
    }

    #[test]
    fn another_hit_gives_the_period_of_a_run_that_starts_at_one() {
        let shows = |n| (1..8).contains(&(n % 2752));
        assert_eq!(search(1, &[], shows).0, "n < 8");
        assert_eq!(search(1, &[5507], shows).0, "n % 2752 >= 1 && n % 2752 <= 7");
    }

    #[test]
    fn a_gap_is_no_upper_bound_and_no_period() {
        assert_eq!(search(2049, &[], |n| n > 2048 && !(4089..4097).contains(&n)).0, "n > 2048");
        let gaps = [4089..4097, 8177..8178];
        let shows = |n| n > 2048 && !gaps.iter().any(|gap| gap.contains(&n));
        assert_eq!(search(2049, &[], shows).0, "n > 2048");
    }

    #[test]
    fn a_round_bound_costs_few_faults() {
        assert!(search(11_000, &[], |n| n > 8192).1 <= 12);
        assert!(search(1, &[], |_| true).1 <= 5);
    }
}
