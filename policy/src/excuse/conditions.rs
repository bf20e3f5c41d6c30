//! The longer tests in the conditions of excuses.

use npufuzz_contract::{Broken, Consequence, Facet};
use npufuzz_model::{Arg, CType, Direction, Hit};

use crate::rules::FacetRule;
use crate::{Fact, Facts, Harm, Unsteady};

/// The codes of the argument checks, which run in the first phase itself.
const EARLY_CODES: [i32; 2] = [161_001, 161_002];

pub(super) fn has_an_early_code(rule: &Broken) -> bool {
    matches!(rule.consequence, Consequence::Rejected(Some(code)) if EARLY_CODES.contains(&code))
}

pub(super) fn name_of_the_output(it: &Facts<'_>) -> String {
    let gap = it.hit.mismatch.as_ref();
    gap.map(|gap| it.contract.signature.params[gap.slot.param].name.clone()).unwrap_or_default()
}

/// Pages hold a list's members to each other and to other lists, with a code for each, where an
/// import has one rule.
pub(super) fn has_another_rule_with_the_code(it: &Facts<'_>) -> bool {
    let Fact::WrongCode { rule, .. } = it.fact else { return false };
    let Some(param) = rule.param.filter(|_| rule.facet == Some(Facet::DtypeMatch)) else {
        return false;
    };
    let given = Consequence::Rejected(it.hit.code);
    it.contract.signature.params[param].ctype == CType::TensorList
        && it.with_facets(param, |facets| facets.otherwise.values().any(|stated| *stated == given))
}

/// Pages list dtypes for each argument, and often leave unsaid that two must match or promote.
pub(super) fn mixes_dtypes_freely(it: &Facts<'_>) -> bool {
    let Some((_, first)) = crate::dtypes(it.case()).next() else { return false };
    let is_free = |param| {
        it.with_facets(param, |facets| {
            [&facets.dtype, &facets.promotes_with, &facets.cast_from]
                .iter()
                .all(|tie| tie.is_none())
                && facets.dtypes.as_ref().is_none_or(|listed| listed.contains(&first))
        })
    };
    crate::dtypes(it.case()).any(|(param, dtype)| dtype != first && is_free(param))
}

/// Pages call an argument an input even where its name, or the lack of any output, says otherwise.
pub(super) fn looks_like_an_output(it: &Facts<'_>, param: usize) -> bool {
    let params = &it.contract.signature.params;
    let name = params[param].name.trim_end_matches("Optional");
    name.ends_with("Ref")
        || name.ends_with("Out")
        || param == 0 && it.contract.operator().contains("Inplace")
        || params.iter().all(|param| param.direction == Direction::In)
}

pub(super) fn varies_under_an_incomplete_contract(it: &Facts<'_>) -> bool {
    matches!(it.fact, Fact::Unsteady(Unsteady::Rerun | Unsteady::DeterministicRerun))
        && !it.contract.spec.complete
}

pub(super) fn is_harmless_lax_check(hit: &Hit) -> bool {
    Harm::of(hit) == Some(Harm::None)
}

pub(super) fn accepts_rank(hit: &Hit, is_odd: fn(usize) -> bool) -> bool {
    let ranks = FacetRule::broken(hit).filter(|rule| rule.facet == Facet::Rank);
    let mut tensors = ranks.flat_map(|rule| rule.argument.members()).filter_map(Arg::as_tensor);
    is_harmless_lax_check(hit) && tensors.any(|tensor| is_odd(tensor.rank()))
}

pub(super) fn skips(hit: &Hit, facets: &[Facet]) -> bool {
    is_harmless_lax_check(hit)
        && FacetRule::objected(hit).is_some_and(|rule| facets.contains(&rule.facet))
}

pub(super) fn has_empty_tensor(hit: &Hit) -> bool {
    hit.case.tensors().any(|(_, tensor)| tensor.is_empty())
}

pub(super) fn logs_an_error(hit: &Hit) -> bool {
    hit.message.lines().count() > hit.model_notes().count()
}
