//! Where the coordinator and the agents live: on loopback, or each in a network namespace.

use std::process::{self, Command};

use super::AGENTS;
use crate::processes::command;
use crate::support::text;

/// The namespaces are joined only to each other, and are deleted when this is dropped.
pub struct Network {
    /// One for each agent, and then the coordinator's.
    namespaces: Vec<String>,
}

pub const COORDINATOR: usize = AGENTS;

impl Network {
    pub fn loopback() -> Self {
        Self { namespaces: Vec::new() }
    }

    pub fn namespaces() -> Self {
        let mut network = Self::loopback();
        for host in 0..=COORDINATOR {
            let name = format!("npufuzz-chaos-{}-{host}", process::id());
            ip(&format!("netns add {name}"));
            network.namespaces.push(name);
        }
        let hub = &network.namespaces[COORDINATOR];
        ip(&format!("-n {hub} link set lo up"));
        ip(&format!("-n {hub} link add hub type bridge"));
        ip(&format!("-n {hub} address add {}/24 dev hub", network.coordinator_host()));
        ip(&format!("-n {hub} link set hub up"));
        for (agent, name) in network.namespaces[..AGENTS].iter().enumerate() {
            ip(&format!("-n {hub} link add agent{agent} type veth peer name uplink netns {name}"));
            ip(&format!("-n {hub} link set agent{agent} master hub up"));
            ip(&format!("-n {name} address add 192.0.2.{}/24 dev uplink", agent + 10));
            ip(&format!("-n {name} link set uplink up"));
        }
        network
    }

    /// On loopback not 127.0.0.1, where another test could take the port during a restart.
    pub fn coordinator_host(&self) -> &'static str {
        if self.namespaces.is_empty() { "127.0.0.2" } else { "192.0.2.1" }
    }

    /// Neither end is told of a link that is `down`; packets just vanish.
    pub fn set_link(&self, agent: usize, state: &str) {
        ip(&format!("-n {} link set agent{agent} {state}", self.namespaces[COORDINATOR]));
    }

    pub fn npufuzz(&self, host: usize, line: &str) -> Command {
        let plain = command(line);
        let Some(namespace) = self.namespaces.get(host) else { return plain };
        let mut inside = Command::new("ip");
        inside.args(["netns", "exec", namespace]).arg(plain.get_program()).args(plain.get_args());
        inside
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        for name in &self.namespaces {
            Command::new("ip").args(["netns", "delete", name]).status().ok();
        }
    }
}

fn ip(line: &str) {
    text(Command::new("ip").args(line.split(' ')));
}
