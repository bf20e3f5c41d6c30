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

impl Refiner<'_, '_, '_> {
    pub(super) fn complete_score(&mut self) -> Result<(), Stop> {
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
