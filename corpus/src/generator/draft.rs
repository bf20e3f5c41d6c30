//! A case in the making.

mod edit;
mod finish;
mod start;

use std::borrow::Cow;

use npufuzz_contract::{ArgSpec, Contract, Scope};
use npufuzz_model::{Arg, CType, Case, Direction, Slot};

use super::Generator;
use super::experience::{Guess, Lesson};
use crate::dice::Dice;
use crate::fit::Pins;
use crate::place::{FactorKind, Place};
use crate::ties::{Reach, Ties};
pub(super) use edit::Dependents;
pub(super) use start::Start;

pub(super) struct Draft<'a> {
    pub generator: &'a Generator,
    /// What the case is built with, which may hold guesses.
    pub contract: &'a Contract,
    pub dice: &'a mut Dice,
    pub case: Case,
    /// The accepted call in which equal sizes are taken as tied, if the draft started from one.
    model: Option<Cow<'a, Case>>,
    /// What that call shows to be accepted together.
    proven: &'a [Guess],
    pub pins: Pins,
    /// Whether a size has changed since structured contents were built.
    pub is_resized: bool,
    pub lesson: Lesson,
    pub at_boundary: bool,
    /// The bytes that the case is worth.
    pub budget: u64,
    pub may_be_huge: bool,
    /// Whether to pass over ties that break a rule, at the cost of a judgement for each.
    pub heeds_rules: bool,
    /// Whether to make the call however doubtful its differences from the known-good one are.
    pub ignores_doubts: bool,
}

impl<'a> Draft<'a> {
    pub fn has_model(&self) -> bool {
        self.model.is_some()
    }

    pub fn scope(&self) -> Scope<'_> {
        self.contract.scope(&self.case, self.generator.soc)
    }

    pub fn facets(&self, param: usize) -> Cow<'a, ArgSpec> {
        self.contract.facets(param, &self.scope())
    }

    pub fn is_input(&self, param: usize) -> bool {
        self.contract.signature.params[param].direction != Direction::Out
    }

    /// The tensor from which the others most likely derive.
    pub fn lead(&self) -> Option<Slot> {
        let mut firsts = self.contract.build_order().iter().filter_map(|&param| {
            self.case.tensors().map(|(slot, _)| slot).find(|slot| slot.param == param)
        });
        firsts.clone().find(|slot| self.is_input(slot.param)).or_else(|| firsts.next())
    }

    /// Any argument, or member of one, that passes a test; each parameter is as likely as another.
    pub fn pick(&mut self, is_wanted: impl Fn(&Self, usize, &Arg) -> bool) -> Option<Slot> {
        let has_wanted = |param: &usize| {
            self.case.args[*param].members().iter().any(|arg| is_wanted(self, *param, arg))
        };
        let params: Vec<_> = (0..self.case.args.len()).filter(has_wanted).collect();
        let param = *self.dice.pick(&params)?;
        self.member_of(param)
    }

    /// The argument itself unless it is a list. Ends of lists are where loops go wrong.
    pub fn member_of(&mut self, param: usize) -> Option<Slot> {
        let Arg::List(members) = &self.case.args[param] else {
            return Some(Slot { param, member: None });
        };
        let (last, any) = (members.len().checked_sub(1)?, self.dice.below(members.len()));
        Some(Slot { param, member: Some(self.dice.one_of([0, last, any])) })
    }

    pub fn is_free(&self, place: Place) -> bool {
        !place.is_derived(&self.case, self.contract, &self.facets(place.param), &self.scope())
    }

    /// The lengths that nothing else decides, the lead's first.
    pub fn free_lengths(&self) -> Vec<Place> {
        let (mut places, scope) = (Vec::new(), self.scope());
        for &param in self.contract.build_order() {
            let (mut tensors, mut spec) =
                (self.case.tensors().filter(|(slot, _)| slot.param == param), None);
            for (slot, tensor) in tensors.by_ref().take(3) {
                let spec = spec.get_or_insert_with(|| self.facets(param));
                let length = |axis| Place::at(slot, FactorKind::Length { axis });
                let derived = length(0).derived_axes(&self.case, self.contract, spec, &scope);
                places
                    .extend((0..tensor.rank()).filter(|axis| derived >> axis & 1 == 0).map(length));
            }
        }
        let Some(model) = self.model.as_ref().filter(|_| !self.contract.spec.complete) else {
            return places;
        };
        let mut tied = Vec::new();
        places.retain(|&place| {
            let is_new = !tied.contains(&place);
            if is_new {
                tied.extend(Ties::new(self.contract, model, place, Reach::Aligned).places());
            }
            is_new
        });
        places
    }

    /// The integers from which some shape derives.
    pub fn size_values(&self) -> Vec<Place> {
        let params = &self.contract.signature.params;
        let tensors = (0..params.len())
            .filter(|&param| matches!(params[param].ctype, CType::Tensor | CType::TensorList));
        let read = tensors.fold(0, |read, param| read | self.contract.reads(param));
        let is_size = |param: usize| {
            let spec = self.facets(param);
            spec.axis_of.is_none() && spec.one_of.is_none()
        };
        let values = crate::place::slots(&self.case).filter(|(slot, arg)| {
            read >> slot.param & 1 == 1 && matches!(arg, Arg::Int(_)) && is_size(slot.param)
        });
        values.map(|(slot, _)| Place::at(slot, FactorKind::Value)).collect()
    }

    /// Allows the bytes of so many elements in each of a few tensors.
    pub fn afford(&mut self, elements: i64) {
        let elements = elements.max(0) as u64;
        self.budget =
            self.budget.max(elements.saturating_mul(24).saturating_add(elements.min(1 << 15) * 40));
    }

    pub fn dare(&mut self, guess: Guess) -> Option<()> {
        self.generator.experience.dares(guess, self.dice).then(|| self.lesson.guesses.push(guess))
    }
}
