//! The handle through which the farm calls operators on one device.

mod alone;
mod thrift;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use npufuzz_model::{Build, CallOptions, Case, Depth, Observation, ServedBy, Signature, Trace};

use crate::arena::Layout;
use crate::headers::Headers;
use crate::launcher::Launcher;
use crate::pool::Pool;
use crate::protocol::{Call, Located, Request};
use crate::queue::{self, Prepared, Queue};
use crate::worker::Worker;
use crate::{Platform, SandboxError, Target, identity, release, self_test};

const LOG_TAIL_BYTES: u64 = 8 << 10;
const REPORT_BYTES: u64 = 64 << 20;
const FINISH_LIMIT: Duration = Duration::from_secs(60);

/// Calls operators in a child process, which it replaces after a fault, a crash or a hang.
///
/// Calls are collected in the order of submission. An error from `collect` drops all pending calls; the
/// sandbox stays usable.
pub struct Sandbox {
    build: Build,
    platform: Platform,
    queue: Queue,
    libraries: HashMap<String, Option<Located>>,
    checked: BTreeMap<String, Signature>,
    headers: HashMap<PathBuf, Headers>,
    /// The operators whose known-good calls have been made, whatever came of that.
    vouched: HashSet<String>,
    launcher: Arc<Launcher>,
}

/// Asks the runtime for its versions and its count of devices. No device is opened.
pub fn describe_platform(target: &Target) -> Result<Platform, SandboxError> {
    Worker::new(Arc::new(Launcher::new(target)?), 0, None)?.platform().cloned()
}

impl Sandbox {
    /// `device` is the runtime's number for it, after `ASCEND_RT_VISIBLE_DEVICES`.
    pub fn start(target: &Target, device: u32) -> Result<Self, SandboxError> {
        let launcher = Arc::new(Launcher::new(target)?);
        let mut pool = Pool::start(launcher.clone(), device)?;
        let platform = pool.worker_mut().platform()?.clone();
        for failure in &platform.load_failures {
            tracing::warn!("a library does not load, so its operators are not fuzzed: {failure}");
        }
        let mut build = identity::build(&launcher.installation, &platform)?;
        build.simulated |= pool.worker().has_model();
        let nnopbase = platform.versions.get("opbase").or(build.cann_version.as_ref());
        let latches =
            !build.lacks_deterministic_mode && release::latches_deterministic_mode(nnopbase);
        Ok(Self {
            build,
            platform,
            queue: Queue::new(pool, latches),
            libraries: HashMap::new(),
            checked: BTreeMap::new(),
            headers: HashMap::new(),
            vouched: HashSet::new(),
            launcher,
        })
    }

    pub fn build(&self) -> &Build {
        &self.build
    }

    pub fn platform(&self) -> &Platform {
        &self.platform
    }

    pub fn target(&self) -> &Target {
        &self.launcher.target
    }

    /// Whether a library has both phases of the operator. No header is read.
    pub fn has_symbol(&mut self, operator: &str) -> Result<bool, SandboxError> {
        Ok(self.library_of(operator)?.is_some())
    }

    /// What serves the operator, or [`SandboxError::Unavailable`] with the reason.
    pub fn operator(&mut self, signature: &Signature) -> Result<ServedBy, SandboxError> {
        let operator = &signature.operator;
        signature.check().map_err(|error| SandboxError::Unavailable(error.to_string()))?;
        let Located { library, is_on_model } = self.library_of(operator)?.ok_or_else(|| {
            let home = self.launcher.installation.home.display();
            SandboxError::Unavailable(format!(
                "{operator} is not installed: no library of {home} or of a custom package has both its phases"
            ))
        })?;
        let installation = &self.launcher.installation;
        let include = match installation.vendor_of(&library) {
            Some(root) => Some(root.join("op_api/include")),
            None => installation.include_folder(),
        };
        let headers = include.map(|folder| {
            self.headers.entry(folder).or_insert_with_key(|folder| Headers::read(folder))
        });
        let prototype = headers.and_then(|headers| headers.prototype(operator));
        prototype
            .map(|prototype| prototype.check(signature))
            .transpose()
            .map_err(SandboxError::Unavailable)?;
        let header = prototype.map(|prototype| prototype.header.clone());
        let served_by = identity::served_by(installation, &library, header)?;
        self.checked.insert(operator.clone(), signature.clone());
        Ok(if is_on_model { served_by.on_the_model() } else { served_by })
    }

    /// Makes one call, after those submitted and before those deferred. All stay to be collected.
    pub fn call(
        &mut self,
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<Observation, SandboxError> {
        match self.prepare(signature, case, options)? {
            Ok(call) => self.queue.call(call),
            Err(reason) => {
                self.take_trace();
                Ok(queue::not_run(reason))
            }
        }
    }

    /// Queues a call of a conformed case. This waits only if the queue is full.
    pub fn submit(
        &mut self,
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<(), SandboxError> {
        match self.prepare(signature, case, options)? {
            Ok(call) => self.queue.submit(call),
            Err(reason) => self.queue.decline(reason),
        }
    }

    /// Like [`Self::submit`], but the call is held back for a time when the device would idle:
    /// while the caller studies the result of a [`Self::call`] and prepares the next.
    pub fn defer(
        &mut self,
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<(), SandboxError> {
        match self.prepare(signature, case, options)? {
            Ok(call) => self.queue.defer(call.into_owned()),
            Err(reason) => self.queue.decline(reason),
        }
    }

    /// Waits for the oldest pending call.
    pub fn collect(&mut self) -> Result<Observation, SandboxError> {
        self.queue.collect()
    }

    /// The trace of the call that [`Self::call`] or [`Self::collect`] returned last.
    pub fn take_trace(&mut self) -> Trace {
        std::mem::take(&mut self.queue.trace)
    }

    /// Calls that were submitted or deferred, and not yet collected.
    pub fn pending(&self) -> usize {
        self.queue.len()
    }

    /// Drops the pending calls without waiting; that costs the process if any is in flight.
    pub fn cancel(&mut self) {
        self.queue.cancel();
    }

    /// Later calls run in a fresh process. Calls in flight end in the old one first.
    pub fn restart(&mut self) -> Result<(), SandboxError> {
        self.queue.idle_pool().map(Pool::restart)
    }

    /// Overruns a tensor on purpose. The inner error says how the guards failed to show it.
    pub fn test_guards(&mut self) -> Result<Result<(), String>, SandboxError> {
        self_test::guards(&mut self.queue)
    }

    /// How many processes have been replaced, for any reason.
    pub fn restarts(&self) -> u64 {
        self.queue.pool.restarts
    }

    /// The time that all calls so far have spent in the libraries, copies included.
    pub fn library_time(&self) -> Duration {
        self.queue.library_time
    }

    /// The variables that are set for its processes.
    pub fn environment(&self) -> Result<Vec<(OsString, OsString)>, SandboxError> {
        self.launcher.environment()
    }

    /// Of the process that takes the next call, if it has been started.
    pub fn process_id(&self) -> Option<u32> {
        self.queue.pool.worker().process_id()
    }

    /// The end of what the processes printed, and of CANN's newest log. It may tell of any earlier
    /// call, so only the log of [`Self::call_alone`] is fit to be published.
    pub fn log_tail(&self) -> String {
        let logs = &self.launcher.logs;
        logs.output_tails(LOG_TAIL_BYTES) + &logs.cann_tail(LOG_TAIL_BYTES)
    }

    /// Shuts the runtime down in good order, and returns what was printed: a wrapper's report.
    pub fn finish(self) -> String {
        for mut worker in self.queue.pool.into_residents() {
            worker.finish(FINISH_LIMIT);
        }
        self.launcher.logs.output_tails(REPORT_BYTES)
    }

    fn library_of(&mut self, operator: &str) -> Result<Option<Located>, SandboxError> {
        if let Some(known) = self.libraries.get(operator) {
            return Ok(known.clone());
        }
        let mut ask = || self.queue.ask(&Request::Locate { operator }, 0, |_| {}, |reply, _| reply);
        // A process that is killed meanwhile has not said that the operator is missing.
        let reply = ask().and_then(|reply| if reply.last { ask() } else { Ok(reply) })?;
        if reply.last {
            return Err(SandboxError::Internal(format!("it dies while it looks {operator} up")));
        }
        self.libraries.insert(operator.to_owned(), reply.library.clone());
        Ok(reply.library)
    }

    /// The inner error says why the case must not be allocated.
    fn prepare<'c>(
        &mut self,
        signature: &Signature,
        case: &'c Case,
        options: &CallOptions,
    ) -> Result<Result<Prepared<'c>, String>, SandboxError> {
        if !self.checked.get(&signature.operator).is_some_and(|known| known.same_abi(signature)) {
            self.operator(signature)?;
        }
        let (mut options, target) = (*options, self.target());
        if target.host_only && options.depth == Depth::Launch {
            options.depth = Depth::FirstPhase;
        }
        let layout = match Layout::plan(signature, case, options.depth, target.memory_limit) {
            Ok(layout) => layout,
            Err(reason) => return Ok(Err(reason)),
        };
        let call = layout.call(signature, case, &options)?;
        let request = Request::Call(Call { load_time: self.load_time(), ..call }).encode()?;
        Ok(Ok(Prepared { case: Cow::Borrowed(case), options, layout, request }))
    }
}
