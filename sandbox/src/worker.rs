//! A queue of requests in shared memory, and the succession of processes that serves it.

use std::collections::VecDeque;
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use npufuzz_model::Ending;

use crate::error::Context;
use crate::launcher::Launcher;
use crate::patience::Patience;
use crate::process::{Event, Process};
use crate::protocol::{Reply, Request};
use crate::shared::{Cause, Parts, QUEUE_LENGTH, Record, Shared};
use crate::spare::Spare;
use crate::symbols::Symbols;
use crate::{Platform, SandboxError, death};

/// Requests in flight share this much; a larger one travels alone.
const WINDOW: usize = 32 << 20;
/// Small requests keep reusing this much, which then stays in the processor's cache.
const HOT_BYTES: usize = 1 << 20;
/// Guards and descriptors of a case with very many tensors.
const OVERHEAD_BYTES: usize = 256 << 20;
/// A sleeping child is woken for this many requests that are not urgent.
const BATCH: u64 = 16;
/// A small call on a device ends within this.
const SPIN: Duration = Duration::from_micros(300);
const TICK: Duration = Duration::from_millis(50);
/// The child's own watchdog should have struck this long ago.
const GRACE: Duration = Duration::from_secs(10);
/// Processes in a row that may die before they begin a request.
const IDLE_DEATHS: u32 = 8;

pub(crate) struct Worker {
    launcher: Arc<Launcher>,
    device: Option<u32>,
    executor_cache: bool,
    shared: Shared,
    /// The records of the requests from number `next` on.
    in_flight: VecDeque<Record>,
    next: u64,
    process: Option<Process>,
    /// What the current process said once it was ready.
    platform: Option<Platform>,
    spare: Option<Spare>,
    started_processes: u64,
    output_start: u64,
    symbols: Symbols,
    patience: Patience,
}

impl Worker {
    pub fn new(
        launcher: Arc<Launcher>,
        device: Option<u32>,
        executor_cache: bool,
    ) -> Result<Self, SandboxError> {
        let largest = (launcher.target.memory_limit as usize).saturating_add(OVERHEAD_BYTES);
        let shared = Shared::create(largest.saturating_mul(2))
            .while_trying_to("reserve shared memory (try a lower --memory-limit)")?;
        Ok(Self {
            launcher,
            device,
            executor_cache,
            shared,
            in_flight: VecDeque::new(),
            next: 0,
            process: None,
            platform: None,
            spare: None,
            started_processes: 0,
            output_start: 0,
            symbols: Symbols::default(),
            patience: Patience::default(),
        })
    }

    /// Its first request is placed before its own process has said whether it gives traces.
    pub fn expect_traces_like(&self, other: &Self) {
        let has_model = other.shared.control().has_model.load(SeqCst);
        self.shared.control().has_model.store(has_model, SeqCst);
    }

    /// Known once the platform is.
    pub fn has_model(&self) -> bool {
        self.shared.control().has_model.load(SeqCst)
    }

    pub fn started_processes(&self) -> u64 {
        self.started_processes
    }

    pub fn process_id(&self) -> Option<u32> {
        self.process.as_ref()?.id()
    }

    /// A place for a request, unless older ones must be popped first or it can never fit.
    pub fn reserve(&self, request_bytes: usize, image_bytes: usize) -> Option<Record> {
        let reply_bytes = self.shared.control().reply_bytes();
        let at = |start| Record { start, request_bytes, reply_bytes, image_bytes };
        let bytes = at(0).span().len();
        let (Some(oldest), Some(newest)) = (self.in_flight.front(), self.in_flight.back()) else {
            return (bytes <= self.shared.capacity()).then_some(at(0));
        };
        let (tail, head) = (oldest.start, newest.span().end);
        let start = if head <= tail {
            (head + bytes <= tail).then_some(head)
        } else if bytes <= tail && (tail >= HOT_BYTES || head + bytes > WINDOW) {
            Some(0)
        } else {
            (head + bytes <= WINDOW).then_some(head)
        };
        start.filter(|_| self.in_flight.len() < QUEUE_LENGTH).map(at)
    }

    /// Queues a request at the place that `reserve` has just given.
    pub fn push(
        &mut self,
        record: Record,
        request: &[u8],
        urgent: bool,
        fill: impl FnOnce(&mut [u8]),
    ) -> Result<(), SandboxError> {
        self.ensure_process()?;
        // SAFETY: `reserve` keeps clear of all records in flight, and this one is not submitted yet.
        let parts = unsafe { self.shared.parts(record) };
        parts.request[..request.len()].copy_from_slice(request);
        fill(parts.before);
        let (control, number) = (self.shared.control(), self.next + self.in_flight.len() as u64);
        control.set_record(number, record);
        self.in_flight.push_back(record);
        control.submitted.store(number + 1, SeqCst);
        if urgent || (number + 1).saturating_sub(control.completed.load(SeqCst)) >= BATCH {
            self.wake_child();
        }
        Ok(())
    }

    /// How many of the requests in flight have completed.
    pub fn completed(&self) -> usize {
        self.shared.control().completed.load(SeqCst).saturating_sub(self.next) as usize
    }

    /// Waits for the oldest request, and hands its reply and its record to `read`. If it must
    /// sleep, it wakes once `batch` requests have completed.
    pub fn pop<T>(
        &mut self,
        batch: usize,
        read: impl FnOnce(Reply, Parts) -> T,
    ) -> Result<T, SandboxError> {
        let record = *self.in_flight.front().ok_or(SandboxError::NothingPending)?;
        let reply = self.await_reply(record, batch)?;
        self.in_flight.pop_front();
        self.next += 1;
        if reply.last {
            self.stop();
            // The next process starts while the caller studies this reply, which must not be lost
            // to a failure that the next request will meet again.
            let _ = self.ensure_process();
        }
        // SAFETY: the child has completed this record, or is dead.
        let result = read(reply, unsafe { self.shared.parts(record) });
        if record.span().end > WINDOW {
            self.shared.release_from(WINDOW);
        }
        Ok(result)
    }

    /// One request and its reply, with nothing else in flight.
    pub fn ask(&mut self, request: &Request) -> Result<Reply, SandboxError> {
        self.ask_over(request, 0, |_| {}, |reply, _| reply)
    }

    /// The same for a request with an image, which `fill` writes.
    pub fn ask_over<T>(
        &mut self,
        request: &Request,
        image_bytes: usize,
        fill: impl FnOnce(&mut [u8]),
        read: impl FnOnce(Reply, Parts) -> T,
    ) -> Result<T, SandboxError> {
        let bytes = request.encode()?;
        let record = self.reserve(bytes.len(), image_bytes).ok_or(SandboxError::NothingPending)?;
        self.push(record, &bytes, true, fill)?;
        self.pop(1, read).inspect_err(|_| self.cancel())
    }

    /// Waits until a process is ready, and starts one if need be.
    pub fn platform(&mut self) -> Result<&Platform, SandboxError> {
        let mut deaths = 0;
        while self.platform.is_none() {
            let hello = self.ensure_process()?.hello();
            if let Ok(Ok(platform)) = hello {
                self.platform = Some(platform);
                break;
            }
            let status = self.stop();
            let signal = status.and_then(|status| status.signal());
            let silent =
                matches!(&hello, Err(error) if error.kind() == std::io::ErrorKind::WouldBlock);
            let killed =
                matches!(signal, Some(libc::SIGKILL | libc::SIGTERM | libc::SIGINT | libc::SIGHUP));
            deaths += 1;
            return Err(SandboxError::Start(match hello {
                Ok(Err(problem)) => problem,
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {
                    "npufuzz is stopping".to_owned()
                }
                _ if silent => {
                    "the runtime hangs while it opens the device; check it with `npu-smi info`"
                        .to_owned()
                }
                // A spare may have died of anything while it waited.
                _ if deaths == 1 || (killed && deaths < IDLE_DEATHS) => continue,
                _ => self.describe_death(status),
            }));
        }
        Ok(self.platform.get_or_insert_default())
    }

    /// Ends the process. Requests in flight stay for the next one.
    pub fn stop(&mut self) -> Option<std::process::ExitStatus> {
        self.platform = None;
        self.process.take()?.end()
    }

    /// Forgets the requests in flight.
    pub fn cancel(&mut self) {
        if !self.in_flight.is_empty() {
            self.stop();
            self.next += self.in_flight.drain(..).count() as u64;
        }
    }

    /// Lets the process shut the runtime down and exit, so that a wrapper writes its report.
    pub fn finish(&mut self, limit: Duration) {
        self.cancel();
        if let Some(process) = &self.process {
            self.shared.control().finish.store(true, SeqCst);
            process.wake();
            process.exits_within(limit);
        }
        self.stop();
    }

    fn ensure_process(&mut self) -> Result<&Process, SandboxError> {
        let process = match self.process.take() {
            Some(process) => process,
            None => self.begin_process()?,
        };
        Ok(self.process.insert(process))
    }

    fn begin_process(&mut self) -> Result<Process, SandboxError> {
        let launcher = &self.launcher;
        self.output_start = launcher.logs.output_length();
        launcher.check_installation()?;
        let spare = self.spare.take().and_then(|mut spare| spare.take());
        let process = spare.map_or_else(|| launcher.spawn(self.executor_cache), Ok)?;
        self.shared.control().reset(self.next);
        process.begin(&self.shared, self.device);
        self.started_processes += 1;
        // Where one process was lost, more will be. A wrapper's report must be of one process.
        if self.started_processes > 1 && launcher.target.wrapper.is_empty() {
            self.spare = Some(Spare::order(launcher.clone(), self.executor_cache));
        } else {
            launcher.logs.prune();
        }
        Ok(process)
    }

    fn await_reply(&mut self, record: Record, batch: usize) -> Result<Reply, SandboxError> {
        let mut idle_deaths = 0;
        loop {
            self.platform()?;
            if self.await_completion(batch) {
                // SAFETY: the child has completed this record.
                let reply = postcard::from_bytes(unsafe { self.shared.parts(record) }.reply);
                let garbled =
                    |_| Reply { last: true, ..Reply::not_run("the library overwrote the reply") };
                return Ok(reply.unwrap_or_else(garbled));
            }
            let status = self.stop();
            let control = self.shared.control();
            if let Some(ending) = death::ending(control, self.next, status, &mut self.symbols)? {
                // The C library and the C++ runtime say on standard error why they give up.
                let explained = matches!(&ending, Ending::Crashed { cause, .. } if cause == "SIGABRT" || cause.starts_with("exit"));
                let message = if explained { self.output_tail() } else { String::new() };
                let elapsed = match control.last_words.cause() {
                    Some(Cause::TimedOut) => {
                        Duration::from_millis(control.step_limit_ms.load(SeqCst))
                    }
                    _ => Duration::ZERO,
                };
                let timed = Reply { elapsed, library_time: elapsed, ..Reply::new(ending) };
                return Ok(Reply { message, last: true, ..timed });
            }
            idle_deaths += 1;
            if idle_deaths == IDLE_DEATHS {
                return Err(SandboxError::Start(self.describe_death(status)));
            }
        }
    }

    /// Whether the oldest request completes; if not, the process is dead or of no more use.
    fn await_completion(&mut self, batch: usize) -> bool {
        let control = self.shared.control();
        let completed = || control.completed.load(SeqCst) > self.next;
        let Some(process) = self.process.as_ref().filter(|_| !completed()) else {
            return completed();
        };
        // Behind a queue, the child has work while this process wakes.
        if batch == 1 {
            self.wake_child();
            if self.patience.spin(SPIN, completed) {
                return true;
            }
        }
        control.wake_parent_at.store(self.next + batch as u64, SeqCst);
        self.wake_child();
        let (mut step, mut stalled) = (0, Duration::ZERO);
        while !completed() {
            match process.wait(TICK) {
                Event::Gone => break,
                Event::Woken => {}
                Event::Silence => stalled += TICK,
            }
            let now = control.step.load(SeqCst);
            if now != step {
                (step, stalled) = (now, Duration::ZERO);
            }
            let limit = if step == 0 { 0 } else { control.step_limit_ms.load(SeqCst) };
            if stalled / 2 > Duration::from_millis(limit) + GRACE {
                break;
            }
        }
        control.wake_parent_at.store(0, SeqCst);
        completed()
    }

    fn wake_child(&self) {
        if let Some(process) = &self.process
            && self.shared.control().child_sleeps.swap(false, SeqCst)
        {
            process.wake();
        }
    }

    fn output_tail(&self) -> String {
        self.launcher.logs.output_tail(self.output_start, 1024).trim().to_owned()
    }

    fn describe_death(&self, status: Option<std::process::ExitStatus>) -> String {
        let status = status.map_or("it cannot be ended".to_owned(), |status| status.to_string());
        let output = self.output_tail();
        format!("its process died before the first call ({status}). {output}").trim_end().to_owned()
    }
}
