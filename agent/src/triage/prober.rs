//! Asking whether a varied case shows the same bug as the one under triage.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::time::Instant;

use npufuzz_corpus::refilled;
use npufuzz_model::{Case, Hit, Kind, KnownRegion, Reliability, Severity, Soc};
use npufuzz_policy::{Region, leaves_results_sound, objected_rule};

use super::Stop;
use super::budget::Budget;
use super::repeat::is_excused;
use crate::lab::{Examination, Lab};
use crate::oracle::{Outcome, is_refused_anyway};

/// Varied cases may grow to this size, or to a few times the size of the hit's.
pub(super) const AMPLE_BYTES: u64 = 8 << 20;
const LIGHT_BYTES: u64 = 128 << 10;
const GROWTH: u64 = 6;
/// The chance of taking a flaky hit for absent.
const MISS_RISK: f64 = 0.02;
const MAX_REPEATS: u32 = 24;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Answer {
    Shows,
    /// It was accepted, and whatever an oracle objects to is harmless.
    Behaves,
    /// It was refused, and no oracle objects to that.
    Refused,
    /// It was not run, or another bug got in the way.
    Unclear,
}

pub(super) struct Trial {
    pub case: Case,
    pub broken: Vec<String>,
    pub answer: Answer,
    hit: Option<Hit>,
}

pub(super) struct Prober<'l, 'd> {
    lab: &'l mut Lab<'d>,
    /// What the case that is being varied shows.
    hit: Hit,
    /// Whether every rule has a value for the first such case.
    all_evaluated: bool,
    budget: Budget,
    repeats: u32,
    max_bytes: u64,
    /// Other findings: a case inside one would cost a fault, or lead the search over to it.
    foreign_regions: Vec<Region>,
    /// Likewise, but with the hit's own signature.
    siblings: Vec<Region>,
    admits_siblings: bool,
    /// The other lines at which the known-good call strays, once that has run.
    usual_strays: Option<Vec<Hit>>,
    trials: Vec<Trial>,
    by_case: HashMap<String, usize>,
}

/// The runs after which a hit that has not shown counts as absent.
pub(super) fn repeats(reliability: Reliability) -> u32 {
    if reliability.hits >= reliability.runs {
        return 1;
    }
    let miss = 1.0 - f64::from(reliability.hits.max(1)) / f64::from(reliability.runs + 1);
    ((MISS_RISK.ln() / miss.ln()).ceil() as u32).clamp(1, MAX_REPEATS)
}

impl<'l, 'd> Prober<'l, 'd> {
    pub fn new(
        lab: &'l mut Lab<'d>,
        hit: &Hit,
        reliability: Reliability,
        known: &[KnownRegion],
        deadline: Instant,
    ) -> Self {
        let regions = |is_sibling: bool| {
            let in_the_way = known.iter().filter(|region| {
                let (kind, is_own) = (region.signature.kind, region.signature == hit.signature);
                is_own == is_sibling
                    && (kind.ends_process() || is_own && !kind.traits().concerns_a_rule)
            });
            let regions = in_the_way.flat_map(|it| Region::parse(&it.region));
            regions.filter(|region| !region.contains(hit, lab.soc())).collect()
        };
        let (foreign_regions, siblings) = (regions(false), regions(true));
        let bytes = hit.case.bytes().unwrap_or(u64::MAX);
        let ample = AMPLE_BYTES.max(bytes.saturating_mul(GROWTH));
        // Past the lab's limit nothing is launched, which only a hit that was past it can do without.
        let limit = lab.settings().max_case_bytes;
        Self {
            max_bytes: if bytes > limit { ample } else { ample.min(limit) },
            hit: hit.clone(),
            all_evaluated: lab.judge(&hit.case).all_evaluated,
            repeats: repeats(reliability).max(hit.signature.kind.traits().clean_runs),
            usual_strays: None,
            trials: Vec::new(),
            by_case: HashMap::new(),
            budget: Budget::new(lab.now(), deadline),
            lab,
            foreign_regions,
            siblings,
            admits_siblings: false,
        }
    }

    /// Whether the hit's own case still shows it.
    pub fn start(&mut self) -> Result<bool, Stop> {
        self.adopt(&self.hit.case.clone())
    }

    /// Goes on from `case` if it shows the hit, and does no less harm.
    pub fn adopt(&mut self, case: &Case) -> Result<bool, Stop> {
        if self.ask(case)? != Some(true) {
            return Ok(false);
        }
        let shown = self.trials[self.by_case[&case.to_string()]].hit.as_ref();
        let shown = shown.filter(|hit| *case == self.hit.case || hit.severity <= self.hit.severity);
        Ok(shown.cloned().map(|hit| self.hit = hit).is_some())
    }

    /// Whether a case shows the hit. One that breaks other rules says nothing about it.
    pub fn ask(&mut self, case: &Case) -> Result<Option<bool>, Stop> {
        let answer = if self.is_comparable(case) { self.run(case)? } else { Answer::Unclear };
        Ok(self.meaning(answer))
    }

    pub fn is_comparable(&self, case: &Case) -> bool {
        self.breaks_no_other_rule(&self.broken(case))
    }

    /// It must still break the rule whose check is at fault.
    pub fn breaks_no_other_rule(&self, broken: &[String]) -> bool {
        broken.iter().all(|rule| self.hit.broken.contains(rule))
            && self.rule().is_none_or(|rule| broken.iter().any(|id| id == rule))
    }

    pub fn may_run(&self, case: &Case) -> bool {
        let judgement = self.lab.contract().judge(case, self.soc());
        let broken = judgement.broken_ids();
        case.bytes().is_some_and(|bytes| bytes <= self.max_bytes)
            && (!judgement.is_undefined() || broken == self.hit.broken)
            && !self.foreign_regions.iter().any(|region| region.holds(case, &broken, self.soc()))
            && (self.admits_siblings || !self.is_in_a_sibling(case))
    }

    /// Lets cases run in the regions of the hit's signature, which may be parts of its own.
    pub fn admit_siblings(&mut self) {
        self.admits_siblings = true;
    }

    pub fn is_in_a_sibling(&self, case: &Case) -> bool {
        let broken = LazyCell::new(|| self.broken(case));
        self.siblings.iter().any(|region| region.holds(case, &broken, self.soc()))
    }

    /// The size up to which many cases can be tried.
    pub fn light_bytes(&self) -> u64 {
        let own = self.hit.case.bytes().unwrap_or(u64::MAX);
        LIGHT_BYTES.max(own.saturating_mul(GROWTH)).min(self.max_bytes)
    }

    pub fn is_light(&self, case: &Case) -> bool {
        case.bytes().is_some_and(|bytes| bytes <= self.light_bytes())
    }

    pub fn trial_of(&self, case: &Case) -> Option<&Trial> {
        Some(&self.trials[*self.by_case.get(&case.to_string())?])
    }

    pub fn has_run(&self, case: &Case) -> bool {
        self.trial_of(case).is_some()
    }

    /// Whether a call may have the bug and not show it, as with a race or a tolerance.
    pub fn may_miss(&self) -> bool {
        self.repeats > 1
    }

    /// A refusal keeps a call from the kernel, and so tells nothing about what the kernel does.
    pub fn meaning(&self, answer: Answer) -> Option<bool> {
        let kind = self.hit.signature.kind;
        let on_the_host =
            kind.traits().concerns_a_rule || kind == Kind::HostCrash || self.lab.host_only();
        match answer {
            Answer::Shows => Some(true),
            Answer::Behaves => Some(false),
            Answer::Refused => on_the_host.then_some(false),
            Answer::Unclear => None,
        }
    }

    pub fn run(&mut self, case: &Case) -> Result<Answer, Stop> {
        let key = case.to_string();
        if let Some(&known) = self.by_case.get(&key) {
            return Ok(self.trials[known].answer);
        }
        self.check_budget()?;
        if !self.may_run(case) {
            return Ok(Answer::Unclear);
        }
        self.learn_usual_strays()?;
        let (mut answer, mut hit) = (Answer::Unclear, None);
        for round in 0..self.repeats {
            // Whether a wrong value passes the tolerance depends on the contents.
            let filling = if self.hit.signature.kind.traits().compares_values { round } else { 0 };
            let mut examination = self.lab.probe(&refilled(case, filling), &self.hit)?;
            self.budget.charge(Outcome::of(&examination.observation).ends_process());
            (answer, hit) = self.read(&mut examination);
            // A second bug that refuses the call says nothing of this rule's check.
            if answer == Answer::Refused
                && self.rule().is_some()
                && is_refused_anyway(self.lab, case, &examination.observation)?
            {
                answer = Answer::Unclear;
            }
            if answer != Answer::Behaves {
                break;
            }
        }
        tracing::trace!(?answer, case = key, "triage");
        self.by_case.insert(key, self.trials.len());
        self.trials.push(Trial { case: case.clone(), broken: self.broken(case), answer, hit });
        Ok(answer)
    }

    fn learn_usual_strays(&mut self) -> Result<(), Stop> {
        if self.hit.signature.kind == Kind::Sanitizer
            && self.usual_strays.is_none()
            && let Some(example) = self.lab.contract().example().cloned()
        {
            let mut hits = self.lab.probe(&example, &self.hit)?.hits;
            hits.retain(|hit| hit.severity != Severity::Low && hit.signature != self.hit.signature);
            self.usual_strays = Some(hits);
        }
        Ok(())
    }

    fn read(&self, examination: &mut Examination) -> (Answer, Option<Hit>) {
        let outcome = Outcome::of(&examination.observation);
        let (objections, judgement) = (&mut examination.hits, &examination.judgement);
        if let Some(same) = objections.iter().position(|hit| self.is_same(hit)) {
            let hit = Hit { history: Vec::new(), ..objections.swap_remove(same) };
            return (Answer::Shows, Some(hit));
        }
        let is_harmless = |hit: &Hit| leaves_results_sound(hit) && !self.may_be_it(hit);
        // Another code for a refusal does not undo that the check is there.
        let is_beside = |hit: &Hit| hit.signature.kind == Kind::WrongCode;
        let answer = match outcome {
            _ if !objections.iter().all(|hit| is_harmless(hit) || is_beside(hit)) => {
                Answer::Unclear
            }
            Outcome::Accepted => Answer::Behaves,
            // It may break a rule that has no value, and be refused for that.
            Outcome::Refused(_) if !judgement.all_evaluated && self.all_evaluated => {
                Answer::Unclear
            }
            Outcome::Refused(_) => Answer::Refused,
            _ => Answer::Unclear,
        };
        (answer, None)
    }

    /// Where a write into the padding, or a gap in that output, is the bug itself, a doubted one is no
    /// sign of its absence. Nor is a far access from another line, unless the known-good call makes it.
    fn may_be_it(&self, doubted: &Hit) -> bool {
        let output = |hit: &Hit| hit.mismatch.as_ref().map(|mismatch| mismatch.slot.param);
        doubted.signature.kind == self.hit.signature.kind
            && match doubted.signature.kind {
                Kind::Sanitizer => {
                    let mut usual = self.usual_strays.iter().flatten();
                    doubted.severity != Severity::Low
                        && !usual.any(|usual| usual.signature == doubted.signature)
                }
                Kind::OutOfBoundsWrite => self.hit.severity == Severity::Medium,
                _ => self.hit.doubt.is_none() && output(doubted) == output(&self.hit),
            }
    }

    fn is_same(&self, hit: &Hit) -> bool {
        let same_cause = hit.signature.cause == self.hit.signature.cause;
        hit.is_like(&self.hit)
            && hit.lacks_kernel() == self.hit.lacks_kernel()
            && (same_cause || self.rule().is_none_or(|rule| hit.broken.iter().any(|id| id == rule)))
            && !is_excused(hit, &self.hit)
    }

    /// The rule whose check is at fault, if that is what the hit is about.
    pub fn rule(&self) -> Option<&str> {
        objected_rule(&self.hit)
    }

    pub fn broken(&self, case: &Case) -> Vec<String> {
        self.lab.contract().judge(case, self.soc()).broken_ids()
    }

    pub fn is_dear(&self) -> bool {
        self.hit.signature.kind.ends_process()
    }

    pub fn check_budget(&self) -> Result<(), Stop> {
        if self.budget.is_spent(self.lab.now()) { Err(Stop::OverBudget) } else { Ok(()) }
    }

    pub fn extend_budget(&mut self) {
        self.budget.extend(self.lab.now());
    }

    pub fn hit(&self) -> &Hit {
        &self.hit
    }

    pub fn case(&self) -> &Case {
        &self.hit.case
    }

    pub fn into_hit(self) -> Hit {
        self.hit
    }

    pub fn trials(&self) -> &[Trial] {
        &self.trials
    }

    pub fn soc(&self) -> Soc {
        self.lab.soc()
    }

    pub fn lab(&mut self) -> &mut Lab<'d> {
        self.lab
    }
}
