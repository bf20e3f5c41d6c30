//! What a pool has learnt of each operator: how to load it, and whether it ends processes.

use std::collections::HashMap;
use std::time::Duration;

use npufuzz_model::{Case, Depth};

use crate::arena::Layout;
use crate::worker::Worker;

#[derive(Default)]
pub(crate) struct Loads {
    operators: HashMap<String, Operator>,
    longest: Duration,
    total: Duration,
    measured: u32,
    allows_recovery: bool,
}

#[derive(Default)]
struct Operator {
    known_good: Option<KnownGood>,
    load_time: Duration,
    has_ended_a_process: bool,
    has_failed_to_recover: bool,
}

/// A call that has passed on this device, ready to be sent again.
pub(crate) struct KnownGood {
    pub case: Case,
    pub layout: Layout,
    pub depth: Depth,
    pub to_call: Vec<u8>,
    pub to_remember: Vec<u8>,
}

impl Loads {
    pub fn allow_recovery(&mut self, is_allowed: bool) {
        self.allows_recovery = is_allowed;
    }

    pub(super) fn learn(&mut self, operator: &str, call: KnownGood, load_time: Duration) {
        let known = self.operators.entry(operator.to_owned()).or_default();
        if known.known_good.replace(call).is_none() {
            known.load_time = load_time;
            self.longest = self.longest.max(load_time);
            (self.total, self.measured) = (self.total + load_time, self.measured + 1);
        }
    }

    pub(super) fn note_loss(&mut self, operator: &str, has_failed_to_recover: bool) {
        let known = self.operators.entry(operator.to_owned()).or_default();
        known.has_ended_a_process = true;
        known.has_failed_to_recover |= has_failed_to_recover;
    }

    pub(super) fn forget_known_good(&mut self, operator: &str) {
        self.operators.get_mut(operator).and_then(|known| known.known_good.take());
    }

    pub(super) fn is_empty(&self) -> bool {
        self.measured == 0
    }

    pub fn longest(&self) -> Duration {
        self.longest
    }

    pub(super) fn mean(&self) -> Duration {
        self.total / self.measured.max(1)
    }

    pub(super) fn time_of(&self, operator: &str) -> Duration {
        let known = self.operators.get(operator).filter(|known| known.known_good.is_some());
        known.map_or(self.mean(), |known| known.load_time)
    }

    pub(super) fn ends_processes(&self, operator: &str) -> bool {
        self.operators.get(operator).is_some_and(|known| known.has_ended_a_process)
    }

    /// Only for an operator that takes time to load.
    pub(super) fn for_warm_up(&self, operator: &str) -> Option<&KnownGood> {
        let known = self.operators.get(operator)?;
        known.known_good.as_ref().filter(|_| !known.load_time.is_zero())
    }

    pub(super) fn for_recovery(&self, operator: &str) -> Option<&KnownGood> {
        let known = self.operators.get(operator)?;
        known.known_good.as_ref().filter(|_| self.allows_recovery && !known.has_failed_to_recover)
    }
}

impl KnownGood {
    /// A process that tests itself after a crash launches nothing.
    pub fn depth_of_check(depth: Depth) -> Depth {
        if depth == Depth::Launch { Depth::FirstPhase } else { depth }
    }

    /// False if the worker's queue has no room.
    pub(super) fn send_to_call(&self, worker: &mut Worker) -> bool {
        self.send(worker, &self.to_call, self.depth)
    }

    pub(super) fn send_to_remember(&self, worker: &mut Worker) -> bool {
        self.send(worker, &self.to_remember, Self::depth_of_check(self.depth))
    }

    fn send(&self, worker: &mut Worker, request: &[u8], depth: Depth) -> bool {
        let record = worker.reserve(request.len(), self.layout.image_bytes(depth));
        let fill = |image: &mut [u8]| self.layout.fill(&self.case, 0, image);
        record.map(|record| worker.push(record, request, true, fill)).is_some()
    }
}
