//! Where an operator's time has gone, and whether a lane can afford a dear case.

use std::collections::HashMap;
use std::time::Duration;

use super::draft::Draft;
use super::wheel::Lane;

/// The bytes of the least size, whose calls are always made. Each next has four times as many.
const SMALL_BYTES: u64 = 8 << 10;
const SIZES: usize = 8;
/// Each is sixteen times the last.
const MANY_ROWS: [u64; 4] = [16, 256, 4096, 65_536];
const FORMS: usize = 2 * (MANY_ROWS.len() + 1);
/// A call is cheap up to this many seconds, or up to `CHEAP_FACTOR` small calls of its operator.
const CHEAP: f64 = 0.002;
const CHEAP_FACTOR: f64 = 4.0;
/// The costly oracles are taken to make this many calls like the case's own.
const RELATED_CALLS: f64 = 8.0;
/// Shares are of the time so far and these seconds, so that an operator's first cases all run.
const ADVANCE: f64 = 10.0;
/// The sweep's first lengths are its longest and stand for most tiles, and they come only once.
const SWEEP_ADVANCE: f64 = 10.0;
/// That advance is for many calls, each of at most these seconds.
const SWEEP_CALL: f64 = 0.1;

/// What a case is charged to.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Account {
    pub lane: Lane,
    pub bulk: Bulk,
}

/// Cases that cost about the same. Kernels loop over rows, so size alone does not say.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Bulk {
    size: usize,
    /// Twice the steps of `MANY_ROWS` that it passes, and 1 if an argument names its longest axis.
    form: usize,
}

/// By form, then by size.
type Sums = [[Sum; SIZES]; FORMS];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Expense {
    Call,
    Oracles,
}

#[derive(Default)]
pub(super) struct Ledger {
    spent: HashMap<(Lane, Expense), Sums>,
    /// Of all lanes.
    calls: Sums,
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

impl Draft<'_> {
    pub fn bulk(&self, bytes: u64) -> Bulk {
        let size = (0..SIZES).find(|size| bytes <= SMALL_BYTES << (2 * size)).unwrap_or(SIZES - 1);
        let form = || {
            let lead = self.lead()?;
            let tensor = self.case.tensor(lead)?;
            let rows = tensor.numel()?.checked_div(tensor.shape.last()?.unsigned_abs())?;
            let longest = tensor.shape.iter().copied().max();
            let is_named = self.named_axes(lead).iter().any(|axis| axis.int(&self.case) == longest);
            Some(2 * MANY_ROWS.iter().filter(|&&many| rows > many).count() + usize::from(is_named))
        };
        Bulk { size, form: (size > 0).then(form).flatten().unwrap_or(0) }
    }
}

impl Ledger {
    pub fn charge(&mut self, Account { lane, bulk }: Account, expense: Expense, time: Duration) {
        let seconds = time.as_secs_f64();
        self.spent.entry((lane, expense)).or_default()[bulk.form][bulk.size].add(seconds);
        if expense == Expense::Call {
            self.calls[bulk.form][bulk.size].add(seconds);
        }
        self.seconds += seconds;
    }

    pub fn affords_call(&self, account: Account) -> bool {
        account.bulk.size == 0 || {
            let expected = self.expected(account);
            self.is_cheap(expected) || self.has_room(account, Expense::Call, expected)
        }
    }

    /// By now the case's own call says more than any mean.
    pub fn affords_oracles(&self, account: Account, call: Duration) -> bool {
        let call = call.as_secs_f64();
        self.is_cheap(call) || self.has_room(account, Expense::Oracles, call * RELATED_CALLS)
    }

    fn is_cheap(&self, seconds: f64) -> bool {
        seconds <= CHEAP.max(CHEAP_FACTOR * self.calls[0][0].mean().unwrap_or(0.0))
    }

    /// The lane's own mean, or else one scaled up from the nearest lesser bulk that has run.
    /// What a small call takes is overhead, which does not grow.
    fn expected(&self, Account { lane, bulk: Bulk { size, form } }: Account) -> f64 {
        let own = self.spent.get(&(lane, Expense::Call)).and_then(|sums| sums[form][size].mean());
        let small = self.calls[0][0].mean().unwrap_or(0.0);
        let scaled = || {
            let forms = (form % 2..=form).step_by(2);
            let lesser = forms.flat_map(|form| (0..=size).map(move |size| (form, size)));
            let measured = lesser.filter_map(|(its_form, its_size)| {
                let mean = self.calls[its_form][its_size].mean()?;
                // A step of size is a factor of four, and two steps of form are one of sixteen.
                Some(((size - its_size).max(form - its_form), mean))
            });
            let (steps, mean) = measured.min_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)))?;
            Some(small + (mean - small).max(0.0) * 4f64.powi(steps as i32))
        };
        own.or_else(scaled).unwrap_or(small)
    }

    /// Bulks divide their lane's share evenly, and what one leaves goes to the others. So each is
    /// charged with no more of another's time than it would have had itself.
    fn has_room(&self, Account { lane, bulk }: Account, expense: Expense, seconds: f64) -> bool {
        let taken = self.spent.get(&(lane, expense)).map_or(0.0, |sums| {
            let level = sums[bulk.form][bulk.size].seconds + seconds;
            sums.as_flattened().iter().map(|sum| sum.seconds.min(level)).sum()
        });
        let is_sweep = (lane, expense) == (Lane::Multiple, Expense::Call);
        let advance = if is_sweep && seconds <= SWEEP_CALL { SWEEP_ADVANCE } else { 0.0 };
        taken + seconds <= share(lane, expense) * (self.seconds + ADVANCE) + advance
    }
}

/// Of an operator's time. The shares add up to less than all of it: cheap cases take the rest.
fn share(lane: Lane, expense: Expense) -> f64 {
    let (calls, oracles) = match lane {
        Lane::Multiple => (0.15, 0.05),
        Lane::Grid => (0.08, 0.05),
        Lane::Neighbour => (0.06, 0.04),
        Lane::Landmark => (0.03, 0.02),
        Lane::Twisted => (0.015, 0.015),
        Lane::Control => (0.02, 0.01),
        Lane::Crowd => (0.04, 0.01),
        Lane::Plain | Lane::Values | Lane::Breach | Lane::Parent | Lane::Large => (0.005, 0.005),
    };
    if expense == Expense::Call { calls } else { oracles }
}
