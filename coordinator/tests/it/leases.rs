use std::time::Duration;

use npufuzz_model::Soc;
use npufuzz_proto::from_agent::Body;
use npufuzz_proto::report::Outcome;
use npufuzz_proto::{Goodbye, Heartbeat};

use crate::rig::{Rig, Setup, config, scope};

#[tokio::test]
async fn a_report_sent_twice_counts_once() {
    let state = tempfile::tempdir().unwrap();
    let rig = Rig::start(state.path()).await;
    let id = rig.begin(scope(&["aclnnAbs"], None)).await;
    let mut agent = rig.agent(Soc::Ascend910B).await;
    let held = agent.take().await;
    agent.report_and_wait(&held, &held.done_with_hit("fault")).await;
    agent.report_and_wait(&held, &held.done_with_hit("fault")).await;
    assert_eq!(rig.campaign(id).await.counts.cases, held.fuzz().cases);
    let hits: Vec<_> = rig.findings().await.iter().map(|finding| finding.hits).collect();
    assert_eq!(hits, [1]);
}

#[tokio::test]
async fn a_lease_lives_by_heartbeats_and_its_late_report_adds_only_findings() {
    let state = tempfile::tempdir().unwrap();
    let mut config = config();
    config.jobs.lease = Duration::from_secs(2);
    let rig = Rig::with(state.path(), Setup { config: Some(config), ..Setup::default() }).await;
    let id = rig.begin(scope(&["aclnnAbs"], None)).await;
    let mut agent = rig.agent(Soc::Ascend910B).await;
    let (kept, forgotten) = (agent.take().await, agent.take().await);
    // A scrape may wait for the disk, and must not hold up the heartbeats.
    let beat = async {
        loop {
            agent.send(Body::Heartbeat(Heartbeat { leases: vec![kept.lease.id] }));
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let one_is_lost = async {
        while !rig.metrics().await.contains(r#"npufuzz_jobs_total{outcome="lost",soc="910b"} 1"#) {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    tokio::select! {
        () = beat => {}
        () = one_is_lost => {}
    }
    agent.report(&kept, &kept.done());
    agent.report_and_wait(&forgotten, &forgotten.done_with_hit("late")).await;
    assert_eq!(rig.campaign(id).await.counts.cases, kept.fuzz().cases);
    assert_eq!(rig.findings().await.len(), 1);

    while agent.next().await.is_ok() {}
    assert!(rig.metrics().await.contains(r#"npufuzz_agent_up{agent="910b"} 0"#));
}

#[tokio::test]
async fn a_lost_job_is_given_out_again_and_parked_after_its_third_loss() {
    let state = tempfile::tempdir().unwrap();
    let rig = Rig::start(state.path()).await;
    let id = rig.begin(scope(&["aclnnAbs"], None)).await;
    let mut agent = rig.agent(Soc::Ascend910B).await;
    let mut first_indices = Vec::new();
    for outcome in [
        Outcome::Failed("sick".into()),
        Outcome::ResultJson(b"{ not JSON".into()),
        Outcome::ResultJson("[".repeat(100_000).into()),
    ] {
        let held = agent.take().await;
        first_indices.push(held.fuzz().first_index);
        agent.end(&held, outcome, Duration::ZERO);
    }
    assert_eq!(first_indices, [0, 0, 0]);
    let next = agent.take().await.fuzz().first_index;
    let parked = rig.campaign(id).await.parked;
    assert_eq!(
        parked.iter().map(|job| (job.first_index, job.cases)).collect::<Vec<_>>(),
        [(0, next)]
    );
}

#[tokio::test]
async fn an_agent_that_drains_gives_its_leases_back_and_is_not_lost() {
    let state = tempfile::tempdir().unwrap();
    let rig = Rig::start(state.path()).await;
    rig.begin(scope(&["aclnnAbs"], None)).await;
    for _ in 0..4 {
        let mut agent = rig.agent(Soc::Ascend910B).await;
        assert_eq!(agent.take().await.fuzz().first_index, 0);
        agent.send(Body::Goodbye(Goodbye {}));
        while agent.next().await.is_ok() {}
    }
    assert!(!rig.metrics().await.contains("npufuzz_agent_up{"));
}
