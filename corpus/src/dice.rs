//! Choices, read with `arbitrary` from a seeded byte stream.

use std::hash::{Hash, Hasher};

use arbitrary::{Arbitrary, Unstructured};
use npufuzz_model::pattern_fraction;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const BUFFER_BYTES: usize = 128;

pub(crate) struct Dice {
    source: Option<Xoshiro256PlusPlus>,
    bytes: [u8; BUFFER_BYTES],
    used: usize,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self { source: Some(Xoshiro256PlusPlus::seed_from_u64(seed)), ..Self::plain() }
    }

    /// A stream of zeros: always the first choice, and no chance ever comes up.
    pub fn plain() -> Self {
        Self { source: None, bytes: [0; BUFFER_BYTES], used: BUFFER_BYTES }
    }

    /// In [0, 1).
    pub fn fraction(&mut self) -> f64 {
        f64::from(self.next::<u32>()) / (1u64 << 32) as f64
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.fraction() >= 1.0 - probability
    }

    /// 0 if `count` is.
    pub fn below(&mut self, count: usize) -> usize {
        (self.fraction() * count as f64) as usize
    }

    /// Both ends included; `low` if they cross.
    pub fn between(&mut self, low: i64, high: i64) -> i64 {
        let (word, count) = (self.next::<u64>(), high.max(low).abs_diff(low).checked_add(1));
        low.wrapping_add_unsigned(count.map_or(word, |count| word % count))
    }

    /// For `low` of 1 or more.
    pub fn log_between(&mut self, low: i64, high: i64) -> i64 {
        let ratio = (high.max(low) as f64 + 1.0) / low as f64;
        ((low as f64 * ratio.powf(self.fraction())) as i64).clamp(low, high.max(low))
    }

    pub fn pick<'a, T>(&mut self, choices: &'a [T]) -> Option<&'a T> {
        choices.get(self.below(choices.len()))
    }

    pub fn one_of<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.below(N)]
    }

    pub fn among<T>(&mut self, mut choices: impl Iterator<Item = T> + Clone) -> Option<T> {
        let count = choices.clone().count();
        choices.nth(self.below(count))
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for at in 0..items.len() {
            items.swap(at, at + self.below(items.len() - at));
        }
    }

    fn next<T: for<'a> Arbitrary<'a> + Default>(&mut self) -> T {
        if self.used + size_of::<T>() > BUFFER_BYTES {
            if let Some(source) = &mut self.source {
                source.fill_bytes(&mut self.bytes);
            }
            self.used = 0;
        }
        let mut stream = Unstructured::new(&self.bytes[self.used..]);
        self.used += size_of::<T>();
        stream.arbitrary().unwrap_or_default()
    }
}

/// A quick hash that is the same in every process.
pub(crate) fn key(value: impl Hash) -> u64 {
    let mut hasher = Mixer(0);
    value.hash(&mut hasher);
    hasher.finish()
}

struct Mixer(u64);

impl Hasher for Mixer {
    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(8) {
            self.write_u64(chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)));
        }
    }

    fn write_u64(&mut self, word: u64) {
        self.0 = pattern_fraction(self.0, word).to_bits();
    }

    fn write_usize(&mut self, word: usize) {
        self.write_u64(word as u64);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
