//! The calls that are pending on one device, and the order in which they reach it.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::time::Duration;

use npufuzz_model::{CallOptions, Case, Depth, Ending, Observation, TensorEffects, Trace};

use crate::SandboxError;
use crate::arena::Layout;
use crate::effects::{Images, effects};
use crate::pool::{Mode, Pool};
use crate::protocol::{Reply, Request};
use crate::shared::{Parts, Record};
use crate::trace;

/// Deferred calls beyond so many are not held back.
const RESERVE: usize = 24;
/// A launch keeps the device about as long as the caller needs to study so many bytes.
const LAUNCH_BYTES: usize = 256 << 10;
/// A longer queue leaves the processor's cache, which slows the copies to the device.
const CACHED_BYTES: usize = 4 << 20;

/// A call that is ready to be laid out.
pub(crate) struct Prepared<'a> {
    pub case: Cow<'a, Case>,
    pub options: CallOptions,
    pub layout: Layout,
    pub request: Vec<u8>,
}

struct Sent {
    layout: Layout,
    options: CallOptions,
    /// For the history.
    case: Case,
}

pub(crate) struct Queue {
    pub pool: Pool,
    /// Whether this release of CANN reads deterministic mode only once.
    latches_deterministic_mode: bool,
    /// Pending calls, the oldest first: those that have ended, those in flight, those held back.
    ended: VecDeque<(Observation, Trace)>,
    in_flight: VecDeque<Sent>,
    deferred: VecDeque<Prepared<'static>>,
    /// Whether a call that is among `ended`, or was with them, has ended its process.
    has_lost_process: bool,
    pub library_time: Duration,
    /// Of the call that was handed out last.
    pub trace: Trace,
}

impl Queue {
    pub fn new(pool: Pool, latches_deterministic_mode: bool) -> Self {
        let (ended, in_flight, deferred) = Default::default();
        Self {
            pool,
            latches_deterministic_mode,
            ended,
            in_flight,
            deferred,
            has_lost_process: false,
            library_time: Duration::ZERO,
            trace: Trace::default(),
        }
    }

    /// Overtakes the deferred calls. Some of them follow it, and run while the caller studies it.
    pub fn call(&mut self, call: Prepared<'_>) -> Result<Observation, SandboxError> {
        let bytes = call.image_bytes();
        self.send(call)?;
        let place = self.in_flight.len();
        self.follow(place, bytes);
        (0..place).try_for_each(|_| self.settle_oldest(1))?;
        let ended = self.ended.pop_back();
        self.hand_out(ended)
    }

    pub fn submit(&mut self, call: Prepared<'_>) -> Result<(), SandboxError> {
        self.release(0)?;
        while self.in_flight.len() > 2 && self.bytes_in_flight(0) > CACHED_BYTES {
            self.settle_oldest(1)?;
        }
        self.send(call)
    }

    pub fn defer(&mut self, call: Prepared<'static>) -> Result<(), SandboxError> {
        self.deferred.push_back(call);
        self.release(RESERVE)
    }

    /// In place of a call that cannot be made.
    pub fn decline(&mut self, reason: String) -> Result<(), SandboxError> {
        self.release(0)?;
        self.settle_all()?;
        self.ended.push_back((not_run(reason), Trace::default()));
        Ok(())
    }

    pub fn collect(&mut self) -> Result<Observation, SandboxError> {
        if self.ended.is_empty() && self.in_flight.is_empty() {
            self.release(self.deferred.len().saturating_sub(1))?;
        }
        match self.ended.front() {
            Some((ended, _)) => {
                let contents = ended.tensors.iter().filter_map(|seen| seen.contents.as_ref());
                self.follow(0, contents.map(Vec::len).sum());
            }
            None => {
                let bytes = self.in_flight.front().map_or(0, |sent| sent.layout.bytes);
                self.follow(1, bytes);
                // Waking for half of the queue saves system calls, and leaves the child the rest.
                self.settle_oldest(self.in_flight.len().div_ceil(2))?;
            }
        }
        let ended = self.ended.pop_front();
        self.hand_out(ended)
    }

    fn hand_out(
        &mut self,
        ended: Option<(Observation, Trace)>,
    ) -> Result<Observation, SandboxError> {
        let (observation, trace) = ended.ok_or(SandboxError::NothingPending)?;
        self.trace = trace;
        Ok(observation)
    }

    pub fn len(&self) -> usize {
        self.ended.len() + self.in_flight.len() + self.deferred.len()
    }

    pub fn cancel(&mut self) {
        self.ended.clear();
        self.in_flight.clear();
        self.deferred.clear();
        self.pool.cancel();
    }

    /// The pool, once nothing is in flight.
    pub fn idle_pool(&mut self) -> Result<&mut Pool, SandboxError> {
        self.settle_all()?;
        Ok(&mut self.pool)
    }

    /// A request that is no call, with an image that `fill` writes.
    pub fn ask<T>(
        &mut self,
        request: &Request,
        image_bytes: usize,
        fill: impl FnOnce(&mut [u8]),
        read: impl FnOnce(Reply, Parts) -> T,
    ) -> Result<T, SandboxError> {
        let (bytes, pool) = (request.encode()?, self.idle_pool()?);
        pool.place_any()?;
        let record = pool.worker().reserve(bytes.len(), image_bytes);
        pool.worker_mut().push(record.ok_or(SandboxError::NothingPending)?, &bytes, true, fill);
        let reply = pool.await_reply(1).inspect_err(|_| pool.cancel())?;
        let is_last = reply.last;
        let answer = pool.worker_mut().pop(|parts| read(reply, parts));
        if is_last {
            pool.lose_active(false);
        }
        answer
    }

    /// Makes the process for such a call the active one.
    pub fn place(&mut self, case: &Case, options: &CallOptions) -> Result<(), SandboxError> {
        let mode = self.mode_of(case, options);
        if !self.pool.serves(mode, &case.operator) {
            self.settle_all()?;
        }
        self.pool.place(mode, &case.operator).inspect_err(|_| self.cancel())
    }

    /// Sends the oldest deferred calls, until so many are left.
    fn release(&mut self, left: usize) -> Result<(), SandboxError> {
        while self.deferred.len() > left
            && let Some(call) = self.deferred.pop_front()
        {
            self.send(call)?;
        }
        Ok(())
    }

    /// Sends deferred calls until, behind the first `place` in flight, the device has work for as
    /// long as the caller takes to study so many bytes. This never waits.
    fn follow(&mut self, place: usize, bytes: usize) {
        // The last of the reserve is worth more behind a large call.
        let is_spared = |left: usize| left < RESERVE / 3 && bytes < LAUNCH_BYTES / 4;
        while let Some(call) = self.deferred.front() {
            let first = place.max(self.pool.worker().completed());
            let launches = self.in_flight.len().saturating_sub(first);
            let has_enough = launches * LAUNCH_BYTES + self.bytes_in_flight(first) > bytes;
            let mode = self.mode_of(&call.case, &call.options);
            let is_for_it = self.pool.has_process() && self.pool.serves(mode, &call.case.operator);
            // After a lost process the caller may well drop the rest.
            let is_after_a_loss = self.has_lost_process && !self.ended.is_empty();
            let is_wanted = !has_enough && is_for_it && !is_after_a_loss;
            let is_kept = is_spared(self.deferred.len()) && !self.ended.is_empty();
            let Some(record) = self.reserve(call).filter(|_| is_wanted && !is_kept) else { break };
            if let Some(call) = self.deferred.pop_front() {
                self.push(record, call);
            }
        }
    }

    fn bytes_in_flight(&self, first: usize) -> usize {
        let calls = self.in_flight.iter().skip(first);
        calls.map(|sent| sent.layout.image_bytes(sent.options.depth)).sum()
    }

    fn send(&mut self, call: Prepared<'_>) -> Result<(), SandboxError> {
        loop {
            self.place(&call.case, &call.options)?;
            match self.reserve(&call) {
                Some(record) => {
                    self.push(record, call);
                    return Ok(());
                }
                None if self.in_flight.is_empty() => {
                    let declined = not_run("the case has too many tensors".to_owned());
                    self.ended.push_back((declined, Trace::default()));
                    return Ok(());
                }
                None => self.settle_oldest(1)?,
            }
        }
    }

    fn mode_of(&self, case: &Case, options: &CallOptions) -> Mode {
        let deterministic = case.deterministic && self.latches_deterministic_mode;
        Mode { executor_cache: options.executor_cache, deterministic }
    }

    fn reserve(&self, call: &Prepared<'_>) -> Option<Record> {
        self.pool.worker().reserve(call.request.len(), call.image_bytes())
    }

    fn push(&mut self, record: Record, call: Prepared<'_>) {
        let Prepared { case, options, layout, request } = call;
        let fill = |image: &mut [u8]| layout.fill(&case, options.poison, image);
        self.pool.worker_mut().push(record, &request, options.depth == Depth::Launch, fill);
        let case = self.pool.history().copy(case);
        self.in_flight.push_back(Sent { layout, options, case });
    }

    fn settle_all(&mut self) -> Result<(), SandboxError> {
        (0..self.in_flight.len()).try_for_each(|_| self.settle_oldest(1))
    }

    /// If it must sleep, it wakes once `batch` calls have ended.
    fn settle_oldest(&mut self, batch: usize) -> Result<(), SandboxError> {
        let Sent { layout, options, case } =
            self.in_flight.pop_front().ok_or(SandboxError::NothingPending)?;
        let mut reply = self.pool.await_call(batch).inspect_err(|_| self.cancel())?;
        self.library_time += reply.library_time;
        self.has_lost_process = reply.last || self.has_lost_process && !self.ended.is_empty();
        let tensors = self.pool.worker_mut().pop(|parts| match reply.ending {
            Ending::Completed => {
                let images = Images { before: parts.before, after: parts.after };
                effects(&layout, images, options.read_back)
            }
            _ => Vec::new(),
        })?;
        let trace = reply.trace.take().map(|raw| trace::read(raw, &layout)).unwrap_or_default();
        let (is_last, passes) = (reply.last, reply.passes());
        let mut observation = observation(reply, tensors);
        if is_last || matches!(observation.ending, Ending::Crashed { .. }) {
            observation.history = self.pool.history().calls();
        } else {
            self.pool.history().add(case);
        }
        if is_last {
            self.pool.lose_active(!passes);
        }
        self.ended.push_back((observation, trace));
        Ok(())
    }
}

impl Prepared<'_> {
    pub fn into_owned(self) -> Prepared<'static> {
        Prepared { case: Cow::Owned(self.case.into_owned()), ..self }
    }

    fn image_bytes(&self) -> usize {
        self.layout.image_bytes(self.options.depth)
    }
}

pub(crate) fn not_run(reason: String) -> Observation {
    observation(Reply::not_run(reason), Vec::new())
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
        history: Vec::new(),
    }
}
