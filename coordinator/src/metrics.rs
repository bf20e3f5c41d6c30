//! `/metrics`. Each scrape is read off the stored totals, so counters outlive restarts.

use std::collections::BTreeMap;

use npufuzz_model::{Counts, Finding, Soc, Status};
use npufuzz_policy::{Effect, Excuse};
use npufuzz_proto::DeviceState;
use prometheus::{CounterVec, GaugeVec, Opts, Registry, TextEncoder};

use crate::farm::Totals;
use crate::{CampaignState, CampaignView, Coordinator, DeviceView, Error};

pub(crate) fn render(coordinator: &Coordinator) -> Result<String, Error> {
    let page = Page(Registry::new());
    let text = page.fill(coordinator).and_then(|()| TextEncoder.encode_to_string(&page.0.gather()));
    text.map_err(|error| Error::Server(error.to_string()))
}

struct Page(Registry);

type Written = prometheus::Result<()>;

impl Page {
    fn fill(&self, coordinator: &Coordinator) -> Written {
        let farm = coordinator.farm();
        let (counts, totals) = (farm.stored().counts.clone(), farm.stored().totals.clone());
        let (campaigns, ledger) = (farm.campaigns(), farm.ledger().snapshot());
        let drops = farm.drops_by_excuse();
        let (agents, devices) = (farm.agents(), farm.devices());
        let (leases, waiting) = (farm.open_leases(), farm.triage_jobs_left());
        drop(farm);

        let info = self.gauge("build_info", "The coordinator's release.", &["version"])?;
        info.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1.0);
        self.cases(&counts)?;
        self.totals(&totals)?;
        self.campaigns(&campaigns)?;
        self.findings(&ledger.findings())?;
        self.drops(&drops)?;
        self.fleet(&agents, &devices)?;
        self.queues(leases, waiting)?;
        self.store(coordinator)
    }

    fn cases(&self, counts: &BTreeMap<(Soc, String), Counts>) -> Written {
        let labels = ["soc", "operator", "outcome"];
        let cases = self.counter("cases_total", "Cases run, without triage.", &labels)?;
        let help = "Cases that were meant to be valid.";
        let valid = self.counter("meant_valid_cases_total", help, &labels[..2])?;
        let help = "Cases that were meant to be valid, and were accepted.";
        let accepted = self.counter("meant_valid_accepted_cases_total", help, &labels[..2])?;
        for ((soc, operator), counts) in counts {
            let other = counts.cases.saturating_sub(counts.accepted + counts.refused);
            let outcomes =
                [("accepted", counts.accepted), ("refused", counts.refused), ("other", other)];
            for (outcome, count) in outcomes {
                cases.with_label_values(&[soc.name(), operator, outcome]).inc_by(count as f64);
            }
            let labels = [soc.name(), operator];
            valid.with_label_values(&labels).inc_by(counts.meant_valid as f64);
            accepted.with_label_values(&labels).inc_by(counts.meant_valid_accepted as f64);
        }
        Ok(())
    }

    fn totals(&self, totals: &BTreeMap<Soc, Totals>) -> Written {
        let time = self.counter("device_seconds_total", "Device time by use.", &["soc", "use"])?;
        let help = "The part of device time that was spent inside the vendor's library.";
        let library = self.counter("library_seconds_total", help, &["soc"])?;
        let help = "Calls that ended their sandbox, by return code, `crash` or `timeout`.";
        let faults = self.counter("faults_total", help, &["soc", "code"])?;
        let restarts = self.counter("sandbox_restarts_total", "Sandboxes replaced.", &["soc"])?;
        let behaviours = self.counter("behaviours_total", "New behaviours seen.", &["soc"])?;
        let jobs = self.counter("jobs_total", "Leases by how they ended.", &["soc", "outcome"])?;
        for (soc, totals) in totals {
            let add = |counter: &CounterVec, label: &str, value: f64| {
                counter.with_label_values(&[soc.name(), label]).inc_by(value);
            };
            add(&time, "fuzz", totals.fuzz_micros as f64 / 1e6);
            add(&time, "triage", totals.triage_micros as f64 / 1e6);
            add(&time, "recovery", totals.recovery_micros as f64 / 1e6);
            add(&jobs, "done", totals.jobs_done as f64);
            add(&jobs, "lost", (totals.jobs_lost - totals.jobs_parked) as f64);
            add(&jobs, "parked", totals.jobs_parked as f64);
            ["crash", "timeout"].into_iter().for_each(|code| add(&faults, code, 0.0));
            totals.faults.iter().for_each(|(code, count)| add(&faults, code, *count as f64));
            library.with_label_values(&[soc.name()]).inc_by(totals.library_micros as f64 / 1e6);
            restarts.with_label_values(&[soc.name()]).inc_by(totals.sandbox_restarts as f64);
            behaviours.with_label_values(&[soc.name()]).inc_by(totals.behaviours as f64);
        }
        Ok(())
    }

    fn campaigns(&self, campaigns: &[CampaignView]) -> Written {
        let states = self.gauge("campaigns", "Campaigns by state.", &["state"])?;
        for state in CampaignState::ALL {
            let count = campaigns.iter().filter(|campaign| campaign.state == *state).count();
            states.with_label_values(&[state.name()]).set(count as f64);
        }
        let help = "When a running campaign last counted a case, or was started or resumed.";
        let progress = self.gauge("last_progress_timestamp_seconds", help, &["campaign"])?;
        let help = "Cases of a campaign that is not over.";
        let cases = self.counter("campaign_cases_total", help, &["campaign"])?;
        let help = "The used share of a campaign's nearest limit; 0 if it has none.";
        let used = self.gauge("campaign_budget_used_ratio", help, &["campaign"])?;
        for campaign in campaigns.iter().filter(|campaign| !campaign.state.is_over()) {
            let id = [campaign.id.to_string()];
            cases.with_label_values(&id).inc_by(campaign.counts.cases as f64);
            used.with_label_values(&id).set(campaign.budget_used().unwrap_or(0.0));
            if campaign.state == CampaignState::Running {
                progress.with_label_values(&id).set(campaign.last_progress as f64);
            }
        }
        Ok(())
    }

    fn findings(&self, findings: &[Finding]) -> Written {
        let counts = self.gauge("findings", "Findings.", &["kind", "severity", "status"])?;
        for kind in npufuzz_model::Kind::ALL {
            for status in Status::ALL {
                counts.with_label_values(&[kind.name(), kind.severity().name(), status.name()]);
            }
        }
        let help = "Confirmed and regressed findings of an operator.";
        let by_operator = self.gauge("operator_open_findings", help, &["operator"])?;
        for Finding { operator, kind, severity, status, .. } in findings {
            counts.with_label_values(&[kind.name(), severity.name(), status.name()]).inc();
            if matches!(status, Status::Confirmed | Status::Regressed) {
                by_operator.with_label_values(&[operator]).inc();
            }
        }
        Ok(())
    }

    fn drops(&self, totals: &BTreeMap<String, u64>) -> Written {
        let help = "Objections that an excuse dropped, so that they made no hit.";
        let dropped = self.counter("dropped_total", help, &["excuse"])?;
        for Excuse { id, .. } in Excuse::ALL.iter().filter(|excuse| excuse.effect == Effect::Drop) {
            dropped.with_label_values(&[id]).inc_by(totals.get(*id).copied().unwrap_or(0) as f64);
        }
        Ok(())
    }

    fn fleet(&self, agents: &[(String, bool)], devices: &[DeviceView]) -> Written {
        let help = "1 while an agent is connected, 0 if it went without draining.";
        let up = self.gauge("agent_up", help, &["agent"])?;
        for (agent, connected) in agents {
            up.with_label_values(&[agent]).set(f64::from(*connected));
        }
        let states = self.gauge("devices", "Devices by state.", &["agent", "soc", "state"])?;
        for device in devices {
            let soc = device.build.as_ref().map_or("unknown", |build| build.soc.name());
            for state in
                DeviceState::ALL.map(DeviceState::name).into_iter().chain([DeviceView::LOST])
            {
                let count = states.with_label_values(&[device.agent.as_str(), soc, state]);
                count.add(f64::from(device.state == state));
            }
        }
        Ok(())
    }

    fn queues(&self, (fuzz, triage): (usize, usize), waiting: usize) -> Written {
        let leases = self.gauge("open_leases", "Jobs that devices hold.", &["work"])?;
        leases.with_label_values(&["fuzz"]).set(fuzz as f64);
        leases.with_label_values(&["triage"]).set(triage as f64);
        self.single("triage_queue_depth", "Triage and replay jobs not yet done.", waiting as f64)
    }

    fn store(&self, coordinator: &Coordinator) -> Written {
        let store = coordinator.store();
        let size = store.size_bytes()?;
        self.single("store_size_bytes", "The size of the store on disk.", size as f64)?;
        self.single("store_free_bytes", "Room on the store's disk.", store.free_bytes()? as f64)?;
        let Some(time) = store.last_snapshot() else { return Ok(()) };
        self.single("last_snapshot_timestamp_seconds", "The newest snapshot.", time as f64)
    }

    fn counter(&self, name: &str, help: &str, labels: &[&str]) -> prometheus::Result<CounterVec> {
        let counter = CounterVec::new(Opts::new(name, help).namespace("npufuzz"), labels)?;
        self.0.register(Box::new(counter.clone())).map(|()| counter)
    }

    fn gauge(&self, name: &str, help: &str, labels: &[&str]) -> prometheus::Result<GaugeVec> {
        let gauge = GaugeVec::new(Opts::new(name, help).namespace("npufuzz"), labels)?;
        self.0.register(Box::new(gauge.clone())).map(|()| gauge)
    }

    fn single(&self, name: &str, help: &str, value: f64) -> Written {
        self.gauge(name, help, &[]).map(|gauge| gauge.with_label_values::<&str>(&[]).set(value))
    }
}
