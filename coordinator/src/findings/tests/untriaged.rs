//! Findings that share a signature until triage has compared them.

use npufuzz_policy::may_stand_for;

use super::*;

/// A wrong shape that is accepted. With an empty tensor that may be a habit of the library.
fn unchecked_shape(length: u64) -> Hit {
    let hit = hit(Kind::InvalidAccepted, "self-shape", length);
    let broken = vec!["self-shape".to_owned()];
    Hit { broken, severity: npufuzz_model::Severity::Medium, ..hit }
}

#[test]
fn a_hit_that_a_new_finding_may_not_stand_for_is_listed_beside_it_until_both_are_mapped() {
    let (habit, bug) = (unchecked_shape(0), unchecked_shape(3));
    assert!(may_stand_for(&bug, &habit) && !may_stand_for(&habit, &bug));
    let breaks = [condition("'self-shape' in broken", Pattern::Breaks("self-shape".to_owned()))];
    for (order, listed) in [([&habit, &bug], 2), ([&bug, &habit], 1)] {
        let mut bench = Bench::default();
        // Hits that come again, as after a kill, open nothing more.
        for hit in order.repeat(2) {
            bench.see(&base(), hit, &breaks);
            bench.restart();
        }
        assert_eq!(bench.statuses(), vec![Status::New; listed]);
        let findings = bench.ledger.findings();
        assert!(findings.iter().any(|finding| finding.case.as_ref() == Some(&bug.case)));
        assert_eq!(findings.iter().map(|finding| finding.hits).sum::<u64>(), 4);

        bench.triage(&base());
        let finding = bench.only();
        assert_eq!((finding.status, finding.hits), (Status::Confirmed, 4));
        assert_eq!(finding.case.as_ref(), Some(&bug.case));
    }
}
