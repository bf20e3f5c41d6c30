//! The shortest conjunction that fits the evidence.
//!
//! A region is charged for its spelling, for each call inside it that behaves, and for each hit
//! outside. It grows only as one conjunction, so a second bug with the same signature stays out.

use std::collections::HashMap;

use fixedbitset::FixedBitSet;
use npufuzz_model::Pattern;

use super::bounds::Gap;
use super::claim::Claim;
use super::evidence::Evidence;
use super::split;

/// About the cost of a plain condition, so that one call can earn one.
const MISFIT_COST: f32 = 15.0;
/// Where a hit may pass unseen, one call that behaves proves little.
const NOISY_MISFIT_COST: f32 = 5.0;
/// Where no short region is exact, chance conditions would pile up. So after each setback a
/// condition must explain more calls.
const SETBACK_FACTOR: f32 = 0.88;
const LEAST_MISFIT_COST: f32 = 3.0;
const MISSED_HIT_COST: f32 = 6.5;
/// A draft shows the control as a call outside the region.
const CONTROL_COST: f32 = 200.0;
/// A longer region is no longer read.
const READABLE_LETTERS: usize = 120;
const EXCESS_LETTER_COST: f32 = 1.0;
const MAX_GROWTH_STEPS: usize = 6;
const MAX_PASSES: usize = 4;

pub(super) struct Fitter<'a> {
    pub evidence: &'a Evidence,
    pub control: Option<usize>,
    pub is_noisy: bool,
    /// How often fresh cases have changed the region so far.
    pub setbacks: i32,
    /// If given, any other claim must be that something is empty.
    pub only_emptiness: Option<&'a [Claim]>,
}

#[derive(Default)]
pub(super) struct Fitted {
    pub claims: Vec<Claim>,
    /// Each with the position of its claim.
    pub gaps: Vec<(usize, Gap)>,
    loss: f32,
}

struct Candidate {
    claim: Claim,
    /// The rows that behave, and that it keeps out.
    kept_out: FixedBitSet,
    cost: f32,
    letters: usize,
}

impl Fitter<'_> {
    /// `starts` are regions that fitted before.
    pub fn best(&self, starts: &[&[Claim]]) -> Fitted {
        let mut wanted = Vec::from_iter(starts.iter().map(|claims| self.hits_in(claims)));
        wanted.push(self.evidence.shown.clone());
        let untried = wanted.iter().enumerate().filter(|(at, rows)| !wanted[..*at].contains(rows));
        let fits = untried.map(|(_, rows)| self.around(rows, starts));
        let mut best = fits.min_by(|a, b| a.loss.total_cmp(&b.loss)).unwrap_or_default();
        let missed = Vec::from_iter(self.evidence.shown.difference(&self.hits_in(&best.claims)));
        for &row in missed.iter().rev().take(MAX_GROWTH_STEPS) {
            let mut rows = self.hits_in(&best.claims);
            if !rows.put(row) {
                let wider = self.around(&rows, &[&best.claims]);
                best = if wider.loss < best.loss { wider } else { best };
            }
        }
        self.narrowed(best)
    }

    /// Gives up hits that only a roundabout region holds, as those of a second bug are.
    fn narrowed(&self, mut best: Fitted) -> Fitted {
        let (evidence, claims) = (self.evidence, best.claims.clone());
        if claims.len() < 3 && evidence.within(&evidence.absent, &claims).is_clear() {
            return best;
        }
        let worth = |row| {
            if evidence.absent.contains(row) { self.misfit_cost() } else { -self.missed_hit_cost() }
        };
        let made =
            evidence.rows(|row| evidence.shown.contains(row) || evidence.absent.contains(row));
        let one_less = (0..claims.len()).map(|at| [&claims[..at], &claims[at + 1..]].concat());
        let mut tried = vec![self.hits_in(&claims)];
        for mut kept in one_less.chain([Vec::new(), claims.clone()]) {
            kept.extend(split::best(evidence, &evidence.within(&made, &kept), &worth));
            let rows = self.hits_in(&kept);
            if !tried.contains(&rows) {
                let narrower = self.around(&rows, &[&kept]);
                best = if narrower.loss < best.loss { narrower } else { best };
                tried.push(rows);
            }
        }
        best
    }

    /// The best region that holds all of `rows`.
    fn around(&self, rows: &FixedBitSet, starts: &[&[Claim]]) -> Fitted {
        let candidates = self.candidates(rows);
        let kin = |claim: &Claim| {
            let mut kept_out = self.evidence.absent.clone();
            kept_out.difference_with(&claim.rows(self.evidence));
            candidates.iter().position(|it| it.kept_out == kept_out)
        };
        let starts = starts.iter().map(|claims| claims.iter().filter_map(kin).collect());
        let improved = starts.chain([Vec::new()]).map(|start| self.improve(&candidates, start));
        let (_, chosen) = improved.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
        self.widened(chosen.into_iter().map(|at| candidates[at].claim.clone()).collect())
    }

    /// Of the claims that keep the same rows out, the cheapest.
    fn candidates(&self, rows: &FixedBitSet) -> Vec<Candidate> {
        let (mut candidates, mut by_effect) = (Vec::<Candidate>::new(), HashMap::new());
        for claim in Claim::around(self.evidence, rows) {
            let mut kept_out = self.evidence.absent.clone();
            kept_out.difference_with(&claim.rows(self.evidence));
            let is_barred = |allowed: &[Claim]| {
                !allowed.contains(&claim)
                    && claim.condition(self.evidence).pattern != Pattern::Empty
            };
            if kept_out.is_clear() || self.only_emptiness.is_some_and(is_barred) {
                continue;
            }
            let (cost, letters) = claim.cost(self.evidence);
            let position = *by_effect.entry(kept_out.clone()).or_insert(candidates.len());
            let candidate = Candidate { claim, kept_out, cost, letters };
            match candidates.get_mut(position) {
                Some(known) if cost < known.cost => *known = candidate,
                Some(_) => {}
                None => candidates.push(candidate),
            }
        }
        candidates
    }

    /// Takes one or two claims out and completes the rest anew, for as long as that helps.
    fn improve(&self, all: &[Candidate], start: Vec<usize>) -> (f32, Vec<usize>) {
        let mut best = self.complete(all, start, None);
        for _ in 0..MAX_PASSES {
            let count = best.1.len();
            let pairs = (0..count).flat_map(|one| (one..count).map(move |other| [one, other]));
            let trials = pairs.flat_map(|out| {
                let kept = best.1.iter().enumerate().filter(|(at, _)| !out.contains(at));
                let kept = Vec::from_iter(kept.map(|(_, chosen)| *chosen));
                [None, Some(best.1[out[0]])].map(|barred| self.complete(all, kept.clone(), barred))
            });
            match trials.min_by(|a, b| a.0.total_cmp(&b.0)) {
                Some(better) if better.0 + 0.01 < best.0 => best = better,
                _ => break,
            }
        }
        best
    }

    /// Adds the claim that gains most until none gains, and then drops those that are not needed.
    fn complete(
        &self,
        all: &[Candidate],
        mut chosen: Vec<usize>,
        barred: Option<usize>,
    ) -> (f32, Vec<usize>) {
        loop {
            let left = self.misfits(all, &chosen);
            let has_control = self.control.filter(|row| left.contains(*row));
            let gain = |it: &Candidate| {
                let frees_control = has_control.is_some_and(|row| it.kept_out.contains(row));
                self.misfit_cost() * it.kept_out.intersection_count(&left) as f32 - it.cost
                    + if frees_control { CONTROL_COST } else { 0.0 }
            };
            let open = all.iter().enumerate().filter(|(at, _)| Some(*at) != barred);
            let gains = open.filter(|_| !left.is_clear()).map(|(at, it)| (gain(it), at));
            match gains.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1))) {
                Some((gain, next)) if gain > 0.0 && !chosen.contains(&next) => chosen.push(next),
                _ => break,
            }
        }
        let mut loss = self.loss(all, &chosen);
        loop {
            let without = |at: usize| [&chosen[..at], &chosen[at + 1..]].concat();
            let shorter = (0..chosen.len()).map(without).map(|it| (self.loss(all, &it), it));
            match shorter.min_by(|a, b| a.0.total_cmp(&b.0)) {
                Some(better) if better.0 <= loss => (loss, chosen) = better,
                _ => return (loss, chosen),
            }
        }
    }

    fn misfits(&self, all: &[Candidate], chosen: &[usize]) -> FixedBitSet {
        let mut left = self.evidence.absent.clone();
        chosen.iter().for_each(|at| left.difference_with(&all[*at].kept_out));
        left
    }

    fn loss(&self, all: &[Candidate], chosen: &[usize]) -> f32 {
        self.charge(
            chosen.iter().map(|at| (all[*at].cost, all[*at].letters)),
            &self.misfits(all, chosen),
        )
    }

    fn charge(&self, costs: impl Iterator<Item = (f32, usize)>, misfits: &FixedBitSet) -> f32 {
        let add = |sum: (f32, usize), it: (f32, usize)| (sum.0 + it.0, sum.1 + it.1 + " && ".len());
        let (cost, letters) = costs.fold((0.0, 0), add);
        let holds_control = self.control.is_some_and(|row| misfits.contains(row));
        cost + EXCESS_LETTER_COST * letters.saturating_sub(READABLE_LETTERS) as f32
            + self.misfit_cost() * misfits.count_ones(..) as f32
            + if holds_control { CONTROL_COST } else { 0.0 }
    }

    fn misfit_cost(&self) -> f32 {
        let first = if self.is_noisy { NOISY_MISFIT_COST } else { MISFIT_COST };
        LEAST_MISFIT_COST.max(first * SETBACK_FACTOR.powi(self.setbacks))
    }

    fn missed_hit_cost(&self) -> f32 {
        MISSED_HIT_COST.min(2.0 * self.misfit_cost())
    }

    fn widened(&self, mut claims: Vec<Claim>) -> Fitted {
        let (evidence, mut gaps) = (self.evidence, Vec::new());
        let inside = self.hits_in(&claims);
        // One term for a period and its bound reads better than two that are as good.
        for (at, other) in (0..claims.len())
            .flat_map(|at| (0..claims.len()).map(move |other| (at, other)))
            .collect::<Vec<_>>()
        {
            let Some(moved) = claims[at].beside(&claims[other]) else { continue };
            let changed = [&claims[..at], &[moved], &claims[at + 1..]].concat();
            let misfits = |claims| evidence.within(&evidence.absent, claims);
            if inside.is_subset(&self.hits_in(&changed))
                && misfits(&changed).is_subset(&misfits(&claims))
            {
                claims = changed;
            }
        }
        for at in 0..claims.len() {
            let others = [&claims[..at], &claims[at + 1..]].concat();
            let mut kept_out = self.evidence.within(&evidence.absent, &others);
            kept_out.difference_with(&claims[at].rows(evidence));
            gaps.extend(
                claims[at].widen(evidence, &inside, &kept_out).into_iter().map(|gap| (at, gap)),
            );
        }
        let missed = evidence.shown.difference_count(&self.hits_in(&claims));
        let costs = claims.iter().map(|claim| claim.cost(evidence));
        let loss = self.charge(costs, &self.evidence.within(&evidence.absent, &claims));
        Fitted { claims, gaps, loss: loss + self.missed_hit_cost() * missed as f32 }
    }

    fn hits_in(&self, claims: &[Claim]) -> FixedBitSet {
        self.evidence.within(&self.evidence.shown, claims)
    }
}
