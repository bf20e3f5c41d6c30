//! The variants that are still to be tried of the first call on each path, breadth first.

use std::cell::RefCell;
use std::collections::{HashSet, VecDeque};

use npufuzz_model::Case;

use super::draft::Draft;
use super::time_shares::Account;
use super::variants::Variant;
use super::wheel::Lane;
use super::{Generated, Generator};
use crate::dice::{Dice, key};

/// Some kernels spell a length in their key, and would never be done.
const MAX_ORIGINS: usize = 256;
/// So many of an operator's first calls also get the variants that seldom matter.
const THOROUGH_ORIGINS: usize = 3;
const MAX_TENSORS: usize = 32;
/// Ties between lengths are guessed, so a variant may come off at a later try.
const TRIES: u32 = 3;
/// Room for a row on each core where there was one in all.
const GROWTH: u64 = 64;
const MAX_GROWN_BYTES: u64 = 8 << 20;

#[derive(Default)]
pub(super) struct Frontier {
    /// Each path that has had its call, with whether that broke no rule.
    paths: HashSet<(u64, bool)>,
    /// They take turns.
    origins: RefCell<VecDeque<Origin>>,
    /// Hashes of the origins and of the variants made.
    made: RefCell<HashSet<u64>>,
}

struct Origin {
    case: Case,
    broken_rules: usize,
    variants: VecDeque<Variant>,
}

impl Generator {
    /// A call that breaks a rule stands for its path only until there is one that does not.
    pub(super) fn extend_frontier(&mut self, case: &Case, path: u64, broken_rules: usize) {
        let paths = &mut self.frontier.paths;
        if paths.len() == MAX_ORIGINS
            || case.tensors().count() > MAX_TENSORS
            || paths.contains(&(path, true))
            || !paths.insert((path, broken_rules == 0))
        {
            return;
        }
        let is_thorough = paths.len() <= THOROUGH_ORIGINS;
        let variants = Draft::neighbour_of(self, &mut Dice::plain(), case).variants(is_thorough);
        let origin = Origin { case: case.clone(), broken_rules, variants: variants.into() };
        self.frontier.made.get_mut().insert(key(case.to_string()));
        self.frontier.origins.get_mut().push_back(origin);
    }
}

impl Frontier {
    pub fn is_open(&self) -> bool {
        !self.origins.borrow().is_empty()
    }

    /// The next origin's next variant. One for which there is no time yet waits behind the others.
    pub fn next(&self, generator: &Generator, dice: &mut Dice) -> Option<Generated> {
        let mut origins = self.origins.borrow_mut();
        let mut origin = origins.pop_front()?;
        let (variant, new) = loop {
            let variant = origin.variants.pop_front()?;
            let new = (0..TRIES).find_map(|_| origin.varied(&variant, generator, dice));
            match new {
                Some(new) if !self.made.borrow().contains(&key(new.case.to_string())) => {
                    break (variant, new);
                }
                _ => {}
            }
        };
        let has_time =
            generator.time_shares.affords_call(Account { lane: Lane::Variant, ..new.account });
        if has_time {
            self.made.borrow_mut().insert(key(new.case.to_string()));
        } else {
            origin.variants.push_back(variant);
        }
        origins.push_back(origin);
        has_time.then_some(new)
    }
}

impl Origin {
    fn varied(
        &self,
        variant: &Variant,
        generator: &Generator,
        dice: &mut Dice,
    ) -> Option<Generated> {
        let mut draft = Draft::neighbour_of(generator, dice, &self.case);
        let grown = self.case.bytes()?.saturating_mul(GROWTH).min(MAX_GROWN_BYTES);
        draft.budget = draft.budget.max(grown);
        (draft.heeds_rules, draft.ignores_doubts) = (true, true);
        draft.vary(variant)?;
        match self.broken_rules {
            0 => draft.valid(),
            most => draft.finish().filter(|new| new.judgement.broken.len() <= most),
        }
    }
}
