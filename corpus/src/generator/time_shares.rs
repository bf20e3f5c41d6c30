//! Where an operator's time has gone, and whether a lane can afford a dear case.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::draft::Draft;
use super::wheel::Lane;

/// The bytes of the least size, whose calls are always made. Each next has four times as many.
const SMALL_BYTES: u64 = 8 << 10;
const SIZES: usize = 8;
/// Each is sixteen times the last.
const MANY_ROWS: [u64; 4] = [16, 256, 4096, 65_536];
const FORMS: usize = 2 * (MANY_ROWS.len() + 1);
/// A call is cheap up to this many seconds, or up to `CHEAP_FACTOR` small calls of its operator.
const CHEAP: f64 = 0.001;
const CHEAP_FACTOR: f64 = 2.0;
/// The costly oracles are taken to make this many calls like the case's own.
const RELATED_CALLS: f64 = 8.0;
/// Shares are half their size after these seconds, so that an operator's cheap cases come first.
const RAMP: f64 = 12.0;
/// The first grids reach most tiling keys. They have these seconds, for calls up to `GRID_CALL`.
const GRID_ADVANCE: f64 = 0.25;
const GRID_CALL: f64 = 0.01;
/// The sweep's first lengths are its longest and stand for most tiles, and they come only once.
/// They have from the first to the second of these seconds, for calls up to `SWEEP_CALL`.
const SWEEP_ADVANCE: (f64, f64) = (0.3, 10.0);
/// Of the operator's time, by which that advance grows.
const SWEEP_GROWTH: f64 = 0.1;
const SWEEP_CALL: f64 = 0.04;
/// Variants and the ladder come once too, and have these seconds, for calls up to `VARIANT_CALL`.
const VARIANT_ADVANCE: f64 = 0.8;
const LADDER_ADVANCE: f64 = 0.4;
const VARIANT_CALL: f64 = 0.03;
/// A small call hides its work in its overhead. That is taken to be a quarter, up to these seconds.
const HIDDEN_WORK: f64 = 0.0001;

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
pub(super) struct TimeShares {
    spent: FxHashMap<(Lane, Expense), Sums>,
    /// Of all lanes.
    calls: Sums,
    /// None until time counts.
    seconds: Option<f64>,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    seconds: f64,
    count: u64,
    longest: f64,
}

impl Sum {
    fn add(&mut self, seconds: f64) {
        (self.seconds, self.count) = (self.seconds + seconds, self.count + 1);
        self.longest = self.longest.max(seconds);
    }

    /// Without the longest of several, which may be a stall of the host.
    fn mean(self) -> Option<f64> {
        match self.count {
            0 => None,
            1 => Some(self.seconds),
            count => Some((self.seconds - self.longest) / (count - 1) as f64),
        }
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
            Some(
                2 * MANY_ROWS.iter().filter(|&&many| rows > many).count()
                    + usize::from(is_named && size > 0),
            )
        };
        Bulk { size, form: form().unwrap_or(0) }
    }
}

impl TimeShares {
    pub fn open(&mut self, head_start: Duration) {
        self.seconds.get_or_insert(head_start.as_secs_f64());
    }

    pub fn charge(&mut self, Account { lane, bulk }: Account, expense: Expense, time: Duration) {
        let seconds = time.as_secs_f64();
        self.spent.entry((lane, expense)).or_default()[bulk.form][bulk.size].add(seconds);
        if expense == Expense::Call {
            self.calls[bulk.form][bulk.size].add(seconds);
        }
        *self.seconds.get_or_insert(0.0) += seconds;
    }

    pub fn affords_call(&self, account: Account) -> bool {
        account.bulk.size == 0 || {
            let expected = self.expected(account);
            self.is_cheap(expected) || self.has_room(account, Expense::Call, expected)
        }
    }

    /// A slow call among cheap ones of its bulk is more likely a stall of the host.
    pub fn affords_oracles(&self, account: Account, call: Duration) -> bool {
        let (call, Bulk { size, form }) = (call.as_secs_f64(), account.bulk);
        let usual = self.calls[form][size].mean().unwrap_or(call);
        self.is_cheap(call.min(usual))
            || self.has_room(account, Expense::Oracles, call * RELATED_CALLS)
    }

    fn is_cheap(&self, seconds: f64) -> bool {
        seconds <= CHEAP.max(CHEAP_FACTOR * self.calls[0][0].mean().unwrap_or(0.0))
    }

    /// The lane's own mean, or else one scaled up from the nearest lesser bulk that has run.
    /// What a small call takes is overhead, which does not grow.
    fn expected(&self, Account { lane, bulk: Bulk { size, form } }: Account) -> f64 {
        let own = self.spent.get(&(lane, Expense::Call)).and_then(|sums| sums[form][size].mean());
        let small = self.calls[0][0].mean().unwrap_or(4.0 * HIDDEN_WORK);
        let scaled = || {
            let forms = (form % 2..=form).step_by(2);
            let lesser = forms.flat_map(|form| (0..=size).map(move |size| (form, size)));
            let measured = lesser.filter_map(|(its_form, its_size)| {
                let mean = self.calls[its_form][its_size].mean()?;
                // A step of size is a factor of four, and two steps of form are one of sixteen.
                Some(((size - its_size).max(form - its_form), mean))
            });
            let nearest = measured.min_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
            let (steps, mean) = nearest.unwrap_or((size.max(form), small));
            let work = (mean - small).max((small / 4.0).min(HIDDEN_WORK));
            small + work * 4f64.powi(steps as i32)
        };
        own.unwrap_or_else(scaled)
    }

    /// Bulks divide their lane's share evenly, and what one leaves goes to the others. So each is
    /// charged with no more of another's time than it would have had itself.
    fn has_room(&self, Account { lane, bulk }: Account, expense: Expense, seconds: f64) -> bool {
        let Some(all) = self.seconds else { return true };
        let taken = self.spent.get(&(lane, expense)).map_or(0.0, |sums| {
            let level = sums[bulk.form][bulk.size].seconds + seconds;
            sums.as_flattened().iter().map(|sum| sum.seconds.min(level)).sum()
        });
        let advance = match (lane, expense) {
            (Lane::Grid, Expense::Call) if seconds <= GRID_CALL => GRID_ADVANCE,
            (Lane::Multiple, Expense::Call) if seconds <= SWEEP_CALL => {
                (SWEEP_ADVANCE.0 + SWEEP_GROWTH * all).min(SWEEP_ADVANCE.1)
            }
            (Lane::Variant, Expense::Call) if seconds <= VARIANT_CALL => VARIANT_ADVANCE,
            (Lane::Ladder, Expense::Call) if seconds <= VARIANT_CALL => LADDER_ADVANCE,
            _ => 0.0,
        };
        taken + seconds <= share(lane, expense) * all * all / (all + RAMP) + advance
    }
}

/// Of an operator's time. The shares add up to less than all of it: cheap cases take the rest.
fn share(lane: Lane, expense: Expense) -> f64 {
    let (calls, oracles) = match lane {
        Lane::Multiple => (0.15, 0.05),
        Lane::Grid => (0.08, 0.05),
        Lane::Neighbour => (0.06, 0.04),
        Lane::Variant => (0.06, 0.01),
        Lane::Ladder => (0.02, 0.01),
        Lane::Landmark => (0.03, 0.02),
        Lane::Mutated => (0.015, 0.015),
        Lane::Control => (0.02, 0.01),
        Lane::Crowd => (0.04, 0.01),
        Lane::Plain | Lane::Values | Lane::Violation | Lane::Parent | Lane::Large => (0.005, 0.005),
    };
    if expense == Expense::Call { calls } else { oracles }
}
