//! The other values that are worth giving a factor.

use npufuzz_contract::{ArgSpec, Scope};
use npufuzz_model::{Arg, Case, Dtype, Format, Number};

use super::{Editor, Factor};
use crate::domain::{Domain, number_type, spelt, texts, usual};
use crate::fit::{DtypeFacets, formats_for, same};
use crate::place::{FactorKind, Place};
use crate::view::Layout;

impl Editor<'_> {
    /// Those that the contract allows come first. For a number these are its neighbours and the
    /// usual suspects, not all that it can be.
    pub fn alternatives(&self, case: &Case, factor: &Factor) -> Vec<Arg> {
        let place = factor.place();
        let scope = self.contract.scope(case, self.soc).at_member(place.member.unwrap_or(0));
        let spec = self.contract.facets(place.param, &scope);
        let current = place.read(case).unwrap_or(Arg::Null);
        let mut values = Vec::new();
        let modal = self.contract.modal().filter(|_| place.kind == FactorKind::Value);
        let of_modes =
            modal.into_iter().flat_map(|modal| modal.pinned_values(place.param).cloned());
        for value in of_modes.chain(self.candidates(case, place, &spec, &scope).unwrap_or_default())
        {
            if !same(&value, &current) && !values.iter().any(|known| same(known, &value)) {
                values.push(value);
            }
        }
        values
    }

    fn candidates(
        &self,
        case: &Case,
        place: Place,
        spec: &ArgSpec,
        scope: &Scope<'_>,
    ) -> Option<Vec<Arg>> {
        let text = |name: &str| Arg::Text(name.to_owned());
        Some(match place.kind {
            FactorKind::Length { .. } | FactorKind::Count => {
                let own = place.int(case)?;
                let sizes =
                    [own.saturating_add(1), own - 1, own / 2, own.saturating_mul(2), 1, 2, 8];
                sizes.into_iter().filter(|&size| size > 0).chain([0]).map(Arg::from).collect()
            }
            FactorKind::Rank => {
                let (own, mut ranks) = (place.int(case)? as usize, Vec::from_iter(0..=9usize));
                let is_listed =
                    |rank| spec.ranks.map_or((1..=8).contains(&rank), |ranks| ranks.contains(rank));
                ranks.sort_by_key(|&rank| (!is_listed(rank), rank.abs_diff(own)));
                ranks.into_iter().map(|rank| (rank as i64).into()).collect()
            }
            FactorKind::Dtype => {
                let facets = DtypeFacets::new(spec, scope);
                let others = Dtype::ALL.iter().copied().filter(|dtype| dtype.bits() > 0);
                facets
                    .derived
                    .into_iter()
                    .chain(facets.allowed())
                    .chain(others)
                    .map(Arg::from)
                    .collect()
            }
            FactorKind::Format => {
                let rank = place.tensor(case)?.rank();
                let others =
                    Format::ALL.iter().copied().filter(|format| format.rank() == Some(rank));
                let formats = formats_for(spec, rank).chain([Format::Nd]).chain(others);
                formats.map(|format| text(format.name())).collect()
            }
            FactorKind::Layout => Layout::ALL.iter().map(|layout| text(layout.name())).collect(),
            FactorKind::Presence | FactorKind::Deterministic => {
                vec![Arg::Bool(true), Arg::Bool(false)]
            }
            FactorKind::Contents => {
                let domain = Domain::new(spec, scope, place.tensor(case)?.dtype);
                let numbers = numbers(&domain, None, usual(spec, scope));
                let allowed = numbers.into_iter().filter(|&number| domain.contains(number));
                let constant = allowed.map(|number| Arg::List(vec![number.into()]));
                std::iter::once(Arg::List(Vec::new())).chain(constant).collect()
            }
            FactorKind::Value => match place.arg(case)? {
                Arg::Bool(value) => vec![Arg::Bool(!value)],
                Arg::Text(_) => {
                    let known = self.contract.example().and_then(|example| place.read(example));
                    texts(&spec.one_of, scope)
                        .into_iter()
                        .map(text)
                        .chain(known)
                        .chain([text("")])
                        .collect()
                }
                arg => {
                    let dtype =
                        number_type(self.contract.signature.params[place.param].ctype, arg)?;
                    let domain = Domain::new(spec, scope, dtype);
                    let known =
                        self.contract.example().and_then(|example| place.arg(example)?.as_number());
                    let ordinary = usual(spec, scope).or(known.map(|known| [known; 2]));
                    numbers(&domain, arg.as_number(), ordinary).into_iter().map(Arg::from).collect()
                }
            },
        })
    }
}

fn numbers(domain: &Domain, own: Option<Number>, ordinary: Option<[Number; 2]>) -> Vec<Number> {
    let mut numbers = domain.choices.clone();
    numbers.extend(own.into_iter().flat_map(|own| match own {
        Number::Int(own) => [own + 1, own - 1].map(Number::Int),
        Number::Float(own) => [own * 2.0, own / 2.0].map(Number::Float),
    }));
    numbers.extend(ordinary.into_iter().flatten());
    numbers.extend([1, 0, 2, -1].map(Number::from));
    numbers.extend(domain.low.into_iter().chain(domain.high));
    numbers.iter_mut().for_each(|number| *number = spelt(domain.dtype, *number));
    numbers.sort_by_key(|&number| !domain.contains(number));
    numbers
}
