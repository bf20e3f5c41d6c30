//! The farm as a contender: fuzz jobs on a sandbox, exactly as a supervisor runs them.

use std::time::{Duration, Instant};

use anyhow::Result;
use npufuzz_agent::fuzz;
use npufuzz_agent::lab::{Device, DeviceError, Lab, LabSettings, Notebook};
use npufuzz_corpus::Corpus;
use npufuzz_model::{Build, CallOptions, Case, Counts, Observation, ServedBy, Signature};
use npufuzz_sandbox::Sandbox;

use super::baselines::Pass;
use super::workload::Workload;

const JOB_TIME: Duration = Duration::from_secs(600);

/// Each pass starts with an empty notebook, and so makes the same cases.
pub(super) fn run(corpus: &Corpus, sandbox: &mut Sandbox, workload: &Workload) -> Result<Pass> {
    let settings = settings(sandbox, workload);
    let started = Instant::now();
    let counts = run_jobs(corpus, sandbox, &settings, workload)?;
    let per_case = started.elapsed().div_f64(counts.cases.max(1) as f64);
    Ok(Pass { per_case, accepted: counts.accepted })
}

/// The cases of a pass, without the calls that oracles add.
pub(super) fn record(
    corpus: &Corpus,
    sandbox: &mut Sandbox,
    workload: &Workload,
) -> Result<Vec<(Case, CallOptions)>> {
    let settings = settings(sandbox, workload);
    let mut recorder = Recorder { sandbox, submitted: Vec::new() };
    run_jobs(corpus, &mut recorder, &settings, workload)?;
    Ok(recorder.submitted)
}

fn settings(sandbox: &Sandbox, workload: &Workload) -> LabSettings {
    LabSettings { max_case_bytes: workload.max_case_bytes, ..sandbox.target().into() }
}

fn run_jobs(
    corpus: &Corpus,
    device: &mut dyn Device,
    settings: &LabSettings,
    workload: &Workload,
) -> Result<Counts> {
    let (mut notebook, mut counts) = (Notebook::default(), Counts::default());
    for (operator, work) in &workload.jobs {
        let mut lab = Lab::new(device, corpus.contract(operator)?, settings, &mut notebook);
        counts += &fuzz::run(&mut lab, work, Instant::now() + JOB_TIME)?.counts;
    }
    Ok(counts)
}

struct Recorder<'a> {
    sandbox: &'a mut dyn Device,
    submitted: Vec<(Case, CallOptions)>,
}

type Done<T> = Result<T, DeviceError>;

impl Device for Recorder<'_> {
    fn submit(&mut self, signature: &Signature, case: &Case, options: &CallOptions) -> Done<()> {
        self.submitted.push((case.clone(), *options));
        self.sandbox.submit(signature, case, options)
    }

    fn build(&self) -> &Build {
        self.sandbox.build()
    }

    fn served_by(&mut self, signature: &Signature) -> Done<Result<ServedBy, String>> {
        self.sandbox.served_by(signature)
    }

    fn call(&mut self, signature: &Signature, case: &Case, how: &CallOptions) -> Done<Observation> {
        self.sandbox.call(signature, case, how)
    }

    fn collect(&mut self) -> Done<Observation> {
        self.sandbox.collect()
    }

    fn cancel(&mut self) -> Done<()> {
        self.sandbox.cancel()
    }

    fn restart(&mut self) -> Done<()> {
        self.sandbox.restart()
    }

    fn log_tail(&mut self) -> String {
        self.sandbox.log_tail()
    }
}
