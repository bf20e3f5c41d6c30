//! What a library that models the device tells of a call, beyond what a device would show.

use serde::Deserialize;

use crate::Slot;

const MAX_LAUNCHES: usize = 64;
const MAX_ACCESSES: usize = 16;
const MAX_FRAMES: usize = 16;
const NAME_BYTES: usize = 256;

/// Empty for a library without the optional export, and for a call that crashed or hung.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Trace {
    pub launches: Vec<Launch>,
    pub accesses: Vec<StrayAccess>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Launch {
    pub kernel: String,
    pub tiling_key: u64,
    pub cores: u32,
}

/// The furthest of the out-of-bounds accesses that one source site made to one extent.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct StrayAccess {
    pub kernel: String,
    pub tiling_key: u64,
    pub core: u32,
    /// `read` or `write`.
    pub access: String,
    /// `GM` or `UB`.
    pub space: String,
    pub bytes: u64,
    /// The kernel's own name for the tensor or allocation that the access belongs to.
    pub extent: String,
    pub extent_address: u64,
    pub extent_bytes: u64,
    /// How many bytes it reaches outside the extent, at either end.
    pub before: u64,
    pub past: u64,
    pub count: u64,
    /// Innermost first.
    pub frames: Vec<SourceLine>,
    /// The caller's tensor whose storage holds the extent. A temporary has none.
    #[serde(skip)]
    pub tensor: Option<Slot>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
}

impl Trace {
    /// Reads what `npufuzzTakeTrace` returned, and cuts lists and names to size.
    pub fn from_json(text: &[u8]) -> Result<Self, serde_json::Error> {
        let mut trace: Self = serde_json::from_slice(text)?;
        trace.launches.truncate(MAX_LAUNCHES);
        trace.launches.iter_mut().for_each(|launch| tidy(&mut launch.kernel));
        trace.accesses.retain(StrayAccess::is_well_formed);
        trace.accesses.truncate(MAX_ACCESSES);
        for access in &mut trace.accesses {
            access.frames.truncate(MAX_FRAMES);
            let files = access.frames.iter_mut().map(|frame| &mut frame.file);
            files.chain([&mut access.kernel, &mut access.extent]).for_each(tidy);
        }
        Ok(trace)
    }
}

impl StrayAccess {
    pub fn is_write(&self) -> bool {
        self.access == "write"
    }

    fn is_well_formed(&self) -> bool {
        matches!(self.access.as_str(), "read" | "write")
            && matches!(self.space.as_str(), "GM" | "UB")
            && !self.kernel.is_empty()
            && (self.before > 0 || self.past > 0)
    }
}

/// Keeps a name's end, where a path has its file, and keeps it on one line.
fn tidy(name: &mut String) {
    name.drain(..name.ceil_char_boundary(name.len().saturating_sub(NAME_BYTES)));
    name.retain(|letter| !letter.is_control());
}
