//! The agent's end of the job stream. It outlives any one connection.

mod blobs;
mod spool;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use npufuzz_proto::from_agent::Body;
use npufuzz_proto::{
    ClientError, DeviceState, DeviceStatus, FromAgent, Goodbye, Heartbeat, Hello, Lease, Remote,
    Report, Welcome, random_id, to_agent,
};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;

pub(crate) use self::blobs::Blobs;
pub(crate) use self::spool::Spool;
use crate::AgentError;
use crate::supervisor::{Assignment, Assignments, ContractSource, Event};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(15);
/// How long a drained agent waits for its last reports to be stored.
const DRAIN_GRACE: Duration = Duration::from_secs(10);

pub(crate) struct Link {
    hello: Hello,
    events: UnboundedReceiver<Event>,
    /// Those whose supervisors still run.
    devices: BTreeMap<u32, Device>,
    contracts: HashMap<String, Arc<ContractSource>>,
    /// The farm of the last `Welcome`, and its reports that are not yet stored.
    farm: u64,
    unstored: BTreeMap<u64, Report>,
    spool: Spool,
    outbox: Option<UnboundedSender<FromAgent>>,
    retry: Duration,
}

struct Device {
    /// `None` once the agent drains.
    assignments: Option<Assignments>,
    /// All that a new stream must be told.
    status: DeviceStatus,
    /// The running lease, with its farm.
    lease: Option<(u64, u64)>,
}

impl Link {
    pub fn new(name: String, events: UnboundedReceiver<Event>, spool: Spool) -> Self {
        Self {
            hello: Hello { name, instance: random_id(), version: env!("CARGO_PKG_VERSION").into() },
            events,
            devices: BTreeMap::new(),
            contracts: HashMap::new(),
            farm: 0,
            unstored: BTreeMap::new(),
            spool,
            outbox: None,
            retry: FIRST_RETRY,
        }
    }

    pub fn add_device(&mut self, device: u32, assignments: Assignments) {
        let status = DeviceStatus { device, ..DeviceStatus::default() };
        self.devices.insert(device, Device { assignments: Some(assignments), status, lease: None });
    }

    pub async fn run(
        &mut self,
        remote: &Remote,
        stop: &CancellationToken,
    ) -> Result<(), AgentError> {
        let blobs = Arc::new(Blobs::new(remote.clone()));
        while !stop.is_cancelled() {
            let ended = self.connection(remote, &blobs, stop).await;
            self.outbox = None;
            match ended {
                Err(AgentError::Coordinator(error @ ClientError::Unreachable { .. })) => {
                    tracing::warn!("{error}");
                }
                Ok(()) => {}
                fatal => return fatal,
            }
            // Spread out, so that a fleet does not come back all at once.
            let pause = self.retry.mul_f64(0.5 + (random_id() % 512) as f64 / 1024.0);
            self.retry = (self.retry * 2).min(LONGEST_RETRY);
            self.meanwhile(stop, tokio::time::sleep(pause)).await?;
        }
        Ok(())
    }

    /// Waits for the supervisors to end, and keeps their last hits on disk.
    pub async fn finish_offline(&mut self) {
        self.drain();
        while !self.devices.is_empty()
            && let Some(event) = self.events.recv().await
        {
            self.on_event(event).ok();
        }
    }

    /// Ends when the stream does, or when the agent has drained.
    async fn connection(
        &mut self,
        remote: &Remote,
        blobs: &Arc<Blobs>,
        stop: &CancellationToken,
    ) -> Result<(), AgentError> {
        let (outbox, outgoing) = mpsc::unbounded_channel();
        outbox.send(Body::Hello(self.hello.clone()).into()).ok();
        let open = async {
            let mut client = remote.connect().await?;
            let mut incoming = client.work(UnboundedReceiverStream::new(outgoing)).await?;
            let first = incoming.message().await.map_err(|status| client.explain(&status))?;
            Ok::<_, ClientError>((client, incoming, first.and_then(|message| message.body)))
        };
        let Some((client, mut incoming, Some(to_agent::Body::Welcome(welcome)))) =
            self.meanwhile(stop, open).await?.transpose()?
        else {
            return Ok(());
        };
        let period = Duration::from_millis(welcome.heartbeat_millis.max(1).into());
        self.on_welcome(&welcome, outbox);

        let (mut next_heartbeat, mut give_up) = (Instant::now(), None);
        while !(self.devices.is_empty() && self.unstored.is_empty()) {
            if self.devices.is_empty() {
                give_up.get_or_insert(Instant::now() + DRAIN_GRACE);
            }
            tokio::select! {
                message = incoming.message() => match message.map_err(|s| client.explain(&s))? {
                    Some(message) => self.on_message(message.body, blobs)?,
                    None => return Ok(()),
                },
                Some(event) = self.events.recv() => self.on_event(event)?,
                () = stop.cancelled(), if self.takes_work() => self.drain(),
                () = sleep_until(next_heartbeat) => {
                    self.heartbeat();
                    next_heartbeat = Instant::now() + period;
                }
                () = sleep_until(give_up.unwrap_or(next_heartbeat)), if give_up.is_some() => break,
            }
        }
        self.send(Body::Goodbye(Goodbye {}));
        // The coordinator ends the stream once it has read that.
        let end = async { while let Ok(Some(_)) = incoming.message().await {} };
        timeout(DRAIN_GRACE, end).await.ok();
        Ok(())
    }

    /// Awaits `future`, unless told to stop, while the supervisors go on reporting.
    async fn meanwhile<T>(
        &mut self,
        stop: &CancellationToken,
        future: impl Future<Output = T>,
    ) -> Result<Option<T>, AgentError> {
        let mut future = std::pin::pin!(stop.run_until_cancelled(future));
        loop {
            tokio::select! {
                output = &mut future => return Ok(output),
                Some(event) = self.events.recv() => self.on_event(event)?,
            }
        }
    }

    fn on_welcome(&mut self, welcome: &Welcome, outbox: UnboundedSender<FromAgent>) {
        if self.retry > FIRST_RETRY {
            tracing::info!("connected to the coordinator");
        }
        (self.outbox, self.retry) = (Some(outbox), FIRST_RETRY);
        if std::mem::replace(&mut self.farm, welcome.farm) != welcome.farm {
            self.unstored = self.spool.load(welcome.farm);
        }
        self.contracts.clear();
        self.unstored.values().for_each(|report| self.send(Body::Report(report.clone())));
        self.devices.values().for_each(|device| self.send(Body::Device(device.status.clone())));
    }

    fn on_message(
        &mut self,
        body: Option<to_agent::Body>,
        blobs: &Arc<Blobs>,
    ) -> Result<(), ClientError> {
        match body {
            Some(to_agent::Body::Contract(text)) => {
                self.contracts.insert(text.hash.clone(), Arc::new(ContractSource::new(text)));
            }
            Some(to_agent::Body::Lease(lease)) => self.assign(lease, blobs.clone())?,
            Some(to_agent::Body::Stored(stored)) => {
                tracing::debug!(lease = stored.lease, "report stored");
                self.unstored.remove(&stored.lease);
                self.spool.remove(self.farm, stored.lease);
            }
            Some(to_agent::Body::Welcome(_)) | None => {}
        }
        Ok(())
    }

    /// A lease that comes during a drain goes back with the `Goodbye`.
    fn assign(&mut self, lease: Lease, blobs: Arc<Blobs>) -> Result<(), ClientError> {
        let contract = self.contracts.get(&lease.contract_hash).cloned().ok_or_else(|| {
            ClientError::Refused("the coordinator sent a job without its contract".into())
        })?;
        if let Some(device) = self.devices.get_mut(&lease.device)
            && let Some(assignments) = &device.assignments
        {
            device.lease = Some((self.farm, lease.id));
            device.status.set_state(DeviceState::Busy);
            assignments.send(Assignment { lease, contract, blobs }).ok();
        }
        Ok(())
    }

    fn on_event(&mut self, event: Event) -> Result<(), AgentError> {
        match event {
            Event::Status(status) => {
                if let Some(device) = self.devices.get_mut(&status.device) {
                    let known = device.status.installation.take();
                    device.status = status.clone();
                    device.status.installation = device.status.installation.take().or(known);
                }
                self.send(Body::Device(status));
            }
            Event::Report { report, worth_keeping } => {
                let running = self.devices.get_mut(&report.device).and_then(|d| d.lease.take());
                let farm = running.map_or(self.farm, |(farm, _)| farm);
                if worth_keeping {
                    self.spool.keep(farm, &report);
                }
                if farm == self.farm {
                    self.send(Body::Report(report.clone()));
                    self.unstored.insert(report.lease, report);
                }
            }
            Event::Ended { device, panicked } => {
                self.devices.remove(&device);
                if panicked {
                    return Err(AgentError::Supervisor(device));
                }
            }
        }
        Ok(())
    }

    fn heartbeat(&self) {
        let running = self.devices.values().filter_map(|device| Some(device.lease?.1));
        let leases = running.chain(self.unstored.keys().copied()).collect();
        self.send(Body::Heartbeat(Heartbeat { leases }));
    }

    fn takes_work(&self) -> bool {
        self.devices.values().any(|device| device.assignments.is_some())
    }

    /// A supervisor ends when its channel closes.
    fn drain(&mut self) {
        self.devices.values_mut().for_each(|device| device.assignments = None);
    }

    /// What cannot be sent now is sent after the next `Welcome`.
    fn send(&self, body: Body) {
        if let Some(outbox) = &self.outbox {
            outbox.send(body.into()).ok();
        }
    }
}
