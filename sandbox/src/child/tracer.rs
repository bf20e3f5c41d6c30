//! The optional exports by which a library tells more of a call than a device would.

use std::ffi::c_char;

use npufuzz_model::Branch;

use super::libraries::Libraries;
use crate::protocol::{MAX_BRANCHES, RawTrace, TRACE_TEXT_BYTES};

/// Only a model of the device can know what this returns.
pub(super) const TAKE_TRACE: &str = "npufuzzTakeTrace";
/// A branch's number is its library's, and then this many bits of its place there.
const PLACE_BITS: u32 = 24;

type TakeTrace = unsafe extern "C" fn() -> *const c_char;
type BranchCounters = unsafe extern "C" fn(*mut usize) -> *mut u8;

pub(super) struct Tracer {
    take_trace: Option<TakeTrace>,
    counters: Vec<BranchCounters>,
}

impl Tracer {
    pub fn find(libraries: &Libraries) -> Option<Self> {
        // SAFETY: these are the types that the names stand for.
        let (take_trace, counters) = unsafe {
            (libraries.function(TAKE_TRACE), libraries.functions("npufuzzBranchCounters"))
        };
        (take_trace.is_some() || !counters.is_empty()).then_some(Self { take_trace, counters })
    }

    pub fn has_model(&self) -> bool {
        self.take_trace.is_some()
    }

    /// Leaves the library with nothing to tell.
    pub fn take(&self, arena_address: Option<u64>) -> RawTrace {
        let mut branches = Vec::new();
        for (library, &counters) in (0..).zip(&self.counters) {
            drain(counters, library << PLACE_BITS, &mut branches);
        }
        branches.truncate(MAX_BRANCHES);
        RawTrace { text: self.text().unwrap_or_default(), branches, arena_address }
    }

    /// A text that is too long is cut, and so is no JSON to the parent.
    fn text(&self) -> Option<Vec<u8>> {
        // SAFETY: the function returns null or a C string, which is copied before the next call.
        unsafe {
            let text = Some(self.take_trace?()).filter(|text| !text.is_null())?;
            let length = libc::strnlen(text, TRACE_TEXT_BYTES);
            Some(std::slice::from_raw_parts(text.cast(), length).to_vec())
        }
    }
}

fn drain(counters: BranchCounters, first: u32, branches: &mut Vec<Branch>) {
    let mut length = 0;
    // SAFETY: the pointer is to a live `usize`.
    let start = unsafe { counters(&mut length) };
    if start.is_null() {
        return;
    }
    // SAFETY: the library has so many counters there, and no call is running that would count.
    let counts = unsafe { std::slice::from_raw_parts_mut(start, length.min(1 << PLACE_BITS)) };
    for (first, block) in (first..).step_by(64).zip(counts.chunks_mut(64)) {
        // Nearly all blocks are zero, and this test compiles to a few vector instructions.
        if block.iter().fold(0, |any, count| any | count) != 0 {
            let counted = (first..).zip(block.iter());
            branches
                .extend(counted.filter_map(|(counter, &count)| Branch::counted(counter, count)));
            block.fill(0);
        }
    }
}
