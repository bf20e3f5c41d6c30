//! Calls that a region was not made from, inside it and outside.

use std::cell::Cell;
use std::hash::{DefaultHasher, Hash, Hasher};

use npufuzz_contract::Scope;
use npufuzz_corpus::{Editor, Settings};
use npufuzz_model::{Case, Pattern};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::steer::{Goal, Steering};
use crate::triage::Stop;
use crate::triage::prober::{Answer, Prober};

/// Few of the search's cases break any one rule, so more are made for a hit that does.
const GENERATED: u64 = 300;
const GENERATED_FOR_A_RULE: u64 = 1200;
/// A call with modes takes far longer to make, and a hit with an excuse deserves less time.
const ECONOMY: u64 = 3;
const AIMS: usize = 2;
const MAX_WANDERING: usize = 5;

pub(super) struct Fresh<'e> {
    editor: &'e Editor<'e>,
    dice: Xoshiro256PlusPlus,
    /// What the search would try, as far as it is comparable with the hit's case.
    generated: Vec<(Case, Vec<String>)>,
    edits: Cell<u32>,
}

impl<'e> Fresh<'e> {
    pub fn new(prober: &mut Prober<'_, '_>, editor: &'e Editor<'e>) -> Result<Self, Stop> {
        let mut hasher = DefaultHasher::new();
        prober.case().to_string().hash(&mut hasher);
        let seed = hasher.finish();
        let (contract, host_only) = (prober.lab().contract().clone(), prober.lab().host_only());
        let hit = prober.hit();
        let count = if hit.broken.is_empty() { GENERATED } else { GENERATED_FOR_A_RULE };
        let is_frugal = contract.modal().is_some() || hit.doubt.is_some();
        let (max_bytes, parents) = (prober.light_bytes(), vec![hit.case.clone()]);
        let settings = Settings { max_bytes, host_only, parents, ..Settings::default() };
        let generator = prober.lab().generator(settings);
        let mut generated = Vec::new();
        for index in 0..if is_frugal { count / ECONOMY } else { count } {
            prober.check_budget()?;
            let Some(new) = generator.case(seed, index) else { continue };
            let broken = new.judgement.broken_ids();
            if prober.breaks_no_other_rule(&broken) && prober.is_light(&new.case) {
                generated.push((new.case, broken));
            }
        }
        let mut dice = Xoshiro256PlusPlus::seed_from_u64(seed);
        generated.shuffle(&mut dice);
        Ok(Self { editor, dice, generated, edits: Cell::new(0) })
    }

    pub fn generated(&self) -> &[(Case, Vec<String>)] {
        &self.generated
    }

    pub fn edits(&self) -> u32 {
        self.edits.get()
    }

    /// One try. The search's own cases show what is common, and edited ones what is near.
    pub fn draw(&mut self, prober: &Prober<'_, '_>, goals: &[Goal], inside: bool) -> Option<Case> {
        let way = self.dice.random_range(0..4);
        if way < 1 + u8::from(inside)
            && let Some(case) = self.as_generated(prober, goals, inside)
        {
            return Some(case);
        }
        // A call that keeps the rule says nothing of its check.
        let is_open = |at: &usize| !matches!(&goals[*at].pattern, Pattern::Breaks(rule) if prober.rule() == Some(rule));
        let open = Vec::from_iter((0..goals.len()).filter(is_open));
        let failing = if inside { None } else { Some(*open.choose(&mut self.dice)?) };
        let generated = self.generated.choose(&mut self.dice).filter(|_| way % 2 == 1);
        let start = match generated {
            Some((case, _)) => case.clone(),
            None => self.near_a_hit(prober)?,
        };
        self.steering(prober).towards(start, goals, failing)
    }

    /// A case for which all goals hold but one, from one of `starts` or without any from a hit.
    pub fn aim(
        &mut self,
        prober: &Prober<'_, '_>,
        starts: &[&Case],
        goals: &[Goal],
        failing: usize,
    ) -> Option<Case> {
        (0..AIMS).find_map(|_| {
            let start = starts.choose(&mut self.dice);
            let start = start.map(|start| (*start).clone()).or_else(|| self.near_a_hit(prober))?;
            let case = self.steering(prober).towards(start, goals, Some(failing));
            case.filter(|case| !prober.has_run(case))
        })
    }

    pub fn steering<'s, 'l, 'd>(&'s mut self, prober: &'s Prober<'l, 'd>) -> Steering<'s, 'l, 'd> {
        Steering { prober, editor: self.editor, dice: &mut self.dice, edits: &self.edits }
    }

    fn as_generated(
        &mut self,
        prober: &Prober<'_, '_>,
        goals: &[Goal],
        inside: bool,
    ) -> Option<Case> {
        let is_wanted = |(case, broken): &(Case, Vec<String>)| {
            let scope = Scope::new(case, prober.soc()).with_broken(broken);
            goals.iter().all(|goal| goal.test.holds(&scope)) == inside
        };
        Some(self.generated.remove(self.generated.iter().position(is_wanted)?).0)
    }

    fn near_a_hit(&mut self, prober: &Prober<'_, '_>) -> Option<Case> {
        let hits = prober.trials().iter().filter(|trial| trial.answer == Answer::Shows);
        let hits = Vec::from_iter(hits.filter(|trial| prober.is_light(&trial.case)));
        let mut case = hits.choose(&mut self.dice)?.case.clone();
        for _ in 0..self.dice.random_range(2..=MAX_WANDERING) {
            case = self.steering(prober).wander(&case).unwrap_or(case);
        }
        Some(case)
    }
}
