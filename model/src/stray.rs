//! How a hit tells of an out-of-bounds access that the vector core model saw.

use std::fmt;

use crate::{Hit, HitSignature, Kind, StrayAccess};

/// Begins each line that the model adds to an error text.
const NOTE_TAG: &str = "[MODEL] ";

/// What makes one cause of stray accesses. As text, it is the cause of a `sanitizer` hit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct StraySite<'a> {
    pub access: &'a str,
    pub space: &'a str,
    pub kernel: &'a str,
    /// The file's name and the line, if the kernel was built with them.
    pub place: Option<(&'a str, u32)>,
}

impl<'a> StraySite<'a> {
    /// Kernels read so much past a tensor's padding on purpose, to load whole vectors.
    pub const SLIGHT_READ_BYTES: u64 = 512;

    /// None for any other hit, and so for one of mssanitizer.
    pub fn of(signature: &'a HitSignature) -> Option<Self> {
        let cause = Some(&signature.cause).filter(|_| signature.kind == Kind::Sanitizer)?;
        let (access, rest) = cause.strip_prefix("stray ")?.split_once(" of ")?;
        let (space, rest) = rest.split_once(" in ")?;
        let (kernel, place) = rest.split_once(" at ").unwrap_or((rest, ""));
        let place =
            place.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?)));
        Some(Self { access, space, kernel, place })
    }

    /// Whether only the line differs, as it does when a kernel has a path for each dtype.
    pub fn is_like(self, other: Self) -> bool {
        Self { place: None, ..self } == Self { place: None, ..other }
    }
}

impl fmt::Display for StraySite<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "stray {} of {} in {}", self.access, self.space, self.kernel)?;
        self.place.map_or(Ok(()), |(file, line)| write!(formatter, " at {file}:{line}"))
    }
}

impl StrayAccess {
    pub fn site(&self) -> StraySite<'_> {
        // The folders differ from build to build.
        let place = self.frames.first().map(|frame| {
            (frame.file.rsplit_once('/').map_or(frame.file.as_str(), |(_, name)| name), frame.line)
        });
        StraySite { access: &self.access, space: &self.space, kernel: &self.kernel, place }
    }
}

impl Hit {
    /// Adds a line to the error text, in the form of those that the model adds to a fault's.
    pub fn note_stray(&mut self, site: StraySite<'_>, details: &str) {
        let gap = if self.message.is_empty() || self.message.ends_with('\n') { "" } else { "\n" };
        self.message += &format!("{gap}{NOTE_TAG}{site}: {details}\n");
    }

    pub fn has_stray(&self, site: StraySite<'_>) -> bool {
        let start = format!("{site}: ");
        self.model_notes().any(|note| note.starts_with(&start))
    }

    /// What the model tells of the call, such as the kernel's source line.
    pub fn model_notes(&self) -> impl Iterator<Item = &str> {
        self.message.lines().filter_map(|line| line.trim_start().strip_prefix(NOTE_TAG))
    }
}
