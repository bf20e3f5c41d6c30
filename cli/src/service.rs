//! What the long-running commands share: a runtime, signals, and addresses.

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::LazyLock;
use std::{fs, thread};

use anyhow::Context;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::target::{OpenTarget, TargetArgs};

/// Ctrl-C, SIGTERM or SIGHUP cancels it. A second Ctrl-C or SIGTERM ends the process at once.
pub static STOP: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);

/// A runtime that watches for signals, and [`STOP`].
pub fn start() -> anyhow::Result<(Runtime, CancellationToken)> {
    // The runtime would panic.
    let thread = thread::Builder::new().spawn(|| ());
    thread
        .context("cannot start a thread; raise `ulimit -u` or the service's TasksMax")?
        .join()
        .ok();
    let runtime = Runtime::new()?;
    let entered = runtime.enter();
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = (!ignores_hangups()).then(|| signal(SignalKind::hangup())).transpose()?;
    runtime.spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                // A terminal that closes may send two.
                Some(()) = async { hangup.as_mut()?.recv().await }, if !STOP.is_cancelled() => {}
            }
            if STOP.is_cancelled() {
                std::process::exit(130);
            }
            tracing::info!("stopping; a second signal ends it at once");
            STOP.cancel();
            npufuzz_sandbox::abandon_slow_starts();
        }
    });
    drop(entered);
    Ok((runtime, STOP.clone()))
}

/// Told to stop while the runtime starts, it gives a target without devices, so that the command
/// comes to its usual end.
pub fn open_target(args: &TargetArgs) -> anyhow::Result<OpenTarget> {
    let opened = args.open();
    if !STOP.is_cancelled() {
        return opened;
    }
    let mut target = opened.or_else(|_| args.locate())?;
    target.devices.clear();
    Ok(target)
}

/// As under `nohup`. A handler would undo that.
fn ignores_hangups() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = ignored.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    ignored.is_some_and(|mask| mask >> (SignalKind::hangup().as_raw_value() - 1) & 1 == 1)
}

pub fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let found = text.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| "give HOST:PORT, such as 127.0.0.1:7470".to_owned())
}
