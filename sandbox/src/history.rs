//! The last calls of a process, for a fault that needs earlier ones.

use std::borrow::Cow;
use std::collections::VecDeque;

use npufuzz_model::Case;

const LENGTH: usize = 16;
/// A call that spells out more values than this is too heavy to keep.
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
    pub fn copy(&mut self, case: Cow<'_, Case>) -> Option<Case> {
        let values: usize = case.tensors().map(|(_, tensor)| tensor.values.len()).sum();
        (values <= MAX_VALUES).then(|| match (case, self.spare.take()) {
            (Cow::Borrowed(case), Some(mut spare)) => {
                spare.copy_from(case);
                spare
            }
            (case, _) => case.into_owned(),
        })
    }

    pub fn add(&mut self, call: Option<Case>) {
        self.calls.extend(call);
        if self.calls.len() > LENGTH {
            self.spare = self.calls.pop_front();
        }
    }

    /// The process has ended.
    pub fn take(&mut self) -> Vec<Case> {
        self.calls.drain(..).collect()
    }
}
