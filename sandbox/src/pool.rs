//! The processes that hold one device, and which of them makes the next call.
//!
//! A real runtime takes seconds to start and to load an operator, and must not be forked. So
//! *residents* keep their operators loaded, and *spares* get ready while a resident works.

mod admission;
mod loads;
mod placement;
mod spares;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) use self::loads::{KnownGood, Loads};
use crate::SandboxError;
use crate::history::History;
use crate::launcher::Launcher;
use crate::memory::private_bytes_of;
use crate::protocol::Reply;
use crate::symbols::Symbols;
use crate::worker::{IDLE_DEATHS, Worker};

/// The settings that CANN reads once, so that each needs processes of its own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Mode {
    pub executor_cache: bool,
    pub deterministic: bool,
}

pub(crate) struct Pool {
    launcher: Arc<Launcher>,
    device: u32,
    members: Vec<Member>,
    /// The only member that is sent calls, and the operator that it was chosen for.
    active: usize,
    operator: String,
    pub loads: Loads,
    symbols: Symbols,
    /// With none, one spare still initialises the runtime.
    most_spares: usize,
    /// Whether the driver has failed to bear all processes.
    is_crowded: bool,
    /// The modes in which a process has ended. Where one has, more will.
    replaced: HashSet<Mode>,
    /// The operator that ended the last process, and how many since a fresh one was asked for.
    losing: Option<(String, u32)>,
    wants_fresh: bool,
    /// The shortest so far, since a device's first process also brings it the kernel packages.
    start_time: Option<Duration>,
    /// The host memory of the first process, and then of that with the first operator loaded.
    process_bytes: u64,
    pub restarts: u64,
    /// For processes to start and operators to load.
    pub waiting_time: Duration,
}

/// A worker, and what its present process has done.
struct Member {
    worker: Worker,
    mode: Mode,
    is_resident: bool,
    /// Those that it has called, or has queued a warm-up for.
    operators: HashSet<String>,
    /// The operators of the queued requests whose replies nobody waits for.
    warm_ups: Vec<String>,
    /// The operator whose known-good call it keeps.
    remembers: Option<String>,
    /// When its start and its warm-ups should be over.
    ready_at: Instant,
    last_used: Instant,
    history: History,
}

impl Pool {
    /// Waits for its first process.
    pub fn start(launcher: Arc<Launcher>, device: u32) -> Result<Self, SandboxError> {
        let mut pool = Self {
            launcher,
            device,
            members: Vec::new(),
            active: 0,
            operator: String::new(),
            loads: Loads::default(),
            symbols: Symbols::default(),
            most_spares: 1,
            is_crowded: false,
            replaced: HashSet::new(),
            losing: None,
            wants_fresh: false,
            start_time: None,
            process_bytes: 0,
            restarts: 0,
            waiting_time: Duration::ZERO,
        };
        pool.active = pool.order(Mode::default())?;
        pool.admit(pool.active)?;
        pool.weigh_process();
        Ok(pool)
    }

    fn weigh_process(&mut self) {
        self.process_bytes = self.worker().process_id().and_then(private_bytes_of).unwrap_or(0);
    }

    pub fn keep_spares(&mut self, most: usize) {
        self.most_spares = most;
        self.loads.allow_recovery(most > 0 && self.launcher.target.wrapper.is_empty());
        self.order_spares();
    }

    pub fn worker(&self) -> &Worker {
        &self.members[self.active].worker
    }

    pub fn worker_mut(&mut self) -> &mut Worker {
        &mut self.members[self.active].worker
    }

    pub fn worker_number(&self) -> usize {
        self.active
    }

    pub fn history(&mut self) -> &mut History {
        &mut self.members[self.active].history
    }

    /// Whether such a call would go where the latest did, or to the process that replaces that one.
    pub fn serves(&self, mode: Mode, operator: &str) -> bool {
        self.members[self.active].mode == mode && self.operator == operator && !self.wants_fresh
    }

    pub fn has_process(&self) -> bool {
        self.members[self.active].is_resident
    }

    /// Makes the best process for such calls the active one, and waits until it is ready. Nothing
    /// may be in flight, unless the pool already [serves](Self::serves) them.
    pub fn place(&mut self, mode: Mode, operator: &str) -> Result<(), SandboxError> {
        if !self.serves(mode, operator) || !self.has_process() {
            operator.clone_into(&mut self.operator);
            self.activate(mode, self.wants_fresh)?;
            self.wants_fresh = false;
        }
        Ok(())
    }

    /// Makes sure of an active process, for requests that are no calls.
    pub fn place_any(&mut self) -> Result<(), SandboxError> {
        if self.has_process() { Ok(()) } else { self.activate(Mode::default(), false) }
    }

    /// Waits for the reply to the oldest call. What loading its operator took is not its own time.
    pub fn await_call(&mut self, batch: usize) -> Result<Reply, SandboxError> {
        let (started, waited) = (Instant::now(), self.waiting_time);
        let mut reply = self.await_reply(batch)?;
        if !self.is_warm() {
            self.members[self.active].operators.insert(self.operator.clone());
            let load = self.loads.longest() * 5 / 4;
            let in_the_call = started.elapsed().saturating_sub(self.waiting_time - waited);
            self.waiting_time += in_the_call.min(load);
            reply.elapsed = reply.elapsed.saturating_sub(load);
        }
        Ok(reply)
    }

    /// Waits for the reply to the oldest request, in as many processes as that takes.
    pub fn await_reply(&mut self, batch: usize) -> Result<Reply, SandboxError> {
        let mut needs_fresh = false;
        for _ in 0..IDLE_DEATHS {
            if !self.has_process() {
                self.activate(self.members[self.active].mode, needs_fresh)?;
            }
            let member = &mut self.members[self.active];
            if let Some(reply) = member.worker.await_reply(batch, &mut self.symbols)? {
                return Ok(reply);
            }
            // Other residents may have survived a crash too, and a first call is to stay one.
            needs_fresh = member.worker.has_recovered() || member.operators.is_empty();
            self.lose_active(true);
        }
        Err(keep_dying())
    }

    /// Takes note that the active process is gone, after the last reply of it has been read. No
    /// operator is to blame for one that has merely grown too large.
    pub fn lose_active(&mut self, is_blamed: bool) {
        let lost = self.active;
        if is_blamed {
            self.loads.note_loss(&self.operator, self.worker().failed_to_recover());
            let before = self.losing.take().filter(|(operator, _)| *operator == self.operator);
            self.losing = Some((self.operator.clone(), before.map_or(1, |(_, losses)| losses + 1)));
        }
        let orphans = self.retire(lost);
        self.load_elsewhere(self.members[lost].mode, orphans);
        self.order_spares();
    }

    /// Forgets the requests in flight, which costs the process if there are any.
    pub fn cancel(&mut self) {
        if self.worker().in_flight() > 0 {
            self.worker_mut().cancel();
            self.retire(self.active);
        }
    }

    /// Lets the active process shut the runtime down and exit.
    pub fn finish_active(&mut self, limit: Duration) {
        self.worker_mut().finish(limit);
        self.retire(self.active);
    }

    /// The next call is the first of its process. Nothing may be in flight.
    pub fn restart(&mut self) {
        (self.wants_fresh, self.losing) = (true, None);
        match self.is_slow() {
            true => self.renew_warm_spares(),
            false => self.retire_all(|member| member.is_resident),
        }
    }

    /// Ends every process, so that the next one opens the device after all that has happened on it.
    pub fn renew(&mut self) {
        self.retire_all(|_| true);
    }

    /// Makes room on the device for a process that is not the pool's.
    pub fn vacate(&mut self) {
        let spare = self.members.iter().position(Member::is_spare);
        match spare.filter(|_| self.is_slow() && !self.is_crowded) {
            Some(spare) => drop(self.retire(spare)),
            None => self.renew(),
        }
    }

    /// For a driver that does not bear so many processes.
    pub fn halve_spares(&mut self) {
        if self.most_spares > 0 && self.members.len() > 1 {
            self.is_crowded = true;
            self.most_spares /= 2;
            let (device, most) = (self.device, self.most_spares);
            tracing::info!("device {device} fails spare processes; keeping at most {most}");
        }
    }

    pub fn into_residents(self) -> impl Iterator<Item = Worker> {
        self.members.into_iter().filter(|member| member.is_resident).map(|member| member.worker)
    }

    /// Takes a call that has just passed in the active process.
    pub fn learn(&mut self, call: KnownGood, load: Duration) -> Result<(), SandboxError> {
        if self.loads.is_empty() {
            self.weigh_process();
        }
        self.loads.learn(&self.operator, call, load);
        self.members[self.active].remembers = None;
        self.order_spares();
        self.have_remembered()
    }

    /// What a lost process costs at most, in waiting for the next.
    pub fn replacement_time(&self) -> Duration {
        self.start_time.unwrap_or_default() + self.loads.mean()
    }

    /// Whether the active process has made a call of the operator that it was chosen for.
    pub fn is_warm(&self) -> bool {
        self.members[self.active].operators.contains(&self.operator)
    }

    fn retire_all(&mut self, is_due: impl Fn(&Member) -> bool) {
        for at in 0..self.members.len() {
            if is_due(&self.members[at]) {
                self.retire(at);
            }
        }
    }

    /// Ends a member's process, and gives the operators that it had loaded.
    fn retire(&mut self, at: usize) -> HashSet<String> {
        let member = &mut self.members[at];
        member.worker.stop();
        if !std::mem::take(&mut member.warm_ups).is_empty() {
            member.worker.cancel();
        }
        if std::mem::take(&mut member.is_resident) {
            self.restarts += 1;
            self.replaced.insert(member.mode);
        }
        (member.remembers, member.history) = Default::default();
        std::mem::take(&mut member.operators)
    }
}

fn keep_dying() -> SandboxError {
    SandboxError::Start("its processes keep dying before their first call".to_owned())
}

impl Member {
    fn is_spare(&self) -> bool {
        !self.is_resident && self.worker.process_id().is_some()
    }
}
