//! Testing a region on fresh cases, and fitting it anew to those that disagree.
//!
//! Mapping varies one factor of one small case, so it finds exact bounds, but not whether they are
//! in elements or bytes, nor what other calls need. That takes calls which differ in many ways.

mod claim;
mod evidence;
mod fit;
mod fresh;
mod overlap;
mod quantities;
mod steer;
mod traits;

use std::cell::RefCell;
use std::collections::HashMap;

use npufuzz_contract::{Expr, Scope};
use npufuzz_corpus::{Editor, FactorKind};
use npufuzz_model::{Case, Condition, Kind, Pattern, Score, TriageWork, Trigger};
use npufuzz_policy::RegionTest;

use super::prober::{Answer, Prober, Trial};
use super::{Stop, conditions, in_time};
use crate::lab::DeviceError;
use claim::{Claim, Gap};
use evidence::Evidence;
use fit::Fitter;
use fresh::Fresh;
use overlap::Sample;
use steer::Goal;

/// How much is spent on one region.
struct Budget {
    inside: u32,
    outside: u32,
    /// Disagreements that are followed up. Later ones only lower the score.
    refits: u32,
    /// Calls at bounds that were guessed.
    bound_probes: u32,
}

const AMPLE: Budget = Budget { inside: 40, outside: 48, refits: 20, bound_probes: 60 };
/// For a hit that costs a process each time, or that has an excuse.
const FRUGAL: Budget = Budget { inside: 12, outside: 32, refits: 10, bound_probes: 24 };
/// Tries in a row that give no verdict, after which a side is taken to have no more calls.
const PATIENCE: u32 = 24;
/// Bounds the search for the cases of one score.
const MAX_EDITS: u32 = 5000;
const MAX_CONTRASTS: usize = 10;
const MAX_KNOWN_EXPRESSIONS: usize = 4096;

struct Refiner<'r, 'l, 'd> {
    prober: &'r mut Prober<'l, 'd>,
    editor: &'r Editor<'r>,
    fresh: Fresh<'r>,
    budget: Budget,
    evidence: Evidence,
    /// How many of the prober's trials the evidence has.
    absorbed: usize,
    control: Option<usize>,
    mapped: Vec<Claim>,
    claims: Vec<Claim>,
    conditions: Vec<Condition>,
    goals: Vec<Goal>,
    score: Score,
    /// The count of edits when the score was begun.
    edits_before: u32,
}

/// Replaces the trigger's conditions, and says how they fared on cases that came after them.
pub(super) fn refine(
    prober: &mut Prober<'_, '_>,
    editor: &Editor<'_>,
    work: &TriageWork,
    (trigger, control): (&mut Trigger, Option<&Case>),
) -> Result<Option<RegionTest>, DeviceError> {
    if trigger.partial || prober.hit().signature.kind == Kind::StaleCache {
        return Ok(None);
    }
    let Some(fresh) = in_time(Fresh::new(prober, editor))? else { return Ok(None) };
    prober.admit_siblings();
    let mut refiner = Refiner::new(prober, editor, fresh, &trigger.conditions);
    refiner.take_mapping_trials(control);
    in_time(refiner.run(work))?;
    let test = refiner.test(work);
    trigger.conditions = refiner.conditions;
    Ok(Some(test))
}

impl<'r, 'l, 'd> Refiner<'r, 'l, 'd> {
    fn new(
        prober: &'r mut Prober<'l, 'd>,
        editor: &'r Editor<'r>,
        fresh: Fresh<'r>,
        mapped: &[Condition],
    ) -> Self {
        let contract = prober.lab().contract().clone();
        let is_frugal = prober.is_dear() || prober.hit().doubt.is_some();
        let claims = Vec::from_iter((0..mapped.len()).map(|at| Claim::Has(vec![at])));
        Self {
            evidence: Evidence::new(&contract, prober.hit(), mapped, prober.soc()),
            budget: if is_frugal { FRUGAL } else { AMPLE },
            absorbed: 0,
            control: None,
            mapped: claims.clone(),
            claims,
            conditions: mapped.to_vec(),
            goals: mapped.iter().filter_map(Goal::of).collect(),
            score: Score::default(),
            edits_before: 0,
            prober,
            editor,
            fresh,
        }
    }

    fn take_mapping_trials(&mut self, control: Option<&Case>) {
        // Mapping leaves out the sizes that the checks before an early return demand of its one case.
        let is_early_return = self.prober.rule().is_some()
            && self.conditions.iter().any(|condition| condition.pattern == Pattern::Empty);
        for trial in self.prober.trials() {
            let is_control =
                Some(&trial.case) == control && self.prober.breaks_no_other_rule(&trial.broken);
            let shows = if is_control { Some(false) } else { self.verdict(trial) };
            let is_left_out = is_early_return && shows == Some(false) && self.holds(&trial.case);
            if let Some(shows) = shows.filter(|_| !is_left_out) {
                self.control = self.control.or(is_control.then_some(self.evidence.len()));
                self.evidence.add(&trial.case, &trial.broken, shows);
            }
        }
        self.absorbed = self.prober.trials().len();
    }

    fn run(&mut self, work: &TriageWork) -> Result<(), Stop> {
        let signature = self.prober.lab().contract().signature.clone();
        for mut case in work.related.iter().map(|hit| hit.case.clone()) {
            if signature.conform(&mut case).is_ok() {
                self.prober.ask(&case)?;
            }
        }
        self.refit()?;
        let mut fruitless = [0; 2];
        while let Some(inside) = self.next_side(fruitless) {
            self.prober.check_time()?;
            let case = self.fresh.draw(self.prober, &self.goals, inside);
            let case = case.filter(|case| !self.prober.has_run(case));
            let shows = case.as_ref().map(|case| self.ask(case)).transpose()?.flatten();
            let (Some(case), Some(shows)) = (case, shows) else {
                fruitless[usize::from(inside)] += 1;
                continue;
            };
            // Another finding answers for its own calls.
            if shows && !inside && self.prober.is_in_a_sibling(&case) {
                fruitless[0] += PATIENCE / 6;
            } else {
                fruitless[usize::from(inside)] = 0;
                self.score.count(inside, shows);
            }
            if shows != inside && self.budget.refits > 0 {
                self.budget.refits -= 1;
                if inside {
                    self.contrast(case)?;
                }
                if self.refit()? {
                    fruitless = [0; 2];
                }
            }
        }
        Ok(())
    }

    /// Whether the next case should lie inside: the side that is further from its quota.
    fn next_side(&self, fruitless: [u32; 2]) -> Option<bool> {
        let sides = [
            (true, self.score.inside, self.budget.inside),
            (false, self.score.outside, self.budget.outside),
        ];
        let has_time = self.fresh.edits() - self.edits_before < MAX_EDITS;
        let open = sides.into_iter().filter(|&(inside, done, quota)| {
            has_time && done < quota && fruitless[usize::from(inside)] < PATIENCE
        });
        let tries = |inside: bool, done: u32| done + fruitless[usize::from(inside)];
        open.min_by_key(|&(inside, done, quota)| tries(inside, done) * 100 / quota).map(|it| it.0)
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

    /// Fits the region to all trials, with its bounds tried from both sides. Says whether it changed.
    fn refit(&mut self) -> Result<bool, Stop> {
        let before = self.conditions.clone();
        loop {
            let gaps = self.fit();
            let Some(probe) = self.probe_in(&gaps) else { break };
            self.budget.bound_probes -= 1;
            self.prober.ask(&probe)?;
        }
        Ok(self.conditions != before)
    }

    fn fit(&mut self) -> Vec<Gap> {
        for trial in &self.prober.trials()[self.absorbed..] {
            if let Some(shows) = self.verdict(trial) {
                self.evidence.add(&trial.case, &trial.broken, shows);
            }
        }
        self.absorbed = self.prober.trials().len();
        let is_noisy = self.prober.may_miss();
        let fitter = Fitter { evidence: &self.evidence, control: self.control, is_noisy };
        let fitted = fitter.best(&[&self.mapped, &self.claims]);
        let conditions = self.stated(&fitted.claims);
        if conditions != self.conditions {
            tracing::trace!(region = %Trigger { conditions: conditions.clone(), partial: false }, "refit");
            self.goals = conditions.iter().filter_map(Goal::of).collect();
            (self.conditions, self.score) = (conditions, Score::default());
            self.edits_before = self.fresh.edits();
        }
        self.claims = fitted.claims;
        fitted.gaps
    }

    /// The rule at fault first, then the oddities, then the choices; each in the order of mapping.
    fn stated(&self, claims: &[Claim]) -> Vec<Condition> {
        let subject = self.prober.rule().map(conditions::breaks);
        let mut all = Vec::from_iter(claims.iter().map(|claim| claim.condition(&self.evidence)));
        let mapped = &self.evidence.traits[..self.mapped.len()];
        all.sort_by_cached_key(|condition| {
            let place = mapped.iter().position(|(it, _)| it.condition == *condition);
            let is_periodic = matches!(condition.pattern, Pattern::Periodic(_));
            let order = (place.unwrap_or(usize::MAX), !is_periodic, condition.text.clone());
            (condition.pattern == Pattern::Path, order)
        });
        subject.into_iter().chain(all).collect()
    }

    /// A call that has not been made, next to a bound that was guessed.
    fn probe_in(&mut self, gaps: &[Gap]) -> Option<Case> {
        let mut steering = self.fresh.steering(self.prober);
        gaps.iter().filter(|_| self.budget.bound_probes > 0).find_map(|gap| {
            let case = &self.evidence.cases[gap.shown_row];
            let term = &self.evidence.quantities[gap.quantity].term.expr;
            let factors = steering.factors_of(case, term);
            let mut factors =
                Vec::from_iter(factors.into_iter().filter(|it| it.kind != FactorKind::Rank));
            // In a fixed order, so that a probe without a verdict is not made again in another way.
            factors.sort_by(|a, b| a.term.cmp(&b.term));
            let is_untried = |probe: &Case| {
                steering.value(term, probe).is_some_and(|it| gap.untried.contains(&it))
            };
            let targets = gap.decisive.into_iter().filter(|it| gap.untried.contains(it));
            let mut probes =
                targets.filter_map(|it| steering.with_value(case, term, it, &factors, &is_untried));
            probes.find(|probe| !self.prober.has_run(probe) && self.prober.may_run(probe))
        })
    }

    fn ask(&mut self, case: &Case) -> Result<Option<bool>, Stop> {
        self.prober.ask(case)?;
        Ok(self.prober.trial_of(case).and_then(|trial| self.verdict(trial)))
    }

    /// A call that is refused though it breaks no known rule only shows that the contract lacks one.
    fn verdict(&self, trial: &Trial) -> Option<bool> {
        let restates_validity = trial.answer == Answer::Refused && trial.broken.is_empty();
        let is_comparable = self.prober.breaks_no_other_rule(&trial.broken);
        self.prober.meaning(trial.answer).filter(|_| is_comparable && !restates_validity)
    }

    fn holds(&self, case: &Case) -> bool {
        self.holds_with(case, &self.prober.broken(case))
    }

    fn holds_with(&self, case: &Case, broken: &[String]) -> bool {
        let scope = Scope::new(case, self.prober.soc()).with_broken(broken);
        self.goals.iter().all(|goal| goal.test.holds(&scope))
    }

    fn test(&self, work: &TriageWork) -> RegionTest {
        let hits = self.prober.trials().iter().filter(|trial| trial.answer == Answer::Shows);
        let hits = hits.map(|trial| (&trial.case, &trial.broken));
        let calls = hits.chain(self.fresh.generated().iter().map(|(case, broken)| (case, broken)));
        let sample = |(case, broken): (_, &'_ Vec<String>)| self.holds_with(case, broken);
        let samples =
            calls.map(|call| Sample { case: call.0, broken: call.1, is_inside: sample(call) });
        let mut test = RegionTest::default();
        test.score = self.score;
        overlap::note(&mut test, &Vec::from_iter(samples), &work.known_regions, self.prober.soc());
        test
    }
}

/// Each region needs hundreds of terms, most of which an earlier one had, and parsing is slow.
fn parsed(text: &str) -> Option<Expr> {
    thread_local!(static KNOWN: RefCell<HashMap<String, Option<Expr>>> = RefCell::default());
    KNOWN.with_borrow_mut(|known| {
        if known.len() >= MAX_KNOWN_EXPRESSIONS {
            known.clear();
        }
        known.entry(text.to_owned()).or_insert_with(|| Expr::parse(text).ok()).clone()
    })
}
