//! Testing a region on fresh cases, and fitting it anew to those that disagree.
//!
//! Mapping varies one factor of one small case, so it finds exact bounds, but not whether they are
//! in elements or bytes, nor what other calls need. That takes calls which differ in many ways.

mod bounds;
mod challenge;
mod claim;
mod cost;
mod evidence;
mod fit;
mod follow_up;
mod fresh;
mod guess;
mod overlap;
mod quantities;
mod scoring;
mod split;
mod steer;
mod traits;

use std::cell::RefCell;
use std::collections::HashMap;

use npufuzz_contract::{Expr, Scope};
use npufuzz_corpus::{Editor, complexity};
use npufuzz_model::{Case, Condition, Kind, Pattern, Score, TriageWork, Trigger};
use npufuzz_policy::RegionTest;

use super::prober::{Answer, Prober, Trial};
use super::{Stop, conditions, control, within_budget};
use crate::lab::DeviceError;
use bounds::Gap;
use claim::Claim;
use evidence::Evidence;
use fit::Fitter;
use fresh::Fresh;
pub(crate) use guess::{LEAST_SHOWN, Made, guess_region};
use steer::Goal;

/// How much is spent on one region.
struct Budget {
    inside: u32,
    outside: u32,
    /// Hits outside that are followed up, and calls inside that behave. Later ones only lower the score.
    widenings: u32,
    narrowings: u32,
    /// Calls at bounds that were guessed.
    bound_probes: u32,
    /// Calls that are chosen to prove it wrong.
    challenges: u32,
}

const AMPLE: Budget = Budget {
    inside: 30,
    outside: 30,
    widenings: 10,
    narrowings: 14,
    bound_probes: 60,
    challenges: 30,
};
/// Where a case costs a process or many calls, is slow to make, or the hit has an excuse.
const FRUGAL: Budget = Budget {
    inside: 12,
    outside: 24,
    widenings: 6,
    narrowings: 10,
    bound_probes: 24,
    challenges: 14,
};
/// A challenge that succeeds is made so often, since one call may not earn a condition.
const CHALLENGE_REPEATS: u32 = 4;
/// Generated calls that the evidence has without their being made.
const UNMADE_ROWS: usize = 120;
const LAST_FITS: usize = 2;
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
    mapped_goals: Vec<Goal>,
    claims: Vec<Claim>,
    conditions: Vec<Condition>,
    goals: Vec<Goal>,
    score: Score,
    /// The hits outside that the score counts.
    misses: Vec<Case>,
    /// The count of edits when the score was begun.
    edits_before: u32,
    challenge_edits: u32,
    setbacks: i32,
}

/// Replaces the trigger's conditions, and says how they fared on cases that came after them.
pub(super) fn refine(
    prober: &mut Prober<'_, '_>,
    editor: &Editor<'_>,
    work: &TriageWork,
    (trigger, control): (&mut Trigger, &mut Option<Case>),
) -> Result<Option<RegionTest>, DeviceError> {
    if trigger.partial || prober.hit().signature.kind == Kind::StaleCache {
        return Ok(None);
    }
    let Some(fresh) = within_budget(Fresh::new(prober, editor))? else { return Ok(None) };
    prober.admit_siblings();
    let mut refiner = Refiner::new(prober, editor, fresh, &trigger.conditions);
    refiner.take_mapping_trials(control.as_ref());
    within_budget(refiner.run(work))?;
    let test = refiner.test(work);
    if control.as_ref().is_some_and(|control| refiner.holds(control)) {
        *control = refiner.smallest_control().or(control.take());
    }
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
        let takes_many_calls = prober.hit().signature.kind.traits().compares_values;
        let is_frugal = prober.is_dear()
            || takes_many_calls
            || prober.hit().doubt.is_some()
            || contract.modal().is_some();
        let claims = Vec::from_iter((0..mapped.len()).map(|at| Claim::Has(vec![at])));
        let goals = Vec::from_iter(mapped.iter().filter_map(Goal::of));
        Self {
            evidence: Evidence::new(
                &contract,
                prober.case(),
                &prober.hit().broken,
                mapped,
                prober.soc(),
            ),
            budget: if is_frugal { FRUGAL } else { AMPLE },
            absorbed: 0,
            control: None,
            mapped: claims.clone(),
            mapped_goals: goals.clone(),
            claims,
            conditions: mapped.to_vec(),
            goals,
            score: Score::default(),
            misses: Vec::new(),
            edits_before: 0,
            challenge_edits: 0,
            setbacks: 0,
            prober,
            editor,
            fresh,
        }
    }

    fn take_mapping_trials(&mut self, control: Option<&Case>) {
        for trial in self.prober.trials() {
            let is_control =
                Some(&trial.case) == control && self.prober.breaks_no_other_rule(&trial.broken);
            let shows = if is_control { Some(false) } else { self.verdict(trial) };
            let is_refused_earlier =
                self.is_an_early_return() && shows == Some(false) && self.holds(&trial.case);
            if let Some(shows) = shows.filter(|_| !is_refused_earlier) {
                self.control = self.control.or(is_control.then_some(self.evidence.len()));
                self.evidence.add(&trial.case, &trial.broken, Some(shows));
            }
        }
        self.absorbed = self.prober.trials().len();
        for (case, broken) in self.fresh.generated().iter().rev().take(UNMADE_ROWS) {
            self.evidence.add(case, broken, None);
        }
    }

    fn run(&mut self, work: &TriageWork) -> Result<(), Stop> {
        let signature = self.prober.lab().contract().signature.clone();
        for mut case in work.related.iter().map(|hit| hit.case.clone()) {
            if signature.conform(&mut case).is_ok() {
                self.prober.ask(&case)?;
            }
        }
        self.refit()?;
        self.complete_score()?;
        while self.try_what_was_lost()? || self.challenge()? {
            self.complete_score()?;
        }
        // The last change may have been the worst, and its score is the evidence against it.
        for _ in 0..LAST_FITS {
            if self.score.is_precise() || !self.refit()? {
                break;
            }
            self.complete_score()?;
        }
        Ok(())
    }

    /// Among the goals.
    fn place_of(&self, claim: &Claim) -> Option<usize> {
        let text = claim.condition(&self.evidence).text;
        self.goals.iter().position(|goal| goal.test.text() == text)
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

    fn absorb(&mut self) {
        for trial in &self.prober.trials()[self.absorbed..] {
            if let Some(shows) = self.verdict(trial) {
                self.evidence.add(&trial.case, &trial.broken, Some(shows));
            }
        }
        self.absorbed = self.prober.trials().len();
    }

    /// Whether a check is skipped for empty tensors. The sizes that the checks before the return
    /// demand say nothing of the bug, so its region has none.
    fn is_an_early_return(&self) -> bool {
        self.prober.rule().is_some()
            && self.mapped_goals.iter().any(|it| it.pattern == Pattern::Empty)
    }

    fn fit(&mut self) -> Vec<(usize, Gap)> {
        self.absorb();
        let (control, is_noisy, setbacks) = (self.control, self.prober.may_miss(), self.setbacks);
        let only_emptiness = self.is_an_early_return().then_some(&self.mapped[..]);
        let fitter =
            Fitter { evidence: &self.evidence, control, is_noisy, setbacks, only_emptiness };
        let fitted = fitter.best(&[&self.mapped, &self.claims]);
        let conditions = self.stated(&fitted.claims);
        if conditions != self.conditions {
            tracing::trace!(region = %Trigger { conditions: conditions.clone(), partial: false }, "refit");
            self.goals = conditions.iter().filter_map(Goal::of).collect();
            (self.conditions, self.score) = (conditions, Score::default());
            self.edits_before = self.fresh.edits();
            self.misses.clear();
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
            let order = (
                place.unwrap_or(usize::MAX),
                !is_periodic,
                condition.term.clone(),
                condition.text.contains('<'),
            );
            (condition.pattern == Pattern::Path, order)
        });
        subject.into_iter().chain(all).collect()
    }

    fn smallest_control(&self) -> Option<Case> {
        let is_one = |trial: &&Trial| {
            self.verdict(trial) == Some(false)
                && control::is_telling(self.prober, &trial.case, trial.answer)
                && !self.holds_with(&trial.case, &trial.broken)
        };
        let controls = self.prober.trials().iter().filter(is_one).map(|trial| &trial.case);
        controls.min_by_key(|case| complexity(case)).cloned()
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
