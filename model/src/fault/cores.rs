//! The record that the runtime prints for each core of a failed kernel.

use super::until;

/// The longer names come first, since they contain the shorter.
const KINDS: [&str; 4] = ["fftsplus aivector", "fftsplus aicore", "aivec", "aicore"];
/// Printed for every core without an error bit: one that trapped, ran out of time or only waited.
const NO_ERROR_BIT: &str = "timeout or trap error";
/// A record names its core within this many bytes before its error code.
const HEAD_BYTES: usize = 80;
/// The runtime cuts a description at 400 bytes.
const MAX_DESCRIPTION_BYTES: usize = 480;
const DESCRIPTION_ENDS: [&str; 4] = ["fixp_error0", "subErrType", "[FUNC:", "\\n"];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CoreRecord {
    /// Such as `aivec`.
    pub kind: Option<&'static str>,
    pub id: Option<u64>,
    /// As printed: the first 64 error bits in hexadecimal, or on a 950 a list of decimal codes.
    pub code: Option<String>,
    /// The error bits of the extended record, which hold those past the first 64.
    pub extended_code: Option<String>,
    /// The runtime's words for the error bits.
    pub description: Option<String>,
    /// A 950 prints an empty code for an error bit that it has no number for.
    has_unnamed_error: bool,
}

impl CoreRecord {
    pub fn has_error(&self) -> bool {
        let is_set = |code: &String| code.contains(|digit| !matches!(digit, '0' | 'x' | ',' | ' '));
        self.has_unnamed_error
            || self.code.iter().chain(&self.extended_code).any(is_set)
            || self.description.is_some() && !self.has_no_error_bit()
    }

    pub(super) fn has_no_error_bit(&self) -> bool {
        self.description.as_ref().is_some_and(|words| words.starts_with(NO_ERROR_BIT))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Field {
    Code,
    ExtendedCode,
    Description,
}

const FIELDS: [(&str, Field); 4] = [
    ("error code", Field::Code),
    ("errcode:(", Field::ExtendedCode),
    ("aicore error2:", Field::ExtendedCode),
    ("errorStr:", Field::Description),
];

/// A field belongs to the last record, or starts one if that record has it already.
pub(super) fn read(text: &str) -> Vec<CoreRecord> {
    let places = |(name, field): (&'static str, Field)| {
        text.match_indices(name).map(move |(at, _)| (at, at + name.len(), field))
    };
    let mut fields: Vec<_> = FIELDS.into_iter().flat_map(places).collect();
    fields.sort_unstable();
    let (mut records, mut previous) = (Vec::<CoreRecord>::new(), 0);
    for (at, end, field) in fields {
        let head = &text[text.ceil_char_boundary(at.saturating_sub(HEAD_BYTES)).max(previous)..at];
        let rest = &text[end..];
        previous = end;
        match field {
            Field::Code => records.extend(start(head, rest)),
            Field::ExtendedCode => set(&mut records, |it| &mut it.extended_code, numbers(rest)),
            Field::Description => set(&mut records, |it| &mut it.description, description(rest)),
        }
    }
    records
}

fn start(head: &str, rest: &str) -> Option<CoreRecord> {
    let value = rest.trim_start().strip_prefix('=')?;
    let id = head.rsplit_once("core id").map(|(_, id)| id.trim_start_matches([' ', '=', 'i', 's']));
    // The scheduler and the AI CPU print an `error code=` of their own.
    (id.is_some() || rest.starts_with(" = ")).then(|| CoreRecord {
        kind: KINDS.into_iter().find(|kind| head.contains(kind)),
        id: id.and_then(|id| id.split(|next: char| !next.is_ascii_digit()).next()?.parse().ok()),
        code: numbers(value),
        has_unnamed_error: value.trim_start().starts_with(','),
        ..CoreRecord::default()
    })
}

fn set(
    records: &mut Vec<CoreRecord>,
    slot: fn(&mut CoreRecord) -> &mut Option<String>,
    value: Option<String>,
) {
    if value.is_none() {
        return;
    }
    let open = records.pop_if(|last| slot(last).is_none());
    let mut record = open.unwrap_or_default();
    *slot(&mut record) = value;
    records.push(record);
}

/// The numbers at the start of a text, with the commas between them.
fn numbers(text: &str) -> Option<String> {
    let mut numbers = Vec::new();
    for part in until(text, &[")"], MAX_DESCRIPTION_BYTES).split(',').map(str::trim) {
        let word = part.split(|next: char| !next.is_ascii_alphanumeric()).next()?;
        if !word.starts_with(|first: char| first.is_ascii_digit()) {
            break;
        }
        numbers.push(word);
        if word.len() < part.len() {
            break;
        }
    }
    (!numbers.is_empty()).then(|| numbers.join(", "))
}

/// Where no field follows, the first sentence is taken.
fn description(text: &str) -> Option<String> {
    let text = until(text, &["errorStr:", "core id"], MAX_DESCRIPTION_BYTES);
    let words = match DESCRIPTION_ENDS.iter().any(|end| text.contains(end)) {
        true => until(text, &DESCRIPTION_ENDS, MAX_DESCRIPTION_BYTES),
        false => text.split_inclusive(". ").next()?.trim(),
    };
    (!words.is_empty()).then(|| words.to_owned())
}
