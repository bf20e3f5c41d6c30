//! How a kernel fails, and what each SoC says about it.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;
use std::{env, process};

use super::status::{
    INNER_ERROR, OUT_OF_MEMORY, VECTOR_CORE_EXCEPTION, VECTOR_CORE_TIMEOUT, stamp,
};
use super::{soc, thread};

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

impl Failure {
    /// Adds the report to the calling thread's error text and to the log, and gives its code.
    pub fn report(&self, kernel: KernelName, device: usize, noise: u64) -> i32 {
        let (codes, cause) = match self.fault {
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
            Fault::Assertion(_) | Fault::Hang => ((0, 0), "timeout or trap error."),
        };
        let mut text = describe(codes, cause, kernel, device, noise);
        if let Fault::Assertion(condition) = self.fault {
            text += &format!("       [ASSERT] Assertion `{condition}' failed.\n");
        }
        for note in &self.notes {
            text += &format!("       [MODEL] {note}\n");
        }
        // CANN, too, goes on when it cannot write its log.
        let _ = log(&text);
        thread().errors.borrow_mut().push_str(&text);
        if matches!(self.fault, Fault::Hang) { VECTOR_CORE_TIMEOUT } else { VECTOR_CORE_EXCEPTION }
    }
}

/// `codes` holds the error bits on 910B and the code on 950, if the fault can happen there. What
/// varies on hardware comes from `noise`.
fn describe(
    codes: (u128, u32),
    cause: &str,
    kernel: KernelName,
    device: usize,
    noise: u64,
) -> String {
    let KernelName { operator, tiling_key } = kernel;
    let hash = operator.bytes().fold(u128::from(soc().is_950), |hash, byte| {
        (hash ^ u128::from(byte)).wrapping_mul(0x2d35_8dcc_aa6c_78a5_8bb8_4b93_962e_acc9)
    });
    let (core, serial) = (noise % soc().vector_cores as u64, noise >> 8 & 0xff);
    let start = 0x1240_0000_0000 + (noise & 0xfff_0000);
    let current = start + 0x400 + u64::from(codes.1) * 8;
    let (mte, vec) = (noise >> 32 & 0xfff_ffff, noise >> 20 & 0xffff);
    let (code, registers, extension) = if soc().is_950 {
        let registers = format!(
            "sc error info: 0xffffffffffff, su error info: 0x1,0x2, mte error info: {mte:#x}, \
             vec error info: {vec:#x}, cube error info: 0, l1 error info: 0"
        );
        (codes.1.to_string(), registers, format!("({}) errorStr: {cause}", codes.1))
    } else {
        let word = |bits: u64| if bits == 0 { "0".to_owned() } else { format!("{bits:#x}") };
        let (code, second) = (word(codes.0 as u64), word((codes.0 >> 64) as u64));
        let registers = format!(
            "vec error info: {vec:#x}, mte error info: {mte:#x}, ifu error info: 0x2000, \
             ccu error info: 0x40, cube error info: 0, biu error info: 0"
        );
        let extension = format!(
            "({code}, {second}, 0) errorStr: {cause} fixp_error0 info: {vec:#x}, \
             fixp_error1 info: 0, fsmId:0, tslot:1, thread:0, ctxid:0, blk:{core}, sublk:0,"
        );
        (code, registers, extension)
    };
    format!(
        "EZ9999: Internal error!\n\
         EZ9999{} (EZ9999):  An error occurs on the device(chipId:{device}, dieId:0), the serial \
         number is {serial}, the error is aivec error, core id is {core}, error code = {code}, \
         dump info: pc start: {start:#x}, current: {current:#x}, {registers}, \
         aic error mask: 0x6500020bd00028c, para base: 0x12c100000400, aic cond: 0.\n\
         The extend info: errcode:{extension} subErrType:4.\n\
         TraceBack (most recent call last):\n       \
         [DFX_INFO]AI Core kernel execution failed, device_id={device}, stream_id=2, \
         report_stream_id=2, task_id={serial}, flip_num=0, \
         fault kernel_name={operator}_{hash:032x}_high_performance_{tiling_key}, \
         fault kernel info ext=none, program id=0, hash={}.\n",
        stamp(),
        hash as u64
    )
}

fn log(text: &str) -> io::Result<()> {
    let Some(root) = env::var_os("ASCEND_PROCESS_LOG_PATH") else { return Ok(()) };
    let folder = PathBuf::from(root).join("debug/plog");
    fs::create_dir_all(&folder)?;
    let (pid, stamp) = (process::id(), stamp());
    let time = stamp.rsplit(' ').next().unwrap_or_default();
    let digits: String = time.chars().filter(char::is_ascii_digit).take(17).collect();
    let path = folder.join(format!("plog-{pid}_{digits}.log"));
    let mut file = OpenOptions::new().create(true).append(true).open(path)?;
    text.lines().try_for_each(|line| writeln!(file, "[ERROR] RUNTIME({pid},sim):{time} {line}"))
}
