//! How many cases the search needs to hit each planted bug, beside a uniform baseline.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use npufuzz_agent::fuzz;
use npufuzz_agent::lab::{DeviceError, Lab, LabSettings, Notebook};
use npufuzz_agent::pytorch::PyTorch;
use npufuzz_corpus::{Corpus, CorpusError};
use npufuzz_model::{FuzzWork, Hit, Hits, Kind, Strategy};
use npufuzz_policy::{Control, excuses_of};
use npufuzz_sandbox::{Sandbox, Target};
pub use npufuzz_sim::{BUGS, OPERATORS, PlantedBug};
use serde::Serialize;

/// Small, since a run stops only between jobs.
const JOB_CASES: u64 = 200;
const JOB_TIME: Duration = Duration::from_secs(60);
const MAX_PARENTS: usize = 32;
/// The speed-up is stated over the bugs for which the baseline needs more cases than this.
const HARD_CASES: u64 = 1000;

pub struct Bench<'a> {
    /// A simulated installation.
    pub target: &'a Target,
    pub corpus: &'a Corpus,
    /// For each bug and seed.
    pub cases: u64,
    pub seeds: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum BenchError {
    #[error(transparent)]
    Corpus(#[from] CorpusError),
    #[error(transparent)]
    Device(#[from] DeviceError),
}

/// One strategy against one bug.
#[derive(Debug, Clone, Serialize)]
pub struct Runs {
    /// By seed, the cases up to the first hit; a miss is `null`.
    pub first_hits: Vec<Option<u64>>,
    /// A miss counts as the whole budget.
    pub median: u64,
    /// Of the first hits.
    pub kinds: Vec<Kind>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Row {
    pub bug: &'static str,
    pub operator: &'static str,
    pub kind: &'static str,
    pub search: Runs,
    pub baseline: Option<Runs>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Summary {
    pub bugs: usize,
    /// In the median run.
    pub found: usize,
    pub found_by_baseline: Option<usize>,
    /// Bugs for which the baseline needs over 1,000 cases.
    pub hard_bugs: usize,
    /// For those, the geometric mean of the baseline's cases over the search's.
    pub speed_up: Option<f64>,
}

impl Bench<'_> {
    /// From scratch, with this bug alone switched on.
    pub fn measure(&self, bug: &PlantedBug, strategy: Strategy) -> Result<Runs, BenchError> {
        let (mut first_hits, mut kinds) = (Vec::new(), Vec::new());
        for seed in 0..self.seeds {
            let work = FuzzWork { seed, strategy, ..FuzzWork::default() };
            let mut first: Option<(u64, Kind)> = None;
            self.fuzz(bug.operator, [bug.name, bug.soc], work, |cases_before, hits| {
                let counted = hits.iter().filter(|hits| could_be_confirmed(&hits.samples[0]));
                first = counted
                    .map(|hits| (cases_before + hits.first_case, hits.samples[0].signature.kind))
                    .min();
                first.is_none()
            })?;
            first_hits.push(first.map(|(cases, _)| cases));
            kinds.extend(first.map(|(_, kind)| kind));
        }
        kinds.sort();
        kinds.dedup();
        let mut all: Vec<_> = first_hits.iter().map(|cases| cases.unwrap_or(self.cases)).collect();
        all.sort_unstable();
        Ok(Runs { median: all.get(all.len() / 2).copied().unwrap_or(0), first_hits, kinds })
    }

    /// With every bug off: a sample and the count of each signature that was hit all the same.
    pub fn false_alarms(&self, operator: &str, soc: &str) -> Result<Vec<(Hit, u64)>, BenchError> {
        let mut all = BTreeMap::new();
        for seed in 0..self.seeds {
            self.fuzz(
                operator,
                ["none", soc],
                FuzzWork { seed, ..FuzzWork::default() },
                |_, hits| {
                    for Hits { count, mut samples, .. } in hits {
                        let hit = samples.swap_remove(0);
                        let key = (hit.signature.clone(), could_be_confirmed(&hit));
                        all.entry(key).or_insert((hit, 0)).1 += count;
                    }
                    true
                },
            )?;
        }
        Ok(all.into_values().collect())
    }

    /// Runs jobs as a coordinator would lease them, until the budget is spent or `go_on` says no.
    fn fuzz(
        &self,
        operator: &str,
        [bugs, soc]: [&str; 2],
        mut work: FuzzWork,
        mut go_on: impl FnMut(u64, Vec<Hits>) -> bool,
    ) -> Result<(), BenchError> {
        let target = self.target.clone();
        let target = target.with_env("NPUFUZZ_SIM_BUGS", bugs).with_env("NPUFUZZ_SIM_SOC", soc);
        let mut sandbox = Sandbox::start(&target, 0).map_err(DeviceError::from)?;
        let (settings, mut notebook) = (LabSettings::from(&target), Notebook::default());
        let mut lab =
            Lab::new(&mut sandbox, self.corpus.contract(operator)?, &settings, &mut notebook);
        let mut done = 0;
        work.from_scratch = true;
        while done < self.cases {
            work.cases = JOB_CASES.min(self.cases - done);
            let result = fuzz::run(&mut lab, &work, Instant::now() + JOB_TIME)?;
            if !go_on(done, result.hits) || result.counts.cases == 0 {
                break;
            }
            done += result.counts.cases;
            work.first_index += result.indices;
            if work.strategy == Strategy::Search {
                work.parents.extend(result.behaviours.into_iter().map(|(_, case)| case));
                work.parents.drain(..work.parents.len().saturating_sub(MAX_PARENTS));
            }
        }
        Ok(())
    }
}

/// Whether any of the oracles that are on here could see the bug.
pub fn is_visible(bug: &PlantedBug) -> bool {
    !bug.needs_reference() || PyTorch::shared().version().is_ok()
}

/// An excuse on the padding that stands has already outlasted its controls.
pub fn could_be_confirmed(hit: &Hit) -> bool {
    excuses_of(hit).iter().all(|excuse| excuse.control.is_some_and(|it| it != Control::CleanLength))
}

impl Runs {
    pub fn found(&self) -> usize {
        self.first_hits.iter().flatten().count()
    }

    fn is_found_in_median_run(&self) -> bool {
        self.found() * 2 > self.first_hits.len()
    }
}

impl Summary {
    pub fn of(rows: &[Row]) -> Self {
        let ratios: Vec<f64> = rows
            .iter()
            .filter_map(|row| Some((row.baseline.as_ref()?.median, row.search.median.max(1))))
            .filter(|(baseline, _)| *baseline > HARD_CASES)
            .map(|(baseline, search)| (baseline as f64 / search as f64).ln())
            .collect();
        let by_baseline = rows.iter().map(|row| row.baseline.as_ref());
        Self {
            bugs: rows.len(),
            found: rows.iter().filter(|row| row.search.is_found_in_median_run()).count(),
            found_by_baseline: by_baseline
                .map(|runs| Some(usize::from(runs?.is_found_in_median_run())))
                .sum(),
            hard_bugs: ratios.len(),
            speed_up: (!ratios.is_empty())
                .then(|| (ratios.iter().sum::<f64>() / ratios.len() as f64).exp()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_speed_up_is_a_geometric_mean_over_the_hard_bugs() {
        let runs = |median| {
            let first_hits = vec![Some(median).filter(|&cases| cases < 20_000)];
            Runs { first_hits, median, kinds: Vec::new() }
        };
        let rows = [(10, 1000), (1000, 2000), (400, 20_000)].map(|(search, baseline)| Row {
            bug: "",
            operator: "",
            kind: "",
            search: runs(search),
            baseline: Some(runs(baseline)),
        });
        let summary = Summary::of(&rows);
        assert_eq!((summary.found, summary.found_by_baseline, summary.hard_bugs), (3, Some(2), 2));
        assert!((summary.speed_up.unwrap() - 10.0).abs() < 1e-9);
    }
}
