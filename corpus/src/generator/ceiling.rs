//! The bytes that the case in the making may take, and how often its drafts have passed them.

use std::cell::Cell;

/// Further attempts of a lane would only pass the ceiling again.
const MAX_MISSES: u32 = 2;

pub(super) struct Ceiling {
    bytes: Cell<u64>,
    misses: Cell<u32>,
}

impl Default for Ceiling {
    fn default() -> Self {
        Self { bytes: u64::MAX.into(), misses: 0.into() }
    }
}

impl Ceiling {
    pub fn set(&self, bytes: u64) {
        self.bytes.set(bytes);
        self.misses.set(0);
    }

    pub fn admits(&self, bytes: u64) -> bool {
        let fits = bytes <= self.bytes.get();
        self.misses.set(self.misses.get() + u32::from(!fits));
        fits
    }

    /// Whether the drafts since this was last true keep coming out too large.
    pub fn is_in_the_way(&self) -> bool {
        let is_in_the_way = self.misses.get() >= MAX_MISSES;
        self.misses.set(if is_in_the_way { 0 } else { self.misses.get() });
        is_in_the_way
    }
}
