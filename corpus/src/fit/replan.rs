//! Fitting a call that has modes or named sizes: the change gives a new plan, which all follow.

use npufuzz_contract::{Facet, Modal};
use npufuzz_model::{Arg, Case};

use super::{Fit, Params, Pins};
use crate::plan::{self, Keep, Plan, nearest, nearest_modes, place_of};

/// A set of sizes, as one bit for each position.
pub(crate) type Sizes = u64;

impl Fit<'_> {
    /// The modes become those that take the new value, and a size follows the place that shows it.
    pub(super) fn spread_by_plan(&self, modal: &Modal, case: &mut Case, changed: Params) {
        let Some(old) = Plan::of(self.contract, self.before.unwrap_or(case), self.soc) else {
            return;
        };
        let mut new = old.clone();
        let Some(before) = self.before else {
            // With every parameter at stake this is a repair.
            let keep = if changed == Params::MAX { Keep::Rules } else { Keep::Value };
            new.settle(self.contract, case, self.soc, |_| keep);
            return Fit { plan: Some(&new), ..*self }.spread(case, changed);
        };
        let moved = self.move_sizes(modal, [before, case], &mut new);
        let is_changed = |param: usize| changed >> param & 1 == 1;
        let mut misfits = Modal::members(old.modes).flat_map(|mode| modal.misfits(mode, case));
        if misfits.any(|(param, _)| is_changed(param)) {
            let weight = |param, is_presence| match is_changed(param) {
                true if is_presence => 10_000,
                // What was only just supplied has no dtype or shape worth keeping.
                true if before.args[param] != Arg::Null => 100,
                _ => 1,
            };
            new.modes = nearest_modes(modal, self.soc, case, old.modes, weight);
        }
        drop(misfits);
        let is_pinned = |param| {
            [Facet::Size, Facet::Value, Facet::Length]
                .iter()
                .any(|&it| self.pins.holds(param, 0, it))
        };
        let is_forced = (0..case.args.len()).any(|param| is_changed(param) && is_pinned(param));
        let fixed = if is_forced { moved } else { 0 };
        self.follow(case, &old, &mut new, fixed, changed);
        // A mode that goes by a size is known only now.
        let reached = self.contract.scope(case, self.soc).modes();
        if reached != new.modes && modal.is_combination(reached) {
            new.modes = reached;
            self.follow(case, &old, &mut new, fixed, changed);
        }
    }

    /// Settles the new plan, but for the `fixed` sizes, and fits the call to it.
    pub fn follow(
        &self,
        case: &mut Case,
        old: &Plan,
        new: &mut Plan,
        fixed: Sizes,
        changed: Params,
    ) {
        let (Some(modal), Some(before)) = (self.contract.modal(), self.before) else { return };
        let then = plan::scope(self.contract, before, self.soc, Some(old));
        let is_same_mode = old.modes == new.modes;
        // What was wrong stays wrong, and what was unusual need not become usual.
        let keep = |size: usize| match old.sizes[size].zip(modal.limits(size, &then)) {
            _ if fixed >> size & 1 == 1 => Keep::Value,
            Some((own, limits)) if is_same_mode && !limits.allows(own) => Keep::Value,
            Some((own, limits)) if nearest(&limits, own, Keep::Usual) != own => Keep::Rules,
            _ => Keep::Usual,
        };
        new.settle(self.contract, case, self.soc, keep);
        let mut pins = self.pins.clone();
        if self.contract.scope(before, self.soc).modes() != old.modes {
            // The judge names no facet of a call in no mode.
            pins.extend(Pins::broken_in(&self.contract.judge_in(&then)));
        }
        let is_moved = |(old, new): (&Option<i64>, &Option<i64>)| old.is_some() && old != new;
        let is_new = !is_same_mode || old.sizes.iter().zip(&new.sizes).any(is_moved);
        let fit = Fit { plan: Some(new), old_plan: Some(old), pins: &pins, ..*self };
        fit.spread(case, if is_new { Params::MAX } else { changed });
    }

    /// Gives the plan the sizes whose places were written, and says which those are.
    fn move_sizes(&self, modal: &Modal, [before, case]: [&Case; 2], plan: &mut Plan) -> Sizes {
        let (now, mut moved) = (self.contract.scope_in(case, self.soc, plan.modes), 0);
        for size in 0..plan.sizes.len() {
            let Some(measured) = modal.measure(size, &now) else { continue };
            let is_written = match measured.anchor.and_then(|anchor| place_of(anchor, case)) {
                Some(place) => place.int(before).is_some_and(|old| Some(old) != place.int(case)),
                // Its formula may only follow an earlier size.
                None => moved == 0,
            };
            if is_written && plan.sizes[size].is_some_and(|old| old != measured.value) {
                (plan.sizes[size], moved) = (Some(measured.value), moved | 1 << size);
            }
        }
        moved
    }
}
