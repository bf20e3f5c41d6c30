//! A coordinator to test, and an agent whose every message the test chooses.

use std::path::Path;
use std::time::{Duration, Instant};

use npufuzz_coordinator::{CampaignState, CampaignView, Config, Coordinator, Error, Port, Tls};
use npufuzz_corpus::Corpus;
use npufuzz_model::{
    Counts, Finding, FuzzWork, Hits, Job, JobResult, Kind, ServedBy, Soc, TriageResult, Work,
};
use npufuzz_policy::{Briefed, Reported};
use npufuzz_proto::request::Body;
use npufuzz_proto::steer_campaign::Action;
use npufuzz_proto::*;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;

const PATIENCE: Duration = Duration::from_secs(300);

pub fn config() -> Config {
    let mut config = Config::default();
    config.jobs.lease = Duration::from_secs(600);
    config.storage.flush_every = Duration::from_millis(20);
    config
}

pub fn open(state: &Path) -> Result<Coordinator, Error> {
    Coordinator::open(state, Corpus::load(&[]).unwrap(), config())
}

pub fn scope(operators: &[&str], cases: Option<u64>) -> Scope {
    let operators = operators.iter().map(ToString::to_string).collect();
    Scope { operators, cases, seed: Some(1), ..Scope::default() }
}

#[derive(Default)]
pub struct Setup {
    pub config: Option<Config>,
    pub corpus: Vec<std::path::PathBuf>,
    pub token: Option<Token>,
    pub tls: Option<(Tls, std::path::PathBuf)>,
}

pub struct Rig {
    pub url: String,
    pub http: String,
    pub remote: Remote,
    lock: std::path::PathBuf,
    stop: CancellationToken,
    serving: JoinHandle<Result<(), Error>>,
}

impl Rig {
    pub async fn start(state: &Path) -> Self {
        Self::with(state, Setup::default()).await
    }

    pub async fn with(state: &Path, setup: Setup) -> Self {
        let (tls, ca_file) = setup.tls.unzip();
        let bind = || Port::bind(([127, 0, 0, 1], 0).into(), setup.token.clone(), tls.clone());
        let (grpc, http) = (bind().await.unwrap(), bind().await.unwrap());
        let corpus = Corpus::load(&setup.corpus).unwrap();
        let coordinator = Coordinator::open(state, corpus, setup.config.unwrap_or_else(config));
        let stop = CancellationToken::new();
        Self {
            remote: Remote::new(&grpc.url(), setup.token, ca_file.as_deref()).unwrap(),
            url: grpc.url(),
            http: http.url(),
            serving: tokio::spawn(coordinator.unwrap().serve(grpc, Some(http), stop.clone())),
            lock: state.join("lock"),
            stop,
        }
    }

    pub async fn stop(self) {
        self.stop.cancel();
        self.ended().await.unwrap();
    }

    pub async fn ended(self) -> Result<(), Error> {
        let (ended, since) = (self.serving.await.unwrap(), Instant::now());
        // A connection's task may hold the store a moment longer than the server runs.
        while std::fs::File::open(&self.lock).unwrap().try_lock().is_err() {
            assert!(since.elapsed() < PATIENCE, "the store stays locked");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        ended
    }

    pub async fn try_ask<T: DeserializeOwned>(&self, request: Body) -> Result<T, ClientError> {
        let reply = self.remote.connect().await?.ask(request).await?;
        Ok(serde_json::from_slice(&reply).unwrap())
    }

    pub async fn begin(&self, scope: Scope) -> u64 {
        self.try_ask::<CampaignView>(Body::StartCampaign(scope)).await.unwrap().id
    }

    pub async fn steer(&self, id: u64, action: Action) -> Result<CampaignView, ClientError> {
        self.try_ask(Body::SteerCampaign(SteerCampaign { id, action: action.into() })).await
    }

    pub async fn campaign(&self, id: u64) -> CampaignView {
        self.try_ask(Body::ShowCampaign(ShowCampaign { id })).await.unwrap()
    }

    pub async fn findings(&self) -> Vec<Finding> {
        self.try_ask(Body::ListFindings(ListFindings {})).await.unwrap()
    }

    pub async fn reaches(&self, id: u64, state: CampaignState) -> CampaignView {
        self.until(id, |campaign| campaign.state == state).await
    }

    pub async fn until(&self, id: u64, holds: impl Fn(&CampaignView) -> bool) -> CampaignView {
        let started = Instant::now();
        loop {
            let campaign = self.campaign(id).await;
            if holds(&campaign) {
                return campaign;
            }
            assert!(started.elapsed() < PATIENCE, "stuck at {campaign:?}");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// The status and the body.
    pub async fn fetch(&self, method: &str, path: &str, headers: &[(&str, &str)]) -> (u16, String) {
        let mut request =
            ureq::http::Request::builder().method(method).uri(self.http.clone() + path);
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let send = move || {
            let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
            let mut reply = config.build().new_agent().run(request.body(()).unwrap()).unwrap();
            (reply.status().as_u16(), reply.body_mut().read_to_string().unwrap())
        };
        tokio::task::spawn_blocking(send).await.unwrap()
    }

    pub async fn metrics(&self) -> String {
        self.fetch("GET", "/metrics", &[]).await.1
    }

    pub async fn agent(&self, soc: Soc) -> Agent {
        self.agent_without(soc, &[]).await
    }

    pub async fn agent_without(&self, soc: Soc, missing_operators: &[&str]) -> Agent {
        self.connect(&soc.to_string(), soc, missing_operators).await
    }

    pub async fn agent_named(&self, name: &str, soc: Soc) -> Agent {
        self.connect(name, soc, &[]).await
    }

    async fn connect(&self, name: &str, soc: Soc, missing_operators: &[&str]) -> Agent {
        let (outbox, outgoing) = unbounded_channel();
        let hello = Hello { name: name.into(), instance: random_id(), version: "test".into() };
        outbox.send(from_agent::Body::Hello(hello).into()).unwrap();
        let mut client = self.remote.connect().await.unwrap();
        let incoming = client.work(UnboundedReceiverStream::new(outgoing)).await.unwrap();
        let build = json!({"id": soc, "soc": soc, "chip": "Ascend", "simulated": true});
        let installation = Installation {
            build_json: to_json(&build),
            missing_operators: missing_operators.iter().map(ToString::to_string).collect(),
            timeout_millis: 5000,
            host_only: false,
        };
        Agent { outbox, incoming, installation, contracts: Vec::new() }
    }
}

/// It has one device.
pub struct Agent {
    outbox: UnboundedSender<FromAgent>,
    incoming: tonic::Streaming<ToAgent>,
    installation: Installation,
    /// The operators whose contracts came, in order.
    pub contracts: Vec<String>,
}

pub struct Held {
    pub lease: Lease,
    pub job: Job,
}

impl Agent {
    pub fn send(&self, body: from_agent::Body) {
        self.outbox.send(body.into()).unwrap();
    }

    pub fn ask_for_work(&self) {
        let (state, installation) = (DeviceState::Idle.into(), Some(self.installation.clone()));
        self.send(from_agent::Body::Device(DeviceStatus {
            state,
            installation,
            ..Default::default()
        }));
    }

    pub async fn take(&mut self) -> Held {
        self.ask_for_work();
        self.receive().await
    }

    pub async fn receive(&mut self) -> Held {
        loop {
            match self.next().await.unwrap() {
                to_agent::Body::Contract(text) => self.contracts.push(text.operator),
                to_agent::Body::Lease(lease) => {
                    return Held { job: serde_json::from_slice(&lease.job_json).unwrap(), lease };
                }
                _ => {}
            }
        }
    }

    pub async fn next(&mut self) -> Result<to_agent::Body, tonic::Status> {
        let message = tokio::time::timeout(PATIENCE, self.incoming.message()).await.unwrap()?;
        message.and_then(|message| message.body).ok_or_else(|| tonic::Status::cancelled("ended"))
    }

    /// With more of a report's fields, and the time that the job waited for processes.
    pub fn report_more(&self, held: &Held, reported: &Reported, waiting_time: Duration) {
        let time = reported.result.device_time;
        let usage = Usage { recovery_micros: waiting_time.as_micros() as u64, ..usage(time) };
        self.end_with(held, report::Outcome::ResultJson(to_json(reported)), usage);
    }

    pub fn report(&self, held: &Held, result: &JobResult) {
        self.end(held, report::Outcome::ResultJson(to_json(result)), result.device_time);
    }

    pub fn end(&self, held: &Held, outcome: report::Outcome, time: Duration) {
        self.end_with(held, outcome, usage(time));
    }

    fn end_with(&self, held: &Held, outcome: report::Outcome, usage: Usage) {
        self.send(from_agent::Body::Report(Report {
            lease: held.lease.id,
            device: 0,
            operator: held.job.operator.clone(),
            contract_hash: held.lease.contract_hash.clone(),
            installation: Some(self.installation.clone()),
            served_by_json: to_json(&ServedBy::default()),
            usage: Some(usage),
            outcome: Some(outcome),
        }));
    }

    pub async fn report_and_wait(&mut self, held: &Held, result: &JobResult) {
        self.report(held, result);
        let receipt = to_agent::Body::Stored(Stored { lease: held.lease.id });
        while self.next().await.unwrap() != receipt {}
    }
}

fn usage(time: Duration) -> Usage {
    Usage { device_micros: time.as_micros() as u64, ..Usage::default() }
}

impl Held {
    pub fn briefed(&self) -> Briefed {
        serde_json::from_slice(&self.lease.job_json).unwrap()
    }

    pub fn fuzz(&self) -> &FuzzWork {
        match &self.job.work {
            Work::Fuzz(work) => work,
            other => panic!("no fuzz job: {other:?}"),
        }
    }

    /// The whole job, at a millisecond for each case; triage takes a second and shows nothing.
    pub fn done(&self) -> JobResult {
        match &self.job.work {
            Work::Fuzz(work) => ran(work.cases),
            Work::Triage(work) => JobResult {
                triage: Some(TriageResult::of(work)),
                device_time: Duration::from_secs(1),
                ..JobResult::default()
            },
        }
    }

    pub fn done_with_hit(&self, cause: &str) -> JobResult {
        let contract = Corpus::load(&[]).unwrap().contract(&self.job.operator).unwrap();
        let kind = Kind::DeviceFault;
        let hit = json!({
            "signature": {"operator": self.job.operator, "kind": kind, "cause": cause},
            "severity": kind.severity(), "case": contract.example(), "expected": "", "actual": "",
        });
        let samples = vec![serde_json::from_value(hit).unwrap()];
        JobResult {
            hits: vec![Hits { finding: None, count: 1, first_case: 1, samples }],
            ..self.done()
        }
    }
}

pub fn ran(cases: u64) -> JobResult {
    JobResult {
        counts: Counts { cases, accepted: cases, ..Counts::default() },
        indices: cases,
        device_time: Duration::from_millis(cases),
        ..JobResult::default()
    }
}
