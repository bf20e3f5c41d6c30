//! A campaign that runs a user's calls and no others, and sees their hits through triage.

use std::collections::BTreeSet;
use std::time::Duration;

use npufuzz_model::{Case, Counts};
use npufuzz_policy::Examined;
use serde::{Deserialize, Serialize};

use super::{ArmKey, Farm, PoolKey};
use crate::findings::{Held, Origin};
use crate::{CampaignState, unix_now};

/// A call whose job is lost so often is given up.
const MAX_LOSSES: u32 = 3;

/// A campaign, and a call's place in the order in which they run.
pub(super) type CallKey = (u64, u32);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct GivenCall {
    pub line: usize,
    pub operator: String,
    pub count: u64,
    pub faulted: bool,
    /// Until it has run, or its campaign is over.
    pub case: Option<Case>,
    /// Without its hits, which are held or in the ledger.
    pub examined: Option<Examined>,
    pub losses: u32,
    pub held: Vec<Held>,
    /// The entries that its hits were counted for.
    pub entries: Vec<String>,
}

/// What such a campaign has left to do. It follows from the calls.
#[derive(Default)]
pub(super) struct Backlog {
    pub unexamined: BTreeSet<u32>,
    holding: BTreeSet<u32>,
    /// Those that have shown a hit.
    pub operators: BTreeSet<String>,
}

impl Backlog {
    pub fn note(&mut self, place: u32, call: &GivenCall) {
        for (set, belongs) in [
            (&mut self.unexamined, call.examined.is_none()),
            (&mut self.holding, !call.held.is_empty()),
        ] {
            if belongs {
                set.insert(place)
            } else {
                set.remove(&place)
            };
        }
        if !call.held.is_empty() || !call.entries.is_empty() {
            self.operators.insert(call.operator.clone());
        }
    }
}

impl Farm {
    /// Makes a campaign that has just been started one of these calls.
    pub fn give_calls(&mut self, campaign: u64, calls: Vec<GivenCall>) {
        self.stored.first_serials.insert(campaign, self.stored.ledger.next_serial());
        for (place, call) in (0..).zip(calls) {
            self.note_contents(&call.operator, call.case.as_ref());
            self.stored.given_calls.insert((campaign, place), call);
        }
        self.load_backlog(campaign);
    }

    /// From now on, only the triage of given calls is handed out.
    pub fn attend_to_given_calls_alone(&mut self) {
        self.leaves_other_triage = true;
    }

    /// The ledger's next serial when the campaign began, and its calls.
    pub fn given_calls(&self, campaign: u64) -> Option<(u64, Vec<GivenCall>)> {
        let without_case = |(_, call): (u32, &GivenCall)| GivenCall { case: None, ..call.clone() };
        let calls = self.calls_of(campaign).map(without_case).collect();
        Some((*self.stored.first_serials.get(&campaign)?, calls))
    }

    /// The campaigns of given calls, the latest first.
    pub fn triage_campaigns(&self) -> Vec<u64> {
        self.stored.first_serials.keys().rev().copied().collect()
    }

    pub(super) fn load_backlog(&mut self, campaign: u64) {
        let mut backlog = Backlog::default();
        self.calls_of(campaign).for_each(|(place, call)| backlog.note(place, call));
        if let Some(activity) = self.active.get_mut(&campaign) {
            activity.backlog = self.stored.first_serials.contains_key(&campaign).then_some(backlog);
        }
    }

    /// `examined` tells of the first of the job's calls. The others wait for another job.
    pub(super) fn take_examined(
        &mut self,
        origin: &Origin,
        (campaign, places): (u64, &[u32]),
        examined: Vec<Examined>,
    ) {
        for (&place, mut examined) in places.iter().zip(examined) {
            let hits = std::mem::take(&mut examined.hits);
            self.edit_call((campaign, place), |call| {
                let line = call.line as u64;
                call.held = hits.into_iter().map(|hit| Held::new(origin, hit, line)).collect();
                (call.case, call.examined) = (None, Some(examined));
            });
        }
        self.release_held(campaign, !self.active.contains_key(&campaign));
    }

    pub(super) fn count_examined(&mut self, key: ArmKey, counts: &Counts, time: Duration) {
        let Some(campaign) = self.stored.campaigns.get_mut(&key.campaign) else { return };
        campaign.counts += counts;
        campaign.last_progress = unix_now();
        *self.stored.counts.or_default((key.pool.soc, key.operator.clone())) += counts;
        let arm = self.stored.arms.or_default(key);
        arm.counts += counts;
        arm.device_time += time;
    }

    /// With `is_final`, or after too many losses, the calls count as not run.
    pub(super) fn lose_calls(&mut self, campaign: u64, places: &[u32], why: &str, is_final: bool) {
        for &place in places {
            self.edit_call((campaign, place), |call| {
                call.losses += 1;
                if is_final || call.losses >= MAX_LOSSES {
                    (call.case, call.examined) = (None, Some(Examined::not_run(why)));
                }
            });
        }
    }

    /// `None` for a campaign that fuzzes.
    pub(super) fn next_state_of_given(&mut self, id: u64) -> Option<CampaignState> {
        self.active[&id].backlog.as_ref()?;
        self.release_held(id, false);
        if !self.active[&id].backlog.as_ref()?.unexamined.is_empty() {
            return Some(CampaignState::Running);
        }
        if !self.has_triage_of_given(id) {
            // What they wait for is the work of a device that this farm does not have.
            self.release_held(id, true);
        }
        let campaign = &self.stored.campaigns[&id];
        let has_time = campaign.triaged_for < campaign.triage_time;
        let goes_on = has_time && self.has_triage_of_given(id);
        Some(if goes_on { CampaignState::Triaging } else { CampaignState::Finished })
    }

    /// Leaves no hit outside the ledger, and no case that would keep its blob from being removed.
    pub(super) fn close_given(&mut self, campaign: u64) {
        self.release_held(campaign, true);
        let waiting = self.calls_of(campaign).filter(|(_, call)| call.case.is_some());
        for place in Vec::from_iter(waiting.map(|(place, _)| place)) {
            self.edit_call((campaign, place), |call| call.case = None);
        }
    }

    pub(super) fn forget_given(&mut self, campaign: u64) {
        for place in Vec::from_iter(self.calls_of(campaign).map(|(place, _)| place)) {
            self.stored.given_calls.remove(&(campaign, place));
        }
        self.stored.first_serials.remove(&campaign);
    }

    /// The backlogs that a device of this pool may work on.
    pub(super) fn backlogs(&self, pool: &PoolKey) -> impl Iterator<Item = (u64, &Backlog)> {
        self.active.iter().filter_map(|(id, activity)| {
            let campaign = &self.stored.campaigns[id];
            let takes_it = campaign.state != CampaignState::Paused
                && campaign.soc.is_none_or(|soc| soc == pool.soc);
            Some((*id, activity.backlog.as_ref().filter(|_| takes_it)?))
        })
    }

    fn has_triage_of_given(&mut self, id: u64) -> bool {
        let Some(backlog) = &self.active[&id].backlog else { return false };
        let (online, operators) = (self.fleet.online(), backlog.operators.clone());
        !operators.is_empty()
            && (online.is_empty()
                || self.stored.ledger.has_work(online, |it| operators.contains(it))
                || self.has_reproducer_to_check(Some(&operators)))
    }

    /// Gives the ledger each hit that it is ready for, or `all`.
    fn release_held(&mut self, campaign: u64, all: bool) {
        let holding = match self.active.get(&campaign).and_then(|it| it.backlog.as_ref()) {
            Some(backlog) => Vec::from_iter(backlog.holding.iter().copied()),
            None => self.calls_of(campaign).map(|(place, _)| place).collect(),
        };
        for key in holding.into_iter().map(|place| (campaign, place)) {
            let is_ready = |farm: &Self, held: &Held| all || !farm.stored.ledger.is_busy_with(held);
            while let Some(call) = self.stored.given_calls.get(&key)
                && let Some(position) = call.held.iter().position(|held| is_ready(self, held))
            {
                let (operator, held) = (call.operator.clone(), call.held[position].clone());
                self.keep_contract(&operator);
                let entry = self.stored.ledger.record_given(held);
                self.edit_call(key, |call| {
                    call.held.remove(position);
                    call.entries.extend(entry);
                });
            }
        }
    }

    fn edit_call(&mut self, key: CallKey, edit: impl FnOnce(&mut GivenCall)) {
        let Some(call) = self.stored.given_calls.get_mut(&key) else { return };
        edit(call);
        if let Some(backlog) = self.active.get_mut(&key.0).and_then(|it| it.backlog.as_mut()) {
            backlog.note(key.1, call);
        }
    }

    fn calls_of(&self, campaign: u64) -> impl Iterator<Item = (u32, &GivenCall)> {
        let calls = self.stored.given_calls.range((campaign, 0)..=(campaign, u32::MAX));
        calls.map(|(key, call)| (key.1, call))
    }
}
