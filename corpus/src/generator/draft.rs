//! A case in the making.

use std::borrow::Cow;

use npufuzz_contract::{ArgSpec, Contract, Scope};
use npufuzz_model::{Arg, CType, Case, Direction, Dtype, Slot, Strategy};

use super::experience::{self, Guess, LIKELY, Lesson, UNSURE};
use super::modal::Scale;
use super::time_shares::Account;
use super::{Generated, Generator};
use crate::Editor;
use crate::dice::{Dice, key};
use crate::draw::Draw;
use crate::fit::{Fit, Pins, unshare_orphans};
use crate::place::{FactorKind, Place};
use crate::ties::{Reach, Ties};

/// Descriptors are tried without memory from here on; anything less a device might well hold.
const UNALLOCATED_BYTES: u64 = 1 << 31;
/// No framework builds a tensor whose size overflows.
const MAX_DESCRIBED_BYTES: u64 = 1 << 62;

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

/// What else changes when a rule is broken.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dependents {
    Recomputed,
    Kept,
}

/// What a draft starts from, unless that is an accepted call.
#[derive(Clone, Copy)]
pub(super) enum Start {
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

    pub fn has_model(&self) -> bool {
        self.model.is_some()
    }

    /// Sets a value within the facets, along with what is tied to it or derives from it.
    pub fn set(&mut self, place: Place, value: &Arg) -> Option<()> {
        let ties = self.ties(place, value)?;
        self.set_tied(&ties, value)
    }

    /// The same with no guess at ties.
    pub fn set_alone(&mut self, place: Place, value: &Arg) -> Option<()> {
        self.set_tied(&Ties::alone(place), value)
    }

    fn set_tied(&mut self, ties: &Ties, value: &Arg) -> Option<()> {
        let mut before = self.generator.stock.copy_for_edit(&self.case);
        if self.editor().change(&mut self.case, &before, (ties, value), &self.pins).is_none() {
            std::mem::swap(&mut self.case, &mut before);
            return None;
        }
        self.is_resized |=
            matches!(ties.source.kind, FactorKind::Length { .. } | FactorKind::Count);
        let moves_axes =
            matches!(ties.source.kind, FactorKind::Rank | FactorKind::Count | FactorKind::Presence);
        if let Some(model) = self.model.as_mut().filter(|_| moves_axes) {
            *model = Cow::Owned(self.case.clone());
        }
        Some(())
    }

    /// Sets several lengths. With no ties to guess, those of one tensor are fitted together.
    pub fn set_lengths(&mut self, lengths: &[(Place, i64)]) {
        let is_new = |case: &Case, (place, length): (Place, i64)| place.int(case) != Some(length);
        let is_apart = self.has_model();
        for group in lengths.chunk_by(|one, next| !is_apart && one.0.slot() == next.0.slot()) {
            match *group {
                _ if !group.iter().any(|&change| is_new(&self.case, change)) => {}
                [(place, length)] => drop(self.set(place, &length.into())),
                _ => {
                    let before = self.generator.stock.copy_for_edit(&self.case);
                    let fit = Fit { before: Some(&before), ..self.editor().fit(&self.pins) };
                    for (place, length) in group {
                        place.write(&mut self.case, &(*length).into(), &fit);
                    }
                    fit.spread(&mut self.case, 1 << group[0].0.param);
                    self.is_resized = true;
                }
            }
        }
    }

    /// Sets a value whatever the facets say.
    pub fn force(&mut self, place: Place, value: &Arg, dependents: Dependents) -> Option<()> {
        self.pin(place);
        if dependents == Dependents::Kept {
            let fit = self.editor().fit(&self.pins);
            return place.write(&mut self.case, value, &fit);
        }
        let ties = self.ties(place, value)?;
        // Fitted to its own list, a tied tensor would part from this one and be refused for that.
        if matches!(place.kind, FactorKind::Rank | FactorKind::Dtype) {
            ties.places().for_each(|tied| self.pin(tied));
        }
        self.set_tied(&ties, value)
    }

    pub fn pin(&mut self, place: Place) {
        self.pins.add(place.param, place.member, place.facets());
    }

    /// A shorter axis must not leave an index out of range, whatever else is left as it was.
    pub fn bound_guessed_indices(&mut self) {
        let fit = self.editor().fit(&self.pins);
        fit.bound_guessed_indices(&mut self.case);
    }

    /// After a tensor was changed in place.
    pub fn refit(&mut self, param: usize) {
        self.editor().fit(&self.pins).spread(&mut self.case, 1 << param);
    }

    fn editor(&self) -> Editor<'a> {
        Editor::new(self.contract, self.generator.soc)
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

    /// The draft as a call that breaks no rule.
    pub fn valid(mut self) -> Option<Generated> {
        if self.is_resized && self.contract.format() > 1 {
            self.restructure();
        }
        self.redraw_derived_floats();
        let (generator, experience) = (self.generator, &self.generator.experience);
        if !experience.is_needed {
            self.lesson = Lesson::default();
        } else {
            let first_new = self.lesson.guesses.len();
            experience::differences_beside(
                self.contract,
                &self.case,
                self.proven,
                &mut self.lesson.guesses,
            );
            // Refusals that several doubts could explain teach little.
            let mut doubts =
                self.lesson.guesses[first_new..].iter().filter(|&&guess| !experience.trusts(guess));
            let is_bold = self.ignores_doubts || generator.settings.strategy == Strategy::Uniform;
            (is_bold || doubts.all(|&guess| experience.dares(guess, self.dice))).then_some(())?;
        }
        let lesson = std::mem::take(&mut self.lesson);
        let mut generated =
            self.finish().filter(|generated| generated.judgement.broken.is_empty())?;
        if !generated.descriptors_only {
            let is_trusted = lesson.guesses.iter().all(|&guess| experience.trusts(guess));
            generated.meant_valid = generated.judgement.fits && is_trusted;
            generated.lesson = lesson;
        }
        Some(generated)
    }

    /// Whether the draft, as it stands, is a good start for breaking one rule.
    pub fn is_sound(&mut self) -> bool {
        let experience = &self.generator.experience;
        if experience.is_needed {
            experience::differences_beside(
                self.contract,
                &self.case,
                self.proven,
                &mut self.lesson.guesses,
            );
        }
        self.lesson
            .guesses
            .iter()
            .all(|&guess| !experience.is_needed || experience.odds(guess) >= UNSURE)
            && self.broken_rules() == 0
    }

    pub fn broken_rules(&self) -> usize {
        self.generator.contract.judge(&self.case, self.generator.soc).broken.len()
    }

    /// The draft as it is, unless it is too large or undefined.
    pub fn finish(mut self) -> Option<Generated> {
        unshare_orphans(&mut self.case);
        let settings = &self.generator.settings;
        let bytes = self.case.bytes().filter(|&bytes| bytes <= MAX_DESCRIBED_BYTES)?;
        let descriptors_only = self.may_be_huge
            && bytes > settings.max_bytes.max(UNALLOCATED_BYTES - 1)
            && !self.contract.has_tag(npufuzz_contract::Tag::HostRead);
        let budget = if settings.strategy == Strategy::Search { self.budget } else { u64::MAX };
        if !descriptors_only
            && (!self.generator.ceiling.admits(bytes) || bytes > budget.min(settings.max_bytes))
        {
            return None;
        }
        let judgement = self.generator.contract.judge(&self.case, self.generator.soc);
        let bulk = self.bulk(if descriptors_only { 0 } else { bytes });
        (settings.undefined || !judgement.is_undefined()).then(|| Generated {
            meant_valid: judgement.fits
                && !descriptors_only
                && !self.generator.experience.is_needed,
            case: self.case,
            judgement,
            at_boundary: self.at_boundary,
            descriptors_only,
            lesson: Lesson::default(),
            account: Account { bulk, ..Account::default() },
        })
    }

    /// The likeliest ties that experience does not speak against.
    fn ties(&mut self, place: Place, value: &Arg) -> Option<Ties> {
        let is_tied = !matches!(
            place.kind,
            FactorKind::Value | FactorKind::Presence | FactorKind::Layout | FactorKind::Contents
        );
        let Some(model) = self.model.as_deref().filter(|_| is_tied) else {
            return Some(Ties::alone(place));
        };
        let FactorKind::Length { .. } = place.kind else {
            let other = self.dice.one_of([Reach::Values, Reach::Equal, Reach::Alone]);
            let reach = if self.dice.chance(0.3) { other } else { Reach::Aligned };
            let ties = Ties::new(self.contract, &self.case, place, reach);
            if place.kind != FactorKind::Dtype {
                let prior = if reach == Reach::Aligned { LIKELY } else { UNSURE };
                self.dare(Guess { key: ties.key(), prior })?;
            }
            return Some(ties);
        };
        let (old, new) = (place.int(model)?, value.as_number()?.as_i128());
        let experience = &self.generator.experience;
        let skipped = if self.dice.chance(0.1) { self.dice.below(Reach::ALL.len()) } else { 0 };
        let (editor, mut tried) = (self.editor(), Vec::new());
        let broken = self.heeds_rules.then(|| self.broken_rules());
        let (ties, guess) = Reach::ALL.into_iter().skip(skipped).find_map(|reach| {
            let ties = Ties::new(self.contract, model, place, reach);
            if let Some(broken) = broken {
                let changed = editor.changed(&self.case, &ties, value, &self.pins)?;
                let judgement = self.generator.contract.judge(&changed, self.generator.soc);
                (judgement.broken.len() <= broken).then_some(())?;
            }
            // The first tie that the rules allow is as good as the first of all.
            let is_first = reach == Reach::Aligned || skipped == 0 && tried.is_empty();
            let guess = Guess { key: ties.key(), prior: if is_first { LIKELY } else { UNSURE } };
            let is_new = !tried.contains(&guess.key);
            tried.push(guess.key);
            (is_new && experience.dares(guess, self.dice)).then_some((ties, guess))
        })?;
        let class =
            (new.min(2), new < old.into(), new.trailing_zeros().min(4), new > 128, new > 4096);
        self.dare(Guess { key: key((guess.key, class)), prior: LIKELY })?;
        self.lesson.guesses.push(guess);
        Some(ties)
    }

    pub fn dare(&mut self, guess: Guess) -> Option<()> {
        self.generator.experience.dares(guess, self.dice).then(|| self.lesson.guesses.push(guess))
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
