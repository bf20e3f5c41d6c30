//! Return codes, and the error text that goes with them.

use std::fmt::{self, Write};
use std::time::{SystemTime, UNIX_EPOCH};

pub const INVALID_PARAM: i32 = 100_000;
pub const REPEAT_INITIALIZE: i32 = 100_002;
pub const RT_PARAM_INVALID: i32 = 107_000;
pub const INVALID_DEVICE: i32 = 107_001;
pub const CONTEXT_NULL: i32 = 107_002;
pub const STREAM_CONTEXT: i32 = 107_003;
pub const PARAM_NULLPTR: i32 = 161_001;
pub const PARAM_INVALID: i32 = 161_002;
pub const OUT_OF_MEMORY: i32 = 207_001;
pub const RUNTIME_ERROR: i32 = 361_001;
pub const VECTOR_CORE_TIMEOUT: i32 = 507_034;
pub const VECTOR_CORE_EXCEPTION: i32 = 507_035;
pub const SYNC_TIMEOUT: i32 = 507_046;
pub const MULTI_BIT_ECC: i32 = 507_054;
pub const INNER_ERROR: i32 = 561_000;
pub const TILING_ERROR: i32 = 561_002;
pub const INNER_NULLPTR: i32 = 561_103;

/// A failure is its return code; the text has gone to the calling thread's pile.
pub type Status<T = ()> = Result<T, i32>;

/// Records an error's text and evaluates to its code.
macro_rules! error {
    ($code:expr, $($text:tt)*) => { $crate::device::status::record($code, format_args!($($text)*)) };
}

/// Runs the body of an exported function and gives its C return value.
pub fn code(body: impl FnOnce() -> Status) -> i32 {
    body().err().unwrap_or(0)
}

#[cold]
#[inline(never)]
pub fn record(code: i32, text: fmt::Arguments) -> i32 {
    let class = match code {
        PARAM_NULLPTR | PARAM_INVALID => "AclNN_Parameter_Error(EZ1001)",
        RUNTIME_ERROR => "AclNN_Runtime_Error(EZ9903)",
        INNER_ERROR | TILING_ERROR | INNER_NULLPTR => "AclNN_Inner_Error(EZ9999)",
        OUT_OF_MEMORY => "Memory_Allocation_Failure(EL0004)",
        ..500_000 => "Invalid_Argument(EE1001)",
        _ => "Inner_Error(EE9999)",
    };
    record_as(class, code, text)
}

pub fn record_as(class: &str, code: i32, text: fmt::Arguments) -> i32 {
    let _ = writeln!(super::thread().errors.borrow_mut(), "{} {class}: {text}", stamp());
    code
}

/// The process id and the time, with which every record starts.
pub fn stamp() -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let (seconds, micros) = (now.as_secs(), now.subsec_micros());
    let (year, month, day) = date(seconds / 86_400);
    format!(
        "[PID: {}] {year}-{month:02}-{day:02}-{:02}:{:02}:{:02}.{:03}.{:03}",
        std::process::id(),
        seconds / 3600 % 24,
        seconds / 60 % 60,
        seconds % 60,
        micros / 1000,
        micros % 1000
    )
}

/// Counts in years that start in March, so that a leap day comes last. Right until 2100.
fn date(days_since_1970: u64) -> (u64, u64, u64) {
    let days = days_since_1970 + 671;
    let year = (4 * days + 3) / 1461;
    let day = days - 1461 * year / 4;
    let month = (5 * day + 2) / 153;
    (1968 + year + month / 10, (month + 2) % 12 + 1, day - (153 * month + 2) / 5 + 1)
}
