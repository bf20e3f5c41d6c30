//! The last calls of a process, for a fault that needs earlier ones.

use std::borrow::Cow;
use std::collections::VecDeque;

use npufuzz_model::{Arg, Case};

const LENGTH: usize = 16;
/// Of a tensor that spells out more, only so many are kept, which then repeat.
const MAX_VALUES: usize = 1 << 12;

#[derive(Default)]
pub(crate) struct History {
    /// The oldest first.
    calls: VecDeque<Case>,
    /// A call that has dropped out, whose allocations the next copy can use.
    spare: Option<Case>,
}

impl History {
    /// What to give to [`Self::add`] once the call has ended.
    pub fn copy(&mut self, case: Cow<'_, Case>) -> Case {
        let mut copy = match (case, self.spare.take()) {
            (Cow::Borrowed(case), Some(mut spare)) => {
                spare.copy_from(case);
                spare
            }
            (case, _) => case.into_owned(),
        };
        let members = copy.args.values_mut().flat_map(Arg::members_mut);
        for tensor in members.filter_map(Arg::as_tensor_mut) {
            // A history outlives the job that holds the blob.
            if tensor.blob_id().is_some() {
                *tensor = tensor.summarised();
            }
            tensor.values.truncate(MAX_VALUES);
            tensor.values.shrink_to(MAX_VALUES);
        }
        copy
    }

    pub fn add(&mut self, call: Case) {
        self.calls.push_back(call);
        if self.calls.len() > LENGTH {
            self.spare = self.calls.pop_front();
        }
    }

    pub fn calls(&self) -> Vec<Case> {
        self.calls.iter().cloned().collect()
    }
}
