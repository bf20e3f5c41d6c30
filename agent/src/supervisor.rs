//! The thread that owns one device: it takes jobs, rests the card, and quarantines it.

mod card;
pub(crate) mod host;
mod job;
mod probe;
mod reproducer;
mod watch;

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use npufuzz_corpus::Corpus;
use npufuzz_model::AnnouncedBuild;
use npufuzz_proto::{DeviceState, DeviceStatus, Installation, Report, to_json};
use npufuzz_sandbox::{Sandbox, SandboxError, Target};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

pub(crate) use self::card::Card;
pub use self::card::Manners;
pub(crate) use self::job::{Assignment, ContractSource};
use self::probe::{KnownGood, Probe};
use self::reproducer::HAS_COMPILER;
use self::watch::Watched;
use crate::lab::{DeviceError, LabSettings, Notebook};

const LONGEST_QUARANTINE: Duration = Duration::from_secs(1800);
/// Expressions and cases are handled by recursion, within their limits.
const STACK_BYTES: usize = 16 << 20;

/// A device's further workers go by its number plus multiples of this.
pub(crate) const WORKER_STEP: u32 = 10_000;

/// What an agent's supervisors have in common.
pub(crate) struct Shared {
    pub target: Target,
    pub lab: LabSettings,
    pub manners: Manners,
    /// For each worker.
    pub spares: usize,
    pub sanitizer: Option<crate::Sanitizer>,
    /// The shipped contracts, whose examples serve as probes.
    pub corpus: Corpus,
    /// The first call that passed on any of the devices.
    pub known_good: OnceLock<KnownGood>,
    pub stop: CancellationToken,
}

pub(crate) enum Event {
    Status(DeviceStatus),
    Report {
        report: Report,
        worth_keeping: bool,
    },
    /// The sandbox is gone and the card is free.
    Ended {
        device: u32,
        panicked: bool,
    },
}

pub(crate) type Assignments = mpsc::Sender<Assignment>;
type Started = Result<(), DeviceError>;

/// The runtime's number for the device of a worker.
pub(crate) fn device_of(worker: u32) -> u32 {
    worker % WORKER_STEP
}

/// The thread ends when the assignments' sender is dropped.
pub(crate) fn spawn(
    device: u32,
    card: Card,
    shared: &Arc<Shared>,
    events: &UnboundedSender<Event>,
) -> (Assignments, oneshot::Receiver<Started>) {
    let (sender, assignments) = mpsc::channel();
    let (started, start) = oneshot::channel();
    let (shared, events) = (shared.clone(), events.clone());
    let work = move || {
        let supervisor = Supervisor {
            device,
            card,
            quarantine: shared.manners.quarantine,
            shared,
            assignments,
            events: events.clone(),
            probe: Probe::default(),
            notebook: Notebook::default(),
        };
        let run = std::panic::AssertUnwindSafe(|| supervisor.run(started));
        let panicked = std::panic::catch_unwind(run).is_err();
        events.send(Event::Ended { device, panicked }).ok();
    };
    // If no thread starts, `start` says so by closing.
    let thread = std::thread::Builder::new().name(format!("device-{device}"));
    thread.stack_size(STACK_BYTES).spawn(work).ok();
    (sender, start)
}

struct Supervisor {
    device: u32,
    card: Card,
    shared: Arc<Shared>,
    assignments: Receiver<Assignment>,
    events: UnboundedSender<Event>,
    probe: Probe,
    notebook: Notebook,
    /// It doubles until a job succeeds.
    quarantine: Duration,
}

/// Why a sandbox was given up.
enum Pause {
    Drained,
    /// The libraries changed on disk.
    NewBuild,
    Rest(Duration),
    Sick(String),
}

impl Supervisor {
    fn run(mut self, started: oneshot::Sender<Started>) {
        let mut started = Some(started);
        loop {
            let sandbox = self.start_sandbox();
            let (sandbox, outcome) = match sandbox {
                Ok(sandbox) => (Ok(sandbox), Ok(())),
                Err(error) => (Err(Pause::Sick(error.to_string())), Err(error)),
            };
            started.take().map(|started| started.send(outcome));
            let pause = sandbox.map_or_else(|pause| pause, |sandbox| self.work(sandbox));
            let goes_on = match pause {
                Pause::Drained => false,
                _ if self.shared.stop.is_cancelled() => false,
                Pause::NewBuild => true,
                Pause::Rest(time) => self.rest(time),
                Pause::Sick(reason) => self.sit_out(reason),
            };
            if !goes_on {
                return;
            }
        }
    }

    fn start_sandbox(&self) -> Result<Sandbox, DeviceError> {
        let device = device_of(self.device);
        let mut sandbox = Sandbox::start(&self.shared.target, device)?;
        if self.device != device && !self.shared.lab.host_only && !sandbox.build().simulated {
            let problem = "several --workers would launch on one card at once, and spoil each \
                other's results; add --host-only, or give more --devices";
            return Err(SandboxError::Devices(problem.to_owned()).into());
        }
        sandbox.keep_spares(self.shared.spares);
        Ok(sandbox)
    }

    fn work(&mut self, mut sandbox: Sandbox) -> Pause {
        let mut news = match self.admit(&mut sandbox) {
            Ok(installation) => Some(installation),
            Err(error) => return Pause::Sick(error.to_string()),
        };
        loop {
            if self.shared.stop.is_cancelled() {
                return Pause::Drained;
            }
            if let Some(time) = self.card.rest_due() {
                return Pause::Rest(time);
            }
            self.announce(DeviceState::Idle, String::new(), news.take());
            let Ok(assignment) = self.assignments.recv() else { return Pause::Drained };
            if let Some(pause) = self.take(&assignment, &mut sandbox) {
                return pause;
            }
        }
    }

    fn admit(&mut self, sandbox: &mut Sandbox) -> Result<Installation, DeviceError> {
        let (mut installation, mut installed) = (self.installation(sandbox), Vec::new());
        for name in self.shared.corpus.names() {
            match sandbox.has_symbol(name)? {
                true => installed.push(name),
                false => installation.missing_operators.push(name.to_owned()),
            }
        }
        self.probe.admit(sandbox, &self.shared, &installed)?;
        Ok(installation)
    }

    /// Runs a job and reports it. Returns why the sandbox cannot go on, if so.
    fn take(&mut self, assignment: &Assignment, sandbox: &mut Sandbox) -> Option<Pause> {
        let installation = self.installation(sandbox);
        let mut device = Watched::new(sandbox, &mut self.probe, &mut self.card, &self.shared);
        let done = job::run(assignment, &mut device, &self.shared, &mut self.notebook);
        if let Some((report, worth_keeping)) = done {
            let report = Report { installation: Some(installation), ..report };
            self.events.send(Event::Report { report, worth_keeping }).ok();
        }
        if device.sickness().is_none() {
            self.quarantine = self.shared.manners.quarantine;
        }
        device.into_pause()
    }

    fn rest(&self, time: Duration) -> bool {
        let reason = format!("too many faults in an hour; back in {} s", time.as_secs());
        tracing::warn!("device {} rests: {reason}", self.device);
        self.announce(DeviceState::Resting, reason, None);
        self.wait(time)
    }

    /// The sandbox is gone by now, so the card is not in use by this agent.
    fn sit_out(&mut self, reason: String) -> bool {
        let time = self.quarantine;
        self.quarantine = (time * 2).min(LONGEST_QUARANTINE.max(time));
        self.announce(DeviceState::Quarantined, reason.clone(), None);
        // An agent none of whose devices start says so itself, and ends.
        if !self.wait(time.min(Duration::from_millis(200))) {
            return false;
        }
        tracing::warn!("device {} is quarantined for {} s: {reason}", self.device, time.as_secs());
        // A card's other workers would reset it at the same time.
        if self.device == device_of(self.device)
            && let Err(problem) = self.card.reset(&self.shared.manners, &self.shared.stop)
        {
            tracing::warn!("device {} was not reset: {problem}", self.device);
        }
        self.wait(time)
    }

    /// Returns `false` as soon as the agent drains. No job comes to a device that has not asked.
    fn wait(&self, time: Duration) -> bool {
        matches!(self.assignments.recv_timeout(time), Err(RecvTimeoutError::Timeout))
    }

    fn installation(&self, sandbox: &Sandbox) -> Installation {
        let build = AnnouncedBuild::new(sandbox.build().clone(), *HAS_COMPILER);
        Installation {
            build_json: to_json(&build),
            host_only: self.shared.lab.host_only,
            timeout_millis: self.shared.lab.timeout.as_millis() as u64,
            missing_operators: Vec::new(),
        }
    }

    fn announce(&self, state: DeviceState, reason: String, installation: Option<Installation>) {
        let status =
            DeviceStatus { device: self.device, state: state.into(), reason, installation };
        self.events.send(Event::Status(status)).ok();
    }
}
