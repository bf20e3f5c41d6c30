use npufuzz_sim::{BUGS, PlantedBug};

use super::*;

/// With all bugs on, so that each is mapped with the operator's others in the way.
fn check(bug: &PlantedBug) {
    let mut bench = Bench::on(Rig::on("all", bug.soc), bug.operator);
    bench.thoroughness = Thoroughness::Everything;
    bench.settings.timeout = Duration::from_secs(2);
    let trigger = parsed(&bench.contract, bug.trigger());
    let found = bench.triage(&trigger);
    assert_eq!(found.hit.signature.kind.name(), bug.kind, "{}", bug.name);
    let control = parsed(&bench.contract, bug.control());
    let holds = [&trigger, &control].map(|case| bench.holds(&found.region, case));
    println!("{}: {}", bug.name, found.region);
    assert_eq!(holds, [true, false], "{}", bug.name);
    let elements = |case: &Case| case.tensors().flat_map(|(_, t)| t.numel()).sum::<u64>();
    assert!(elements(&found.hit.case) <= elements(&trigger), "{}: {}", bug.name, found.hit.case);
}

#[test]
fn each_planted_bug_gets_a_small_case_a_control_and_a_region() {
    // A region speaks of one call.
    let single = BUGS.iter().filter(|bug| bug.trigger().lines().count() == 1);
    // That of a race differs from run to run.
    let visible = single.filter(|bug| !bug.needs_reference() && bug.name != "mm-split-race");
    visible.filter(|bug| !["stale-cache", "hang"].contains(&bug.kind)).for_each(check);
}

#[test]
fn so_does_a_hang() {
    check(BUGS.iter().find(|bug| bug.name == "cumsum-scalar-wrap").unwrap());
}
