//! What a buffer holds before a kernel writes it, and the other things that vary between launches.

use std::iter;

/// The most that one `fill` takes.
const LONGEST_FILL: usize = 8 << 10;
const POOL_BYTES: usize = 3 * LONGEST_FILL;
/// With these bits a word is NaN as float32, and both halves are as float16 and as bfloat16.
const NAN_BITS: u32 = 0x7fc0_7fc0;

pub struct Garbage {
    state: u64,
    /// Copying from a random place in here is faster than making new numbers.
    pool: Vec<u8>,
}

impl Garbage {
    pub fn new(seed: u64) -> Self {
        let mut garbage = Self { state: seed, pool: Vec::new() };
        let words = iter::repeat_with(|| garbage.number())
            .map(|bits| bits as u32 | if bits >> 61 == 0 { NAN_BITS } else { 0 });
        garbage.pool = words.flat_map(u32::to_ne_bytes).take(POOL_BYTES).collect();
        garbage
    }

    pub fn number(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ self.state >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed ^ mixed >> 29
    }

    pub fn fill(&mut self, bytes: &mut [u8]) {
        let start = (self.number() as usize % (POOL_BYTES - LONGEST_FILL)) & !3;
        bytes.copy_from_slice(&self.pool[start..][..bytes.len()]);
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.number() as usize % (last + 1));
        }
    }
}
