use npufuzz_coordinator::{CampaignState, CampaignView};
use npufuzz_model::Soc;
use npufuzz_proto::Scope;
use npufuzz_proto::request::Body;
use npufuzz_proto::steer_campaign::Action;

use crate::rig::{Rig, ran, scope};

#[tokio::test]
async fn a_budget_of_cases_is_met_exactly_though_jobs_end_early() {
    let state = tempfile::tempdir().unwrap();
    let rig = Rig::start(state.path()).await;
    let id = rig.begin(scope(&["aclnnAbs"], Some(1001))).await;
    let mut agent = rig.agent(Soc::Ascend910B).await;
    let mut next_index = 0;
    while next_index < 1001 {
        let held = agent.take().await;
        assert_eq!(held.fuzz().first_index, next_index, "no case is skipped or repeated");
        let cases = held.fuzz().cases.div_ceil(2);
        agent.report(&held, &ran(cases));
        next_index += cases;
    }
    assert_eq!(rig.reaches(id, CampaignState::Finished).await.counts.cases, 1001);
    assert_eq!(agent.contracts, ["aclnnAbs"], "a contract travels once");
}

#[tokio::test]
async fn a_budget_of_time_ends_a_campaign() {
    let state = tempfile::tempdir().unwrap();
    let rig = Rig::start(state.path()).await;
    let id = rig.begin(Scope { duration_millis: Some(300), ..scope(&[], None) }).await;
    assert!(rig.reaches(id, CampaignState::Finished).await.seconds >= 0.3);
}

#[tokio::test]
async fn priority_soc_pause_and_stop_decide_whose_turn_it_is() {
    let state = tempfile::tempdir().unwrap();
    let rig = Rig::start(state.path()).await;
    let low = rig.begin(scope(&["aclnnAbs"], None)).await;
    let high = rig.begin(Scope { priority: 1, ..scope(&["aclnnExp"], None) }).await;
    rig.begin(Scope { priority: 9, soc: Some("950".into()), ..scope(&["aclnnMul"], None) }).await;
    let mut agent = rig.agent(Soc::Ascend910B).await;
    let mut next_two = async || [agent.take().await.job.operator, agent.take().await.job.operator];

    assert_eq!(next_two().await, ["aclnnExp", "aclnnExp"]);
    rig.steer(high, Action::Pause).await.unwrap();
    assert_eq!(next_two().await, ["aclnnAbs", "aclnnAbs"]);
    rig.steer(high, Action::Resume).await.unwrap();
    assert_eq!(next_two().await, ["aclnnExp", "aclnnExp"]);
    rig.steer(high, Action::Stop).await.unwrap();
    rig.begin(scope(&["aclnnAdd"], None)).await;
    assert_eq!(next_two().await, ["aclnnAdd", "aclnnAbs"], "equals take turns");
    assert_eq!(rig.agent(Soc::Ascend950).await.take().await.job.operator, "aclnnMul");

    let refusal = rig.steer(high, Action::Resume).await.unwrap_err();
    assert_eq!(refusal.to_string(), format!("campaign {high} is already stopped"));
    assert_eq!(rig.campaign(low).await.state, CampaignState::Running);
}

#[tokio::test]
async fn campaigns_and_open_leases_survive_a_restart() {
    let state = tempfile::tempdir().unwrap();
    let rig = Rig::start(state.path()).await;
    let paused = rig.begin(scope(&["aclnnExp"], None)).await;
    rig.steer(paused, Action::Pause).await.unwrap();
    let id = rig.begin(scope(&["aclnnAbs"], None)).await;
    let mut agent = rig.agent(Soc::Ascend910B).await;
    let first = agent.take().await;
    agent.report(&first, &first.done());
    let open = agent.take().await;
    drop(agent);
    rig.stop().await;

    let rig = Rig::start(state.path()).await;
    let mut agent = rig.agent(Soc::Ascend910B).await;
    agent.report_and_wait(&open, &open.done()).await;
    let cases = first.fuzz().cases + open.fuzz().cases;
    assert_eq!(rig.campaign(id).await.counts.cases, cases);
    assert_eq!(agent.take().await.fuzz().first_index, cases);
    assert_eq!(rig.campaign(paused).await.state, CampaignState::Paused);
    let series = r#"npufuzz_cases_total{operator="aclnnAbs",outcome="accepted",soc="910b"}"#;
    assert!(rig.metrics().await.contains(&format!("{series} {cases}\n")));
}

#[tokio::test]
async fn a_bad_scope_is_refused_with_advice() {
    let state = tempfile::tempdir().unwrap();
    let rig = Rig::start(state.path()).await;
    for (scope, advice) in [
        (scope(&["aclnnRepaet"], None), "did you mean `aclnnRepeat`?"),
        (scope(&["aclnnNothing*"], None), "no operator matches `aclnnNothing*`"),
        (Scope { soc: Some("911".into()), ..scope(&[], None) }, "use one of 910b"),
    ] {
        let refusal = rig.try_ask::<CampaignView>(Body::StartCampaign(scope)).await.unwrap_err();
        assert!(refusal.to_string().contains(advice), "{refusal}");
    }
}
