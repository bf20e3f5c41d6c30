//! The one way that oracles and triage reach a device.

use std::time::Duration;

use npufuzz_model::{Build, CallOptions, Case, Observation, ServedBy, Signature, Trace};
use npufuzz_sandbox::{Sandbox, SandboxError};

/// Makes calls, and replaces its process by itself after a fault, a crash or a hang.
pub trait Device {
    fn build(&self) -> &Build;

    /// The inner error says why the operator cannot be called here.
    fn served_by(&mut self, signature: &Signature)
    -> Result<Result<ServedBy, String>, DeviceError>;

    /// Waits for the call. Submitted calls stay to be collected.
    fn call(
        &mut self,
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<Observation, DeviceError>;

    /// Like [`Self::call`], for a call by which the device may load and test its processes.
    fn call_known_good(
        &mut self,
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<Observation, DeviceError> {
        self.call(signature, case, options)
    }

    /// Whether it has a use for [`Self::call_known_good`] of the operator, and has not had that.
    fn lacks_known_good(&self, _operator: &str) -> bool {
        false
    }

    /// Whether a call with the executor cache on would start at once. If not, a later one may.
    fn is_cache_warm(&mut self, _operator: &str) -> bool {
        true
    }

    fn delays(&self) -> Delays {
        Delays::default()
    }

    /// Queues a call without waiting for it.
    fn submit(
        &mut self,
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<(), DeviceError>;

    /// Queues a call that may be held back until the device would idle between two [`Self::call`]s.
    fn defer(
        &mut self,
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<(), DeviceError> {
        self.submit(signature, case, options)
    }

    /// Waits for the oldest submitted call.
    fn collect(&mut self) -> Result<Observation, DeviceError>;

    /// The trace of the call that [`Self::call`] or [`Self::collect`] returned last.
    fn take_trace(&mut self) -> Trace {
        Trace::default()
    }

    /// Drops the submitted calls.
    fn cancel(&mut self) -> Result<(), DeviceError>;

    /// Makes the next call in a fresh process.
    fn restart(&mut self) -> Result<(), DeviceError>;

    /// Makes room on the device for another program.
    fn vacate(&mut self) -> Result<(), DeviceError> {
        self.restart()
    }

    /// The end of CANN's log, which may tell of any earlier call.
    fn log_tail(&mut self) -> String;
}

/// How slow the runtime is to start, as far as that has been seen.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Delays {
    /// The longest that an operator has taken to load.
    pub load: Duration,
    /// To start a process and load an operator in it.
    pub replacement: Duration,
    /// What all calls so far have waited for either.
    pub waited: Duration,
}

/// The farm's own trouble, which is never a finding.
#[derive(Debug, thiserror::Error)]
pub enum DeviceError {
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error("the device is sick: {0}")]
    Sick(String),
    /// The agent is shutting down.
    #[error("interrupted")]
    Interrupted,
}

impl Device for Sandbox {
    fn build(&self) -> &Build {
        Sandbox::build(self)
    }

    fn served_by(
        &mut self,
        signature: &Signature,
    ) -> Result<Result<ServedBy, String>, DeviceError> {
        match self.operator(signature) {
            Ok(served_by) => Ok(Ok(served_by)),
            Err(why @ SandboxError::Unavailable(_)) => Ok(Err(why.to_string())),
            Err(error) => Err(error.into()),
        }
    }

    fn call(
        &mut self,
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<Observation, DeviceError> {
        Ok(Sandbox::call(self, signature, case, options)?)
    }

    fn call_known_good(
        &mut self,
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<Observation, DeviceError> {
        Ok(Sandbox::call_known_good(self, signature, case, options)?)
    }

    fn lacks_known_good(&self, operator: &str) -> bool {
        !self.has_called_known_good(operator)
    }

    fn is_cache_warm(&mut self, operator: &str) -> bool {
        Sandbox::is_cache_warm(self, operator)
    }

    fn delays(&self) -> Delays {
        let (load, replacement) = (self.load_time(), self.replacement_time());
        Delays { load, replacement, waited: self.waiting_time() }
    }

    fn submit(
        &mut self,
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<(), DeviceError> {
        Ok(Sandbox::submit(self, signature, case, options)?)
    }

    fn defer(
        &mut self,
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<(), DeviceError> {
        Ok(Sandbox::defer(self, signature, case, options)?)
    }

    fn collect(&mut self) -> Result<Observation, DeviceError> {
        Ok(Sandbox::collect(self)?)
    }

    fn take_trace(&mut self) -> Trace {
        Sandbox::take_trace(self)
    }

    fn cancel(&mut self) -> Result<(), DeviceError> {
        Sandbox::cancel(self);
        Ok(())
    }

    fn restart(&mut self) -> Result<(), DeviceError> {
        Ok(Sandbox::restart(self)?)
    }

    fn vacate(&mut self) -> Result<(), DeviceError> {
        Ok(Sandbox::vacate(self)?)
    }

    fn log_tail(&mut self) -> String {
        Sandbox::log_tail(self)
    }
}
