//! Switching between stacks without a system call, and walking one.

use std::arch::{asm, naked_asm};
use std::iter;
use std::ops::Range;

#[cfg(target_arch = "x86_64")]
macro_rules! code {
    (save) => {
        "push rbp; push rbx; push r12; push r13; push r14; push r15; mov [rdi], rsp; mov rsp, rsi"
    };
    (restore) => {
        "pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp; ret"
    };
    (enter) => {
        "xor ebp, ebp; call rdx; ud2"
    };
    (frame) => {
        "mov {}, rbp"
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! code {
    (save) => {
        "stp x29, x30, [sp, #-160]!
         stp x19, x20, [sp, #16]; stp x21, x22, [sp, #32]; stp x23, x24, [sp, #48]
         stp x25, x26, [sp, #64]; stp x27, x28, [sp, #80]
         stp d8, d9, [sp, #96]; stp d10, d11, [sp, #112]
         stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]
         mov x9, sp; str x9, [x0]; mov sp, x1"
    };
    (restore) => {
        "ldp x19, x20, [sp, #16]; ldp x21, x22, [sp, #32]; ldp x23, x24, [sp, #48]
         ldp x25, x26, [sp, #64]; ldp x27, x28, [sp, #80]
         ldp d8, d9, [sp, #96]; ldp d10, d11, [sp, #112]
         ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]
         ldp x29, x30, [sp], #160; ret"
    };
    (enter) => {
        "mov x29, xzr; blr x2; brk #1"
    };
    (frame) => {
        "mov {}, x29"
    };
}

/// Suspends the caller, whose stack pointer goes to `caller`, and runs `body` on another stack.
/// This function has no unwind table, so a backtrace ends here.
///
/// # Safety
/// `top` is the 16-byte aligned end of a stack that nothing else will use.
#[unsafe(naked)]
pub unsafe extern "C" fn start(caller: *mut usize, top: usize, body: extern "C" fn() -> !) {
    naked_asm!(code!(save), code!(enter))
}

/// Suspends the caller, whose stack pointer goes to `caller`, and resumes `other`.
///
/// # Safety
/// `other` was stored by `start` or `switch`, and has not been resumed since.
#[unsafe(naked)]
pub unsafe extern "C" fn switch(caller: *mut usize, other: usize) {
    naked_asm!(code!(save), code!(restore))
}

/// The return addresses that the frame pointers lead to, as long as they stay within `stack`.
#[inline(always)]
pub fn return_addresses(stack: Range<usize>) -> impl Iterator<Item = usize> {
    let mut frame: usize;
    // SAFETY: this only reads a register.
    unsafe { asm!(code!(frame), out(reg) frame, options(nomem, nostack, preserves_flags)) };
    let mut lowest = stack.start;
    iter::from_fn(move || {
        if !(lowest..=stack.end - 16).contains(&frame) || !frame.is_multiple_of(8) {
            return None;
        }
        // SAFETY: both words are aligned and lie in the stack.
        let [outer, address] = unsafe { (frame as *const [usize; 2]).read_volatile() };
        (lowest, frame) = (frame + 16, outer);
        Some(address)
    })
}
