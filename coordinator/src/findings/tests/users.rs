use super::*;
use crate::findings::{Action, LedgerError, Suppression};

fn with_two_findings() -> (Bench, [String; 2]) {
    let mut bench = Bench::default();
    bench.find(&hit(Kind::DeviceFault, "mte", 2751), &[tile_tail(2752)]);
    bench.find(&hit(Kind::DeviceFault, "mte", 70_000), &[from(65_536)]);
    let ids: Vec<_> = bench.ledger.findings().into_iter().map(|finding| finding.id).collect();
    (bench, ids.try_into().unwrap())
}

#[test]
fn a_dismissal_keeps_its_reason_and_hides_no_other_cause() {
    let (mut bench, [id, _]) = with_two_findings();
    let dismiss = |reason: &str| Action::Dismiss { id: id.clone(), reason: reason.to_owned() };
    assert_eq!(bench.ledger.act(dismiss(" ")), Err(LedgerError::Reason));
    bench.ledger.act(dismiss("by design")).unwrap();
    bench.find(&hit(Kind::DeviceFault, "mte", 1375), &[tile_tail(1376)]);
    assert_eq!(bench.statuses(), [Status::Dismissed, Status::Confirmed, Status::Confirmed]);
    assert_eq!(bench.ledger.finding(&id).unwrap().reason.unwrap(), "by design");
    bench.ledger.act(Action::Reopen { id }).unwrap();
    assert_eq!(bench.statuses(), [Status::Confirmed; 3]);
}

#[test]
fn unmerge_undoes_a_merge() {
    let (mut bench, [first, second]) = with_two_findings();
    bench.find(&hit(Kind::DeviceFault, "mte", 1375), &[tile_tail(1376)]);
    let before = bench.ledger.findings();
    assert_eq!(before[0].variants.len(), 1);
    bench.ledger.act(Action::Merge { id: first.clone(), into: second.clone() }).unwrap();
    bench.restart();
    assert_eq!((&bench.only().id, bench.only().hits), (&second, 3));
    assert_eq!(bench.only().case, before[1].case);
    assert_eq!(bench.ledger.finding(&first), Some(bench.only()));
    let root = Action::Unmerge { id: second.clone() };
    assert_eq!(bench.ledger.act(root), Err(LedgerError::NotMerged(second)));
    bench.ledger.act(Action::Unmerge { id: first }).unwrap();
    assert_eq!(bench.ledger.findings(), before);
}

#[test]
fn a_suppression_holds_for_present_and_future_findings() {
    let (mut bench, _) = with_two_findings();
    let suppress = |expression: &str, operators: &str| {
        Action::Suppress(Suppression {
            expression: expression.to_owned(),
            operators: operators.to_owned(),
            kind: None,
            reason: "too large for us".to_owned(),
        })
    };
    let error = bench.ledger.act(suppress("self.numel >", "*")).unwrap_err();
    assert!(matches!(error, LedgerError::Expression(_)));
    bench.ledger.act(suppress("true", "aclnnOther")).unwrap();
    bench.ledger.act(suppress("self.numel > 60000", "aclnnO*")).unwrap();
    bench.find(&hit(Kind::Hang, "loop", 1 << 20), &[from(1 << 20)]);
    assert_eq!(bench.statuses(), [Status::Confirmed, Status::Dismissed, Status::Dismissed]);
    bench.ledger.act(Action::Unsuppress { expression: "self.numel > 60000".to_owned() }).unwrap();
    assert_eq!(bench.statuses(), [Status::Confirmed; 3]);
}

#[test]
fn an_unknown_id_gets_the_nearest() {
    let (mut bench, [id, _]) = with_two_findings();
    let error = bench.ledger.act(Action::Reopen { id: id[1..].to_owned() }).unwrap_err();
    assert!(error.to_string().contains(&id), "{error}");
}

#[test]
fn neither_a_merge_nor_an_id_from_before_it_dismisses_a_live_finding() {
    let dismiss = |id: &String| Action::Dismiss { id: id.clone(), reason: "known".to_owned() };
    for dismisses_first in [true, false] {
        let (mut bench, [first, second]) = with_two_findings();
        let actions = match dismisses_first {
            true => [dismiss(&first), Action::Merge { id: second.clone(), into: first.clone() }],
            false => [Action::Merge { id: first.clone(), into: second.clone() }, dismiss(&first)],
        };
        let [_, warning] = actions.map(|action| bench.ledger.perform(action).unwrap());
        assert!(warning.unwrap().contains(&format!("stays open: it holds {second}")));
        assert_eq!(bench.only().status, Status::Confirmed);
    }
}

#[test]
fn the_same_bug_at_another_size_joins_its_dismissed_finding() {
    let mut bench = Bench::default();
    let when = |k: &str| [tile_tail(2752), condition(k, Pattern::Path)];
    bench.find(&hit(Kind::DeviceFault, "mte", 2751), &when("self.numel < 3000"));
    let (id, reason) = (bench.only().id, "known".to_owned());
    bench.ledger.act(Action::Dismiss { id: id.clone(), reason }).unwrap();
    bench.find(&hit(Kind::DeviceFault, "mte", 5503), &when("self.numel > 3000"));
    assert_eq!((bench.only().status, bench.only().hits), (Status::Dismissed, 2));
    bench.ledger.act(Action::Reopen { id }).unwrap();
    assert_eq!(bench.only().status, Status::Confirmed);
}

#[test]
fn two_bugs_of_one_signature_never_share_an_id_across_stores() {
    let ids = [2751, 70_000, 2751].map(|length| {
        let mut bench = Bench::default();
        bench.find(&hit(Kind::DeviceFault, "mte", length), &[]);
        bench.only().id
    });
    assert!(ids[0] != ids[1] && ids[0] == ids[2], "{ids:?}");
}

#[test]
fn a_suppression_that_names_a_retired_rule_still_matches_the_calls_that_break_it() {
    let mut bench = Bench::default();
    for (cause, padding) in [("inside", [3, 0, 2, 0]), ("outside", [4, 0, 2, 0])] {
        let (operator, x) = ("aclnnCircularPad2dBackward", [1, 3, 4]);
        let x = serde_json::json!({"dtype": "float32", "shape": x});
        let args =
            serde_json::json!({"gradOutput": x, "self": x, "padding": padding, "gradInput": x});
        let mut hit = hit(Kind::HostCrash, cause, 1);
        hit.case = serde_json::from_value(serde_json::json!({"operator": operator, "args": args}))
            .unwrap();
        operator.clone_into(&mut hit.signature.operator);
        bench.ledger.record_log(hit, 1, None, 0);
    }
    let (expression, operators) = ("'padding-rule-1' in broken".to_owned(), "*".to_owned());
    let suppression = Suppression { expression, operators, kind: None, reason: "known".into() };
    bench.ledger.act(Action::Suppress(suppression)).unwrap();
    let dismissed = bench.ledger.findings().into_iter().filter(|it| it.status == Status::Dismissed);
    assert_eq!(Vec::from_iter(dismissed.map(|it| it.cause)), ["outside"]);
}

#[test]
fn a_finding_is_not_named_for_its_suppressed_part() {
    let (mut bench, [first, second]) = with_two_findings();
    bench.ledger.act(Action::Merge { id: first, into: second }).unwrap();
    let (expression, operators) = ("self.numel > 60000".to_owned(), "*".to_owned());
    let suppression = Suppression { expression, operators, kind: None, reason: "known".into() };
    bench.ledger.act(Action::Suppress(suppression)).unwrap();
    let small = hit(Kind::DeviceFault, "mte", 2751).case;
    assert_eq!((bench.only().status, bench.only().case), (Status::Confirmed, Some(small)));
}
