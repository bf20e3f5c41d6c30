//! How a task ended, in the words of the scheduler, the caller and the kernel.

use super::{AI_CPU_FAULT, until};
use crate::StatusClass;

const MAX_WORDS_BYTES: usize = 300;

/// The scheduler's words, and the return code that each becomes.
const REASONS: [(&str, i32); 19] = [
    ("aicore timeout", 507_014),
    ("aicore exception", 507_015),
    ("aicore trap exception", 507_016),
    ("aicpu timeout", 507_017),
    ("aicpu exception", AI_CPU_FAULT),
    ("vector core timeout", 507_034),
    ("vector core exception", 507_035),
    ("vector core trap exception", 507_036),
    ("aic trap read overflow", 507_042),
    ("aic trap write overflow", 507_043),
    ("aiv trap read overflow", 507_044),
    ("aiv trap write overflow", 507_045),
    ("fftsplus timeout", 507_048),
    ("fftsplus task timeout", 507_048),
    ("fftsplus exception", 507_049),
    ("fftsplus task exception", 507_049),
    ("fftsplus trap exception", 507_050),
    ("fftsplus task trap exception", 507_050),
    ("suspect remote error", 507_057),
];
/// What stands before a return code, and not before a process, task or address.
const CODE_WORDS: [&str; 10] =
    ["code", "result", "ret", "failed", "error", "err", "status", "returned", "with", "is"];

/// The first reason that is given as one: in brackets, or after `reason=`.
pub(super) fn reason(text: &str) -> Option<(&'static str, i32)> {
    let place = |words: &str| {
        let mut places = text.match_indices(words).map(|(at, _)| at);
        places.find(|&at| text[..at].ends_with(['[', '=']))
    };
    let found = REASONS.into_iter().filter_map(|reason| Some((place(reason.0)?, reason)));
    found.min().map(|(_, reason)| reason)
}

/// The first return code that speaks of the device.
pub(super) fn status(text: &str) -> Option<i32> {
    let mut words = text.split(|next: char| !next.is_ascii_alphanumeric());
    let mut previous = "";
    words.find_map(|word| {
        if word.is_empty() {
            return None;
        }
        let before = std::mem::replace(&mut previous, word);
        let code = word.parse().ok().filter(|code| code / 1000 == 507)?;
        let before = before.to_ascii_lowercase();
        let is_code = CODE_WORDS.iter().any(|word| before.ends_with(word));
        (is_code && StatusClass::of_code(code).spoils_process()).then_some(code)
    })
}

pub(super) fn assertion(line: &str) -> Option<String> {
    let words = match line.split_once("[ASSERT]") {
        Some((_, words)) => words,
        None => &line[line.find("Assertion `")?..],
    };
    Some(until(words, &["[FUNC:"], MAX_WORDS_BYTES).to_owned())
}

pub(super) fn ai_cpu_answer(text: &str) -> Option<String> {
    text.match_indices("errcode:").find_map(|(at, name)| {
        let rest = text[at + name.len()..].trim_start_matches(|next: char| next.is_ascii_digit());
        Some(until(rest.strip_prefix(", msg:")?, &[".", "["], MAX_WORDS_BYTES).to_owned())
    })
}
