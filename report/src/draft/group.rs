//! One report for the findings of many operators that make the same mistake.

use std::collections::BTreeSet;

use npufuzz_contract::Facet;
use npufuzz_model::{Assessed, Finding, Soc};
use serde_json::{Value, json};

use super::rules::Page;
use super::{Contracts, Language, arguments, is_confirmed, is_memory_safety, outcome, source};
use crate::templates::code;

const MAX_ARGUMENTS: usize = 2;

/// Whether one report stands for both. Those that must stay private are apart from the others, and
/// each repository gets its own.
pub(super) fn are_grouped(own: &Finding, other: &Finding, contract: Contracts<'_>) -> bool {
    let repository = |it: &Finding| contract(&it.operator)?.spec.repository.clone();
    own.group.is_some()
        && (&other.group, other.kind) == (&own.group, own.kind)
        && other.id != own.id
        && is_confirmed(other)
        && is_memory_safety(other) == is_memory_safety(own)
        && other.simulated == own.simulated
        && repository(other) == repository(own)
}

/// How many operators a report is about, the finding's own among them.
pub(super) fn operators(finding: &Assessed, group: &[&Assessed]) -> usize {
    BTreeSet::from_iter(group.iter().copied().chain([finding]).map(|it| &it.operator)).len()
}

/// The finding's operator, the argument at fault, its value and the result.
pub(super) fn row(
    finding: &Assessed,
    contract: Contracts<'_>,
    language: Language,
) -> Option<Value> {
    let (hit, contract) = (finding.hit.as_ref()?, contract(&finding.operator));
    let soc = finding.socs.first().copied().unwrap_or(Soc::Ascend910B);
    let page = contract.as_deref().map(|contract| Page { contract, soc });
    let rule = page.and_then(|page| page.broken(hit).into_iter().next());
    let at_fault = page.zip(rule.as_ref().and_then(|rule| rule.param));
    let mut names = match (at_fault, &finding.control) {
        (Some((page, param)), _) => vec![page.contract.signature.params[param].name.as_str()],
        (None, Some(control)) => arguments::differing(&hit.case, control),
        (None, None) => Vec::new(),
    };
    names.truncate(MAX_ARGUMENTS);
    let values = names.iter().filter_map(|&name| {
        let other = finding.control.as_ref().and_then(|control| control.args.get(name));
        Some(arguments::against(hit.case.args.get(name)?, other, language))
    });
    let (operator, comma) = (code(&finding.operator), language.pick("、", ", "));
    let demands = page.zip(rule.as_ref()).and_then(|(page, rule)| {
        let is_obvious = matches!(rule.facet, Some(Facet::Null | Facet::NullMember));
        let case = page.conformed(&hit.case).filter(|_| !is_obvious)?;
        let demands =
            page.statements(&case, rule, language).join(language.pick("，且 ", ", and that "));
        (!demands.is_empty()).then(|| {
            say!(language, "；文档要求 {demands}", "; the documentation requires that {demands}")
        })
    });
    let line = rule.and_then(|rule| rule.line);
    Some(json!({
        "operator": page.and_then(|page| page.link(&operator, line)).unwrap_or(operator),
        "name": finding.operator,
        "argument": Vec::from_iter(names.iter().map(|name| code(name))).join(comma),
        "trigger": Vec::from_iter(values).join(comma) + demands.as_deref().unwrap_or_default(),
        "result": outcome::actual(hit, language),
        "site": source::site(hit),
    }))
}
