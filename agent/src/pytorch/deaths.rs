//! Which operators keep ending the worker, by a crash or by outlasting its limit.

use std::collections::HashMap;
use std::time::{Duration, Instant};

/// A restart takes seconds, so after this many an operator goes without its reference for a while.
const MAX_DEATHS: u32 = 3;
/// A busy hour of the host must not cost a campaign of weeks its reference.
const REST: Duration = Duration::from_secs(600);

/// By operator: how many came in a row, and the last one. A death soon after a rest starts another.
#[derive(Default)]
pub(super) struct Deaths(HashMap<String, (u32, Instant)>);

impl Deaths {
    pub fn note(&mut self, operator: &str, now: Instant) {
        let (count, last) = self.0.entry(operator.to_owned()).or_insert((0, now));
        (*count, *last) = (if now < *last + REST * 2 { *count + 1 } else { 1 }, now);
        if *count == MAX_DEATHS {
            let minutes = REST.as_secs() / 60;
            tracing::warn!(
                "the reference of {operator} keeps ending PyTorch, and is off for {minutes} minutes"
            );
        }
    }

    pub fn is_resting(&self, operator: &str, now: Instant) -> bool {
        self.0.get(operator).is_some_and(|&(count, last)| count >= MAX_DEATHS && now < last + REST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_rests_after_deaths_in_a_row_and_comes_back() {
        let (mut deaths, start) = (Deaths::default(), Instant::now());
        for day in 0..5 {
            let now = start + Duration::from_hours(24) * day;
            deaths.note("aclnnRare", now);
            assert!(!deaths.is_resting("aclnnRare", now));
            (0..MAX_DEATHS).for_each(|_| deaths.note("aclnnOften", now));
            assert!(deaths.is_resting("aclnnOften", now + REST / 2));
            assert!(!deaths.is_resting("aclnnOften", now + REST));
            deaths.note("aclnnOften", now + REST);
            assert!(deaths.is_resting("aclnnOften", now + REST));
        }
    }
}
