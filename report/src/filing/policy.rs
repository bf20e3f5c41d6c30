//! Which findings go to a tracker, and how their issues are recognised.

use npufuzz_model::{Assessed, Evidence, Finding, ReproducerState};
use sha2::{Digest, Sha256};

use super::{Filing, FilingState};
use crate::draft::symptom_words;
use crate::templates::code;
use crate::tracker::Listed;
use crate::{Language, Service, is_confirmed, is_memory_safety};

const MARKER: &str = "npufuzz-id-";
pub(super) const UNDER_WAY: &str =
    "an unanswered request may still arrive; it is checked again later";

pub(super) struct Rules {
    pub service: Service,
    pub allows_simulated: bool,
}

impl Rules {
    /// Why a finding that has not been sent stays here. `sent` gives one of its group that has.
    /// `private` gives itself or one of its group, if that may have a user's tensors.
    pub fn objection<'a>(
        &self,
        finding: &Assessed,
        filing: &Filing,
        sent: impl FnOnce() -> Option<&'a Assessed>,
        private: impl FnOnce() -> Option<&'a Assessed>,
    ) -> Option<String> {
        let (id, reproducer) = (&finding.id, finding.assessment.reproducer);
        if !is_confirmed(finding) {
            return Some(format!(
                "it is {}, and only confirmed findings are filed",
                finding.status
            ));
        }
        if reproducer == Some(ReproducerState::Fails) {
            return Some(format!(
                "its reproducer does not reproduce it; `npufuzz draft {id}` writes the program and its output"
            ));
        }
        if finding.simulated && !self.allows_simulated {
            let place = if finding.is_from_model() { "vector core model" } else { "simulator" };
            return Some(format!(
                "it was found on the {place}; to file it all the same, run `npufuzz file {id} --simulated`, \
                 or set `simulated = true` under [filing]"
            ));
        }
        if let Some(other) = sent() {
            return Some(format!("the issue of {} stands for its group", other.id));
        }
        let hold = match (&filing.state, &finding.known_issue) {
            (FilingState::Refused { reason }, _) => Some(format!(
                "the tracker refused it ({reason}); to send it again, {}",
                approval(finding, "approve for another try", self.service)
            )),
            _ if filing.approved => None,
            (FilingState::Held { url }, _) | (_, Some(url)) => {
                Some(held_by(finding, url, self.service))
            }
            _ if is_memory_safety(finding) => Some(format!(
                "it may be a vulnerability; send security_email.txt from its draft, or {}",
                approval(finding, APPROVE, self.service)
            )),
            _ => private().map(|owner| held_as_private(finding, owner, self.service)),
        };
        let pending = "an agent has yet to run its reproducer; try again when its triage is over";
        hold.or((reproducer == Some(ReproducerState::Pending)).then(|| pending.to_owned()))
    }
}

fn held_as_private(finding: &Finding, owner: &Finding, service: Service) -> String {
    let case = match owner.id == finding.id {
        true => "its case".to_owned(),
        false => format!("the case of {} in its group", owner.id),
    };
    let approval = approval(finding, APPROVE, service);
    format!(
        "{case} may have a user's own tensors, which may be private; read its draft, and {approval}"
    )
}

/// The button on a finding's page.
const APPROVE: &str = "approve for filing";

fn approval(finding: &Finding, button: &str, service: Service) -> String {
    let audience = match service {
        Service::GitHub => {
            ". A GitHub issue is public: everyone who can see the repository can read it"
        }
        Service::GitCode if is_private(finding, service) => " to file it as a private issue",
        Service::GitCode => "",
    };
    format!("press \"{button}\" on its page or run `npufuzz approve {}`{audience}", finding.id)
}

pub(super) fn is_private(finding: &Finding, service: Service) -> bool {
    service == Service::GitCode && is_memory_safety(finding)
}

pub(super) fn held_by(finding: &Finding, url: &str, service: Service) -> String {
    let approval = approval(finding, APPROVE, service);
    format!("held, since {url} names its operator and symptom; if that is another bug, {approval}")
}

pub(super) fn never_arrived(id: &str) -> String {
    format!(
        "the unanswered request never arrived; press \"file now\" on its page or run `npufuzz file {id}`"
    )
}

pub(super) fn made_public(url: &str) -> String {
    format!("{url} was to be private, but the tracker made it public; hide or delete it there")
}

/// A word in the issue's body by which this finding's own issue is known again.
pub(super) fn marker(finding: &Finding) -> String {
    let identity = format!("{} {} {}", finding.id, finding.operator, finding.first_seen);
    format!("{MARKER}{}", hex::encode(&Sha256::digest(identity)[..8]))
}

/// Whether an issue names the finding's operator, as a whole word, and its symptom.
pub(super) fn is_duplicate(issue: &Listed, finding: &Finding) -> bool {
    // The farm's own issues carry a reproducer, which mentions every symptom.
    let body = if issue.body.contains(MARKER) { "" } else { &issue.body };
    let text = format!(" {} {body}", issue.title).to_lowercase();
    let operator = finding.operator.to_lowercase();
    let mut words = text.split(|letter: char| !letter.is_ascii_alphanumeric());
    words.any(|word| word.strip_suffix("getworkspacesize").unwrap_or(word) == operator)
        && symptom_words(finding.kind).iter().any(|word| text.contains(word))
}

/// The newest build that has the finding.
pub(super) fn regression(finding: &Finding) -> Option<&Evidence> {
    finding.evidence.iter().rfind(|evidence| evidence.shown())
}

/// The comment's marker, and the comment.
pub(super) fn comment(
    finding: &Finding,
    evidence: &Evidence,
    language: Language,
) -> (String, String) {
    let (build, served) = (&evidence.build, &evidence.served_by);
    let marker = format!("{}-{}", marker(finding), hex::encode(&Sha256::digest(&build.id)[..4]));
    let news = language.pick("此问题修复后再次出现：", "This was fixed, and is back:");
    let version = build.cann_version.as_deref().unwrap_or("?");
    let library = served.library.rsplit('/').next().unwrap_or_default();
    let facts =
        [build.chip.as_str(), version, library, &served.library_sha256].map(code).join(", ");
    let comment = format!("{news} {facts}\n\n{marker}\n");
    (marker, comment)
}
