//! The words that all parts of the farm share. This crate does no I/O.

mod assessment;
mod blob;
mod build;
mod case;
mod case_json;
mod contents;
mod doubt;
mod dtype;
mod elements;
mod encoding;
mod extension;
mod fault;
mod finding;
mod format;
mod job;
mod kind;
pub mod limits;
mod names;
mod number;
mod observation;
mod real_contents;
mod recipe;
mod region;
mod reproducer;
mod signature;
mod soc;
mod status;
mod stray;
mod tensor;
mod tiles;
mod trace;
mod triage;

pub use assessment::{Assessed, Assessment, RegionState, Score};
pub use blob::{Blob, BlobId};
pub use build::{Build, ServedBy};
pub use case::{Arg, Case, CaseError, Scalar, Slot};
pub use contents::{PATTERN_LENGTH, pattern_fraction};
pub use doubt::Doubt;
pub use dtype::Dtype;
pub use fault::{CoreRecord, Fault, FaultText};
pub use finding::{
    Against, Evidence, Finding, Hit, HitSignature, Mismatch, Reliability, Severity, Status,
};
pub use format::Format;
pub use job::{Counts, FuzzWork, Hits, Job, JobResult, KnownRegion, Strategy, Witness, Work};
pub use kind::{Kind, KindTraits};
pub use names::{UnknownName, nearest};
pub use number::Number;
pub use observation::{
    CallOptions, Depth, Ending, Frame, Observation, Overrun, Phase, TensorEffects,
};
pub use recipe::{Excerpt, MaskStyle, PartitionForm, Recipe, Run, pick_runs};
pub use region::{Condition, Pattern, Sweep, Trigger};
pub use reproducer::{AnnouncedBuild, MissingTool, ReproducerRun, ReproducerState};
pub use signature::{CType, Direction, Param, Signature, SignatureError};
pub use soc::Soc;
pub use status::StatusClass;
pub use stray::StraySite;
pub use tensor::Tensor;
pub use trace::{Launch, SourceLine, StrayAccess, Trace};
pub use triage::{Stage, TriageResult, TriageWork};
