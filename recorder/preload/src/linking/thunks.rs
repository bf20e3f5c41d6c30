//! Catching a call of any signature, and passing it on.

use std::arch::global_asm;

/// An operator has two phases, and may be in two libraries.
pub const COUNT: usize = 16_384;
const THUNK_BYTES: usize = if cfg!(target_arch = "aarch64") { 8 } else { 16 };
const INTEGER_REGISTERS: usize = if cfg!(target_arch = "aarch64") { 8 } else { 6 };

/// A call's arguments where the caller put them. The assembly below knows this layout.
#[repr(C)]
pub struct Frame {
    floats: [u64; 8],
    stack: *const u64,
    integers: [u64; INTEGER_REGISTERS],
}

/// Takes arguments in the order of their declaration. Above a narrow one, the bits are undefined.
pub struct Arguments<'a> {
    floats: &'a [u64],
    integers: &'a [u64],
    stack: *const u64,
}

impl Frame {
    pub fn arguments(&self) -> Arguments<'_> {
        Arguments { floats: &self.floats, integers: &self.integers, stack: self.stack }
    }

    /// The first arguments of a function that takes only integers and pointers.
    pub fn words<const COUNT: usize>(&self) -> [u64; COUNT] {
        let mut arguments = self.arguments();
        std::array::from_fn(|_| arguments.integer())
    }
}

impl Arguments<'_> {
    pub fn integer(&mut self) -> u64 {
        self.integers.split_off_first().copied().unwrap_or_else(|| self.next_on_stack())
    }

    pub fn float(&mut self) -> u64 {
        self.floats.split_off_first().copied().unwrap_or_else(|| self.next_on_stack())
    }

    fn next_on_stack(&mut self) -> u64 {
        // SAFETY: the word is an argument or, under a wrong signature, in the callers' frames.
        let word = unsafe { self.stack.read_volatile() };
        self.stack = self.stack.wrapping_add(1);
        word
    }
}

pub fn address(number: usize) -> usize {
    &raw const npufuzz_thunks as usize + number * THUNK_BYTES
}

pub fn number(thunk: usize) -> Option<usize> {
    Some(thunk.wrapping_sub(address(0)) / THUNK_BYTES).filter(|&number| number < COUNT)
}

unsafe extern "C-unwind" {
    static npufuzz_thunks: u8;

    /// Calls `function` with the frame's registers and words from its stack: an even number, not 0.
    #[link_name = "npufuzz_forward"]
    pub fn forward(function: usize, frame: &Frame, stack_words: usize) -> u64;
}

#[cfg(target_arch = "x86_64")]
global_asm!(
    r"
    .pushsection .text
    .globl npufuzz_thunks, npufuzz_forward
    .hidden npufuzz_thunks, npufuzz_forward
    .balign 16
npufuzz_thunks:
    .rept {count}
2:  lea r11, [rip + 2b]
    jmp npufuzz_enter
    .balign 16
    .endr

npufuzz_enter:
    .cfi_startproc
    push rbp
    mov rbp, rsp
    .cfi_def_cfa rbp, 16
    .cfi_offset rbp, -16
    sub rsp, 128
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movq qword ptr [rsp + 8 * \n], xmm\n
    .endr
    lea rax, [rbp + 16]
    mov [rsp + 64], rax
    mov [rsp + 72], rdi
    mov [rsp + 80], rsi
    mov [rsp + 88], rdx
    mov [rsp + 96], rcx
    mov [rsp + 104], r8
    mov [rsp + 112], r9
    mov rdi, r11
    mov rsi, rsp
    call {dispatch}
    leave
    .cfi_def_cfa rsp, 8
    ret
    .cfi_endproc

npufuzz_forward:
    .cfi_startproc
    push rbp
    mov rbp, rsp
    .cfi_def_cfa rbp, 16
    .cfi_offset rbp, -16
    mov r11, rdi
    mov r10, rsi
    mov rax, [r10 + 64]
2:  push qword ptr [rax + 8 * rdx - 8]
    dec rdx
    jnz 2b
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movq xmm\n, qword ptr [r10 + 8 * \n]
    .endr
    mov rdi, [r10 + 72]
    mov rsi, [r10 + 80]
    mov rdx, [r10 + 88]
    mov rcx, [r10 + 96]
    mov r8, [r10 + 104]
    mov r9, [r10 + 112]
    call r11
    leave
    .cfi_def_cfa rsp, 8
    ret
    .cfi_endproc
    .popsection
    ",
    count = const COUNT,
    dispatch = sym super::dispatch,
);

#[cfg(target_arch = "aarch64")]
global_asm!(
    r"
    .pushsection .text
    .globl npufuzz_thunks, npufuzz_forward
    .hidden npufuzz_thunks, npufuzz_forward
    .balign 8
npufuzz_thunks:
    .rept {count}
    adr x9, .
    b npufuzz_enter
    .endr

npufuzz_enter:
    .cfi_startproc
    stp x29, x30, [sp, #-16]!
    mov x29, sp
    .cfi_def_cfa x29, 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    sub sp, sp, #144
    stp d0, d1, [sp]
    stp d2, d3, [sp, #16]
    stp d4, d5, [sp, #32]
    stp d6, d7, [sp, #48]
    add x10, x29, #16
    str x10, [sp, #64]
    stp x0, x1, [sp, #72]
    stp x2, x3, [sp, #88]
    stp x4, x5, [sp, #104]
    stp x6, x7, [sp, #120]
    mov x0, x9
    mov x1, sp
    bl {dispatch}
    mov sp, x29
    ldp x29, x30, [sp], #16
    ret
    .cfi_endproc

npufuzz_forward:
    .cfi_startproc
    stp x29, x30, [sp, #-16]!
    mov x29, sp
    .cfi_def_cfa x29, 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x16, x0
    mov x9, x1
    ldr x10, [x9, #64]
    add x10, x10, x2, lsl #3
2:  ldp x11, x12, [x10, #-16]!
    stp x11, x12, [sp, #-16]!
    subs x2, x2, #2
    b.ne 2b
    ldp d0, d1, [x9]
    ldp d2, d3, [x9, #16]
    ldp d4, d5, [x9, #32]
    ldp d6, d7, [x9, #48]
    ldp x0, x1, [x9, #72]
    ldp x2, x3, [x9, #88]
    ldp x4, x5, [x9, #104]
    ldp x6, x7, [x9, #120]
    blr x16
    mov sp, x29
    ldp x29, x30, [sp], #16
    ret
    .cfi_endproc
    .popsection
    ",
    count = const COUNT,
    dispatch = sym super::dispatch,
);
