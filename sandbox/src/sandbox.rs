//! The handle through which the farm calls operators on one device.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use npufuzz_model::{
    Build, CallOptions, Case, Depth, Ending, Observation, ServedBy, Signature, TensorEffects,
};

use crate::arena::Layout;
use crate::effects::{Images, effects};
use crate::headers::Headers;
use crate::launcher::Launcher;
use crate::protocol::{Reply, Request};
use crate::worker::Worker;
use crate::{Platform, SandboxError, Target, identity, self_test};

const LOG_TAIL_BYTES: u64 = 8 << 10;
const REPORT_BYTES: u64 = 64 << 20;
const FINISH_LIMIT: Duration = Duration::from_secs(60);

/// Calls operators in a child process, which it replaces after a fault, a crash or a hang.
///
/// Calls run in the order of submission. An error from `collect` drops all pending calls; the
/// sandbox stays usable.
pub struct Sandbox {
    build: Build,
    platform: Platform,
    /// CANN reads the switch of its executor cache once, so each setting has its own process:
    /// off, then on. Only the worker of the latest call has requests in flight.
    workers: [Worker; 2],
    active: usize,
    /// Pending calls, the oldest first: those that have ended, then those in flight.
    ended: VecDeque<Observation>,
    in_flight: VecDeque<(Layout, bool)>,
    library_time: Duration,
    libraries: HashMap<String, Option<PathBuf>>,
    checked: BTreeMap<String, Signature>,
    headers: HashMap<PathBuf, Headers>,
    launcher: Arc<Launcher>,
}

/// Asks the runtime for its versions and its count of devices. No device is opened.
pub fn describe_platform(target: &Target) -> Result<Platform, SandboxError> {
    Worker::new(Arc::new(Launcher::new(target)?), None, false)?.platform().cloned()
}

impl Sandbox {
    /// `device` is the runtime's number for it, after `ASCEND_RT_VISIBLE_DEVICES`.
    pub fn start(target: &Target, device: u32) -> Result<Self, SandboxError> {
        let launcher = Arc::new(Launcher::new(target)?);
        let worker = |executor_cache| Worker::new(launcher.clone(), Some(device), executor_cache);
        let mut workers = [worker(false)?, worker(true)?];
        let platform = workers[0].platform()?.clone();
        for failure in &platform.load_failures {
            tracing::warn!("a library does not load, so its operators are not fuzzed: {failure}");
        }
        Ok(Self {
            build: identity::build(&launcher.installation, &platform)?,
            platform,
            workers,
            active: 0,
            ended: VecDeque::new(),
            in_flight: VecDeque::new(),
            library_time: Duration::ZERO,
            libraries: HashMap::new(),
            checked: BTreeMap::new(),
            headers: HashMap::new(),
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
        let library = self.library_of(operator)?.ok_or_else(|| {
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
        Ok(served_by)
    }

    /// Makes one call, after those that are pending; they stay to be collected.
    pub fn call(
        &mut self,
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<Observation, SandboxError> {
        self.submit(signature, case, options)?;
        self.settle_all()?;
        self.ended.pop_back().ok_or(SandboxError::NothingPending)
    }

    /// Queues a call of a conformed case. This waits only if the queue is full.
    pub fn submit(
        &mut self,
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<(), SandboxError> {
        if !self.checked.get(&signature.operator).is_some_and(|known| known.same_abi(signature)) {
            self.operator(signature)?;
        }
        let mut options = *options;
        if self.target().host_only && options.depth == Depth::Launch {
            options.depth = Depth::FirstPhase;
        }
        let layout = match Layout::plan(signature, case, options.depth, self.target().memory_limit)
        {
            Ok(layout) => layout,
            Err(reason) => return self.decline(reason),
        };
        let request = Request::Call(layout.call(signature, case, &options)?).encode()?;
        if self.active != usize::from(options.executor_cache) {
            self.settle_all()?;
            self.active = usize::from(options.executor_cache);
        }
        let record = loop {
            match self.workers[self.active]
                .reserve(request.len(), layout.image_bytes(options.depth))
            {
                Some(record) => break record,
                None if self.in_flight.is_empty() => {
                    return self.decline("the case has too many tensors".to_owned());
                }
                None => self.settle_oldest()?,
            }
        };
        self.workers[self.active].push(
            record,
            &request,
            options.depth == Depth::Launch,
            |image| layout.fill(case, options.poison, image),
        )?;
        self.in_flight.push_back((layout, options.read_back));
        Ok(())
    }

    /// Waits for the oldest pending call.
    pub fn collect(&mut self) -> Result<Observation, SandboxError> {
        if self.ended.is_empty() {
            self.settle_oldest()?;
        }
        self.ended.pop_front().ok_or(SandboxError::NothingPending)
    }

    /// Calls that were submitted and not yet collected.
    pub fn pending(&self) -> usize {
        self.ended.len() + self.in_flight.len()
    }

    /// Drops the pending calls without waiting; that costs the process if any is in flight.
    pub fn cancel(&mut self) {
        self.ended.clear();
        self.in_flight.clear();
        self.workers[self.active].cancel();
    }

    /// Later calls run in a fresh process. Pending calls end in the old one first.
    pub fn restart(&mut self) -> Result<(), SandboxError> {
        self.settle_all()?;
        for worker in &mut self.workers {
            worker.stop();
        }
        Ok(())
    }

    /// Overruns a tensor on purpose. The inner error says how the guards failed to show it.
    pub fn test_guards(&mut self) -> Result<Result<(), String>, SandboxError> {
        self.settle_all()?;
        self_test::guards(&mut self.workers[self.active])
    }

    /// How many processes have been started after the first, for any reason.
    pub fn restarts(&self) -> u64 {
        self.workers.iter().map(|worker| worker.started_processes().saturating_sub(1)).sum()
    }

    /// The time that all calls so far have spent in the libraries, copies included.
    pub fn library_time(&self) -> Duration {
        self.library_time
    }

    /// The variables that are set for its processes.
    pub fn environment(&self) -> Result<Vec<(OsString, OsString)>, SandboxError> {
        self.launcher.environment()
    }

    /// Of the process that takes the next call, if it has been started.
    pub fn process_id(&self) -> Option<u32> {
        self.workers[self.active].process_id()
    }

    /// The end of what the processes printed, and of CANN's newest log.
    pub fn log_tail(&self) -> String {
        let logs = &self.launcher.logs;
        logs.output_tail(0, LOG_TAIL_BYTES) + &logs.cann_tail(LOG_TAIL_BYTES)
    }

    /// Shuts the runtime down in good order, and returns what was printed: a wrapper's report.
    pub fn finish(mut self) -> String {
        for worker in &mut self.workers {
            worker.finish(FINISH_LIMIT);
        }
        self.launcher.logs.output_tail(0, REPORT_BYTES)
    }

    fn library_of(&mut self, operator: &str) -> Result<Option<PathBuf>, SandboxError> {
        if let Some(known) = self.libraries.get(operator) {
            return Ok(known.clone());
        }
        self.settle_all()?;
        let worker = &mut self.workers[self.active];
        let mut ask = || worker.ask(&Request::Locate { operator });
        // A process that is killed meanwhile has not said that the operator is missing.
        let reply = ask().and_then(|reply| if reply.last { ask() } else { Ok(reply) })?;
        if reply.last {
            return Err(SandboxError::Internal(format!("it dies while it looks {operator} up")));
        }
        self.libraries.insert(operator.to_owned(), reply.library.clone());
        Ok(reply.library)
    }

    fn decline(&mut self, reason: String) -> Result<(), SandboxError> {
        self.settle_all()?;
        self.ended.push_back(observation(Reply::not_run(reason), Vec::new()));
        Ok(())
    }

    fn settle_all(&mut self) -> Result<(), SandboxError> {
        (0..self.in_flight.len()).try_for_each(|_| self.settle_oldest())
    }

    fn settle_oldest(&mut self) -> Result<(), SandboxError> {
        let (layout, read_back) = self.in_flight.pop_front().ok_or(SandboxError::NothingPending)?;
        let ended = self.workers[self.active].pop(|reply, parts| {
            self.library_time += reply.library_time;
            let images = Images { before: parts.before, after: parts.after };
            let completed = reply.ending == Ending::Completed;
            observation(
                reply,
                if completed { effects(&layout, images, read_back) } else { Vec::new() },
            )
        });
        let ended = ended.inspect_err(|_| self.cancel())?;
        self.ended.push_back(ended);
        Ok(())
    }
}

fn observation(reply: Reply, tensors: Vec<TensorEffects>) -> Observation {
    let Reply { ending, message, workspace_size, has_executor, workspace_overrun, elapsed, .. } =
        reply;
    Observation {
        ending,
        message,
        workspace_size,
        has_executor,
        tensors,
        workspace_overrun,
        elapsed,
    }
}
