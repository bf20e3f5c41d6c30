//! An agent that is played over gRPC. It runs nothing, and makes up hits and their triage.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use npufuzz_model::{
    Arg, Case, Condition, Counts, Dtype, Hit, HitSignature, Hits, Job, JobResult, Kind, Pattern,
    Reliability, ServedBy, Tensor, TriageResult, TriageWork, Trigger, Work,
};
use npufuzz_proto::from_agent::Body;
use npufuzz_proto::{
    DeviceState, DeviceStatus, FromAgent, Heartbeat, Hello, Installation, Lease, Remote, Report,
    ToAgent, Usage, random_id, report, to_agent, to_json,
};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_stream::{Stream, StreamExt};

/// What a fuzz job is said to have taken.
pub(super) const JOB: Duration = Duration::from_secs(2);
const FINDINGS_PER_OPERATOR: usize = 10;
/// Confirm, shrink and map.
const STAGES: usize = 3;

pub(super) struct Played {
    outbox: UnboundedSender<FromAgent>,
    incoming: std::pin::Pin<Box<dyn Stream<Item = Result<ToAgent>> + Send>>,
}

impl Played {
    pub async fn join(remote: &Remote) -> Result<Self> {
        let (outbox, outgoing) = unbounded_channel();
        let hello = Hello { name: "load".into(), instance: random_id(), version: "load".into() };
        outbox.send(Body::Hello(hello).into())?;
        let incoming = remote.connect().await?.work(UnboundedReceiverStream::new(outgoing)).await?;
        Ok(Self { outbox, incoming: Box::pin(incoming.map(|message| Ok(message?))) })
    }

    /// Leaves so many confirmed findings with a coordinator that has no campaign.
    pub async fn seed<'a>(
        remote: &Remote,
        operators: impl Iterator<Item = &'a str>,
        findings: usize,
    ) -> Result<()> {
        let mut agent = Self::join(remote).await?;
        let of_operator = |name| (0..FINDINGS_PER_OPERATOR).map(move |number| hits(name, number));
        let hits = Vec::from_iter(operators.flat_map(of_operator).take(findings));
        let jobs = hits.len() * STAGES;
        agent.report(
            &Lease::default(),
            String::new(),
            &JobResult { hits, ..JobResult::default() },
        )?;
        let mut lease = None;
        for _ in 0..jobs {
            agent.finish(0, lease)?;
            agent.heartbeat()?;
            lease = Some(agent.lease().await?);
        }
        lease.map_or(Ok(()), |last| agent.answer(&last))?;
        agent.leave().await
    }

    /// The wait for each lease of one device whose jobs take no time.
    pub async fn waits(remote: &Remote, length: Duration) -> Result<Vec<Duration>> {
        let (mut agent, mut waits, mut lease) = (Self::join(remote).await?, Vec::new(), None);
        let until = Instant::now() + length;
        while Instant::now() < until {
            let (asked, is_first) = (Instant::now(), lease.is_none());
            agent.finish(0, lease)?;
            lease = Some(agent.lease().await?);
            waits.extend((!is_first).then(|| asked.elapsed()));
        }
        agent.leave().await.map(|()| waits)
    }

    pub async fn lease(&mut self) -> Result<Lease> {
        loop {
            let message = self.incoming.next().await.context("the stream ended")??;
            if let Some(to_agent::Body::Lease(lease)) = message.body {
                return Ok(lease);
            }
        }
    }

    pub fn heartbeat(&self) -> Result<()> {
        Ok(self.outbox.send(Body::Heartbeat(Heartbeat::default()).into())?)
    }

    /// Reports the lease, if there was one, and asks for the next.
    pub fn finish(&self, device: u32, lease: Option<Lease>) -> Result<()> {
        let installation = lease.is_none().then(installation);
        lease.map_or(Ok(()), |lease| self.answer(&lease))?;
        let state = DeviceState::Idle.into();
        let status = DeviceStatus { device, state, installation, reason: String::new() };
        Ok(self.outbox.send(Body::Device(status).into())?)
    }

    /// Every fuzz job hits one of its operator's findings.
    fn answer(&self, lease: &Lease) -> Result<()> {
        let Job { operator, work, .. } = serde_json::from_slice(&lease.job_json)?;
        let result = match work {
            Work::Fuzz(work) => JobResult {
                counts: Counts { cases: work.cases, accepted: work.cases, ..Counts::default() },
                indices: work.cases,
                hits: Vec::from_iter((!work.known_regions.is_empty()).then(|| hits(&operator, 0))),
                ..JobResult::default()
            },
            Work::Triage(work) => {
                JobResult { triage: Some(triaged(&work)), ..JobResult::default() }
            }
        };
        self.report(lease, operator, &result)
    }

    fn report(&self, lease: &Lease, operator: String, result: &JobResult) -> Result<()> {
        let report = Report {
            lease: lease.id,
            device: lease.device,
            operator,
            contract_hash: lease.contract_hash.clone(),
            installation: Some(installation()),
            served_by_json: to_json(&ServedBy::default()),
            usage: Some(Usage { device_micros: JOB.as_micros() as u64, ..Usage::default() }),
            outcome: Some(report::Outcome::ResultJson(to_json(result))),
        };
        Ok(self.outbox.send(Body::Report(report).into())?)
    }

    /// Returns once the coordinator has read all that was sent.
    async fn leave(mut self) -> Result<()> {
        self.outbox.send(Body::Goodbye(Default::default()).into())?;
        while let Some(Ok(_)) = self.incoming.next().await {}
        Ok(())
    }
}

fn installation() -> Installation {
    let build_json =
        br#"{"id":"load","soc":"910b","chip":"Ascend910B3","simulated":true}"#.to_vec();
    Installation { build_json, ..Installation::default() }
}

/// Each number is another refusal, at another length.
fn hits(operator: &str, number: usize) -> Hits {
    let tensor = Arg::Tensor(Tensor::new(Dtype::Float32, vec![number as i64 + 2]));
    let args = [("self".to_owned(), tensor.clone()), ("out".to_owned(), tensor)].into();
    let case = Case { operator: operator.to_owned(), args, ..Case::default() };
    let (operator, cause) = (operator.to_owned(), format!("161002 refusal {number}"));
    let signature = HitSignature { operator, kind: Kind::ValidRejected, cause };
    let samples = vec![Hit::new(signature, case, "0 from both phases", "161002")];
    Hits { finding: None, count: 1, first_case: 1, samples }
}

fn triaged(work: &TriageWork) -> TriageResult {
    let length =
        work.hit.case.tensors().filter_map(|(_, tensor)| tensor.numel()).max().unwrap_or(0);
    let (text, term) = (format!("self.numel == {length}"), "self.numel".to_owned());
    let conditions = vec![Condition { text, term, pattern: Pattern::Path }];
    TriageResult {
        hit: Some(work.hit.clone()),
        control: Some(work.hit.case.clone()),
        reliability: Reliability { hits: 5, runs: 5 },
        trigger: Some(Trigger { conditions, partial: false }),
        ..TriageResult::of(work)
    }
}
