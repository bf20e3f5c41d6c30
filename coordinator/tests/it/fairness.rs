//! Whose time it is that slow operators, hangs and slow processes take.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use npufuzz_corpus::Corpus;
use npufuzz_model::{JobResult, Reliability, Soc, Stage, Work};
use npufuzz_policy::Reported;
use npufuzz_proto::report::Outcome;

use crate::rig::{Rig, ran, scope};

#[tokio::test]
async fn an_operator_whose_jobs_end_early_has_its_opening_before_another_goes_on() {
    let state = tempfile::tempdir().unwrap();
    let rig = Rig::start(state.path()).await;
    rig.begin(scope(&["aclnnAbs", "aclnnExp"], None)).await;
    let mut agent = rig.agent(Soc::Ascend910B).await;
    let (mut crashing, mut sound) = (0, 0);
    while crashing < 512 {
        let held = agent.take().await;
        if held.job.operator == "aclnnAbs" {
            agent.report(&held, &JobResult { device_time: Duration::from_millis(100), ..ran(8) });
            crashing += 8;
        } else {
            assert!(sound < 32 || crashing >= 32, "{sound} cases beside {crashing}");
            assert!(sound < 512 && held.briefed().is_hurried, "{sound} cases beside {crashing}");
            agent.report(&held, &held.done());
            sound += held.fuzz().cases;
        }
    }
    assert!(sound >= 512);
    assert!(!agent.take().await.briefed().is_hurried);
}

/// The stages that a fault of the first job gets while the operators' openings last.
async fn triage_among_openings(operators: &[&str]) -> Vec<Stage> {
    let state = tempfile::tempdir().unwrap();
    let rig = Rig::start(state.path()).await;
    rig.begin(scope(operators, None)).await;
    let mut agent = rig.agent(Soc::Ascend910B).await;
    let first = agent.take().await;
    agent.report(&first, &first.done_with_hit("507035"));
    let (mut stages, mut seen) = (Vec::new(), 0);
    loop {
        let held = agent.take().await;
        let mut result = held.done();
        if let (Work::Triage(work), Some(triage)) = (&held.job.work, &mut result.triage) {
            stages.push(work.stage);
            (triage.hit, triage.control) = (Some(work.hit.clone()), Some(work.hit.case.clone()));
            triage.reliability = Reliability { hits: 3, runs: 3 };
        } else if held.briefed().is_hurried {
            (result.device_time, seen) = (Duration::from_secs(3), stages.len());
        } else {
            return stages[..seen].to_vec();
        }
        agent.report(&held, &result);
    }
}

#[tokio::test]
async fn openings_stop_for_a_verdict_and_only_long_ones_for_a_description() {
    let operators = "Abs Exp Add Mul Neg Cast Flip Gather Cumsum Softmax Mm Repeat".split(' ');
    let operators = Vec::from_iter(operators.map(|name| format!("aclnn{name}")));
    let operators = Vec::from_iter(operators.iter().map(String::as_str));
    assert_eq!(triage_among_openings(&operators[..3]).await, [Stage::Confirm]);
    let long = triage_among_openings(&operators).await;
    assert!(long.contains(&Stage::Shrink), "{long:?}");
}

#[tokio::test]
async fn an_overdue_call_is_waited_out_once_and_after_every_opening() {
    let state = tempfile::tempdir().unwrap();
    let rig = Rig::start(state.path()).await;
    rig.begin(scope(&["aclnnAbs", "aclnnExp"], None)).await;
    let mut agent = rig.agent(Soc::Ascend910B).await;
    let first = agent.take().await;
    let contract = Corpus::load(&[]).unwrap().contract(&first.job.operator).unwrap();
    let mut reported = Reported::from(first.done());
    reported.overdue.push(contract.example().unwrap().clone());
    agent.report_more(&first, &reported, Duration::ZERO);
    let mut cases = BTreeMap::from([(first.job.operator.clone(), first.fuzz().cases)]);
    let mut waits = Vec::new();
    for _ in 0..40 {
        let held = agent.take().await;
        if !held.briefed().overdue.is_empty() {
            assert!(cases.len() == 2 && cases.values().all(|cases| *cases >= 512), "{cases:?}");
            waits.push(held.job.operator.clone());
        }
        *cases.entry(held.job.operator.clone()).or_default() += held.fuzz().cases;
        agent.report(&held, &held.done());
    }
    assert_eq!(waits, [first.job.operator]);
}

#[tokio::test]
async fn an_overdue_call_whose_job_is_lost_has_three_tries() {
    let state = tempfile::tempdir().unwrap();
    let rig = Rig::start(state.path()).await;
    rig.begin(scope(&["aclnnAbs"], None)).await;
    let mut agent = rig.agent(Soc::Ascend910B).await;
    let first = agent.take().await;
    let contract = Corpus::load(&[]).unwrap().contract("aclnnAbs").unwrap();
    let mut reported = Reported::from(first.done());
    reported.overdue.push(contract.example().unwrap().clone());
    agent.report_more(&first, &reported, Duration::ZERO);
    let mut tries = 0;
    for _ in 0..40 {
        let held = agent.take().await;
        if held.briefed().overdue == reported.overdue {
            tries += 1;
            agent.end(&held, Outcome::Failed("the device is sick".into()), Duration::ZERO);
        } else {
            agent.report(&held, &held.done());
        }
    }
    assert_eq!(tries, 3);
}

#[tokio::test]
async fn a_job_is_long_beside_the_last_wait_for_a_process() {
    let state = tempfile::tempdir().unwrap();
    let rig = Rig::start(state.path()).await;
    rig.begin(scope(&["aclnnAbs"], None)).await;
    let mut agent = rig.agent(Soc::Ascend910B).await;
    let mut budgets = Vec::new();
    for wait in [6, 6, 0, 0].map(Duration::from_secs) {
        let held = agent.take().await;
        let result = JobResult { device_time: held.done().device_time + wait, ..held.done() };
        agent.report_more(&held, &result.into(), wait);
        budgets.push(held.job.time_budget);
    }
    // Every operator waits in its first job, which says nothing of the next.
    let usual = budgets[0];
    assert_eq!(budgets, [usual, usual, Duration::from_secs(24), usual]);
}

#[tokio::test]
async fn a_long_wait_for_a_process_costs_an_operator_less_than_a_slow_call() {
    let state = tempfile::tempdir().unwrap();
    let rig = Rig::start(state.path()).await;
    rig.begin(scope(&["aclnnAbs", "aclnnExp"], None)).await;
    let mut agent = rig.agent(Soc::Ascend910B).await;
    let (mut waiting, time) = (0, Duration::from_secs(20));
    for _ in 0..50 {
        let held = agent.take().await;
        let waits = held.job.operator == "aclnnAbs";
        let result = JobResult { device_time: time, ..held.done() };
        agent.report_more(&held, &result.into(), if waits { time } else { Duration::ZERO });
        waiting += u32::from(waits);
    }
    assert!((38..=42).contains(&waiting), "{waiting} of 50 turns");
}

#[tokio::test]
async fn operators_stay_on_their_devices_until_those_are_gone() {
    let state = tempfile::tempdir().unwrap();
    let rig = Rig::start(state.path()).await;
    rig.begin(scope(&["aclnnAbs", "aclnnExp", "aclnnAdd", "aclnnMul"], None)).await;
    let mut agents = [
        rig.agent_named("one", Soc::Ascend910B).await,
        rig.agent_named("two", Soc::Ascend910B).await,
    ];
    let mut visits = BTreeSet::new();
    for round in 0..60 {
        // Without homes, this uneven order would take every operator to both.
        let at = [0, 1, 1, 0, 0, 1][round % 6];
        let held = agents[at].take().await;
        assert!(matches!(held.job.work, Work::Fuzz(_)));
        agents[at].report_and_wait(&held, &held.done()).await;
        visits.insert((held.job.operator, at));
    }
    assert_eq!(visits.len(), 4, "{visits:?}");

    let [mut left, gone] = agents;
    drop(gone);
    for _ in 0..200 {
        let held = left.take().await;
        left.report_and_wait(&held, &held.done()).await;
        visits.insert((held.job.operator, 0));
    }
    assert_eq!(visits.iter().filter(|(_, at)| *at == 0).count(), 4, "{visits:?}");
}
