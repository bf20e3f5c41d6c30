//! Drafts, C++ reproducers, tracker clients and sanitizer logs.

#[macro_use]
mod say;

mod draft;
mod filing;
mod headline;
mod hit_text;
mod lines;
mod repro;
mod runtime_log;
mod sanitizer;
mod templates;
mod tracker;

pub use draft::{
    Draft, DraftError, Issue, Language, Subject, Template, is_confirmed, is_memory_safety,
    page_link,
};
pub use filing::{
    Filed, Filer, Filing, FilingConfig, FilingError, FilingState, Journal, Report, Round, Step,
};
pub use headline::{description, headline, region_note};
pub use repro::Reproducer;
pub use runtime_log::{Incident, Log, read_log};
pub use sanitizer::{Artefacts, Cause, read_sanitizer_log};
pub use tracker::{Service, TrackerError};
