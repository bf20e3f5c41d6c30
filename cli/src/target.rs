//! The TARGET flags: which installation to call, on which devices, within which limits.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use bytesize::ByteSize;
use clap::error::ErrorKind;
use npufuzz_sandbox::{Target, describe_platform, find_cann_home};
use tempfile::TempDir;

pub const NO_TARGET: &str = "pass --sim or --cann-home DIR, or source CANN's set_env.sh";

#[derive(clap::Args)]
pub struct TargetArgs {
    /// Use the built-in simulator
    #[arg(long, conflicts_with = "cann_home")]
    pub sim: bool,
    /// The CANN installation [default: $ASCEND_HOME_PATH, or else where the installer puts it]
    #[arg(long, value_name = "DIR")]
    pub cann_home: Option<PathBuf>,
    /// The devices to use, such as 0,1; required where a real host has several
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    pub devices: Vec<u32>,
    /// Make first-phase calls alone, and launch nothing
    #[arg(long)]
    pub host_only: bool,
    /// The base limit for each call
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = parse_timeout)]
    pub timeout: Duration,
    /// The most memory that one call's tensors may take
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = parse_size)]
    pub memory_limit: u64,
    /// The most host memory that the library may take during calls
    #[arg(long, value_name = "SIZE", default_value = "4GiB", value_parser = parse_size)]
    pub host_memory_limit: u64,
    /// Run the sandbox process under this command, whose words are split at spaces
    #[arg(long, value_name = "COMMAND", env = "NPUFUZZ_SANDBOX_WRAPPER")]
    pub wrapper: Option<String>,
    /// Give each tensor its own allocation and no guards, for a sanitizer as --wrapper
    #[arg(long)]
    pub separate_allocations: bool,
}

/// Must outlive its sandboxes, since it owns the simulator's folder.
pub struct OpenTarget {
    pub target: Target,
    pub devices: Vec<u32>,
    _simulator: Option<TempDir>,
}

impl TargetArgs {
    /// Finds the installation, and asks its runtime for the devices.
    pub fn open(&self) -> anyhow::Result<OpenTarget> {
        let mut open = self.locate()?;
        open.devices = describe_platform(&open.target)?.choose_devices(&self.devices)?;
        Ok(open)
    }

    /// Starts no process, and so leaves the devices as they were given.
    pub fn locate(&self) -> anyhow::Result<OpenTarget> {
        Ok(self.try_locate()?.unwrap_or_else(|| exit_without_target()))
    }

    /// None if no installation is named or found.
    pub fn try_locate(&self) -> anyhow::Result<Option<OpenTarget>> {
        let simulator = self.sim.then(unpack_simulator).transpose()?;
        let home = (simulator.as_ref().map(|folder| folder.path().to_owned()))
            .or_else(|| self.cann_home.clone())
            .or_else(find_cann_home);
        let Some(home) = home else { return Ok(None) };
        let executable = std::env::current_exe().context("cannot find this program's own file")?;
        let mut target = Target {
            host_only: self.host_only,
            timeout: self.timeout,
            memory_limit: self.memory_limit,
            host_memory_limit: self.host_memory_limit,
            wrapper: self
                .wrapper
                .iter()
                .flat_map(|words| words.split_whitespace())
                .map(OsString::from)
                .collect(),
            separate_allocations: self.separate_allocations,
            ..Target::new(executable, home)
        };
        if self.sim {
            // A real installation's packages must not be loaded over the simulated runtime.
            target = target.with_env("ASCEND_CUSTOM_OPP_PATH", "").with_env("ASCEND_OPP_PATH", "");
        }
        Ok(Some(OpenTarget { target, devices: self.devices.clone(), _simulator: simulator }))
    }
}

pub fn exit_without_target() -> ! {
    let advice =
        format!("nothing to fuzz: no CANN in ~/Ascend or /usr/local/Ascend; {NO_TARGET}\n");
    clap::Error::raw(ErrorKind::MissingRequiredArgument, advice).exit()
}

pub fn unpack_simulator() -> anyhow::Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("npufuzz-sim-").tempdir();
    let folder =
        folder.context("cannot unpack the simulator; point TMPDIR at a writable folder")?;
    npufuzz_sim::install(folder.path()).context("cannot unpack the simulator")?;
    Ok(folder)
}

fn parse_timeout(text: &str) -> Result<Duration, String> {
    let timeout = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let allowed = Duration::from_millis(1)..=Duration::from_secs(24 * 3600);
    allowed.contains(&timeout).then_some(timeout).ok_or_else(|| "give 1ms to 24h".to_owned())
}

pub fn parse_size(text: &str) -> Result<u64, String> {
    let size: ByteSize = text.parse()?;
    let allowed = ByteSize::kib(1)..=ByteSize::tib(1);
    allowed.contains(&size).then_some(size.as_u64()).ok_or_else(|| "give 1KiB to 1TiB".to_owned())
}
