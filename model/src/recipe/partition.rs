//! A total cut into parts by halving, so that one part is found without the others.

use super::PartitionForm;
use crate::contents::random_word;

/// A run of so few parts may be cut anywhere. A longer one is cut near its middle, or most of the
/// parts would get nothing.
const FEW_PARTS: u64 = 4;

pub(crate) struct Partition {
    pub(super) total: u64,
    pub(super) form: PartitionForm,
    pub(super) parts: u64,
    pub(super) least: u64,
    pub(super) most: u64,
    pub(super) empty: u8,
    pub(super) even: bool,
    pub(super) seed: u64,
}

/// Neighbouring parts, and their share of the total.
#[derive(Clone, Copy)]
struct Run {
    first: u64,
    parts: u64,
    start: u64,
    size: u64,
}

impl Partition {
    pub(super) fn at(&self, index: u64) -> u64 {
        let part = match self.form {
            PartitionForm::Offsets if index == 0 => return 0,
            PartitionForm::Offsets => index - 1,
            _ => index,
        };
        let mut run = self.whole();
        while run.parts > 1 {
            let [left, right] = self.halve(run);
            run = if part < right.first { left } else { right };
        }
        self.element_of(run)
    }

    /// All elements, with one halving for each where [`Self::at`] takes many.
    pub(crate) fn in_order(self) -> impl Iterator<Item = u64> {
        let zero = (self.form == PartitionForm::Offsets).then_some(0);
        let mut waiting = Vec::from_iter(Some(self.whole()).filter(|run| run.parts > 0));
        zero.into_iter().chain(std::iter::from_fn(move || {
            let mut run = waiting.pop()?;
            while run.parts > 1 {
                let [left, right] = self.halve(run);
                waiting.push(right);
                run = left;
            }
            Some(self.element_of(run))
        }))
    }

    fn element_of(&self, part: Run) -> u64 {
        if self.form == PartitionForm::Counts { part.size } else { part.start + part.size }
    }

    pub(super) fn extremes(&self) -> [u64; 2] {
        match self.form {
            PartitionForm::Counts => self.extreme_parts(self.whole()),
            _ => [self.at(0), if self.parts == 0 { 0 } else { self.total }],
        }
    }

    fn extreme_parts(&self, run: Run) -> [u64; 2] {
        if run.parts == 1 || run.size == 0 {
            return [run.size; 2];
        }
        let [left, right] = self.halve(run).map(|half| self.extreme_parts(half));
        [left[0].min(right[0]), left[1].max(right[1])]
    }

    fn whole(&self) -> Run {
        Run { first: 0, parts: self.parts, start: 0, size: self.total }
    }

    fn halve(&self, run: Run) -> [Run; 2] {
        let (left, right) = (run.parts / 2, run.parts - run.parts / 2);
        let middle = run.first + left;
        let is_empty = |part| random_word(!self.seed, part) % 100 < self.empty.into();
        let fair = (u128::from(run.size) * u128::from(left) / u128::from(run.parts)) as u64;
        let word = random_word(self.seed, middle);
        let wanted = if left == 1 && is_empty(run.first) {
            0
        } else if right == 1 && is_empty(middle) {
            run.size
        } else if self.even {
            fair
        } else if run.parts <= FEW_PARTS {
            word % (run.size + 1)
        } else {
            fair - fair / 2 + word % (fair + 1)
        };
        let lowest =
            (left * self.least).max(run.size.saturating_sub(right.saturating_mul(self.most)));
        let highest = left.saturating_mul(self.most).min(run.size - right * self.least);
        let size = wanted.clamp(lowest, highest);
        [
            Run { parts: left, size, ..run },
            Run { first: middle, parts: right, start: run.start + size, size: run.size - size },
        ]
    }
}
