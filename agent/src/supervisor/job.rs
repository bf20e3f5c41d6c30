//! From a lease to its report.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use npufuzz_contract::Contract;
use npufuzz_model::{ServedBy, Work};
use npufuzz_policy::{Briefed, Reported};
use npufuzz_proto::report::Outcome;
use npufuzz_proto::{ContractText, Lease, MAX_MESSAGE_BYTES, Report, Usage, from_json, to_json};

use super::reproducer::{Check, CheckError};
use super::watch::Watched;
use super::{Shared, device_of};
use crate::fuzz::Briefing;
use crate::lab::{Device, DeviceError, Lab, Notebook};
use crate::link::Blobs;
use crate::pytorch::PyTorch;
use crate::{aside, fuzz, triage};

pub(crate) struct Assignment {
    pub lease: Lease,
    pub contract: Arc<ContractSource>,
    pub blobs: Arc<Blobs>,
}

/// A contract as it came, parsed by the first device that needs it.
pub(crate) struct ContractSource {
    text: ContractText,
    parsed: OnceLock<Result<Arc<Contract>, String>>,
}

enum Failure {
    Unusable(String),
    Failed(String),
    Interrupted,
}

/// The report, with whether it holds hits; nothing if a drain cut the job short of any result.
pub(super) fn run(
    assignment: &Assignment,
    device: &mut Watched<'_>,
    shared: &Shared,
    notebook: &mut Notebook,
) -> Option<(Report, bool)> {
    start_reference(assignment, shared);
    let started = Instant::now();
    let attempt = AssertUnwindSafe(|| attempt(assignment, device, shared, notebook));
    let attempted = catch_unwind(attempt).unwrap_or_else(|_| {
        *notebook = Notebook::default();
        Err(Failure::Failed("the job panicked, which is a bug in npufuzz".into()))
    });
    let has_hits = attempted.as_ref().is_ok_and(|(_, Reported { result, examined, .. })| {
        !result.hits.is_empty()
            || result.triage.is_some()
            || examined.iter().any(|call| !call.hits.is_empty())
    });
    device.end_job(has_hits);

    // Whatever a sick device showed is no evidence.
    let attempted = device.sickness().map_or(attempted, |why| Err(Failure::Failed(why.into())));
    let (served_by, outcome) = match attempted {
        Ok((served_by, mut reported)) => {
            let result = &mut reported.result;
            let (lease, cases) = (assignment.lease.id, result.counts.cases);
            tracing::debug!(
                lease,
                device = assignment.lease.device,
                indices = result.indices,
                cases,
                hits = result.hits.len(),
                operator = %assignment.contract.text.operator,
                stage = result.triage.as_ref().map(|triage| triage.stage.name()),
                time = ?started.elapsed(),
                recovery = ?Duration::from_micros(device.usage().recovery_micros),
                restarts = device.usage().sandbox_restarts,
                "job done"
            );
            result.device_time = started.elapsed();
            (served_by, fitted(&reported))
        }
        Err(Failure::Unusable(reason)) => (ServedBy::default(), Outcome::Unusable(reason)),
        Err(Failure::Failed(reason)) => (ServedBy::default(), Outcome::Failed(reason)),
        Err(Failure::Interrupted) => return None,
    };
    let worth_keeping = has_hits && matches!(outcome, Outcome::ResultJson(_));
    let Assignment { lease, contract, .. } = assignment;
    let report = Report {
        lease: lease.id,
        device: lease.device,
        operator: contract.text.operator.clone(),
        contract_hash: lease.contract_hash.clone(),
        installation: None,
        served_by_json: to_json(&served_by),
        usage: Some(Usage {
            device_micros: started.elapsed().as_micros() as u64,
            ..device.usage()
        }),
        outcome: Some(outcome),
    };
    Some((report, worth_keeping))
}

/// PyTorch takes seconds to load, which would use up the share of the first operator that needs it.
fn start_reference(assignment: &Assignment, shared: &Shared) {
    let has_reference =
        assignment.contract.parsed().is_ok_and(|its| its.references().next().is_some());
    if has_reference && !shared.lab.host_only {
        // Without PyTorch the reference is off, as `doctor` says.
        let _ = PyTorch::shared().version();
    }
}

fn attempt(
    assignment: &Assignment,
    device: &mut Watched<'_>,
    shared: &Shared,
    notebook: &mut Notebook,
) -> Result<(ServedBy, Reported), Failure> {
    let contract = assignment.contract.parsed().map_err(Failure::Unusable)?;
    let Briefed { mut job, examines, mut recorded, is_hurried, mut overdue, .. } =
        from_json("the job", &assignment.lease.job_json)
            .map_err(|status| Failure::Failed(status.message().into()))?;
    let _blobs =
        assignment.blobs.fetch_for(&job).map_err(|error| Failure::Failed(error.to_string()))?;
    if let (Work::Fuzz(work), false) = (&mut job.work, examines) {
        // A parent may date from an older contract.
        for cases in [&mut work.saved, &mut work.parents, &mut recorded, &mut overdue] {
            cases.retain_mut(|case| contract.signature.conform(case).is_ok());
        }
    }
    let served_by = device.served_by(&contract.signature)?.map_err(Failure::Unusable)?;
    device.find_probe(&contract)?;
    let device_number = device_of(assignment.lease.device);
    if let Work::Triage(work) = &job.work
        && work.is_reproducer_check()
    {
        let check = Check { work, contract, served_by: &served_by, shared, device_number };
        let reported = check.run(device, notebook)?;
        return Ok((served_by, reported));
    }
    let mut lab = Lab::new(device, contract, &shared.lab, notebook);
    let fuzzes = matches!(job.work, Work::Fuzz(_)) && !examines && overdue.is_empty();
    // A fuzz job makes that call itself, and looks at what comes of it.
    if !fuzzes {
        lab.load_operator()?;
    }
    let deadline = lab.now() + job.time_budget;
    let result = match &mut job.work {
        Work::Fuzz(work) if examines => fuzz::examine(&mut lab, &mut work.saved, deadline)?,
        Work::Fuzz(work) if !fuzzes => fuzz::wait_out(&mut lab, work, &overdue)?,
        Work::Fuzz(work) => {
            let (lease, operator) = (assignment.lease.id, &assignment.contract.text.operator);
            tracing::debug!(lease, %operator, first_index = work.first_index, "fuzzing");
            let briefing = Briefing { recorded: &recorded, is_hurried };
            let mut reported = fuzz::run_as_briefed(&mut lab, work, briefing, deadline)?;
            (reported.drops, reported.coverage) = (lab.take_drops(), Some(lab.take_coverage()));
            let result = &mut reported.result;
            let checked = aside::compare_with_peers(&mut lab, work, result).and_then(|()| {
                let device = (&shared.target, device_number);
                shared
                    .sanitizer
                    .iter()
                    .try_for_each(|tool| tool.sample(&mut lab, device, work, result))
            });
            if let Err(error @ (DeviceError::Sandbox(_) | DeviceError::Sick(_))) = checked {
                tracing::warn!("the checks after a fuzz job end early: {error}");
            }
            reported
        }
        Work::Triage(work) => {
            let (result, test) = triage::run_and_test(&mut lab, work, deadline)?;
            let mut reported = Reported::default();
            (reported.result.triage, reported.region_test) = (Some(result), test);
            reported
        }
    };
    Ok((served_by, result))
}

/// A message past the limit would end the stream each time it is sent again.
fn fitted(result: &Reported) -> Outcome {
    match to_json(result) {
        json if json.len() < MAX_MESSAGE_BYTES / 2 => Outcome::ResultJson(json),
        json => Outcome::Failed(format!("its result of {} bytes is too large", json.len())),
    }
}

impl ContractSource {
    pub fn new(text: ContractText) -> Self {
        Self { text, parsed: OnceLock::new() }
    }

    /// Parsing checks the operator's name, so a job can call `aclnn*` functions alone.
    fn parsed(&self) -> Result<Arc<Contract>, String> {
        let ContractText { operator, toml, .. } = &self.text;
        let parse = || Contract::parse(operator, toml).map(Arc::new).map_err(|e| e.to_string());
        self.parsed.get_or_init(parse).clone()
    }
}

impl From<CheckError> for Failure {
    fn from(error: CheckError) -> Self {
        match error {
            CheckError::Device(error) => error.into(),
            other => Self::Failed(other.to_string()),
        }
    }
}

impl From<DeviceError> for Failure {
    fn from(error: DeviceError) -> Self {
        match error {
            DeviceError::Interrupted => Self::Interrupted,
            other => Self::Failed(other.to_string()),
        }
    }
}
