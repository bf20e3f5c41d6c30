//! Which confirmed findings have yet to have their reproducer run, and what came of the others.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use npufuzz_model::{
    Assessed, Job, MissingTool, ReproducerRun, ReproducerState, TriageResult, TriageWork, Work,
};
use npufuzz_proto::to_json;
use npufuzz_report::is_confirmed;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::entry::{Entry, Source};
use super::queue::{MAX_ATTEMPTS, can_run};
use super::{Ledger, Origin, Site};

/// The check of an entry's reproducer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Check {
    /// A hash of the case and the control. It says nothing of any others.
    cases: String,
    /// The builds on which an agent with a compiler has tried it.
    tried: Vec<String>,
    run: ReproducerRun,
    build: String,
    /// From a process that made the entry's call and no other.
    log: String,
}

/// Nothing here is stored: it follows from the entries.
#[derive(Default)]
pub(super) struct Checks {
    /// The operators whose entries have changed since `due` was worked out.
    changed: BTreeSet<String>,
    /// By operator, the leads of the confirmed findings whose triage is over and which have no
    /// reproducer that is known to work.
    due: BTreeMap<String, Vec<String>>,
    /// By entry, the jobs that were handed out since its last result.
    attempts: HashMap<String, u32>,
}

/// A device whose agent checks reproducers, as far as it has the tools.
pub(crate) struct Checker<'a> {
    pub site: &'a Site,
    pub has_compiler: bool,
}

impl Checks {
    pub fn note_change(&mut self, entry: &Entry) {
        if !self.changed.contains(entry.operator()) {
            self.changed.insert(entry.operator().to_owned());
        }
    }
}

impl Entry {
    pub fn forget_stale_check(&mut self) {
        if self.check.as_ref().is_some_and(|check| check.cases != self.hash_of_cases()) {
            self.check = None;
        }
    }

    fn hash_of_cases(&self) -> String {
        let hash = Sha256::digest(to_json(&(&self.hit.case, &self.control)));
        hex::encode(&hash[..8])
    }

    /// The log of its call on a build. Any other stored log may tell of other calls.
    pub fn own_log(&self, build: &str) -> String {
        let check = self.check.as_ref().filter(|check| check.build == build);
        check.map(|check| check.log.clone()).unwrap_or_default()
    }

    pub fn has_own_log(&self) -> bool {
        self.check.as_ref().is_some_and(|check| !check.log.is_empty())
    }

    /// For the finding that it leads.
    pub fn assess_reproducer(&self, finding: &mut Assessed) {
        let run = self.check.as_ref().map(|check| check.run.clone());
        let state = run.as_ref().map_or(ReproducerState::Unchecked, |run| run.state);
        finding.assessment.reproducer = (self.source != Source::Log).then_some(state);
        finding.assessment.reproducer_run = run;
        finding.assessment.log_is_shared =
            !self.has_own_log() && finding.evidence.iter().any(|it| !it.log.is_empty());
        if state == ReproducerState::Fails && is_confirmed(finding) {
            let failure = "its reproducer does not reproduce it, so it is not filed";
            let reason = finding.finding.reason.take();
            finding.finding.reason =
                Some(reason.map_or_else(|| failure.to_owned(), |it| format!("{it}; {failure}")));
        }
    }

    fn is_known_to_reproduce(&self) -> bool {
        self.check.as_ref().is_some_and(|check| check.run.state == ReproducerState::Reproduces)
    }
}

impl Ledger {
    pub(crate) fn next_check(
        &mut self,
        checker: &Checker<'_>,
        runnable: impl Fn(&str) -> bool,
    ) -> Option<Job> {
        self.list_due_checks();
        let is_free = |entry: &&Entry| !self.queue.is_leased(&entry.id);
        let id = self.due_checks(checker, runnable).find(is_free)?.id.clone();
        *self.checks.attempts.entry(id.clone()).or_default() += 1;
        self.queue.lease(&id);
        let entry = self.now.entry(&id);
        let (hit, control) = (entry.hit.clone(), entry.control.clone());
        let work = TriageWork::reproducer_check(id, hit, control, entry.reliability);
        Some(Job {
            operator: entry.operator().to_owned(),
            // The agent cannot give a part of this job, so it takes the time that it needs.
            time_budget: Duration::ZERO,
            work: Work::Triage(work.into()),
        })
    }

    /// Whether the device has a check, or could take one.
    pub(crate) fn has_check(
        &mut self,
        checker: &Checker<'_>,
        runnable: impl Fn(&str) -> bool,
    ) -> bool {
        self.list_due_checks();
        self.due_checks(checker, runnable).next().is_some()
    }

    fn due_checks(
        &self,
        checker: &Checker<'_>,
        runnable: impl Fn(&str) -> bool,
    ) -> impl Iterator<Item = &Entry> {
        let due = self.checks.due.values().flatten().map(|id| self.now.entry(id));
        due.filter(move |entry| self.wants(entry, checker) && runnable(entry.operator()))
    }

    /// Whether the device will check a confirmed finding's reproducer once its triage is over.
    pub(crate) fn will_check(&self, id: &str, checker: &Checker<'_>) -> bool {
        self.now.find(id).is_some_and(|entry| self.wants(self.now.family(entry).lead(), checker))
    }

    pub(crate) fn checked(
        &mut self,
        origin: &Origin,
        work: &TriageWork,
        outcome: Option<(TriageResult, ReproducerRun)>,
    ) {
        let id = &work.finding;
        self.queue.release(id);
        let is_current = self.now.find(id).is_some_and(|entry| {
            entry.hit.case == work.hit.case && entry.control.as_ref() == work.reproducer_control()
        });
        let Some((TriageResult { log, .. }, run)) = outcome.filter(|_| is_current) else { return };
        self.checks.attempts.remove(id);
        self.edit(id, |entry| {
            let (build, earlier) = (origin.site.build.id.clone(), entry.check.take());
            let mut tried = earlier.as_ref().map(|it| it.tried.clone()).unwrap_or_default();
            tried.extend((run.missing != Some(MissingTool::Compiler)).then(|| build.clone()));
            // An agent that lacks a tool takes nothing from what another has found.
            entry.check = Some(match earlier.filter(|_| run.missing.is_some()) {
                Some(earlier) if earlier.run.missing.is_none() => Check { tried, ..earlier },
                _ => Check { cases: entry.hash_of_cases(), tried, run, build, log },
            });
        });
    }

    fn wants(&self, entry: &Entry, Checker { site, has_compiler }: &Checker<'_>) -> bool {
        let is_news = |check: &Check| *has_compiler && !check.tried.contains(&site.build.id);
        entry.source != Source::Log
            && !entry.is_known_to_reproduce()
            && entry.check.as_ref().is_none_or(is_news)
            && can_run(site, entry)
            && entry.tally.shown_on(&site.build)
            && (self.checks.attempts.get(&entry.id).is_none_or(|count| *count < MAX_ATTEMPTS)
                || self.queue.is_leased(&entry.id))
    }

    fn list_due_checks(&mut self) {
        for operator in std::mem::take(&mut self.checks.changed) {
            let roots = self.now.entries_of(&operator).filter(|it| it.merged_into.is_none());
            let due = roots.map(|root| self.now.family(root)).filter(|family| {
                !family.lead().is_doubted()
                    && !family.lead().is_known_to_reproduce()
                    && family.members().all(|entry| entry.next.is_none())
                    && family.finding(self.queue.habits()).is_some_and(|it| is_confirmed(&it))
            });
            let due = Vec::from_iter(due.map(|family| family.lead().id.clone()));
            if due.is_empty() {
                self.checks.due.remove(&operator);
            } else {
                self.checks.due.insert(operator, due);
            }
        }
    }
}
