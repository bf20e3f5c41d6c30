//! Paying rarely for a process, and for loading an operator.

use std::time::Duration;

use npufuzz_model::{CallOptions, Case, Observation, Signature};

use super::Sandbox;
use crate::SandboxError;
use crate::pool::{KnownGood, Pool};
use crate::protocol::{Call, Request, passes};
use crate::queue::Prepared;

/// A first call that is slower than the second by less than this has loaded nothing worth saving.
const LEAST_LOAD: Duration = Duration::from_millis(50);
/// For the first phase by which a process tests itself after a crash.
const RECOVERY_LIMIT: Duration = Duration::from_secs(1);

impl Sandbox {
    /// Where a process is slow to start, keeps up to so many ready beside as many that hold loaded
    /// operators. A process also goes on after a harmless crash of a first phase, if its operator
    /// has a [known-good call](Self::call_known_good). With 0, none opens the device before its turn.
    ///
    /// [`Self::restart`] may then give a fresh process to the operator of the next call alone.
    pub fn keep_spares(&mut self, most: usize) {
        self.queue.pool.keep_spares(most);
    }

    /// Like [`Self::call`]. If the call passes, it tells how long its operator takes to load, and
    /// is made again wherever that operator must be loaded or a process must be tested.
    pub fn call_known_good(
        &mut self,
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<Observation, SandboxError> {
        self.vouched.insert(signature.operator.clone());
        let Ok(Prepared { layout, options, .. }) = self.prepare(signature, case, options)? else {
            return self.call(signature, case, options);
        };
        self.queue.place(case, &options)?;
        let (is_warm, waited) = (self.queue.pool.is_warm(), self.waiting_time());
        let mut first = self.call(signature, case, &options)?;
        if !passes(&first.ending) || !self.queue.pool.has_process() {
            return Ok(first);
        }
        let (expected, mut load) = (self.waiting_time() - waited, Duration::ZERO);
        let whole = first.elapsed + expected;
        if !is_warm && whole > LEAST_LOAD {
            let second = self.call(signature, case, &options)?;
            if !passes(&second.ending) || !self.queue.pool.has_process() {
                return Ok(first);
            }
            load = Some(whole.saturating_sub(second.elapsed))
                .filter(|load| *load > LEAST_LOAD)
                .unwrap_or_default();
            first.elapsed = second.elapsed;
            self.queue.pool.waiting_time += load.saturating_sub(expected);
        }
        let call = || layout.call(signature, case, &CallOptions { poison: 0, ..options });
        let load_time = load.max(self.load_time());
        let depth = KnownGood::depth_of_check(options.depth);
        let check = Call { depth, load_time, timeout: RECOVERY_LIMIT, ..call()? };
        let to_remember = Request::Remember(check).encode()?;
        let to_call = Request::Call(Call { load_time, is_known_good: true, ..call()? }).encode()?;
        let known_good =
            KnownGood { case: case.clone(), layout, depth: options.depth, to_call, to_remember };
        self.queue.idle_pool()?.learn(known_good, load)?;
        Ok(first)
    }

    pub fn has_called_known_good(&self, operator: &str) -> bool {
        self.vouched.contains(operator)
    }

    /// Whether a call with the executor cache on would wait neither for a process nor for its
    /// operator to load. If it would, that is set about now.
    pub fn is_cache_warm(&mut self, operator: &str) -> bool {
        self.queue.pool.is_cache_warm(operator)
    }

    /// Ends every process, spares included. Calls in flight end first.
    pub fn renew(&mut self) -> Result<(), SandboxError> {
        self.queue.idle_pool().map(Pool::renew)
    }

    /// Makes room on the device for another program. Calls in flight end first.
    pub fn vacate(&mut self) -> Result<(), SandboxError> {
        self.queue.idle_pool().map(Pool::vacate)
    }

    /// For a device on which the processes that it already had have proved useless.
    pub fn halve_spares(&mut self) {
        self.queue.pool.halve_spares();
    }

    /// The longest that an operator has taken to load.
    pub fn load_time(&self) -> Duration {
        self.queue.pool.loads.longest()
    }

    /// What it takes to start a process and to load an operator in it.
    pub fn replacement_time(&self) -> Duration {
        self.queue.pool.replacement_time()
    }

    /// The time that all calls so far have waited for processes to start and operators to load.
    pub fn waiting_time(&self) -> Duration {
        self.queue.pool.waiting_time
    }
}
