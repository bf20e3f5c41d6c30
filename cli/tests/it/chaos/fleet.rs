//! The processes under test, started again after each kill as a service manager would.

use std::fs;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::audit::{Audit, STORED};
use super::network::{COORDINATOR, Network};
use crate::bad_host::{Disk, Loss};
use crate::processes::{Process, command, is_running};
use crate::support::{json, text, wait_for, word};

pub const AGENTS: usize = 2;
const OPERATORS: &str = "aclnnRepeat,aclnnAscendQuant,aclnnTopKTopPSample,aclnnMul";
const BUGS: [&str; 3] = ["repeat-early-return", "ascend-quant-rank", "top-k-zero"];
const CONFIG: &str = "[jobs]\nlength = '100ms'\nlease = '2s'\n[storage]\nflush_every = '200ms'\n";

pub struct Fleet {
    agents: Vec<Process>,
    coordinator: Option<Process>,
    address: String,
    audit: Audit,
    ingested: usize,
    pub network: Network,
    /// One for each agent, and then the coordinator's.
    disks: Vec<Disk>,
    folder: TempDir,
}

impl Fleet {
    pub fn start(network: Network, seed: u64) -> Self {
        let mut fleet = Self {
            agents: Vec::new(),
            coordinator: None,
            address: format!("{}:0", network.coordinator_host()),
            audit: Audit::expecting(&BUGS),
            ingested: 0,
            network,
            disks: (0..=COORDINATOR).map(|_| Disk::new()).collect(),
            folder: TempDir::new().unwrap(),
        };
        fs::write(fleet.folder.path().join("farm.toml"), CONFIG).unwrap();
        fleet.start_coordinator();
        fleet.agents = (0..AGENTS).map(|agent| fleet.start_agent(agent)).collect();
        text(&mut fleet.client(&format!("campaign start --operators {OPERATORS} --seed {seed}")));
        fleet
    }

    /// Every agent has another report stored. A sanitizer log adds a finding too, so that there is
    /// always one that is new, and that fuzzing could not find again.
    pub fn wait_for_progress(&mut self) {
        for agent in &mut self.agents {
            let before = agent.log().matches(STORED).count();
            wait_for("a stored report", || {
                assert!(is_running(agent.id()), "an agent ended by itself");
                (agent.log().matches(STORED).count() > before).then_some(())
            });
        }
        self.ingested += 1;
        let log = format!(
            "====== ERROR: illegal write of size 4\n======    at 0x100 on GM in Chaos{}Kernel\n\n",
            self.ingested
        );
        fs::write(self.folder.path().join("sanitizer.log"), log).unwrap();
        self.audit.expect_finding(word(&json(&mut self.client("ingest sanitizer.log"))[0]["id"]));
    }

    pub fn kill_sandbox(&mut self, agent: usize) {
        let agent = &mut self.agents[agent];
        // An agent whose first sandbox does not start gives up, by design.
        agent.says("take jobs from");
        wait_for("a sandbox", || {
            let killed = |sandbox: &Pid| kill_process(*sandbox, Signal::KILL).is_ok();
            (agent.children().into_iter().filter(killed).count() > 0).then_some(())
        });
    }

    pub fn kill_agent(&mut self, agent: usize, loss: Option<Loss>) {
        let sandboxes = self.agents[agent].children();
        let status = self.agents[agent].end_with(Signal::KILL);
        assert_eq!(status.code(), None, "the agent had ended by itself");
        wait_for("its sandboxes to end", || {
            (!sandboxes.iter().copied().any(is_running)).then_some(())
        });
        self.audit.read_log(&self.agents[agent].log());
        loss.into_iter().for_each(|loss| self.disks[agent].cut_power(loss));
        self.agents[agent] = self.start_agent(agent);
    }

    pub fn kill_coordinator(&mut self, loss: Option<Loss>) {
        let status = self.coordinator.as_mut().unwrap().end_with(Signal::KILL);
        assert_eq!(status.code(), None, "the coordinator had ended by itself");
        loss.into_iter().for_each(|loss| self.disks[COORDINATOR].cut_power(loss));
        self.audit_store();
        self.start_coordinator();
    }

    pub fn cut_power(&mut self, agent: usize, loss: Loss) {
        kill_process(self.coordinator.as_ref().unwrap().id(), Signal::KILL).unwrap();
        self.kill_agent(agent, Some(loss));
        self.kill_coordinator(Some(loss));
    }

    /// Lets triage end, stops everything in order, and says what was checked.
    pub fn finish(mut self) -> String {
        wait_for("every bug to be confirmed", || {
            self.audit.all_confirmed(&json(&mut self.client("findings"))).then_some(())
        });
        text(&mut self.client("campaign stop 1"));
        for process in self.agents.iter_mut().chain(&mut self.coordinator) {
            assert!(process.end_with(Signal::TERM).success());
        }
        self.audit_store()
    }

    /// Readers change nothing, so the next coordinator has to recover the store by itself.
    fn audit_store(&mut self) -> String {
        self.agents.iter().for_each(|agent| self.audit.read_log(&agent.log()));
        let (state, backup) =
            (self.disks[COORDINATOR].path("state"), self.folder.path().join("backup.jsonl"));
        text(command("backup --state").args([&state, &backup]));
        let findings = json(command("findings --state").arg(state));
        self.audit.check(&fs::read_to_string(backup).unwrap(), &findings)
    }

    fn start_coordinator(&mut self) {
        let address = &self.address;
        let line =
            format!("coordinator --state state --listen {address} --http 127.0.0.1:0 --config");
        let mut command = self.command(COORDINATOR, &line);
        command.arg(self.folder.path().join("farm.toml"));
        let mut process = Process::start(self.disks[COORDINATOR].serve(&mut command));
        self.address = process.says("connect to http://");
        self.coordinator = Some(process);
    }

    fn start_agent(&self, agent: usize) -> Process {
        let line = format!(
            "agent --coordinator {} --name agent-{agent} --spool spool --sim --devices 0 \
             --memory-limit 256KiB --quarantine 200ms",
            self.address
        );
        let mut command = self.command(agent, &line);
        command.env("NPUFUZZ_SIM_BUGS", BUGS.join(",")).env("NPUFUZZ_LOG", "warn,npufuzz=debug");
        // A device that takes its time leaves as many jobs to lose, at a fraction of the cases.
        command.env("NPUFUZZ_SIM_LAUNCH_US", "2000").env("NPUFUZZ_PYTHON", "");
        Process::start(self.disks[agent].serve(&mut command))
    }

    fn client(&self, line: &str) -> Command {
        self.command(COORDINATOR, &format!("{line} --coordinator {}", self.address))
    }

    fn command(&self, host: usize, line: &str) -> Command {
        let mut command = self.network.npufuzz(host, line);
        command.current_dir(&self.folder).env("NPUFUZZ_TOKEN", "the-token-of-this-test");
        command
    }
}
