use npufuzz_model::{Hit, Kind, Severity, Status};
use serde_json::json;

use super::super::habit::LEAST_OPERATORS;
use super::{Bench, hit};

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
    let mut bench = library(LEAST_OPERATORS - 1, "x-rank", &[]);
    assert_eq!(bench.statuses(), [Status::Confirmed; LEAST_OPERATORS - 1]);
    bench.find(&lax("aclnnLast", "x-rank", &[]), &[]);
    assert_eq!(bench.statuses(), [Status::Suspect; LEAST_OPERATORS]);
    for finding in bench.ledger.findings() {
        assert_eq!(finding.group.as_deref(), Some("habit: accept a tensor of rank 0"));
        assert_eq!(bench.ledger.finding(&finding.id), Some(finding));
    }
}

#[test]
fn a_habit_hides_no_other_laxness_no_harm_and_no_public_report() {
    let mut bench = library(LEAST_OPERATORS, "x-rank", &[]);
    bench.find(&lax("aclnnDeep", "x-rank", &[1; 9]), &[]);
    bench.find(&Hit { severity: Severity::High, ..lax("aclnnHarm", "x-rank", &[]) }, &[]);
    bench.find(&lax("aclnnAscendQuant", "x-rank", &[]), &[]);
    let confirmed = bench.ledger.findings().into_iter().filter(|f| f.status == Status::Confirmed);
    let operators: Vec<_> = confirmed.map(|finding| finding.operator).collect();
    assert_eq!(operators, ["aclnnHarm", "aclnnAscendQuant", "aclnnDeep"]);
}

#[test]
fn an_unchecked_shape_is_never_a_habit() {
    let bench = library(LEAST_OPERATORS, "x-shape", &[0]);
    assert_eq!(bench.statuses(), [Status::Confirmed; LEAST_OPERATORS]);
}
