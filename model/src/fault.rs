//! The runtime's text about a device fault. It is read by field name, since the sentences around
//! the fields change between releases.

mod cause;
mod cores;
mod ending;
mod shorten;

use serde::{Deserialize, Serialize};

pub use cores::CoreRecord;

/// In order of trust: a report of a time-out also lists kernels that only ran beside the faulty one.
const KERNEL_FIELDS: [&str; 4] =
    ["fault kernel_name", "kernel_name", "kernelName", "fault op_name"];
const TRAP_CODES: [i32; 3] = [507_016, 507_036, 507_050];
/// Codes that themselves say that an access was out of range.
const OUT_OF_RANGE_CODES: [i32; 5] = [507_042, 507_043, 507_044, 507_045, 507_057];
const AI_CPU_FAULT: i32 = 507_018;
const MAX_NAME_BYTES: usize = 300;

/// All that an error text or a part of a log says about one fault.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FaultText {
    /// Every core that ran the kernel has a record, whether or not it faulted.
    pub cores: Vec<CoreRecord>,
    /// The kernel's name as printed.
    pub symbol: Option<String>,
    /// The return code that the text gives or, failing that, stands for.
    pub status: Option<i32>,
    /// The scheduler's words for how the task ended, such as `vector core exception`.
    pub reason: Option<&'static str>,
    /// The kernel's own words about a failed assertion.
    pub assertion: Option<String>,
    /// What an AI CPU kernel answered, such as `execute kernel param invalid`.
    pub ai_cpu: Option<String>,
}

impl FaultText {
    pub fn parse(text: &str) -> Self {
        // Pasting may wrap a line at any space.
        let flat = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let reason = ending::reason(&flat);
        let symbol = KERNEL_FIELDS.iter().find_map(|name| field(&flat, name));
        Self {
            cores: cores::read(&flat),
            symbol: symbol.map(|name| name[..name.len().min(MAX_NAME_BYTES)].to_owned()),
            status: ending::status(&flat).or(reason.map(|(_, status)| status)),
            reason: reason.map(|(words, _)| words),
            assertion: text.lines().find_map(ending::assertion),
            ai_cpu: ending::ai_cpu_answer(&flat),
        }
    }

    /// The first core with an error of its own. If none has one, the first of all.
    pub fn faulting_core(&self) -> Option<&CoreRecord> {
        self.cores.iter().find(|core| core.has_error()).or(self.cores.first())
    }

    /// The kernel's name without hash, mode and tiling key.
    pub fn kernel(&self) -> Option<String> {
        self.symbol.as_deref().map(|symbol| split_kernel(symbol).0)
    }

    pub fn tiling_key(&self) -> Option<u64> {
        split_kernel(self.symbol.as_deref()?).1
    }

    /// Whether the kernel ran out of time.
    pub fn is_timeout(&self) -> bool {
        self.reason.is_some_and(|reason| reason.ends_with("timeout"))
    }

    /// Whether the kernel stopped itself, if the call returned `code`. An error on any core
    /// outweighs all else, and text that fits no pattern proves nothing.
    pub fn is_assertion(&self, code: i32) -> bool {
        let is_out_of_range = OUT_OF_RANGE_CODES.contains(&code)
            || self.reason.is_some_and(|reason| reason.ends_with("overflow"));
        if is_out_of_range || self.is_timeout() || self.cores.iter().any(CoreRecord::has_error) {
            return false;
        }
        if code == AI_CPU_FAULT {
            return self.ai_cpu.as_ref().is_some_and(|answer| answer.contains("param invalid"));
        }
        // An assertion's own words go to the log alone, so a trap is all that shows of it.
        self.assertion.is_some()
            || self.cores.iter().any(CoreRecord::has_no_error_bit)
            || TRAP_CODES.contains(&code) && self.reason.is_some_and(|it| it.contains("trap"))
    }

    /// Whether a code that came with no text says that the kernel stopped itself.
    pub(crate) fn is_trap(code: i32) -> bool {
        TRAP_CODES.contains(&code)
    }
}

/// The part of a device fault's text that is the same on every run, core and build.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fault {
    /// Such as `aivec`.
    pub core: Option<String>,
    /// The core's error code as printed: hexadecimal on 910B, decimal on 950.
    pub error_code: Option<String>,
    /// The kernel's name without hash, mode and tiling key.
    pub kernel: Option<String>,
    pub tiling_key: Option<u64>,
}

impl Fault {
    pub fn parse(message: &str) -> Self {
        let text = FaultText::parse(message);
        let core = text.faulting_core();
        Self {
            core: core.and_then(|core| core.kind).map(str::to_owned),
            error_code: core.and_then(|core| core.code.clone()),
            kernel: text.kernel(),
            tiling_key: text.tiling_key(),
        }
    }

    /// Such as `aivec 0x800000`; empty if the text names neither.
    pub fn class(&self) -> String {
        let parts = [self.core.as_deref(), self.error_code.as_deref()];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

/// The first word after `name=` or `name = ` that is a name.
fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.match_indices(name).find_map(|(at, _)| {
        let value = text[at + name.len()..].trim_start().strip_prefix('=')?.trim_start();
        let word = value.split(|next: char| !next.is_ascii_alphanumeric() && next != '_').next();
        word.filter(|word| !matches!(*word, "" | "none" | "null"))
    })
}

/// A name is operator, hash, optional mode and tiling key, and on mixed cores a last suffix.
fn split_kernel(name: &str) -> (String, Option<u64>) {
    let is_hash = |part: &str| part.len() >= 16 && part.bytes().all(|b| b.is_ascii_hexdigit());
    let parts: Vec<_> = name.split('_').collect();
    let key_at = parts.iter().rposition(|part| !is_hash(part) && part.parse::<u64>().is_ok());
    let end = parts.iter().position(|part| is_hash(part)).or(key_at).unwrap_or(parts.len());
    (parts[..end].join("_"), key_at.filter(|&at| at >= end).and_then(|at| parts[at].parse().ok()))
}

/// The start of a text, up to the first of `ends` and at most `limit` bytes.
fn until<'a>(text: &'a str, ends: &[&str], limit: usize) -> &'a str {
    let text = &text[..text.floor_char_boundary(limit)];
    text[..ends.iter().filter_map(|end| text.find(end)).min().unwrap_or(text.len())].trim()
}
