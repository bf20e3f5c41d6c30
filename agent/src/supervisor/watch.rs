//! The device as one job sees it: probed after each fault, with its time accounted for.

use std::time::{Duration, Instant};

use npufuzz_contract::Contract;
use npufuzz_model::{
    Build, CallOptions, Case, Ending, Observation, Phase, ServedBy, Signature, StatusClass, Trace,
};
use npufuzz_proto::Usage;
use npufuzz_sandbox::{Sandbox, SandboxError};

use super::{Card, Pause, Probe, Shared};
use crate::lab::{Delays, Device, DeviceError};

pub(super) struct Watched<'a> {
    sandbox: &'a mut Sandbox,
    probe: &'a mut Probe,
    card: &'a mut Card,
    shared: &'a Shared,
    usage: Usage,
    restarts_before: u64,
    library_time_before: Duration,
    waiting_time_before: Duration,
    /// Once set, the job makes no more calls.
    pause: Option<Pause>,
    /// Of the job's last call. A probe that follows a fault would replace the sandbox's.
    trace: Trace,
}

impl<'a> Watched<'a> {
    pub fn new(
        sandbox: &'a mut Sandbox,
        probe: &'a mut Probe,
        card: &'a mut Card,
        shared: &'a Shared,
    ) -> Self {
        let (restarts_before, library_time_before) = (sandbox.restarts(), sandbox.library_time());
        Self {
            waiting_time_before: sandbox.waiting_time(),
            sandbox,
            probe,
            card,
            shared,
            usage: Usage::default(),
            restarts_before,
            library_time_before,
            pause: None,
            trace: Trace::default(),
        }
    }

    pub fn sickness(&self) -> Option<&str> {
        if let Some(Pause::Sick(sickness)) = &self.pause { Some(sickness) } else { None }
    }

    pub fn into_pause(self) -> Option<Pause> {
        self.pause
    }

    pub fn usage(&self) -> Usage {
        let sandbox_restarts = self.sandbox.restarts() - self.restarts_before;
        let library_time = self.sandbox.library_time() - self.library_time_before;
        let library_micros = library_time.as_micros() as u64;
        let waiting_time = self.sandbox.waiting_time() - self.waiting_time_before;
        let recovery_micros = self.usage.recovery_micros + waiting_time.as_micros() as u64;
        Usage { sandbox_restarts, library_micros, recovery_micros, ..self.usage.clone() }
    }

    /// Where no shipped operator is installed, the job's own example may do.
    pub fn find_probe(&mut self, contract: &Contract) -> Result<(), DeviceError> {
        self.guarded(|this| this.probe.consider(this.sandbox, this.shared, contract).map(drop))
    }

    /// A device that gives wrong bytes raises no fault, so it is also probed before hits leave it.
    pub fn end_job(&mut self, has_hits: bool) {
        let ended = Device::cancel(self.sandbox).and_then(|()| {
            if has_hits && self.pause.is_none() { self.recover(false) } else { Ok(()) }
        });
        self.note(ended).ok();
    }

    pub fn sandbox(&self) -> &Sandbox {
        self.sandbox
    }

    /// Makes a call in a process of its own, for its log.
    pub fn log_of_call(
        &mut self,
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<String, DeviceError> {
        self.guarded(|this| {
            let (seen, log) = this.sandbox.call_alone(signature, case, options)?;
            this.inspect(seen).map(|_| log)
        })
    }

    /// Counts a fault that another program brings on the card.
    pub fn note_fault(&mut self) {
        self.card.note_fault();
    }

    fn guarded<T>(
        &mut self,
        act: impl FnOnce(&mut Self) -> Result<T, DeviceError>,
    ) -> Result<T, DeviceError> {
        if let Some(sickness) = self.sickness() {
            return Err(DeviceError::Sick(sickness.to_owned()));
        }
        if self.shared.stop.is_cancelled() {
            return Err(DeviceError::Interrupted);
        }
        let done = act(self);
        self.note(done)
    }

    fn note<T>(&mut self, done: Result<T, DeviceError>) -> Result<T, DeviceError> {
        done.inspect_err(|error| {
            let pause = match error {
                DeviceError::Sandbox(SandboxError::InstallationChanged(_)) => Pause::NewBuild,
                // These are the job's trouble, and not the device's.
                DeviceError::Sandbox(
                    SandboxError::Unavailable(_) | SandboxError::Mismatch { .. },
                ) => return,
                DeviceError::Sick(reason) => Pause::Sick(reason.clone()),
                other => Pause::Sick(other.to_string()),
            };
            self.pause.get_or_insert(pause);
        })
    }

    fn inspect(&mut self, observation: Observation) -> Result<Observation, DeviceError> {
        self.trace = self.sandbox.take_trace();
        let (fault, phase, class) = match &observation.ending {
            Ending::Crashed { phase, .. } => ("crash".to_owned(), *phase, None),
            Ending::TimedOut { phase, .. } => ("timeout".to_owned(), *phase, None),
            Ending::Failed { phase, code } => match StatusClass::of(*code, &observation.message) {
                class if class.spoils_process() => (code.to_string(), *phase, Some(class)),
                _ => return Ok(observation),
            },
            Ending::Accepted | Ending::Completed | Ending::NotRun { .. } => return Ok(observation),
        };
        *self.usage.faults.entry(fault.clone()).or_default() += 1;
        if class == Some(StatusClass::Hardware) {
            return Err(DeviceError::Sick(format!("it returned the hardware code {fault}")));
        }
        if matches!(phase, Phase::Launch | Phase::Synchronize) {
            self.card.note_fault();
        }
        // A first phase that crashes or hangs has given the device nothing to do.
        if phase != Phase::First || class.is_some() {
            self.recover(true)?;
        }
        Ok(observation)
    }

    fn recover(&mut self, is_after_a_fault: bool) -> Result<(), DeviceError> {
        let (started, waited) = (Instant::now(), self.sandbox.waiting_time());
        let checked = self.probe.check(self.sandbox, self.shared, is_after_a_fault);
        let probing = started.elapsed().saturating_sub(self.sandbox.waiting_time() - waited);
        self.usage.recovery_micros += probing.as_micros() as u64;
        checked
    }
}

impl Device for Watched<'_> {
    fn build(&self) -> &Build {
        self.sandbox.build()
    }

    fn served_by(
        &mut self,
        signature: &Signature,
    ) -> Result<Result<ServedBy, String>, DeviceError> {
        self.guarded(|this| Device::served_by(this.sandbox, signature))
    }

    fn call(
        &mut self,
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<Observation, DeviceError> {
        self.guarded(|this| {
            Device::call(this.sandbox, signature, case, options).and_then(|seen| this.inspect(seen))
        })
    }

    fn call_known_good(
        &mut self,
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<Observation, DeviceError> {
        self.guarded(|this| {
            let seen = this.sandbox.call_known_good(signature, case, options)?;
            this.inspect(seen)
        })
    }

    fn lacks_known_good(&self, operator: &str) -> bool {
        self.sandbox.lacks_known_good(operator)
    }

    fn is_cache_warm(&mut self, operator: &str) -> bool {
        self.sandbox.is_cache_warm(operator)
    }

    fn delays(&self) -> Delays {
        self.sandbox.delays()
    }

    fn submit(
        &mut self,
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<(), DeviceError> {
        self.guarded(|this| Device::submit(this.sandbox, signature, case, options))
    }

    fn defer(
        &mut self,
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<(), DeviceError> {
        self.guarded(|this| Device::defer(this.sandbox, signature, case, options))
    }

    fn collect(&mut self) -> Result<Observation, DeviceError> {
        self.guarded(|this| Device::collect(this.sandbox).and_then(|seen| this.inspect(seen)))
    }

    fn take_trace(&mut self) -> Trace {
        std::mem::take(&mut self.trace)
    }

    fn cancel(&mut self) -> Result<(), DeviceError> {
        let cancelled = Device::cancel(self.sandbox);
        self.note(cancelled)
    }

    fn restart(&mut self) -> Result<(), DeviceError> {
        self.guarded(|this| Device::restart(this.sandbox))
    }

    fn vacate(&mut self) -> Result<(), DeviceError> {
        self.guarded(|this| Device::vacate(this.sandbox))
    }

    fn log_tail(&mut self) -> String {
        Device::log_tail(self.sandbox)
    }
}
