//! Cases a second: the farm against the baselines, on the same cases.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::{Result, ensure};
use npufuzz_model::{CallOptions, Case};
use npufuzz_sandbox::{Sandbox, Target};

use super::Bound::AtLeast;
use super::baselines::Pass;
use super::script::Script;
use super::workload::{self, Workload};
use super::{Bench, Bound, Figure, jobs, race};

/// A process is started for one case in so many.
const PROCESS_SAMPLING: usize = 50;
const HOST_ONLY_OPERATOR: &str = "aclnnRepeat";

pub(super) fn with_delays(bench: &Bench) -> Result<Vec<Figure>> {
    let (target, cases) = (bench.device_like(), bench.effort.small_cases);
    let mut figures = achieved_delays(bench, &target)?;
    let large = Workload::mebibyte(bench.corpus, cases / 4)?;
    for (name, workload) in [("small", Workload::small(cases)), ("1 MiB", large)] {
        let course = Course::new(bench, &target, workload)?;
        let [farm, bare] =
            race(bench.effort.rounds, [&mut || course.farm(), &mut || course.bare()])?;
        let name = format!("{name} cases with delays: farm / bare loop");
        figures.push(speed_up(name, farm, bare, Some(AtLeast(0.85))));
    }
    Ok(figures)
}

/// The baselines get their cases ready-made, so the farm runs both ways.
pub(super) fn without_delays(bench: &Bench) -> Result<Vec<Figure>> {
    let course = Course::new(bench, &bench.simulator, Workload::small(bench.effort.small_cases))?;
    let [generating, given, bare, python, process] = race(
        bench.effort.rounds,
        [
            &mut || course.farm(),
            &mut || course.farm_given_the_cases(),
            &mut || course.bare(),
            &mut || course.python(),
            &mut || course.process_per_case(),
        ],
    )?;
    let contenders =
        [("farm", generating, [2.0, 150.0]), ("farm, given the cases", given, [3.0, 100.0])];
    let figures = contenders.map(|(who, farm, [over_python, over_processes])| {
        [
            speed_up(
                format!("no delays: {who} / Python loop"),
                farm,
                python,
                Some(AtLeast(over_python)),
            ),
            speed_up(
                format!("no delays: {who} / process per case"),
                farm,
                process,
                Some(AtLeast(over_processes)),
            ),
            speed_up(format!("no delays: {who} / bare loop"), farm, bare, None),
        ]
    });
    Ok(figures.concat())
}

pub(super) fn host_only(bench: &Bench) -> Result<Vec<Figure>> {
    let (library, bound) = match bench.vendor {
        Some(_) => ("", Some(AtLeast(0.5))),
        None => (" on the simulator, for want of --cann-home", None),
    };
    let workload = Workload::of_operator(HOST_ONLY_OPERATOR, bench.effort.small_cases * 8);
    let course = Course::new(bench, &bench.first_phases(), workload)?;
    let [farm, given, bare] = race(
        bench.effort.rounds,
        [&mut || course.farm(), &mut || course.farm_given_the_cases(), &mut || course.bare()],
    )?;
    Ok(vec![
        speed_up(format!("first phases{library}: farm / bare loop"), farm, bare, bound),
        speed_up("the same, with the farm given the cases".to_owned(), given, bare, None),
    ])
}

/// What the delays come to in the bare loop: a launch of one element, and a copy of 1 MiB.
fn achieved_delays(bench: &Bench, target: &Target) -> Result<Vec<Figure>> {
    let time = |elements, host_only| -> Result<f64> {
        let cases = vec![workload::copy(bench.corpus, "int8", elements)?; 100];
        let target = Target { host_only, ..target.clone() };
        let course = Course::new(bench, &target, Workload::ready_made(&cases))?;
        let [time] = race(bench.effort.rounds, [&mut || course.bare()])?;
        Ok(time.as_secs_f64())
    };
    let (launch, copy) = (time(1, false)? * 1e6, time(1 << 20, true)? * 1e9 / f64::from(1 << 20));
    Ok(vec![
        Figure::new("µs for a call of one element", launch, None, "100 µs a launch is set".into()),
        Figure::new("ns for a byte copied", copy, None, "0.1 ns is set".into()),
    ])
}

fn speed_up(name: String, farm: Duration, baseline: Duration, bound: Option<Bound>) -> Figure {
    let [farm, baseline] = [farm, baseline].map(|per_case| 1.0 / per_case.as_secs_f64());
    Figure::new(name, farm / baseline, bound, format!("{farm:.0} and {baseline:.0} cases a second"))
}

/// One workload on one library, and the time per case that each contender takes for it.
struct Course<'a> {
    bench: &'a Bench<'a>,
    sandbox: RefCell<Sandbox>,
    workload: Workload,
    calls: Vec<(Case, CallOptions)>,
    script: Script,
    accepted: u64,
}

impl<'a> Course<'a> {
    fn new(bench: &'a Bench, target: &Target, workload: Workload) -> Result<Self> {
        let mut sandbox = Sandbox::start(target, 0)?;
        let calls = jobs::record(bench.corpus, &mut sandbox, &workload)?;
        ensure!(sandbox.restarts() == 0, "a case ends its process, which no loop would survive");
        let script = Script::write(bench.corpus, &calls)?;
        let accepted = bench.baselines.bare_loop(&sandbox, &script)?.accepted;
        Ok(Self { bench, sandbox: sandbox.into(), workload, calls, script, accepted })
    }

    fn farm(&self) -> Result<Duration> {
        self.farm_on(&self.workload)
    }

    /// It still judges each case, and lays it out.
    fn farm_given_the_cases(&self) -> Result<Duration> {
        let cases: Vec<_> = self.calls.iter().map(|(case, _)| case.clone()).collect();
        self.farm_on(&Workload { jobs: Workload::ready_made(&cases).jobs, ..self.workload })
    }

    fn farm_on(&self, workload: &Workload) -> Result<Duration> {
        self.check(
            "the farm",
            jobs::run(self.bench.corpus, &mut self.sandbox.borrow_mut(), workload)?,
        )
    }

    fn bare(&self) -> Result<Duration> {
        Ok(self.bench.baselines.bare_loop(&self.sandbox.borrow(), &self.script)?.per_case)
    }

    fn python(&self) -> Result<Duration> {
        self.check(
            "Python",
            self.bench.baselines.python_loop(&self.sandbox.borrow(), &self.script)?,
        )
    }

    fn process_per_case(&self) -> Result<Duration> {
        let (sample, mut total) = (self.calls.chunks(PROCESS_SAMPLING), Duration::ZERO);
        for calls in sample.clone() {
            let script = Script::write(self.bench.corpus, &calls[..1])?;
            let [_, until_exit] = self.bench.baselines.process(&self.sandbox.borrow(), &script)?;
            total += until_exit;
        }
        Ok(total / sample.len().try_into()?)
    }

    /// A contender whose calls go astray would be refused sooner, and look fast.
    fn check(&self, who: &str, pass: Pass) -> Result<Duration> {
        let (own, bare) = (pass.accepted, self.accepted);
        ensure!(own == bare, "{who} had {own} calls accepted, and the bare loop {bare}");
        Ok(pass.per_case)
    }
}
