//! What a kernel calls to learn where it runs, to wait for other cores, and to stop.

use std::ffi::c_char;

use super::core::{Fault, current, fault, unsupported};
use super::flags::{BARRIER, FLAGS};
use super::launch::intern;
use super::run::{self, Run};

const ALL_CORES: u32 = 0;
const PAIR: u32 = 1;

#[unsafe(no_mangle)]
extern "C" fn vcCoreIndex() -> u32 {
    current().block as u32
}

#[unsafe(no_mangle)]
extern "C" fn vcCoreCount() -> u32 {
    Run::current().kernel.blocks as u32
}

#[unsafe(no_mangle)]
extern "C" fn vcBuffer() -> *mut u8 {
    current().buffer
}

/// Like the device, this takes only the low bits of a flag.
#[unsafe(no_mangle)]
extern "C" fn vcSignal(scope: u32, flag: u32) {
    signal(scope, flag as usize % FLAGS);
}

#[unsafe(no_mangle)]
extern "C" fn vcWait(flag: u32) {
    wait(flag as usize % FLAGS);
}

#[unsafe(no_mangle)]
extern "C" fn vcBarrier() {
    signal(ALL_CORES, BARRIER);
    wait(BARRIER);
}

#[unsafe(no_mangle)]
extern "C" fn vcYield() {
    current();
    Run::current().idle_turns = 0;
    run::suspend();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn vcTrap(assertion: *const c_char) -> ! {
    // SAFETY: the kernel passes a C string or null.
    fault(Fault::Assertion(unsafe { intern(assertion) }.unwrap_or_default()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn vcUnsupported(instruction: *const c_char) -> ! {
    // SAFETY: the kernel passes a C string or null.
    unsupported(unsafe { intern(instruction) }.unwrap_or("an instruction"))
}

fn signal(scope: u32, flag: usize) {
    let (block, run) = (current().block, Run::current());
    run.idle_turns = 0;
    match scope {
        ALL_CORES => run.flags.signal_all(block, flag),
        PAIR => run.flags.signal_pair(block, flag),
        _ => unsupported("flags that are shared with a cube core"),
    }
}

fn wait(flag: usize) {
    while !Run::current().flags.take(current().block, flag) {
        let run = Run::current();
        run.idle_turns += 1;
        if run.idle_turns > run.busy_cores {
            let note = "Every running core waits for a flag that none will raise.";
            run::end(Fault::Hang, Some(note.to_owned()));
        }
        run::suspend();
    }
    Run::current().idle_turns = 0;
}
