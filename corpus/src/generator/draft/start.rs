//! What a draft starts from: a drawn call, an accepted one or a parent.

use std::borrow::Cow;

use npufuzz_contract::{ArgSpec, Contract};
use npufuzz_model::{CType, Case, Dtype, Strategy};

use super::Draft;
use crate::dice::{Dice, key};
use crate::draw::Draw;
use crate::fit::Pins;
use crate::generator::Generator;
use crate::generator::experience::{Guess, LIKELY, Lesson};
use crate::generator::modal::Scale;
use crate::place::{FactorKind, Place};

/// What a draft starts from, unless that is an accepted call.
#[derive(Clone, Copy)]
pub(in crate::generator) enum Start {
    Drawn,
    /// Drawn with this dtype for each argument that allows it.
    Typed(Dtype),
    /// Drawn from this seed. Drawing is much of a case's cost, so cases that go on to differ in
    /// their own ways share a call.
    Shared(u64, Option<Dtype>),
    /// With the named sizes that models have.
    Large,
}

impl<'a> Draft<'a> {
    /// Built from the facets where they say enough, and else from an accepted call.
    pub fn new(
        generator: &'a Generator,
        dice: &'a mut Dice,
        start: Start,
        prefers_model: bool,
    ) -> Self {
        let dtype = match start {
            Start::Typed(dtype) | Start::Shared(_, Some(dtype)) => Some(dtype),
            _ => None,
        };
        if let Some(modal) = generator.contract.modal() {
            let case = match start {
                Start::Shared(seed, _) => shared(generator, &generator.contract, seed, dtype),
                Start::Large => generator.planned(modal, dice, None, Scale::Model),
                _ => generator.planned(modal, dice, dtype, Scale::Small),
            };
            let mut draft = Self::of(generator, dice, case);
            // A mode may have a large tensor at any size, as a compressed mask is.
            let bytes = draft.case.bytes().unwrap_or(0);
            draft.budget = draft.budget.saturating_add(bytes.saturating_add(bytes.min(256 << 10)));
            return draft;
        }
        let experience = &generator.experience;
        let formulas = Guess { key: key("formulas"), prior: LIKELY };
        let guessed = generator
            .guessed
            .as_ref()
            .filter(|_| dice.chance(0.85) && experience.dares(formulas, dice));
        let contract = guessed.unwrap_or(&generator.contract);
        let from_facets = Guess {
            key: key(("from facets", guessed.is_some())),
            prior: if describes_shapes(contract) { LIKELY } else { 0.2 },
        };
        let is_tried = !prefers_model && (contract.spec.complete || dice.chance(0.6));
        let is_fresh = is_tried && (!experience.is_needed || experience.dares(from_facets, dice));
        let model = experience.model(dice).filter(|_| !is_fresh);
        let case = model.cloned().unwrap_or_else(|| match start {
            Start::Shared(seed, _) => {
                shared(generator, contract, key((seed, guessed.is_some())), dtype)
            }
            _ => drawn(generator, contract, dice, dtype),
        });
        let mut draft =
            Self { contract, model: model.map(Cow::Borrowed), ..Self::of(generator, dice, case) };
        match model {
            Some(model) => {
                draft.proven = experience.proven_by(model);
                draft.lesson.guesses.extend(guessed.map(|_| formulas));
                draft.budget = draft.budget.max(model.bytes().unwrap_or(0).saturating_mul(2));
                if let Some((dtype, lead)) = dtype.zip(draft.lead()) {
                    draft.set(Place::at(lead, FactorKind::Dtype), &dtype.into());
                }
            }
            None => {
                draft.lesson.guesses.push(from_facets);
                draft.lesson.is_model = contract.example().is_none() && dtype.is_none();
            }
        }
        draft
    }

    pub fn of(generator: &'a Generator, dice: &'a mut Dice, case: Case) -> Self {
        Self {
            generator,
            contract: &generator.contract,
            dice,
            case,
            model: None,
            proven: &[],
            pins: Pins::default(),
            is_resized: false,
            lesson: Lesson::default(),
            at_boundary: false,
            budget: 128 << 10,
            may_be_huge: false,
            heeds_rules: false,
            ignores_doubts: false,
        }
    }

    /// A case that keeps what its parent gets wrong.
    pub fn child_of(generator: &'a Generator, dice: &'a mut Dice, parent: &'a Case) -> Self {
        let mut draft = Self::of(generator, dice, parent.clone());
        draft.pins = Pins::broken_in(&draft.contract.judge(parent, generator.soc));
        let is_guessing = !draft.contract.spec.complete && !generator.has_sizes();
        draft.model = is_guessing.then_some(Cow::Borrowed(parent));
        draft.budget = draft.budget.max(parent.bytes().unwrap_or(0).min(1 << 20) * 2);
        draft
    }

    /// A case that keeps its parent's guessed formulas, and may be several times as large.
    pub fn neighbour_of(generator: &'a Generator, dice: &'a mut Dice, parent: &'a Case) -> Self {
        let mut draft = Self::child_of(generator, dice, parent);
        let explains = |guessed: &&Contract| guessed.judge(parent, generator.soc).broken.is_empty();
        draft.contract = generator.guessed.as_ref().filter(explains).unwrap_or(draft.contract);
        let bytes = parent.bytes().unwrap_or(0);
        draft.budget = bytes.saturating_mul(32).min(4 << 20).max(bytes.saturating_add(bytes / 4));
        draft
    }
}

fn shared(generator: &Generator, contract: &Contract, seed: u64, dtype: Option<Dtype>) -> Case {
    generator.stock.drawn(seed, || drawn(generator, contract, &mut Dice::new(seed), dtype))
}

fn drawn(
    generator: &Generator,
    contract: &Contract,
    dice: &mut Dice,
    dtype: Option<Dtype>,
) -> Case {
    if let Some(modal) = contract.modal() {
        return generator.planned(modal, dice, dtype, Scale::Small);
    }
    let mut draw = Draw::new(contract, generator.soc, dice);
    draw.dtype = dtype;
    if generator.settings.strategy == Strategy::Uniform {
        draw.uniform_up_to = Some((generator.settings.max_bytes / 8) as i64);
    }
    draw.case()
}

/// Whether every tensor but one has a facet that ties its shape to the others.
fn describes_shapes(contract: &Contract) -> bool {
    let tensors = contract
        .signature
        .params
        .iter()
        .filter(|param| matches!(param.ctype, CType::Tensor | CType::TensorList));
    let is_tied = |spec: &ArgSpec| {
        [&spec.shape, &spec.shape_in, &spec.broadcasts_with, &spec.broadcasts_to]
            .iter()
            .any(|facet| facet.is_some())
    };
    contract.spec.complete
        || tensors.filter(|param| !contract.spec.args.get(&param.name).is_some_and(is_tied)).count()
            <= 1
}
