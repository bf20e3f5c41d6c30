//! A queue of requests in shared memory, and the process that serves it.

use std::collections::VecDeque;
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use npufuzz_model::{Ending, Phase};

use crate::error::Context;
use crate::launcher::Launcher;
use crate::patience::Patience;
use crate::process::{Event, Process};
use crate::protocol::Reply;
use crate::shared::{Cause, Parts, QUEUE_LENGTH, Record, Shared};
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
pub(crate) const IDLE_DEATHS: u32 = 8;

pub(crate) struct Worker {
    launcher: Arc<Launcher>,
    /// Among the sandbox's workers.
    number: usize,
    device: Option<u32>,
    executor_cache: bool,
    shared: Shared,
    /// The records of the requests from number `next` on.
    in_flight: VecDeque<Record>,
    next: u64,
    process: Option<Process>,
    /// Whether the process has been told to open the device.
    has_begun: bool,
    /// What the process said once it was ready.
    platform: Option<Platform>,
    output_start: u64,
    patience: Patience,
}

impl Worker {
    pub fn new(
        launcher: Arc<Launcher>,
        number: usize,
        device: Option<u32>,
    ) -> Result<Self, SandboxError> {
        let largest = (launcher.target.memory_limit as usize).saturating_add(OVERHEAD_BYTES);
        let shared = Shared::create(largest.saturating_mul(2))
            .while_trying_to("reserve shared memory (try a lower --memory-limit)")?;
        Ok(Self {
            launcher,
            number,
            device,
            executor_cache: false,
            shared,
            in_flight: VecDeque::new(),
            next: 0,
            process: None,
            has_begun: false,
            platform: None,
            output_start: 0,
            patience: Patience::default(),
        })
    }

    /// Starts a process, which initialises the runtime and leaves the device alone.
    pub fn spawn(&mut self, executor_cache: bool) -> Result<(), SandboxError> {
        self.stop();
        self.executor_cache = executor_cache;
        self.output_start = self.launcher.logs.output_length(self.number);
        self.shared.control().reset(self.next);
        self.process = Some(self.launcher.spawn(self.number, executor_cache)?);
        Ok(())
    }

    /// Lets the process open the device, and serve what is queued.
    pub fn begin(&mut self) {
        if let Some(process) = self.process.as_ref().filter(|_| !self.has_begun) {
            process.begin(&self.shared, self.device);
            self.has_begun = true;
        }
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

    /// How long the process took to get ready, if it is.
    pub fn start_time(&self) -> Option<Duration> {
        let micros = self.shared.control().start_micros.load(SeqCst);
        (micros > 0).then(|| Duration::from_micros(micros))
    }

    /// Whether the process died while it tried to go on after a crash.
    pub fn failed_to_recover(&self) -> bool {
        self.shared.control().is_recovering.load(SeqCst)
    }

    pub fn has_recovered(&self) -> bool {
        self.shared.control().has_recovered.load(SeqCst)
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight.len()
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
    ) {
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
    }

    /// Takes the requests that another worker's process has left. This one must have none.
    pub fn take_over(&mut self, lost: &mut Self) {
        assert!(self.in_flight.is_empty() && lost.process.is_none(), "nobody uses the records");
        for &record in &lost.in_flight {
            // SAFETY: the process that could have used this record is gone.
            let parts = unsafe { lost.shared.parts(record) };
            self.push(record, parts.request, true, |image| image.copy_from_slice(parts.before));
        }
        lost.cancel();
    }

    /// How many of the requests in flight have completed.
    pub fn completed(&self) -> usize {
        self.shared.control().completed.load(SeqCst).saturating_sub(self.next) as usize
    }

    /// Waits for the reply to the oldest request. If it must sleep, it wakes once `batch` requests
    /// have completed. Without a reply the process is gone, and the request is for another one.
    pub fn await_reply(
        &mut self,
        batch: usize,
        symbols: &mut Symbols,
    ) -> Result<Option<Reply>, SandboxError> {
        let record = *self.in_flight.front().ok_or(SandboxError::NothingPending)?;
        if !self.await_completion(batch) {
            return self.reply_of_the_dead(symbols);
        }
        // SAFETY: the child has completed this record.
        let reply = postcard::from_bytes(unsafe { self.shared.parts(record) }.reply);
        let garbled = |_| Reply { last: true, ..Reply::not_run("the library overwrote the reply") };
        let mut reply = reply.unwrap_or_else(garbled);
        if let Some(crash) = reply.crash.take() {
            reply.ending = death::crash(Phase::First, crash.signal, symbols.frames(&crash.frames));
        }
        if reply.last {
            self.stop();
        }
        Ok(Some(reply))
    }

    /// Hands the record of the oldest request, whose reply has come, to `read`.
    pub fn pop<T>(&mut self, read: impl FnOnce(Parts) -> T) -> Result<T, SandboxError> {
        assert!(self.process.is_none() || self.completed() > 0, "the child has left the record");
        let record = self.in_flight.pop_front().ok_or(SandboxError::NothingPending)?;
        self.next += 1;
        // SAFETY: the child has completed this record, or is dead.
        let result = read(unsafe { self.shared.parts(record) });
        if record.span().end > WINDOW {
            self.shared.release_from(WINDOW);
        }
        Ok(result)
    }

    /// Waits until the process is ready. One that dies without a word is replaced.
    pub fn platform(&mut self) -> Result<&Platform, SandboxError> {
        let mut deaths = 0;
        while self.platform.is_none() {
            if self.process.is_none() {
                self.spawn(self.executor_cache)?;
            }
            self.begin();
            let Some(hello) = self.process.as_ref().map(Process::hello) else { continue };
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

    /// Ends the process. Requests in flight stay for another one.
    pub fn stop(&mut self) -> Option<std::process::ExitStatus> {
        (self.platform, self.has_begun) = (None, false);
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

    fn reply_of_the_dead(&mut self, symbols: &mut Symbols) -> Result<Option<Reply>, SandboxError> {
        let status = self.stop();
        let control = self.shared.control();
        let Some(ending) = death::ending(control, self.next, status, symbols)? else {
            return Ok(None);
        };
        // An earlier crash may have left a lock held or an object half built.
        let is_on_the_host = matches!(ending, Ending::Crashed { .. } | Ending::TimedOut { .. });
        if is_on_the_host && self.has_recovered() {
            return Ok(None);
        }
        // The C library and the C++ runtime say on standard error why they give up.
        let explained = matches!(&ending, Ending::Crashed { cause, .. } if cause == "SIGABRT" || cause.starts_with("exit"));
        let message = if explained { self.output_tail() } else { String::new() };
        let elapsed = match control.last_words.cause() {
            Some(Cause::TimedOut) => Duration::from_millis(control.step_limit_ms.load(SeqCst)),
            _ => Duration::ZERO,
        };
        let timed = Reply { elapsed, library_time: elapsed, ..Reply::new(ending) };
        Ok(Some(Reply { message, last: true, ..timed }))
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
        self.launcher.logs.output_tail(self.number, self.output_start, 1024).trim().to_owned()
    }

    fn describe_death(&self, status: Option<std::process::ExitStatus>) -> String {
        let status = status.map_or("it cannot be ended".to_owned(), |status| status.to_string());
        let output = self.output_tail();
        format!("its process died before the first call ({status}). {output}").trim_end().to_owned()
    }
}
