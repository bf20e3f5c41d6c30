use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use npufuzz_coordinator::CampaignState;
use npufuzz_corpus::Corpus;
use npufuzz_model::{Case, JobResult, Soc, Work};
use npufuzz_proto::Scope;
use npufuzz_proto::steer_campaign::Action;

use crate::rig::{Rig, Setup, scope};

fn write_contract(folder: &Path, operator: &str, extra: &str) {
    let text = format!(
        "format = 1\noperator = '{operator}'\n\
         signature = ['aclTensor* self', 'aclTensor* out']\n{extra}\n"
    );
    std::fs::write(folder.join(format!("{operator}.toml")), text).unwrap();
}

async fn rig_with(corpus: &Path) -> Rig {
    let setup = Setup { corpus: vec![corpus.join("corpus")], ..Setup::default() };
    Rig::with(&corpus.join("state"), setup).await
}

fn example() -> Case {
    Corpus::load(&[]).unwrap().contract("aclnnAbs").unwrap().example().unwrap().clone()
}

#[tokio::test]
async fn each_of_700_operators_has_a_turn_before_any_has_two() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("corpus")).unwrap();
    (0..700)
        .for_each(|n| write_contract(&folder.path().join("corpus"), &format!("aclnnOwn{n}"), ""));
    let rig = rig_with(folder.path()).await;
    rig.begin(scope(&["aclnnOwn*"], Some(7000))).await;
    let mut agent = rig.agent(Soc::Ascend910B).await;
    let (mut operators, mut cases) = (BTreeSet::new(), 0);
    for _ in 0..700 {
        let held = agent.take().await;
        agent.report(&held, &held.done());
        cases += held.fuzz().cases;
        operators.insert(held.job.operator);
    }
    assert_eq!(operators.len(), 700);
    assert!(cases <= 7000 / 4, "the first round took {cases} cases");
}

#[tokio::test]
async fn new_behaviour_draws_time_but_a_barren_operator_keeps_its_floor() {
    let state = tempfile::tempdir().unwrap();
    let rig = Rig::start(state.path()).await;
    rig.begin(scope(&["aclnnAbs", "aclnnExp"], None)).await;
    let mut agent = rig.agent(Soc::Ascend910B).await;
    let (mut time, mut parents, case) = (BTreeMap::<_, Duration>::new(), 0, example());
    for round in 0..300 {
        let held = agent.take().await;
        let mut result = held.done();
        if held.job.operator == "aclnnAbs" {
            result.behaviours.push((round, case.clone()));
            parents = held.fuzz().parents.len();
        }
        agent.report(&held, &result);
        *time.entry(held.job.operator).or_default() += result.device_time;
    }
    let ratio = time["aclnnAbs"].div_duration_f64(time["aclnnExp"]);
    assert!((3.0..4.2).contains(&ratio), "{time:?}");
    assert_eq!(parents, 24, "parents are passed on, and capped");
}

#[tokio::test]
async fn a_campaign_from_scratch_gets_no_case_of_an_earlier_one() {
    let state = tempfile::tempdir().unwrap();
    let rig = Rig::start(state.path()).await;
    let mut agent = rig.agent(Soc::Ascend910B).await;
    let mut given = Vec::new();
    for from_scratch in [false, false, true] {
        let id = rig.begin(Scope { from_scratch, ..scope(&["aclnnRepeat"], None) }).await;
        let held = agent.take().await;
        given.push((!held.fuzz().saved.is_empty(), held.fuzz().parents.len()));
        let result = JobResult { behaviours: vec![(7, example())], ..held.done() };
        agent.report_and_wait(&held, &result).await;
        rig.steer(id, Action::Stop).await.unwrap();
    }
    assert_eq!(given, [(true, 0), (true, 1), (false, 0)]);
}

#[tokio::test]
async fn triage_takes_its_share_and_no_more_while_there_is_fuzzing_to_do() {
    let state = tempfile::tempdir().unwrap();
    let rig = Rig::start(state.path()).await;
    rig.begin(scope(&["aclnnAbs"], None)).await;
    let mut agent = rig.agent(Soc::Ascend910B).await;
    let (mut fuzzing, mut triage) = (Duration::ZERO, Duration::ZERO);
    for round in 0..100 {
        let held = agent.take().await;
        let (result, spent) = match held.job.work {
            Work::Fuzz(_) => (held.done_with_hit(&format!("fault {round}")), &mut fuzzing),
            Work::Triage(_) => (held.done(), &mut triage),
        };
        *spent += result.device_time;
        agent.report(&held, &result);
    }
    let share = triage.div_duration_f64(fuzzing + triage);
    assert!((0.27..0.31).contains(&share), "{share}");
}

#[tokio::test]
async fn operators_that_cannot_run_are_left_out_with_the_reason() {
    let folder = tempfile::tempdir().unwrap();
    let corpus = folder.path().join("corpus");
    std::fs::create_dir(&corpus).unwrap();
    write_contract(&corpus, "aclnnOwnGroup", "tags = ['collective']");
    write_contract(&corpus, "aclnnOwnNewer", "socs = { 910b = false }");
    let rig = rig_with(folder.path()).await;
    let id = rig.begin(scope(&["aclnnOwn*", "aclnnAbs"], Some(100))).await;
    let mut agent = rig.agent_without(Soc::Ascend910B, &["aclnnAbs"]).await;
    agent.ask_for_work();
    let left_out = rig.reaches(id, CampaignState::Failed).await.left_out;
    assert_eq!(
        left_out.iter().map(|out| format!("{}: {}", out.operator, out.reason)).collect::<Vec<_>>(),
        [
            "aclnnAbs: it is not installed",
            "aclnnOwnGroup: it needs a group of devices, and runs only when named",
            "aclnnOwnNewer: its contract says that 910b does not support it",
        ]
    );
    rig.begin(scope(&["aclnnOwnGroup"], Some(100))).await;
    assert_eq!(agent.receive().await.job.operator, "aclnnOwnGroup");
}
