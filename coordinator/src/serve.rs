//! A coordinator at work: its two ports, its clock and its writer.

mod admission;
mod connection;
mod grpc;
mod guard;
mod http;
mod tls;

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use npufuzz_proto::Token;
use tokio::net::TcpListener;
use tokio::task::{JoinSet, spawn_blocking};
use tokio_util::sync::CancellationToken;

pub use self::tls::Tls;
use crate::{Coordinator, Error, unix_now};

const TICK: Duration = Duration::from_millis(25);

/// A bound address, and what a caller needs to get in.
pub struct Port {
    listener: TcpListener,
    address: SocketAddr,
    token: Option<Token>,
    tls: Option<Tls>,
}

impl Port {
    pub async fn bind(
        address: SocketAddr,
        token: Option<Token>,
        tls: Option<Tls>,
    ) -> Result<Self, Error> {
        if !address.ip().to_canonical().is_loopback() {
            if token.is_none() {
                return Err(Error::Unprotected(address));
            }
            if tls.is_none() {
                tracing::warn!("{address} has no TLS, so the token crosses the network in clear");
            }
        }
        let unusable = |cause| Error::Listen { address, cause };
        let listener = TcpListener::bind(address).await.map_err(unusable)?;
        Ok(Self { address: listener.local_addr().map_err(unusable)?, listener, token, tls })
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }
}

impl Coordinator {
    /// Serves until `stop` is cancelled or the store fails, and leaves everything on disk.
    pub async fn serve(
        self,
        grpc: Port,
        http: Option<Port>,
        stop: CancellationToken,
    ) -> Result<(), Error> {
        self.farm().rejudge();
        let mut tasks = JoinSet::new();
        tasks.spawn(grpc::serve(self.clone(), grpc));
        if let Some(port) = http {
            tasks.spawn(http::serve(self.clone(), port));
        }
        tasks.spawn(self.clone().keep_time());
        tasks.spawn(self.clone().keep_writing());
        tasks.spawn(self.clone().keep_reporting());
        tasks.spawn(self.clone().keep_sweeping());
        let ended = stop.run_until_cancelled(tasks.join_next()).await.flatten();
        tasks.shutdown().await;
        self.farm().close();
        if let Some(ended) = ended {
            ended.map_err(|error| Error::Server(error.to_string()))??;
        }
        self.blocking(|coordinator| coordinator.commit().map(|_| coordinator.snapshot())).await?;
        self.blocking(|coordinator| {
            coordinator.sweep_blobs(Duration::ZERO);
            coordinator.write_drafts()
        })
        .await
    }

    async fn keep_time(self) -> Result<(), Error> {
        loop {
            tokio::time::sleep(TICK).await;
            self.farm().tick(Instant::now());
        }
    }

    async fn keep_writing(self) -> Result<(), Error> {
        let storage = &self.config().storage;
        let bytes_per_second = f64::from(storage.max_write_kib_per_second) * 1024.0;
        let mut last_snapshot = self.store().last_snapshot().unwrap_or(0);
        loop {
            let written = self.blocking(Self::commit).await?;
            if unix_now().abs_diff(last_snapshot) >= storage.snapshot_every.as_secs() {
                last_snapshot = unix_now();
                self.blocking(|coordinator| {
                    coordinator.snapshot();
                    Ok(())
                })
                .await?;
            }
            let pause = Duration::from_secs_f64(written as f64 / bytes_per_second);
            tokio::time::sleep(pause.max(storage.flush_every)).await;
        }
    }

    /// A farm without a fresh snapshot still works, and an alert watches their age.
    fn snapshot(&self) {
        if let Err(error) = self.store().snapshot() {
            tracing::error!("no snapshot was taken: {error}");
        }
    }

    /// Runs what may wait for the disk away from the threads that serve agents.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let coordinator = self.clone();
        let done = spawn_blocking(move || work(&coordinator)).await;
        done.map_err(|error| Error::Server(error.to_string()))?
    }
}
