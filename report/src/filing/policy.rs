//! Which findings go to a tracker, and how their issues are recognised.

use std::collections::BTreeMap;

use npufuzz_model::{Evidence, Finding};
use sha2::{Digest, Sha256};

use super::{Filing, FilingState};
use crate::draft::symptom_words;
use crate::templates::code;
use crate::tracker::Listed;
use crate::{Language, Subject, is_confirmed, is_memory_safety};

const MARKER: &str = "npufuzz-id-";
pub(super) const UNDER_WAY: &str =
    "an unanswered request may still arrive; it is checked again later";

/// Why a finding that has not been sent stays here.
pub(super) fn objection(
    subject: &Subject<'_>,
    filing: &Filing,
    filings: &BTreeMap<String, Filing>,
    allows_simulated: bool,
) -> Option<String> {
    let finding = subject.finding;
    let is_sent =
        |other: &&Finding| Filing::of(other, |id| filings.get(id)).state.sent_at().is_some();
    if !is_confirmed(finding) {
        return Some(format!("it is {}, and only confirmed findings are filed", finding.status));
    }
    if finding.simulated && !allows_simulated {
        let place = if finding.is_from_model() { "vector core model" } else { "simulator" };
        return Some(format!("it was found on the {place}; give --simulated to file it"));
    }
    if let Some(other) = subject.group().find(is_sent) {
        return Some(format!("the issue of {} stands for its group", other.id));
    }
    match (&filing.state, &finding.known_issue) {
        (FilingState::Refused { reason }, _) => {
            Some(format!("the tracker refused it ({reason}); approve it to try again"))
        }
        _ if filing.approved => None,
        (FilingState::Held { url }, _) | (_, Some(url)) => Some(held_by(url)),
        _ if is_memory_safety(finding) => {
            Some("it may be a vulnerability; send its private e-mail draft, or approve it".into())
        }
        _ => None,
    }
}

pub(super) fn held_by(url: &str) -> String {
    format!("held, since {url} names its operator and symptom; approve it if that is another bug")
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
    let facts = [build.chip.as_str(), version, &served.library, &served.library_sha256]
        .map(code)
        .join(", ");
    let comment = format!("{news} {facts}\n\n{marker}\n");
    (marker, comment)
}
