//! Changes that lanes make to a draft, beyond a single mutation or violation.

use npufuzz_model::{Arg, CType};

use super::draft::{Dependents, Draft};
use super::mutation::Mutation;
use super::sweep::Role;
use super::violation::Violation;
use crate::draw::Draw;
use crate::place::{FactorKind, Place};

/// All that the baseline and the mutation of parents choose from.
const UNGUIDED: [Mutation; 14] = {
    use Mutation::*;
    [
        Rank,
        Presence,
        Count,
        LongList,
        Value,
        Dtype,
        Format,
        Resize,
        Empty,
        ExtremeValue,
        Signs,
        View,
        Contents,
        Deterministic,
    ]
};

impl Draft<'_> {
    pub fn maybe(&mut self, mutations: &[(Mutation, f64)]) {
        for &(mutation, probability) in mutations {
            if self.dice.chance(probability) {
                self.mutate(mutation);
            }
        }
    }

    pub fn any_mutation(&mut self) -> Option<()> {
        let mutation = self.dice.one_of(UNGUIDED);
        self.mutate(mutation)
    }

    pub fn any_violation(&mut self) -> Option<()> {
        let violation: Violation = *self.dice.pick(&self.generator.violations)?;
        let dependents = self.dice.one_of([Dependents::Kept, Dependents::Recomputed]);
        violation.apply(self, dependents)
    }

    /// Something that takes another path through the checks, such as an early return.
    pub fn oddity(&mut self) -> Option<()> {
        use Mutation::{Deterministic, ExtremeValue, LongList, Presence, Rank, Value, View};
        if self.dice.chance(0.5) {
            return self.empty(true);
        }
        let params = self.contract.signature.params.iter().enumerate();
        let arrays = params.filter(|(_, param)| param.ctype == CType::IntArray).map(|(at, _)| at);
        // An empty array often stands for all axes, or for a default.
        if let Some(array) = self.dice.among(arrays).filter(|_| self.dice.chance(0.25)) {
            return self.force(
                Place::whole(array, FactorKind::Count),
                &0.into(),
                Dependents::Recomputed,
            );
        }
        let mutation = self.dice.one_of([
            Value,
            ExtremeValue,
            ExtremeValue,
            ExtremeValue,
            Rank,
            Rank,
            View,
            Presence,
            LongList,
            Deterministic,
        ]);
        self.mutate(mutation)
    }

    pub fn toss_flags(&mut self) {
        for param in 0..self.case.args.len() {
            if let Arg::Bool(own) = self.case.args[param]
                && self.dice.chance(0.5)
            {
                self.set(Place::whole(param, FactorKind::Value), &Arg::Bool(!own));
            }
        }
    }

    /// A float whose usual range derives from the shapes, such as a scale, is not refitted with
    /// them. If the call breaks a rule, each is drawn again.
    pub fn redraw_derived_floats(&mut self) {
        let is_derived = |&param: &usize| {
            matches!(self.case.args[param], Arg::Float(_))
                && self.contract.reads(param) != 0
                && self.facets(param).usual.is_some()
        };
        let derived: Vec<_> = (0..self.case.args.len()).filter(is_derived).collect();
        if derived.is_empty() || self.broken_rules() == 0 {
            return;
        }
        for param in derived {
            let spec = self.facets(param);
            let mut draw = Draw::new(self.contract, self.generator.soc, self.dice);
            self.case.args[param] = draw.member(&self.case, param, 0, &spec);
        }
    }

    /// Moves one length to a neighbour.
    pub fn step_aside(&mut self) -> Option<()> {
        let free = self.free_lengths();
        let longest = free.iter().max_by_key(|place| place.int(&self.case));
        let place = *if self.dice.chance(0.5) { longest } else { self.dice.pick(&free) }?;
        let own = place.int(&self.case).filter(|&own| own < 1 << 40)?;
        let length = self.dice.one_of([own - 1, own + 1, own - 8, own + 8, own * 2, own / 2]);
        self.lengthen(place, length.max(1))
    }

    /// Gives each axis of length 1 a length of its own, so that it is told from the others.
    pub fn lengthen_new_axes(&mut self) {
        let lead = self.lead();
        let is_new = |place: &Place| Some(place.slot()) == lead && place.int(&self.case) == Some(1);
        let new: Vec<_> = self.free_lengths().into_iter().filter(is_new).collect();
        for (place, length) in new.into_iter().zip([3, 5]) {
            self.set(place, &length.into());
        }
    }

    /// So many elements along one axis, or as the product of two.
    pub fn enlarge(&mut self, elements: i64) -> Option<()> {
        let rows = self.dice.one_of([1, 1, 2, 1 << 10, 1 << 16]);
        let role = self.dice.one_of([Role::Row, Role::Named, Role::Any]);
        let length = elements / rows + i64::from(rows > 1);
        self.stretch(role, length, true).or_else(|| self.stretch(Role::Row, length, true))?;
        let free = self.free_lengths();
        let other =
            self.dice.among(free.into_iter().filter(|place| place.int(&self.case) != Some(length)));
        self.budget = 0;
        if rows > 1 { self.set(other?, &rows.into()) } else { Some(()) }
    }

    /// A small view whose last elements lie this far into its storage.
    pub fn spread_out(&mut self, distance: i64) -> Option<()> {
        let slot = self.pick(|draft, param, arg| {
            arg.as_tensor().is_some() && draft.facets(param).strided == Some(true)
        })?;
        let tensor = self.case.tensor_mut(slot).filter(|tensor| tensor.dtype.bits() >= 8)?;
        let axis = tensor.shape.iter().position(|&length| length > 1)?;
        let mut strides = tensor.effective_strides();
        strides[axis] = strides[axis].max(distance / (tensor.shape[axis] - 1) + 1);
        tensor.strides = Some(strides);
        self.pin(Place::at(slot, FactorKind::Layout));
        Some(())
    }
}
