//! The jobs that wait out the calls which hurried jobs have cut off. They take triage's time.

use npufuzz_model::{Case, FuzzWork, Job, Work};
use npufuzz_policy::Briefed;
use serde::{Deserialize, Serialize};

use super::Offer;
use crate::farm::fleet::Taker;
use crate::farm::leases::Task;
use crate::farm::{ArmKey, Farm, PoolKey};
use crate::schedule::MAX_LOSSES;

/// For each operator. The first that hangs stands for the rest.
const MAX_OVERDUE: usize = 4;

/// One operator's calls.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(in crate::farm) struct Overdue {
    cases: Vec<Case>,
    losses: u32,
}

impl Farm {
    pub(in crate::farm) fn keep_overdue(&mut self, arm: &ArmKey, mut cases: Vec<Case>) {
        // A blob travels only with the cases of a job's work.
        cases.retain(|case| case.blob_ids().next().is_none());
        self.queue_overdue(arm, Overdue { cases, losses: 0 });
    }

    pub(in crate::farm) fn queue_overdue(&mut self, arm: &ArmKey, more: Overdue) {
        let activity = self.active.get_mut(&arm.campaign);
        if let Some(activity) = activity.filter(|_| !more.cases.is_empty()) {
            let kept = activity.overdue.entry(arm.clone()).or_default();
            if kept.cases.len() < MAX_OVERDUE {
                kept.losses = kept.losses.max(more.losses);
            }
            kept.cases.extend(more.cases.into_iter().take(MAX_OVERDUE - kept.cases.len()));
        }
    }

    /// Says whether the calls are given up.
    pub(in crate::farm) fn lose_overdue(&mut self, arm: &ArmKey, mut calls: Overdue) -> bool {
        calls.losses += 1;
        let is_given_up = calls.losses >= MAX_LOSSES;
        if !is_given_up {
            self.queue_overdue(arm, calls);
        }
        is_given_up
    }

    pub(in crate::farm) fn take_overdue(&mut self, arm: &ArmKey) -> Option<Overdue> {
        self.active.get_mut(&arm.campaign)?.overdue.remove(arm)
    }

    pub fn triage_jobs_left(&self) -> usize {
        self.stored.ledger.queue_depth() + self.overdue_operators()
    }

    pub(in crate::farm) fn overdue_operators(&self) -> usize {
        self.active.values().map(|activity| activity.overdue.len()).sum()
    }

    pub(super) fn overdue_job(
        &mut self,
        taker: &Taker,
        pool: &PoolKey,
        on_credit: bool,
    ) -> Option<Offer> {
        let mut arms = self.active.values().flat_map(|activity| activity.overdue.keys());
        let arm = arms.find(|arm| arm.pool == *pool).filter(|_| !self.is_paused())?.clone();
        let (calls, contract) = (self.take_overdue(&arm)?, self.contract(&arm.operator).ok()?);
        let known_regions = self.stored.ledger.known_regions_on(&arm.operator, &taker.site.build);
        let work = Work::Fuzz(FuzzWork { known_regions, ..FuzzWork::default() });
        let (operator, time_budget) = (arm.operator.clone(), self.config.length);
        let mut job = Briefed::from(Job { operator, time_budget, work });
        job.overdue.clone_from(&calls.cases);
        Some((contract, job, Task::WaitOut { arm, on_credit, calls }))
    }
}
