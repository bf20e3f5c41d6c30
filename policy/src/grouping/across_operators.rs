//! What a finding has in common with those of other operators.

use npufuzz_model::{Doubt, Hit, Kind};

use super::crashes_on_a_null_member;
use crate::reasons;
use crate::rules::FacetRule;

/// The name of its group. One report stands for a confirmed group, so that needs the same mistake:
/// the same check of the same argument, and not only the same sort of check.
pub fn shared_pattern(hit: &Hit) -> Option<String> {
    let rule = FacetRule::objected(hit);
    let facet = rule.as_ref().map_or("another rule", |rule| rule.facet.name());
    match &hit.doubt {
        Some(Doubt::UnenforcedRule { .. }) => Some(format!("imported rule not enforced: {facet}")),
        Some(Doubt::CheckedLater { .. }) => Some(format!("rule may be checked later: {facet}")),
        Some(doubt) => Some(reasons(doubt)),
        None if crashes_on_a_null_member(hit) => Some("crash: a null member of a list".to_owned()),
        None => rule
            .filter(|_| hit.signature.kind == Kind::InvalidAccepted)
            .map(|rule| format!("lax rule: {}", rule.facet.rule_id(rule.name))),
    }
}
