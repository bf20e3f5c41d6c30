//! How a hit stores and sends its excuses.
//!
//! Format 1 has room for one `Doubt`. A lone excuse that has a variant there uses it. Any others are
//! a text of `reason [id]` parts, which a release that lacks an id still takes for a doubt.

use npufuzz_model::{Doubt, Hit};

use super::Excuse;
use super::table::OTHER;
use crate::Facts;

const PART_END: &str = "]; ";

pub(super) fn citing(excuses: &[&Excuse], facts: &Facts<'_>) -> Option<Doubt> {
    let part = |excuse: &&Excuse| match excuse.variant {
        Some(variant) => format!("{} [{}", variant(facts), excuse.id),
        None => format!("{} [{}", excuse.summary, excuse.id),
    };
    match excuses {
        [] => None,
        [Excuse { variant: Some(variant), .. }] => Some(variant(facts)),
        _ => Some(Doubt::Other(Vec::from_iter(excuses.iter().map(part)).join(PART_END) + "]")),
    }
}

/// Every excuse that stands against a hit, but for a habit.
pub fn excuses_of(hit: &Hit) -> Vec<&'static Excuse> {
    let id = match &hit.doubt {
        None => return Vec::new(),
        Some(Doubt::Other(text)) => return parts(text).map(|(_, excuse)| excuse).collect(),
        Some(Doubt::UnenforcedRule { .. }) => "imported-rule",
        Some(Doubt::CheckedLater { .. }) => "checked-later",
        Some(Doubt::UnprovenPromise) => "unproven-promise",
        Some(Doubt::UnprovenMixture) => "unproven-mixture",
        Some(Doubt::Padding) => "padding",
        Some(Doubt::OtherRelease { .. }) => "other-release",
        Some(Doubt::UnpromisedOutput) => "unpromised-output",
        Some(Doubt::ExampleRefused) => "example-refused",
        Some(Doubt::UnknownContents) => "unknown-contents",
        Some(Doubt::Slow) => "may-be-slow",
        Some(Doubt::SocsDisagree) => "socs-disagree",
    };
    vec![Excuse::with_id(id).unwrap_or(&OTHER)]
}

/// For a reader.
pub fn reasons(doubt: &Doubt) -> String {
    match doubt {
        Doubt::Other(text) => Vec::from_iter(parts(text).map(|(reason, _)| reason)).join("; "),
        variant => variant.to_string(),
    }
}

fn parts(text: &str) -> impl Iterator<Item = (&str, &'static Excuse)> {
    text.split_inclusive(PART_END).map(|part| {
        let closed = part.strip_suffix(PART_END).or_else(|| part.strip_suffix(']'));
        let cited = closed.and_then(|part| part.rsplit_once(" ["));
        cited
            .and_then(|(reason, id)| Some((reason, Excuse::with_id(id)?)))
            .unwrap_or((part, &OTHER))
    })
}
