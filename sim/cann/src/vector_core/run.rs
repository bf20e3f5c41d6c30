//! A launch while it runs. Its cores are coroutines that take turns on the synchronising thread.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use super::core::{CURRENT, Core, Fault, outside_kernel};
use super::coroutine;
use super::flags::Flags;
use super::global::Global;
use super::launch::Kernel;
use super::machine::{MACHINE, Machine};
use super::signals::Watch;
use super::sites::Site;
use super::trace::{Origin, Stray};
use crate::device::fault::Failure;
use crate::device::queue::Hardware;
use crate::device::{lock, process, soc};

/// A kernel that is given up cannot go on, so it may outlast a shorter wait of the host.
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
const FRAMES_IN_FAULT_TEXT: usize = 8;
pub const STILL_RUNNING: &str = "The kernel was still running.";

static RUN: AtomicPtr<Run> = AtomicPtr::new(ptr::null_mut());

pub struct Run<'a> {
    pub kernel: &'a Kernel,
    pub machine: &'a mut Machine,
    pub global: Global<'a>,
    pub flags: Flags,
    /// The cores that have a block to run.
    pub busy_cores: usize,
    /// How many turns in a row have ended in a wait, with nothing else done.
    pub idle_turns: usize,
    finished_blocks: usize,
    scheduler_stack: usize,
    ending: Option<Ending>,
}

/// Why a launch stopped early, and where.
struct Ending {
    fault: Fault,
    note: Option<String>,
    block: usize,
    site: Option<Site>,
}

pub fn execute(kernel: &Kernel, hardware: &mut Hardware) -> Result<Duration, Failure> {
    let mut machine = lock(&MACHINE);
    if machine.is_none() {
        *machine = Machine::new(hardware.memory.noise());
    }
    let machine = machine.as_mut().ok_or(Fault::Exhausted)?;
    let cores = kernel.blocks.min(free_cores(kernel));
    machine.prepare(cores).ok_or(Fault::Exhausted)?;
    hardware.memory.expose(kernel.window).ok_or(Fault::Exhausted)?;
    machine.trace.record_launch(kernel.name, kernel.blocks);

    let now = Instant::now();
    let limit = now + lock(&process().time_out).asked;
    let end = hardware.deadline.map_or(limit, |end| end.max(now + SHORTEST_WAIT).min(limit));
    let watch = Watch::begin(&machine.signal_stack, end).ok_or(Fault::Exhausted)?;
    let mut run = Run {
        kernel,
        global: Global::new(kernel, &hardware.memory, &machine.arguments),
        machine,
        flags: Flags::new(kernel.blocks),
        busy_cores: cores,
        idle_turns: 0,
        finished_blocks: 0,
        scheduler_stack: 0,
        ending: None,
    };
    RUN.store((&raw mut run).cast(), SeqCst);
    schedule(cores);
    RUN.store(ptr::null_mut(), SeqCst);
    drop(watch);

    let Some(ending) = run.ending.take() else { return Ok(Duration::ZERO) };
    let is_given_up = matches!(ending.fault, Fault::Hang) && Instant::now() >= end;
    let (fault, notes) = (ending.fault, run.explain(ending));
    let rest = limit.saturating_duration_since(Instant::now());
    Err(Failure { fault, notes, delay: if is_given_up { rest } else { Duration::ZERO } })
}

/// In batch mode a launch starts with all its cores at once, so the other stream cannot split it.
fn free_cores(kernel: &Kernel) -> usize {
    let held = if kernel.is_batch_mode { 0 } else { process().settings.busy_cores };
    soc().vector_cores - held
}

/// Why a launch hangs whose running blocks wait for blocks that another stream keeps from starting.
fn starvation(kernel: &Kernel) -> Option<String> {
    let (blocks, free) = (kernel.blocks, free_cores(kernel));
    (free < blocks && blocks <= soc().vector_cores).then(|| {
        format!(
            "Only {free} of {blocks} blocks have a core, since another stream holds the rest. \
             A kernel whose cores wait for each other needs batch mode."
        )
    })
}

/// Gives turns until all blocks are done or one faults. A core that is done takes the next block.
fn schedule(cores: usize) {
    let Machine { cores: all, garbage, .. } = &mut *Run::current().machine;
    let mut turns: Vec<*mut Core> = Vec::with_capacity(cores);
    for (block, core) in all[..cores].iter_mut().enumerate() {
        core.begin_block(block, garbage);
        turns.push(core);
    }
    if !process().deterministic.load(Relaxed) {
        garbage.shuffle(&mut turns);
    }
    let mut later_blocks = cores..Run::current().kernel.blocks;
    while !turns.is_empty() {
        turns.retain(|&core| {
            // SAFETY: the machine's cores stay in place during a run, and none is running.
            Run::current().ending.is_none() && unsafe { give_turn(core, &mut later_blocks) }
        });
    }
}

/// Tells whether the core wants another turn.
///
/// # Safety
/// `core` is one of the machine's, and the caller is the scheduler.
unsafe fn give_turn(core: *mut Core, later_blocks: &mut impl Iterator<Item = usize>) -> bool {
    let scheduler = &raw mut Run::current().scheduler_stack;
    CURRENT.store(core, SeqCst);
    // SAFETY: a suspended core is resumed once, and any other has no use for what its stack holds.
    let core = unsafe {
        match (*core).suspended_at.take() {
            Some(suspended) => coroutine::switch(scheduler, suspended),
            None => coroutine::start(scheduler, (*core).stack.end, run_block),
        }
        &mut *core
    };
    CURRENT.store(ptr::null_mut(), SeqCst);
    if core.suspended_at.is_some() {
        return true;
    }
    let (run, block) = (Run::current(), later_blocks.next());
    run.idle_turns = 0;
    run.finished_blocks += usize::from(run.ending.is_none());
    match block {
        Some(block) => core.begin_block(block, &mut run.machine.garbage),
        None => run.busy_cores -= 1,
    }
    block.is_some()
}

extern "C" fn run_block() -> ! {
    let (entry, arguments) = (Run::current().kernel.entry, Run::current().machine.arguments.start);
    // SAFETY: the launcher vouches for the entry point and its arguments.
    unsafe { entry(arguments as *mut u8) };
    leave()
}

/// Lets the other cores have a turn each.
pub fn suspend() {
    let caller = running_core().suspended_at.insert(0);
    // SAFETY: the scheduler is suspended for as long as a core runs.
    unsafe { coroutine::switch(caller, Run::current().scheduler_stack) }
}

/// Ends the launch, at the caller's place in the kernel.
#[cold]
pub fn end(fault: Fault, note: Option<String>) -> ! {
    // Looking up a line is slow, and a missing instruction is not the kernel's mistake.
    let site = (!matches!(fault, Fault::NoKernel)).then(|| Run::current().site());
    end_at(site, fault, note)
}

/// The frames of all cores are abandoned.
pub fn end_at(site: Option<Site>, fault: Fault, note: Option<String>) -> ! {
    Run::current().ending = Some(Ending { fault, note, block: running_core().block, site });
    leave()
}

#[cold]
pub fn time_out() -> ! {
    end(Fault::Hang, Some(STILL_RUNNING.to_owned()))
}

fn leave() -> ! {
    // SAFETY: the scheduler is suspended for as long as a core runs.
    unsafe { coroutine::switch(&mut 0, Run::current().scheduler_stack) };
    unreachable!("nothing resumes a block that has left")
}

/// Like `core::current`, whatever the time.
pub fn running_core() -> &'static mut Core {
    // SAFETY: the pointer is set only while that core runs, and cores run one at a time.
    unsafe { CURRENT.load(Relaxed).as_mut() }.unwrap_or_else(|| outside_kernel())
}

impl Run<'_> {
    pub fn current() -> &'static mut Run<'static> {
        // SAFETY: the pointer is set only while the run lasts, and no caller keeps the reference
        // over a switch of stacks.
        unsafe { RUN.load(Relaxed).as_mut() }.unwrap_or_else(|| outside_kernel())
    }

    pub fn record(&mut self, stray: Stray) {
        let Kernel { name, toolkit_path, .. } = *self.kernel;
        let (block, site) = (running_core().block, self.site());
        self.machine.trace.record_stray(stray, Origin { kernel: name, toolkit_path, block, site });
    }

    #[inline(never)]
    fn site(&mut self) -> Site {
        self.machine.trace.sites.here(running_core().stack.clone())
    }

    fn explain(&mut self, Ending { fault, note, block, site }: Ending) -> Vec<String> {
        let mut notes: Vec<String> = note.into_iter().collect();
        if matches!(fault, Fault::Hang) && self.finished_blocks == 0 {
            notes.extend(starvation(self.kernel));
        }
        let Some(site) = site else { return notes };
        let sites = &mut self.machine.trace.sites;
        sites.resolve();
        let frames = sites.frames(site, self.kernel.toolkit_path).take(FRAMES_IN_FAULT_TEXT);
        let places: Vec<_> = frames.map(|frame| format!("{}:{}", frame.file, frame.line)).collect();
        if !places.is_empty() {
            notes.push(format!("Block {block} stopped at {}", places.join(", called from ")));
        }
        notes
    }
}
