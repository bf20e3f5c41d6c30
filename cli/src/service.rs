//! What the long-running commands share: a runtime, signals, and addresses.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};

use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// A runtime, and a token that Ctrl-C or SIGTERM cancels. A second signal ends the process at once.
pub fn start() -> io::Result<(Runtime, CancellationToken)> {
    let (runtime, stop) = (Runtime::new()?, CancellationToken::new());
    let entered = runtime.enter();
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let asked = stop.clone();
    runtime.spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            if asked.is_cancelled() {
                std::process::exit(130);
            }
            tracing::info!("stopping; a second signal ends it at once");
            asked.cancel();
        }
    });
    drop(entered);
    Ok((runtime, stop))
}

pub fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let found = text.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| "give HOST:PORT, such as 127.0.0.1:7470".to_owned())
}
