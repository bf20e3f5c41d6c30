//! Starting, steering, ending and showing campaigns.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use npufuzz_model::Soc;
use npufuzz_proto::Scope;
use npufuzz_proto::steer_campaign::Action;

use super::{Activity, ArmKey, Farm, PoolKey};
use crate::campaign::{Campaign, Selection};
use crate::schedule::Arm;
use crate::{CampaignState, CampaignView, Error, LeftOut, OperatorView, ParkedJob};

const MAX_ACTIVE: usize = 64;
/// Campaigns that are over; their findings and totals stay.
const MAX_REMEMBERED: usize = 100;

impl Farm {
    pub fn start_campaign(&mut self, scope: Scope) -> Result<CampaignView, Error> {
        self.start_campaign_of(&scope, Selection::resolve(&scope.operators, &self.corpus)?)
    }

    pub fn start_campaign_of(
        &mut self,
        scope: &Scope,
        selection: Selection,
    ) -> Result<CampaignView, Error> {
        if self.active.len() >= MAX_ACTIVE {
            return Err(Error::Refused(format!("{MAX_ACTIVE} campaigns are under way; stop one")));
        }
        let campaign = Campaign::new(scope, self.stored.ledger.tile_lengths())?;
        let id = self.stored.campaigns.last_key_value().map_or(1, |(last, _)| last + 1);
        self.stored.campaigns.insert(id, campaign);
        self.stored.selections.insert(id, selection);
        self.active.insert(id, Activity::default());
        self.forget_old_campaigns();
        self.campaign(id)
    }

    /// Judges the findings again by today's contracts.
    pub fn rejudge(&mut self) {
        for operator in self.stored.ledger.operators() {
            if let Ok(contract) = self.contract(&operator) {
                self.stored.ledger.rejudge(&contract);
            }
        }
    }

    pub fn steer(&mut self, id: u64, action: Action) -> Result<CampaignView, Error> {
        let campaign = self.stored.campaigns.get_mut(&id).ok_or_else(|| unknown(id))?;
        campaign.steer(action).map_err(|why| Error::Refused(format!("campaign {id} {why}")))?;
        if campaign.state.is_over() {
            self.end_campaign(id);
        }
        self.campaign(id)
    }

    fn end_campaign(&mut self, id: u64) {
        self.close_given(id);
        self.drop_seeds(id);
        self.active.remove(&id);
    }

    pub(super) fn advance_campaigns(&mut self, elapsed: Duration) {
        for id in self.active.keys().copied().collect::<Vec<_>>() {
            let before = self.stored.campaigns[&id].state;
            if before == CampaignState::Paused {
                continue;
            }
            let after = self.next_state_of_given(id).unwrap_or_else(|| self.next_state(id));
            let Some(campaign) = self.stored.campaigns.get_mut(&id) else { continue };
            campaign.state = after;
            match after {
                CampaignState::Running => campaign.fuzzed_for += elapsed,
                CampaignState::Triaging => campaign.triaged_for += elapsed,
                _ => self.end_campaign(id),
            }
        }
    }

    fn next_state(&mut self, id: u64) -> CampaignState {
        let campaign = &self.stored.campaigns[&id];
        let state = campaign.state;
        let (limit_reached, settled) = (campaign.reached_a_limit(), campaign.leased_cases == 0);
        let out_of_time = campaign.triaged_for >= campaign.triage_time;
        match state {
            CampaignState::Running if limit_reached => CampaignState::Triaging,
            CampaignState::Running if settled && self.has_no_operator_left(id) => {
                let ran_nothing = self.arms_of(id).all(|(_, arm)| arm.device_time.is_zero());
                if ran_nothing { CampaignState::Failed } else { CampaignState::Triaging }
            }
            CampaignState::Triaging if settled && (out_of_time || !self.has_triage_to_do()) => {
                CampaignState::Finished
            }
            state => state,
        }
    }

    /// Pools whose devices are away count too, so an outage ends no campaign.
    fn has_no_operator_left(&mut self, id: u64) -> bool {
        let (queues, soc) = (&self.active[&id].queues, self.stored.campaigns[&id].soc);
        if queues.is_empty() || queues.values().any(|queue| !queue.is_empty()) {
            return false;
        }
        let untried =
            |pool: &PoolKey| soc.is_none_or(|soc| soc == pool.soc) && !queues.contains_key(pool);
        !self.arms_of(id).any(|(_, arm)| arm.left_out.is_none())
            && !self.fleet.pools().any(|pool| untried(&pool))
    }

    fn has_triage_to_do(&mut self) -> bool {
        if self.overdue_operators() > 0 || self.has_reproducer_to_check(None) {
            return true;
        }
        let (_, triage_leases) = self.open_leases();
        let runnable = |operator: &str| {
            self.pools.values().any(|pool| !pool.missing_operators.contains(operator))
                && self.corpus.contract(operator).is_ok()
        };
        let online = self.fleet.online();
        triage_leases > 0 || online.is_empty() || self.stored.ledger.has_work(online, runnable)
    }

    fn forget_old_campaigns(&mut self) {
        let over = self.stored.campaigns.keys().filter(|id| !self.active.contains_key(id));
        for id in over.rev().skip(MAX_REMEMBERED).copied().collect::<Vec<_>>() {
            for key in self.arms_of(id).map(|(key, _)| key.clone()).collect::<Vec<_>>() {
                self.stored.arms.remove(&key);
            }
            self.forget_given(id);
            self.stored.campaigns.remove(&id);
            self.stored.selections.remove(&id);
        }
    }

    pub fn campaigns(&self) -> Vec<CampaignView> {
        self.stored.campaigns.keys().filter_map(|id| self.campaign(*id).ok()).collect()
    }

    pub fn campaign_in_full(&self, id: u64) -> Result<CampaignView, Error> {
        let mut view = self.campaign(id)?;
        let mut operators = BTreeMap::<_, OperatorView>::new();
        let selected = &self.stored.selections[&id].operators;
        let mut unreached = BTreeSet::from_iter(selected.keys());
        for (ArmKey { operator, pool, .. }, arm) in self.arms_of(id) {
            unreached.remove(operator);
            let named = selected.get(operator) == Some(&true);
            let was_tried = arm.counts.cases > 0 || !arm.device_time.is_zero();
            if was_tried || named || arm.left_out.is_none() {
                let row = operators.entry(operator).or_default();
                row.operator.clone_from(operator);
                row.counts += &arm.counts;
                row.device_seconds += arm.device_time.as_secs_f64();
                row.behaviours += arm.behaviours;
            }
            view.left_out.extend(arm.left_out.iter().map(|reason| LeftOut {
                operator: operator.clone(),
                soc: pool.soc,
                reason: reason.clone(),
                named,
            }));
            view.parked.extend(arm.parked.iter().map(|span| ParkedJob {
                operator: operator.clone(),
                soc: pool.soc,
                first_index: span.first_index,
                cases: span.cases,
            }));
        }
        // No device has asked for a job of this campaign yet.
        for operator in unreached {
            operators.entry(operator).or_default().operator.clone_from(operator);
        }
        view.operators = operators.into_values().collect();
        Ok(view)
    }

    fn campaign(&self, id: u64) -> Result<CampaignView, Error> {
        let found = self.stored.campaigns.get(&id).zip(self.stored.selections.get(&id));
        let (campaign, selection) = found.ok_or_else(|| unknown(id))?;
        Ok(CampaignView {
            id,
            state: campaign.state,
            patterns: selection.patterns.clone(),
            soc: campaign.soc,
            priority: campaign.priority,
            seed: campaign.seed,
            from_scratch: campaign.from_scratch,
            max_cases: campaign.max_cases,
            max_seconds: campaign.max_duration.map(|duration| duration.as_secs_f64()),
            counts: campaign.counts.clone(),
            seconds: campaign.fuzzed_for.as_secs_f64(),
            started: campaign.started,
            last_progress: campaign.last_progress,
            operators: Vec::new(),
            left_out: Vec::new(),
            parked: Vec::new(),
        })
    }

    fn arms_of(&self, campaign: u64) -> impl Iterator<Item = (&ArmKey, &Arm)> {
        let pool = PoolKey {
            soc: Soc::ALL[0],
            build: String::new(),
            host_only: false,
            is_outdated: false,
        };
        let from_first =
            self.stored.arms.range(ArmKey { campaign, pool, operator: String::new() }..);
        from_first.take_while(move |(key, _)| key.campaign == campaign)
    }
}

fn unknown(id: u64) -> Error {
    Error::Refused(format!("there is no campaign {id}; `npufuzz campaign list` shows them"))
}
