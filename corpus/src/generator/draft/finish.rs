//! Judging a draft, and making a generated case of it.

use npufuzz_model::Strategy;

use super::Draft;
use crate::fit::unshare_orphans;
use crate::generator::Generated;
use crate::generator::experience::{self, Lesson, UNSURE};
use crate::generator::time_shares::Account;

/// Descriptors are tried without memory from here on; anything less a device might well hold.
const UNALLOCATED_BYTES: u64 = 1 << 31;
/// No framework builds a tensor whose size overflows.
const MAX_DESCRIBED_BYTES: u64 = 1 << 62;

impl Draft<'_> {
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
}
