//! The calls that a generator keeps, to spare itself drawing and copying.

use std::cell::{RefCell, RefMut};
use std::collections::VecDeque;

use npufuzz_model::Case;

/// Those of all lanes that share one at a time.
const KEPT_CALLS: usize = 6;

#[derive(Default)]
pub(super) struct Stock {
    /// Each with its seed, the latest first.
    drawn: RefCell<VecDeque<(u64, Case)>>,
    before_edit: RefCell<Case>,
}

impl Stock {
    /// The call for a seed, which `draw` gives.
    pub fn drawn(&self, seed: u64, draw: impl FnOnce() -> Case) -> Case {
        if let Some((_, case)) = self.drawn.borrow().iter().find(|(own, _)| *own == seed) {
            return case.clone();
        }
        let (case, mut kept) = (draw(), self.drawn.borrow_mut());
        let oldest = (kept.len() == KEPT_CALLS).then(|| kept.pop_back()).flatten();
        let mut copy = oldest.map(|(_, case)| case).unwrap_or_default();
        copy.copy_from(&case);
        kept.push_front((seed, copy));
        case
    }

    /// A copy of a draft that is about to be edited in place, in the memory of the last one.
    pub fn copy_for_edit(&self, case: &Case) -> RefMut<'_, Case> {
        let mut copy = self.before_edit.borrow_mut();
        copy.copy_from(case);
        copy
    }
}
