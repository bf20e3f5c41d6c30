//! Finding a job for an idle device. The cost does not grow with operators or findings.

mod given;
mod overdue;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use npufuzz_contract::{Contract, Tag};
use npufuzz_model::{Build, FuzzWork, Hit, Job, Kind, Work};
use npufuzz_policy::Briefed;
use npufuzz_proto::to_json;

pub(super) use self::given::job_load;
pub(super) use self::overdue::Overdue;
use super::fleet::Taker;
use super::leases::{Lease, Task};
use super::{ArmKey, Farm, PoolKey};
use crate::findings::{Purpose, Site};
use crate::schedule::{Crowd, Turn};
use crate::{CampaignState, LeftOut};

/// A device looks for an operator of its own among so many for each device, and at most so many.
const CHOICES_PER_DEVICE: usize = 2;
const MAX_CHOICES: usize = 64;

pub(super) type Offer = (Arc<Contract>, Briefed, Task);

impl Farm {
    pub(super) fn offer_to_idle_devices(&mut self) {
        for taker in self.fleet.idle() {
            self.offer(&taker);
        }
    }

    pub(super) fn offer(&mut self, taker: &Taker) {
        let pool = PoolKey::of(&taker.site, &taker.session);
        let Some((contract, job, task)) = self.choose(taker, &pool) else { return };
        let lease = npufuzz_proto::Lease {
            id: self.open_lease(Lease { holder: taker.session.instance, task }),
            device: taker.device,
            contract_hash: contract.hash().to_owned(),
            job_json: to_json(&job),
        };
        self.fleet.hand_out(&taker.session, &contract, lease);
    }

    fn choose(&mut self, taker: &Taker, pool: &PoolKey) -> Option<Offer> {
        let given = self.given_job(taker, pool);
        if given.is_some() || self.leaves_other_triage {
            return given;
        }
        let Some((arm, contract)) = self.next_arm(pool, &taker.site) else {
            return self
                .overdue_job(taker, pool, false)
                .or_else(|| self.triage_or_check(taker, pool, false));
        };
        let (next, campaign) = (self.stored.arms.get(&arm)?, &self.stored.campaigns[&arm.campaign]);
        let credit = &self.pools.get(pool)?.triage_credit;
        let triage =
            match (credit.is_due() && !next.awaits_first_cases(), next.is_opening(campaign)) {
                (false, _) => None,
                (true, false) => self.job_on_credit(taker, pool),
                (true, true) => {
                    let purpose =
                        if credit.is_ample() { Purpose::Description } else { Purpose::Verdict };
                    self.triage_job_among(taker, pool, true, purpose, |hit| {
                        hit.signature.kind != Kind::Hang
                    })
                }
            };
        triage.or_else(|| self.fuzz_job(arm, contract, &taker.site))
    }

    /// Waiting a call out is slow, so the verdicts on what has been hit go first.
    fn job_on_credit(&mut self, taker: &Taker, pool: &PoolKey) -> Option<Offer> {
        let is_its_turn = !self.stored.ledger.has_verdicts_to_reach(&taker.site);
        let overdue = is_its_turn.then(|| self.overdue_job(taker, pool, true)).flatten();
        overdue.or_else(|| self.triage_or_check(taker, pool, true))
    }

    /// Whoever pauses the whole farm wants its devices left alone.
    pub(super) fn is_paused(&self) -> bool {
        let mut states = self.active.keys().map(|id| self.stored.campaigns[id].state);
        !self.active.is_empty() && states.all(|state| state == CampaignState::Paused)
    }

    pub(super) fn triage_job(
        &mut self,
        taker: &Taker,
        key: &PoolKey,
        on_credit: bool,
    ) -> Option<Offer> {
        if self.is_paused() {
            return None;
        }
        self.triage_job_among(taker, key, on_credit, Purpose::Aside, |_| true)
    }

    fn triage_job_among(
        &mut self,
        taker: &Taker,
        key: &PoolKey,
        on_credit: bool,
        purpose: Purpose,
        is_wanted: impl Fn(&Hit) -> bool,
    ) -> Option<Offer> {
        let taught = &self.stored.taught;
        let (pool, corpus) = (self.pools.get(key)?, &self.corpus);
        // A confirmation waits for another device only if every one could take it.
        let others = if self.fleet.has_outdated_agent() { &[] } else { self.fleet.online() };
        let mut job = self.stored.ledger.next_job_among(&taker.site, others, purpose, |hit| {
            let operator = &hit.signature.operator;
            is_wanted(hit)
                && !pool.missing_operators.contains(operator)
                && !(key.is_outdated && taught.contains_key(operator))
                && corpus.contract(operator).is_ok_and(|it| key.can_judge(&it, &hit.signature))
                && hit
                    .history
                    .iter()
                    .chain(&hit.compared_with)
                    .chain([&hit.case])
                    .all(|case| key.reads_case(case))
        })?;
        if let Work::Triage(work) = &mut job.work {
            work.related.retain(|hit| key.reads_case(&hit.case));
        }
        let Work::Triage(work) = job.work.clone() else { return None };
        let contract = self.contract(&job.operator).ok()?;
        Some((contract, job.into(), Task::Triage { pool: key.clone(), work, on_credit }))
    }

    /// The operator whose turn it is, in the campaign whose turn it is.
    fn next_arm(&mut self, pool: &PoolKey, site: &Site) -> Option<(ArmKey, Arc<Contract>)> {
        let mut campaigns: Vec<_> = self
            .active
            .iter()
            .map(|(id, activity)| (&self.stored.campaigns[id], activity, *id))
            .filter(|(campaign, activity, _)| {
                campaign.takes(pool.soc) && activity.backlog.is_none()
            })
            .map(|(campaign, activity, id)| (Reverse(campaign.priority), activity.last_served, id))
            .collect();
        campaigns.sort_unstable();
        campaigns.into_iter().find_map(|(.., id)| self.next_arm_in(id, pool, site))
    }

    fn next_arm_in(
        &mut self,
        campaign: u64,
        pool: &PoolKey,
        site: &Site,
    ) -> Option<(ArmKey, Arc<Contract>)> {
        if !self.active.get(&campaign)?.queues.contains_key(pool) {
            let queue = self.line_up(campaign, pool);
            self.active.get_mut(&campaign)?.queues.insert(pool.clone(), queue);
        }
        let choices = (CHOICES_PER_DEVICE * self.fleet.online().len()).min(MAX_CHOICES);
        loop {
            let activity = &self.active[&campaign];
            let (queue, homes) = (&activity.queues[pool], activity.homes.get(pool));
            // An operator stays on its device, unless that is gone or falls behind the others.
            let home = |(_, operator): &(u64, String)| homes?.get(operator);
            let is_own = |next: &&_| home(next).is_none_or(|home| *home == site.device);
            let mut peers = self.fleet.online().iter().filter(|it| it.build.id == site.build.id);
            let first = queue.first()?;
            let is_awaited = home(first).is_some_and(|home| peers.any(|it| it.device == *home));
            let own = is_awaited.then(|| queue.iter().take(choices).find(is_own)).flatten();
            let (_, operator) = own.unwrap_or(first);
            let key = ArmKey { campaign, pool: pool.clone(), operator: operator.clone() };
            match self.contract_for(&key) {
                Ok(contract) => return Some((key, contract)),
                Err(reason) => self.edit_arm(&key, |arm, _| arm.left_out = Some(reason))?,
            }
        }
    }

    fn line_up(&mut self, campaign: u64, pool: &PoolKey) -> BTreeSet<(u64, String)> {
        let selection = self.stored.selections.get(&campaign);
        let missing = self.pools.get(pool).map(|pool| &pool.missing_operators);
        let mut queue = BTreeSet::new();
        for operator in selection.into_iter().flat_map(|selection| selection.operators.keys()) {
            let key = ArmKey { campaign, pool: pool.clone(), operator: operator.clone() };
            let arm = self.stored.arms.or_default(key);
            if missing.is_some_and(|missing| missing.contains(operator)) {
                arm.left_out = Some(LeftOut::NOT_INSTALLED.into());
            } else if arm.left_out.is_none() {
                queue.insert((arm.place(&self.stored.campaigns[&campaign]), operator.clone()));
            }
        }
        queue
    }

    /// Contracts are parsed at their first turn, so that a large campaign starts at once.
    fn contract_for(&self, key: &ArmKey) -> Result<Arc<Contract>, String> {
        let ArmKey { campaign, pool, operator } = key;
        let contract = self.contract(operator).map_err(|error| error.to_string())?;
        if contract.supports(pool.soc) == Some(false) {
            return Err(format!("its contract says that {} does not support it", pool.soc));
        }
        if !pool.reads_contract(&contract) {
            return Err(
                "its contract is of format 2, which the agent cannot read; upgrade it".into()
            );
        }
        if contract.has_tag(Tag::Collective)
            && !self.stored.selections[campaign].operators[operator]
        {
            return Err("it needs a group of devices, and runs only when named".into());
        }
        Ok(contract)
    }

    fn fuzz_job(&mut self, key: ArmKey, contract: Arc<Contract>, site: &Site) -> Option<Offer> {
        let activity = self.active.get_mut(&key.campaign)?;
        activity.last_served = Some(Instant::now());
        let homes = activity.homes.entry(key.pool.clone()).or_default();
        homes.insert(key.operator.clone(), site.device.clone());
        let selected = activity.queues[&key.pool].len();
        let crowd = Crowd { operators: selected as u64, devices: self.fleet.online().len() as u64 };
        let length = self.config.length;
        let (is_opening, turn) = self.edit_arm(&key, |arm, campaign| {
            (arm.is_opening(campaign), arm.take_turn(campaign, &crowd, length))
        })?;
        self.stored.campaigns.get_mut(&key.campaign)?.leased_cases += turn.span.cases;
        let mut work = self.fuzz_work(&key, &turn, &site.build);
        if self.has_peer(&key, &contract) {
            work.witnesses = self.witnesses.take(&key.operator, key.pool.soc);
            work.witnesses_wanted = self.witnesses.wanted(&key.operator, key.pool.soc);
        }
        let recorded = self.sow(&key, &mut work);
        if key.pool.is_outdated {
            work.parents.extend(recorded.iter().cloned());
        }
        work.saved.retain(|case| key.pool.reads_case(case));
        work.parents.retain(|case| key.pool.reads_case(case));
        work.witnesses.retain(|witness| key.pool.reads_case(&witness.case));
        let mut job = Briefed::from(Job {
            operator: key.operator.clone(),
            time_budget: turn.time_budget,
            work: Work::Fuzz(work),
        });
        (job.recorded, job.is_hurried) = (recorded, is_opening && selected > 1);
        Some((contract, job, Task::Fuzz { arm: key, turn }))
    }

    /// Whether devices of another SoC launch the same operator in this campaign.
    fn has_peer(&self, key: &ArmKey, contract: &Contract) -> bool {
        let is_peer = |pool: &PoolKey| {
            pool.soc != key.pool.soc && !pool.host_only && contract.supports(pool.soc) == Some(true)
        };
        !key.pool.host_only && self.active[&key.campaign].queues.keys().any(is_peer)
    }

    fn fuzz_work(&self, key: &ArmKey, turn: &Turn, build: &Build) -> FuzzWork {
        let campaign = &self.stored.campaigns[&key.campaign];
        let is_first = turn.span.first_index == 0 && self.stored.arms[key].counts.cases == 0;
        let mut tile_lengths = self.stored.ledger.tile_lengths();
        tile_lengths.retain(|length| !campaign.hidden_tiles.contains(length));
        FuzzWork {
            seed: campaign.seed,
            first_index: turn.span.first_index,
            cases: turn.span.cases,
            from_scratch: campaign.from_scratch,
            saved: if is_first && !campaign.from_scratch { self.saved(key) } else { Vec::new() },
            parents: self.parents(key, campaign.from_scratch),
            tile_lengths,
            known_regions: self.stored.ledger.known_regions_on(&key.operator, build),
            ..FuzzWork::default()
        }
    }
}
