//! An operator's first call on a device, which loads it and tells how long that takes.

use std::time::Duration;

use npufuzz_model::{CallOptions, Case};

use super::{DeviceError, Lab};
use crate::oracle::Trial;

/// Until a load has been seen to end, nothing tells it from a hang but a longer wait.
const LOADING_LIMITS: u32 = 4;
const LEAST_LOADING_TIME: Duration = Duration::from_secs(10);

impl Lab<'_> {
    /// Makes the known-good call, unless the device has had it.
    pub(crate) fn load_operator(&mut self) -> Result<(), DeviceError> {
        let contract = self.contract.clone();
        match contract.example().filter(|_| self.device.lacks_known_good(contract.operator())) {
            Some(example) => self.try_known_good(example).map(drop),
            None => Ok(()),
        }
    }

    pub(crate) fn try_known_good<'c>(
        &mut self,
        example: &'c Case,
    ) -> Result<Trial<'c>, DeviceError> {
        let usual = self.options(example);
        let timeout = loading_limit(self.settings.timeout).max(usual.timeout);
        let options = CallOptions { timeout, ..usual };
        let observation = self.observe(example, &options, |device, signature| {
            device.call_known_good(signature, example, &options)
        })?;
        let (trace, judgement) = (self.take_trace(), self.judge(example));
        Ok(Trial { case: example, options, observation, trace, judgement, repoisoned: None })
    }

    /// For a call that has not returned: whether its operator now turns out to be slow to load.
    pub(super) fn may_have_been_loading(&mut self) -> Result<bool, DeviceError> {
        let known = self.delays().load;
        self.load_operator()?;
        Ok(self.delays().load > known)
    }
}

/// The limit of a known-good call, for a base limit of `timeout`.
pub(crate) fn loading_limit(timeout: Duration) -> Duration {
    timeout.saturating_mul(LOADING_LIMITS).max(LEAST_LOADING_TIME)
}
