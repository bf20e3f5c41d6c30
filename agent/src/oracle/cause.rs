//! The stable parts of error texts and stacks, which stay the same from case to case.

use npufuzz_model::{Dtype, Frame};

const MAX_GIST_CHARS: usize = 80;
const FRAMES_IN_CAUSE: usize = 2;
const OPERATOR_LIBRARIES: [&str; 4] = ["libopapi", "libcust_", "libaclnn_", "libophost"];
const SYSTEM_LIBRARIES: [&str; 9] =
    ["libc.", "libc-", "libm.", "libstdc++", "libgcc", "libpthread", "libffi", "ld-", "linux-vdso"];
/// Small helpers, which a compiler may or may not inline.
const HELPER_PREFIXES: [&str; 6] = ["std::", "__gnu_cxx::", "gert::", "core::", "_ZNSt", "_ZNKSt"];

/// The first words of an error text, without numbers, shapes, dtypes, codes and places in source.
pub(crate) fn gist(message: &str) -> String {
    let said = message.lines().map(words_of).find(|words| words.len() > "Internal error".len());
    said.unwrap_or_default()
}

fn words_of(line: &str) -> String {
    let (mut words, mut depth) = (String::new(), 0usize);
    for piece in line.split_inclusive(|letter: char| !letter.is_alphanumeric() && letter != '_') {
        let word = piece.trim_end_matches(|last: char| !last.is_alphanumeric());
        let varies = word.is_empty()
            || word.starts_with("DT_")
            || word.contains(|letter: char| letter.is_ascii_digit())
            || word.parse::<Dtype>().is_ok();
        if depth == 0 && !varies && words.len() < MAX_GIST_CHARS {
            words.extend([if words.is_empty() { "" } else { " " }, word]);
        }
        match piece.chars().next_back() {
            Some('[' | '(') => depth += 1,
            Some(']' | ')') => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    words
}

/// The innermost functions of the operator's own code, or else of any vendor library.
pub(super) fn crash_site(frames: &[Frame]) -> Option<String> {
    let starts = |text: &str, prefixes: &[&str]| prefixes.iter().any(|p| text.starts_with(p));
    let site = |keep: &dyn Fn(&str) -> bool| {
        let frames = frames.iter().filter(|frame| keep(&frame.library));
        let mut names: Vec<_> = frames.map(function_name).collect();
        names.retain(|name| !starts(name, &HELPER_PREFIXES));
        names.dedup();
        names.truncate(FRAMES_IN_CAUSE);
        (!names.is_empty()).then(|| names.join(" < "))
    };
    site(&|library| starts(library, &OPERATOR_LIBRARIES))
        .or_else(|| site(&|library| library.contains(".so") && !starts(library, &SYSTEM_LIBRARIES)))
}

/// Without return type, template arguments, parameters and clone suffix. An offset would change
/// with every build, so a frame with no symbol goes by its library.
fn function_name(frame: &Frame) -> String {
    let Some(symbol) = &frame.symbol else { return frame.library.clone() };
    let symbol = symbol.replace("(anonymous namespace)::", "");
    let (mut name, mut depth) = (String::new(), 0usize);
    for letter in symbol.chars() {
        match letter {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            _ if depth > 0 => {}
            '(' | '.' | '[' => break,
            _ => name.push(letter),
        }
    }
    name.split_whitespace().last().unwrap_or(&frame.library).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gist_ignores_what_varies() {
        let message = |pid, shape, dtype| {
            format!(
                "EZ9999: Internal error!\nEZ1001[PID: {pid}] 2026-01-02-03:04:05.678 (EZ1001):  \
                 Shape {shape} of out is wrong for {dtype}.[FUNC:Check][LINE:{pid}]"
            )
        };
        assert_eq!(gist(&message(7, "[2, 3]", "DT_BF16")), "Shape of out is wrong for");
        assert_eq!(gist(&message(81, "[]", "float")), "Shape of out is wrong for");
    }

    #[test]
    fn a_crash_site_skips_helpers_and_other_libraries() {
        let frames = [
            ("libc.so.6", Some("abort")),
            ("libnnopbase.so", Some("aclTensor::GetViewShape() const")),
            ("libopapi_nn.so", Some("std::vector<long>::at(unsigned long)")),
            ("libopapi_nn.so", Some("bool (anonymous namespace)::Check<float>(int) [clone .7]")),
            ("libopapi_nn.so", None),
            ("npufuzz", Some("main")),
        ]
        .map(|(library, symbol)| Frame {
            library: library.to_owned(),
            symbol: symbol.map(str::to_owned),
            offset: 16,
        });
        assert_eq!(crash_site(&frames).unwrap(), "Check < libopapi_nn.so");
        assert_eq!(crash_site(&frames[..2]).unwrap(), "aclTensor::GetViewShape");
        assert_eq!(crash_site(&frames[..1]), None);
    }
}
