//! The values that a named size can take.

use npufuzz_contract::Limits;

/// Divisors are looked for up to this, and beyond it as their cofactors.
const MAX_TRIAL_DIVISOR: i64 = 4096;

/// What a size keeps to.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Keep {
    /// Its value, even one that breaks a rule.
    Value,
    Rules,
    /// The rules and its usual range.
    Usual,
}

/// The usual range, as far as the rules leave one. No length in it is 0 unless it must be.
pub(crate) fn range(limits: &Limits) -> [i64; 2] {
    let low = limits.usual[0].max(1).max(limits.min).min(limits.max);
    [low, limits.usual[1].min(limits.max).max(low)]
}

/// `wanted` itself if the limits allow nothing.
pub(crate) fn nearest(limits: &Limits, wanted: i64, keep: Keep) -> i64 {
    let within = match keep {
        Keep::Value => return wanted,
        Keep::Rules => None,
        Keep::Usual => nearest_within(limits, wanted, range(limits)),
    };
    within.or_else(|| nearest_within(limits, wanted, [limits.min, limits.max])).unwrap_or(wanted)
}

fn nearest_within(limits: &Limits, wanted: i64, [low, high]: [i64; 2]) -> Option<i64> {
    let fits = |value: &i64| (low..=high).contains(value) && limits.allows(*value);
    if fits(&wanted) {
        return Some(wanted);
    }
    let candidates = match (&limits.one_of, limits.divides) {
        (Some(listed), _) => listed.clone(),
        (None, 0) => {
            let (inside, unit) = (wanted.min(high).max(low), limits.multiple_of);
            let below = inside.saturating_sub(inside.rem_euclid(unit));
            vec![below, below.saturating_add(unit)]
        }
        (None, whole) => {
            let small = (1..=whole.isqrt().min(MAX_TRIAL_DIVISOR)).filter(|part| whole % part == 0);
            small.flat_map(|part| [part, whole / part]).collect()
        }
    };
    candidates.into_iter().filter(fits).min_by_key(|value| value.abs_diff(wanted))
}
