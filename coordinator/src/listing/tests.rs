use npufuzz_model::{Hit, HitSignature, Kind};
use serde_json::json;

use super::*;

fn finding(id: &str, operator: &str, kind: Kind, broken: &[&str]) -> Assessed {
    let case = serde_json::from_value(json!({"operator": operator, "args": {}})).unwrap();
    let signature = HitSignature { operator: operator.into(), kind, cause: String::new() };
    let broken = broken.iter().map(ToString::to_string).collect();
    let hit = Hit { broken, ..Hit::new(signature, case, "", "") };
    serde_json::from_value(json!({
        "id": id, "operator": operator, "kind": kind, "status": "confirmed", "socs": [], "hits": 1,
        "first_case": 0, "severity": kind.severity(), "cause": "", "simulated": false,
        "first_seen": 0, "last_seen": 0, "evidence": [], "hit": hit,
    }))
    .unwrap()
}

/// One valid call in each of so many operators.
fn many(count: usize, kind: Kind) -> Vec<Assessed> {
    Vec::from_iter((0..count).map(|n| finding(&format!("{kind}{n}"), &format!("op{n}"), kind, &[])))
}

fn null_members() -> Vec<Assessed> {
    let member = |n| finding(&format!("null{n}"), &format!("list{n}"), Kind::HostCrash, &["x"]);
    let mut group = Vec::from_iter((0..21).map(member));
    group.iter_mut().for_each(|it| it.finding.group = Some("null members".into()));
    group
}

fn ids<'a>(screen: &Screen<'a>) -> Vec<&'a str> {
    screen.rows.iter().map(|row| row.lead().id.as_str()).collect()
}

#[test]
fn a_pattern_is_one_row_below_valid_calls_and_above_what_is_in_doubt() {
    let mut findings = null_members();
    findings[0].finding.status = Status::New;
    findings.push(finding("refused", "a", Kind::ValidRejected, &[]));
    findings.push(finding("segfault", "b", Kind::HostCrash, &[]));
    findings.push(finding("doubted", "c", Kind::OutOfBoundsWrite, &[]));
    findings[23].finding.status = Status::Suspect;
    let screen = Screen::first(&findings);
    assert_eq!(ids(&screen), ["segfault", "refused", "null1", "doubted"]);
    assert_eq!((screen.rows[2].operators(), screen.rows[2].hits()), (21, 21));
    assert_eq!(Screen::unfolded(&findings).rows.len(), 24);
    keep_group(&mut findings, "null7");
    assert_eq!(findings.len(), 21);
}

#[test]
fn what_has_no_row_is_counted_and_its_largest_patterns_are_named() {
    let findings = [many(25, Kind::Hang), null_members()].concat();
    let screen = Screen::first(&findings);
    assert_eq!((screen.rows.len(), screen.folded()), (20, vec![(Status::Confirmed, 26)]));
    let named = Vec::from_iter(screen.folded_groups().iter().map(|row| row.operators()));
    assert_eq!(named, [21]);
}

#[test]
fn one_operator_takes_only_the_room_that_others_leave() {
    let mut noisy = many(30, Kind::OutOfBoundsWrite);
    noisy.iter_mut().for_each(|it| it.finding.operator = "noisy".into());
    let rows_beside = |count, status| {
        let mut others = many(count, Kind::Hang);
        others.iter_mut().for_each(|it| it.finding.status = status);
        let screen = Screen::first(noisy.iter().chain(&others));
        screen.rows.iter().take_while(|row| row.lead().operator == "noisy").count()
    };
    assert_eq!(rows_beside(30, Status::Confirmed), 3);
    assert_eq!(rows_beside(30, Status::Suspect), 10);
    assert_eq!(rows_beside(0, Status::Confirmed), 20);
}

#[test]
fn times_are_read_as_people_write_them() {
    let noon = Ok(Since(1_786_708_800));
    for text in [
        "2026-08-14T12:00:00Z",
        "2026-08-14 12:00:00 UTC",
        " 2026/08/14 12:00 ",
        "2026-08-14T20:00+08:00",
        "2026-08-14 08:30:00.25 -0330",
        "1786708800",
    ] {
        assert_eq!(text.parse(), noon, "{text}");
    }
    assert_eq!("2026-08-14".parse(), Ok(Since(1_786_708_800 - 12 * 3600)));
    for text in ["2h", "2H", "120 min ago"] {
        let before = crate::unix_now();
        let Since(time) = text.parse().unwrap();
        assert!((before..=crate::unix_now()).contains(&(time + 7200)), "{text}");
    }
    for text in ["", "2", "20260814", "2026-13-01", "2026-08-14 12:00+8", "昨天"] {
        assert!(text.parse::<Since>().is_err(), "{text}");
    }
}

#[test]
fn a_regression_is_new_again() {
    let mut old = finding("old", "a", Kind::Hang, &[]).finding;
    old.last_seen = 10;
    assert!(Since(0).admits(&old) && !Since(5).admits(&old));
    old.status = Status::Regressed;
    assert!(Since(5).admits(&old) && !Since(11).admits(&old));
}

#[test]
fn one_of_a_thing_is_singular() {
    let mut hit = finding("a", "a", Kind::WrongValue, &[]).finding.hit.unwrap();
    hit.actual = "1 elements differ, up to 21 bytes past the 1 bytes".into();
    assert_eq!(actual(&hit), "1 element differs, up to 21 bytes past the 1 byte");
}
