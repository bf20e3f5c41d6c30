//! A contract, a device and settings: "run this case" for the oracles and for triage.

mod device;
mod known_good;
mod notebook;

use std::sync::Arc;
use std::time::{Duration, Instant};

use npufuzz_contract::{Contract, Coverage, Judgement, Tag};
use npufuzz_corpus::{Generator, Settings};
use npufuzz_model::{
    Build, CallOptions, Case, Depth, Ending, Hit, Kind, Observation, Signature, Soc, Trace,
};
use npufuzz_policy::{Drops, Excuse, excuses_of, leaves_results_sound};
use npufuzz_sandbox::Target;

pub use device::{Delays, Device, DeviceError};
pub(crate) use known_good::loading_limit;
pub use notebook::Notebook;
use notebook::Notes;

pub use crate::oracle::describe as describe_ending;

use crate::oracle::{self, Applied, Outcome, Trial};

pub struct Lab<'a> {
    device: &'a mut dyn Device,
    contract: Arc<Contract>,
    settings: LabSettings,
    notebook: &'a mut Notebook,
    /// Of the call that was observed last.
    trace: Trace,
    drops: Drops,
    applied: Applied,
    calls: u64,
    /// What the device had waited before this lab.
    waited: Duration,
}

#[derive(Debug, Clone)]
pub struct LabSettings {
    /// Make first-phase calls alone.
    pub host_only: bool,
    /// The base limit for each phase of a call; it grows for cases that are expected to be slow.
    pub timeout: Duration,
    /// A larger case is never allocated: it gets a first phase with descriptors alone.
    pub max_case_bytes: u64,
}

impl From<&Target> for LabSettings {
    fn from(target: &Target) -> Self {
        let (host_only, timeout) = (target.host_only, target.timeout);
        Self { host_only, timeout, max_case_bytes: target.memory_limit }
    }
}

impl Default for LabSettings {
    fn default() -> Self {
        Self { host_only: false, timeout: Duration::from_secs(5), max_case_bytes: 1 << 30 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Thoroughness {
    /// The oracles that need one call.
    AlwaysOn,
    /// Those, and one round of each costly oracle.
    Sampled,
    /// Every oracle, with all its variants.
    Everything,
}

#[derive(Debug, Clone)]
pub struct Examination {
    pub observation: Observation,
    pub judgement: Judgement,
    /// One for each cause; effects of another hit are left out.
    pub hits: Vec<Hit>,
}

impl Examination {
    /// Of the hits, suspect ones included, but for an unwritten output that was not promised.
    pub fn kinds(&self) -> Vec<Kind> {
        let hits = self.hits.iter().filter(|hit| {
            hit.signature.kind != Kind::UnwrittenOutput || !leaves_results_sound(hit)
        });
        hits.map(|hit| hit.signature.kind).collect()
    }
}

impl<'a> Lab<'a> {
    pub fn new(
        device: &'a mut dyn Device,
        contract: Arc<Contract>,
        settings: &LabSettings,
        notebook: &'a mut Notebook,
    ) -> Self {
        let (trace, drops) = (Trace::default(), Drops::default());
        let (settings, applied) = (settings.clone(), Applied::default());
        let waited = device.delays().waited;
        Self { device, contract, settings, notebook, trace, drops, applied, calls: 0, waited }
    }

    /// The time on a clock that stands while a process starts or an operator loads. Deadlines go
    /// by it, so that a job does the same however slow the runtime is to start.
    pub(crate) fn now(&self) -> Instant {
        Instant::now() - self.device.delays().waited.saturating_sub(self.waited)
    }

    /// Runs a conformed case, waiting out the whole time limit if it hangs.
    pub fn examine(
        &mut self,
        case: &Case,
        thoroughness: Thoroughness,
    ) -> Result<Examination, DeviceError> {
        let read_back = thoroughness != Thoroughness::AlwaysOn;
        let options = CallOptions { read_back, ..self.options(case) };
        let mut trial = self.try_out(case, options)?;
        if trial.outcome() == Outcome::Hang && self.may_have_been_loading()? {
            trial = self.try_out(case, options)?;
        }
        self.cover(&trial);
        let hits = oracle::apply(self, &trial, thoroughness)?;
        Ok(trial.into_examination(hits))
    }

    /// Runs the always-on oracles and the costly one behind `like`. If that is a hang, the call is
    /// cut off early, so only [`Self::examine`] can confirm one.
    pub fn probe(&mut self, case: &Case, like: &Hit) -> Result<Examination, DeviceError> {
        let trial = self.try_out(case, oracle::options_like(self, case, like))?;
        let hits = oracle::apply_like(self, &trial, like)?;
        Ok(trial.into_examination(hits))
    }

    /// The case's hit of the same kind as `like`, whatever its cause.
    pub fn shows(&mut self, case: &Case, like: &Hit) -> Result<Option<Hit>, DeviceError> {
        let hits = self.probe(case, like)?.hits;
        Ok(hits.into_iter().find(|hit| hit.signature.kind == like.signature.kind))
    }

    /// Runs `control`, and says whether it lifts all of the hit's excuses.
    pub fn lifts(&mut self, hit: &Hit, control: &Case) -> Result<bool, DeviceError> {
        for excuse in excuses_of(hit) {
            match excuse.control {
                Some(wanted) if oracle::lifts(self, hit, wanted, control)? => {}
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    /// What excuses have dropped since the last time that this was asked.
    pub fn take_drops(&mut self) -> Drops {
        std::mem::take(&mut self.drops)
    }

    pub(crate) fn count_drop(&mut self, excuse: &Excuse, hit: Hit) {
        self.drops.count(excuse, hit);
    }

    /// What the cases of a fuzz job have had since the last time that this was asked.
    pub(crate) fn take_coverage(&mut self) -> Coverage {
        std::mem::take(&mut self.applied).into_coverage()
    }

    pub(crate) fn cover(&mut self, trial: &Trial<'_>) {
        self.applied.note_call(&self.contract, self.device.build().soc, trial);
    }

    pub(crate) fn applied(&mut self) -> &mut Applied {
        &mut self.applied
    }

    /// How many calls the device has answered.
    pub(crate) fn calls(&self) -> u64 {
        self.calls
    }

    /// Makes the calls for what they leave behind in the process.
    pub fn play(&mut self, history: &[Case]) -> Result<(), DeviceError> {
        history.iter().try_for_each(|case| self.call(case, &self.options(case)).map(drop))
    }

    pub fn restart(&mut self) -> Result<(), DeviceError> {
        self.device.restart()
    }

    pub fn contract(&self) -> &Arc<Contract> {
        &self.contract
    }

    pub fn soc(&self) -> Soc {
        self.device.build().soc
    }

    pub fn build(&self) -> &Build {
        self.device.build()
    }

    pub(crate) fn generator(&self, settings: Settings) -> Generator {
        Generator::new(self.contract.clone(), self.soc(), settings).for_chip(&self.build().chip)
    }

    pub fn host_only(&self) -> bool {
        self.settings.host_only
    }

    pub fn settings(&self) -> &LabSettings {
        &self.settings
    }

    /// Sets the size past which a case gets descriptors alone, and gives the former one.
    pub(crate) fn limit_bytes(&mut self, limit: u64) -> u64 {
        std::mem::replace(&mut self.settings.max_case_bytes, limit)
    }

    pub fn device(&mut self) -> &mut dyn Device {
        self.device
    }

    pub(crate) fn delays(&self) -> Delays {
        self.device.delays()
    }

    pub(crate) fn notes(&mut self) -> &mut Notes {
        self.notebook.notes_mut(self.contract.operator())
    }

    pub(crate) fn judge(&self, case: &Case) -> Judgement {
        self.contract.judge(case, self.soc())
    }

    pub fn fits_in_memory(&self, case: &Case) -> bool {
        case.bytes().is_some_and(|bytes| bytes <= self.settings.max_case_bytes)
    }

    /// How a plain call of the case is made.
    pub(crate) fn options(&self, case: &Case) -> CallOptions {
        let depth = match (self.fits_in_memory(case), self.settings.host_only) {
            (false, _) => Depth::Descriptors,
            (true, true) => Depth::FirstPhase,
            (true, false) => Depth::Launch,
        };
        CallOptions {
            depth,
            poison: 0,
            poison_workspace: false,
            read_back: false,
            executor_cache: false,
            timeout: self.notebook.limit(self.paced(case), self.settings.timeout),
        }
    }

    /// A limit that spares most of the wait for a hang, but proves none.
    pub(crate) fn cut_off(&self, case: &Case) -> Duration {
        self.notebook.cut_off(self.paced(case), self.settings.timeout)
    }

    /// The case whose size predicts the time. Descriptors alone take no longer for being large.
    fn paced<'c>(&'c self, case: &'c Case) -> &'c Case {
        self.contract.example().filter(|_| !self.fits_in_memory(case)).unwrap_or(case)
    }

    pub(crate) fn try_out<'c>(
        &mut self,
        case: &'c Case,
        options: CallOptions,
    ) -> Result<Trial<'c>, DeviceError> {
        let observation = self.call(case, &options)?;
        let (trace, judgement) = (self.take_trace(), self.judge(case));
        Ok(Trial { case, options, observation, trace, judgement, repoisoned: None })
    }

    pub(crate) fn call(
        &mut self,
        case: &Case,
        options: &CallOptions,
    ) -> Result<Observation, DeviceError> {
        self.observe(case, options, |device, signature| device.call(signature, case, options))
    }

    /// The same case and options must go to [`Self::collect`], in the same order.
    pub(crate) fn submit(&mut self, case: &Case, options: &CallOptions) -> Result<(), DeviceError> {
        match self.obstacle(case, options) {
            Some(_) => Ok(()),
            None => self.device.submit(&self.contract.signature, case, options),
        }
    }

    /// Like [`Self::submit`], for a caller that makes calls of its own before it collects this one.
    pub(crate) fn defer(&mut self, case: &Case, options: &CallOptions) -> Result<(), DeviceError> {
        match self.obstacle(case, options) {
            Some(_) => Ok(()),
            None => self.device.defer(&self.contract.signature, case, options),
        }
    }

    pub(crate) fn collect(
        &mut self,
        case: &Case,
        options: &CallOptions,
    ) -> Result<Observation, DeviceError> {
        self.observe(case, options, |device, _| device.collect())
    }

    /// The trace of the call that [`Self::call`] or [`Self::collect`] returned last.
    pub(crate) fn take_trace(&mut self) -> Trace {
        std::mem::take(&mut self.trace)
    }

    fn observe(
        &mut self,
        case: &Case,
        options: &CallOptions,
        wait: impl FnOnce(&mut dyn Device, &Signature) -> Result<Observation, DeviceError>,
    ) -> Result<Observation, DeviceError> {
        if let Some(reason) = self.obstacle(case, options) {
            self.trace = Trace::default();
            return Ok(not_run(reason));
        }
        let observation = wait(self.device, &self.contract.signature)?;
        (self.trace, self.calls) = (self.device.take_trace(), self.calls + 1);
        self.notebook.note_call(case, options, &observation);
        Ok(observation)
    }

    /// Why whatever came of the call would be the farm's own doing.
    fn obstacle(&self, case: &Case, options: &CallOptions) -> Option<&'static str> {
        if case.bytes().is_none_or(|bytes| bytes > i64::MAX as u64) {
            Some("the case's size in bytes overflows")
        } else if options.depth == Depth::Descriptors && self.contract.has_tag(Tag::HostRead) {
            Some("the case is past the memory limit, and the first phase reads its tensors")
        } else {
            None
        }
    }
}

fn not_run(reason: &str) -> Observation {
    Observation {
        ending: Ending::NotRun { reason: reason.to_owned() },
        message: String::new(),
        workspace_size: None,
        has_executor: false,
        tensors: Vec::new(),
        workspace_overrun: None,
        elapsed: Duration::ZERO,
        history: Vec::new(),
    }
}
