//! A finding as users see it: an entry and those that were merged into it.

use npufuzz_model::{Assessed, Assessment, Evidence, Finding, RegionState, Score, Status, Trigger};
use npufuzz_policy::{Excuse, excuses_of, shared_pattern};

use super::Snapshot;
use super::entry::{Entry, Source};
use super::habits::{Habit, Habits};
use super::status::{is_flaky, unseen_on_hardware};

/// Hits that never repeat are listed from this many on.
const UNREPEATED_HITS: u64 = 3;

pub(super) struct Family<'a> {
    pub(super) ledger: &'a Snapshot,
    root: &'a Entry,
    /// The root among them. The first is the lead, which stands for all.
    members: Vec<&'a Entry>,
}

impl Snapshot {
    /// The family that an entry belongs to.
    pub(super) fn family<'a>(&'a self, entry: &'a Entry) -> Family<'a> {
        let root = entry.merged_into.as_ref().and_then(|id| self.find(id));
        // A root is merged into nothing, unless the store was edited.
        let root = root.filter(|root| root.merged_into.is_none()).unwrap_or(entry);
        let belongs = |it: &&Entry| it.id == root.id || it.merged_into.as_ref() == Some(&root.id);
        let mut members: Vec<_> = self.entries_of(root.operator()).filter(belongs).collect();
        members.sort_by_key(|entry| {
            let is_dismissed = entry.dismissed.is_some() || entry.derived.suppressed.is_some();
            let closed = (is_dismissed, entry.obsolete.is_some(), entry.is_disproved());
            let by_user = entry.placed_by_user && entry.merged_into.is_some();
            let weak = (entry.is_doubted(), by_user, !entry.tally.shown_on_hardware());
            let unproven = (entry.control.is_none(), is_flaky(entry));
            let harm = (entry.hit.severity, entry.derived.habit.is_some());
            (closed, weak, entry.kind().traits().naming_order, unproven, harm, entry.serial)
        });
        Family { ledger: self, root, members }
    }
}

impl<'a> Family<'a> {
    pub fn root(&self) -> &'a Entry {
        self.root
    }

    pub fn lead(&self) -> &'a Entry {
        self.members[0]
    }

    pub fn members(&self) -> impl Iterator<Item = &'a Entry> {
        self.members.iter().copied()
    }

    /// `None` while there is nothing to tell users.
    pub fn finding(&self, habits: &Habits) -> Option<Finding> {
        self.finding_with(habits, &self.mapped())
    }

    fn finding_with(&self, habits: &Habits, mapped: &[&Entry]) -> Option<Finding> {
        let lead = Some(self.lead()).filter(|_| self.is_listed())?;
        let tallies = || self.members().map(|entry| &entry.tally);
        let habit = self.habit(habits);
        let (status, reason) = self.status(habit.as_ref());
        let evidence = self.evidence();
        let shown = evidence.iter().filter(|evidence| evidence.shown());
        let mut socs: Vec<_> = shown.map(|evidence| evidence.build.soc).chain(lead.soc).collect();
        socs.sort();
        socs.dedup();
        let merged = self.members().filter(|entry| entry.id != self.root.id);
        let mut finding = Finding {
            id: self.root.id.clone(),
            operator: lead.operator().to_owned(),
            kind: lead.kind(),
            status,
            reason,
            socs,
            hits: tallies().map(|tally| tally.hits).fold(0, u64::saturating_add),
            first_case: tallies().map(|tally| tally.first_case).min()?,
            region: Trigger::region(mapped.iter().flat_map(|entry| &entry.trigger)),
            case: (lead.source != Source::Log).then(|| lead.hit.case.clone()),
            control: lead.control.clone(),
            severity: self
                .variants()
                .map(|entry| entry.hit.severity)
                .fold(lead.hit.severity, Ord::min),
            cause: lead.hit.signature.cause.clone(),
            simulated: evidence.iter().any(|evidence| evidence.build.simulated)
                && !lead.tally.shown_on_hardware(),
            hit: Some(lead.hit.clone()),
            evidence,
            first_seen: tallies().map(|tally| tally.first_seen).min()?,
            last_seen: tallies().map(|tally| tally.last_seen).max()?,
            variants: self.variants().map(|entry| entry.hit.clone()).collect(),
            merged: merged.map(|entry| entry.id.clone()).collect(),
            group: habit
                .map(|habit| format!("habit: {}", habit.excuse.summary))
                .or_else(|| shared_pattern(&lead.hit)),
            sweep: lead.sweep.clone(),
            known_issue: self.members().find_map(|it| it.derived.known_issue).map(str::to_owned),
            host_only: lead.source == Source::HostOnly,
        };
        finding.reason = finding.reason.take().or_else(|| unseen_on_hardware(&finding));
        Some(finding)
    }

    pub fn assessed(&self, habits: &Habits) -> Option<Assessed> {
        let (mapped, mut assessment) = (self.mapped(), Assessment::default());
        let scores = Vec::from_iter(mapped.iter().map(|entry| self.score(entry)));
        let state = |(entry, score): (&&Entry, &Option<Score>)| match entry.is_partly_mapped() {
            true => RegionState::Partial,
            false => score.unwrap_or_default().state(),
        };
        assessment.region_state = mapped.iter().zip(&scores).map(state).max();
        assessment.region_score = scores.into_iter().flatten().reduce(|sum, score| sum + score);
        let mut assessed = Assessed::new(self.finding_with(habits, &mapped)?, assessment);
        self.lead().assess_reproducer(&mut assessed);
        Some(assessed)
    }

    fn score(&self, entry: &Entry) -> Option<Score> {
        Some(entry.test.as_ref()?.score_beside(|case, broken| {
            let others = self.ledger.entries_of(entry.operator());
            let alike = others.filter(|other| other.hit.signature.is_like(&entry.hit.signature));
            alike.filter_map(Entry::region).any(|it| it.holds(case, broken, entry.soc_or_usual()))
        }))
    }

    /// The members whose triggers make up the region.
    fn mapped(&self) -> Vec<&'a Entry> {
        let lead = self.lead();
        // What passed for harmless was mapped as that, and its region is too wide for the bug.
        let is_harmless = |entry: &Entry| excuses_of(&entry.hit).iter().any(|it| it.is_harmless());
        let proven = self.variants().filter(move |entry| lead.is_doubted() || !is_harmless(entry));
        let mut mapped = Vec::from_iter([lead].into_iter().chain(proven));
        mapped.retain(|entry| entry.trigger.is_some());
        for at in (0..mapped.len()).rev() {
            let entry = mapped[at];
            if mapped.iter().any(|other| other.id != entry.id && other.covers(entry)) {
                mapped.remove(at);
            }
        }
        mapped
    }

    /// What keeps it suspect.
    pub fn excuses(&self, habits: &Habits) -> Vec<&'static Excuse> {
        let habit = self.habit(habits);
        if !self.is_listed() || self.status(habit.as_ref()).0 != Status::Suspect {
            return Vec::new();
        }
        excuses_of(&self.lead().hit).into_iter().chain(habit.map(|habit| habit.excuse)).collect()
    }

    /// A hit that never repeats may be a busy host's or one sick device's.
    pub fn is_listed(&self) -> bool {
        let root = self.root;
        let one_device = root.tried_elsewhere && root.tally.devices.len() < 2;
        let noise = root.never_repeated() && (one_device || root.tally.hits < UNREPEATED_HITS);
        let has_more = root.obsolete.is_some() || root.trigger.is_some() || self.members.len() > 1;
        !root.provisional && (!noise || has_more)
    }

    /// The members after the lead. One that no longer stands is still shown, unless it is disproved,
    /// so that no contract lifts a hold on filing by what it does not know.
    fn variants(&self) -> impl Iterator<Item = &'a Entry> {
        self.members().skip(1).filter(|entry| !entry.is_disproved())
    }

    /// One variant that is neither a habit nor in doubt makes it a bug.
    fn habit(&self, habits: &Habits) -> Option<Habit> {
        let may_be_innocent =
            |it: &Entry| it.is_doubted() || it.obsolete.is_some() || habits.of(it).is_some();
        habits.of(self.lead()).filter(|_| self.variants().all(may_be_innocent))
    }

    /// One for each build, over all variants.
    fn evidence(&self) -> Vec<Evidence> {
        let mut all: Vec<Evidence> = Vec::new();
        for evidence in self.members.iter().flat_map(|entry| &entry.tally.evidence) {
            match all.iter_mut().find(|known| known.build.id == evidence.build.id) {
                Some(known) => {
                    known.hits = known.hits.saturating_add(evidence.hits);
                    known.clean &= evidence.clean;
                    if known.reliability.hits == 0 && evidence.reliability.hits > 0 {
                        (known.reliability, known.log) =
                            (evidence.reliability, evidence.log.clone());
                    }
                }
                None => all.push(evidence.clone()),
            }
        }
        if self.lead().has_own_log() {
            all.iter_mut().for_each(|it| it.log = self.lead().own_log(&it.build.id));
        }
        all
    }
}
