//! Mending the lines of a report that were wrapped when it was pasted.
//!
//! Other output may stand between the lines too, so a line is only taken for the rest of another
//! where the report's grammar asks for more.

use super::{MAX_BODY_BYTES, record};

/// No line of a report ends in one of these.
#[rustfmt::skip]
const OPEN_ENDS: [&str; 17] = [
    "ERROR:", "WARNING:", "illegal", "misaligned", "uninitialized", "Potential", "RAW", "WAR", "WAW",
    "hazard", "out", "of", "size", "on", "in", "kernel", "allocated",
];
/// What may follow a marker that stands alone.
const STARTS: [&str; 6] = ["ERROR:", "WARNING:", "at 0x", "in ", "code in ", "#"];
/// A title is not whole until one of these is followed by a size.
const SIZED_TITLES: [&str; 4] = ["read", "write", "access", "bounds"];

/// Appends a line without the marker to `start`, if it continues that.
pub(super) fn join(start: &mut String, rest: &str) -> bool {
    if rest.is_empty() || rest.starts_with('[') || start.len() > MAX_BODY_BYTES {
        return false;
    }
    let last = start.rsplit(' ').next().unwrap_or_default();
    let is_one_word = !rest.contains(' ');
    let is_placed = start.contains("at 0x") || start.contains(" hazard ");
    let separator = match start.strip_prefix('#') {
        Some(frame) if !frame.contains(' ') => " ",
        Some(frame) if !frame.contains(':') && is_one_word => "",
        Some(_) => return false,
        None if start.is_empty() && STARTS.iter().any(|it| rest.starts_with(it)) => "",
        None if last == "at" && (rest.starts_with("0x") || start.contains(" hazard ")) => " ",
        None if OPEN_ENDS.contains(&last) || SIZED_TITLES.contains(&last) => " ",
        None if is_placed && record::kernel(start).is_none() => {
            if !format!(" {rest}").contains(" in ") && !rest.starts_with("on ") && rest != "in" {
                return false;
            }
            " "
        }
        // A terminal wraps within a word, and a kernel's name ends its line.
        None if is_placed && record::kernel(start).is_some_and(|name| name == last) => {
            if !is_one_word || !rest.contains('_') || rest.contains(['.', ':', '=', '/']) {
                return false;
            }
            ""
        }
        None if rest.starts_with("at 0x") || rest.starts_with("of size ") => " ",
        None => return false,
    };
    start.extend([separator, rest]);
    true
}

/// The same for a line with the marker, which some editors repeat when they wrap.
pub(super) fn join_marked(start: &mut String, rest: &str) -> bool {
    let is_own_line =
        ["ERROR:", "WARNING:", "in ", "by ", "#"].iter().any(|it| rest.starts_with(it));
    start.ends_with(" in") && !is_own_line && join(start, rest)
}
