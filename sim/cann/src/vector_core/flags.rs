//! Cross-core flags. Each is a counter that goes up once every core of a scope has signalled it.

use std::ops::Range;

/// The flags that a kernel can name. The barrier has one more to itself.
pub const FLAGS: usize = 16;
pub const BARRIER: usize = FLAGS;

pub struct Flags {
    blocks: usize,
    /// By flag and block. A flag gets its entries when it is first signalled.
    counters: [Vec<Counters>; FLAGS + 1],
    /// By flag, how many blocks have a signal to all cores pending.
    arrived: [usize; FLAGS + 1],
}

#[derive(Clone, Default)]
struct Counters {
    pending_for_all: usize,
    pending_for_pair: usize,
    raised: usize,
}

impl Flags {
    pub fn new(blocks: usize) -> Self {
        Self { blocks, counters: Default::default(), arrived: [0; _] }
    }

    pub fn signal_all(&mut self, block: usize, flag: usize) {
        let counters = self.counters(flag, block..block + 1);
        counters[0].pending_for_all += 1;
        self.arrived[flag] += usize::from(counters[0].pending_for_all == 1);
        if self.arrived[flag] == self.blocks {
            for counters in &mut self.counters[flag] {
                counters.pending_for_all -= 1;
                counters.raised += 1;
                self.arrived[flag] -= usize::from(counters.pending_for_all == 0);
            }
        }
    }

    /// A pair is the two vector cores of one AI core.
    pub fn signal_pair(&mut self, block: usize, flag: usize) {
        let pair = self.counters(flag, block & !1..self.blocks.min((block | 1) + 1));
        pair[block % 2].pending_for_pair += 1;
        if pair.len() == 2 && pair.iter().all(|counters| counters.pending_for_pair > 0) {
            for counters in pair {
                counters.pending_for_pair -= 1;
                counters.raised += 1;
            }
        }
    }

    /// Counts the flag down, if it is raised.
    pub fn take(&mut self, block: usize, flag: usize) -> bool {
        let counters = self.counters[flag].get_mut(block).filter(|counters| counters.raised > 0);
        counters.map(|counters| counters.raised -= 1).is_some()
    }

    fn counters(&mut self, flag: usize, blocks: Range<usize>) -> &mut [Counters] {
        self.counters[flag].resize(self.blocks, Counters::default());
        &mut self.counters[flag][blocks]
    }
}
