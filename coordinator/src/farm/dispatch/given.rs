//! The jobs for calls that a user gave. Someone waits for them, so they go before all others.

use std::collections::{BTreeSet, HashSet};

use npufuzz_model::{Case, FuzzWork, Job, Stage, Work};
use npufuzz_policy::Briefed;

use super::Offer;
use crate::farm::fleet::Taker;
use crate::farm::leases::Task;
use crate::farm::{Farm, PoolKey};
use crate::findings::Purpose;

const MAX_JOB_CALLS: usize = 32;
/// Of the calls in one job that name a blob, since an agent holds all of those at once.
const MAX_JOB_BYTES: u64 = 256 << 20;
/// A program's call is larger than a fuzzer's, and takes more steps to shrink.
const SHRINKING_TIME_FACTOR: u32 = 8;

impl Farm {
    /// Triage goes first, so that the call which faulted has its draft before thousands have run.
    pub(super) fn given_job(&mut self, taker: &Taker, pool: &PoolKey) -> Option<Offer> {
        let backlogs = self.backlogs(pool);
        let operators =
            BTreeSet::from_iter(backlogs.flat_map(|(_, it)| it.operators.iter().cloned()));
        if !operators.is_empty()
            && let Some(mut offer) =
                self.triage_job_among(taker, pool, false, Purpose::Aside, |hit| {
                    operators.contains(&hit.signature.operator)
                })
        {
            let job = &mut offer.1.job;
            if matches!(&job.work, Work::Triage(work) if work.stage == Stage::Shrink) {
                job.time_budget *= SHRINKING_TIME_FACTOR;
            }
            return Some(offer);
        }
        let operators = Some(&operators).filter(|operators| !operators.is_empty());
        self.examination_job(pool).or_else(|| self.check_job(taker, pool, false, Some(operators?)))
    }

    fn examination_job(&self, pool: &PoolKey) -> Option<Offer> {
        self.backlogs(pool).filter(|_| !pool.is_outdated).find_map(|(campaign, backlog)| {
            let leased = self.stored.leases.values().flat_map(|lease| match &lease.task {
                Task::Examine { arm, places } if arm.campaign == campaign => places.as_slice(),
                _ => &[],
            });
            let leased: HashSet<_> = leased.collect();
            let open = backlog.unexamined.iter().filter(|place| !leased.contains(place));
            let open = open.map(|&place| (place, &self.stored.given_calls[&(campaign, place)]));
            let mut open = open.skip_while(|(_, call)| !self.suits(campaign, pool, &call.operator));
            let first = open.next()?;
            // A call whose job was lost goes alone, so that it costs no other call its turn.
            let alike = open.take_while(|(_, call)| {
                (&call.operator, call.faulted) == (&first.1.operator, first.1.faulted)
                    && call.losses + first.1.losses == 0
            });
            let calls = Vec::from_iter([first].into_iter().chain(alike).take(MAX_JOB_CALLS));
            let saved = job_load(calls.iter().filter_map(|(_, call)| call.case.as_ref()));
            let places = calls.iter().take(saved.len()).map(|(place, _)| *place).collect();

            let operator = first.1.operator.clone();
            let contract = self.contract(&operator).ok()?;
            let work = FuzzWork { cases: saved.len() as u64, saved, ..FuzzWork::default() };
            let time_budget = self.config.length;
            let job = Job { operator: operator.clone(), time_budget, work: Work::Fuzz(work) };
            let mut job = Briefed::from(job);
            job.examines = true;
            let arm = super::ArmKey { campaign, pool: pool.clone(), operator };
            Some((contract, job, Task::Examine { arm, places }))
        })
    }

    /// A call runs once, so it waits for the best kind of device that is connected.
    fn suits(&self, campaign: u64, pool: &PoolKey, operator: &str) -> bool {
        let Ok(contract) = self.contract(operator) else { return false };
        let drawbacks = |pool: &PoolKey| {
            let is_missing = |known: &crate::farm::Pool| known.missing_operators.contains(operator);
            let is_unsupported = contract.supports(pool.soc) == Some(false);
            (self.pools.get(pool).is_some_and(is_missing), is_unsupported, pool.host_only)
        };
        let soc = self.stored.campaigns[&campaign].soc;
        let is_rival = |other: &PoolKey| !other.is_outdated && soc.is_none_or(|it| it == other.soc);
        self.fleet.pools().filter(is_rival).all(|other| drawbacks(pool) <= drawbacks(&other))
    }
}

/// The first cases, as many as one job takes.
pub(in crate::farm) fn job_load<'a>(cases: impl Iterator<Item = &'a Case>) -> Vec<Case> {
    let mut bytes = 0u64;
    let fits = |case: &&Case| {
        let had_room = bytes < MAX_JOB_BYTES;
        if case.blob_ids().next().is_some() {
            bytes = bytes.saturating_add(case.bytes().unwrap_or(u64::MAX));
        }
        had_room
    };
    cases.take(MAX_JOB_CALLS).take_while(fits).cloned().collect()
}
