//! Testing a region on fresh cases, and fitting it anew to those that disagree.
//!
//! Mapping varies one factor of one small case, so it finds exact bounds, but not whether they are
//! in elements or bytes, nor what other calls need. That takes calls which differ in many ways.

mod challenge;
mod claim;
mod evidence;
mod fit;
mod fresh;
mod overlap;
mod quantities;
mod split;
mod steer;
mod traits;

use std::cell::RefCell;
use std::collections::HashMap;

use npufuzz_contract::{Expr, Scope};
use npufuzz_corpus::{Editor, FactorKind, complexity};
use npufuzz_model::{Case, Condition, Kind, Pattern, Score, TriageWork, Trigger};
use npufuzz_policy::RegionTest;

use super::prober::{Answer, Prober, Trial};
use super::{Stop, conditions, control, in_time};
use crate::lab::DeviceError;
use challenge::Challenge;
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
    /// Hits outside that are followed up, and calls inside that behave. Later ones only lower the score.
    refits: [u32; 2],
    /// Calls at bounds that were guessed.
    bound_probes: u32,
    /// Calls that are chosen to prove it wrong.
    challenges: u32,
}

const AMPLE: Budget =
    Budget { inside: 30, outside: 30, refits: [10, 14], bound_probes: 60, challenges: 30 };
/// For a hit that costs a process each time, or that has an excuse.
const FRUGAL: Budget =
    Budget { inside: 12, outside: 24, refits: [6, 10], bound_probes: 24, challenges: 14 };
/// Tries in a row that give no verdict, after which a side is taken to have no more calls.
const PATIENCE: u32 = 18;
/// Bounds the search for the cases of one score.
const MAX_EDITS: u32 = 2000;
/// Likewise for all challenges.
const MAX_CHALLENGE_EDITS: u32 = 1200;
/// A challenge that succeeds is made so often, since one call may not earn a condition.
const CHALLENGE_REPEATS: u32 = 4;
/// Generated calls that the evidence has without their being made.
const UNMADE_ROWS: usize = 120;
const LAST_FITS: usize = 2;
const MAX_CONTRASTS: usize = 10;
/// These are stored with the finding.
const MAX_MISSES: usize = 8;
const MAX_MISS_LETTERS: usize = 2048;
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
    let Some(fresh) = in_time(Fresh::new(prober, editor))? else { return Ok(None) };
    prober.admit_siblings();
    let mut refiner = Refiner::new(prober, editor, fresh, &trigger.conditions);
    refiner.take_mapping_trials(control.as_ref());
    in_time(refiner.run(work))?;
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
        while self.challenge()? {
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

    fn complete_score(&mut self) -> Result<(), Stop> {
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
            self.misses.extend(
                (shows && !inside && !self.prober.is_in_a_sibling(&case)).then(|| case.clone()),
            );
            if shows != inside && self.follow_up(case, shows)? {
                fruitless = [0; 2];
            }
        }
        Ok(())
    }

    /// Of a case that disagrees with the region. Says whether that has changed.
    fn follow_up(&mut self, case: Case, shows: bool) -> Result<bool, Stop> {
        let left = &mut self.budget.refits[usize::from(!shows)];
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

    /// Until one changes the region, and says whether one did.
    fn challenge(&mut self) -> Result<bool, Stop> {
        self.absorb();
        for challenge in challenge::against(&self.evidence, &self.claims) {
            let is_spent =
                self.budget.challenges == 0 || self.challenge_edits > MAX_CHALLENGE_EDITS;
            if is_spent || self.budget.refits[1] == 0 {
                break;
            }
            self.prober.check_time()?;
            let mut disagreeing = None;
            for _ in 0..CHALLENGE_REPEATS {
                let Some(case) = self.case_for(&challenge) else { break };
                self.budget.challenges = self.budget.challenges.saturating_sub(1);
                match self.ask(&case)? {
                    Some(shows) if shows == challenge.doubted.is_some() => {
                        disagreeing = Some((case, shows))
                    }
                    _ => break,
                }
            }
            if let Some((case, shows)) = disagreeing
                && self.follow_up(case, shows)?
            {
                return Ok(true);
            }
            self.absorb();
        }
        Ok(false)
    }

    fn case_for(&mut self, challenge: &Challenge) -> Option<Case> {
        challenge.is_open(&self.evidence, &self.claims).then_some(())?;
        let rival = Goal::of(&challenge.rival.condition(&self.evidence))?;
        let failing =
            challenge.doubted.as_ref().map_or(Some(self.goals.len()), |it| self.place_of(it))?;
        let starts = Vec::from_iter(challenge.starts.iter().map(|row| &self.evidence.cases[*row]));
        let (goals, before) = ([&self.goals[..], &[rival]].concat(), self.fresh.edits());
        let case = self.fresh.aim(self.prober, &starts, &goals, failing);
        self.challenge_edits += self.fresh.edits() - before;
        case
    }

    /// Among the goals.
    fn place_of(&self, claim: &Claim) -> Option<usize> {
        let text = claim.condition(&self.evidence).text;
        self.goals.iter().position(|goal| goal.test.text() == text)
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

    /// Where a rule has no value, a refusal may be for that one, and teaches nothing.
    fn absorb(&mut self) {
        let contract = self.prober.lab().contract().clone();
        for trial in &self.prober.trials()[self.absorbed..] {
            let is_obscure = trial.answer == Answer::Refused
                && !contract.judge(&trial.case, self.prober.soc()).all_evaluated;
            if let Some(shows) = self.verdict(trial).filter(|_| !is_obscure) {
                self.evidence.add(&trial.case, &trial.broken, Some(shows));
            }
        }
        self.absorbed = self.prober.trials().len();
    }

    fn fit(&mut self) -> Vec<(usize, Gap)> {
        self.absorb();
        let (control, is_noisy, setbacks) = (self.control, self.prober.may_miss(), self.setbacks);
        let fitter = Fitter { evidence: &self.evidence, control, is_noisy, setbacks };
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

    /// A call that has not been made, next to a bound that was guessed.
    fn probe_in(&mut self, gaps: &[(usize, Gap)]) -> Option<Case> {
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

    fn test(&self, work: &TriageWork) -> RegionTest {
        let hits = self.prober.trials().iter().filter(|trial| trial.answer == Answer::Shows);
        let hits = hits.map(|trial| (&trial.case, &trial.broken));
        let calls = hits.chain(self.fresh.generated().iter().map(|(case, broken)| (case, broken)));
        let sample = |(case, broken): (_, &'_ Vec<String>)| self.holds_with(case, broken);
        let samples =
            calls.map(|call| Sample { case: call.0, broken: call.1, is_inside: sample(call) });
        let mut test = RegionTest::default();
        test.score = self.score;
        let misses = self.misses.iter().filter(|case| case.to_string().len() <= MAX_MISS_LETTERS);
        test.misses =
            misses.take(MAX_MISSES).map(|it| (it.clone(), self.prober.broken(it))).collect();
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
