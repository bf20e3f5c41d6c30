//! Which operator goes next, with how large a job, and when it is triage's turn.
//!
//! Operators take turns by stride scheduling: each has a *pass* that grows with the device time
//! it is given, more slowly while it shows new behaviour, and the least pass goes next. Those that
//! have not had their first cases go before all others, and then those in their opening.

use std::time::Duration;

use npufuzz_model::Counts;
use serde::{Deserialize, Serialize};

use crate::campaign::Campaign;

/// The most fruitful operator gets this many times the time of a barren one: the floor.
const BEST_WEIGHT: f64 = 4.0;
/// Small, so that each of several hundred operators has its first turn early.
const FIRST_JOB_CASES: u64 = 32;
/// An operator whose jobs end early gets so many for its first cases.
const MAX_FIRST_TURNS: u32 = 12;
/// An operator's opening: it goes before those that have had theirs, and no hang is waited out.
const OPENING_CASES: u64 = 512;
const MAX_OPENING_TURNS: u32 = 128;
const MAX_OPENING_TIME: Duration = Duration::from_secs(8);
/// More than any pass.
const AFTER_OPENINGS: u64 = 1 << 62;
/// A job is so many times as long as its operator last waited for a process and its kernels.
const WORK_PER_WAIT: u32 = 4;
const MAX_JOB_CASES: u64 = 200_000;
const MIN_JOB_TIME: Duration = Duration::from_millis(20);
/// A budget is cut into at least this many jobs for each operator.
const MIN_TURNS: u64 = 4;
/// Under a budget of cases each costs at least this, or the fastest operator would use them all.
const MICROS_PER_BUDGETED_CASE: u64 = 5_000;
/// Work whose job is lost so often is given up, since it may be what ends its agents.
pub(crate) const MAX_LOSSES: u32 = 3;
/// Past either of these, an operator is left out.
const MAX_PARKED_IN_A_ROW: u32 = 3;
const MAX_BARREN_INDICES: u64 = 2048;
const MAX_PARKED_KEPT: usize = 16;
const TRIAGE_SHARE: f64 = 0.3;
/// Of the time that a job waits for processes so much is charged. In full, an operator's first fault
/// would cost it all of its turns in a campaign of minutes.
const CHARGED_WAIT: f64 = 0.25;
/// Triage can save up this many device seconds, so a quiet week buys it no monopoly.
const MAX_TRIAGE_CREDIT: f64 = 600.0;
/// Openings put descriptions off until so much is saved: a short campaign is over by then.
const AMPLE_TRIAGE_CREDIT: f64 = 30.0;

/// One operator in one campaign on one build.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Arm {
    pub counts: Counts,
    pub device_time: Duration,
    pub behaviours: u64,
    pub pass: u64,
    pub left_out: Option<String>,
    pub parked: Vec<Span>,
    /// From 0 to 1: a fading average of whether jobs showed anything new.
    novelty: f64,
    next_index: u64,
    /// What earlier jobs left undone.
    spare: Vec<Span>,
    /// Case numbers since the last that gave a case.
    barren_indices: u64,
    parked_in_a_row: u32,
    turns: u32,
    /// In open leases.
    leased_cases: u64,
    /// Of its device time, for processes and loads: in all jobs, and in the last but for the first.
    waiting_time: Duration,
    last_wait: Duration,
}

/// A range of an operator's case numbers.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Span {
    pub first_index: u64,
    pub cases: u64,
    pub losses: u32,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Turn {
    pub span: Span,
    pub time_budget: Duration,
    /// Added to the pass in advance, so that other devices choose other operators meanwhile.
    advance: u64,
}

/// What a finished job means to the schedule.
pub(crate) struct Yield<'a> {
    pub counts: &'a Counts,
    pub indices: u64,
    pub device_time: Duration,
    pub waiting_time: Duration,
    pub new_behaviours: u64,
}

/// Who shares a campaign's budgets.
pub(crate) struct Crowd {
    pub operators: u64,
    pub devices: u64,
}

impl Arm {
    /// The least goes next.
    pub fn place(&self, campaign: &Campaign) -> u64 {
        if self.awaits_first_cases() {
            self.turns.into()
        } else if self.is_opening(campaign) {
            u64::from(MAX_FIRST_TURNS) + self.pass
        } else {
            AFTER_OPENINGS + self.pass
        }
    }

    pub fn awaits_first_cases(&self) -> bool {
        self.counts.cases + self.leased_cases < FIRST_JOB_CASES && self.turns < MAX_FIRST_TURNS
    }

    /// A budget of cases alone is in no hurry.
    pub fn is_opening(&self, campaign: &Campaign) -> bool {
        let is_timed = campaign.max_duration.is_some() || campaign.max_cases.is_none();
        is_timed
            && self.counts.cases < OPENING_CASES
            && self.turns < MAX_OPENING_TURNS
            && self.device_time < MAX_OPENING_TIME
    }

    fn working_time(&self) -> Duration {
        self.device_time.saturating_sub(self.waiting_time)
    }

    pub fn take_turn(&mut self, campaign: &Campaign, crowd: &Crowd, length: Duration) -> Turn {
        let length = length.max(self.last_wait * WORK_PER_WAIT);
        let turns = MIN_TURNS * crowd.operators.max(crowd.devices).max(1);
        let fair_time = campaign.max_duration.map_or(length, |duration| {
            duration.mul_f64(crowd.devices.max(1) as f64 / turns as f64)
        });
        let time_budget = fair_time.min(length).min(campaign.time_left()).max(MIN_JOB_TIME);
        let fair_cases = campaign.max_cases.map_or(MAX_JOB_CASES, |cases| cases / turns);
        let most = fair_cases.clamp(1, MAX_JOB_CASES).min(campaign.cases_to_lease());
        let span = self.take_span(self.appetite(time_budget).min(most));
        let advance = self.stride(campaign, time_budget, span.cases);
        self.pass += advance;
        (self.turns, self.leased_cases) =
            (self.turns.saturating_add(1), self.leased_cases + span.cases);
        Turn { span, time_budget, advance }
    }

    pub fn finish(&mut self, campaign: &Campaign, turn: &Turn, done: &Yield<'_>) {
        self.last_wait =
            if self.device_time.is_zero() { Duration::ZERO } else { done.waiting_time };
        self.waiting_time += done.waiting_time;
        self.device_time += done.device_time;
        self.behaviours += done.new_behaviours;
        self.novelty = (self.novelty + f64::from(done.new_behaviours > 0)) / 2.0;
        let stride =
            self.stride(campaign, charged(done.device_time, done.waiting_time), done.counts.cases);
        self.pass = self.pass.saturating_sub(turn.advance) + stride;
        self.counts += done.counts;
        self.leased_cases = self.leased_cases.saturating_sub(turn.span.cases);
        let Span { first_index, cases, .. } = turn.span;
        if done.indices < cases {
            let (first_index, cases) = (first_index + done.indices, cases - done.indices);
            self.give_back(Span { first_index, cases, losses: 0 });
        }
        self.parked_in_a_row = 0;
        self.barren_indices += done.indices.max(FIRST_JOB_CASES);
        if done.counts.cases > 0 {
            self.barren_indices = 0;
        } else if self.barren_indices >= MAX_BARREN_INDICES {
            self.left_out = Some("its contract yields no case outside known findings".into());
        }
    }

    /// Queues the job again, or parks it. Returns whether it was parked.
    pub fn lose(&mut self, turn: &Turn) -> bool {
        let span = Span { losses: turn.span.losses + 1, ..turn.span };
        if span.losses < MAX_LOSSES {
            self.cancel(&Turn { span, ..*turn });
            return false;
        }
        self.leased_cases = self.leased_cases.saturating_sub(span.cases);
        if self.parked.len() < MAX_PARKED_KEPT {
            self.parked.push(span);
        }
        self.parked_in_a_row += 1;
        if self.parked_in_a_row >= MAX_PARKED_IN_A_ROW {
            self.left_out = Some("its jobs keep getting lost; see the agents' logs".into());
        }
        true
    }

    /// As if the turn had not been taken.
    pub fn cancel(&mut self, turn: &Turn) {
        self.pass = self.pass.saturating_sub(turn.advance);
        self.turns = self.turns.saturating_sub(1);
        self.leased_cases = self.leased_cases.saturating_sub(turn.span.cases);
        self.give_back(turn.span);
    }

    /// Jobs double until they fill their time, and fill it at once if each begins with a wait.
    fn appetite(&self, time_budget: Duration) -> u64 {
        let per_second = self.counts.cases as f64 / self.working_time().as_secs_f64().max(1e-6);
        let filling = |time: Duration| (per_second * time.as_secs_f64()) as u64;
        let doubled = self.counts.cases.max(filling(self.last_wait * WORK_PER_WAIT));
        doubled.min(filling(time_budget)).max(FIRST_JOB_CASES)
    }

    fn stride(&self, campaign: &Campaign, time: Duration, cases: u64) -> u64 {
        let least = campaign.max_cases.map_or(0, |_| cases * MICROS_PER_BUDGETED_CASE);
        let weight = 1.0 + (BEST_WEIGHT - 1.0) * self.novelty;
        ((time.as_micros() as f64).max(least as f64) / weight) as u64 + 1
    }

    fn take_span(&mut self, most: u64) -> Span {
        let Some(spare) = self.spare.pop() else {
            self.next_index += most;
            return Span { first_index: self.next_index - most, cases: most, losses: 0 };
        };
        if spare.cases > most {
            let (first_index, cases) = (spare.first_index + most, spare.cases - most);
            self.give_back(Span { first_index, cases, ..spare });
        }
        Span { cases: spare.cases.min(most), ..spare }
    }

    fn give_back(&mut self, span: Span) {
        if span.losses == 0 && span.first_index + span.cases == self.next_index {
            self.next_index = span.first_index;
        } else {
            self.spare.push(span);
        }
    }
}

fn charged(time: Duration, waiting_time: Duration) -> Duration {
    time.saturating_sub(waiting_time.mul_f64(1.0 - CHARGED_WAIT))
}

/// The device seconds that triage may still spend while there is fuzzing to do.
#[derive(Debug, Default)]
pub(crate) struct TriageCredit(f64);

impl TriageCredit {
    /// What a triage job is taken to cost until it reports.
    pub const DEPOSIT: Duration = Duration::from_secs(1);

    pub fn is_due(&self) -> bool {
        self.0 > 0.0
    }

    pub fn is_ample(&self) -> bool {
        self.0 > AMPLE_TRIAGE_CREDIT
    }

    pub fn earn(&mut self, fuzzing: Duration) {
        self.refund(fuzzing.mul_f64(TRIAGE_SHARE / (1.0 - TRIAGE_SHARE)));
    }

    pub fn spend(&mut self, triage: Duration) {
        self.0 -= triage.as_secs_f64();
    }

    pub fn spend_on_job(&mut self, time: Duration, waiting_time: Duration) {
        self.spend(charged(time, waiting_time));
    }

    pub fn refund(&mut self, unspent: Duration) {
        self.0 = (self.0 + unspent.as_secs_f64()).min(MAX_TRIAGE_CREDIT);
    }
}
