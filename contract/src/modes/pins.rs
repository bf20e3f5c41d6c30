//! What a mode fixes of an argument. It both tells a call of that mode and narrows the facets.

use npufuzz_model::{Arg, CType, Case, Dtype, Format, Tensor};
use serde::Deserialize;
use toml::Value;

use crate::structure::is_transposed;
use crate::{ArgSpec, Expr, Ranks};

/// A list that is empty allows anything.
#[derive(Debug, Clone, Default)]
pub(crate) struct Pin {
    pub param: usize,
    may_be_null: bool,
    may_be_there: bool,
    dtypes: Vec<Dtype>,
    formats: Vec<Format>,
    pub values: Vec<Arg>,
    ranks: Option<Ranks>,
    length: Option<usize>,
    min_length: Option<usize>,
    pub transposed: Option<bool>,
}

/// The long form of a pin.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Aspects {
    dtype: Option<Value>,
    format: Option<Value>,
    rank: Option<Ranks>,
    length: Option<usize>,
    min_length: Option<usize>,
    transposed: Option<bool>,
    optional: bool,
}

impl Pin {
    pub fn parse(param: usize, ctype: CType, spelt: &Value) -> Result<Self, String> {
        let mut pin = Self { param, ..Self::default() };
        if !spelt.is_table() {
            choices(spelt).iter().try_for_each(|choice| pin.allow(ctype, choice))?;
            let is_empty = !pin.may_be_null && !pin.may_be_there;
            return if is_empty { Err("the list allows nothing".to_owned()) } else { Ok(pin) };
        }
        let aspects: Aspects =
            spelt.clone().try_into().map_err(|error| error.message().to_owned())?;
        let Aspects { dtype, format, rank, length, min_length, transposed, optional } = aspects;
        if (rank.is_some() || transposed.is_some()) && !is_tensor(ctype) {
            return Err("only a tensor has a rank or is transposed".to_owned());
        }
        if !ctype.is_pointer() || length.or(min_length).is_some() && ctype.member().is_none() {
            return Err(format!("a `{ctype}` does not have these keys"));
        }
        let mut words = dtype.iter().chain(&format).flat_map(choices);
        words.try_for_each(|word| pin.allow(ctype, word))?;
        (pin.may_be_null, pin.may_be_there) = (pin.may_be_null || optional, true);
        Ok(Self { ranks: rank, length, min_length, transposed, ..pin })
    }

    fn allow(&mut self, ctype: CType, choice: &Value) -> Result<(), String> {
        let is_typed = is_tensor(ctype)
            || matches!(ctype, CType::Scalar | CType::ScalarList | CType::DataType);
        let is_whole =
            ctype.dtype().is_some_and(|dtype| dtype != Dtype::Bool && dtype.is_integer());
        match (choice, ctype) {
            (Value::String(word), _) if word == "absent" && ctype.is_pointer() => {
                self.may_be_null = true;
                return Ok(());
            }
            (Value::String(word), _) if word == "present" && ctype.is_pointer() => {}
            (Value::String(text), CType::Text) => self.values.push(Arg::Text(text.clone())),
            (Value::String(word), _) if is_typed => match (word.parse(), word.parse()) {
                (Ok(dtype), _) => self.dtypes.push(dtype),
                (_, Ok(format)) if is_tensor(ctype) => self.formats.push(format),
                _ => return Err(format!("`{word}` is no dtype, format, `present` or `absent`")),
            },
            (Value::Boolean(flag), CType::Bool) => self.values.push(Arg::Bool(*flag)),
            (Value::Integer(number), _) if is_whole && !ctype.is_pointer() => {
                self.values.push((*number).into())
            }
            (Value::Integer(number), CType::Float | CType::Double) => {
                self.values.push(Arg::Float(*number as f64))
            }
            (Value::Float(number), CType::Float | CType::Double) => {
                self.values.push(Arg::Float(*number))
            }
            _ => return Err(format!("a `{ctype}` cannot be pinned to {choice}")),
        }
        self.may_be_there = true;
        Ok(())
    }

    pub fn may_be_null(&self) -> bool {
        self.may_be_null
    }

    pub fn admits_presence(&self, case: &Case) -> bool {
        match case.args.get_index(self.param) {
            None | Some((_, Arg::Null)) => self.may_be_null,
            Some(_) => self.may_be_there,
        }
    }

    pub fn holds(&self, case: &Case) -> bool {
        match case.args.get_index(self.param) {
            None | Some((_, Arg::Null)) => self.may_be_null,
            Some((_, arg)) => {
                let members = arg.members();
                self.may_be_there
                    && self.length.is_none_or(|length| members.len() == length)
                    && self.min_length.is_none_or(|least| members.len() >= least)
                    && members.iter().all(|member| self.admits(member))
            }
        }
    }

    fn admits(&self, member: &Arg) -> bool {
        match member {
            Arg::Tensor(tensor) => self.admits_tensor(tensor),
            Arg::Scalar(scalar) => allows(&self.dtypes, &scalar.dtype),
            Arg::Text(name) if !self.dtypes.is_empty() => {
                name.parse().is_ok_and(|dtype| self.dtypes.contains(&dtype))
            }
            value => allows(&self.values, value),
        }
    }

    fn admits_tensor(&self, tensor: &Tensor) -> bool {
        allows(&self.dtypes, &tensor.dtype)
            && allows(&self.formats, &tensor.format)
            && self.ranks.is_none_or(|ranks| ranks.contains(tensor.rank()))
            && self.transposed.is_none_or(|wanted| match wanted {
                true => is_transposed(tensor),
                false => tensor.is_contiguous() || !is_transposed(tensor),
            })
    }

    /// Whether no argument meets both.
    pub fn contradicts(&self, other: &Self) -> bool {
        let is_apart = |own: Ranks, its: Ranks| !own.iter().any(|rank| its.contains(rank));
        let is_short = |pin: &Self, other: &Self| {
            pin.length.zip(other.length.or(other.min_length)).is_some_and(|(own, its)| own < its)
        };
        let cannot_be_there = !(self.may_be_there && other.may_be_there)
            || are_disjoint(&self.dtypes, &other.dtypes)
            || are_disjoint(&self.formats, &other.formats)
            || are_disjoint(&self.values, &other.values)
            || self.ranks.zip(other.ranks).is_some_and(|(own, its)| is_apart(own, its))
            || self.transposed.zip(other.transposed).is_some_and(|(own, its)| own != its)
            || is_short(self, other)
            || is_short(other, self);
        self.param == other.param && cannot_be_there && !(self.may_be_null && other.may_be_null)
    }

    /// `earlier` are the pins of other modes that have narrowed the facets already.
    pub fn narrow(&self, facets: &mut ArgSpec, earlier: &[&Self]) {
        let all = || earlier.iter().copied().chain([self]);
        if !self.values.is_empty() {
            facets.one_of = Some(Expr::listing(&self.values, facets.one_of.as_ref()));
        }
        facets.optional = Some(all().all(|pin| pin.may_be_null));
        facets.absent = Some(all().any(|pin| !pin.may_be_there));
        if !self.dtypes.is_empty() {
            let listed = facets.dtypes.get_or_insert_with(|| self.dtypes.clone());
            listed.retain(|dtype| self.dtypes.contains(dtype));
        }
        if !self.formats.is_empty() {
            let is_common = |format: &&Format| all().all(|pin| allows(&pin.formats, format));
            facets.formats = Some(self.formats.iter().filter(is_common).copied().collect());
        }
        if let Some(own) = self.ranks {
            let listed = facets.ranks.unwrap_or(own);
            facets.ranks = Some(own.iter().filter(|&rank| listed.contains(rank)).collect());
        }
        let lengths =
            [(self.length, &mut facets.length), (self.min_length, &mut facets.min_length)];
        for (length, facet) in lengths {
            if let Some(length) = length {
                facet.get_or_insert_with(|| Expr::of_int(length as i64));
            }
        }
    }
}

fn is_tensor(ctype: CType) -> bool {
    matches!(ctype, CType::Tensor | CType::TensorList)
}

fn choices(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn allows<T: PartialEq>(listed: &[T], value: &T) -> bool {
    listed.is_empty() || listed.contains(value)
}

fn are_disjoint<T: PartialEq>(left: &[T], right: &[T]) -> bool {
    !left.is_empty() && !left.iter().any(|value| allows(right, value))
}
