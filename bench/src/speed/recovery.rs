//! What a fault costs, beside the start of a bare process.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use npufuzz_model::{CallOptions, Case, Depth, Ending};
use npufuzz_sandbox::Sandbox;
use npufuzz_sim::BUGS;

use super::Bound::AtMost;
use super::script::Script;
use super::{Bench, Figure, race};

const FAULTING_BUG: &str = "gather-narrow-index";
/// Between two faults; a fuzz job leaves far more.
const SPACING: Duration = Duration::from_millis(20);
const TURNS_PER_ROUND: usize = 10;

pub(super) fn after_a_fault(bench: &Bench) -> Result<Vec<Figure>> {
    let bug = BUGS.iter().find(|bug| bug.name == FAULTING_BUG).context("the bug is gone")?;
    let (mut trigger, mut control) =
        (Case::from_json(bug.trigger())?, Case::from_json(bug.control())?);
    bench.corpus.conform(&mut trigger)?;
    let contract = bench.corpus.conform(&mut control)?;
    let target = bench.simulator.clone().with_env("NPUFUZZ_SIM_BUGS", bug.name);
    let options = CallOptions {
        depth: Depth::Launch,
        poison: 0,
        poison_workspace: false,
        read_back: false,
        executor_cache: false,
        timeout: target.timeout,
    };
    let script = Script::write(bench.corpus, &[(control.clone(), options)])?;
    let sandbox = RefCell::new(Sandbox::start(&target, 0)?);

    // The clock runs from before the faulting call to the end of the next launch.
    let recover = |pause| {
        std::thread::sleep(pause);
        let (mut sandbox, started) = (sandbox.borrow_mut(), Instant::now());
        let faulted = sandbox.call(&contract.signature, &trigger, &options)?.ending;
        let next = sandbox.call(&contract.signature, &control, &options)?.ending;
        ensure!(matches!(faulted, Ending::Failed { .. }), "the trigger gives {faulted:?}");
        ensure!(next == Ending::Completed, "the call after a fault gives {next:?}");
        Ok(started.elapsed())
    };
    let mut start = || {
        std::thread::sleep(SPACING);
        bench.baselines.process(&sandbox.borrow(), &script).map(|[until_called, _]| until_called)
    };
    let [apart, at_once, start] = race(
        bench.effort.rounds * TURNS_PER_ROUND,
        [&mut || recover(SPACING), &mut || recover(Duration::ZERO), &mut start],
    )?;
    let figure = |name, time: Duration, bound| {
        let basis = format!("{time:.2?} and {start:.2?}");
        Figure::new(name, time.div_duration_f64(start), bound, basis)
    };
    Ok(vec![
        figure("fault to next launch / bare process's start", apart, Some(AtMost(1.2))),
        figure("the same, straight after another fault", at_once, None),
    ])
}
