//! Taking in the report of a job.

use std::time::Duration;

use npufuzz_contract::Coverage;
use npufuzz_model::{Hits, JobResult, Kind, ServedBy};
use npufuzz_policy::Reported;
use npufuzz_proto::{Report, Usage, from_json, report};
use tonic::Status;

use super::fleet::site_of;
use super::leases::Task;
use super::{ArmKey, Farm, Session};
use crate::findings::{Origin, Site};
use crate::schedule::{Turn, Yield};
use crate::unix_now;

/// A report, parsed.
pub(crate) struct Outcome {
    site: Site,
    operator: String,
    contract: String,
    usage: Usage,
    ending: Ending,
}

enum Ending {
    Done(ServedBy, Box<Reported>),
    Unusable(String),
    Failed(String),
}

impl Outcome {
    pub fn read(session: &Session, report: Report) -> Result<Self, Status> {
        let ending = match report.outcome {
            Some(report::Outcome::ResultJson(result)) => Ending::Done(
                from_json("what served the job", &report.served_by_json)?,
                from_json("the result", &result)?,
            ),
            Some(report::Outcome::Unusable(reason)) => Ending::Unusable(reason),
            Some(report::Outcome::Failed(reason)) => Ending::Failed(reason),
            None => return Err(Status::invalid_argument("the report has no outcome")),
        };
        Ok(Self {
            site: site_of(session, report.device, &report.installation.unwrap_or_default())?,
            operator: report.operator,
            contract: report.contract_hash,
            usage: report.usage.unwrap_or_default(),
            ending,
        })
    }
}

impl Farm {
    /// A report that cannot be read is acknowledged too, or it would come back for ever.
    pub fn report(&mut self, session: &Session, lease: u64, outcome: Result<Outcome, Status>) {
        match (self.close_lease(lease), outcome) {
            (Some(task), Ok(outcome)) => self.settle(task, outcome),
            (Some(task), Err(error)) => self.lose(task, error.message()),
            (None, Ok(outcome)) => self.salvage(outcome),
            (None, Err(error)) => tracing::warn!("agent {}: {}", session.agent, error.message()),
        }
        let receipt = self.fleet.receipt(session, lease);
        self.receipts.extend(receipt);
    }

    fn settle(&mut self, task: Task, outcome: Outcome) {
        let contract = self.meaning_of(&outcome);
        let Outcome { site, usage, ending, .. } = outcome;
        self.account(&task, &site, &usage);
        let (
            served_by,
            Reported {
                mut result,
                drops,
                coverage,
                examined,
                reproducer,
                region_test,
                overdue,
                ..
            },
        ) = match (ending, &task) {
            (Ending::Done(served_by, result), _) => (served_by, *result),
            (Ending::Unusable(reason), Task::Fuzz { arm, .. }) => {
                self.edit_arm(arm, |arm, _| arm.left_out = Some(reason));
                return;
            }
            (Ending::Unusable(reason), Task::Examine { arm, places }) => {
                return self.lose_calls(arm.campaign, places, &reason, true);
            }
            (Ending::Unusable(reason) | Ending::Failed(reason), _) => {
                return self.lose(task, &format!("on {}, {reason}", site.device));
            }
        };
        self.stored.totals.or_default(site.build.soc).jobs_done += 1;
        let origin =
            Origin { site: &site, served_by: &served_by, contract: &contract, now: unix_now() };
        let hits = std::mem::take(&mut result.hits);
        match task {
            Task::Fuzz { arm, turn } => {
                self.record(&origin, &arm, hits);
                self.keep_overdue(&arm, overdue);
                self.count_drops(&arm.operator, &drops);
                coverage.iter().for_each(|coverage| self.cover(&arm, coverage));
                self.count(&arm, &turn, result, &usage);
            }
            Task::WaitOut { arm, .. } => {
                // What was cut off meanwhile is most likely the same hang.
                let mut samples = hits.iter().flat_map(|hits| &hits.samples);
                if samples.any(|hit| hit.signature.kind == Kind::Hang) {
                    self.take_overdue(&arm);
                }
                self.record(&origin, &arm, hits);
            }
            Task::Examine { arm, places } => {
                self.take_examined(&origin, (arm.campaign, &places), examined);
                self.count_examined(
                    arm,
                    &result.counts,
                    Duration::from_micros(usage.device_micros),
                );
            }
            Task::Triage { work, .. } if work.is_reproducer_check() => {
                self.stored.ledger.checked(&origin, &work, result.triage.zip(reproducer));
            }
            Task::Triage { work, .. } => match result.triage {
                Some(triage) => self.stored.ledger.apply_tested(&origin, triage, region_test),
                None => self.stored.ledger.work_lost(&work),
            },
        }
    }

    fn record(&mut self, origin: &Origin, arm: &ArmKey, hits: Vec<Hits>) {
        let cases_before = self.stored.arms.get(arm).map_or(0, |arm| arm.counts.cases);
        if !hits.is_empty() {
            self.keep_contract(&arm.operator);
        }
        self.stored.ledger.record(origin, cases_before, hits);
    }

    /// The ledger knows a contract by its meaning, so that moved lines set off no triage.
    fn meaning_of(&self, outcome: &Outcome) -> String {
        match self.contract(&outcome.operator) {
            Ok(contract) if contract.hash() == outcome.contract => contract.meaning_hash().into(),
            _ => outcome.contract.clone(),
        }
    }

    fn account(&mut self, task: &Task, site: &Site, usage: &Usage) {
        let is_triage = matches!(task, Task::Triage { .. } | Task::WaitOut { .. });
        self.stored.totals.or_default(site.build.soc).add(usage, is_triage);
        let time = Duration::from_micros(usage.device_micros);
        if let Task::Fuzz { arm, .. } = task {
            self.pools.entry(arm.pool.clone()).or_default().triage_credit.earn(time);
        } else if let Some(pool) = task.creditor() {
            let credit = &mut self.pools.entry(pool.clone()).or_default().triage_credit;
            credit.spend_on_job(time, Duration::from_micros(usage.recovery_micros));
        }
    }

    fn count(&mut self, key: &ArmKey, turn: &Turn, result: JobResult, usage: &Usage) {
        let JobResult { counts, indices, behaviours, pause, witnesses, .. } = result;
        self.witnesses.add(&key.operator, witnesses);
        let new_behaviours = self.learn(key, behaviours);
        let [device_time, waiting_time] =
            [usage.device_micros, usage.recovery_micros].map(Duration::from_micros);
        let done = Yield { counts: &counts, indices, device_time, waiting_time, new_behaviours };
        self.edit_arm(key, |arm, campaign| {
            arm.finish(campaign, turn, &done);
            arm.left_out = pause.or(arm.left_out.take());
        });
        if let Some(campaign) = self.stored.campaigns.get_mut(&key.campaign) {
            campaign.counts += &counts;
            if counts.cases > 0 {
                campaign.last_progress = unix_now();
            }
        }
        *self.stored.counts.or_default((key.pool.soc, key.operator.clone())) += &counts;
        self.stored.totals.or_default(key.pool.soc).behaviours += new_behaviours;
    }

    /// Most jobs add nothing, and then nothing is written.
    fn cover(&mut self, arm: &ArmKey, more: &Coverage) {
        let key = (arm.pool.soc, arm.operator.clone());
        let is_first = !self.stored.coverage.contains_key(&key);
        self.stored.coverage.update(key, |known| known.merge(more));
        if is_first && self.corpus.own_names().any(|name| name == arm.operator) {
            self.keep_contract(&arm.operator);
        }
    }

    /// Without its lease a report may have been counted before, so it adds findings and no counts.
    fn salvage(&mut self, outcome: Outcome) {
        let contract = self.meaning_of(&outcome);
        let Outcome { site, ending: Ending::Done(served_by, done), .. } = outcome else { return };
        let mut result = done.result;
        result.hits.iter_mut().for_each(|hits| hits.count = 0);
        let origin =
            Origin { site: &site, served_by: &served_by, contract: &contract, now: unix_now() };
        self.stored.ledger.record(&origin, 0, result.hits);
    }
}
