//! The agents that are connected, or were until lately, and their devices.

mod roster;

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use npufuzz_contract::Contract;
use npufuzz_proto::to_agent::Body;
use npufuzz_proto::{
    ContractText, DeviceState, DeviceStatus, Hello, Installation, Lease, Stored, ToAgent, Welcome,
    from_json, random_id,
};
use tokio::sync::mpsc::UnboundedSender;
use tonic::Status;

pub(super) use self::roster::Enrolment;
use self::roster::FORGET_AFTER;
use super::{FARM_ID, Farm, PoolKey};
use crate::findings::Site;

const MAX_DEVICES_PER_AGENT: usize = 1024;
const MAX_NAME_BYTES: usize = 253;
const HEARTBEATS_PER_LEASE: u32 = 5;

type Outbox = UnboundedSender<Result<ToAgent, Status>>;

#[derive(Default)]
pub(super) struct Fleet {
    agents: BTreeMap<String, Agent>,
    /// The devices that take jobs; `None` after a change.
    online: Option<Vec<Site>>,
    closed: bool,
}

/// One stream of one agent.
#[derive(Debug, Clone)]
pub(crate) struct Session {
    pub(super) agent: String,
    pub(super) instance: u64,
    /// It reads only format 1 of contracts and cases.
    pub(super) is_outdated: bool,
    stream: u64,
}

struct Agent {
    session: Session,
    version: String,
    /// `None` once the agent is lost.
    outbox: Option<Outbox>,
    last_heard: Duration,
    contracts_sent: HashSet<String>,
    devices: BTreeMap<u32, Device>,
}

#[derive(Default)]
struct Device {
    state: DeviceState,
    detail: String,
    site: Option<Site>,
}

/// A device that waits for a lease.
pub(super) struct Taker {
    pub session: Session,
    pub device: u32,
    pub site: Site,
}

/// Tells an agent that it can forget a report.
pub(crate) struct Receipt(Outbox, u64);

impl Farm {
    pub fn join(
        &mut self,
        hello: Hello,
        is_outdated: bool,
        outbox: Outbox,
    ) -> Result<Session, Status> {
        if self.fleet.closed {
            return Err(Status::unavailable("the coordinator is stopping"));
        }
        let plain = |text: &str| text.len() <= MAX_NAME_BYTES && !text.contains(char::is_control);
        if hello.name.is_empty() || !plain(&hello.name) || !plain(&hello.version) {
            return Err(Status::invalid_argument(format!(
                "an agent's name is one line of 1 to {MAX_NAME_BYTES} bytes"
            )));
        }
        let name = self.fleet.name_for(&hello);
        let session = Session {
            agent: name.clone(),
            instance: hello.instance,
            is_outdated,
            stream: random_id(),
        };
        let agent = Agent {
            session: session.clone(),
            version: hello.version,
            outbox: Some(outbox),
            last_heard: self.clock,
            contracts_sent: HashSet::new(),
            devices: BTreeMap::new(),
        };
        agent.send(Body::Welcome(Welcome {
            farm: self.stored.meta[FARM_ID],
            heartbeat_millis: (self.config.lease / HEARTBEATS_PER_LEASE).as_millis() as u32,
        }));
        tracing::debug!("agent {name} joined");
        self.fleet.agents.insert(name, agent);
        self.fleet.online = None;
        self.enrol(&session.agent);
        Ok(session)
    }

    pub fn device_status(&mut self, session: &Session, status: DeviceStatus) -> Result<(), Status> {
        let (number, state) = (status.device, status.state());
        let mut site = None;
        if let Some(installation) = status.installation {
            let new = site.insert(site_of(session, number, &installation)?);
            self.checkers.note(new, &installation);
            let pool = self.pools.entry(PoolKey::of(new, session)).or_default();
            pool.missing_operators = installation.missing_operators.into_iter().collect();
        }
        let agent = self.fleet.current(session)?;
        if agent.devices.len() >= MAX_DEVICES_PER_AGENT && !agent.devices.contains_key(&number) {
            let limit = format!("an agent has at most {MAX_DEVICES_PER_AGENT} devices");
            return Err(Status::invalid_argument(limit));
        }
        let is_news = site.is_some() || !agent.devices.contains_key(&number);
        let device = agent.devices.entry(number).or_default();
        let changed = site.is_some() || takes_jobs(device.state) != takes_jobs(state);
        *device = Device { state, detail: status.reason, site: site.or(device.site.take()) };
        let taker = device.taker(session, number);
        if changed {
            self.fleet.online = None;
        }
        if is_news {
            self.enrol(&session.agent);
        }
        if let Some(taker) = taker {
            self.offer(&taker);
        }
        Ok(())
    }

    pub fn heartbeat(&mut self, session: &Session, leases: &[u64]) -> Result<(), Status> {
        self.fleet.current(session)?.last_heard = self.clock;
        self.renew(leases);
        Ok(())
    }

    pub fn goodbye(&mut self, session: &Session) {
        if self.fleet.current(session).is_ok() {
            tracing::debug!("agent {} left", session.agent);
            self.fleet.agents.remove(&session.agent);
            self.stored.agents.remove(&session.agent);
            self.fleet.online = None;
            self.take_back_leases_of(session);
        }
    }

    /// The agent's leases stay open, since it may come back with their reports.
    pub fn disconnect(&mut self, session: &Session, error: Option<Status>) {
        let Ok(agent) = self.fleet.current(session) else { return };
        let error = error.unwrap_or_else(|| Status::unavailable("it closed its stream"));
        agent.cut_off(error);
        self.fleet.online = None;
        self.enrol(&session.agent);
    }

    /// Ends every stream, and takes no new one.
    pub fn close(&mut self) {
        self.fleet = Fleet { closed: true, ..Fleet::default() };
    }
}

impl Fleet {
    /// Of the devices that take jobs.
    pub fn pools(&self) -> impl Iterator<Item = PoolKey> {
        self.agents.values().filter(|agent| agent.outbox.is_some()).flat_map(|agent| {
            let devices = agent.devices.values().filter(|device| takes_jobs(device.state));
            devices.filter_map(|device| Some(PoolKey::of(device.site.as_ref()?, &agent.session)))
        })
    }

    pub fn has_outdated_agent(&self) -> bool {
        self.agents.values().any(|agent| agent.outbox.is_some() && agent.session.is_outdated)
    }

    pub fn online(&mut self) -> &[Site] {
        self.online.get_or_insert_with(|| {
            let connected = self.agents.values().filter(|agent| agent.outbox.is_some());
            let devices = connected.flat_map(|agent| agent.devices.values());
            devices.filter(|d| takes_jobs(d.state)).filter_map(|d| d.site.clone()).collect()
        })
    }

    pub fn idle(&self) -> Vec<Taker> {
        let connected = self.agents.values().filter(|agent| agent.outbox.is_some());
        let takers = connected.flat_map(|agent| {
            agent
                .devices
                .iter()
                .filter_map(|(number, device)| device.taker(&agent.session, *number))
        });
        takers.collect()
    }

    pub fn hand_out(&mut self, session: &Session, contract: &Contract, lease: Lease) {
        let Ok(agent) = self.current(session) else { return };
        if let Some(device) = agent.devices.get_mut(&lease.device) {
            device.state = DeviceState::Busy;
            device.detail = contract.operator().to_owned();
        }
        if agent.contracts_sent.insert(lease.contract_hash.clone()) {
            agent.send(Body::Contract(ContractText {
                hash: lease.contract_hash.clone(),
                operator: contract.operator().to_owned(),
                toml: contract.text().to_owned(),
            }));
        }
        agent.send(Body::Lease(lease));
    }

    pub fn receipt(&mut self, session: &Session, lease: u64) -> Option<Receipt> {
        Some(Receipt(self.current(session).ok()?.outbox.clone()?, lease))
    }

    fn drop_silent(&mut self, clock: Duration, patience: Duration) {
        self.agents.retain(|_, agent| {
            let silence = clock - agent.last_heard;
            if silence > patience && agent.outbox.is_some() {
                agent.cut_off(Status::unavailable("its heartbeats stopped"));
                self.online = None;
            }
            silence.as_secs() < FORGET_AFTER
        });
    }

    fn current(&mut self, session: &Session) -> Result<&mut Agent, Status> {
        let agent = self.agents.get_mut(&session.agent);
        agent
            .filter(|agent| agent.session.stream == session.stream && agent.outbox.is_some())
            .ok_or_else(|| Status::unavailable("this stream has ended"))
    }

    /// An instance keeps its name; a second agent of the same name becomes `name#2`.
    fn name_for(&self, hello: &Hello) -> String {
        let known = self.agents.values().find(|agent| agent.session.instance == hello.instance);
        if let Some(agent) = known {
            return agent.session.agent.clone();
        }
        let numbered = (2..).map(|number| format!("{}#{number}", hello.name));
        let mut names = std::iter::once(hello.name.clone()).chain(numbered);
        let free = |name: &String| self.agents.get(name).is_none_or(|agent| agent.outbox.is_none());
        names.find(free).unwrap_or_default()
    }
}

impl Agent {
    /// A stream that has ended is noticed by its reader.
    fn send(&self, body: Body) {
        if let Some(outbox) = &self.outbox {
            outbox.send(Ok(body.into())).ok();
        }
    }

    fn cut_off(&mut self, error: Status) {
        tracing::warn!("agent {} is lost: {}", self.session.agent, error.message());
        if let Some(outbox) = self.outbox.take() {
            outbox.send(Err(error)).ok();
        }
    }
}

impl Device {
    fn taker(&self, session: &Session, device: u32) -> Option<Taker> {
        let site = self.site.as_ref().filter(|_| self.state == DeviceState::Idle)?;
        Some(Taker { session: session.clone(), device, site: site.clone() })
    }
}

impl Receipt {
    /// If the stream has ended, the agent sends its report again on the next.
    pub fn send(self) {
        self.0.send(Ok(Body::Stored(Stored { lease: self.1 }).into())).ok();
    }
}

pub(super) fn site_of(
    session: &Session,
    device: u32,
    installation: &Installation,
) -> Result<Site, Status> {
    Ok(Site {
        build: from_json("the build", &installation.build_json)?,
        device: format!("{}/{device}", session.agent),
        host_only: installation.host_only,
        timeout: Duration::from_millis(installation.timeout_millis),
    })
}

fn takes_jobs(state: DeviceState) -> bool {
    matches!(state, DeviceState::Idle | DeviceState::Busy)
}
