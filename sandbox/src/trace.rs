//! Reads a library's trace of a call, and finds the case's tensors in it.

use npufuzz_model::{Slot, Trace};

use crate::arena::Layout;
use crate::protocol::RawTrace;

pub(crate) fn read(raw: RawTrace, layout: &Layout) -> Trace {
    let mut trace = match raw.text.as_slice() {
        [] => Trace::default(),
        text => Trace::from_json(text).unwrap_or_else(|error| {
            tracing::debug!("a library's trace is dropped: {error}");
            Trace::default()
        }),
    };
    for access in trace.accesses.iter_mut().filter(|access| access.space == "GM") {
        let position = raw.arena_address.and_then(|arena| access.extent_address.checked_sub(arena));
        access.tensor = position.and_then(|position| tensor_at(layout, position as usize));
    }
    trace
}

/// The end counts, since an empty tensor has nothing else.
fn tensor_at(layout: &Layout, position: usize) -> Option<Slot> {
    let mut tensors = layout.tensors.iter();
    let holder =
        tensors.find(|placed| (placed.storage.start..=placed.storage.end).contains(&position));
    holder.map(|placed| placed.slot)
}
