//! One call of an operator, phase by phase.

mod ending;
mod known_good;

use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::{Duration, Instant};

use npufuzz_model::{Depth, Ending, Phase};
use rustc_hash::FxHashMap;

use self::known_good::KnownGood;
use super::acl::Handle;
use super::arguments::Arguments;
use super::libraries::{Libraries, Operator};
use super::memory::{Block, Workspace};
use super::printed::OutputMark;
use super::recovery;
use super::runtime::Runtime;
use super::tracer::{TAKE_TRACE, Tracer};
use super::watchdog::{HAS_LEAKED, WARMED_UP};
use crate::protocol::{Call, Descriptor, Located, RawTrace, Reply, Setup};
use crate::shared::{Control, Step};

/// Both results of the first phase hold this until it writes them, which it does not always do.
const UNTOUCHED: u64 = 0xa5a5_a5a5_a5a5_a5a5;
/// For allocating and copying, which a short time-out for the operator must not cut off.
const HOUSEKEEPING_LIMIT: Duration = Duration::from_secs(60);
/// An operator's first call makes the library load its kernels and tiling. Where there are built-in
/// kernels it gets so many limits, and anywhere so many times the longest load that was seen.
const WARM_UP_FACTOR: u32 = 10;
const LOAD_FACTOR: u32 = 3;
/// A call with nothing to compute gets an executor too, and loads no kernel.
const COLD_CALLS: u8 = 3;
/// Ordinary workspaces are allowed under any memory limit.
const WORKSPACE_ALLOWANCE: u64 = 256 << 20;

pub(super) struct Caller {
    libraries: Libraries,
    runtime: Runtime,
    tracer: Option<Tracer>,
    setup: &'static Setup,
    control: &'static Control,
    operators: FxHashMap<String, Loaded>,
    known_good: Option<KnownGood>,
    arguments: Arguments,
    arena: Block,
    /// In place of the arena: each tensor's own block, and its place in the image.
    separate: Vec<(Block, Range<usize>)>,
    workspace: Workspace,
    /// An executor that has not been launched, and so is ours to destroy.
    executor: Option<Handle>,
    step: Step,
    /// Where the output stood before the latest launch.
    launch_mark: OutputMark,
}

#[derive(Clone, Copy)]
struct Loaded {
    operator: Operator,
    /// The calls with an executor that may still have to load its kernels.
    cold_calls: u8,
}

/// Why a call ends early.
pub(super) enum Stop {
    Status(i32),
    NoMemory { bytes: usize, status: i32 },
    Declined(String),
}

impl Stop {
    pub fn check(status: i32) -> Result<(), Self> {
        if status == 0 { Ok(()) } else { Err(Self::Status(status)) }
    }
}

impl Caller {
    pub fn new(
        libraries: Libraries,
        runtime: Runtime,
        setup: &'static Setup,
        control: &'static Control,
    ) -> Self {
        let tracer = Tracer::find(&libraries);
        control.has_model.store(tracer.is_some(), Release);
        Self {
            tracer,
            libraries,
            runtime,
            setup,
            control,
            operators: FxHashMap::default(),
            known_good: None,
            arguments: Arguments::default(),
            arena: Block::EMPTY,
            separate: Vec::new(),
            workspace: Workspace::EMPTY,
            executor: None,
            step: Step { request: 0, phase: Phase::Prepare },
            launch_mark: OutputMark::default(),
        }
    }

    pub fn locate(&self, operator: &str) -> Option<Located> {
        let library = self.libraries.operator(operator)?.library()?;
        Some(Located { is_on_model: self.libraries.reaches(&library, TAKE_TRACE), library })
    }

    pub fn call(&mut self, request: u64, call: &Call, before: &[u8], after: &mut [u8]) -> Reply {
        self.step.request = request;
        let (mut reply, started) = (Reply::new(Ending::Accepted), Instant::now());
        let outcome = self.run(call, before, after, &mut reply);
        let mut reply = self.conclude(outcome, reply);
        if let Ending::Failed { phase: Phase::Synchronize, code } = reply.ending {
            self.explain_stop(code, call.timeout, &mut reply);
        }
        // A kernel that has outlasted its time may still be writing to the trace.
        if self.tracer.is_some() && !matches!(reply.ending, Ending::TimedOut { .. }) {
            reply.trace = self.take_trace();
        }
        // After a fault the device may still use what would be released.
        if !reply.last {
            self.release();
            reply.last = HAS_LEAKED.load(Relaxed);
        }
        if reply.has_executor || !self.setup.has_kernel_tree {
            WARMED_UP.store(true, Relaxed);
        }
        if let Some(loaded) = self.operators.get_mut(call.operator).filter(|it| it.cold_calls > 0) {
            let has_loaded = call.is_known_good || reply.elapsed > call.load_time / 2;
            if has_loaded && (reply.has_executor || !call.load_time.is_zero()) {
                loaded.cold_calls = 0;
            } else if reply.has_executor {
                loaded.cold_calls -= 1;
            }
        }
        Reply { library_time: started.elapsed(), ..reply }
    }

    pub fn scribble(
        &mut self,
        request: u64,
        zone: Range<usize>,
        before: &[u8],
        after: &mut [u8],
    ) -> Reply {
        self.step.request = request;
        self.enter(Phase::Prepare, HOUSEKEEPING_LIMIT);
        let (acl, arena) = (&self.runtime.acl, &mut self.arena);
        let outcome = (arena.reserve(acl, before.len()))
            .and_then(|()| arena.write(acl, 0, before))
            .and_then(|()| arena.write(acl, zone.start, &vec![0; zone.len()]))
            .and_then(|()| arena.read(acl, 0, after));
        self.conclude(outcome, Reply::new(Ending::Completed))
    }

    fn take_trace(&mut self) -> Option<RawTrace> {
        self.enter(Phase::Release, HOUSEKEEPING_LIMIT);
        let arena = (!self.setup.separate_allocations).then(|| self.arena.address(0, 0) as u64);
        self.tracer.as_ref().map(|tracer| tracer.take(arena))
    }

    pub fn shut_down(&mut self) {
        self.arena.free(&self.runtime.acl);
        self.workspace.free(&self.runtime.acl);
        self.runtime.close();
    }

    fn run(
        &mut self,
        call: &Call,
        before: &[u8],
        after: &mut [u8],
        reply: &mut Reply,
    ) -> Result<(), Stop> {
        self.enter(Phase::Prepare, HOUSEKEEPING_LIMIT);
        let Loaded { operator, cold_calls } = self.operator(call.operator)?;
        self.runtime.set_deterministic(call.deterministic);
        self.prepare_arguments(call, before)?;
        let timeout = if cold_calls > 0 { self.limit_with_load(call) } else { call.timeout };
        let is_known = self.known_good.as_ref().is_some_and(|it| it.operator == call.operator);
        recovery::IS_POSSIBLE.store(is_known, Relaxed);
        let first_phase = self.first_phase(operator, timeout, reply);
        recovery::IS_POSSIBLE.store(false, Relaxed);
        first_phase?;
        let Some(executor) = self.executor.filter(|_| call.depth == Depth::Launch) else {
            return Ok(());
        };
        self.enter(Phase::Prepare, HOUSEKEEPING_LIMIT);
        let size = reply.workspace_size.unwrap_or(0);
        let workspace = self.prepare_workspace(call, size)?;
        self.runtime.limit_kernels(timeout);
        self.launch_mark = OutputMark::now();

        let started = Instant::now();
        self.enter(Phase::Launch, timeout);
        // The second phase frees the executor, even when it fails.
        self.executor = None;
        // SAFETY: the executor is the first phase's, and the workspace has the size that it asked for.
        let launched =
            unsafe { (operator.second_phase)(workspace, size, executor, self.runtime.stream) };
        // A launch that failed may have queued some of its tasks.
        let synchronised = self.synchronise(timeout);
        reply.elapsed += started.elapsed();
        if launched != 0 && synchronised == 0 {
            self.step.phase = Phase::Launch;
        }
        Stop::check(synchronised).and(Stop::check(launched))?;

        self.enter(Phase::Release, HOUSEKEEPING_LIMIT);
        self.copy_back(before, after)?;
        reply.workspace_overrun = self.workspace.overrun(&self.runtime.acl)?;
        reply.ending = Ending::Completed;
        Ok(())
    }

    fn limit_with_load(&self, call: &Call) -> Duration {
        let factor = if self.setup.has_kernel_tree { WARM_UP_FACTOR } else { 1 };
        call.timeout.saturating_mul(factor).saturating_add(call.load_time * LOAD_FACTOR)
    }

    fn operator(&mut self, name: &str) -> Result<Loaded, Stop> {
        if let Some(&loaded) = self.operators.get(name) {
            return Ok(loaded);
        }
        let missing = || Stop::Declined("the operator is not installed".to_owned());
        let operator = self.libraries.operator(name).ok_or_else(missing)?;
        let loaded = Loaded { operator, cold_calls: COLD_CALLS };
        self.operators.insert(name.to_owned(), loaded);
        Ok(loaded)
    }

    /// Contents go to the device now, since a first phase may read them.
    fn prepare_arguments(&mut self, call: &Call, before: &[u8]) -> Result<(), Stop> {
        let acl = &self.runtime.acl;
        if self.setup.separate_allocations {
            return self.arguments.create(acl, &call.args, &mut |tensor: &Descriptor| {
                let range = tensor.start..tensor.start + tensor.bytes;
                // An output may share the block of an input.
                if let Some((block, _)) = self.separate.iter().find(|(_, known)| *known == range) {
                    return Ok(block.address(0, tensor.bytes));
                }
                let block = Block::exact(acl, tensor.bytes)?;
                block.write(acl, 0, before.get(range.clone()).unwrap_or_default())?;
                let address = block.address(0, tensor.bytes);
                self.separate.push((block, range));
                Ok(address)
            });
        }
        self.arena.reserve(acl, call.arena_bytes)?;
        self.arena.write(acl, 0, before)?;
        self.arguments.create(acl, &call.args, &mut |tensor: &Descriptor| {
            Ok(self.arena.address(tensor.start, tensor.bytes))
        })
    }

    fn first_phase(
        &mut self,
        operator: Operator,
        timeout: Duration,
        reply: &mut Reply,
    ) -> Result<(), Stop> {
        let (mut size, mut executor) = (UNTOUCHED, UNTOUCHED as Handle);
        let started = Instant::now();
        self.enter(Phase::First, timeout);
        // SAFETY: the parent has checked the signature against the header, where there is one. If
        // it is wrong all the same, this process is there to take the crash.
        let status = unsafe { self.arguments.call(operator.first_phase, &mut size, &mut executor) };
        reply.elapsed = started.elapsed();
        reply.workspace_size = (size != UNTOUCHED).then_some(size);
        reply.has_executor = !executor.is_null() && executor as u64 != UNTOUCHED;
        // What a refusal leaves behind may have been freed already.
        self.executor = (status == 0 && reply.has_executor).then_some(executor);
        Stop::check(status)
    }

    fn prepare_workspace(&mut self, call: &Call, size: u64) -> Result<Handle, Stop> {
        let (acl, limit) = (&self.runtime.acl, self.setup.memory_limit.max(WORKSPACE_ALLOWANCE));
        if size > limit {
            Err(Stop::Declined(format!(
                "the workspace needs {size} bytes; the memory limit is {limit}"
            )))
        } else if self.setup.separate_allocations {
            self.workspace.prepare_bare(acl, size as usize)
        } else {
            self.workspace.prepare(acl, size as usize, call.poison, call.poison_workspace)
        }
    }

    /// The device's own time-out should come first, since it names the kernel; then the end of our
    /// wait; and last the watchdog, which is all there is where the runtime has no timed wait.
    fn synchronise(&mut self, timeout: Duration) -> i32 {
        let for_device = self.runtime.kernel_limit.wait(timeout);
        let wait = for_device.unwrap_or(timeout.saturating_add(timeout / 8));
        let timed = self.runtime.acl.aclrtSynchronizeStreamWithTimeout.is_some();
        self.enter(
            Phase::Synchronize,
            if timed { wait.saturating_add(wait / 4) } else { for_device.unwrap_or(timeout) },
        );
        self.runtime.synchronise(wait)
    }

    fn copy_back(&self, before: &[u8], after: &mut [u8]) -> Result<(), Stop> {
        let acl = &self.runtime.acl;
        if !self.setup.separate_allocations {
            return self.arena.read(acl, 0, after);
        }
        after.copy_from_slice(before);
        self.separate
            .iter()
            .try_for_each(|(block, range)| block.read(acl, 0, &mut after[range.clone()]))
    }

    fn release(&mut self) {
        self.enter(Phase::Release, HOUSEKEEPING_LIMIT);
        let acl = &self.runtime.acl;
        if let Some((executor, destroy)) = self.executor.take().zip(acl.aclDestroyAclOpExecutor) {
            // SAFETY: the executor is a successful first phase's, and was never launched.
            if unsafe { destroy(executor) } != 0 {
                self.runtime.take_message();
            }
        }
        self.arguments.destroy();
        self.separate.drain(..).for_each(|(mut block, _)| block.free(acl));
    }

    fn enter(&mut self, phase: Phase, limit: Duration) {
        self.step.phase = phase;
        // Idle in between, so that the watchdog never holds one step to another's limit.
        self.control.step.store(0, Release);
        self.control.step_limit_ms.store(limit.as_millis().min(1 << 40) as u64, Release);
        self.control.step.store(self.step.encode(), Release);
    }
}
