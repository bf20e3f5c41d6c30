//! What the result of a triage job changes.

use npufuzz_model::{Case, Hit, Reliability, Stage, TriageResult};
use npufuzz_policy::RegionTest;

use super::builds::clean_runs_needed;
use super::entry::{Entry, Sighting};
use super::queue::MAX_ATTEMPTS;
use super::tally::Tally;
use super::{Ledger, Origin};

/// The cause of a finding whose case passes, and makes the calls after it fail.
pub(super) const LATER_CALLS_FAIL: &str = "later calls fail";

impl Ledger {
    /// Takes a triage job's result. One that comes twice, or for a past stage, changes nothing.
    pub fn apply(&mut self, origin: &Origin, result: TriageResult) {
        self.apply_tested(origin, result, None);
    }

    /// `test` is that of the result's region.
    pub(crate) fn apply_tested(
        &mut self,
        origin: &Origin,
        mut result: TriageResult,
        test: Option<RegionTest>,
    ) {
        self.meet(&origin.site.build);
        let id = &result.finding.clone();
        let Some(entry) = self.now.find(id) else { return };
        if result.stage != Stage::Replay && entry.next != Some(result.stage) {
            return;
        }
        if let Some(hit) = &mut result.hit {
            // An entry stays in its bucket, wherever shrinking leads.
            hit.signature.clone_from(&entry.hit.signature);
        }
        let informative = match result.stage {
            Stage::Confirm | Stage::Replay => result.reliability.runs > 0,
            Stage::Shrink => result.hit.is_some(),
            Stage::Map => result.trigger.is_some(),
        };
        if !informative {
            return self.came_to_nothing(id, result.stage);
        }
        let case = entry.hit.case.clone();
        self.queue.release(id);
        match result.stage {
            Stage::Confirm => self.confirmed(id, origin, result),
            Stage::Replay => self.replayed(id, origin, result),
            Stage::Shrink => self.edit(id, |entry| {
                let before = entry.hit.clone();
                keep_case(entry, result.hit, result.control);
                let is_small = before.case.blob_ids().next().is_none();
                entry.unshrunk = (is_small && before.case != entry.hit.case).then_some(before);
                entry.advance(Some(Stage::Map));
            }),
            Stage::Map => self.mapped(id, result, test),
        }
        if origin.site.build.simulated && self.now.entry(id).hit.case != case {
            self.edit_tally(id, Tally::forget_hardware_replays);
        }
    }

    fn confirmed(&mut self, id: &str, origin: &Origin, mut result: TriageResult) {
        if let Some(culprit) = result.culprit.take() {
            return self.blame(id, origin, culprit, result.reliability);
        }
        let entry = self.now.entry(id);
        if result.hit.is_none() && entry.contract != origin.contract {
            let reason = "it does not show under the changed contract".to_owned();
            self.edit(id, |entry| entry.lapse(reason, origin.contract, false));
            return self.release_waiting(id);
        }
        // A race that misses now takes nothing from the runs in which it showed.
        if result.hit.is_none() && entry.reliability.hits > 0 && entry.shows_alone() {
            return self.conclude(id);
        }
        let mut retry = false;
        self.edit(id, |entry| {
            origin.contract.clone_into(&mut entry.contract);
            entry.tried_elsewhere |= !entry.tally.devices.contains(&origin.site.device);
            (entry.reliability, entry.needs_history) = (result.reliability, result.needs_history);
            entry.tally.evidence_for(&origin.site.build, origin.served_by).reliability =
                result.reliability;
            if let Some(hit) = result.hit {
                (entry.hit, entry.control) = (hit, result.control);
                // Varying a case that needs a history would cost a restart each time.
                entry.advance((!entry.needs_history).then_some(Stage::Shrink));
            } else if entry.attempts + 1 < MAX_ATTEMPTS {
                // Another hit of the bucket may repeat where this one did not.
                if let Some(sighting) = entry.waiting.pop() {
                    (entry.hit, entry.attempts, retry) = (sighting.hit, entry.attempts + 1, true);
                }
            }
        });
        if !retry && self.now.entry(id).next != Some(Stage::Shrink) {
            self.conclude(id);
        }
    }

    /// Moves a bystander's hit to the earlier call that caused it.
    fn blame(&mut self, id: &str, origin: &Origin, culprit: Case, reliability: Reliability) {
        let victim = self.now.entry(id);
        let (compared_with, history) = (vec![victim.hit.case.clone()], Vec::new());
        let mut hit = Hit { case: culprit, history, compared_with, ..victim.hit.clone() };
        hit.signature.operator.clone_from(&hit.case.operator);
        hit.signature.cause = LATER_CALLS_FAIL.to_owned();
        let sighting = Sighting::new(origin, hit, 1, victim.tally.first_case);
        self.edit(id, |entry| {
            (entry.provisional, entry.reliability) = (true, Reliability { hits: 0, runs: 1 });
            entry.waiting.clear();
            entry.advance(None);
        });
        let known = self.bucket(&sighting.hit.signature).next().map(|entry| entry.id.clone());
        match known {
            Some(known) => self.edit_tally(&known, |tally| tally.count(&sighting)),
            None => {
                let blamed = self.open(&sighting, false);
                // Its case shows nothing alone, so there is nothing to shrink or map.
                self.edit(&blamed, |entry| {
                    (entry.next, entry.reliability) = (None, reliability);
                    entry.harms_later_calls = true;
                });
            }
        }
    }

    fn replayed(&mut self, id: &str, origin: &Origin, result: TriageResult) {
        self.edit(id, |entry| {
            let needed = clean_runs_needed(entry.reliability);
            let shown = result.reliability.hits > 0 || entry.tally.shown_on(&origin.site.build);
            let evidence = entry.tally.evidence_for(&origin.site.build, origin.served_by);
            evidence.reliability.hits += result.reliability.hits;
            evidence.reliability.runs += result.reliability.runs;
            evidence.clean |= !shown && evidence.reliability.runs >= needed;
            if result.reliability.hits > 0 {
                entry.tally.last_seen = origin.now;
            }
        });
    }

    fn mapped(&mut self, id: &str, result: TriageResult, test: Option<RegionTest>) {
        let mut again = false;
        self.edit(id, |entry| {
            keep_case(entry, result.hit, result.control);
            let partial = result.trigger.as_ref().is_some_and(|trigger| trigger.partial);
            entry.set_trigger(result.trigger);
            (entry.sweep, entry.test) = (result.sweep, test);
            // One more try, with twice the time, when all else is done.
            again = partial && entry.attempts == 0;
            entry.attempts += 1;
        });
        if again { self.tie(id) } else { self.conclude(id) }
    }

    /// Ends an entry's triage, with whatever is known by now.
    pub(super) fn conclude(&mut self, id: &str) {
        self.edit(id, |entry| {
            entry.unshrunk = None;
            entry.advance(None);
        });
        if self.now.entry(id).trigger.is_some() {
            self.tie(id);
            self.list(id);
        } else {
            self.tie_unmapped(id);
        }
        self.release_waiting(id);
    }
}

/// A control belongs to the case that it is a neighbour of, so the two are replaced together.
fn keep_case(entry: &mut Entry, hit: Option<Hit>, control: Option<Case>) {
    let Some(hit) = hit else { return };
    if control.is_some() || entry.control.is_none() {
        (entry.hit, entry.control) = (hit, control);
    } else if hit.case == entry.hit.case {
        entry.hit = hit;
    }
}
