//! How long a search may go on. It is counted in runs, so that a hit ends with the same region on
//! any host; the clock only stops a search whose calls are slow.

use std::time::{Duration, Instant};

/// What a run takes from a stage's time, and one that ends its process.
const RUN: Duration = Duration::from_millis(2);
const FATAL_RUN: Duration = Duration::from_millis(100);
/// For a control after the search has used its budget.
const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Budget {
    left: Duration,
    deadline: Instant,
}

impl Budget {
    pub fn new(now: Instant, deadline: Instant) -> Self {
        // In whole seconds, so that the moment at which the search begins changes nothing.
        let seconds = deadline.saturating_duration_since(now).as_secs_f64().ceil();
        Self { left: Duration::from_secs_f64(seconds), deadline }
    }

    pub fn charge(&mut self, ends_process: bool) {
        self.left = self.left.saturating_sub(if ends_process { FATAL_RUN } else { RUN });
    }

    pub fn is_spent(&self, now: Instant) -> bool {
        self.left.is_zero() || now >= self.deadline
    }

    pub fn extend(&mut self, now: Instant) {
        (self.left, self.deadline) = (self.left.max(GRACE), self.deadline.max(now + GRACE));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_spend_it_though_no_time_passes() {
        let now = Instant::now();
        for (ends_process, runs) in [(false, 7500), (true, 150)] {
            let mut budget = Budget::new(now, now + Duration::from_millis(14_990));
            (1..runs).for_each(|_| budget.charge(ends_process));
            assert!(!budget.is_spent(now) && budget.is_spent(now + Duration::from_secs(15)));
            budget.charge(ends_process);
            assert!(budget.is_spent(now));
            budget.extend(now);
            assert!(!budget.is_spent(now));
        }
    }
}
