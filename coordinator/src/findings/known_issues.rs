//! Public reports, by which a finding is recognised as known.

use std::sync::LazyLock;

use npufuzz_contract::Expr;
use npufuzz_model::Kind;
use serde::Deserialize;

use super::entry::{Entry, holds};

#[derive(Deserialize)]
struct KnownIssues {
    issues: Vec<KnownIssue>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KnownIssue {
    address: String,
    operator: String,
    kind: Kind,
    region: String,
}

static KNOWN: LazyLock<KnownIssues> = LazyLock::new(|| {
    toml::from_str(include_str!("../../known-issues.toml")).expect("a test reads this file")
});

/// The address of the report that an entry repeats.
pub(super) fn address(entry: &Entry) -> Option<String> {
    let repeats = |issue: &&KnownIssue| {
        (issue.operator.as_str(), issue.kind) == (entry.operator(), entry.kind())
            && Expr::parse(&issue.region).is_ok_and(|expr| holds(&expr, &entry.hit, entry.soc))
    };
    KNOWN.issues.iter().find(repeats).map(|issue| issue.address.clone())
}

#[test]
fn every_known_region_is_an_expression() {
    assert!(!KNOWN.issues.is_empty());
    for issue in &KNOWN.issues {
        assert!(Expr::parse(&issue.region).is_ok(), "{}", issue.address);
    }
}
