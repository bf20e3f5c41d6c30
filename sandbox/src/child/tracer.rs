//! The optional export by which a model of the device tells more of a call than a device would.

use std::ffi::c_char;

use super::libraries::Libraries;
use crate::protocol::{RawTrace, TRACE_TEXT_BYTES};

pub(super) const TAKE_TRACE: &str = "npufuzzTakeTrace";

pub(super) struct Tracer(unsafe extern "C" fn() -> *const c_char);

impl Tracer {
    pub fn find(libraries: &Libraries) -> Option<Self> {
        // SAFETY: this is the type that the name stands for.
        unsafe { libraries.function(TAKE_TRACE) }.map(Self)
    }

    /// Leaves the library with nothing to tell.
    pub fn take(&self, arena_address: Option<u64>) -> RawTrace {
        RawTrace { text: self.text().unwrap_or_default(), arena_address }
    }

    /// A text that is too long is cut, and so is no JSON to the parent.
    fn text(&self) -> Option<Vec<u8>> {
        // SAFETY: the function returns null or a C string, which is copied before the next call.
        unsafe {
            let text = Some(self.0()).filter(|text| !text.is_null())?;
            let length = libc::strnlen(text, TRACE_TEXT_BYTES);
            Some(std::slice::from_raw_parts(text.cast(), length).to_vec())
        }
    }
}
