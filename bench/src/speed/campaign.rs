//! Whole campaigns, with every oracle: a coordinator, an agent, and gRPC between them.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use npufuzz_coordinator::{CampaignView, DeviceView};
use npufuzz_proto::request::Body;
use npufuzz_proto::{DeviceState, ListDevices, Scope, ShowCampaign};
use npufuzz_sandbox::Target;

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
    Ok(vec![Figure::new(name, library_seconds / seconds, Some(AtLeast(0.85)), basis)])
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
        figure("the same in a default campaign", whole.peak_mib, None, "16 MiB"),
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

fn default_campaign(bench: &mut Bench) -> Result<Outcome> {
    match bench.default_campaign {
        Some(outcome) => Ok(outcome),
        None => {
            Ok(*bench.default_campaign.insert(run(&bench.device_like(), bench.effort.campaign)?))
        }
    }
}

fn run(target: &Target, length: Duration) -> Result<Outcome> {
    let fleet = Fleet::start(target)?;
    let agent = fleet.add_agent(target)?;
    poll_until(|| {
        let devices: Vec<DeviceView> = fleet.ask(Body::ListDevices(ListDevices {}))?;
        Ok(!devices.is_empty() && devices.iter().all(|one| one.state == DeviceState::Idle.name()))
    })?;
    let duration_millis = Some(length.as_millis().try_into()?);
    let scope = Scope { duration_millis, seed: Some(0), ..Scope::default() };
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
