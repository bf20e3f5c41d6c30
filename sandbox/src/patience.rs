//! Spinning briefly before a sleep. Waking a sleeper takes tens of microseconds, and an oracle's
//! calls follow one another, so the device would idle for two of those at each.

use std::time::{Duration, Instant};

/// On a host that is short of cores spinning never pays, and one wait in so many tries it.
const MAX_BACK_OFF: u32 = 64;

#[derive(Default)]
pub(crate) struct Patience {
    back_off: u32,
    waits_to_skip: u32,
}

impl Patience {
    /// Whether `is_ready` came true within `limit`. If not, the caller goes to sleep.
    pub fn spin(&mut self, limit: Duration, is_ready: impl Fn() -> bool) -> bool {
        if is_ready() {
            return true;
        }
        if self.waits_to_skip > 0 {
            self.waits_to_skip -= 1;
            return false;
        }
        let started = Instant::now();
        while started.elapsed() < limit {
            if is_ready() {
                self.back_off /= 2;
                return true;
            }
            std::hint::spin_loop();
        }
        self.waits_to_skip = self.back_off / 4;
        self.back_off = (self.back_off * 3 / 2 + 1).min(4 * MAX_BACK_OFF);
        false
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn spinning_in_vain_becomes_rare() {
        let (mut patience, looks) = (Patience::default(), Cell::new(0));
        let mut spins = || {
            looks.set(0);
            let is_ready = || looks.replace(looks.get() + 1) == u32::MAX;
            assert!(!patience.spin(Duration::from_millis(1), is_ready));
            looks.get() > 1
        };
        assert!((1..40).contains(&(0..1000).filter(|_| spins()).count()));
        assert!(patience.spin(Duration::ZERO, || true));
    }
}
