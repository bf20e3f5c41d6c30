//! The rules that a hit's case breaks, as types. Hits store and send them by id.

use npufuzz_contract::Facet;
use npufuzz_model::{Arg, Hit};

pub(crate) struct FacetRule<'a> {
    pub name: &'a str,
    pub argument: &'a Arg,
    pub facet: Facet,
}

impl<'a> FacetRule<'a> {
    /// `None` for a free rule.
    pub fn of(hit: &'a Hit, id: &str) -> Option<Self> {
        let (param, facet) = Facet::of_rule(id, hit.case.args.keys().map(String::as_str))?;
        let (name, argument) = hit.case.args.get_index(param)?;
        Some(Self { name, argument, facet })
    }

    pub fn objected(hit: &'a Hit) -> Option<Self> {
        Self::of(hit, objected_rule(hit)?)
    }

    pub fn broken(hit: &'a Hit) -> impl Iterator<Item = Self> {
        hit.broken.iter().filter_map(|id| Self::of(hit, id))
    }
}

/// The id of the rule whose check is at fault, if that is what the hit is about.
pub fn objected_rule(hit: &Hit) -> Option<&str> {
    let cause = &hit.signature.cause;
    (hit.signature.kind.traits().concerns_a_rule && hit.broken.contains(cause)).then_some(cause)
}
