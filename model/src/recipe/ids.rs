//! Ids that differ within a group of elements, each computed without the others.

use crate::PATTERN_LENGTH;
use crate::contents::random_word;

pub(crate) struct Ids {
    pub(super) low: i64,
    /// How many ids there are.
    pub(super) span: u64,
    /// Elements of one group.
    pub(super) group: u64,
    pub(super) count: u64,
    pub(super) seed: u64,
}

impl Ids {
    pub(super) fn at(&self, index: u64) -> i64 {
        let (number, position) = (index / self.group, index % self.group);
        let key = random_word(self.seed, number % PATTERN_LENGTH as u64);
        let id = if number == 0 && (2..self.span).contains(&self.group) {
            // The first group has both bounds, where kernels go wrong.
            match shuffled(position, self.group, key) {
                0 => 0,
                1 => self.span - 1,
                other => 1 + shuffled(other - 2, self.span - 2, !key),
            }
        } else {
            shuffled(position % self.span, self.span, key)
        };
        self.low.wrapping_add_unsigned(id)
    }

    pub(super) fn extremes(&self) -> [i64; 2] {
        if self.group > 1 {
            return [self.low, self.low.wrapping_add_unsigned(self.span - 1)];
        }
        let ids = (0..self.count.min(PATTERN_LENGTH as u64)).map(|index| self.at(index));
        ids.fold([i64::MAX, i64::MIN], |[least, greatest], id| [least.min(id), greatest.max(id)])
    }
}

/// A permutation of `0..count`: one of the next power of two, repeated until it lands inside.
fn shuffled(mut position: u64, count: u64, key: u64) -> u64 {
    let bits = (u64::BITS - (count - 1).leading_zeros()).max(4);
    loop {
        for round in 0..3 {
            let word = random_word(key, round);
            position = position.wrapping_mul(word | 1).wrapping_add(word >> 32)
                & (u64::MAX >> (64 - bits));
            position ^= position >> (bits / 2);
        }
        if position < count {
            return position;
        }
    }
}
