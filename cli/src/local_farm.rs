//! A coordinator and an agent on loopback, for one command.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use npufuzz_agent::{Agent, AgentError, AgentOptions, Capacity};
use npufuzz_coordinator::{CampaignView, Config, Coordinator, DeviceView, Port};
use npufuzz_corpus::Corpus;
use npufuzz_proto::request::Body;
use npufuzz_proto::steer_campaign::Action;
use npufuzz_proto::{
    DeviceState, ListCampaigns, ListDevices, Remote, ShowCampaign, SteerCampaign, Token,
};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::progress::Progress;
use crate::service::STOP;
use crate::store::Store;

const POLL: Duration = Duration::from_millis(40);
/// An agent waits for its devices for ever; someone at a terminal does not.
const PATIENCE_WITH_SICK_DEVICES: Duration = Duration::from_secs(40);

pub struct LocalFarm {
    agent: JoinHandle<Result<(), AgentError>>,
    coordinator: JoinHandle<Result<(), npufuzz_coordinator::Error>>,
    stop_agent: CancellationToken,
    stop_coordinator: CancellationToken,
}

/// Where to serve the pages.
pub struct Pages<'a> {
    pub address: SocketAddr,
    pub token_file: Option<&'a Path>,
}

/// Opens a state, and stops the campaigns that an earlier command left unfinished.
pub fn open(state: &Path, is_kept: bool, corpus: Corpus) -> anyhow::Result<Coordinator> {
    let mut config = Config::default();
    // Someone is watching, and one process needs no economy of messages.
    config.jobs.length = Duration::from_millis(500);
    config.storage.flush_every = Duration::from_millis(200);
    config.storage.snapshots_kept = if is_kept { 3 } else { 0 };
    let coordinator = Coordinator::open(state, corpus, config)?;
    coordinator.spare_others_snapshots();
    let mut store = Store::Local(coordinator.clone());
    let earlier: Vec<CampaignView> = store.ask(Body::ListCampaigns(ListCampaigns {}))?;
    for campaign in earlier.iter().filter(|campaign| !campaign.state.is_over()) {
        tracing::warn!("stopping campaign {}, which was left unfinished", campaign.id);
        stop_campaign(&mut store, campaign.id)?;
    }
    Ok(coordinator)
}

pub fn wait_for_devices(store: &mut Store, must_stop: impl Fn() -> bool) -> anyhow::Result<()> {
    while devices(store)?.iter().all(|device| is_in(device, DeviceState::Starting)) && !must_stop()
    {
        std::thread::sleep(POLL / 8);
    }
    Ok(())
}

/// Shows a campaign's progress until it is over. The inner error is the trouble that ended it
/// early; its results stand all the same.
pub fn watch(
    store: &mut Store,
    campaign: &CampaignView,
    must_stop: impl Fn() -> bool,
) -> anyhow::Result<anyhow::Result<()>> {
    let (mut progress, mut last_healthy) = (Progress::new(campaign)?, Instant::now());
    loop {
        let is_over = progress.poll(store)?;
        let health = check_health(&devices(store)?);
        if health.is_ok() {
            last_healthy = Instant::now();
        }
        if is_over {
            return Ok(if has_cases(store, campaign.id)? { Ok(()) } else { health });
        }
        if must_stop() || last_healthy.elapsed() > PATIENCE_WITH_SICK_DEVICES {
            // It may have finished meanwhile.
            stop_campaign(store, campaign.id).ok();
            return Ok(if must_stop() { Ok(()) } else { health });
        }
        std::thread::sleep(POLL);
    }
}

fn has_cases(store: &mut Store, campaign: u64) -> anyhow::Result<bool> {
    let show = ShowCampaign { id: campaign };
    Ok(store.ask::<CampaignView>(Body::ShowCampaign(show))?.counts.cases > 0)
}

fn check_health(devices: &[DeviceView]) -> anyhow::Result<()> {
    match devices {
        [first, ..] if devices.iter().all(|device| is_in(device, DeviceState::Quarantined)) => {
            bail!(
                "every device is quarantined; on device {}, {}. Check `npu-smi info`",
                first.device,
                first.detail
            )
        }
        _ => Ok(()),
    }
}

/// Without those that the state remembers of other agents.
fn devices(store: &mut Store) -> anyhow::Result<Vec<DeviceView>> {
    let devices: Vec<DeviceView> = store.ask(Body::ListDevices(ListDevices {}))?;
    Ok(devices.into_iter().filter(|device| !device.is_lost()).collect())
}

fn is_in(device: &DeviceView, state: DeviceState) -> bool {
    device.state == state.name()
}

fn stop_campaign(store: &mut Store, id: u64) -> anyhow::Result<CampaignView> {
    store.ask(Body::SteerCampaign(SteerCampaign { id, action: Action::Stop.into() }))
}

impl LocalFarm {
    pub async fn start(
        coordinator: Coordinator,
        options: AgentOptions,
        capacity: Capacity,
        pages: Option<Pages<'_>>,
    ) -> anyhow::Result<Self> {
        // Other users of the host can reach loopback too.
        let token = Some(Token::random().context("cannot read /dev/urandom")?);
        let grpc = Port::bind((Ipv4Addr::LOCALHOST, 0).into(), token.clone(), None).await?;
        let remote = Remote::new(&grpc.url(), token, None)?;
        let mut http = None;
        if let Some(Pages { address, token_file }) = pages {
            let port = Port::bind(address, Token::find(token_file)?, None).await?;
            tracing::info!("pages and metrics are at {}", http.insert(port).url());
        }
        let (stop_agent, stop_coordinator) = (STOP.child_token(), CancellationToken::new());
        let agent = Agent::start_with(options, capacity, &stop_agent).await?;
        Ok(Self {
            coordinator: tokio::spawn(coordinator.serve(grpc, http, stop_coordinator.clone())),
            agent: tokio::spawn(agent.serve(remote)),
            stop_agent,
            stop_coordinator,
        })
    }

    pub fn has_failed(&self) -> bool {
        self.agent.is_finished() || self.coordinator.is_finished()
    }

    /// The agent goes first, so that its last reports are counted.
    pub async fn stop(self) -> anyhow::Result<()> {
        self.stop_agent.cancel();
        let drained = self.agent.await;
        self.stop_coordinator.cancel();
        self.coordinator.await??;
        Ok(drained??)
    }
}
