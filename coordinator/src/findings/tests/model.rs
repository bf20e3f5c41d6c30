//! Findings from the vector core model, and what real devices make of them.

use npufuzz_model::{Doubt, Severity, StraySite};
use serde::Serialize;

use super::*;

const FAR_READ: &str = "stray read of GM in Op at op.h:31";

fn hardware(build: &str, release: &str) -> Site {
    let mut site = site(build, Soc::Ascend910B);
    (site.build.simulated, site.build.cann_version) = (false, Some(release.to_owned()));
    site
}

fn with_a_fault() -> Bench {
    let mut bench = Bench { mended: vec!["clean".to_owned()], ..Bench::default() };
    bench.find(&hit(Kind::DeviceFault, "aivec Op", 9000), &[from(8193)]);
    bench
}

fn caused_by(stray: &Hit, mut effect: Hit) -> Hit {
    effect.note_stray(StraySite::of(&stray.signature).unwrap(), "far");
    effect
}

#[test]
fn a_finding_says_that_it_is_from_the_model_until_a_device_shows_it() {
    let (mut bench, served_by) = (Bench::default(), ServedBy::default().on_the_model());
    let samples = vec![hit(Kind::WrongValue, "batch", 9000)];
    let hits = Hits { finding: None, count: 1, first_case: 7, samples };
    bench.ledger.record(&origin(&base(), &served_by), 0, vec![hits]);
    let json = Finding::serialize(&bench.only(), serde_json::value::Serializer).unwrap();
    assert_eq!([&json["model"], &json["simulated"]], [true, true]);
    assert_eq!(serde_json::from_value::<Finding>(json).unwrap(), bench.only());

    // The model's agent has left before triage began, so the device does that too.
    assert_eq!(bench.triage(&hardware("card", "8.5.0"))[..2], [Stage::Replay, Stage::Confirm]);
    let finding = bench.only();
    assert_eq!(finding.status, Status::Confirmed);
    assert!(!finding.is_from_model() && !finding.simulated);
}

#[test]
fn a_clean_device_of_any_release_neither_fixes_a_simulated_finding_nor_makes_it_real() {
    for release in ["8.5.0", "9.1.0", "9.2.0"] {
        let mut bench = with_a_fault();
        assert_eq!(bench.triage(&hardware("clean", release)), [Stage::Replay]);
        let finding = bench.only();
        assert_eq!((finding.status, finding.simulated), (Status::Confirmed, true));
        assert!(finding.reason.unwrap().starts_with("a device is clean"));
    }
}

#[test]
fn hardware_alone_fixes_what_hardware_has_shown() {
    let mut bench = with_a_fault();
    bench.mended.push("later model".to_owned());
    bench.triage(&hardware("card", "8.5.0"));
    assert_eq!(bench.triage(&site("later model", Soc::Ascend910B)), [Stage::Replay]);
    assert_eq!(bench.only().status, Status::Confirmed);
    bench.triage(&hardware("clean", "9.0.0"));
    assert_eq!(bench.only().status, Status::Fixed);
}

#[test]
fn a_slight_read_hides_no_far_one_and_joins_that_of_its_line() {
    let mut bench = Bench::default();
    let doubt = Some(Doubt::Other("a whole vector [slight-over-read]".to_owned()));
    bench.find(&Hit { doubt, severity: Severity::Low, ..hit(Kind::Sanitizer, FAR_READ, 3) }, &[]);
    assert_eq!(bench.only().status, Status::Suspect);
    bench.find(&hit(Kind::Sanitizer, FAR_READ, 9000), &[from(8193)]);
    let finding = bench.only();
    assert_eq!((finding.status, finding.severity), (Status::Confirmed, Severity::High));
    assert_eq!(finding.region.unwrap(), "self.numel >= 8193");
}

#[test]
fn lines_that_stray_in_the_same_calls_are_one_finding() {
    let mut bench = Bench::default();
    bench.find(&hit(Kind::Sanitizer, FAR_READ, 9000), &[from(8193)]);
    bench.find(&hit(Kind::Sanitizer, "stray read of GM in Op at op.h:77", 9001), &[from(8193)]);
    assert_eq!(bench.only().hits, 2);
    bench.find(&hit(Kind::Sanitizer, "stray write of UB in Op at op.h:9", 9599), &[tile_tail(600)]);
    assert_eq!(bench.statuses(), [Status::Confirmed; 2]);
}

#[test]
fn an_access_is_named_for_its_effect_unless_sound_calls_make_it_too() {
    let stray = hit(Kind::Sanitizer, FAR_READ, 700);
    for (kind, region, findings) in [
        (Kind::DeviceFault, vec![], 1),
        (Kind::WrongValue, vec![from(600)], 1),
        (Kind::WrongValue, vec![], 2),
    ] {
        let mut bench = Bench::default();
        bench.find(&stray, &region);
        bench.find(&caused_by(&stray, hit(kind, "effect", 8999)), &[tile_tail(9000)]);
        let all = bench.ledger.findings();
        assert_eq!(all.len(), findings, "{kind} {region:?}");
        assert!(all.iter().any(|finding| finding.kind == kind));
    }
}

#[test]
fn a_lax_check_takes_the_severity_of_a_later_overrun() {
    let lax = |severity, length| Hit {
        severity,
        broken: vec!["out-shape".to_owned()],
        ..hit(Kind::InvalidAccepted, "out-shape", length)
    };
    let mut bench = Bench::default();
    bench.find(&lax(Severity::Medium, 2), &[]);
    bench.find(&lax(Severity::High, 200), &[]);
    let finding = bench.only();
    assert_eq!((finding.severity, finding.hit), (Severity::High, Some(lax(Severity::High, 200))));
}

#[test]
fn a_habitual_far_read_hides_no_other_line() {
    let mut bench = Bench::default();
    bench.find(&hit(Kind::Sanitizer, "stray read of GM in Op at op.h:7", 3), &[]);
    bench.find(&hit(Kind::Sanitizer, FAR_READ, 9000), &[from(8193)]);
    assert_eq!(bench.statuses(), [Status::Confirmed; 2]);
}

#[test]
fn slight_reads_are_one_finding_for_each_kernel() {
    let mut bench = Bench::default();
    for (kernel, line, period) in [("Op", 7, 8), ("Op", 31, 600), ("Other", 7, 9000)] {
        let cause = format!("stray read of GM in {kernel} at op.h:{line}");
        let doubt = Some(Doubt::Other("a whole vector [slight-over-read]".to_owned()));
        let slight = Hit { doubt, ..hit(Kind::Sanitizer, &cause, period - 1) };
        bench.see(&base(), &slight, &[tile_tail(period)]);
    }
    let hits: Vec<_> = bench.ledger.findings().iter().map(|finding| finding.hits).collect();
    assert_eq!(hits, [2, 1]);
}

#[test]
fn a_device_is_asked_for_a_fault_and_so_shows_a_stray_access() {
    let (mut bench, card) = (Bench::default(), hardware("card", "9.1.0"));
    bench.find(&hit(Kind::Sanitizer, FAR_READ, 9000), &[from(8193)]);
    let work = bench.lease(&card).unwrap();
    assert_eq!((work.stage, work.hit.signature.kind), (Stage::Replay, Kind::DeviceFault));
    bench.apply(&card, bench.answer(&card, &work));
    assert_eq!((bench.only().kind, bench.only().simulated), (Kind::Sanitizer, false));
}

#[test]
fn another_hit_on_a_device_neither_makes_a_simulated_finding_real_nor_is_lost() {
    let (mut bench, card) = (Bench::default(), hardware("card", "9.1.0"));
    bench.see(&base(), &hit(Kind::DeviceFault, "aivec Op", 9000), &[from(8193)]);
    bench.see(&card, &hit(Kind::DeviceFault, "aivec Op", 599), &[tile_tail(600)]);
    bench.triage(&base());
    let [model, real] = bench.ledger.findings().try_into().unwrap();
    assert_eq!([model.simulated, real.simulated], [true, false]);

    let merge = |entry: &mut crate::findings::Entry| {
        (entry.merged_into, entry.placed_by_user) = (Some(model.id.clone()), true);
    };
    bench.ledger.edit(&real.id, merge);
    assert_eq!((bench.only().case, bench.only().simulated), (model.case, true));
}

#[test]
fn hits_that_were_only_counted_on_a_device_settle_nothing() {
    let (mut bench, clean) = (with_a_fault(), hardware("clean", "9.1.0"));
    let count = |tally: &mut crate::findings::Tally| {
        tally.evidence_for(&clean.build, &ServedBy::default()).hits = 1;
    };
    bench.ledger.edit_tally(&bench.only().id, count);
    assert_eq!(bench.triage(&clean), [Stage::Replay]);
    assert_eq!((bench.only().status, bench.only().simulated), (Status::Confirmed, true));
}

#[test]
fn a_device_replays_a_case_again_that_a_simulated_build_has_changed() {
    let (mut bench, card) = (Bench::default(), hardware("card", "9.1.0"));
    let small = hit(Kind::DeviceFault, "aivec Op", 8193);
    bench.see(&base(), &hit(Kind::DeviceFault, "aivec Op", 9000), &[]);
    for site in [&base(), &card] {
        let work = bench.lease(site).unwrap();
        bench.apply(site, bench.answer(site, &work));
    }
    assert!(!bench.only().simulated);
    let shrink = bench.lease(&base()).unwrap();
    let shrunk = TriageResult { hit: Some(small.clone()), ..bench.answer(&base(), &shrink) };
    bench.apply(&base(), shrunk);
    assert!(bench.only().simulated);
    let replay = bench.lease(&card).unwrap();
    assert_eq!((replay.stage, &replay.hit.case), (Stage::Replay, &small.case));
    bench.apply(&card, bench.answer(&card, &replay));
    assert!(!bench.only().simulated);
}

#[test]
fn no_simulated_build_changes_a_case_that_a_device_found() {
    let (mut bench, fault) = (Bench::default(), hit(Kind::DeviceFault, "aivec Op", 9000));
    bench.see(&hardware("card", "9.1.0"), &fault, &[]);
    bench.see(&base(), &fault, &[]);
    assert_eq!(bench.triage(&base()), []);
}

#[test]
fn a_region_holds_for_a_device_only_while_it_is_open_on_hardware() {
    let mut bench = with_a_fault();
    let (card, clean) = (hardware("card", "8.5.0"), hardware("clean", "9.0.0"));
    let regions = |bench: &Bench| {
        [&base(), &card].map(|site| bench.ledger.known_regions_on("aclnnOp", &site.build).len())
    };
    assert_eq!(regions(&bench), [1, 0]);
    bench.triage(&card);
    assert_eq!(regions(&bench), [1, 1]);
    bench.triage(&clean);
    assert_eq!(regions(&bench), [1, 0]);
}

#[test]
fn only_the_model_fixes_a_finding_from_the_model() {
    let (mut bench, on_the_model) = (Bench::default(), ServedBy::default().on_the_model());
    let samples = vec![hit(Kind::WrongValue, "batch", 9000)];
    let hits = Hits { finding: None, count: 1, first_case: 7, samples };
    bench.ledger.record(&origin(&base(), &on_the_model), 0, vec![hits]);
    bench.triage(&base());
    bench.mended = vec!["plain".to_owned(), "later".to_owned()];
    bench.triage(&site("plain", Soc::Ascend910B));
    assert_eq!(bench.only().status, Status::Confirmed);

    let later = site("later", Soc::Ascend910B);
    let work = bench.lease(&later).unwrap();
    bench.ledger.apply(&origin(&later, &on_the_model), bench.answer(&later, &work));
    assert_eq!(bench.only().status, Status::Fixed);
}

#[test]
fn many_simulated_builds_do_not_crowd_out_the_device() {
    let mut bench = with_a_fault();
    bench.triage(&hardware("card", "9.1.0"));
    for build in 0..40 {
        bench.triage(&site(&format!("model {build}"), Soc::Ascend910B));
    }
    assert_eq!((bench.only().evidence.len(), bench.only().simulated), (32, false));
}
