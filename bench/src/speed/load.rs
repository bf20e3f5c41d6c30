//! One coordinator with many findings, under a played fleet whose devices sleep through their jobs.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use npufuzz_proto::{Lease, Remote, random_id};
use tokio::task::JoinSet;

use super::Bound::AtMost;
use super::fleet::Fleet;
use super::played::{JOB, Played};
use super::readers::busy_fleet;
use super::{Bench, Figure, percentile};

const DEVICES_PER_AGENT: u32 = 8;
/// Waits count after this, when every device has joined and had a job.
const WARM_UP: Duration = Duration::from_secs(4);
const PATIENCE: Duration = Duration::from_secs(60);

/// The bounds are for the largest fleet.
pub(super) fn growth(bench: &Bench) -> Result<Vec<Figure>> {
    let (sizes, mut figures) = (bench.effort.fleets, Vec::new());
    for devices in sizes {
        let fleet = busy_fleet(bench)?;
        let length = (bench.effort.campaign / 2).max(JOB * 2);
        let (mut waits, cores) = fleet.runtime.block_on(play_fleet(&fleet, *devices, length))?;
        ensure!(!waits.is_empty(), "no device got a job");
        let (median, p99) = (percentile(&mut waits, 50), percentile(&mut waits, 99));
        let figure = |name, value, most, basis| {
            let bound = (sizes.last() == Some(devices)).then_some(AtMost(most));
            Figure::new(format!("{devices} devices: {name}"), value, bound, basis)
        };
        let (share, jobs) = (p99.div_duration_f64(JOB) * 100.0, waits.len());
        figures.extend([
            figure("% of a job waited, p99", share, 1.0, format!("{p99:.2?}; median {median:.2?}")),
            figure("% of a core", cores * 100.0, 100.0, format!("{jobs} jobs in {length:?}")),
            figure("MiB", fleet.coordinator.peak_mib(), 1024.0, "at the peak".to_owned()),
        ]);
    }
    Ok(figures)
}

/// Every wait for a job, and the cores that the coordinator used meanwhile.
async fn play_fleet(fleet: &Fleet, devices: u32, length: Duration) -> Result<(Vec<Duration>, f64)> {
    let from = Instant::now() + WARM_UP;
    let agents = (0..devices).step_by(DEVICES_PER_AGENT as usize).map(|first| {
        play_agent(
            fleet.remote.clone(),
            DEVICES_PER_AGENT.min(devices - first),
            from,
            from + length,
        )
    });
    let agents = JoinSet::from_iter(agents);
    tokio::time::sleep_until(from.into()).await;
    let before = fleet.coordinator.cpu_time()?;
    tokio::time::sleep(length).await;
    let cores = (fleet.coordinator.cpu_time()? - before).div_duration_f64(length);
    let waits: Result<Vec<_>> = agents.join_all().await.into_iter().collect();
    Ok((waits?.concat(), cores))
}

async fn play_agent(
    remote: Remote,
    devices: u32,
    from: Instant,
    until: Instant,
) -> Result<Vec<Duration>> {
    let mut agent = Played::join(&remote).await?;
    // Each sleeper ends with the lease that its device has finished; the first ones spread out.
    let mut sleepers = JoinSet::new();
    for device in 0..devices {
        let delay = JOB.mul_f64((random_id() % 1000) as f64 / 1000.0);
        sleepers.spawn(after(delay, device, None));
    }
    let (mut asked, mut waits) = (vec![None::<Instant>; devices as usize], Vec::new());
    let mut heartbeats = tokio::time::interval(Duration::from_secs(4));
    // A device that still waits at the end counts too.
    while Instant::now() < until || asked.iter().any(Option::is_some) {
        ensure!(Instant::now() < until + PATIENCE, "a device gets no job");
        tokio::select! {
            lease = agent.lease() => {
                let lease = lease?;
                let asked = asked[lease.device as usize].take().filter(|asked| *asked > from);
                waits.extend(asked.map(|asked| asked.elapsed()));
                sleepers.spawn(after(JOB, lease.device, Some(lease)));
            }
            Some(woken) = sleepers.join_next(), if Instant::now() < until => {
                let (device, lease) = woken?;
                asked[device as usize] = Some(Instant::now());
                agent.finish(device, lease)?;
            }
            () = tokio::time::sleep_until(until.into()), if Instant::now() < until => {}
            _ = heartbeats.tick() => agent.heartbeat()?,
        }
    }
    Ok(waits)
}

async fn after(delay: Duration, device: u32, lease: Option<Lease>) -> (u32, Option<Lease>) {
    tokio::time::sleep(delay).await;
    (device, lease)
}
