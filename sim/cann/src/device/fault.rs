//! How a kernel fails, and what each SoC says about it.

use std::env;
use std::ffi::c_char;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use super::core_record::{self, CoreError};
use super::settings::Release;
use super::status::{
    INNER_ERROR, OUT_OF_MEMORY, PARAM_NULLPTR, VECTOR_CORE_EXCEPTION, VECTOR_CORE_TIMEOUT,
    record_as, stamp,
};
use super::{process, soc, thread};

#[derive(Clone, Copy)]
pub enum Fault {
    Unmapped,
    Misaligned,
    /// An access outside the on-chip buffer.
    BufferOverflow,
    /// A vector instruction's address in the buffer is not on a block's boundary.
    BufferMisaligned,
    /// A copy's address in the buffer is not on a block's boundary.
    CopyMisaligned,
    /// An atomic copy's address is not on an element's boundary.
    AtomicMisaligned,
    DivisionByZero,
    StackOverflow,
    IllegalInstruction,
    /// The kernel's own check of its data.
    Assertion(&'static str),
    /// The kernel never ends.
    Hang,
    /// The simulator would need more host memory or time than it allows itself.
    Exhausted,
    /// The installation has no binary that can do the work.
    NoKernel,
}

/// A fault with its circumstances.
pub struct Failure {
    pub fault: Fault,
    /// Lines that follow the runtime's own words.
    pub notes: Vec<String>,
    /// How long the kernel seems to run on, at most until its time-out.
    pub delay: Duration,
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        let delay = if matches!(fault, Fault::Hang) { Duration::MAX } else { Duration::ZERO };
        Self { fault, notes: Vec::new(), delay }
    }
}

/// The binary that tiling chose.
#[derive(Clone, Copy)]
pub struct KernelName {
    pub operator: &'static str,
    pub tiling_key: u64,
}

/// Records that no binary exists, and why, and gives the code.
pub fn no_kernel(operator: &str, reason: &str) -> i32 {
    error!(INNER_ERROR, "Cannot find binary for op {operator}. {reason}")
}

/// What a generated operator answers if no package has its kernels for the chip. The code is that
/// for a null pointer.
pub fn no_package(operator: &str) -> i32 {
    let chip = if soc().is_950 { "ascend950" } else { "ascend910b" };
    if process().settings.release < Release::V9_1 {
        let kernel = operator.trim_start_matches("aclnn");
        return error!(
            PARAM_NULLPTR,
            "The binary_info_config.json of socVersion [{chip}] does not support opType [{kernel}]."
        );
    }
    let text = format_args!(
        "Failed to execute operator {operator}. Reason: 1.SoC version {chip} verification failed."
    );
    record_as("Execution_Error(EZ1009)", PARAM_NULLPTR, text)
}

impl Failure {
    /// Adds the report to the calling thread's error text and to the log, and gives its code.
    pub fn report(&self, kernel: KernelName, device: usize, noise: u64) -> i32 {
        let ((bits, code), cause) = match self.fault {
            Fault::NoKernel => return no_kernel(kernel.operator, &self.notes.join(" ")),
            Fault::Exhausted => return error!(OUT_OF_MEMORY, "Failed to allocate memory."),
            Fault::Unmapped => (
                (0x80_0000_u128, 95),
                "MTE accesses an invalid GM address or the cross-device memory access times out.",
            ),
            Fault::Misaligned => {
                ((0x1_0000, 82), "The GM address of an instruction is not aligned.")
            }
            Fault::BufferOverflow => {
                ((1 << 62, 341), "VEC instruction error: the ub address out of bounds.")
            }
            Fault::BufferMisaligned => {
                ((1 << 75, 0), "The UB address accessed by the VEC instruction is not aligned.")
            }
            Fault::CopyMisaligned => (
                (1 << 80, 0),
                "The access address of the MTE instruction is not aligned with the data type bit \
                 width.",
            ),
            Fault::AtomicMisaligned => (
                (1 << 74, 0),
                "The address of the MTE atomic instruction is not aligned with the data type bit \
                 width.",
            ),
            Fault::DivisionByZero => ((1 << 3, 0), "Division by 0 error."),
            Fault::StackOverflow => {
                ((1 << 2, 0), "The depth of nested function call is greater than CTRL[5:2].")
            }
            Fault::IllegalInstruction => ((1 << 4, 0), "Illegal instruction."),
            Fault::Assertion(_) | Fault::Hang => ((0, 0), core_record::NO_ERROR_BIT),
        };
        let mut text =
            core_record::describe(CoreError { bits, code, cause }, kernel, device, noise);
        for note in &self.notes {
            text += &format!("       [MODEL] {note}\n");
        }
        // An assertion's own words are no part of the error text.
        let assertion = match self.fault {
            Fault::Assertion(condition) => format!("[ASSERT] Assertion `{condition}' failed.\n"),
            _ => String::new(),
        };
        print(&assertion);
        // CANN, too, goes on when it cannot write its log.
        let _ = log(&(assertion + &text));
        thread().errors.borrow_mut().push_str(&text);
        if matches!(self.fault, Fault::Hang) { VECTOR_CORE_TIMEOUT } else { VECTOR_CORE_EXCEPTION }
    }
}

/// As in the runtime, this goes through the C library's buffer.
fn print(text: &str) {
    unsafe extern "C" {
        fn printf(format: *const c_char, ...) -> i32;
    }
    // SAFETY: the format takes a length and that many bytes.
    unsafe { printf(c"%.*s".as_ptr(), text.len() as i32, text.as_ptr()) };
}

fn log(text: &str) -> io::Result<()> {
    let Some(root) = env::var_os("ASCEND_PROCESS_LOG_PATH") else { return Ok(()) };
    let folder = PathBuf::from(root).join("debug/plog");
    fs::create_dir_all(&folder)?;
    let (pid, stamp) = (std::process::id(), stamp());
    let time = stamp.rsplit(' ').next().unwrap_or_default();
    let digits: String = time.chars().filter(char::is_ascii_digit).take(17).collect();
    let path = folder.join(format!("plog-{pid}_{digits}.log"));
    let mut file = OpenOptions::new().create(true).append(true).open(path)?;
    text.lines().try_for_each(|line| writeln!(file, "[ERROR] RUNTIME({pid},sim):{time} {line}"))
}
