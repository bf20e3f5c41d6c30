//! An agent: one supervisor thread for each device, and one link to the coordinator.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use npufuzz_corpus::{Corpus, CorpusError};
use npufuzz_proto::{ClientError, Remote};
use npufuzz_sandbox::{SandboxError, Target};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::lab::{DeviceError, LabSettings};
use crate::link::{Link, Spool};
use crate::supervisor::{self, Card, Manners, Shared, WORKER_STEP};

pub struct AgentOptions {
    pub name: String,
    pub target: Target,
    pub devices: Vec<u32>,
    pub manners: Manners,
    pub sanitizer: Option<crate::Sanitizer>,
    /// Where hits wait on disk until the coordinator has stored them.
    pub spool: Option<PathBuf>,
}

/// How many processes an agent gives each device.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Capacity {
    /// Each takes jobs of its own. Only first phases and simulated devices may have several.
    pub workers: u32,
    /// See [`npufuzz_sandbox::Sandbox::keep_spares`]. The workers share them.
    pub spares: usize,
}

impl Default for Capacity {
    fn default() -> Self {
        Self { workers: 1, spares: 8 }
    }
}

pub struct Agent {
    link: Link,
    stop: CancellationToken,
}

#[derive(Debug, thiserror::Error)]
pub enum AgentError {
    #[error(transparent)]
    Device(#[from] DeviceError),
    #[error(transparent)]
    Coordinator(#[from] ClientError),
    #[error(transparent)]
    Corpus(#[from] CorpusError),
    #[error("card {0} is in use by another npufuzz; stop that one, or choose other --devices")]
    CardTaken(u32),
    #[error("cannot lock a card with {path}: {cause}; give --lock-dir a folder that you can write")]
    Lock { path: PathBuf, cause: io::Error },
    #[error("cannot keep hits in {path}: {cause}; give --spool a folder that you can write")]
    Spool { path: PathBuf, cause: io::Error },
    #[error("the supervisor of device {0} has died; this is a bug in npufuzz")]
    Supervisor(u32),
}

impl Agent {
    /// Locks the cards and starts a sandbox on each. It fails if none starts; where only some do,
    /// the others begin in quarantine. Cancelling `stop` drains the agent.
    pub async fn start(
        options: AgentOptions,
        stop: &CancellationToken,
    ) -> Result<Self, AgentError> {
        Self::start_with(options, Capacity::default(), stop).await
    }

    pub async fn start_with(
        options: AgentOptions,
        capacity: Capacity,
        stop: &CancellationToken,
    ) -> Result<Self, AgentError> {
        let workers = capacity.workers.max(1);
        let AgentOptions { name, target, devices, manners, sanitizer, spool } = options;
        let spool = Spool::open(spool)?;
        let claim = |device: &u32| Card::claim(*device, &manners);
        let cards = devices.iter().map(claim).collect::<Result<Vec<_>, _>>()?;
        let stop = stop.child_token();
        let shared = Arc::new(Shared {
            lab: LabSettings::from(&target),
            target,
            manners,
            spares: capacity.spares.div_ceil(workers as usize),
            sanitizer,
            corpus: Corpus::load(&[])?,
            known_good: OnceLock::new(),
            stop: stop.clone(),
        });
        let (events, inbox) = mpsc::unbounded_channel();
        let (mut link, mut starts) = (Link::new(name, inbox, spool), Vec::new());
        for (device, card) in devices.into_iter().zip(cards) {
            let others = Vec::from_iter((1..workers).map(|_| card.unlocked()));
            for (card, turn) in [card].into_iter().chain(others).zip(0..) {
                let worker = device + turn * WORKER_STEP;
                let (assignments, started) = supervisor::spawn(worker, card, &shared, &events);
                link.add_device(worker, assignments);
                starts.push((worker, started));
            }
        }
        let mut outcomes = Vec::new();
        for (device, started) in starts {
            match started.await.map_err(|_| AgentError::Supervisor(device))? {
                // No wait mends what the user has asked for.
                Err(error @ DeviceError::Sandbox(SandboxError::Devices(_))) => {
                    return Err(error.into());
                }
                outcome => outcomes.push(outcome),
            }
        }
        // A start that was abandoned is no failure.
        if !stop.is_cancelled() {
            outcomes.into_iter().reduce(|first, next| next.or(first)).transpose()?;
        }
        Ok(Self { link, stop })
    }

    /// Works until it is drained, or until the coordinator refuses it for good.
    pub async fn serve(mut self, remote: Remote) -> Result<(), AgentError> {
        let served = self.link.run(&remote, &self.stop).await;
        self.stop.cancel();
        self.link.finish_offline().await;
        served
    }
}
