//! Fitting a dtype.

use npufuzz_contract::{ArgSpec, Facet, Scope, castable, promote};
use npufuzz_model::Dtype;

use super::Member;
use crate::domain::dtype;

/// For an argument whose contract lists none.
const COMMON: &[Dtype] = &[
    Dtype::Float32,
    Dtype::Float16,
    Dtype::Bfloat16,
    Dtype::Int32,
    Dtype::Int64,
    Dtype::Int8,
    Dtype::Uint8,
    Dtype::Bool,
];

/// What an argument's facets say of its dtype, in one call.
#[derive(Default)]
pub(crate) struct DtypeFacets<'a> {
    pub listed: Option<&'a [Dtype]>,
    pub derived: Option<Dtype>,
    promotes_with: Option<Dtype>,
    cast_from: Option<Dtype>,
}

impl<'a> DtypeFacets<'a> {
    pub fn new(spec: &'a ArgSpec, scope: &Scope<'_>) -> Self {
        Self {
            listed: spec.dtypes.as_deref(),
            derived: dtype(&spec.dtype, scope),
            promotes_with: dtype(&spec.promotes_with, scope),
            cast_from: dtype(&spec.cast_from, scope),
        }
    }

    pub fn allows(&self, dtype: Dtype) -> bool {
        self.listed.is_none_or(|listed| listed.contains(&dtype))
            && self.derived.is_none_or(|derived| derived == dtype)
            && self.promotes_with.is_none_or(|other| promote(other, dtype).is_some())
            && self.cast_from.is_none_or(|other| castable(other, dtype))
    }

    pub fn allowed(&self) -> impl Iterator<Item = Dtype> + Clone {
        self.listed.unwrap_or(COMMON).iter().copied().filter(|&dtype| self.allows(dtype))
    }

    /// The dtype that this one must go with, and so most naturally equals.
    pub fn partner(&self) -> Option<Dtype> {
        self.derived.or(self.cast_from).or(self.promotes_with)
    }
}

impl Member<'_> {
    pub(super) fn dtype(&self, current: Dtype, can_be: impl Fn(Dtype) -> bool) -> Dtype {
        let mut facets = match self.is_free(Facet::DtypeMatch) {
            true => DtypeFacets::new(self.spec, &self.now),
            false => DtypeFacets { listed: self.spec.dtypes.as_deref(), ..DtypeFacets::default() },
        };
        if let Some(derived) = facets.derived {
            return if can_be(derived) { derived } else { current };
        }
        facets.listed = facets.listed.filter(|_| self.is_free(Facet::Dtype));
        let partner = facets.partner();
        let followed = partner.filter(|&partner| {
            let old_partner = || DtypeFacets::new(self.spec, &self.then?).partner();
            partner != current && old_partner() == Some(current)
        });
        let preferred = followed.into_iter().chain([current]).chain(partner);
        let mut choices = preferred.chain(facets.allowed());
        choices.find(|&dtype| facets.allows(dtype) && can_be(dtype)).unwrap_or(current)
    }
}
