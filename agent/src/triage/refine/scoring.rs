//! Running fresh cases on both sides of the region, and counting those that agree.

use npufuzz_model::TriageWork;
use npufuzz_policy::RegionTest;

use super::Refiner;
use super::overlap::{self, Sample};
use crate::triage::Stop;
use crate::triage::prober::Answer;

/// Tries in a row that give no verdict, after which a side is taken to have no more calls.
const PATIENCE: u32 = 18;
/// Bounds the search for the cases of one score.
const MAX_EDITS: u32 = 2000;
/// These are stored with the finding.
const MAX_MISSES: usize = 8;
const MAX_MISS_LETTERS: usize = 2048;

/// On each side of the region, the tries in a row that gave no verdict.
#[derive(Clone, Copy, Default)]
struct Fruitless {
    inside: u32,
    outside: u32,
}

impl Refiner<'_, '_, '_> {
    pub(super) fn complete_score(&mut self) -> Result<(), Stop> {
        let mut fruitless = Fruitless::default();
        while let Some(inside) = self.next_side(fruitless) {
            self.prober.check_budget()?;
            let tries = if inside { &mut fruitless.inside } else { &mut fruitless.outside };
            let case = self.fresh.draw(self.prober, &self.goals, inside);
            let case = case.filter(|case| !self.prober.has_run(case));
            let shows = case.as_ref().map(|case| self.ask(case)).transpose()?.flatten();
            let (Some(case), Some(shows)) = (case, shows) else {
                *tries += 1;
                continue;
            };
            let is_missed = shows && !inside;
            // Another finding answers for its own calls.
            if is_missed && self.prober.is_in_a_sibling(&case) {
                *tries += PATIENCE / 6;
            } else {
                *tries = 0;
                self.score.count(inside, shows);
                self.misses.extend(is_missed.then(|| case.clone()));
            }
            if shows != inside && self.follow_up(case, shows)? {
                fruitless = Fruitless::default();
            }
        }
        Ok(())
    }

    /// Whether the next case should lie inside: the side that is further from its quota. Where a
    /// hit ends the process, those outside go first. They share a process, and a refit for one of
    /// them would throw away what the others have cost.
    fn next_side(&self, fruitless: Fruitless) -> Option<bool> {
        let sides = [
            (true, self.score.inside, self.budget.inside, fruitless.inside),
            (false, self.score.outside, self.budget.outside, fruitless.outside),
        ];
        let has_time = self.fresh.edits() - self.edits_before < MAX_EDITS;
        let open = sides.into_iter().filter(|&(_, done, quota, fruitless)| {
            has_time && done < quota && fruitless < PATIENCE
        });
        // The search for cases outside must leave edits for those inside.
        let saves_processes =
            self.prober.is_dear() && self.fresh.edits() - self.edits_before < MAX_EDITS / 2;
        let turn = |&(inside, done, quota, fruitless): &(bool, u32, u32, u32)| {
            (inside && saves_processes, (done + fruitless) * 100 / quota)
        };
        open.min_by_key(turn).map(|(inside, ..)| inside)
    }

    pub(super) fn test(&self, work: &TriageWork) -> RegionTest {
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
