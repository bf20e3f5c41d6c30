//! Where an operator's time has gone, and whether a lane can afford a dear case.

use std::collections::HashMap;
use std::time::Duration;

use super::wheel::Lane;

/// The bytes of the smallest class, whose calls are always made. Each next has four times as many.
const SMALL_BYTES: u64 = 8 << 10;
const CLASSES: usize = 8;
/// A call is cheap up to this many seconds, or up to `CHEAP_FACTOR` small calls of its operator.
const CHEAP: f64 = 0.002;
const CHEAP_FACTOR: f64 = 4.0;
/// The costly oracles are taken to make this many calls like the case's own.
const RELATED_CALLS: f64 = 8.0;
/// Shares are of the time so far and these seconds, so that an operator's first cases all run.
const ADVANCE: f64 = 10.0;
/// The sweep's first lengths are its longest and stand for most tiles, and they come only once.
const SWEEP_ADVANCE: f64 = 10.0;

/// What a case is charged to.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Account {
    lane: Lane,
    class: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Expense {
    Call,
    Oracles,
}

#[derive(Default)]
pub(super) struct Ledger {
    spent: HashMap<(Lane, Expense), [Sum; CLASSES]>,
    /// Of all lanes.
    calls: [Sum; CLASSES],
    seconds: f64,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    seconds: f64,
    count: u64,
}

impl Sum {
    fn add(&mut self, seconds: f64) {
        (self.seconds, self.count) = (self.seconds + seconds, self.count + 1);
    }

    fn mean(self) -> Option<f64> {
        (self.count > 0).then(|| self.seconds / self.count as f64)
    }
}

impl Account {
    pub fn new(lane: Lane, bytes: u64) -> Self {
        let class = (0..CLASSES).find(|class| bytes <= SMALL_BYTES << (2 * class));
        Self { lane, class: class.unwrap_or(CLASSES - 1) }
    }
}

impl Ledger {
    pub fn charge(&mut self, Account { lane, class }: Account, expense: Expense, time: Duration) {
        let seconds = time.as_secs_f64();
        self.spent.entry((lane, expense)).or_default()[class].add(seconds);
        if expense == Expense::Call {
            self.calls[class].add(seconds);
        }
        self.seconds += seconds;
    }

    pub fn affords_call(&self, account: Account) -> bool {
        let expected = self.expected(account);
        account.class == 0
            || self.is_cheap(expected)
            || self.has_room(account, Expense::Call, expected)
    }

    /// Shapes of one size differ widely in cost, so this goes by the case's own call.
    pub fn affords_oracles(&self, account: Account, call: Duration) -> bool {
        let call = call.as_secs_f64();
        self.is_cheap(call) || self.has_room(account, Expense::Oracles, call * RELATED_CALLS)
    }

    fn is_cheap(&self, seconds: f64) -> bool {
        seconds <= CHEAP.max(CHEAP_FACTOR * self.calls[0].mean().unwrap_or(0.0))
    }

    /// The lane's own mean for that size, or else one scaled up from the nearest size that has run.
    fn expected(&self, Account { lane, class }: Account) -> f64 {
        let own = self.spent.get(&(lane, Expense::Call)).and_then(|sums| sums[class].mean());
        let scaled =
            |steps: usize| Some(self.calls[class - steps].mean()? * 4f64.powi(steps as i32));
        own.or_else(|| (0..=class).find_map(scaled)).unwrap_or(0.0)
    }

    /// Sizes divide their lane's share evenly, and what one leaves goes to the others. So a size is
    /// charged with no more of another's time than it would have had itself.
    fn has_room(&self, Account { lane, class }: Account, expense: Expense, seconds: f64) -> bool {
        let sums = self.spent.get(&(lane, expense)).copied().unwrap_or_default();
        let level = sums[class].seconds + seconds;
        let taken = seconds + sums.iter().map(|sum| sum.seconds.min(level)).sum::<f64>();
        let is_sweep = (lane, expense) == (Lane::Multiple, Expense::Call);
        let advance = if is_sweep { SWEEP_ADVANCE } else { 0.0 };
        taken <= share(lane, expense) * (self.seconds + ADVANCE) + advance
    }
}

/// Of an operator's time. The shares add up to less than all of it: cheap cases take the rest.
fn share(lane: Lane, expense: Expense) -> f64 {
    let (calls, oracles) = match lane {
        Lane::Multiple => (0.22, 0.06),
        Lane::Grid => (0.10, 0.06),
        Lane::Neighbour => (0.07, 0.05),
        Lane::Landmark => (0.04, 0.02),
        Lane::Twisted => (0.02, 0.02),
        Lane::Control => (0.03, 0.01),
        Lane::Crowd => (0.02, 0.01),
        Lane::Plain | Lane::Values | Lane::Breach | Lane::Parent | Lane::Large => (0.01, 0.01),
    };
    if expense == Expense::Call { calls } else { oracles }
}
