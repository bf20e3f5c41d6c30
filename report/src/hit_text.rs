//! The facts that format 1 of a hit keeps only in its text. Nothing else in a draft reads that text.

use npufuzz_model::{Hit, Kind, Phase};

/// An access outside a tensor or buffer, as the vector core model saw it.
pub(crate) struct Access<'a> {
    pub is_write: bool,
    pub is_before: bool,
    pub distance: u64,
    pub extent_bytes: u64,
    pub name: &'a str,
    /// Whether `name` is the kernel's own, and no argument's.
    pub is_inner: bool,
}

/// Where the call ended, unless it went through both phases.
pub(crate) fn phase(hit: &Hit) -> Option<Phase> {
    let places = [
        ("the making of the arguments", Phase::Prepare),
        ("the first phase", Phase::First),
        ("the second phase", Phase::Launch),
        ("the synchronise", Phase::Synchronize),
        ("the release of", Phase::Release),
    ];
    let ending = hit.actual.split(',').next()?;
    places.into_iter().find(|(words, _)| ending.contains(words)).map(|(_, phase)| phase)
}

/// Such as `SIGSEGV` or `exit 1`.
pub(crate) fn crash_cause(hit: &Hit) -> Option<&str> {
    Some(hit.actual.split_once(" in the ")?.0)
}

/// How many elements are wrong, changed or unwritten.
pub(crate) fn element_count(hit: &Hit) -> Option<u64> {
    let counted = hit.actual.split_once("`, ").map_or(hit.actual.as_str(), |(_, rest)| rest);
    counted.split_once(' ')?.0.parse().ok()
}

/// Which result of the first phase was not written, although that returned 0.
pub(crate) fn unwritten_result(hit: &Hit) -> Option<&'static str> {
    let mut results = ["workspaceSize", "executor"].into_iter();
    let named = results.find(|name| hit.actual.contains(&format!("`*{name}` unwritten")));
    named.or(hit.actual.ends_with("and no executor").then_some("executor"))
}

/// Whether results change with what the outputs and the workspace held before the call.
pub(crate) fn depends_on_old_memory(hit: &Hit) -> bool {
    hit.expected.contains("with other bytes")
}

/// For a stale cache entry, which keeps no details of the overrun.
pub(crate) fn writes_outside(hit: &Hit) -> bool {
    hit.actual == "a write outside the outputs"
}

/// A device would go on where the vector core model stopped.
pub(crate) fn model_stopped_at_a_division(hit: &Hit) -> bool {
    hit.model_notes().any(|note| note.contains("integer division by zero"))
}

/// Whether its own case passes, and the first of `compared_with` then fails.
pub(crate) fn harms_later_calls(hit: &Hit) -> bool {
    hit.signature.cause == "later calls fail" && !hit.compared_with.is_empty()
}

pub(crate) fn access(hit: &Hit) -> Option<Access<'_>> {
    if !matches!(hit.signature.kind, Kind::Sanitizer | Kind::InvalidAccepted) {
        return None;
    }
    let mut parts = [("a read up to ", false), ("a write up to ", true)].into_iter();
    let (rest, is_write) =
        parts.find_map(|(start, it)| Some((hit.actual.split_once(start)?.1, it)))?;
    let (distance, rest) = rest.split_once(" bytes ")?;
    let (side, rest) = rest.split_once(" the ")?;
    let (extent_bytes, rest) = rest.split_once(" bytes of ")?;
    Some(Access {
        is_write,
        is_before: side == "before",
        distance: distance.parse().ok()?,
        extent_bytes: extent_bytes.parse().ok()?,
        name: rest.split('`').nth(1)?,
        is_inner: !rest.starts_with('`'),
    })
}
