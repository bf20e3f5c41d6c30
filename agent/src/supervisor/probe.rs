//! A call that passed on this device, repeated to tell a bad case from a sick device.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use npufuzz_contract::Contract;
use npufuzz_model::{CallOptions, Case, Depth, Ending, Observation, Signature, StatusClass};
use npufuzz_sandbox::Sandbox;

use super::Shared;
use crate::lab::{Device, DeviceError, loading_limit};

/// When a sandbox starts, examples are tried for so long, or until so many have faulted.
const SEARCH_TIME: Duration = Duration::from_secs(60);
const MAX_FAULTS: usize = 8;
/// One operator's example may fault through its own bug; this many, with none passing, do not.
const FAULTS_OF_A_SICK_DEVICE: usize = 3;
/// A loaded host must not look like a sick device.
const LEAST_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct KnownGood {
    signature: Signature,
    case: Case,
}

#[derive(Default)]
pub(super) struct Probe {
    passed: Option<Passed>,
    /// The operators whose examples were no use.
    rejected: HashSet<String>,
}

struct Passed {
    call: KnownGood,
    /// The outputs, if they were the same twice.
    outputs: Option<Outputs>,
}

type Outputs = Vec<Option<Vec<u8>>>;

#[derive(PartialEq)]
pub(super) enum Candidate {
    Unfit,
    Faulted,
    Passed,
}

impl Probe {
    /// Checks a device whose sandbox has just started, choosing its probe if it has none.
    pub fn admit(
        &mut self,
        device: &mut Sandbox,
        shared: &Shared,
        installed: &[&str],
    ) -> Result<(), DeviceError> {
        if shared.lab.host_only || self.passed.is_some() {
            return self.check(device, shared, false);
        }
        self.rejected.clear();
        let contracts = installed.iter().filter_map(|name| shared.corpus.contract(name).ok());
        let (mut faults, started) = (0, Instant::now());
        for contract in contracts {
            if faults == MAX_FAULTS || started.elapsed() > SEARCH_TIME || shared.stop.is_cancelled()
            {
                break;
            }
            match self.consider(device, shared, &contract)? {
                Candidate::Passed => return Ok(()),
                Candidate::Faulted => faults += 1,
                Candidate::Unfit => {}
            }
        }
        if faults >= FAULTS_OF_A_SICK_DEVICE {
            return Err(DeviceError::Sick(format!(
                "the known-good calls of {faults} operators fault"
            )));
        }
        self.check(device, shared, false)
    }

    /// Takes the contract's example as the probe, if there is none yet and it passes.
    pub fn consider(
        &mut self,
        device: &mut Sandbox,
        shared: &Shared,
        contract: &Contract,
    ) -> Result<Candidate, DeviceError> {
        let wanted = self.passed.is_none()
            && !shared.lab.host_only
            && contract.spec.tags.is_empty()
            && contract.supports(device.build().soc) != Some(false)
            && self.rejected.insert(contract.operator().to_owned())
            && device.served_by(&contract.signature)?.is_ok();
        let Some(case) = contract.example().filter(|_| wanted) else { return Ok(Candidate::Unfit) };
        let call = KnownGood { signature: contract.signature.clone(), case: case.clone() };
        let options = options(loading_limit(shared.lab.timeout));
        let first = device.call_known_good(&call.signature, &call.case, &options)?;
        if first.ending != Ending::Completed {
            return Ok(if is_device_fault(&first) { Candidate::Faulted } else { Candidate::Unfit });
        }
        let (first, second) = (outputs(first), outputs(call.run(device, shared.lab.timeout)?));
        shared.known_good.get_or_init(|| call.clone());
        self.passed = Some(Passed { call, outputs: (first == second).then_some(first) });
        Ok(Candidate::Passed)
    }

    /// A device with no probe of its own must pass the call that another device did.
    pub fn check(
        &mut self,
        device: &mut Sandbox,
        shared: &Shared,
        is_after_a_fault: bool,
    ) -> Result<(), DeviceError> {
        let (call, expected) = match (&self.passed, shared.known_good.get()) {
            (Some(passed), _) => (&passed.call, passed.outputs.as_ref()),
            (None, Some(call)) => (call, None),
            (None, None) => return Ok(()),
        };
        let timeout = shared.lab.timeout.max(LEAST_TIMEOUT);
        if !device.has_called_known_good(&call.case.operator) {
            let options = options(loading_limit(shared.lab.timeout));
            device.call_known_good(&call.signature, &call.case, &options)?;
        }
        if objection(call.run(device, timeout)?, expected).is_none() {
            return Ok(());
        }
        // An earlier case may have left its mark on the process, or a fault on all that are open.
        device.renew()?;
        if let Some(objection) = objection(call.run(device, timeout)?, expected) {
            let operator = &call.case.operator;
            return Err(DeviceError::Sick(format!("a known-good call of {operator} {objection}")));
        }
        if is_after_a_fault {
            device.halve_spares();
        }
        Ok(())
    }
}

impl KnownGood {
    fn run(&self, device: &mut Sandbox, timeout: Duration) -> Result<Observation, DeviceError> {
        Ok(device.call(&self.signature, &self.case, &options(timeout))?)
    }
}

fn options(timeout: Duration) -> CallOptions {
    CallOptions {
        depth: Depth::Launch,
        poison: 0,
        poison_workspace: false,
        read_back: true,
        executor_cache: false,
        timeout,
    }
}

fn objection(observation: Observation, expected: Option<&Outputs>) -> Option<String> {
    Some(match &observation.ending {
        Ending::Completed | Ending::Accepted => {
            let outputs = outputs(observation);
            expected.filter(|expected| **expected != outputs).map(|_| "gives other results")?.into()
        }
        Ending::Failed { code, .. } => format!("returns {code}"),
        Ending::Crashed { cause, .. } => format!("ends with {cause}"),
        Ending::TimedOut { .. } => "times out".into(),
        Ending::NotRun { reason } => format!("cannot run: {reason}"),
    })
}

fn outputs(observation: Observation) -> Outputs {
    observation.tensors.into_iter().map(|tensor| tensor.contents).collect()
}

fn is_device_fault(observation: &Observation) -> bool {
    match observation.ending {
        Ending::Failed { code, .. } => StatusClass::of(code, &observation.message).spoils_process(),
        Ending::TimedOut { .. } => true,
        _ => false,
    }
}
