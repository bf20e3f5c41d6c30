//! The operator time-out, which a device counts in coarse steps.

use std::time::Duration;

/// The firmware's usual step: 2^32 ns.
pub const USUAL_STEP: Duration = Duration::from_nanos(1 << 32);
const MAX_STEPS: u128 = 254;
/// What the last step of a hang takes on the host's clock, so that short limits stay short.
const LAST_STEP: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub struct TimeOut {
    /// What the program asked for, but no more than is in effect.
    pub asked: Duration,
    /// When the device stops a kernel.
    pub in_effect: Duration,
    /// How long the simulator lets a kernel hang before it reports the time-out.
    pub hang: Duration,
}

impl TimeOut {
    /// Zero asks for the longest.
    pub fn new(asked: Duration, step: Duration) -> Self {
        let steps = match asked.as_nanos().div_ceil(step.as_nanos()) {
            0 => MAX_STEPS,
            steps => steps.min(MAX_STEPS),
        };
        let in_effect = step * steps as u32;
        let asked = if asked.is_zero() { in_effect } else { asked.min(in_effect) };
        Self { asked, in_effect, hang: asked.min(in_effect - step + LAST_STEP) }
    }
}
