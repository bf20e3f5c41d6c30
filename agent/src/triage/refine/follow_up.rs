//! The calls that are made after one has disagreed with the region.

use npufuzz_corpus::FactorKind;
use npufuzz_model::Case;

use super::bounds::Gap;
use super::steer::Goal;
use super::{CHALLENGE_REPEATS, Refiner};
use crate::triage::Stop;

const MAX_CONTRASTS: usize = 10;

impl Refiner<'_, '_, '_> {
    /// Of a case that disagrees with the region. Says whether that has changed.
    pub(super) fn follow_up(&mut self, case: Case, shows: bool) -> Result<bool, Stop> {
        let left = if shows { &mut self.budget.widenings } else { &mut self.budget.narrowings };
        let Some(fewer) = left.checked_sub(1) else { return Ok(false) };
        *left = fewer;
        if !shows {
            self.contrast(case)?;
        }
        let (conditions, goals) = (self.conditions.clone(), self.goals.clone());
        if self.refit()? && shows {
            self.try_what_was_gained(&goals)?;
        }
        let has_changed = self.conditions != conditions;
        self.setbacks += i32::from(has_changed);
        Ok(has_changed)
    }

    /// A condition that mapping did not find may keep out hits that few draws are like. Says whether
    /// the region has changed.
    pub(super) fn try_what_was_lost(&mut self) -> Result<bool, Stop> {
        let is_new = |goal: &&Goal| self.mapped_goals.iter().all(|old| old.test != goal.test);
        for goal in Vec::from_iter(self.goals.iter().filter(is_new).cloned()) {
            let (goals, mut hit) = ([&self.mapped_goals[..], &[goal]].concat(), None);
            for _ in 0..CHALLENGE_REPEATS {
                self.prober.check_budget()?;
                let Some(case) = self.fresh.aim(self.prober, &[], &goals, goals.len() - 1) else {
                    break;
                };
                if self.budget.widenings > 0 && self.ask(&case)? == Some(true) {
                    hit = Some(case);
                }
            }
            if let Some(case) = hit
                && self.follow_up(case, true)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A region may stretch to a second bug's hit by chance, over calls that few draws fall into.
    fn try_what_was_gained(&mut self, former: &[Goal]) -> Result<(), Stop> {
        let lost = former.iter().filter(|old| self.goals.iter().all(|new| new.test != old.test));
        let lost = Vec::from_iter(lost.cloned());
        let mut is_refuted = false;
        for goal in lost.iter().cycle().take(CHALLENGE_REPEATS as usize) {
            let goals = [&self.goals[..], std::slice::from_ref(goal)].concat();
            if let Some(case) = self.fresh.aim(self.prober, &[], &goals, self.goals.len()) {
                is_refuted |= self.ask(&case)? == Some(false);
            }
        }
        if is_refuted {
            self.refit()?;
        }
        Ok(())
    }

    /// Moves a call that behaves towards the hit's, so that one factor is left to blame.
    fn contrast(&mut self, mut case: Case) -> Result<(), Stop> {
        let mut own = self.editor.factors(self.prober.case());
        own.sort_by_key(|factor| matches!(factor.kind, FactorKind::Length { .. }));
        let mut steps = 0;
        for wanted in own {
            let mut factors = self.editor.factors(&case).into_iter();
            let factor = factors.find(|it| it.term == wanted.term && it.kind == wanted.kind);
            let factor = factor.filter(|factor| factor.value != wanted.value);
            let nearer = factor.and_then(|factor| self.editor.set(&case, &factor, &wanted.value));
            let Some(nearer) = nearer.filter(|nearer| self.holds(nearer)) else { continue };
            steps += 1;
            match self.ask(&nearer)? {
                Some(true) => break,
                _ if steps == MAX_CONTRASTS => break,
                Some(false) => case = nearer,
                None => {}
            }
        }
        Ok(())
    }

    /// A call that has not been made, next to a bound that was guessed.
    pub(super) fn probe_in(&mut self, gaps: &[(usize, Gap)]) -> Option<Case> {
        let places = Vec::from_iter(self.claims.iter().map(|claim| self.place_of(claim)));
        let mut steering = self.fresh.steering(self.prober);
        gaps.iter().filter(|_| self.budget.bound_probes > 0).find_map(|(claim, gap)| {
            let case = &self.evidence.cases[gap.shown_row];
            let term = &self.evidence.quantities[gap.quantity].term.expr;
            let factors = steering.factors_of(case, term);
            let mut factors =
                Vec::from_iter(factors.into_iter().filter(|it| it.kind != FactorKind::Rank));
            // In a fixed order, so that a probe without a verdict is not made again in another way.
            factors.sort_by(|a, b| a.term.cmp(&b.term));
            let is_untried = |probe: &Case| {
                let mut others =
                    self.goals.iter().enumerate().filter(|(at, _)| Some(*at) != places[*claim]);
                steering.value(term, probe).is_some_and(|it| gap.untried.contains(&it))
                    && others.all(|(_, goal)| steering.holds(goal, probe))
            };
            let targets = gap.decisive.into_iter().filter(|it| gap.untried.contains(it));
            let mut probes =
                targets.filter_map(|it| steering.with_value(case, term, it, &factors, &is_untried));
            probes.find(|probe| !self.prober.has_run(probe) && self.prober.may_run(probe))
        })
    }
}
