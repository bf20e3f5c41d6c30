use npufuzz_model::Doubt;

use super::*;

fn lax(rule: &str, length: u64, oddity: Option<Condition>) -> (Hit, Vec<Condition>) {
    let hit = Hit { broken: vec![rule.to_owned()], ..hit(Kind::InvalidAccepted, rule, length) };
    let breaks = condition(&format!("'{rule}' in broken"), Pattern::Breaks(rule.to_owned()));
    (hit, [breaks].into_iter().chain(oddity).collect())
}

#[test]
fn hits_inside_a_region_are_counted_and_need_no_triage() {
    let mut bench = Bench::default();
    bench.find(&hit(Kind::OutOfBoundsWrite, "out", 2751), &[tile_tail(2752)]);
    bench.see(&site("other", Soc::Ascend950), &hit(Kind::OutOfBoundsWrite, "out", 5503), &[]);
    assert_eq!(bench.triage(&site("other", Soc::Ascend950)), []);
    let finding = bench.only();
    assert_eq!((finding.status, finding.hits, finding.first_case), (Status::Confirmed, 2, 107));
    assert_eq!(finding.socs, [Soc::Ascend910B, Soc::Ascend950]);
    assert_eq!(bench.ledger.tile_lengths(), [2752]);
}

#[test]
fn a_hit_outside_the_region_widens_it_or_opens_a_second_finding() {
    let mut bench = Bench::default();
    bench.find(&hit(Kind::DeviceFault, "mte", 2751), &[tile_tail(2752)]);
    let id = bench.only().id;
    bench.see(&base(), &hit(Kind::DeviceFault, "mte", 1375), &[tile_tail(1376)]);
    assert_eq!(bench.only().id, id, "nothing is listed before it is known to be another cause");
    bench.triage(&base());
    let widened = bench.only();
    assert_eq!((&widened.id, widened.hits, widened.variants.len()), (&id, 2, 1));
    assert_eq!(widened.region.unwrap(), "self.numel % 2752 == 2751 || self.numel % 1376 == 1375");

    bench.find(&hit(Kind::DeviceFault, "mte", 0), &[condition("self.numel == 0", Pattern::Empty)]);
    assert_eq!(bench.statuses(), [Status::Confirmed; 2]);
}

#[test]
fn one_check_that_is_wrong_for_two_arguments_is_one_finding() {
    let mut bench = Bench::default();
    for (name, length, dtype) in [("self", 1, "int8"), ("k", 2, "int8"), ("other", 3, "bool")] {
        let oddity = condition(&format!("{name}.dtype == '{dtype}'"), Pattern::Path);
        let (hit, conditions) = lax(&format!("{name}-dtype"), length, Some(oddity));
        bench.find(&hit, &conditions);
    }
    assert_eq!(bench.statuses().len(), 2);
}

#[test]
fn a_write_into_the_padding_joins_the_overrun_in_whose_region_it_lies() {
    for (length, findings) in [(2751, 1), (3, 2)] {
        let mut bench = Bench::default();
        bench.find(&hit(Kind::OutOfBoundsWrite, "tensor", 5503), &[tile_tail(2752)]);
        let doubt = Some(Doubt::Padding);
        let short = Hit { doubt, ..hit(Kind::OutOfBoundsWrite, "padding", length) };
        bench.find(&short, &[condition("self.contiguous", Pattern::Path)]);
        let all = bench.ledger.findings();
        assert_eq!(all.len(), findings);
        assert_eq!(all[0].region.as_deref(), Some("self.numel % 2752 == 2751"));
    }
}

#[test]
fn the_axes_that_must_be_longer_than_1_part_no_findings() {
    let mut bench = Bench::default();
    for (length, text) in [(2, "self.shape[1] >= 2"), (3, "self.shape[2] >= 2")] {
        let wrong = hit(Kind::WrongValue, "broadcast", length);
        bench.find(&wrong, &[condition(text, Pattern::Path)]);
    }
    let few = condition("self.numel > 8 && k > 0", Pattern::LengthFrom(9));
    bench.find(&hit(Kind::WrongValue, "broadcast", 9), &[few]);
    assert_eq!(bench.only().variants.len(), 2);
}

#[test]
fn a_second_cause_that_comes_during_the_triage_of_the_first_is_not_lost() {
    let mut bench = Bench::default();
    bench.see(&base(), &hit(Kind::DeviceFault, "mte", 2751), &[tile_tail(2752)]);
    bench.see(&base(), &hit(Kind::DeviceFault, "mte", 70_000), &[from(65_536)]);
    assert_eq!((bench.only().status, bench.only().hits), (Status::New, 2));
    bench.triage(&base());
    let hits: Vec<_> = bench.ledger.findings().iter().map(|finding| finding.hits).collect();
    assert_eq!(hits, [1, 1]);
}

#[test]
fn ways_past_one_check_and_rules_behind_one_early_return_are_one_finding() {
    let mut bench = Bench::default();
    let empty = || Some(condition("self.numel == 0", Pattern::Empty));
    let variants = [
        lax("out-shape", 3, Some(condition("k == 0", Pattern::Value))),
        lax("k-value", 0, empty()),
    ];
    variants.iter().for_each(|(hit, conditions)| bench.find(hit, conditions));
    assert_eq!(bench.statuses().len(), 2);
    let (mut link, conditions) = lax("out-shape", 0, empty());
    link.case.args["k"] = 1.into();
    bench.find(&link, &conditions);
    assert_eq!(bench.only().merged.len(), 2);

    let (unrelated, conditions) = lax("self-dtype", 5, None);
    bench.find(&unrelated, &conditions);
    assert_eq!(bench.ledger.findings()[1].group.as_deref(), Some("lax rule: self-dtype"));
}

#[test]
fn the_effects_of_one_cause_are_named_for_the_cause() {
    let mut bench = Bench::default();
    bench.find(&hit(Kind::WrongValue, "out", 2751), &[tile_tail(2752)]);
    bench.find(&hit(Kind::UnwrittenOutput, "out", 2751), &[tile_tail(2752)]);
    assert_eq!(bench.only().kind, Kind::UnwrittenOutput);

    let elsewhere = condition("self.numel % 2752 == 1", Pattern::Periodic(2752));
    bench.find(&hit(Kind::OutOfBoundsWrite, "out", 2753), &[elsewhere]);
    assert_eq!(bench.statuses().len(), 2, "the same tile in other calls is another bug");
}

#[test]
fn a_possible_twin_is_not_confirmed_before_it_is_mapped() {
    let mut bench = Bench::default();
    bench.see(&base(), &hit(Kind::OutOfBoundsWrite, "out", 2751), &[tile_tail(2752)]);
    bench.see(&base(), &hit(Kind::OutOfBoundsWrite, "mask", 5503), &[tile_tail(2752)]);
    let mut stages = Vec::new();
    while let Some(work) = bench.lease(&base()) {
        stages.push(work.stage);
        bench.apply(&base(), bench.answer(&base(), &work));
        assert_eq!(bench.statuses().iter().filter(|s| **s == Status::Confirmed).count(), 1);
    }
    assert!(stages.is_sorted(), "{stages:?}");
    assert_eq!(bench.only().hits, 2);
}

#[test]
fn a_real_bug_does_not_hide_in_a_suspect_habit() {
    let mut bench = Bench::default();
    let habit = Hit { doubt: Some(Doubt::Padding), ..hit(Kind::OutOfBoundsWrite, "out", 1) };
    bench.find(&habit, &[condition("self.numel % 8 != 0", Pattern::Periodic(8))]);
    bench.find(&hit(Kind::OutOfBoundsWrite, "out", 2751), &[tile_tail(2752)]);
    assert_eq!(bench.statuses(), [Status::Suspect, Status::Confirmed]);
}

#[test]
fn growth_is_bounded_when_no_region_ever_fits() {
    let mut bench = Bench::default();
    for length in 1..1500 {
        let only_this = condition(&format!("self.numel == {length}"), Pattern::LengthWithin);
        bench.see(&base(), &hit(Kind::WrongValue, "out", length), &[only_this]);
        while let Some(work) = bench.lease(&base()) {
            bench.apply(&base(), bench.answer(&base(), &work));
        }
    }
    assert_eq!(bench.only().hits, 1499);
    assert!(bench.only().variants.len() < 20);
}

#[test]
fn another_device_confirms_and_what_only_one_device_shows_is_not_listed() {
    let mut bench = Bench::default();
    let (sick, sound) = (base(), Site { device: "sound".to_owned(), ..base() });
    for _ in 0..5 {
        bench.see(&sick, &hit(Kind::WrongValue, "out", 9), &[]);
    }
    assert_eq!(bench.ledger.next_job(&sick, &[sick.clone(), sound.clone()], |_| true), None);
    bench.mended.push(sound.build.id.clone());
    assert_eq!(bench.triage(&sound), [Stage::Confirm]);
    assert_eq!(bench.statuses(), []);

    bench.see(&sound, &hit(Kind::WrongValue, "out", 9), &[]);
    assert_eq!(bench.only().reason.unwrap(), "it showed in 0 of 5 runs");
}

#[test]
fn a_result_that_comes_twice_changes_nothing_and_lost_work_is_given_up() {
    let mut bench = Bench::default();
    bench.see(&base(), &hit(Kind::Hang, "loop", 9), &[]);
    let confirm = bench.lease(&base()).unwrap();
    assert_eq!(bench.lease(&base()), None);
    bench.apply(&base(), bench.answer(&base(), &confirm));
    bench.apply(&base(), TriageResult::of(&confirm));
    for _ in 0..3 {
        let work = bench.lease(&base()).unwrap();
        assert_eq!(work.stage, Stage::Shrink);
        bench.ledger.work_lost(&work);
    }
    assert_eq!(bench.lease(&base()), None);
    assert_eq!(bench.only().status, Status::Confirmed);
}

#[test]
fn a_bystander_is_not_blamed() {
    let mut bench = Bench::default();
    bench.see(&base(), &hit(Kind::DeviceFault, "mte", 9), &[]);
    let work = bench.lease(&base()).unwrap();
    let culprit = Case { operator: "aclnnEarlier".to_owned(), ..work.hit.case.clone() };
    let result = TriageResult { culprit: Some(culprit), ..bench.answer(&base(), &work) };
    bench.apply(&base(), result);
    let finding = bench.only();
    assert_eq!((finding.operator.as_str(), finding.status), ("aclnnEarlier", Status::Flaky));
}

#[test]
fn reports_from_logs_fold_by_cause_and_get_no_triage() {
    let mut bench = Bench::default();
    let artefact = Some(Doubt::Other("the tool pads rows".to_owned()));
    let artefact = Hit { doubt: artefact, ..hit(Kind::Sanitizer, "compact copy", 0) };
    let id = bench.ledger.record_log(artefact.clone(), 2000, None, 5);
    assert_eq!(bench.ledger.record_log(artefact, 490, None, 6), id);
    bench.ledger.record_log(hit(Kind::Sanitizer, "illegal read", 0), 1, None, 6);
    assert_eq!(bench.triage(&base()), []);
    assert_eq!(bench.statuses(), [Status::Suspect, Status::New]);
    let finding = bench.ledger.finding(&id).unwrap();
    assert_eq!((finding.hits, finding.case), (2490, None));
}

#[test]
fn a_hit_that_links_two_families_leaves_one_finding() {
    let mut bench = Bench::default();
    for (length, broken) in [(1, &["a"][..]), (2, &["b"]), (3, &["c", "b"]), (4, &["d", "a", "b"])]
    {
        let mut lax = hit(Kind::InvalidAccepted, broken[0], length);
        lax.broken = broken.iter().map(|rule| rule.to_string()).collect();
        bench.find(&lax, &[condition(&format!("self.numel == {length}"), Pattern::LengthWithin)]);
        assert_eq!(bench.ledger.findings().len(), if matches!(length, 2 | 3) { 2 } else { 1 });
    }
    assert_eq!(bench.ledger.findings()[0].cause, "a");
}
