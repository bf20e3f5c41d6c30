//! `npufuzz campaign`.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use npufuzz_coordinator::CampaignView;
use npufuzz_model::Soc;
use npufuzz_proto::request::Body;
use npufuzz_proto::steer_campaign::Action;
use npufuzz_proto::{ClientError, ListCampaigns, Scope, SteerCampaign};

use crate::progress::Progress;
use crate::scope::{ScopeArgs, start_campaign};
use crate::store::{Store, StoreArgs};
use crate::summary::Summary;
use crate::table::table;

const POLL: Duration = Duration::from_millis(200);
/// `--wait` outlasts a restart of the coordinator, as the campaign does.
const LONGEST_OUTAGE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Start a campaign
    Start(Start),
    /// Give out no more of a campaign's jobs, and stop its clock
    Pause(One),
    /// Go on with a paused campaign
    Resume(One),
    /// End a campaign for good
    Stop(One),
    /// Show a campaign's operators, what it leaves out, and the findings
    Show(One),
    /// List the campaigns
    List(StoreArgs),
}

#[derive(clap::Args)]
struct Start {
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    scope: ScopeArgs,
    /// Use only devices of this SoC, such as 910b or 950
    #[arg(long)]
    soc: Option<Soc>,
    /// The campaign with the highest goes first, and equals take turns
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    priority: i32,
    /// Wait for its end, and print its summary
    #[arg(long, conflicts_with = "state")]
    wait: bool,
}

#[derive(clap::Args)]
struct One {
    /// The campaign's number
    id: u64,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(Args { command, json }: Args) -> anyhow::Result<ExitCode> {
    match command {
        Command::Start(args) => start(&args, json)?,
        Command::Pause(campaign) => steer(&campaign, Action::Pause, json)?,
        Command::Resume(campaign) => steer(&campaign, Action::Resume, json)?,
        Command::Stop(campaign) => steer(&campaign, Action::Stop, json)?,
        Command::Show(One { id, store }) => Summary::of(&mut store.read()?, id)?.print(json)?,
        Command::List(store) => list(&store, json)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn start(args: &Start, json: bool) -> anyhow::Result<()> {
    // Each agent has its own memory limit.
    let (seeds, mut store) = (args.scope.read_seeds(u64::MAX)?, args.store.open()?);
    let soc = args.soc.map(|soc| soc.to_string());
    let scope = Scope { soc, priority: args.priority, ..args.scope.to_scope() };
    let campaign = start_campaign(&mut store, scope, seeds)?;
    if !args.wait {
        return print_state(&campaign, json);
    }
    tracing::info!("campaign {} is running; it goes on if you stop waiting", campaign.id);
    wait(&mut store, &campaign)?;
    let summary = Summary::of(&mut store, campaign.id)?;
    summary.check()?;
    summary.print(json)
}

fn wait(store: &mut Store, campaign: &CampaignView) -> anyhow::Result<()> {
    let (mut progress, mut last_answer) = (Progress::new(campaign)?, Instant::now());
    loop {
        match progress.poll(store) {
            Ok(true) => return Ok(()),
            Ok(false) => last_answer = Instant::now(),
            Err(error) => {
                let is_outage =
                    matches!(error.downcast_ref(), Some(ClientError::Unreachable { .. }));
                if !is_outage || last_answer.elapsed() > LONGEST_OUTAGE {
                    return Err(error);
                }
            }
        }
        std::thread::sleep(POLL);
    }
}

fn steer(campaign: &One, action: Action, json: bool) -> anyhow::Result<()> {
    let request = Body::SteerCampaign(SteerCampaign { id: campaign.id, action: action.into() });
    print_state(&campaign.store.open()?.ask(request)?, json)
}

fn print_state(campaign: &CampaignView, json: bool) -> anyhow::Result<()> {
    let line = match json {
        true => serde_json::to_string(campaign)?,
        false => format!("campaign {} is {}", campaign.id, campaign.state),
    };
    Ok(writeln!(io::stdout(), "{line}")?)
}

fn list(store: &StoreArgs, json: bool) -> anyhow::Result<()> {
    let campaigns: Vec<CampaignView> = store.read()?.ask(Body::ListCampaigns(ListCampaigns {}))?;
    let header = ["ID", "STATE", "CASES", "TIME", "PRIORITY", "SOC", "OPERATORS"];
    let text = match json {
        true => serde_json::to_string(&campaigns)?,
        false => table(header, campaigns.iter().map(row)),
    };
    Ok(writeln!(io::stdout(), "{text}")?)
}

fn row(campaign: &CampaignView) -> [String; 7] {
    let time = |seconds: f64| humantime::format_duration(Duration::from_secs(seconds as u64));
    let of = |used: String, limit: Option<String>| match limit {
        Some(limit) => format!("{used} of {limit}"),
        None => used,
    };
    [
        campaign.id.to_string(),
        campaign.state.to_string(),
        of(campaign.counts.cases.to_string(), campaign.max_cases.map(|most| most.to_string())),
        of(time(campaign.seconds).to_string(), campaign.max_seconds.map(|s| time(s).to_string())),
        campaign.priority.to_string(),
        campaign.soc.map_or("any", Soc::name).to_owned(),
        campaign.patterns.join(","),
    ]
}
