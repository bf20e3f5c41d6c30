//! Changing one thing in a draft, and what goes with it.

use std::borrow::Cow;

use npufuzz_model::{Arg, Case};

use super::Draft;
use crate::Editor;
use crate::dice::key;
use crate::fit::Fit;
use crate::generator::experience::{Guess, LIKELY, UNSURE};
use crate::place::{FactorKind, Place};
use crate::ties::{Reach, Ties};

/// What else changes when a rule is broken.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::generator) enum Dependents {
    Recomputed,
    Kept,
}

impl<'a> Draft<'a> {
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
}
