use npufuzz_model::Doubt;

use super::*;
use crate::findings::Action;

const IMPORTED: &str = "origin = 'imported'";

fn with(hit: &Hit) -> Bench {
    let mut bench = Bench::default();
    bench.change_contract(&contract("", "2-8"));
    bench.find(hit, &[from(3)]);
    bench
}

#[test]
fn only_a_curated_contract_dismisses_what_it_allows_and_going_back_restores_it() {
    let (complete, silent) =
        ("complete = true\nsocs = { 910b = true }", "otherwise = { rank = 'unspecified' }");
    for (heading, ranks, status) in [
        (complete, "0-8", Status::Dismissed),
        (IMPORTED, "0-8", Status::Suspect),
        (&format!("{complete}\n{silent}"), "2-8", Status::Suspect),
    ] {
        let mut bench = with(&lax_rank(3));
        let before = bench.only();
        bench.change_contract(&contract(heading, ranks));
        assert_eq!(bench.only().status, status);
        assert!(bench.only().reason.unwrap().starts_with("the changed contract judges its case"));
        bench.change_contract(&contract("", "2-8"));
        assert_eq!((bench.triage(&base()), bench.only()), (vec![], before));
    }
}

#[test]
fn a_contract_that_still_objects_has_the_finding_triaged_again_unless_only_its_lines_moved() {
    let mut bench = with(&lax_rank(3));
    bench.change_contract(&contract("revision = 'later'", "2-8"));
    assert_eq!(bench.triage(&base()), []);
    bench.change_contract(&contract("", "2-7"));
    assert_eq!(bench.triage(&base()), [Stage::Confirm, Stage::Shrink, Stage::Map]);
    assert_eq!(bench.only().status, Status::Confirmed);
}

#[test]
fn a_race_that_misses_under_a_changed_contract_is_suspect_until_it_hits_again() {
    let race = hit(Kind::Nondeterministic, "results", 3);
    let mut bench = with(&race);
    let id = bench.only().id;
    bench.change_contract(&contract("", "1-8"));
    bench.mended.push(base().build.id);
    bench.triage(&base());
    assert_eq!(bench.only().status, Status::Suspect);
    bench.mended.clear();
    bench.find(&hit(Kind::Nondeterministic, "results", 4), &[from(3)]);
    assert_eq!((bench.only().id, bench.only().status), (id, Status::Confirmed));
}

#[test]
fn a_missing_executor_rests_on_no_rule() {
    let mut bench = with(&hit(Kind::InvalidAccepted, "executor", 3));
    bench.change_contract(&contract("", "0-8"));
    bench.triage(&base());
    assert_eq!(bench.only().status, Status::Confirmed);
}

#[test]
fn triage_under_a_changed_contract_lets_no_dismissed_finding_absorb_a_live_one() {
    let mut bench = Bench::default();
    let padding =
        Hit { doubt: Some(Doubt::Padding), ..hit(Kind::OutOfBoundsWrite, "padding", 2751) };
    bench.find(&padding, &[condition("self.contiguous", Pattern::Path)]);
    let (id, reason) = (bench.only().id, "by design".to_owned());
    bench.ledger.act(Action::Dismiss { id, reason }).unwrap();
    bench.find(&hit(Kind::OutOfBoundsWrite, "tensor", 5503), &[tile_tail(2752)]);
    assert_eq!(bench.statuses(), [Status::Dismissed, Status::Confirmed]);
    bench.change_contract(&contract("", "0-8"));
    bench.triage(&base());
    assert_eq!(bench.statuses(), [Status::Dismissed, Status::Confirmed]);
}
