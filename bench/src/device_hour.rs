//! What a device-hour yields: confirmed bugs, on a runtime that is as slow to start as a real one.

use std::collections::BTreeSet;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use npufuzz_agent::lab::{Lab, LabSettings, Notebook};
use npufuzz_corpus::Corpus;
use npufuzz_model::{Assessed, Hit, RegionState, Status};
use npufuzz_sandbox::{Sandbox, Target};
use npufuzz_sim::{BUGS, PlantedBug};
use serde::{Deserialize, Serialize};

/// The share of a run that is left for triage alone.
const TRIAGE_SHARE: f64 = 0.1;
/// A race does not show in every run.
const RUNS: usize = 8;

#[non_exhaustive]
pub struct Bench<'a> {
    /// A simulated installation; its executable is `npufuzz`.
    target: &'a Target,
    corpus: &'a Corpus,
    pub time: Duration,
    pub seed: u64,
    /// Of a process, and of each operator in it.
    pub start_time: Duration,
    pub load_time: Duration,
}

/// Of one campaign from scratch, with every bug on.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Yield {
    /// From the start of the program to its end.
    pub seconds: f64,
    pub cases: u64,
    /// The planted bugs that have a confirmed finding, and those whose finding has a whole region.
    pub confirmed: BTreeSet<&'static str>,
    pub mapped: BTreeSet<&'static str>,
    /// The confirmed findings that no bug shows by itself, by their operators and kinds.
    pub unexplained: Vec<String>,
}

#[derive(Deserialize)]
struct Summary {
    cases: u64,
    findings: Vec<Assessed>,
}

impl<'a> Bench<'a> {
    pub fn new(target: &'a Target, corpus: &'a Corpus) -> Self {
        let (start_time, load_time) = (Duration::from_secs(5), Duration::from_millis(1500));
        Self { target, corpus, time: Duration::from_secs(600), seed: 0, start_time, load_time }
    }

    /// With the delays and without. Both run at once, so that they meet the same host.
    pub fn measure(&self) -> Result<[Yield; 2]> {
        let run = |start_time, load_time| {
            let (started, campaign) = (Instant::now(), self.start(start_time, load_time)?);
            let output = campaign.wait_with_output()?;
            ensure!(output.status.success(), "a campaign failed ({})", output.status);
            Ok((serde_json::from_slice::<Summary>(&output.stdout)?, started.elapsed()))
        };
        let (slow, fast) = std::thread::scope(|scope| {
            let slow = scope.spawn(|| run(self.start_time, self.load_time));
            let fast = run(Duration::ZERO, Duration::ZERO);
            (slow.join().ok().context("a campaign's thread panicked"), fast)
        });
        Ok([self.count(slow??)?, self.count(fast?)?])
    }

    fn start(&self, start_time: Duration, load_time: Duration) -> Result<Child> {
        let triage_time = self.time.mul_f64(TRIAGE_SHARE);
        let milliseconds = |time: Duration| time.as_millis().to_string();
        let mut command = Command::new(&self.target.executable);
        command.args([
            "run",
            "--sim",
            "--from-scratch",
            "--json",
            "--seed",
            &self.seed.to_string(),
        ]);
        command.args(["--duration", &(milliseconds(self.time - triage_time) + "ms")]);
        command.args(["--triage-time", &(milliseconds(triage_time) + "ms")]);
        command.env("NPUFUZZ_SIM_BUGS", "all").env("NPUFUZZ_SIM_DEVICES", "1");
        command.env("NPUFUZZ_SIM_START_MS", milliseconds(start_time));
        command.env("NPUFUZZ_SIM_LOAD_MS", milliseconds(load_time));
        Ok(command.stdout(Stdio::piped()).spawn()?)
    }

    fn count(&self, (summary, time): (Summary, Duration)) -> Result<Yield> {
        let (mut confirmed, mut mapped, mut unexplained) =
            (BTreeSet::new(), BTreeSet::new(), vec![]);
        for finding in summary.findings.iter().filter(|it| it.status == Status::Confirmed) {
            let bug = finding.hit.as_ref().map(|hit| self.bug_behind(hit)).transpose()?.flatten();
            let Some(bug) = bug else {
                unexplained.push(format!("{} {}", finding.operator, finding.kind));
                continue;
            };
            confirmed.insert(bug.name);
            if finding.assessment.region_state.is_some_and(|it| it != RegionState::Partial) {
                mapped.insert(bug.name);
            }
        }
        Ok(Yield {
            seconds: time.as_secs_f64(),
            cases: summary.cases,
            confirmed,
            mapped,
            unexplained,
        })
    }

    /// The bug that shows the hit when it alone is on.
    fn bug_behind(&self, hit: &Hit) -> Result<Option<&'static PlantedBug>> {
        let mut hit = hit.clone();
        let contract = self.corpus.conform(&mut hit.case)?;
        let mut bugs = Vec::from_iter(BUGS.iter().filter(|it| it.operator == contract.operator()));
        bugs.sort_by_key(|bug| bug.kind != hit.signature.kind.name());
        for bug in bugs {
            let target = self.target.clone().with_env("NPUFUZZ_SIM_BUGS", bug.name);
            let (mut sandbox, mut notebook) = (Sandbox::start(&target, 0)?, Notebook::default());
            let settings = LabSettings::from(&target);
            let mut lab = Lab::new(&mut sandbox, contract.clone(), &settings, &mut notebook);
            for _ in 0..RUNS {
                if lab.shows(&hit.case, &hit)?.is_some() {
                    return Ok(Some(bug));
                }
            }
        }
        Ok(None)
    }
}

impl Yield {
    pub fn confirmed_per_hour(&self) -> f64 {
        self.confirmed.len() as f64 * 3600.0 / self.seconds
    }
}

#[cfg(test)]
mod tests {
    use npufuzz_agent::lab::Thoroughness;
    use npufuzz_model::Case;

    use super::*;

    npufuzz_sandbox::serve_from_test_binary!();

    #[test]
    fn a_hit_counts_for_the_bug_that_shows_it_and_for_no_other() {
        let (home, corpus) = (tempfile::tempdir().unwrap(), Corpus::load(&[]).unwrap());
        npufuzz_sim::install(home.path()).unwrap();
        let target = Target::new(std::env::current_exe().unwrap(), home.path());
        let bench = Bench::new(&target, &corpus);
        let faults = BUGS.iter().filter(|bug| bug.operator == "aclnnGather");
        let faults = Vec::from_iter(faults.filter(|bug| bug.kind == "device-fault"));
        assert_eq!(faults.len(), 2);
        for bug in faults {
            let mut case = Case::from_json(bug.trigger()).unwrap();
            let contract = corpus.conform(&mut case).unwrap();
            let (mut sandbox, mut notebook) =
                (Sandbox::start(&target, 0).unwrap(), Notebook::default());
            let settings = LabSettings::from(&target);
            let mut lab = Lab::new(&mut sandbox, contract.clone(), &settings, &mut notebook);
            let hit = lab.examine(&case, Thoroughness::AlwaysOn).unwrap().hits.remove(0);
            assert_eq!(bench.bug_behind(&hit).unwrap().map(|it| it.name), Some(bug.name));
            let harmless = Hit { case: Case::from_json(bug.control()).unwrap(), ..hit };
            assert!(bench.bug_behind(&harmless).unwrap().is_none());
        }
    }
}
