//! The device's own time-out for kernels, and how long the host must wait to see it.

use std::time::Duration;

/// A device counts its limit in such steps, unless its firmware is set to others.
const USUAL_STEP: Duration = Duration::from_nanos(1 << 32);
/// What 254 steps, the most, can hold.
const LONGEST_SECONDS: u64 = 1090;
/// The AI CPU looks for overdue kernels about once a second.
const LEAST_MARGIN: Duration = Duration::from_millis(1500);

/// The runtime's two ways to set the limit. The one in seconds does not say what it made of it.
#[derive(Clone, Copy)]
pub(super) struct Setters {
    pub microseconds: Option<unsafe extern "C" fn(u64, *mut u64) -> i32>,
    pub seconds: Option<unsafe extern "C" fn(u32) -> i32>,
}

#[derive(Default)]
pub(super) struct KernelLimit {
    asked_seconds: u64,
    /// None if the runtime takes no limit.
    in_effect: Option<Duration>,
}

impl KernelLimit {
    /// Left alone, a stuck kernel holds the device for 18 minutes. The limit is only set again
    /// when it is too low or more than twice too high, since that is a message to the device.
    /// Returns whether it was.
    pub fn set(&mut self, limit: Duration, setters: Setters) -> bool {
        // The AI CPU drops a fraction of a second, and keeps its 28 s if nothing is left.
        let seconds = (limit.as_secs_f64().ceil() as u64).clamp(1, LONGEST_SECONDS);
        if (self.asked_seconds.div_ceil(2)..=self.asked_seconds).contains(&seconds) {
            return false;
        }
        let steps = Duration::from_secs(seconds).div_duration_f64(USUAL_STEP).ceil();
        let (usual, mut reported) = (USUAL_STEP * steps as u32, 0);
        // SAFETY: the arguments are plain numbers and a pointer to a live `u64`.
        let is_set = unsafe {
            setters.microseconds.is_some_and(|set| set(seconds * 1_000_000, &mut reported) == 0)
                || setters.seconds.is_some_and(|set| set(seconds as u32) == 0)
        };
        let is_reported = (1..u64::MAX).contains(&reported);
        let in_effect = if is_reported { Duration::from_micros(reported) } else { usual };
        *self = Self { asked_seconds: seconds, in_effect: is_set.then_some(in_effect) };
        true
    }

    /// Long enough for the device to stop a kernel and name it. None if it never would.
    pub fn wait(&self, timeout: Duration) -> Option<Duration> {
        let limit = self.in_effect?.max(timeout);
        Some(limit.saturating_add((limit / 8).max(LEAST_MARGIN)))
    }

    /// The limit in effect, if a firmware with short steps cannot give a kernel so much time.
    pub fn short_of(&self, timeout: Duration) -> Option<Duration> {
        self.in_effect.filter(|&limit| limit < timeout.min(Duration::from_secs(LONGEST_SECONDS)))
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    thread_local!(static ASKED: Cell<u64> = const { Cell::new(0) });

    extern "C" fn in_seconds(seconds: u32) -> i32 {
        ASKED.set(u64::from(seconds) * 1_000_000);
        0
    }

    extern "C" fn unsupported(microseconds: u64, _: *mut u64) -> i32 {
        ASKED.set(microseconds);
        207_000
    }

    #[test]
    fn the_ai_cpu_gets_whole_seconds_and_the_wait_outlasts_an_unreported_rounding() {
        for (millis, asked, rounded) in [(200, 1, 4.295), (4500, 5, 8.59), (5000, 5, 8.59)] {
            let (timeout, mut limit) = (Duration::from_millis(millis), KernelLimit::default());
            limit.set(timeout, Setters { microseconds: None, seconds: Some(in_seconds) });
            assert_eq!(ASKED.get(), asked * 1_000_000);
            assert!(limit.wait(timeout).unwrap().as_secs_f64() > rounded + 1.0);

            let mut refused = KernelLimit::default();
            refused.set(timeout, Setters { microseconds: Some(unsupported), seconds: None });
            assert_eq!((ASKED.get(), refused.wait(timeout)), (asked * 1_000_000, None));
        }
    }
}
