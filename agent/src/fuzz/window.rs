//! How many of a job's calls may be pending at once.

use std::time::Duration;

use npufuzz_model::Observation;

use crate::oracle::Outcome;

const MOST: usize = 64;
const LEAST: usize = 4;
/// Pending calls take about this long, within those bounds: a job must wait for them at its end.
const TIME: Duration = Duration::from_millis(30);
/// Their results are held until they are examined.
const BYTES: u64 = 32 << 20;

/// It opens while the operator runs without ending a process.
pub(super) struct Window {
    calls: usize,
    /// Of recent calls.
    mean_time: Duration,
}

impl Default for Window {
    fn default() -> Self {
        Self { calls: 1, mean_time: Duration::ZERO }
    }
}

impl Window {
    pub fn has_room(&self, calls: usize, bytes: u64) -> bool {
        calls < self.calls && (calls < 2 || bytes < BYTES)
    }

    pub fn note(&mut self, observation: &Observation, outcome: Outcome) {
        self.mean_time = (self.mean_time * 15 + observation.elapsed) / 16;
        let most = (TIME.div_duration_f64(self.mean_time) as usize).clamp(LEAST, MOST);
        self.calls = if outcome.ends_process() { 1 } else { most.min(self.calls + 1) };
    }
}
