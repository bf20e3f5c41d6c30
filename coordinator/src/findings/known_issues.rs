//! Public reports. They label a finding, and change nothing else.

use std::sync::LazyLock;

use npufuzz_contract::{Expr, Scope};
use npufuzz_model::Kind;
use serde::Deserialize;

use super::entry::{Entry, Source};

#[derive(Deserialize)]
struct KnownIssues {
    issues: Vec<KnownIssue>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KnownIssue {
    address: String,
    operator: String,
    /// The kernel's name in a log of this issue.
    kernel: Option<String>,
    kind: Kind,
    region: Expr,
}

static KNOWN: LazyLock<KnownIssues> = LazyLock::new(|| {
    toml::from_str(include_str!("../../known-issues.toml")).expect("a test reads this file")
});

/// The address of the report that an entry repeats.
pub(super) fn address(entry: &Entry) -> Option<&'static str> {
    if entry.source == Source::Log {
        return address_for_log(entry);
    }
    let scope = Scope::new(&entry.hit.case, entry.soc_or_usual()).with_broken(&entry.hit.broken);
    let repeats = |issue: &&KnownIssue| {
        (issue.operator.as_str(), issue.kind) == (entry.operator(), entry.kind())
            && issue.region.holds(&scope)
    };
    KNOWN.issues.iter().find(repeats).map(|issue| issue.address.as_str())
}

/// A log shows no arguments, so the kernel or the call and the kind are all that can be compared.
fn address_for_log(entry: &Entry) -> Option<&'static str> {
    let may_repeat = |issue: &&KnownIssue| {
        let mut names = issue.kernel.iter().chain([&issue.operator]);
        issue.kind == entry.kind()
            && entry.hit.doubt.is_none()
            && names.any(|name| name == entry.operator())
    };
    KNOWN.issues.iter().find(may_repeat).map(|issue| issue.address.as_str())
}
