//! Cutting slices out of an axis, so that the contents of the others stay as they are.

use npufuzz_model::{Arg, Case, Number, Run, Tensor};

use super::{Editor, Factor, pins_for};
use crate::fit::Params;
use crate::ties::{Reach, Ties};

impl Editor<'_> {
    /// The case with only the positions in `runs` along the axis of a length, in every tensor and
    /// array that shares the axis. There is one for each guess at which those are.
    pub fn cuts(&self, case: &Case, factor: &Factor, runs: &[Run]) -> Vec<Case> {
        let (place, judgement) = (factor.place(), self.contract.judge(case, self.soc));
        let Some(old) = place.int(case) else { return Vec::new() };
        let cut =
            Cut { runs, old, new: runs.iter().map(|[start, end]| end - start).sum::<u64>() as i64 };
        let (length, pins) = (Arg::from(cut.new), pins_for(place, &judgement));
        let guesses = [Reach::Aligned, Reach::Values, Reach::Equal].into_iter();
        let guessed = guesses.filter(|_| !self.contract.spec.complete).filter_map(|reach| {
            self.changed(case, &Ties::new(self.contract, case, place, reach), &length, &pins)
        });
        let mut cuts = Vec::new();
        for mut shorter in
            self.set_place(case, place, &length, &judgement).into_iter().chain(guessed)
        {
            cut.carry_contents(case, &mut shorter);
            // Contents that depend on the length, such as a partition of it, cannot stay.
            if !self.breaks_no_more(&shorter, &judgement) {
                self.fit(&pins).spread(&mut shorter, Params::MAX);
            }
            if self.breaks_no_more(&shorter, &judgement) && !cuts.contains(&shorter) {
                cuts.push(shorter);
            }
        }
        cuts
    }
}

struct Cut<'a> {
    runs: &'a [Run],
    /// The length of the axis, before and after.
    old: i64,
    new: i64,
}

impl Cut<'_> {
    /// `shorter` has the right shapes, and gets the contents that are left of `whole`.
    fn carry_contents(&self, whole: &Case, shorter: &mut Case) {
        for (old, new) in whole.args.values().zip(shorter.args.values_mut()) {
            let counts = [old, new].map(|arg| arg.members().len() as i64);
            let is_array = old.members().iter().all(|member| member.as_number().is_some());
            if is_array && counts == [self.old, self.new] {
                let kept = self.positions().map(|at| old.members()[at as usize].clone());
                *new = Arg::List(kept.collect());
            }
            for (old, new) in old.members().iter().zip(new.members_mut()) {
                if let (Arg::Tensor(old), Arg::Tensor(new)) = (old, new)
                    && let Some(left) = self.left_of(old, new)
                {
                    (new.values, new.range) = (left.values, left.range);
                }
            }
        }
    }

    fn left_of(&self, old: &Tensor, new: &Tensor) -> Option<Tensor> {
        let is_spelt = !old.values.is_empty() && old.shares().is_none();
        ((is_spelt || old.blob_id().is_some()) && old.rank() == new.rank()).then_some(())?;
        let is_integer = old.dtype.is_integer();
        if old.shape == new.shape && is_integer && old.values != new.values {
            // The editor has brought them into range, so they are indices along the axis.
            let values = old.values.iter().map(|&index| self.moved(index)).collect();
            return Some(Tensor { values, ..old.clone() });
        }
        let mut left = (old.values.len() != 1 || !is_integer).then(|| old.clone())?;
        for (axis, (&before, &after)) in old.shape.iter().zip(&new.shape).enumerate() {
            // An axis may be the cut one with an inner one folded into it.
            let inner = before / self.old;
            let runs = match before == inner * self.old && after == inner * self.new {
                _ if before == after => continue,
                true => self.runs.iter().map(|run| run.map(|end| end * inner as u64)).collect(),
                false => vec![[0, Some(after).filter(|&after| after > 0)? as u64]],
            };
            left = left.cut(axis, &runs)?;
        }
        Some(left)
    }

    fn positions(&self) -> impl Iterator<Item = u64> {
        self.runs.iter().flat_map(|&[start, end]| start..end)
    }

    /// Where a slice has come to lie, or else the nearest that is left.
    fn moved(&self, index: Number) -> Number {
        let before = |&[start, end]: &Run| {
            index.as_i128().clamp(start.into(), end.into()) - i128::from(start)
        };
        Number::Int(self.runs.iter().map(before).sum::<i128>().min(i128::from(self.new) - 1))
    }
}
