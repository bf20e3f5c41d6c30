use npufuzz_model::{Doubt, Hit, Kind, Severity, Status};
use npufuzz_policy::HABIT_OPERATORS;
use serde_json::json;

use super::{Bench, base, hit};

fn lax(operator: &str, rule: &str, shape: &[u64]) -> Hit {
    let case = json!({"operator": operator, "args": {"x": {"dtype": "float32", "shape": shape}}});
    let mut hit = hit(Kind::InvalidAccepted, rule, 1);
    (hit.case, hit.broken) = (serde_json::from_value(case).unwrap(), vec![rule.to_owned()]);
    operator.clone_into(&mut hit.signature.operator);
    hit
}

fn library(operators: usize, rule: &str, shape: &[u64]) -> Bench {
    let mut bench = Bench::default();
    (0..operators).for_each(|n| bench.find(&lax(&format!("aclnnOp{n}"), rule, shape), &[]));
    bench
}

#[test]
fn a_lax_check_is_a_bug_until_the_library_shares_it() {
    let mut bench = library(HABIT_OPERATORS - 1, "x-rank", &[]);
    assert_eq!(bench.statuses(), [Status::Confirmed; HABIT_OPERATORS - 1]);
    bench.find(&lax("aclnnLast", "x-rank", &[]), &[]);
    assert_eq!(bench.statuses(), [Status::Suspect; HABIT_OPERATORS]);
    for finding in bench.ledger.findings() {
        assert_eq!(finding.group.as_deref(), Some("habit: accept a tensor of rank 0"));
        assert_eq!(bench.ledger.finding(&finding.id), Some(finding));
    }
}

#[test]
fn a_habit_hides_no_other_laxness_and_no_harm() {
    let mut bench = library(HABIT_OPERATORS, "x-rank", &[]);
    bench.find(&lax("aclnnDeep", "x-rank", &[1; 9]), &[]);
    bench.find(&Hit { severity: Severity::High, ..lax("aclnnHarm", "x-rank", &[]) }, &[]);
    let confirmed = bench.ledger.findings().into_iter().filter(|f| f.status == Status::Confirmed);
    let operators: Vec<_> = confirmed.map(|finding| finding.operator).collect();
    assert_eq!(operators, ["aclnnHarm", "aclnnDeep"]);
}

#[test]
fn a_known_issue_is_labelled_and_judged_like_any_other() {
    let mut bench = library(HABIT_OPERATORS, "x-rank", &[]);
    bench.find(&lax("aclnnAscendQuant", "x-rank", &[]), &[]);
    let findings = bench.ledger.findings();
    let known = Vec::from_iter(findings.iter().filter(|finding| finding.known_issue.is_some()));
    assert_eq!(Vec::from_iter(known.iter().map(|it| it.status)), [Status::Suspect]);
}

#[test]
fn a_number_past_the_limits_and_a_reshaped_tensor_can_be_habits_but_no_wrong_axis_or_size() {
    for rule in ["x-value", "x-shape", "fits"] {
        let mut bench = library(HABIT_OPERATORS, rule, &[2]);
        assert_eq!(bench.statuses(), [Status::Suspect; HABIT_OPERATORS]);
        // It lies in the region of that operator's habit, which must not take it.
        bench.find(&Hit { severity: Severity::Medium, ..lax("aclnnOp0", rule, &[3]) }, &[]);
        assert_eq!(bench.statuses()[..2], [Status::Confirmed, Status::Suspect]);
    }
}

#[test]
fn an_early_return_for_empty_tensors_can_be_a_habit_unless_it_logs_an_error() {
    let early =
        |operator: &str| Hit { severity: Severity::Medium, ..lax(operator, "x-shape", &[0]) };
    let mut bench = Bench::default();
    (0..HABIT_OPERATORS).for_each(|n| bench.find(&early(&format!("aclnnOp{n}")), &[]));
    assert_eq!(bench.statuses(), [Status::Suspect; HABIT_OPERATORS]);
    bench.find(&Hit { message: "x is wrong".to_owned(), ..early("aclnnLogs") }, &[]);
    bench.find(&Hit { case: lax("aclnnOp0", "", &[3]).case, ..early("aclnnOp0") }, &[]);
    let confirmed = bench.ledger.findings().into_iter().filter(|f| f.status == Status::Confirmed);
    let mut operators: Vec<_> = confirmed.map(|finding| finding.operator).collect();
    operators.sort();
    assert_eq!(operators, ["aclnnLogs", "aclnnOp0"]);
}

#[test]
fn wrong_codes_are_one_habit_whatever_they_are() {
    let mut bench = Bench::default();
    for n in 0..HABIT_OPERATORS {
        let mut hit = lax(&format!("aclnnOp{n}"), "x-dtype", &[2]);
        (hit.signature.kind, hit.code) = (Kind::WrongCode, Some([161_001, 561_103][n % 2]));
        bench.find(&hit, &[]);
    }
    assert_eq!(bench.statuses(), [Status::Suspect; HABIT_OPERATORS]);
}

#[test]
fn verdicts_come_before_descriptions_and_habits_come_last() {
    let mut bench = library(HABIT_OPERATORS, "x-rank", &[]);
    let doubt = Some(Doubt::CheckedLater { rule: "x-shape".to_owned() });
    bench.see(&base(), &lax("aclnnHabit", "x-rank", &[]), &[]);
    bench.see(&base(), &hit(Kind::DeviceFault, "aivec", 4), &[]);
    bench.see(&base(), &Hit { doubt, ..lax("aclnnDoubt", "x-shape", &[2]) }, &[]);
    let mut jobs = Vec::new();
    while let Some(work) = bench.lease(&base()) {
        jobs.push(format!("{} {}", work.stage, work.hit.signature.operator).replace("aclnn", ""));
        bench.apply(&base(), bench.answer(&base(), &work));
    }
    let expected = "confirm Op, confirm Doubt, shrink Doubt, map Doubt, shrink Op, map Op, \
                    confirm Habit, shrink Habit, map Habit";
    assert_eq!(jobs.join(", "), expected);
}
