//! Cutting a long fault text without losing the core that faulted.

use super::{CoreRecord, FaultText};

const GAP: &str = "\n…\n";

impl FaultText {
    /// At most `limit` bytes of a text. It repeats for each core and names its kernel last, so both
    /// ends are kept, and between them the first record with an error.
    pub fn shorten(text: &str, limit: usize) -> String {
        if text.len() <= limit {
            return text.to_owned();
        }
        let share = limit.saturating_sub(2 * GAP.len()) / 5;
        let head = first_lines(text, 2 * share);
        let tail = &text[text.ceil_char_boundary(text.len() - 2 * share)..];
        let tail = tail.split_once('\n').filter(|it| !it.1.is_empty()).map_or(tail, |it| it.1);
        let record = first_error(text).filter(|_| !shows_error(head));
        let parts = [Some(head), record.map(|at| first_lines(&text[at..], share)), Some(tail)];
        parts.into_iter().flatten().collect::<Vec<_>>().join(GAP)
    }
}

/// Whole lines, unless the first is too long.
fn first_lines(text: &str, limit: usize) -> &str {
    let start = &text[..text.floor_char_boundary(limit)];
    start.rsplit_once('\n').map_or(start, |(lines, _)| lines)
}

fn shows_error(text: &str) -> bool {
    FaultText::parse(text).cores.iter().any(CoreRecord::has_error)
}

/// Where the record of the first core with an error starts.
fn first_error(text: &str) -> Option<usize> {
    let (mut at, mut record) = (0, 0);
    for line in text.split_inclusive('\n') {
        if line.contains("error code =") {
            record = at;
        }
        if shows_error(line) {
            return Some(record);
        }
        at += line.len();
    }
    None
}
