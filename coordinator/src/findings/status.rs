//! A finding's status, and the reason for it.

use npufuzz_model::{Build, Finding, Kind, Reliability, Stage, Status};
use npufuzz_policy::reasons;

use super::builds::Fate;
use super::entry::Entry;
use super::family::Family;
use super::habits::Habit;

impl Family<'_> {
    pub fn status(&self, habit: Option<&Habit>) -> (Status, Option<String>) {
        if let Some(reason) = self.dismissal() {
            return (Status::Dismissed, Some(reason));
        }
        let current = self.members().filter(|entry| !entry.is_disproved());
        let variants: Vec<_> = current.map(|entry| entry.tally.evidence.as_slice()).collect();
        let standing = match (&self.lead().obsolete, habit) {
            (Some(reason), _) => (Status::Suspect, Some(reason.clone())),
            (None, Some(Habit { operators, excuse })) => {
                let conduct = excuse.summary;
                let reason = format!("{operators} operators {conduct}: the library may mean to");
                (Status::Suspect, Some(reason))
            }
            (None, None) => self.standing(self.lead()),
        };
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

    /// One member that nothing has dismissed keeps the finding open.
    fn dismissal(&self) -> Option<String> {
        let reason = |entry: &Entry| {
            let disproof = entry.obsolete.as_deref().filter(|_| entry.is_disproved());
            let reason = entry.dismissed.as_deref().or(disproof);
            reason.or(entry.derived.suppressed.as_deref()).map(str::to_owned)
        };
        reason(self.lead()).filter(|_| self.members().all(|entry| reason(entry).is_some()))
    }

    /// What triage makes of it, whatever later builds do.
    fn standing(&self, lead: &Entry) -> (Status, Option<String>) {
        let Reliability { hits, runs } = lead.reliability;
        let untried = runs == 0 && lead.next.is_some();
        let (status, reason) = match &lead.hit.doubt {
            Some(doubt) if !untried => (Status::Suspect, reasons(doubt)),
            _ if runs == 0 || self.may_be_a_duplicate(lead) => return (Status::New, None),
            _ if lead.harms_later_calls => {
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
    fn may_be_a_duplicate(&self, lead: &Entry) -> bool {
        let unmapped = |entry: &Entry| entry.trigger.is_none() && entry.next.is_some();
        let comparable = |other: &Entry| {
            other.kind() == lead.kind()
                || [other, lead].iter().all(|it| it.kind().traits().completes)
        };
        let stands = |other: &Entry| !other.is_doubted() && other.next != Some(Stage::Confirm);
        self.ledger.entries_of(lead.operator()).any(|other| {
            other.serial < self.root().serial
                && !other.provisional
                && stands(other)
                && comparable(other)
                && (unmapped(lead) || unmapped(other))
        })
    }
}

/// Results that differ from run to run are expected to agree now and then.
pub(super) fn is_flaky(entry: &Entry) -> bool {
    let Reliability { hits, runs } = entry.reliability;
    if entry.kind() == Kind::Nondeterministic { hits < runs.min(2) } else { hits * 5 < runs * 4 }
}

pub(super) fn unseen_on_hardware(finding: &Finding) -> Option<String> {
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
