//! Plays a fleet against a running coordinator, and prints how long its devices wait for jobs.
//!
//! `cargo run --example load -- URL DEVICES SECONDS`. Give the coordinator a state of its own: this
//! starts a campaign on all operators, and reports cases that never ran.

use std::error::Error;
use std::time::{Duration, Instant};

use npufuzz_model::{Counts, Job, JobResult, ServedBy, Work};
use npufuzz_proto::from_agent::Body;
use npufuzz_proto::{
    DeviceState, DeviceStatus, FromAgent, Heartbeat, Hello, Installation, Lease, Remote, Report,
    Scope, Usage, random_id, report, request, to_agent, to_json,
};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio_stream::wrappers::UnboundedReceiverStream;

const DEVICES_PER_AGENT: u32 = 8;
const JOB: Duration = Duration::from_secs(2);
/// Waits count after this, when every device has joined and every contract has been parsed.
const WARM_UP: Duration = Duration::from_secs(6);

type Fallible<T> = Result<T, Box<dyn Error + Send + Sync>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Fallible<()> {
    let [_, url, devices, seconds] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: load URL DEVICES SECONDS".into());
    };
    let (remote, devices) = (Remote::new(url, None, None)?, devices.parse::<u32>()?);
    remote.connect().await?.ask(request::Body::StartCampaign(Scope::default())).await?;
    let from = Instant::now() + WARM_UP;
    let until = from + Duration::from_secs(seconds.parse()?);
    let agents = (0..devices).step_by(DEVICES_PER_AGENT as usize).map(|first| {
        play_agent(remote.clone(), DEVICES_PER_AGENT.min(devices - first), from, until)
    });
    let mut waits = Vec::new();
    for agent in JoinSet::from_iter(agents).join_all().await {
        waits.extend(agent?);
    }
    waits.sort();
    let at = |percent: usize| waits.get(waits.len() * percent / 100).ok_or("no job came");
    println!(
        "{devices} devices, {} jobs: median wait {:?}, p99 {:?}",
        waits.len(),
        at(50)?,
        at(99)?
    );
    Ok(())
}

async fn play_agent(
    remote: Remote,
    devices: u32,
    from: Instant,
    until: Instant,
) -> Fallible<Vec<Duration>> {
    let (outbox, outgoing) = unbounded_channel();
    let hello = Hello { name: "load".into(), instance: random_id(), version: "load".into() };
    outbox.send(Body::Hello(hello).into())?;
    let mut incoming = remote.connect().await?.work(UnboundedReceiverStream::new(outgoing)).await?;
    // Each sleeper ends with the lease that its device has finished; the first ones spread out.
    let mut sleepers = JoinSet::new();
    for device in 0..devices {
        let delay = JOB.mul_f64((random_id() % 1000) as f64 / 1000.0);
        sleepers.spawn(after(delay, device, None));
    }
    let (mut asked, mut waits) = (vec![Instant::now(); devices as usize], Vec::new());
    let mut heartbeats = tokio::time::interval(Duration::from_secs(4));
    while Instant::now() < until {
        tokio::select! {
            message = incoming.message() => {
                if let Some(to_agent::Body::Lease(lease)) = message?.ok_or("the stream ended")?.body {
                    let asked = asked[lease.device as usize];
                    waits.extend((asked > from).then(|| asked.elapsed()));
                    sleepers.spawn(after(JOB, lease.device, Some(lease)));
                }
            }
            Some(woken) = sleepers.join_next() => {
                let (device, lease) = woken?;
                asked[device as usize] = Instant::now();
                finish(&outbox, device, lease)?;
            }
            _ = heartbeats.tick() => outbox.send(Body::Heartbeat(Heartbeat::default()).into())?,
        }
    }
    Ok(waits)
}

async fn after(delay: Duration, device: u32, lease: Option<Lease>) -> (u32, Option<Lease>) {
    tokio::time::sleep(delay).await;
    (device, lease)
}

/// Reports the lease, if there was one, and asks for the next.
fn finish(outbox: &UnboundedSender<FromAgent>, device: u32, lease: Option<Lease>) -> Fallible<()> {
    let build = br#"{"id":"load","soc":"910b","chip":"Ascend910B3","simulated":true}"#.to_vec();
    let installation = Installation { build_json: build, ..Installation::default() };
    let news = lease.is_none().then(|| installation.clone());
    if let Some(lease) = lease {
        let job: Job = serde_json::from_slice(&lease.job_json)?;
        let cases = if let Work::Fuzz(work) = &job.work { work.cases } else { 0 };
        let counts = Counts { cases, accepted: cases, ..Counts::default() };
        let result = JobResult { counts, indices: cases, ..JobResult::default() };
        let report = Report {
            lease: lease.id,
            device,
            operator: job.operator,
            contract_hash: lease.contract_hash,
            installation: Some(installation),
            served_by_json: to_json(&ServedBy::default()),
            usage: Some(Usage { device_micros: JOB.as_micros() as u64, ..Usage::default() }),
            outcome: Some(report::Outcome::ResultJson(to_json(&result))),
        };
        outbox.send(Body::Report(report).into())?;
    }
    let state = DeviceState::Idle.into();
    let status = DeviceStatus { device, state, installation: news, reason: String::new() };
    Ok(outbox.send(Body::Device(status).into())?)
}
