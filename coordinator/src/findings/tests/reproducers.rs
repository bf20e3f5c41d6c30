use npufuzz_model::{MissingTool, ReproducerRun, ReproducerState};

use super::*;
use crate::findings::Checker;

impl Bench {
    /// Answers the check that is due, if one is.
    fn check(&mut self, has_compiler: bool, state: ReproducerState) -> bool {
        let site = base();
        let job = self.ledger.next_check(&Checker { site: &site, has_compiler }, |_| true);
        let Some(Work::Triage(work)) = job.map(|job| job.work) else { return false };
        let mut run = ReproducerRun::default();
        (run.state, run.missing) = (state, (!has_compiler).then_some(MissingTool::Compiler));
        let result = TriageResult { log: "its own log".into(), ..TriageResult::of(&work) };
        self.ledger.checked(&origin(&site, &ServedBy::default()), &work, Some((result, run)));
        self.restart();
        true
    }

    fn reproducer(&self) -> Option<ReproducerState> {
        self.ledger.snapshot().assessed()[0].assessment.reproducer
    }
}

#[test]
fn a_reproducer_is_checked_last_and_once_for_each_final_case() {
    let mut bench = Bench::default();
    bench.see(&base(), &hit(Kind::DeviceFault, "aivec", 9), &[from(9)]);
    while let Some(work) = bench.lease(&base()) {
        bench.apply(&base(), bench.answer(&base(), &work));
        assert!(work.stage == Stage::Map || !bench.check(true, ReproducerState::Fails));
    }
    assert!(bench.check(false, ReproducerState::Unchecked));
    assert!(!bench.check(false, ReproducerState::Unchecked));
    assert!(
        bench.check(true, ReproducerState::Fails) && !bench.check(true, ReproducerState::Fails)
    );
    assert!(bench.only().reason.unwrap().contains("does not reproduce"));

    let id = bench.only().id;
    bench.ledger.edit(&id, |entry| entry.hit.case = hit(Kind::DeviceFault, "aivec", 10).case);
    assert_eq!(bench.reproducer(), Some(ReproducerState::Unchecked));
    assert!(bench.check(true, ReproducerState::Reproduces));
    assert_eq!(
        (bench.reproducer(), bench.only().reason),
        (Some(ReproducerState::Reproduces), None)
    );
}

#[test]
fn a_log_that_the_first_release_stored_is_kept_and_marked_as_shared() {
    let mut bench = Bench::default();
    bench.find(&hit(Kind::DeviceFault, "aivec", 9), &[from(9)]);
    let id = bench.only().id;
    bench.ledger.edit_tally(&id, |tally| tally.evidence[0].log = "another operator's fault".into());
    let is_shared = |ledger: &Ledger| ledger.snapshot().assessed()[0].assessment.log_is_shared;
    assert_eq!(bench.only().evidence[0].log, "another operator's fault");
    assert!(is_shared(&bench.ledger));
    bench.check(true, ReproducerState::Reproduces);
    assert_eq!(bench.only().evidence[0].log, "its own log");
    assert!(!is_shared(&bench.ledger));
}
