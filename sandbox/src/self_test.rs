//! Proves that the guards see a stray write on this device, by making one.

use npufuzz_model::{Arg, Case, Depth, Direction, Dtype, Ending, Signature, Tensor};

use crate::SandboxError;
use crate::arena::Layout;
use crate::effects::{Images, effects};
use crate::protocol::Request;
use crate::queue::Queue;

const ELEMENTS: usize = 1001;
const OVERRUN_BYTES: usize = 20;

/// The inner error says what went wrong.
pub(crate) fn guards(queue: &mut Queue) -> Result<Result<(), String>, SandboxError> {
    let internal = SandboxError::Internal;
    let mut signature = Signature::new("aclnnSelfTest", ["aclTensor* in", "aclTensor* out"])
        .map_err(|error| internal(error.to_string()))?;
    signature.params[1].direction = Direction::Out;
    let tensor = Arg::Tensor(Tensor::new(Dtype::Float32, vec![ELEMENTS as i64]));
    let args = ["in", "out"].map(|name| (name.to_owned(), tensor.clone()));
    let case = Case { args: args.into(), ..Case::default() };
    let layout = Layout::plan(&signature, &case, Depth::Launch, u64::MAX).map_err(internal)?;

    // All of the output but its first element, and a little more.
    let output = &layout.tensors[1].storage;
    let request = Request::Scribble(output.start + 4..output.end + OVERRUN_BYTES);
    queue.ask(
        &request,
        layout.bytes,
        |image| layout.fill(&case, 1, image),
        |reply, parts| {
            if reply.ending != Ending::Completed {
                return Err(format!("copying ended as {:?}. {}", reply.ending, reply.message));
            }
            let seen = effects(&layout, Images { before: parts.before, after: parts.after }, false);
            let seen = seen.iter().map(|tensor| {
                let overrun =
                    tensor.overrun.as_ref().map(|overrun| (overrun.first, overrun.changed_bytes));
                (tensor.marked_elements, overrun)
            });
            let expected = [(0, None), (1, Some((4 * ELEMENTS as i64, OVERRUN_BYTES as u64)))];
            seen.eq(expected)
                .then_some(())
                .ok_or("the bytes that came back are not those written".to_owned())
        },
    )
}
