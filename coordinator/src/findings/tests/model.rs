//! Findings from the vector core model, and what real devices make of them.

use npufuzz_model::{Doubt, Severity, StraySite};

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
    let json = serde_json::to_value(bench.only()).unwrap();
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
    let doubt = Some(Doubt::slight_over_read());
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
