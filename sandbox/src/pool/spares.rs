//! Starting processes and loading operators ahead of their use.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::{Member, Mode, Pool};
use crate::SandboxError;
use crate::worker::Worker;

/// Spares get ready side by side, and there are enough for one process to be lost this often.
const LOSS_INTERVAL: Duration = Duration::from_millis(250);
/// With residents and those of other modes. Together they keep to the limit of host memory.
const PROCESSES_PER_SPARE: u64 = 3;
/// An operator that has ended so many processes in a row is being triaged.
const BURST: u32 = 4;

impl Pool {
    /// Whether processes are worth keeping side by side.
    pub(super) fn is_slow(&self) -> bool {
        self.spares_needed() > 1
    }

    pub(super) fn spares_needed(&self) -> usize {
        let needed = self.replacement_time().div_duration_f64(LOSS_INTERVAL) as usize;
        let bytes_per_spare = self.process_bytes.max(1) * PROCESSES_PER_SPARE;
        let affordable = self.launcher.target.host_memory_limit / bytes_per_spare;
        let needed = needed.min(self.most_spares).min(affordable as usize);
        // A wrapper's report must be of one process.
        if self.launcher.target.wrapper.is_empty() { needed.max(1) } else { 0 }
    }

    /// A failure is met again, and reported, when the process is needed.
    pub(super) fn order_spares(&mut self) {
        let plain = self.is_slow().then(Mode::default);
        for mode in Vec::from_iter(self.replaced.iter().copied().chain(plain)) {
            let all = self.spares_needed();
            let needed = match mode {
                Mode { deterministic: true, .. } => all.min(1),
                Mode { executor_cache: true, .. } => all.div_ceil(2),
                _ => all,
            };
            while self.spares(mode).count() < needed && self.order(mode).is_ok() {}
        }
        self.warm_spares();
    }

    /// Whether a process with the executor cache on has the operator loaded. If none has, one sets
    /// about it, unless that takes no time worth saving.
    pub fn is_cache_warm(&mut self, operator: &str) -> bool {
        let mode = Mode { executor_cache: true, deterministic: false };
        if !self.is_slow() || self.loads.for_warm_up(operator).is_none() {
            return true;
        }
        let has_it = |at: &usize| self.members[*at].operators.contains(operator);
        if let Some(at) = self.residents(mode).find(has_it) {
            // One that has died is never ready, and is replaced only when it is needed.
            let is_late = self.members[at].ready_at.elapsed() > self.replacement_time();
            return self.members[at].wait().is_zero() || is_late;
        }
        let fullest = self.residents(mode).max_by_key(|at| self.members[*at].operators.len());
        let Some(at) =
            fullest.or_else(|| self.spares(mode).next()).or_else(|| self.order(mode).ok())
        else {
            return true;
        };
        // Only a member that is sent no calls may have requests that nobody waits for.
        if at == self.active {
            return true;
        }
        self.members[at].is_resident = true;
        !self.warm(at, operator)
    }

    /// Has a spare load the harmless operators of a lost resident, before their next turn.
    pub(super) fn load_elsewhere(&mut self, mode: Mode, mut orphans: HashSet<String>) {
        orphans.retain(|operator| {
            let has_it = |at: usize| self.members[at].operators.contains(operator);
            !self.loads.ends_processes(operator)
                && self.loads.for_warm_up(operator).is_some()
                && !self.residents(mode).any(has_it)
        });
        let unused = self.spares(mode).filter(|at| self.members[*at].operators.is_empty());
        let heir = unused.min_by_key(|at| self.members[*at].wait());
        let is_due = self.is_slow() && mode == Mode::default() && !orphans.is_empty();
        if is_due && let Some(heir) = heir.or_else(|| self.order(mode).ok()) {
            self.members[heir].is_resident = true;
            for operator in &orphans {
                self.warm(heir, operator);
            }
        }
    }

    /// Confirmations come in a row, and each takes a process that has made no call.
    pub(super) fn renew_warm_spares(&mut self) {
        let is_unused = |at: &usize| self.members[*at].operators.is_empty();
        let (unused, warm): (Vec<_>, Vec<_>) = self.spares(Mode::default()).partition(is_unused);
        let lacking = (self.spares_needed() * 5 / 8).saturating_sub(unused.len());
        for at in warm.into_iter().take(lacking) {
            self.retire(at);
        }
        self.order_spares();
    }

    /// Loads the operator that ends processes. Some spares make no call, for a confirmation.
    fn warm_spares(&mut self) {
        let Some((operator, losses)) = self.losing.clone() else { return };
        let unused = if losses < BURST { self.spares_needed().div_ceil(2) } else { 1 };
        let mut spares = Vec::from_iter(self.spares(Mode::default()));
        spares.sort_by_key(|at| !self.members[*at].operators.is_empty());
        let kept =
            spares.iter().take(unused).take_while(|at| self.members[**at].operators.is_empty());
        for at in spares.split_off(kept.count()) {
            self.warm(at, &operator);
        }
    }

    /// Queues the operator's known-good call, and says whether the member now has the operator.
    pub(super) fn warm(&mut self, at: usize, operator: &str) -> bool {
        let member = &mut self.members[at];
        if !member.operators.contains(operator)
            && self
                .loads
                .for_warm_up(operator)
                .is_some_and(|it| it.send_to_call(&mut member.worker))
        {
            member.ready_at = Instant::now() + member.wait() + self.loads.time_of(operator);
            member.operators.insert(operator.to_owned());
            member.warm_ups.push(operator.to_owned());
        }
        member.operators.contains(operator)
    }

    /// Starts a process, in a worker that has none if there is one.
    pub(super) fn order(&mut self, mode: Mode) -> Result<usize, SandboxError> {
        let live = Vec::from_iter(self.members.iter().filter_map(|it| it.worker.process_id()));
        self.launcher.logs.prune(&live);
        let is_free = |(at, member): &(usize, &Member)| {
            // The active member's mode is that of the calls which wait for a process.
            let is_empty = !member.is_resident && !member.is_spare() && *at != self.active;
            is_empty && member.worker.in_flight() == 0
        };
        let free = self.members.iter().enumerate().find(is_free).map(|(at, _)| at);
        let at = free.map_or_else(|| self.add_member(), Ok)?;
        let member = &mut self.members[at];
        member.worker.spawn(mode.executor_cache)?;
        member.mode = mode;
        member.ready_at = Instant::now() + self.start_time.unwrap_or_default();
        if self.most_spares > 0 {
            member.worker.begin();
        }
        Ok(at)
    }

    fn add_member(&mut self) -> Result<usize, SandboxError> {
        let worker = Worker::new(self.launcher.clone(), self.members.len(), Some(self.device))?;
        self.members.first().inspect(|first| worker.expect_traces_like(&first.worker));
        self.members.push(Member {
            worker,
            mode: Mode::default(),
            is_resident: false,
            operators: HashSet::new(),
            warm_ups: Vec::new(),
            remembers: None,
            ready_at: Instant::now(),
            last_used: Instant::now(),
            history: Default::default(),
        });
        Ok(self.members.len() - 1)
    }

    fn spares(&self, mode: Mode) -> impl Iterator<Item = usize> {
        let members = self.members.iter().enumerate();
        members.filter(move |(_, it)| it.is_spare() && it.mode == mode).map(|(at, _)| at)
    }
}
