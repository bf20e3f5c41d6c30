//! Telling which term a length's law is about: an axis, a product of axes, or the named one.

use npufuzz_corpus::{Factor, FactorKind};
use npufuzz_model::{Case, Slot};

use super::Mapper;
use crate::triage::shrink::length;
use crate::triage::{Stop, terms};

impl Mapper<'_, '_, '_> {
    /// Moves the lengths around the axes, until one wording of the last clause is left.
    pub(super) fn find_term(
        &mut self,
        slot: Slot,
        lengths: impl Iterator<Item = i64>,
    ) -> Result<(), Stop> {
        let lengths: Vec<_> = lengths.collect();
        self.hypothesis.refute(self.prober);
        for frame in self.frames(slot) {
            let mut axes = self.editor.factors(&frame);
            axes.retain(|f| {
                length(f).is_some() && (f.param, f.member) == (slot.param, slot.member)
            });
            for shape in shapes(axes.len(), &lengths) {
                self.prober.check_budget()?;
                let set = |case, (axis, length): (&Factor, i64)| {
                    self.editor.set(&case, axis, &length.into())
                };
                let mut changes: Vec<_> = axes.iter().zip(shape).collect();
                // The short ones first, so that no step passes a limit on size.
                changes.sort_by_key(|change| change.1);
                if let Some(case) = changes.into_iter().try_fold(frame.clone(), set)
                    && self.hypothesis.is_undecided_on(&case, &self.prober.broken(&case))
                    && self.prober.ask(&case)? == Some(true)
                {
                    self.hypothesis.refute(self.prober);
                }
            }
        }
        self.hypothesis.choose_all(self.prober);
        Ok(())
    }

    /// The case at its own and at higher ranks, with each axis that an argument could name.
    fn frames(&self, slot: Slot) -> Vec<Case> {
        let case = self.prober.case();
        let set = |case: &Case, is_it: &dyn Fn(&Factor) -> bool, value: i64| {
            let factor = self.editor.factors(case).into_iter().find(is_it)?;
            self.editor.set(case, &factor, &value.into())
        };
        let rank = case.tensor(slot).map_or(0, |tensor| tensor.rank() as i64);
        let is_rank = |f: &Factor| f.kind == FactorKind::Rank && f.param == slot.param;
        let higher = (rank + 1..=(rank + 2).min(4)).filter_map(|rank| set(case, &is_rank, rank));
        let mut frames: Vec<_> = [case.clone()].into_iter().chain(higher).collect();
        for param in terms::axis_params(&self.contract, case).into_iter().take(1) {
            let is_axis = |f: &Factor| f.kind == FactorKind::Value && f.param == param;
            let turned =
                frames.iter().flat_map(|frame| [0, 1, -1].map(|a| set(frame, &is_axis, a)));
            frames.extend(turned.flatten().collect::<Vec<_>>());
        }
        frames
    }
}

/// Each length on each axis beside short ones, and split over two axes.
fn shapes(rank: usize, lengths: &[i64]) -> Vec<Vec<i64>> {
    let mut shapes = Vec::new();
    for (axis, &length) in (0..rank).flat_map(|axis| lengths.iter().map(move |n| (axis, n))) {
        for filler in [1, 3] {
            shapes.push((0..rank).map(|at| if at == axis { length } else { filler }).collect());
        }
        if let Some(part) = (2..length.min(64)).find(|part| length % part == 0) {
            for other in (0..rank).filter(|other| *other != axis) {
                let mut shape = vec![1; rank];
                (shape[axis], shape[other]) = (length / part, part);
                shapes.push(shape);
            }
        }
    }
    shapes
}
