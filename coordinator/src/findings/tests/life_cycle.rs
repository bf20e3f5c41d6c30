use super::*;
use crate::findings::builds::clean_runs_needed;

fn with_a_finding() -> (Bench, Hit) {
    let (mut bench, hit) = (Bench::default(), hit(Kind::DeviceFault, "mte", 9000));
    bench.find(&hit, &[from(8193)]);
    bench.mended = vec!["mended".to_owned(), "mended 950".to_owned()];
    (bench, hit)
}

#[test]
fn new_builds_take_a_finding_to_fixed_and_to_regressed() {
    let (mut bench, hit) = with_a_finding();
    let id = bench.only().id;
    assert_eq!(bench.triage(&site("mended", Soc::Ascend910B)), [Stage::Replay]);
    assert_eq!(bench.only().status, Status::Fixed);
    assert_eq!(bench.ledger.known_regions("aclnnOp", Soc::Ascend910B), []);

    bench.find(&hit, &[]);
    assert_eq!(bench.only().status, Status::Fixed, "an agent on the old build changes nothing");

    bench.triage(&site("broken again", Soc::Ascend910B));
    assert_eq!((bench.only().status, bench.only().id), (Status::Regressed, id));
}

#[test]
fn a_hit_on_the_fixing_build_is_a_regression() {
    let (mut bench, hit) = with_a_finding();
    let mended = site("mended", Soc::Ascend910B);
    bench.triage(&mended);
    bench.see(&mended, &hit, &[]);
    assert_eq!(bench.only().status, Status::Regressed);
}

#[test]
fn fixed_needs_every_affected_soc_and_no_other() {
    let (mut bench, _) = with_a_finding();
    bench.triage(&site("mended 950", Soc::Ascend950));
    assert_eq!((bench.only().status, bench.only().socs.len()), (Status::Confirmed, 1));

    let (mut bench, _) = with_a_finding();
    bench.triage(&site("base 950", Soc::Ascend950));
    bench.triage(&site("mended", Soc::Ascend910B));
    assert_eq!((bench.only().status, bench.only().socs.len()), (Status::Confirmed, 2));
    bench.triage(&site("mended 950", Soc::Ascend950));
    assert_eq!(bench.only().status, Status::Fixed);
}

#[test]
fn the_other_soc_on_the_old_packages_does_not_reopen_a_fixed_finding() {
    let (mut bench, _) = with_a_finding();
    bench.triage(&site("mended", Soc::Ascend910B));
    let mut late = site("base 950", Soc::Ascend950);
    late.build.cann_version = base().build.cann_version;
    bench.triage(&late);
    assert_eq!(bench.only().status, Status::Fixed);
}

#[test]
fn neither_an_older_release_nor_a_host_only_agent_fixes_anything() {
    let (mut bench, _) = with_a_finding();
    let mut older = site("mended", Soc::Ascend910B);
    assert_eq!(bench.triage(&Site { host_only: true, ..older.clone() }), []);
    older.build.cann_version = Some("8.5.0".to_owned());
    assert_eq!(bench.triage(&older), []);
    assert_eq!(bench.only().status, Status::Confirmed);
}

#[test]
fn a_rarer_finding_needs_more_clean_runs() {
    let needed = |hits, runs| clean_runs_needed(Reliability { hits, runs });
    assert_eq!([needed(5, 5), needed(2, 20), needed(1, 10_000)], [4, 48, 1000]);
}

#[test]
fn the_kinds_that_are_cheapest_to_probe_are_described_first() {
    let mut bench = Bench::default();
    for kind in [Kind::Hang, Kind::DeviceFault, Kind::HostCrash] {
        bench.see(&base(), &hit(kind, "cause", 9), &[from(9)]);
    }
    let mut mapped = Vec::new();
    while let Some(work) = bench.lease(&base()) {
        mapped.extend((work.stage == Stage::Map).then_some(work.hit.signature.kind));
        bench.apply(&base(), bench.answer(&base(), &work));
    }
    assert_eq!(mapped, [Kind::HostCrash, Kind::DeviceFault, Kind::Hang]);
}

#[test]
fn mapping_is_given_the_hit_from_before_shrinking() {
    let mut bench = Bench::default();
    let [large, small] = [900, 9].map(|length| hit(Kind::DeviceFault, "aivec", length));
    bench.see(&base(), &large, &[from(9)]);
    let mut given = Vec::new();
    while given.len() < 3
        && let Some(work) = bench.lease(&base())
    {
        let shrunk = (work.stage != Stage::Confirm).then(|| small.clone());
        let answer = bench.answer(&base(), &work);
        bench.apply(&base(), TriageResult { hit: shrunk.or(answer.hit.clone()), ..answer });
        given.push(Vec::from_iter(work.related.into_iter().map(|hit| hit.case)));
    }
    assert_eq!(given, [vec![], vec![], vec![large.case]]);
}
