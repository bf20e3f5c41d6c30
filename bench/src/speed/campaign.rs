//! Whole campaigns, with every oracle: a coordinator, an agent, and gRPC between them.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use npufuzz_coordinator::{CampaignView, DeviceView};
use npufuzz_proto::request::Body;
use npufuzz_proto::{DeviceState, ListDevices, Scope, ShowCampaign};
use npufuzz_sandbox::Target;
use npufuzz_sim::OPERATORS;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use super::Bound::{AtLeast, AtMost};
use super::fleet::Fleet;
use super::{Bench, Figure};

const POLL: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(300);
const SMALL_CASE_BYTES: u64 = 64 << 10;

#[derive(Debug, Clone, Copy)]
pub(super) struct Outcome {
    cases: u64,
    /// From the campaign's start until its last job was counted.
    seconds: f64,
    library_seconds: f64,
    peak_mib: f64,
}

pub(super) fn library_share(bench: &mut Bench) -> Result<Vec<Figure>> {
    let Outcome { cases, seconds, library_seconds, .. } = default_campaign(bench)?;
    let basis = format!("{library_seconds:.1} s of {seconds:.1} s, {cases} cases");
    let name = "a default campaign's share of time in the library";
    Ok(vec![Figure::new(name, library_seconds / seconds, Some(AtLeast(0.9)), basis)])
}

/// The target leaves out the cases' own bytes, so its campaign has only small cases.
pub(super) fn memory(bench: &mut Bench) -> Result<Vec<Figure>> {
    let small = Target { memory_limit: SMALL_CASE_BYTES, ..bench.device_like() };
    let (own, whole) = (run(&small, bench.effort.campaign)?, default_campaign(bench)?);
    let figure = |name: &str, peak, bound, cases: &str| {
        Figure::new(name, peak, bound, format!("the peak with cases of up to {cases}"))
    };
    Ok(vec![
        figure("MiB of agent and sandbox", own.peak_mib, Some(AtMost(200.0)), "64 KiB"),
        figure("the same in a default campaign", whole.peak_mib, None, "32 MiB"),
    ])
}

pub(super) fn eight_devices(bench: &Bench) -> Result<Vec<Figure>> {
    let rate = |devices: &str| {
        // Simulated kernels run on the host's cores, which large cases would exhaust.
        let target = Target { memory_limit: SMALL_CASE_BYTES, ..bench.simulator.clone() }
            .with_env("NPUFUZZ_SIM_LAUNCH_US", "2000")
            .with_env("NPUFUZZ_SIM_WAIT", "sleep")
            .with_env("NPUFUZZ_SIM_DEVICES", devices);
        run(&target, bench.effort.campaign).map(|outcome| outcome.cases as f64 / outcome.seconds)
    };
    let (one, eight) = (rate("1")?, rate("8")?);
    let basis = format!("{eight:.0} and {one:.0} cases a second");
    Ok(vec![Figure::new("eight devices / one", eight / one, Some(AtLeast(7.0)), basis)])
}

/// The coordinator is held to the agent's cores too.
pub(super) fn two_cores(bench: &Bench) -> Result<Vec<Figure>> {
    let (target, length) = (bench.first_phases(), bench.effort.campaign);
    let rate = |cores: usize, workers: u32| {
        let on_cores = || {
            keep_to_cores(cores)?;
            let outcome = run_with(&target, length, workers)?;
            Ok::<_, anyhow::Error>(outcome.cases as f64 / outcome.seconds)
        };
        // Processes inherit the cores of the thread that starts them.
        let joined = std::thread::scope(|scope| scope.spawn(on_cores).join());
        joined.ok().context("the campaign's thread panicked")?
    };
    let (one, pipelined, two) = (rate(1, 1)?, rate(2, 1)?, rate(2, 2)?);
    let figure = |name: &str, base: f64, bound| {
        Figure::new(name, two / base, bound, format!("{two:.0} and {base:.0} cases a second"))
    };
    Ok(vec![
        figure("two workers on two cores / one on one", one, bench.vendor.map(|_| AtLeast(1.7))),
        figure("the same / one worker on two cores", pipelined, None),
    ])
}

fn keep_to_cores(count: usize) -> Result<()> {
    let (allowed, mut kept) = (sched_getaffinity(None)?, CpuSet::new());
    let cores = (0..CpuSet::MAX_CPU).filter(|core| allowed.is_set(*core));
    cores.take(count).for_each(|core| kept.set(core));
    Ok(sched_setaffinity(None, &kept)?)
}

fn default_campaign(bench: &mut Bench) -> Result<Outcome> {
    match bench.default_campaign {
        Some(outcome) => Ok(outcome),
        None => {
            Ok(*bench.default_campaign.insert(run(&bench.device_like(), bench.effort.campaign)?))
        }
    }
}

fn run(target: &Target, length: Duration) -> Result<Outcome> {
    run_with(target, length, 1)
}

/// On the simulator's operators, whichever library has them.
fn run_with(target: &Target, length: Duration, workers: u32) -> Result<Outcome> {
    let fleet = Fleet::start(target)?;
    let agent = fleet.add_agent(target, workers)?;
    poll_until(|| {
        let devices: Vec<DeviceView> = fleet.ask(Body::ListDevices(ListDevices {}))?;
        Ok(!devices.is_empty() && devices.iter().all(|one| one.state == DeviceState::Idle.name()))
    })?;
    let duration_millis = Some(length.as_millis().try_into()?);
    let operators = OPERATORS.iter().map(|operator| operator.name.to_owned()).collect();
    let scope = Scope { operators, duration_millis, seed: Some(0), ..Scope::default() };
    let mut campaign: CampaignView = fleet.ask(Body::StartCampaign(scope))?;
    let (started, mut peak_mib) = (Instant::now(), 0.0_f64);
    poll_until(|| {
        peak_mib = peak_mib.max(agent.family_mib());
        if started.elapsed() >= length {
            campaign = fleet.ask(Body::ShowCampaign(ShowCampaign { id: campaign.id }))?;
        }
        Ok(campaign.state.is_over())
    })?;
    let seconds = started.elapsed().as_secs_f64();
    let library_seconds = fleet.metric("npufuzz_library_seconds_total")?;
    Ok(Outcome { cases: campaign.counts.cases, seconds, library_seconds, peak_mib })
}

fn poll_until(mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !is_done()? {
        ensure!(started.elapsed() < PATIENCE, "the agent does not do its work");
        std::thread::sleep(POLL);
    }
    Ok(())
}
