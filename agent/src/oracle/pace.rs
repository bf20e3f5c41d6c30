//! How long an operator takes, by size, and the time limits that follow.

use std::collections::BTreeMap;
use std::time::Duration;

use npufuzz_model::Case;

/// A hang outlasts the expected time by this factor.
pub(super) const MARGIN: u32 = 10;
/// No limit grows past this many base limits.
pub(super) const MAX_GROWTH: u32 = 12;
/// Below this size a call's time is overhead, and does not scale.
pub(super) const SMALL_BYTES: u64 = 4 << 10;
/// The early cut-off is at least the base limit divided by this.
const CUT_OFF_DIVISOR: u32 = 25;

#[derive(Default)]
pub(crate) struct Pace {
    /// By the logarithm of the size: about the slowest of the recent calls.
    slowest: BTreeMap<u32, Duration>,
}

impl Pace {
    pub fn record(&mut self, case: &Case, elapsed: Duration) {
        let slowest = self.slowest.entry(size_class(case)).or_default();
        // Decays, so that one stall of the host does not stretch every later limit.
        *slowest = elapsed.max(*slowest * 7 / 8);
    }

    pub fn limit(&self, case: &Case, base: Duration) -> Duration {
        self.expected(case).saturating_mul(MARGIN).clamp(base, base.saturating_mul(MAX_GROWTH))
    }

    pub fn cut_off(&self, case: &Case, base: Duration) -> Duration {
        self.expected(case).saturating_mul(MARGIN).max(base / CUT_OFF_DIVISOR)
    }

    /// Scaled up from the nearest measured size that is no larger.
    fn expected(&self, case: &Case) -> Duration {
        let class = size_class(case);
        let nearest = self.slowest.range(..=class).next_back();
        nearest.map_or(Duration::ZERO, |(&measured, elapsed)| {
            elapsed.saturating_mul(1 << (class - measured).min(16))
        })
    }
}

fn size_class(case: &Case) -> u32 {
    case.bytes().unwrap_or(u64::MAX).max(SMALL_BYTES).ilog2()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_bytes(bytes: u64) -> Case {
        let args = format!(r#"{{"x":{{"dtype":"int8","shape":[{bytes}]}}}}"#);
        Case::from_json(&format!(r#"{{"operator":"aclnnX","args":{args}}}"#)).unwrap()
    }

    #[test]
    fn limits_scale_with_smaller_cases_within_bounds() {
        let (mut pace, base) = (Pace::default(), Duration::from_secs(5));
        pace.record(&of_bytes(1 << 20), Duration::from_millis(250));
        assert_eq!(pace.limit(&of_bytes(100), base), base);
        assert_eq!(pace.limit(&of_bytes(1 << 20), base), base);
        assert_eq!(pace.limit(&of_bytes(1 << 23), base), Duration::from_secs(20));
        assert_eq!(pace.limit(&of_bytes(1 << 40), base), base * MAX_GROWTH);
        assert_eq!(pace.cut_off(&of_bytes(100), base), Duration::from_millis(200));
        assert_eq!(pace.cut_off(&of_bytes(1 << 20), base), Duration::from_millis(2500));
    }
}
