//! A finding as users see it: an entry and those that were merged into it.

use npufuzz_model::{Build, Doubt, Evidence, Finding, Kind, Reliability, Stage, Status, Trigger};

use super::entry::{Entry, HARMS_LATER_CALLS, Source};
use super::habit::{Habit, Habits, conduct, facet_of};
use super::life_cycle::Fate;
use super::{Ledger, known_issues};

/// Hits that never repeat are listed from this many on.
const UNREPEATED_HITS: u64 = 3;

/// Of the kinds that one cause shows, the one that names it: a cause before its effects.
const CAUSES_FIRST: [Kind; 11] = [
    Kind::OutOfBoundsWrite,
    Kind::InputModified,
    Kind::HostCrash,
    Kind::DeviceFault,
    Kind::Hang,
    Kind::InvalidAccepted,
    Kind::UnwrittenOutput,
    Kind::Nondeterministic,
    Kind::StaleCache,
    Kind::LayoutMismatch,
    Kind::WrongValue,
];

pub(super) struct Family<'a> {
    ledger: &'a Ledger,
    root: &'a Entry,
    /// The root among them; the one that stands for all comes first.
    members: Vec<&'a Entry>,
}

impl Ledger {
    /// The family that an entry belongs to.
    pub(super) fn family<'a>(&'a self, entry: &'a Entry) -> Family<'a> {
        let root = entry.merged_into.as_ref().and_then(|id| self.entries.get(id)).unwrap_or(entry);
        let belongs = |entry: &&Entry| entry.merged_into.as_ref().unwrap_or(&entry.id) == &root.id;
        let mut members: Vec<_> = self.entries_of(root.operator()).filter(belongs).collect();
        members.sort_by_key(|entry| {
            let by_user = entry.placed_by_user && entry.merged_into.is_some();
            let kind = CAUSES_FIRST.iter().position(|kind| *kind == entry.kind());
            let unproven = (entry.is_doubted(), entry.control.is_none(), is_flaky(entry));
            let harm = (entry.hit.severity, conduct(&entry.hit).is_some());
            let rank = (kind.unwrap_or(usize::MAX), unproven, harm, entry.serial);
            (entry.obsolete.is_some(), by_user, !entry.tally.shown_on_hardware(), rank)
        });
        Family { ledger: self, root, members }
    }
}

impl<'a> Family<'a> {
    pub fn root(&self) -> &'a Entry {
        self.root
    }

    pub fn ids(&self) -> Vec<String> {
        self.members.iter().map(|entry| entry.id.clone()).collect()
    }

    /// `None` while there is nothing to tell users.
    pub fn finding(&self, habits: &Habits) -> Option<Finding> {
        let lead = *self.members.first().filter(|_| self.is_listed())?;
        let others = || self.members[1..].iter().filter(|entry| entry.obsolete.is_none());
        let tallies = || self.members.iter().map(|entry| &entry.tally);
        // One variant that is neither a habit nor in doubt makes it a bug.
        let may_be_innocent = |entry: &Entry| entry.is_doubted() || habits.of(entry).is_some();
        let habit = habits.of(lead).filter(|_| others().all(|entry| may_be_innocent(entry)));
        let (status, reason) = self.status(lead, habit.as_ref());
        let evidence = self.evidence();
        let shown = evidence.iter().filter(|evidence| evidence.shown());
        let mut socs: Vec<_> = shown.map(|evidence| evidence.build.soc).chain(lead.soc).collect();
        socs.sort();
        socs.dedup();
        // What passed for a habit was mapped as one, and its region is too wide for the bug.
        let is_habit = |entry: &Entry| entry.hit.doubt.as_ref().is_some_and(Doubt::is_on_a_habit);
        let proven = others().filter(|entry| lead.is_doubted() || !is_habit(entry));
        let triggers = [&lead].into_iter().chain(proven).flat_map(|entry| &entry.trigger);
        let mut merged = self.ids();
        merged.retain(|id| *id != self.root.id);
        let mut finding = Finding {
            id: self.root.id.clone(),
            operator: lead.operator().to_owned(),
            kind: lead.kind(),
            status,
            reason,
            socs,
            hits: tallies().map(|tally| tally.hits).fold(0, u64::saturating_add),
            first_case: tallies().map(|tally| tally.first_case).min()?,
            region: Trigger::region(triggers),
            case: (lead.source != Source::Log).then(|| lead.hit.case.clone()),
            control: lead.control.clone(),
            severity: others().map(|entry| entry.hit.severity).fold(lead.hit.severity, Ord::min),
            cause: lead.hit.signature.cause.clone(),
            simulated: evidence.iter().any(|evidence| evidence.build.simulated)
                && !lead.tally.shown_on_hardware(),
            hit: Some(lead.hit.clone()),
            evidence,
            first_seen: tallies().map(|tally| tally.first_seen).min()?,
            last_seen: tallies().map(|tally| tally.last_seen).max()?,
            variants: others().map(|entry| entry.hit.clone()).collect(),
            merged,
            group: habit.map(|habit| format!("habit: {}", habit.conduct)).or_else(|| group(lead)),
            sweep: lead.sweep.clone(),
            known_issue: self.members.iter().find_map(|entry| known_issues::address(entry)),
            host_only: lead.source == Source::HostOnly,
        };
        finding.reason = finding.reason.take().or_else(|| unseen_on_hardware(&finding));
        Some(finding)
    }

    /// A hit that never repeats may be a busy host's or one sick device's.
    fn is_listed(&self) -> bool {
        let root = self.root;
        let one_device = root.tried_elsewhere && root.tally.devices.len() < 2;
        let noise = root.never_repeated() && (one_device || root.tally.hits < UNREPEATED_HITS);
        !root.provisional && (!noise || root.obsolete.is_some() || root.trigger.is_some())
    }

    fn status(&self, lead: &Entry, habit: Option<&Habit>) -> (Status, Option<String>) {
        let dismissal = self.root.dismissed.clone().or_else(|| lead.obsolete.clone());
        if let Some(reason) = dismissal.or_else(|| self.suppression()) {
            return (Status::Dismissed, Some(reason));
        }
        let current = self.members.iter().filter(|entry| entry.obsolete.is_none());
        let variants: Vec<_> = current.map(|entry| entry.tally.evidence.as_slice()).collect();
        let standing = habit.map_or_else(
            || self.standing(lead),
            |habit| {
                let Habit { operators, conduct } = habit;
                (
                    Status::Suspect,
                    Some(format!("{operators} operators {conduct}: the library may mean to")),
                )
            },
        );
        match (self.ledger.builds.fate(&variants), standing) {
            (Fate::Fixed(fix), _) => {
                (Status::Fixed, Some(format!("replays are clean on {}", name(&fix.build))))
            }
            (Fate::Regressed(back), (Status::Confirmed | Status::Flaky, _)) => (
                Status::Regressed,
                Some(format!("it was fixed, and is back on {}", name(&back.build))),
            ),
            (_, standing) => standing,
        }
    }

    fn suppression(&self) -> Option<String> {
        let mut suppressions = self.ledger.suppressions.iter();
        let matching =
            suppressions.find(|rule| self.members.iter().all(|entry| rule.covers(entry)));
        matching.map(|rule| format!("{} (suppressed by `{}`)", rule.reason, rule.expression))
    }

    /// What triage makes of it, whatever later builds do.
    fn standing(&self, lead: &Entry) -> (Status, Option<String>) {
        let Reliability { hits, runs } = lead.reliability;
        let untried = runs == 0 && lead.next.is_some();
        let (status, reason) = match &lead.hit.doubt {
            Some(doubt) if !untried => (Status::Suspect, doubt.to_string()),
            _ if runs == 0 || self.may_be_a_twin(lead) => return (Status::New, None),
            _ if lead.hit.signature.cause == HARMS_LATER_CALLS => {
                (Status::Flaky, "it passes, and other calls then fail in that process".to_owned())
            }
            _ if lead.needs_history => {
                let calls = lead.hit.history.len();
                (Status::Flaky, format!("it needs earlier calls in the same process: {calls}"))
            }
            _ if is_flaky(lead) => (Status::Flaky, format!("it showed in {hits} of {runs} runs")),
            _ if lead.control.is_some() => return (Status::Confirmed, None),
            _ if lead.next.is_some() => return (Status::New, None),
            _ => (Status::Suspect, "no call that differs in one factor behaves".to_owned()),
        };
        (status, Some(reason))
    }

    /// Until both are mapped, it cannot be told from an older finding that it may merge with.
    fn may_be_a_twin(&self, lead: &Entry) -> bool {
        let unmapped = |entry: &Entry| entry.trigger.is_none() && entry.next.is_some();
        let comparable = |other: &Entry| {
            other.kind() == lead.kind() || is_silent(other.kind()) && is_silent(lead.kind())
        };
        let stands = |other: &Entry| !other.is_doubted() && other.next != Some(Stage::Confirm);
        self.ledger.entries_of(lead.operator()).any(|other| {
            other.serial < self.root.serial
                && !other.provisional
                && stands(other)
                && comparable(other)
                && (unmapped(lead) || unmapped(other))
        })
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
        all
    }
}

/// Results that differ from run to run are expected to agree now and then.
fn is_flaky(entry: &Entry) -> bool {
    let Reliability { hits, runs } = entry.reliability;
    if entry.kind() == Kind::Nondeterministic { hits < runs.min(2) } else { hits * 5 < runs * 4 }
}

/// Whether the call completes, and may show other such kinds as well.
fn is_silent(kind: Kind) -> bool {
    use Kind::*;
    !matches!(kind, HostCrash | DeviceFault | Hang | ValidRejected | WrongCode)
}

/// What an entry has in common with those of other operators.
fn group(entry: &Entry) -> Option<String> {
    let facet = |rule: &str| facet_of(&entry.hit, rule).map_or(rule, |(_, facet)| facet).to_owned();
    Some(match &entry.hit.doubt {
        Some(Doubt::UnenforcedRule { rule }) => {
            format!("imported rule not enforced: {}", facet(rule))
        }
        Some(Doubt::CheckedLater { rule }) => format!("rule may be checked later: {}", facet(rule)),
        Some(doubt) => doubt.to_string(),
        None if entry.kind() == Kind::InvalidAccepted => {
            format!("lax rule: {}", facet(entry.hit.broken.first()?))
        }
        None => return None,
    })
}

fn unseen_on_hardware(finding: &Finding) -> Option<String> {
    let build = name(finding.clean_hardware()?);
    Some(match finding.kind {
        Kind::Sanitizer => {
            format!("a device is clean, but shows such an access only if it faults: {build}")
        }
        _ => format!("a device is clean, so the simulation may be wrong: {build}"),
    })
}

fn name(build: &Build) -> String {
    let version = build.cann_version.as_deref().unwrap_or("of unknown version");
    format!("build {} (CANN {version}, {})", build.id, build.soc)
}
