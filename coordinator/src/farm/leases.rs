//! Open leases, and what happens to those that bring no result.

use npufuzz_model::{Soc, TriageWork};
use serde::{Deserialize, Serialize};

use super::dispatch::Overdue;
use super::{ArmKey, Farm, PoolKey, Session};
use crate::campaign::Campaign;
use crate::schedule::{Arm, TriageCredit, Turn};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Lease {
    /// The agent's instance.
    pub holder: u64,
    pub task: Task,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Task {
    Fuzz {
        arm: ArmKey,
        turn: Turn,
    },
    /// Given calls, by their places in the campaign.
    Examine {
        arm: ArmKey,
        places: Vec<u32>,
    },
    /// Calls that hurried jobs have cut off. It counts as triage.
    WaitOut {
        arm: ArmKey,
        on_credit: bool,
        #[serde(default)]
        calls: Overdue,
    },
    /// `on_credit` if it took a device that had fuzzing to do.
    Triage {
        pool: PoolKey,
        work: Box<TriageWork>,
        on_credit: bool,
    },
}

impl Farm {
    /// Ids are random, so none comes back after a crash or a restore.
    pub(super) fn open_lease(&mut self, lease: Lease) -> u64 {
        let id = npufuzz_proto::random_id();
        if let Some(credit) = self.credit_behind(&lease.task) {
            credit.spend(TriageCredit::DEPOSIT);
        }
        self.stored.leases.insert(id, lease);
        self.deadlines.insert(id, self.clock + self.config.lease);
        id
    }

    /// Frees what the lease had reserved.
    pub(super) fn close_lease(&mut self, id: u64) -> Option<Task> {
        self.deadlines.remove(&id);
        let task = self.stored.leases.remove(&id)?.task;
        if let Task::Fuzz { arm, turn } = &task
            && let Some(campaign) = self.stored.campaigns.get_mut(&arm.campaign)
        {
            campaign.leased_cases -= turn.span.cases;
        }
        if let Some(credit) = self.credit_behind(&task) {
            credit.refund(TriageCredit::DEPOSIT);
        }
        Some(task)
    }

    fn credit_behind(&mut self, task: &Task) -> Option<&mut TriageCredit> {
        Some(&mut self.pools.get_mut(task.creditor()?)?.triage_credit)
    }

    pub(super) fn renew(&mut self, leases: &[u64]) {
        for id in leases {
            if let Some(deadline) = self.deadlines.get_mut(id) {
                *deadline = self.clock + self.config.lease;
            }
        }
    }

    pub(super) fn expire_leases(&mut self) {
        let overdue = self.deadlines.iter().filter(|(_, deadline)| **deadline < self.clock);
        for id in overdue.map(|(id, _)| *id).collect::<Vec<_>>() {
            if let Some(task) = self.close_lease(id) {
                self.lose(task, "its lease expired");
            }
        }
    }

    pub(super) fn take_back_leases_of(&mut self, session: &Session) {
        let held = self.stored.leases.iter().filter(|(_, lease)| lease.holder == session.instance);
        for id in held.map(|(id, _)| *id).collect::<Vec<_>>() {
            match self.close_lease(id) {
                Some(Task::Fuzz { arm, turn }) => {
                    self.edit_arm(&arm, |arm, _| arm.cancel(&turn));
                }
                Some(Task::Triage { work, .. }) => self.stored.ledger.work_lost(&work),
                Some(Task::WaitOut { arm, calls, .. }) => self.queue_overdue(&arm, calls),
                Some(Task::Examine { .. }) | None => {}
            }
        }
    }

    pub(super) fn lose(&mut self, task: Task, why: &str) {
        self.stored.totals.or_default(task.soc()).jobs_lost += 1;
        match task {
            Task::Fuzz { arm, turn } => {
                let parked = self.edit_arm(&arm, |arm, _| arm.lose(&turn)) == Some(true);
                self.stored.totals.or_default(arm.pool.soc).jobs_parked += u64::from(parked);
                let fate = if parked { "is parked after its third loss" } else { "is lost" };
                tracing::warn!("a job of {} {fate}: {why}", arm.operator);
            }
            Task::Examine { arm, places } => {
                tracing::warn!("a job with given calls of {} is lost: {why}", arm.operator);
                self.lose_calls(arm.campaign, &places, why, false);
            }
            Task::WaitOut { arm, calls, .. } => {
                let is_given_up = self.lose_overdue(&arm, calls);
                let fate = if is_given_up { "is given up after its third loss" } else { "is lost" };
                tracing::warn!("a job with overdue calls of {} {fate}: {why}", arm.operator);
            }
            Task::Triage { work, .. } => {
                tracing::warn!("a triage job of finding {} is lost: {why}", work.finding);
                self.stored.ledger.work_lost(&work);
            }
        }
    }

    /// The one way to change an arm, which keeps its place in the queue in step with it.
    pub(super) fn edit_arm<T>(
        &mut self,
        key: &ArmKey,
        edit: impl FnOnce(&mut Arm, &Campaign) -> T,
    ) -> Option<T> {
        let campaign = self.stored.campaigns.get(&key.campaign)?;
        let arm = self.stored.arms.or_default(key.clone());
        let mut place = (arm.place(campaign), key.operator.clone());
        let edited = edit(arm, campaign);
        let activity = self.active.get_mut(&key.campaign);
        if let Some(queue) = activity.and_then(|activity| activity.queues.get_mut(&key.pool)) {
            queue.remove(&place);
            place.0 = arm.place(campaign);
            if arm.left_out.is_none() {
                queue.insert(place);
            }
        }
        Some(edited)
    }

    /// Open fuzz leases, and open triage leases.
    pub fn open_leases(&self) -> (usize, usize) {
        let leases = &self.stored.leases;
        let fuzz = leases.values().filter(|lease| matches!(lease.task, Task::Fuzz { .. })).count();
        (fuzz, leases.len() - fuzz)
    }
}

impl Task {
    /// The pool whose triage credit pays for it.
    pub(super) fn creditor(&self) -> Option<&PoolKey> {
        match self {
            Self::Triage { pool, on_credit, .. }
            | Self::WaitOut { arm: ArmKey { pool, .. }, on_credit, .. } => {
                on_credit.then_some(pool)
            }
            Self::Fuzz { .. } | Self::Examine { .. } => None,
        }
    }

    fn soc(&self) -> Soc {
        match self {
            Self::Fuzz { arm, .. } | Self::Examine { arm, .. } | Self::WaitOut { arm, .. } => {
                arm.pool.soc
            }
            Self::Triage { pool, .. } => pool.soc,
        }
    }
}
