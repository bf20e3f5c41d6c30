//! `npufuzz devices`.

use std::io::{self, Write};
use std::process::ExitCode;

use npufuzz_coordinator::DeviceView;
use npufuzz_proto::ListDevices;
use npufuzz_proto::request::Body;

use crate::finding_table::printable;
use crate::store::StoreArgs;
use crate::table::table;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    store: StoreArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let devices: Vec<DeviceView> = args.store.read()?.ask(Body::ListDevices(ListDevices {}))?;
    let text = match args.json {
        true => serde_json::to_string(&devices)?,
        false if devices.is_empty() => "No agent is connected.".to_owned(),
        false => {
            table(["AGENT", "DEVICE", "CHIP", "BUILD", "STATE", ""], devices.into_iter().map(row))
        }
    };
    writeln!(io::stdout(), "{text}")?;
    Ok(ExitCode::SUCCESS)
}

fn row(device: DeviceView) -> [String; 6] {
    let (chip, build) = device.build.map(|build| (build.chip, build.id)).unwrap_or_default();
    [device.agent, device.device.to_string(), chip, build, device.state, printable(&device.detail)]
}
