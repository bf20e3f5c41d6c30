//! How a call is made, and what the sandbox saw. Nothing here says what counts as a bug.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Case, Slot};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallOptions {
    pub depth: Depth,
    /// Selects the bytes of guards, outputs and workspace. An even and an odd value differ in
    /// every byte; as floats, an even one reads as NaN and an odd one as large.
    pub poison: u8,
    pub poison_workspace: bool,
    /// Return the contents of outputs and of inputs that are updated in place.
    pub read_back: bool,
    /// Make the call in a process whose executor cache is on.
    pub executor_cache: bool,
    /// For each phase.
    pub timeout: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Depth {
    /// The first phase, with no memory behind the tensors: any size can be tried.
    Descriptors,
    FirstPhase,
    Launch,
}

crate::named_enum! {
    pub enum Phase as "phase" {
        /// Memory, copies and argument handles.
        Prepare = "prepare",
        First = "first-phase",
        Launch = "launch",
        Synchronize = "synchronize",
        /// Copies back, and destroying handles and the executor.
        Release = "release",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    /// The first phase returned 0, and nothing was launched.
    Accepted,
    /// Both phases and the synchronise returned 0.
    Completed,
    /// A call returned this status. In the first phase, that is a refusal.
    Failed {
        phase: Phase,
        code: i32,
    },
    /// The process died by its own doing; `cause` is such as `SIGSEGV` or `exit 1`.
    Crashed {
        phase: Phase,
        cause: String,
        frames: Vec<Frame>,
    },
    TimedOut {
        phase: Phase,
        frames: Vec<Frame>,
    },
    /// Nothing is known about the operator: a limit of the farm, no memory, or a kill from outside.
    NotRun {
        reason: String,
    },
}

/// A stack frame, innermost first in a list.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    /// The file name, without folders.
    pub library: String,
    pub symbol: Option<String>,
    /// From the library's base.
    pub offset: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub ending: Ending,
    /// CANN's error text, which a call may leave even when it returns 0.
    pub message: String,
    /// Absent if the first phase left `*workspaceSize` untouched.
    pub workspace_size: Option<u64>,
    /// Whether the first phase stored an executor that is not null.
    pub has_executor: bool,
    /// One entry for each tensor of a completed call, in the order of `Case::tensors`.
    pub tensors: Vec<TensorEffects>,
    pub workspace_overrun: Option<Overrun>,
    /// Time inside the library.
    pub elapsed: Duration,
    /// If the call ended its process: that process's last calls before it, in the order they ran.
    #[serde(default)]
    pub history: Vec<Case>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TensorEffects {
    pub slot: Slot,
    /// Changed bytes outside the view: in the guards around it, before its offset, or in its gaps.
    pub overrun: Option<Overrun>,
    /// For an input, the elements that changed; for an output, those that still hold the poison
    /// (which a result may equal by chance); 0 for an input that is updated in place.
    pub marked_elements: u64,
    /// The first of them, in row-major order.
    pub first_marked: u64,
    /// The elements after the call, packed in row-major order, if asked for.
    pub contents: Option<Vec<u8>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overrun {
    /// The first and last changed byte, counted from the start of the storage.
    pub first: i64,
    pub last: i64,
    pub changed_bytes: u64,
    pub storage_bytes: u64,
    /// Up to 64 bytes from `first`, before and after the call.
    pub expected: Vec<u8>,
    pub found: Vec<u8>,
}
