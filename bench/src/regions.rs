//! How well the regions of confirmed findings hold on calls that triage never saw.
//!
//! The calls come from the search with a seed of their own, and are not steered towards any region.

use std::time::{Duration, Instant};

use npufuzz_agent::lab::{DeviceError, Examination, Lab, Thoroughness};
use npufuzz_corpus::{Generated, Generator, Settings};
use npufuzz_model::{Case, Ending, Finding, Hit, Kind, Status};
use npufuzz_policy::{Region, excuses_of, leaves_results_sound};
use serde::Serialize;

const MAX_LETTERS: usize = 160;
const WANTED_SHARE: f64 = 0.9;
const RUNS_INSIDE: usize = 30;
/// Where each hit costs a process.
const DEAR_RUNS_INSIDE: usize = 10;

/// For each operator.
pub struct Effort {
    pub seed: u64,
    /// Calls that are made up, to find those inside a region.
    pub generated: u64,
    /// The first so many of them are run, to find hits outside.
    pub run: u64,
    /// For each of the three passes.
    pub time: Duration,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Row {
    pub id: String,
    pub operator: String,
    pub region: Option<String>,
    /// Of the generated calls.
    pub inside: u64,
    /// Those of them that were run and gave a verdict, and those that misbehaved.
    pub runs: u32,
    pub misbehaved: u32,
    /// Hits like the finding's that lie in no region.
    pub hits_outside: u32,
    /// The share of all its hits that lie inside, with both counts scaled to the generated calls.
    pub share_inside: Option<f64>,
    /// A call inside that behaves, or a hit outside.
    pub counterexample: Option<Case>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Summary {
    pub findings: usize,
    /// With a region of at most 160 characters.
    pub short: usize,
    /// The short ones in which a call was run.
    pub measured: usize,
    pub precise: usize,
    pub complete: usize,
    /// Both precise and complete.
    pub right: usize,
}

struct Mapped<'a> {
    finding: &'a Finding,
    region: Region,
    hits: Vec<&'a Hit>,
}

/// A row for each confirmed one of the operator's findings.
pub fn measure(
    lab: &mut Lab<'_>,
    findings: &[&Finding],
    effort: &Effort,
) -> Result<Vec<Row>, DeviceError> {
    let mapped = Vec::from_iter(findings.iter().filter_map(|finding| {
        let hits = finding.hit.iter().chain(&finding.variants).collect();
        Some(Mapped { finding, region: Region::parse(finding.region.as_deref()?)?, hits })
    }));
    let confirmed = findings.iter().filter(|finding| finding.status == Status::Confirmed);
    let mut rows = Vec::from_iter(confirmed.map(|finding| Row {
        id: finding.id.clone(),
        operator: finding.operator.clone(),
        region: finding.region.clone(),
        ..Row::default()
    }));
    let own = |row: &Row| mapped.iter().find(|it| it.finding.id == row.id);
    let settings = Settings { host_only: lab.host_only(), ..Settings::default() };
    let mut generator =
        Generator::new(lab.contract().clone(), lab.soc(), settings).for_chip(&lab.build().chip);

    // These come first, since an incomplete contract learns from their answers.
    let (mut run, end) = (0, Instant::now() + effort.time);
    while run < effort.run && Instant::now() < end {
        run += 1;
        let Some(new) = generator.case(effort.seed, run - 1) else { continue };
        let ends_process = |it: &Mapped<'_>| it.finding.kind.ends_process() && it.holds(lab, &new);
        if mapped.iter().any(ends_process) {
            continue;
        }
        let needs_contents =
            rows.iter().filter_map(own).any(|it| it.finding.kind.traits().needs_contents);
        let seen = lab.examine(
            &new.case,
            if needs_contents { Thoroughness::Sampled } else { Thoroughness::AlwaysOn },
        )?;
        generator.learn(&new, is_accepted(&seen));
        for hit in
            seen.hits.iter().filter(|hit| excuses_of(hit).iter().all(|it| it.control.is_some()))
        {
            if !mapped.iter().any(|it| it.is_like(hit) && it.holds(lab, &new)) {
                for row in rows.iter_mut().filter(|row| own(row).is_some_and(|it| it.is_like(hit)))
                {
                    row.hits_outside += 1;
                    row.counterexample.get_or_insert_with(|| new.case.clone());
                }
            }
        }
    }

    let (mut samples, mut generated) = (vec![Vec::new(); rows.len()], 0);
    let end = Instant::now() + effort.time;
    while generated < effort.generated && Instant::now() < end {
        generated += 1;
        let Some(new) = generator.case(effort.seed, generated - 1) else { continue };
        for (row, samples) in rows.iter_mut().zip(&mut samples) {
            if own(row).is_some_and(|it| it.speaks_of(&new) && it.holds(lab, &new)) {
                row.inside += 1;
                samples.extend((samples.len() < 2 * RUNS_INSIDE).then(|| new.case.clone()));
            }
        }
    }

    for (row, samples) in rows.iter_mut().zip(samples) {
        let Some(own) = own(row) else { continue };
        own.run_inside(lab, row, samples, Instant::now() + effort.time)?;
        let inside = row.precision().map(|share| share * row.inside as f64 / generated as f64);
        let outside = f64::from(row.hits_outside) / run.max(1) as f64;
        row.share_inside =
            inside.filter(|inside| *inside > 0.0).map(|inside| inside / (inside + outside));
    }
    Ok(rows)
}

impl Mapped<'_> {
    fn holds(&self, lab: &Lab<'_>, new: &Generated) -> bool {
        self.region.holds(&new.case, &new.judgement.broken_ids(), lab.soc())
    }

    /// A region says nothing of a call that breaks rules which the finding's own cases keep.
    fn speaks_of(&self, new: &Generated) -> bool {
        let broken = new.judgement.broken_ids();
        self.hits.iter().any(|hit| broken.iter().all(|rule| hit.broken.contains(rule)))
    }

    fn is_like(&self, hit: &Hit) -> bool {
        self.hits.iter().any(|own| match own.signature.kind.traits().concerns_a_rule {
            true => own.signature == hit.signature,
            false => own.signature.is_like(&hit.signature),
        })
    }

    /// Looks for each kind that the finding has, and says whether the call misbehaved.
    fn probe(
        &self,
        lab: &mut Lab<'_>,
        case: &Case,
    ) -> Result<Option<(Examination, bool)>, DeviceError> {
        let mut likes = self.hits.clone();
        likes.sort_by_key(|hit| hit.signature.kind);
        likes.dedup_by_key(|hit| hit.signature.kind);
        let mut last = None;
        for like in likes {
            let kind = like.signature.kind;
            for _ in 0..if kind == Kind::Nondeterministic { kind.traits().clean_runs } else { 1 } {
                let seen = lab.probe(case, like)?;
                let objects = |hit: &Hit| {
                    !hit.lacks_kernel() && (self.is_like(hit) || !leaves_results_sound(hit))
                };
                if seen.hits.iter().any(objects) {
                    return Ok(Some((seen, true)));
                }
                last = Some((seen, false));
            }
        }
        Ok(last)
    }

    fn run_inside(
        &self,
        lab: &mut Lab<'_>,
        row: &mut Row,
        cases: Vec<Case>,
        end: Instant,
    ) -> Result<(), DeviceError> {
        let kind = self.finding.kind;
        let quota = if kind.ends_process() { DEAR_RUNS_INSIDE } else { RUNS_INSIDE };
        let needs_memory = self.hits.iter().all(|hit| hit.stopped_at.is_none());
        for case in cases {
            if row.runs as usize >= quota || Instant::now() >= end {
                break;
            }
            if needs_memory && !lab.fits_in_memory(&case) {
                continue;
            }
            let Some((seen, misbehaves)) = self.probe(lab, &case)? else { break };
            // A call that cannot be made, or that is refused for a rule which the contract lacks, is no test.
            let is_refused = matches!(seen.observation.ending, Ending::Failed { .. })
                && !seen.judgement.broken.is_empty()
                && (kind.traits().concerns_a_rule || kind == Kind::HostCrash);
            if misbehaves || is_accepted(&seen) || is_refused {
                row.runs += 1;
                row.misbehaved += u32::from(misbehaves);
                row.counterexample = row.counterexample.take().or((!misbehaves).then_some(case));
            }
        }
        Ok(())
    }
}

fn is_accepted(seen: &Examination) -> bool {
    matches!(seen.observation.ending, Ending::Accepted | Ending::Completed)
}

impl Row {
    pub fn is_short(&self) -> bool {
        self.region.as_ref().is_some_and(|region| region.chars().count() <= MAX_LETTERS)
    }

    /// The share of the calls inside that misbehave.
    pub fn precision(&self) -> Option<f64> {
        (self.runs > 0).then(|| f64::from(self.misbehaved) / f64::from(self.runs))
    }
}

impl Summary {
    pub fn of(rows: &[Row]) -> Self {
        let count = |holds: &dyn Fn(&Row) -> bool| {
            rows.iter().filter(|row| row.is_short() && holds(row)).count()
        };
        let is_precise = |row: &Row| row.precision() >= Some(WANTED_SHARE);
        let is_complete = |row: &Row| row.share_inside >= Some(WANTED_SHARE);
        Self {
            findings: rows.len(),
            short: count(&|_| true),
            measured: count(&|row| row.runs > 0),
            precise: count(&is_precise),
            complete: count(&is_complete),
            right: count(&|row| is_precise(row) && is_complete(row)),
        }
    }
}
