//! `npufuzz run`: a coordinator and an agent on loopback, for one campaign.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use npufuzz_agent::{Agent, AgentError, AgentOptions};
use npufuzz_coordinator::{CampaignView, Config, Coordinator, DeviceView, Port};
use npufuzz_proto::request::Body;
use npufuzz_proto::steer_campaign::Action;
use npufuzz_proto::{DeviceState, ListCampaigns, ListDevices, Remote, SteerCampaign, Token};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::cards::CardArgs;
use crate::corpus::CorpusArgs;
use crate::gate::GateArgs;
use crate::progress::Progress;
use crate::scope::ScopeArgs;
use crate::service::{self, parse_address};
use crate::store::Store;
use crate::summary::Summary;
use crate::target::TargetArgs;

const POLL: Duration = Duration::from_millis(40);
/// An agent waits for its devices for ever; someone at a terminal does not.
const PATIENCE_WITH_SICK_DEVICES: Duration = Duration::from_secs(40);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    corpus: CorpusArgs,
    /// Keep findings in this folder, and add to those that it holds [default: a temporary one]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Serve the pages and /metrics at this address
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    http: Option<SocketAddr>,
    /// A file that holds the token for the pages [default: the token in $NPUFUZZ_TOKEN]
    #[arg(long, value_name = "FILE", env = "NPUFUZZ_TOKEN_FILE")]
    token_file: Option<PathBuf>,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cards: CardArgs,
    #[command(flatten)]
    gate: GateArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let started = Instant::now();
    let (runtime, interrupted) = service::start()?;
    let target = args.target.open()?;
    let temporary = tempfile::Builder::new().prefix("npufuzz-state-").tempdir()?;
    let gate = args.gate.open(args.state.as_deref(), temporary.path())?;
    let state = gate.as_ref().map(|gate| gate.state.as_path()).or(args.state.as_deref());
    let coordinator = open(state.unwrap_or(temporary.path()), &args)?;
    let mut store = Store::Local(coordinator.clone());

    let options = args.cards.agent_options("local".into(), &target, args.target.sim);
    let farm = runtime.block_on(LocalFarm::start(coordinator, options, &args))?;
    let fuzzed = fuzz(&mut store, &args.scope, || interrupted.is_cancelled() || farm.has_failed());
    runtime.block_on(farm.stop())?;

    let (campaign, trouble) = fuzzed?;
    let mut summary = Summary::of(&mut store, campaign)?;
    summary.campaign.seconds = started.elapsed().as_secs_f64();
    summary.check()?;
    summary.print(args.json)?;
    trouble?;
    gate.map_or(Ok(ExitCode::SUCCESS), |gate| gate.decide(&summary, &target, &args.corpus.load()?))
}

fn open(state: &Path, args: &Args) -> anyhow::Result<Coordinator> {
    let mut config = Config::default();
    // Someone is watching, and one process needs no economy of messages.
    config.jobs.length = Duration::from_millis(500);
    config.storage.flush_every = Duration::from_millis(200);
    config.storage.snapshots_kept = if args.state.is_some() { 3 } else { 0 };
    let coordinator = Coordinator::open(state, args.corpus.load_checked()?, config)?;
    let mut store = Store::Local(coordinator.clone());
    let earlier: Vec<CampaignView> = store.ask(Body::ListCampaigns(ListCampaigns {}))?;
    for campaign in earlier.iter().filter(|campaign| !campaign.state.is_over()) {
        tracing::warn!("stopping campaign {}, which was left unfinished", campaign.id);
        stop_campaign(&mut store, campaign.id)?;
    }
    Ok(coordinator)
}

/// Returns the campaign, and the trouble that ended it early; its results stand all the same.
fn fuzz(
    store: &mut Store,
    scope: &ScopeArgs,
    must_stop: impl Fn() -> bool,
) -> anyhow::Result<(u64, anyhow::Result<()>)> {
    while devices(store)?.iter().all(|device| is_in(device, DeviceState::Starting)) && !must_stop()
    {
        std::thread::sleep(POLL / 8);
    }
    let campaign: CampaignView = store.ask(Body::StartCampaign(scope.to_scope()))?;
    if campaign.budget_used().is_none() {
        tracing::info!("no --cases or --duration is given, so this runs until Ctrl-C");
    }
    let (mut progress, mut last_healthy) = (Progress::new(&campaign)?, Instant::now());
    loop {
        let is_over = progress.poll(store)?;
        let health = check_health(&devices(store)?);
        if health.is_ok() {
            last_healthy = Instant::now();
        }
        if is_over {
            return Ok((campaign.id, if has_cases(store, campaign.id)? { Ok(()) } else { health }));
        }
        if must_stop() || last_healthy.elapsed() > PATIENCE_WITH_SICK_DEVICES {
            // It may have finished meanwhile.
            stop_campaign(store, campaign.id).ok();
            return Ok((campaign.id, if must_stop() { Ok(()) } else { health }));
        }
        std::thread::sleep(POLL);
    }
}

fn has_cases(store: &mut Store, campaign: u64) -> anyhow::Result<bool> {
    let show = npufuzz_proto::ShowCampaign { id: campaign };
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

fn devices(store: &mut Store) -> anyhow::Result<Vec<DeviceView>> {
    store.ask(Body::ListDevices(ListDevices {}))
}

fn is_in(device: &DeviceView, state: DeviceState) -> bool {
    device.state == state.name()
}

fn stop_campaign(store: &mut Store, id: u64) -> anyhow::Result<CampaignView> {
    store.ask(Body::SteerCampaign(SteerCampaign { id, action: Action::Stop.into() }))
}

struct LocalFarm {
    agent: JoinHandle<Result<(), AgentError>>,
    coordinator: JoinHandle<Result<(), npufuzz_coordinator::Error>>,
    stop_agent: CancellationToken,
    stop_coordinator: CancellationToken,
}

impl LocalFarm {
    async fn start(
        coordinator: Coordinator,
        options: AgentOptions,
        args: &Args,
    ) -> anyhow::Result<Self> {
        // Other users of the host can reach loopback too.
        let token = Some(Token::random().context("cannot read /dev/urandom")?);
        let grpc = Port::bind((Ipv4Addr::LOCALHOST, 0).into(), token.clone(), None).await?;
        let remote = Remote::new(&grpc.url(), token, None)?;
        let mut http = None;
        if let Some(address) = args.http {
            let port = Port::bind(address, Token::find(args.token_file.as_deref())?, None).await?;
            tracing::info!("pages and metrics are at {}", http.insert(port).url());
        }
        let (stop_agent, stop_coordinator) = (CancellationToken::new(), CancellationToken::new());
        let agent = Agent::start(options, &stop_agent).await?;
        Ok(Self {
            coordinator: tokio::spawn(coordinator.serve(grpc, http, stop_coordinator.clone())),
            agent: tokio::spawn(agent.serve(remote)),
            stop_agent,
            stop_coordinator,
        })
    }

    fn has_failed(&self) -> bool {
        self.agent.is_finished() || self.coordinator.is_finished()
    }

    /// The agent goes first, so that its last reports are counted.
    async fn stop(self) -> anyhow::Result<()> {
        self.stop_agent.cancel();
        let drained = self.agent.await;
        self.stop_coordinator.cancel();
        self.coordinator.await??;
        Ok(drained??)
    }
}
