//! A device's queue of tasks. Nothing runs until the host waits for it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};
use std::{hint, thread};

use super::fault::{Failure, Fault, KernelName};
use super::memory::Memory;
use super::status::{SYNC_TIMEOUT, Status};
use super::{lock, process};

pub struct Device {
    pub physical_id: usize,
    /// Calls of `aclrtSetDevice` that no reset has undone.
    pub users: usize,
    pub hardware: Hardware,
    tasks: VecDeque<Task>,
    /// When the delays of the queued tasks will have passed.
    busy_until: Option<Instant>,
    running: Option<Running>,
    /// The code of the first fault, which every later call repeats.
    failure: Option<i32>,
}

/// How a kernel that has started will end, and when.
struct Running {
    kernel: KernelName,
    end: Instant,
    /// For a hang, when a device would stop it. A wait that expires before that sees no time-out.
    stopped_at: Option<Instant>,
    failure: Option<Failure>,
}

/// What a task works on.
pub struct Hardware {
    pub memory: Memory,
    /// A word of on-chip state that outlives a kernel.
    pub leftover: u64,
    /// When the host will stop waiting for the task.
    pub deadline: Option<Instant>,
}

/// On success, a task tells how much longer than the simulation the device would have taken.
type Work = Box<dyn FnOnce(&mut Hardware) -> Result<Duration, Failure> + Send>;

pub struct Task {
    pub kernel: KernelName,
    pub work: Work,
}

impl Device {
    pub fn new(physical_id: usize) -> Self {
        Self {
            physical_id,
            users: 0,
            hardware: Hardware { memory: Memory::new(), leftover: 0, deadline: None },
            tasks: VecDeque::new(),
            busy_until: None,
            running: None,
            failure: None,
        }
    }

    pub fn check_health(&self) -> Status {
        match self.failure {
            Some(code) => {
                Err(error!(code, "the device has failed earlier, runtime result = {code}"))
            }
            None => Ok(()),
        }
    }

    /// The delay runs from now, so the host can work meanwhile.
    pub fn enqueue(&mut self, task: Task, delay: Duration) {
        if !delay.is_zero() {
            let now = Instant::now();
            self.busy_until = Some(self.busy_until.map_or(now, |until| until.max(now)) + delay);
        }
        self.tasks.push_back(task);
    }

    pub fn synchronise(&mut self, limit: Option<Duration>) -> Status {
        self.check_health()?;
        let deadline = limit.map(|limit| Instant::now() + limit);
        self.finish_running(deadline)?;
        if !self.tasks.is_empty() {
            self.check_sickness()?;
        }
        self.hardware.deadline = deadline;
        while let Some(task) = self.tasks.pop_front() {
            self.start(task);
            self.finish_running(deadline)?;
        }
        if let Some(until) = self.busy_until {
            wait_until(until, deadline)?;
            self.busy_until = None;
        }
        Ok(())
    }

    fn start(&mut self, task: Task) {
        let (begun, time_out) = (Instant::now(), *lock(&process().time_out));
        let (duration, failure) = match (task.work)(&mut self.hardware) {
            Ok(Duration::ZERO) => return,
            Ok(duration) if duration < time_out.in_effect => (duration, None),
            Ok(_) => (time_out.hang, Some(Failure::from(Fault::Hang))),
            Err(failure) => (failure.delay.min(time_out.hang), Some(failure)),
        };
        let hangs = matches!(failure, Some(Failure { fault: Fault::Hang, .. }));
        let (end, stopped_at) =
            (Instant::now() + duration, hangs.then(|| begun + time_out.in_effect));
        self.running = Some(Running { kernel: task.kernel, end, stopped_at, failure });
    }

    fn finish_running(&mut self, deadline: Option<Instant>) -> Status {
        let Some(Running { end, stopped_at, .. }) = self.running else { return Ok(()) };
        if let Some(stop) = stopped_at.filter(|&stop| deadline.is_some_and(|at| at < stop)) {
            return wait_until(stop, deadline);
        }
        // A kernel that has ended is reported, however late the simulation comes to it.
        if end > Instant::now() {
            wait_until(end, deadline)?;
        }
        let Some(Running { kernel, failure: Some(failure), .. }) = self.running.take() else {
            return Ok(());
        };
        let code = failure.report(kernel, self.physical_id, self.hardware.memory.noise());
        match failure.fault {
            Fault::Exhausted => Err(code),
            Fault::NoKernel => {
                // What follows in the queue would work on results that are missing.
                self.tasks.clear();
                Err(code)
            }
            _ => self.fail(code),
        }
    }

    fn check_sickness(&mut self) -> Status {
        let id = self.physical_id;
        match &process().settings.sickness {
            Some(sickness) if sickness.affects(id) => {
                self.fail(error!(sickness.code, "a hardware error occurred, device_id={id}"))
            }
            _ => Ok(()),
        }
    }

    fn fail(&mut self, code: i32) -> Status {
        self.tasks.clear();
        self.failure = Some(code);
        Err(code)
    }
}

pub fn wait_until(end: Instant, deadline: Option<Instant>) -> Status {
    let until = deadline.map_or(end, |deadline| deadline.min(end));
    if process().settings.spins {
        while Instant::now() < until {
            hint::spin_loop();
        }
    } else {
        thread::sleep(until.saturating_duration_since(Instant::now()));
    }
    if until < end { Err(error!(SYNC_TIMEOUT, "Stream synchronize timeout.")) } else { Ok(()) }
}
