//! A fuzz job: generate, call, examine and count.

mod behaviour;
mod coverage;
mod detours;
mod feedback;
mod given;
mod hangs;
mod regions;
mod sampling;
mod slow_lane;
mod source;
mod tally;
mod vouch;
mod window;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use npufuzz_corpus::Generator;
use npufuzz_model::{CallOptions, Case, Depth, FuzzWork, Hit, JobResult, Observation, Trace};
use npufuzz_policy::{Reported, leaves_results_sound};

use crate::lab::{DeviceError, Lab, Thoroughness};
use crate::oracle::{self, Outcome, Trial};
use behaviour::Behaviours;
use coverage::Keys;
use detours::Detours;
pub(crate) use given::examine;
use hangs::Hangs;
pub(crate) use hangs::wait_out;
pub(crate) use regions::Regions;
use slow_lane::SlowLane;
use source::{Candidate, Source};
use tally::Tally;
use window::Window;

/// Each costs a restart, so after this many the scheduler and triage get their turn.
const MAX_LOST_PROCESSES: u32 = 3;

/// What an operator's jobs on one device hand on to each other.
#[derive(Default)]
pub(crate) struct Progress {
    generator: Option<Generator>,
    behaviours: Behaviours,
    keys: Keys,
    /// The hash of the contract whose known-good call was not refused.
    vouched: Option<String>,
    hangs: Hangs,
    detours: Detours,
    /// Whether a trace has shown a kernel on the vector core model.
    has_launched: bool,
    spent: Duration,
    /// On samples of regions where the process is known to end.
    spent_in_regions: Duration,
    /// On proofs of a stale cache, each of which takes two new processes.
    spent_on_stale_caches: Duration,
    /// On proving again that results in a known region are wrong.
    spent_on_known_values: Duration,
    slow_lane: SlowLane,
    window: Window,
}

/// Fails only if the device gave out before any case had run.
pub fn run(
    lab: &mut Lab<'_>,
    work: &FuzzWork,
    deadline: Instant,
) -> Result<JobResult, DeviceError> {
    run_as_briefed(lab, work, Briefing::default(), deadline).map(|reported| reported.result)
}

/// What a coordinator says of a job beside its work.
#[derive(Clone, Copy, Default)]
pub(crate) struct Briefing<'a> {
    /// Conformed calls, near which most cases are to lie.
    pub recorded: &'a [Case],
    pub is_hurried: bool,
}

pub(crate) fn run_as_briefed(
    lab: &mut Lab<'_>,
    work: &FuzzWork,
    Briefing { recorded, is_hurried }: Briefing<'_>,
    deadline: Instant,
) -> Result<Reported, DeviceError> {
    let mut progress = std::mem::take(&mut lab.notes().progress);
    let source = Source::new(lab, work, recorded, progress.generator.take());
    let (regions, tally) = (Regions::new(&work.known_regions), Tally::default());
    let (in_flight, started) = (VecDeque::new(), lab.now());
    let mut job = Job {
        lab,
        work,
        progress,
        source,
        regions,
        tally,
        in_flight,
        bytes_in_flight: 0,
        lost_processes: 0,
        is_hurried,
        started,
    };
    let ended = job.run(deadline);
    let cancelled = job.lab.device().cancel();
    job.progress.spent = job.spent();
    let Job { mut progress, source, tally, .. } = job;
    progress.generator = Some(source.into_generator());
    lab.notes().progress = progress;
    let reported = tally.into_report();
    match ended.and(cancelled) {
        Err(error) if reported.result.counts.cases == 0 => Err(error),
        Ok(()) | Err(DeviceError::Interrupted) => Ok(reported),
        Err(error) => {
            tracing::warn!("a fuzz job ends early: {error}");
            Ok(reported)
        }
    }
}

struct Job<'j, 'l> {
    lab: &'j mut Lab<'l>,
    work: &'j FuzzWork,
    progress: Progress,
    source: Source<'j>,
    regions: Regions<'j>,
    tally: Tally,
    in_flight: VecDeque<Submitted>,
    bytes_in_flight: u64,
    lost_processes: u32,
    is_hurried: bool,
    started: Instant,
}

struct Submitted {
    candidate: Candidate,
    options: CallOptions,
    /// Of the tensors, if results are read back.
    bytes: u64,
    /// It lies where the process is known to end, and runs as a sample.
    is_sample: bool,
    /// If this is the case's run under the other poison.
    first: Option<FirstRun>,
}

struct FirstRun {
    options: CallOptions,
    observation: Observation,
    trace: Trace,
    /// The job's cases up to this one.
    number: u64,
}

impl Job<'_, '_> {
    fn run(&mut self, deadline: Instant) -> Result<(), DeviceError> {
        if !self.vouch()? {
            return Ok(());
        }
        let is_nominal = self.is_time_nominal();
        self.source.start_charging(is_nominal);
        let Progress { slow_lane, spent, detours, .. } = &mut self.progress;
        detours.plan(self.lab, &self.regions);
        if !self.source.has_recording() {
            let hits = slow_lane.take_turn(self.lab, self.work, &self.regions, *spent)?;
            self.record(hits, 0);
        }
        loop {
            while self.has_room() && self.lab.now() < deadline && self.submit_next()? {}
            let Some(submitted) = self.in_flight.pop_front() else {
                self.tally.consumed(self.source.consumed());
                return Ok(());
            };
            if !self.finish(submitted)? {
                return Ok(());
            }
        }
    }

    /// The time of the simulator's own kernels follows their size, and otherwise only the host's load.
    fn is_time_nominal(&mut self) -> bool {
        !self.progress.has_launched && self.lab.device().build().simulated
    }

    fn has_room(&self) -> bool {
        self.lost_processes < MAX_LOST_PROCESSES
            && self.progress.window.has_room(self.in_flight.len(), self.bytes_in_flight)
    }

    /// False once the job has no more cases.
    fn submit_next(&mut self) -> Result<bool, DeviceError> {
        let Some(mut candidate) = self.source.next(self.lab) else { return Ok(false) };
        let is_sample =
            self.regions.ends_process(self.lab, candidate.case(), candidate.judgement());
        let is_sampling = || self.in_flight.iter().any(|submitted| submitted.is_sample);
        let cost = || self.progress.spent_in_regions + self.lab.delays().replacement;
        if is_sample && (is_sampling() || !regions::may_sample(cost(), self.spent()))
            || candidate.descriptors_only() && !self.affords_descriptors()
            || !is_sample
                && !candidate.is_saved()
                && self.progress.detours.avoids(
                    candidate.case(),
                    candidate.judgement(),
                    self.lab.soc(),
                )
        {
            return Ok(true);
        }
        let options = self.plan(&candidate);
        if self.is_time_nominal() {
            self.source.prepay(&mut candidate, &options);
        }
        // Costly oracles leave the device idle between their calls, which later cases can use.
        match self.work.always_on_only || self.lab.host_only() {
            true => self.lab.submit(candidate.case(), &options)?,
            false => self.lab.defer(candidate.case(), &options)?,
        }
        let bytes = options.read_back.then(|| candidate.case().bytes()).flatten().unwrap_or(0);
        self.bytes_in_flight += bytes;
        self.in_flight.push_back(Submitted { candidate, options, bytes, is_sample, first: None });
        Ok(true)
    }

    /// Collects, counts and examines a call. False if the job must end at once.
    fn finish(&mut self, submitted: Submitted) -> Result<bool, DeviceError> {
        let Submitted { candidate, options, bytes, is_sample, first } = submitted;
        let waiting_since = is_sample.then(|| self.lab.now());
        let observation = self.lab.collect(candidate.case(), &options)?;
        let outcome = Outcome::of(&observation);
        self.progress.window.note(&observation, outcome);
        self.lost_processes += u32::from(outcome.ends_process());
        if outcome == Outcome::Hang {
            // The calls behind it may each hang as long.
            self.lab.device().cancel()?;
            self.in_flight.clear();
        }
        let time = observation.elapsed;
        let (FirstRun { options, observation, trace, number }, repoisoned) = match first {
            Some(first) => {
                self.source.charge_oracles(&candidate, time);
                (first, Some(observation))
            }
            None => {
                self.source.learn(&candidate, outcome);
                if !outcome.ends_process() {
                    self.source.charge_call(&candidate, time);
                }
                let read_back = options.read_back && self.source.affords_oracles(&candidate, time);
                let options = CallOptions { read_back, ..options };
                let number = self.tally.count(&candidate, outcome);
                (FirstRun { options, observation, trace: self.lab.take_trace(), number }, None)
            }
        };
        let (case, judgement) = (candidate.case(), candidate.judgement().clone());
        let trial = Trial { case, options, observation, trace, judgement, repoisoned };
        if let Some(again) = self.second_run(&candidate, &trial) {
            self.lab.defer(case, &again)?;
            let Trial { observation, trace, .. } = trial;
            let first = Some(FirstRun { options, observation, trace, number });
            self.in_flight.push_back(Submitted {
                candidate,
                options: again,
                bytes,
                is_sample,
                first,
            });
            return Ok(true);
        }
        self.bytes_in_flight -= bytes;
        self.lab.cover(&trial);
        let (call, examining_since) = (trial.observation.elapsed, self.lab.now());
        let hits = self.examine(&candidate, trial, is_sample)?;
        let examining = self.lab.now() - examining_since;
        if candidate.descriptors_only() && (outcome == Outcome::Hang || !self.is_time_nominal()) {
            self.progress.hangs.charge_descriptors(call + examining);
        }
        // A bug that ends the process is no reason to thin its lane, but a slow call is.
        if !outcome.ends_process() {
            self.source.charge_oracles(&candidate, examining);
        } else if hits.is_empty() && !is_sample {
            self.source.charge_call(&candidate, call + examining);
        }
        self.note_for_detours(&candidate, outcome, &hits, is_sample);
        self.record(hits, number);
        if let Some(since) = waiting_since.filter(|_| outcome.ends_process()) {
            let cost = self.lab.now() - since + self.lab.delays().replacement;
            self.progress.spent_in_regions += cost.max(regions::LEAST_COST);
        }
        Ok(outcome != Outcome::Hang)
    }

    /// Queued, the costly oracles' first call keeps the device busy between their other calls.
    fn second_run(&self, candidate: &Candidate, trial: &Trial<'_>) -> Option<CallOptions> {
        let is_due = trial.options.read_back && trial.repoisoned.is_none() && !candidate.is_saved();
        (is_due && is_quiet(trial)).then(|| oracle::first_related_call(self.lab, trial))?
    }

    fn examine(
        &mut self,
        candidate: &Candidate,
        mut trial: Trial<'_>,
        is_sample: bool,
    ) -> Result<Vec<Hit>, DeviceError> {
        let (case, options) = (trial.case, trial.options);
        let has_time = self.source.affords_oracles(candidate, trial.observation.elapsed);
        let is_new = self.note_behaviour(&trial, has_time) && !self.work.always_on_only;
        let tries_cache = has_time && self.tries_cache(candidate);
        if is_quiet(&trial) && !(options.read_back || is_new || tries_cache) {
            return Ok(Vec::new());
        }
        if trial.outcome() == Outcome::Hang {
            return self.examine_hang(&trial, is_sample);
        }
        let has_results = trial.outcome() == Outcome::Accepted && options.depth == Depth::Launch;
        if has_results && (is_new || tries_cache) && !options.read_back {
            let again = self.lab.try_out(case, CallOptions { read_back: true, ..options })?;
            if again.outcome() == Outcome::Accepted {
                trial = again;
            }
        }
        let costly =
            if candidate.is_saved() { Thoroughness::Everything } else { Thoroughness::Sampled };
        let thoroughness = if trial.options.read_back { costly } else { Thoroughness::AlwaysOn };
        let started = self.lab.now();
        let mut hits = oracle::apply(self.lab, &trial, thoroughness)?;
        if !hits.is_empty() && self.regions.has_known_values(self.lab, case, &trial.judgement) {
            self.progress.spent_on_known_values += self.lab.now() - started;
        }
        // `Everything` has tried the cache already.
        if tries_cache
            && thoroughness != Thoroughness::Everything
            && hits.iter().all(leaves_results_sound)
        {
            // Unlike the other shares, this one counts the waits: they are all that a proof costs.
            let started = Instant::now();
            if let Some(hit) = oracle::apply_cache_oracle(self.lab, &trial, costly)?.pop() {
                self.progress.spent_on_stale_caches += started.elapsed();
                hits.push(hit);
            }
        }
        Ok(hits)
    }

    /// All of the operator's time on this device.
    fn spent(&self) -> Duration {
        self.progress.spent + (self.lab.now() - self.started)
    }

    fn record(&mut self, hits: Vec<Hit>, number: u64) {
        for hit in hits {
            let finding = self.regions.finding_of(self.lab, &hit);
            self.tally.add(hit, finding, number);
        }
    }
}

fn is_quiet(trial: &Trial<'_>) -> bool {
    trial.judgement.broken.is_empty()
        && trial.trace.accesses.is_empty()
        && oracle::is_uneventful(&trial.observation)
}
