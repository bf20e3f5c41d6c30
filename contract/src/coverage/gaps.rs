//! A coverage held against its contract.

use std::collections::{BTreeMap, BTreeSet};

use npufuzz_model::{CType, Case, Format, Soc};
use serde::{Deserialize, Serialize};

use super::{Argument, Coverage, Form};
use crate::{ArgSpec, Contract, Facet, Modal};

/// What was tried of an operator on one SoC, beside what was not.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gaps {
    pub soc: Soc,
    pub modes: Vec<ModeGap>,
    pub arguments: Vec<ArgumentGaps>,
    /// A rule is tried by a call that breaks it.
    pub rules: Split,
    /// By kernel. Empty unless the library tells them.
    pub tiling_keys: BTreeMap<String, Vec<u64>>,
    pub oracles: Split,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModeGap {
    pub name: String,
    /// Those that keep all rules.
    pub calls: u64,
    pub accepted: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ArgumentGaps {
    pub name: String,
    pub dtypes: Split,
    pub ranks: Split,
    pub formats: Split,
    /// Of `given`, `null`, `empty` and `view`.
    pub forms: Split,
    pub values: Split,
    /// Both are 0 for anything but a tensor.
    pub most_elements: u64,
    pub longest_axis: i64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Split {
    pub tried: Vec<String>,
    pub untried: Vec<String>,
}

impl Coverage {
    pub fn gaps(&self, contract: &Contract, soc: Soc) -> Gaps {
        let (mut arguments, mut rules) =
            (Vec::new(), BTreeSet::from_iter(contract.free_rule_ids()));
        for (position, param) in contract.signature.params.iter().enumerate() {
            let possible = contract.args[position].possible_on(contract, soc);
            let stated =
                Facet::ALL.iter().filter(|facet| is_stated(**facet, param.ctype, &possible));
            rules.extend(stated.map(|facet| facet.rule_id(&param.name)));
            let seen = self.arguments.get(&param.name).cloned().unwrap_or_default();
            arguments.push(seen.gaps(contract, soc, position, &possible));
        }
        let mut tiling_keys = BTreeMap::<_, Vec<_>>::new();
        for (kernel, key) in &self.tiling_keys {
            tiling_keys.entry(kernel.clone()).or_default().push(*key);
        }
        let applied = self.oracles.iter().filter(|oracle| *oracle.1).map(|oracle| oracle.0);
        Gaps {
            soc,
            modes: self.mode_gaps(contract, soc),
            arguments,
            rules: Split::of(&self.broken_rules, rules),
            tiling_keys,
            oracles: Split::of(&applied.collect(), self.oracles.keys()),
        }
    }

    fn mode_gaps(&self, contract: &Contract, soc: Soc) -> Vec<ModeGap> {
        let (names, on_soc) = (contract.modes(), contract.modal().map_or(0, |modal| modal.on(soc)));
        let gap = |name: &str| {
            let counts = self.modes.get(name).copied().unwrap_or_default();
            ModeGap { name: name.to_owned(), calls: counts.calls, accepted: counts.accepted }
        };
        Modal::members(on_soc).map(|mode| gap(names[mode])).collect()
    }
}

impl Argument {
    fn gaps(&self, contract: &Contract, soc: Soc, at: usize, possible: &[ArgSpec]) -> ArgumentGaps {
        let param = &contract.signature.params[at];
        let is_tensor = matches!(param.ctype, CType::Tensor | CType::TensorList);
        let formats = possible
            .iter()
            .filter(|_| is_tensor)
            .flat_map(|facets| facets.formats.clone().unwrap_or_else(|| vec![Format::Nd]));
        let forms = possible.iter().flat_map(|facets| {
            let may_be_null = facets.optional == Some(true) || facets.absent == Some(true);
            [
                (Form::Given, true),
                (Form::Null, may_be_null),
                (Form::Empty, is_tensor && facets.empty == Some(true)),
                (Form::View, is_tensor && facets.strided == Some(true)),
            ]
        });
        let mut values = listed_values(contract, soc, possible);
        if param.ctype == CType::Bool && values.is_empty() {
            values.extend(["false", "true"].map(String::from));
        }
        // An `aclDataType` is a number, whose dtypes are not recorded.
        let has_dtype = is_tensor || param.ctype == CType::Scalar;
        let dtypes = possible.iter().filter(|_| has_dtype).flat_map(|facets| facets.dtypes.iter());
        let ranks =
            possible.iter().filter_map(|facets| facets.ranks).flat_map(|ranks| ranks.iter());
        ArgumentGaps {
            name: param.name.clone(),
            dtypes: Split::of(&self.dtypes, dtypes.flatten().copied()),
            ranks: Split::of(&self.ranks, ranks),
            formats: Split::of(&self.formats, formats),
            forms: Split::of(&self.forms, forms.filter(|form| form.1).map(|form| form.0)),
            values: Split::of(&self.values, values),
            most_elements: self.most_elements,
            longest_axis: self.longest_axis,
        }
    }
}

impl ArgumentGaps {
    /// Those that the argument has at all.
    pub fn aspects(&self) -> impl Iterator<Item = (&'static str, &Split)> {
        let Self { dtypes, ranks, formats, forms, values, .. } = self;
        // That an argument which cannot be left out was given goes without saying.
        let has_choice = forms.tried.len() + forms.untried.len() > 1;
        [("dtypes", dtypes), ("ranks", ranks), ("formats", formats), ("values", values)]
            .into_iter()
            .chain(has_choice.then_some(("forms", forms)))
            .filter(|(_, split)| **split != Split::default())
    }
}

impl Split {
    fn of<T: Ord + ToString>(tried: &BTreeSet<T>, allowed: impl IntoIterator<Item = T>) -> Self {
        let untried = BTreeSet::from_iter(allowed.into_iter().filter(|one| !tried.contains(one)));
        let spell = |set: &BTreeSet<T>| set.iter().map(T::to_string).collect();
        Self { tried: spell(tried), untried: spell(&untried) }
    }
}

/// Those that depend on no other argument.
fn listed_values(contract: &Contract, soc: Soc, possible: &[ArgSpec]) -> Vec<String> {
    let no_call = Case::default();
    let scope = contract.scope(&no_call, soc);
    let lists = possible.iter().filter_map(|facets| facets.one_of.as_ref()?.eval(&scope).ok());
    let mut values = Vec::new();
    for list in lists {
        values.extend(list.members().iter().filter_map(|value| match value {
            crate::Value::Bool(flag) => Some(flag.to_string()),
            crate::Value::Int(number) => Some(number.to_string()),
            other => other.text().ok().map(str::to_owned),
        }));
    }
    values
}

/// Whether some call can break this facet.
fn is_stated(facet: Facet, ctype: CType, possible: &[ArgSpec]) -> bool {
    let is_tensor = matches!(ctype, CType::Tensor | CType::TensorList);
    possible.iter().any(|it| {
        let has_bounds = [&it.min, &it.max, &it.above, &it.below, &it.one_of, &it.axis_of];
        let has_any = |facets: &[&Option<_>]| facets.iter().any(|facet| facet.is_some());
        let is_ordered = it.distinct == Some(true) || it.sorted == Some(true);
        match facet {
            Facet::Null => {
                ctype.is_pointer() && it.optional != Some(true) && it.absent != Some(true)
            }
            Facet::Absent => it.absent == Some(true),
            Facet::Dtype => it.dtypes.is_some(),
            Facet::DtypeMatch => has_any(&[&it.dtype, &it.promotes_with, &it.cast_from]),
            Facet::Rank => it.ranks.is_some() || it.rank.is_some(),
            Facet::Shape => has_any(&[
                &it.shape,
                &it.shape_in,
                &it.broadcasts_with,
                &it.broadcasts_to,
                &it.numel,
            ]),
            Facet::Size => has_any(&[&it.min_shape, &it.max_shape, &it.multiples]),
            Facet::Format => is_tensor,
            Facet::FormatMatch => it.format.is_some(),
            Facet::Empty => it.empty == Some(false),
            Facet::Strided => it.strided == Some(false),
            Facet::Length => has_any(&[&it.length, &it.min_length, &it.max_length]),
            Facet::NullMember => ctype == CType::TensorList && it.null_members != Some(true),
            Facet::Value => !is_tensor && has_any(&has_bounds),
            Facet::Order => !is_tensor && is_ordered,
            Facet::Contents => is_tensor && (is_ordered || has_any(&has_bounds)),
        }
    })
}
