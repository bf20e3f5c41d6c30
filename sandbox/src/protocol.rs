//! What parent and child say to each other. Both are the same program, so nothing here is stored.
//!
//! The socket carries a [`Setup`], the shared memory with a [`Start`], a [`Hello`], and from then
//! on single bytes that wake a sleeping peer. Requests and replies lie in shared memory.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use npufuzz_model::{Depth, Ending, Overrun};
use rustix::net::SendFlags;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Platform, SandboxError};

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The most error text that one call returns.
pub(crate) const MESSAGE_BYTES: usize = 12 << 10;
/// The most that one call's trace holds.
pub(crate) const TRACE_TEXT_BYTES: usize = 128 << 10;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub version: String,
    pub runtime_libraries: Vec<PathBuf>,
    pub operator_libraries: Vec<PathBuf>,
    pub acl_config: Option<PathBuf>,
    /// A real installation takes seconds to load an operator's kernels, during its first call.
    pub has_kernel_tree: bool,
    pub separate_allocations: bool,
    pub memory_limit: u64,
    pub host_memory_limit: u64,
    /// Removed by the child if it outlives its parent.
    pub scratch: PathBuf,
}

/// Until this arrives, a process has initialised the runtime but not opened the device.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Start {
    /// Without one, the process only describes the platform.
    pub device: Option<u32>,
}

pub(crate) type Hello = Result<Platform, String>;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Request<'a> {
    Locate {
        operator: &'a str,
    },
    /// Copies the image to the device, zeroes these bytes there, and copies it back.
    Scribble(std::ops::Range<usize>),
    Call(#[serde(borrow)] Call<'a>),
    /// Keeps a known-good call, by which the process tests itself after its operator has crashed.
    Remember(#[serde(borrow)] Call<'a>),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Call<'a> {
    pub operator: &'a str,
    pub args: Vec<Value>,
    pub arena_bytes: usize,
    pub depth: Depth,
    pub poison: u8,
    pub poison_workspace: bool,
    pub deterministic: bool,
    pub timeout: Duration,
    /// The longest that an operator has taken to load on this device.
    pub load_time: Duration,
    pub is_known_good: bool,
}

/// An argument in the form that the C functions take.
#[derive(Debug, Serialize, Deserialize)]
pub enum Value {
    Null,
    Bool(bool),
    Int8(i8),
    Int32(i32),
    Int64(i64),
    Float(f32),
    Double(f64),
    Text(std::ffi::CString),
    Tensor(Descriptor),
    Scalar { dtype: i32, bits: u64 },
    IntArray(Vec<i64>),
    FloatArray(Vec<f32>),
    BoolArray(Vec<bool>),
    TensorList(Vec<Value>),
    ScalarList(Vec<Value>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Descriptor {
    pub dtype: i32,
    pub format: i32,
    pub rank: usize,
    /// The shape, the strides, and then the storage's shape.
    pub dims: Vec<i64>,
    pub offset: i64,
    /// The storage's place in the arena.
    pub start: usize,
    pub bytes: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Reply {
    pub ending: Ending,
    pub message: String,
    pub workspace_size: Option<u64>,
    pub has_executor: bool,
    pub workspace_overrun: Option<Overrun>,
    /// In the operator's two phases and the synchronise.
    pub elapsed: Duration,
    /// In all runtime calls, from the copy in to the release of the arguments.
    pub library_time: Duration,
    /// The answer to [`Request::Locate`].
    pub library: Option<Located>,
    /// The process serves no more calls.
    pub last: bool,
    pub trace: Option<RawTrace>,
    /// In place of `ending`, from a process that has recovered.
    pub crash: Option<Crash>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Crash {
    pub signal: i32,
    /// A line `offset path` for each.
    pub frames: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Located {
    pub library: PathBuf,
    /// Whether its kernels run on the vector core model.
    pub is_on_model: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct RawTrace {
    /// As the library gave it, so it may be anything.
    pub text: Vec<u8>,
    /// On the device, unless each tensor has its own allocation.
    pub arena_address: Option<u64>,
}

impl Request<'_> {
    pub fn encode(&self) -> Result<Vec<u8>, SandboxError> {
        postcard::to_extend(self, Vec::with_capacity(512))
            .map_err(|error| SandboxError::Internal(error.to_string()))
    }
}

pub(crate) fn passes(ending: &Ending) -> bool {
    matches!(ending, Ending::Accepted | Ending::Completed)
}

impl Reply {
    pub fn passes(&self) -> bool {
        passes(&self.ending)
    }

    pub fn new(ending: Ending) -> Self {
        Self {
            ending,
            message: String::new(),
            workspace_size: None,
            has_executor: false,
            workspace_overrun: None,
            elapsed: Duration::ZERO,
            library_time: Duration::ZERO,
            library: None,
            last: false,
            trace: None,
            crash: None,
        }
    }

    pub fn not_run(reason: impl Into<String>) -> Self {
        Self::new(Ending::NotRun { reason: reason.into() })
    }
}

pub(crate) fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let body = postcard::to_stdvec(message).map_err(io::Error::other)?;
    socket.write_all(&[&(body.len() as u32).to_le_bytes(), body.as_slice()].concat())
}

pub(crate) fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<T> {
    let mut length = [0; 4];
    socket.read_exact(&mut length)?;
    let mut body = vec![0; (u32::from_le_bytes(length) as usize).min(1 << 20)];
    socket.read_exact(&mut body)?;
    postcard::from_bytes(&body).map_err(io::Error::other)
}

/// A failure needs no handling: a full socket wakes the peer as well, and a dead peer is noticed
/// by whoever waits for it.
pub(crate) fn wake(socket: &UnixStream) {
    let _ = rustix::net::send(socket, &[0], SendFlags::DONTWAIT | SendFlags::NOSIGNAL);
}
