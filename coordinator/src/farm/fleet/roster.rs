//! The stored list of agents, so that one which is lost stays so across a restart.

use serde::{Deserialize, Serialize};

use super::Agent;
use crate::farm::Farm;
use crate::listing::utc_time;
use crate::{DeviceView, unix_now};

/// A lost agent is shown, and alerts, for this many seconds.
pub(super) const FORGET_AFTER: u64 = 24 * 3600;
/// A coordinator that is killed knows to within this many seconds when it last heard an agent.
const REFRESH_EVERY: u64 = 60;

/// An agent that has joined, and has not said goodbye.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::farm) struct Enrolment {
    devices: Vec<DeviceView>,
    /// Seconds since the Unix epoch.
    last_heard: u64,
    is_cut_off: bool,
}

impl Farm {
    /// Each agent, with whether it is connected.
    pub fn agents(&self) -> Vec<(String, bool)> {
        let roster = self.roster();
        roster.map(|(name, _, connected)| (name.clone(), connected.is_some())).collect()
    }

    pub fn devices(&self) -> Vec<DeviceView> {
        let devices = self.roster().flat_map(|(_, enrolment, connected)| {
            let lost = |device: &DeviceView| DeviceView {
                state: DeviceView::LOST.to_owned(),
                detail: format!("since {}", utc_time(enrolment.last_heard)),
                ..device.clone()
            };
            connected.map_or_else(|| enrolment.devices.iter().map(lost).collect(), Agent::views)
        });
        devices.collect()
    }

    /// Stores the agent as it is now.
    pub(super) fn enrol(&mut self, name: &str) {
        let Some(agent) = self.fleet.agents.get(name) else { return };
        let silence = self.clock.saturating_sub(agent.last_heard).as_secs();
        let enrolment = Enrolment {
            devices: agent.views(),
            last_heard: unix_now().saturating_sub(silence),
            is_cut_off: agent.outbox.is_none(),
        };
        self.stored.agents.insert(name.to_owned(), enrolment);
    }

    /// Cuts off the agents whose heartbeats have stopped, and forgets those that are long lost.
    pub(in crate::farm) fn take_roll_call(&mut self) {
        self.fleet.drop_silent(self.clock, self.config.lease);
        let (now, mut stale, mut forgotten) = (unix_now(), Vec::new(), Vec::new());
        for (name, enrolment) in self.stored.agents.iter() {
            let age = now.abs_diff(enrolment.last_heard);
            match self.fleet.agents.get(name).map(|agent| agent.outbox.is_some()) {
                Some(true) if age >= REFRESH_EVERY => stale.push(name.clone()),
                Some(false) if !enrolment.is_cut_off => stale.push(name.clone()),
                _ if age >= FORGET_AFTER => forgotten.push(name.clone()),
                _ => {}
            }
        }
        stale.iter().for_each(|name| self.enrol(name));
        for name in &forgotten {
            self.stored.agents.remove(name);
        }
    }

    /// With the agent itself while it is connected.
    fn roster(&self) -> impl Iterator<Item = (&String, &Enrolment, Option<&Agent>)> {
        let now = unix_now();
        self.stored.agents.iter().filter_map(move |(name, enrolment)| {
            let connected = self.fleet.agents.get(name).filter(|agent| agent.outbox.is_some());
            let is_recent = now.saturating_sub(enrolment.last_heard) < FORGET_AFTER;
            (connected.is_some() || is_recent).then_some((name, enrolment, connected))
        })
    }
}

impl Agent {
    fn views(&self) -> Vec<DeviceView> {
        let views = self.devices.iter().map(|(number, device)| DeviceView {
            agent: self.session.agent.clone(),
            agent_version: self.version.clone(),
            device: *number,
            state: device.state.name().to_owned(),
            detail: device.detail.clone(),
            build: device.site.as_ref().map(|site| site.build.clone()),
            host_only: device.site.as_ref().is_some_and(|site| site.host_only),
        });
        views.collect()
    }
}
