//! A limit on the steps of many evaluations together. Each stops by itself, but one case takes
//! hundreds of them.

use std::cell::{Cell, RefCell};

use super::Expr;

thread_local! {
    static STEPS_LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
    static CULPRIT: RefCell<Option<Expr>> = const { RefCell::new(None) };
}

#[derive(Debug, thiserror::Error)]
#[error("its expressions take too many steps; simplify `{0:.200}`")]
pub struct TooCostly(String);

/// Takes the steps of all that `work` evaluates on this thread from `left`. When none are left,
/// every further expression has no value, and what `work` makes of that is thrown away.
pub fn within_steps<T>(left: &mut usize, work: impl FnOnce() -> T) -> Result<T, TooCostly> {
    let outer = STEPS_LEFT.replace(*left);
    let done = work();
    *left = STEPS_LEFT.replace(outer);
    let culprit = CULPRIT.take().map(|expr| expr.text().to_owned());
    if *left > 0 { Ok(done) } else { Err(TooCostly(culprit.unwrap_or_else(|| "sizes".into()))) }
}

#[inline]
pub(super) fn is_spent() -> bool {
    STEPS_LEFT.get() == 0
}

#[inline]
pub(super) fn spend(steps: usize) {
    STEPS_LEFT.set(STEPS_LEFT.get().saturating_sub(steps));
}

/// Blames the expression that took the last step, which is most likely the costly one.
#[inline]
pub(super) fn watch<T>(expr: &Expr, outcome: T) -> T {
    if is_spent() {
        CULPRIT.with_borrow_mut(|culprit| *culprit = culprit.take().or_else(|| Some(expr.clone())));
    }
    outcome
}
