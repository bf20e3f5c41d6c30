//! `npufuzz agent`.

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use npufuzz_agent::Agent;

use crate::cards::CardArgs;
use crate::service;
use crate::store::AccessArgs;
use crate::target::TargetArgs;

#[derive(clap::Args)]
pub struct Args {
    /// The coordinator's --listen address, such as http://127.0.0.1:7470
    #[arg(long, value_name = "URL")]
    coordinator: String,
    #[command(flatten)]
    access: AccessArgs,
    #[command(flatten)]
    target: TargetArgs,
    /// The agent's name on pages and in metrics [default: the host's name]
    #[arg(long, env = "NPUFUZZ_AGENT_NAME")]
    name: Option<String>,
    /// Where hits wait until the coordinator has them [default: ~/.local/state/npufuzz/spool]
    #[arg(long, value_name = "DIR")]
    spool: Option<PathBuf>,
    #[command(flatten)]
    cards: CardArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let remote = args.access.remote(&args.coordinator)?;
    let (runtime, stop) = service::start()?;
    let target = service::open_target(&args.target)?;
    let host = || rustix::system::uname().nodename().to_string_lossy().into_owned();
    let mut options =
        args.cards.agent_options(args.name.unwrap_or_else(host), &target, args.target.sim);
    options.spool = Some(args.spool.unwrap_or_else(default_spool));
    runtime.block_on(async {
        let agent = Agent::start_with(options, args.cards.capacity(), &stop).await?;
        tracing::info!("devices {:?} take jobs from {}", target.devices, args.coordinator);
        agent.serve(remote).await
    })?;
    Ok(ExitCode::SUCCESS)
}

fn default_spool() -> PathBuf {
    let state = env::var_os("XDG_STATE_HOME").filter(|state| !state.is_empty()).map(PathBuf::from);
    let in_home = || env::home_dir().map(|home| home.join(".local/state"));
    state.or_else(in_home).unwrap_or_else(env::temp_dir).join("npufuzz/spool")
}
