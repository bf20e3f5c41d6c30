//! A call as the sandbox would make it, for programs that repeat it without one.

use npufuzz_model::{CallOptions, Case, Direction, Signature};

use crate::arena::Layout;
use crate::protocol::Value;
use crate::{SandboxError, Target};

pub struct CallPlan {
    pub args: Vec<Value>,
    pub arena_bytes: usize,
    /// The start of the arena, as it is copied to the device.
    pub image: Vec<u8>,
    /// In the order of `Case::tensors`: each one's direction, and where the guard after it ends.
    pub tensors: Vec<(Direction, usize)>,
}

impl CallPlan {
    pub fn new(
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<Self, SandboxError> {
        let layout = Layout::plan(signature, case, options.depth, Target::DEFAULT_MEMORY_LIMIT)
            .map_err(SandboxError::Internal)?;
        let mut image = vec![0; layout.image_bytes(options.depth)];
        layout.fill(case, options.poison, &mut image);
        Ok(Self {
            args: layout.call(signature, case, options)?.args,
            arena_bytes: layout.bytes,
            image,
            tensors: layout.tensors.iter().map(|placed| (placed.direction, placed.end)).collect(),
        })
    }
}
