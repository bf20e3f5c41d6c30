//! Going round the calls that end the process, until triage has mapped them.
//!
//! Mapping such a bug takes dozens of processes and may come minutes later. Meanwhile a common one
//! would end every job after a few cases, and keep the operator's other bugs from being found.

use std::collections::{BTreeSet, VecDeque};

use npufuzz_contract::Judgement;
use npufuzz_model::{Case, Hit, Soc};
use npufuzz_policy::Region;

use super::source::Candidate;
use super::tally::may_be_parent;
use super::{Job, Progress, Regions};
use crate::lab::Lab;
use crate::oracle::Outcome;
use crate::triage::{LEAST_SHOWN, Made, guess_region};

const MAX_CAUSES: usize = 8;
const MAX_LOST: usize = 16;
const MAX_SURVIVORS: usize = 96;
/// A guess may be too wide, so a case inside runs after so many, and then after twice as many.
const FIRST_GAP: u32 = 2;
const LONGEST_GAP: u32 = 256;

#[derive(Default)]
pub(super) struct Detours {
    /// The one that struck last comes last.
    causes: Vec<Cause>,
    /// Calls that their process outlived, kept only while there is a cause.
    survivors: VecDeque<Made>,
}

struct Cause {
    /// With the cause of its hit, which a call that was cut off lacks.
    symptom: (Outcome, Option<String>),
    lost: VecDeque<Made>,
    /// The rules that those have broken.
    broken: BTreeSet<String>,
    /// The survivors inside a guess, which the many outside must not crowd out.
    refuting: VecDeque<Made>,
    guess: Option<Region>,
    /// Whether a call has gone against the guess, or there is none yet.
    needs_guess: bool,
    gap: u32,
    avoided: u32,
}

impl Job<'_, '_> {
    pub(super) fn note_for_detours(
        &mut self,
        candidate: &Candidate,
        outcome: Outcome,
        hits: &[Hit],
        is_sample: bool,
    ) {
        let Progress { detours, hangs, .. } = &mut self.progress;
        let (case, judgement, soc) = (candidate.case(), candidate.judgement(), self.lab.soc());
        match outcome {
            _ if is_sample || candidate.descriptors_only() => {}
            Outcome::Void => {}
            Outcome::Hang if hits.is_empty() && !hangs.is_unsettled(&self.regions) => {
                // It was merely slow, and the lanes' shares of time thin such calls out.
                detours.note_survivor(case, judgement, soc);
            }
            _ if outcome.ends_process() => {
                detours.note_loss((case.clone(), judgement.broken_ids()), outcome, hits, soc)
            }
            _ => detours.note_survivor(case, judgement, soc),
        }
    }
}

impl Detours {
    /// For a call outside all known regions.
    fn note_loss(&mut self, made: Made, outcome: Outcome, hits: &[Hit], soc: Soc) {
        let hit = hits.first().filter(|_| outcome != Outcome::Hang);
        let symptom = (outcome, hit.map(|hit| hit.signature.cause.clone()));
        let mut cause = match self.causes.iter().position(|cause| cause.symptom == symptom) {
            Some(known) => self.causes.remove(known),
            None => Cause::new(symptom),
        };
        cause.broken.extend(made.1.iter().cloned());
        cause.needs_guess |= !cause.guesses(&made.0, &made.1, soc);
        keep(&mut cause.lost, made, MAX_LOST);
        self.causes.push(cause);
        self.causes.drain(..self.causes.len().saturating_sub(MAX_CAUSES));
    }

    fn note_survivor(&mut self, case: &Case, judgement: &Judgement, soc: Soc) {
        if self.causes.is_empty() {
            return;
        }
        let made = (case.clone(), judgement.broken_ids());
        match self.causes.iter_mut().find(|cause| cause.guesses(case, &made.1, soc)) {
            Some(cause) => {
                (cause.needs_guess, cause.gap) = (true, FIRST_GAP);
                keep(&mut cause.refuting, made, MAX_LOST);
            }
            None if may_be_parent(case) => keep(&mut self.survivors, made, MAX_SURVIVORS),
            None => {}
        }
    }

    /// Forgets what triage has mapped since, and makes one new guess at most, since that is slow.
    pub fn plan(&mut self, lab: &Lab<'_>, regions: &Regions<'_>) {
        for cause in &mut self.causes {
            let count = cause.lost.len();
            cause.lost.retain(|(case, _)| !regions.ends_process(lab, case, &lab.judge(case)));
            if cause.lost.len() < count {
                (cause.guess, cause.needs_guess, cause.gap) = (None, true, FIRST_GAP);
            }
        }
        self.causes.retain(|cause| !cause.lost.is_empty());
        let is_due = |cause: &&mut Cause| cause.needs_guess && cause.lost.len() >= LEAST_SHOWN;
        let Some(cause) = self.causes.iter_mut().rfind(is_due) else { return };
        let behaved = self.survivors.iter().chain(&cause.refuting);
        let behaved = behaved.filter(|(_, broken)| cause.bears_on(broken));
        let guess = guess_region(lab.contract(), lab.soc(), &cause.lost, behaved);
        (cause.guess, cause.needs_guess) = (guess, false);
    }

    /// Whether the case would probably end the process as others have, and is not to run.
    pub fn avoids(&mut self, case: &Case, judgement: &Judgement, soc: Soc) -> bool {
        let holds = |cause: &&mut Cause| cause.guesses(case, &judgement.broken_ids(), soc);
        let Some(cause) = self.causes.iter_mut().find(holds) else { return false };
        cause.avoided += 1;
        if cause.avoided > cause.gap {
            (cause.avoided, cause.gap) = (0, (cause.gap * 2).min(LONGEST_GAP));
        }
        cause.avoided > 0
    }
}

impl Cause {
    fn new(symptom: (Outcome, Option<String>)) -> Self {
        let (lost, broken, refuting) = Default::default();
        Self {
            symptom,
            lost,
            broken,
            refuting,
            guess: None,
            needs_guess: true,
            gap: FIRST_GAP,
            avoided: 0,
        }
    }

    fn guesses(&self, case: &Case, broken: &[String], soc: Soc) -> bool {
        self.bears_on(broken) && self.guess.as_ref().is_some_and(|it| it.holds(case, broken, soc))
    }

    /// A call that breaks a further rule may be refused before it gets to the bug.
    fn bears_on(&self, broken: &[String]) -> bool {
        broken.iter().all(|rule| self.broken.contains(rule))
    }
}

/// The latest comes first.
fn keep(calls: &mut VecDeque<Made>, made: Made, most: usize) {
    calls.push_front(made);
    calls.truncate(most);
}
