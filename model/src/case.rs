//! A case: one call of one operator, with every byte determined.

use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::tensor::is_default;
use crate::{Dtype, Number, Tensor, limits};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub operator: String,
    /// By C name. [`crate::Signature::conform`] puts them in the signature's order.
    pub args: IndexMap<String, Arg>,
    /// Whether the runtime's deterministic mode is on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deterministic: bool,
}

/// An argument as JSON spells it. An `aclDataType` is the `Text` of its name.
#[derive(Debug, Clone, PartialEq)]
pub enum Arg {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(String),
    Tensor(Tensor),
    Scalar(Scalar),
    List(Vec<Arg>),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Scalar {
    pub dtype: Dtype,
    pub value: Number,
}

/// Where a tensor stands in a call: a parameter's position and, in a list, the member's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Slot {
    pub param: usize,
    pub member: Option<usize>,
}

#[derive(Debug, thiserror::Error)]
pub enum CaseError {
    #[error("the case has {0} bytes; the limit is {max}", max = limits::MAX_CASE_BYTES)]
    TooLong(usize),
    #[error("not a case: {0}")]
    Json(#[from] serde_json::Error),
    #[error("argument `{name}`: {problem}")]
    Argument { name: String, problem: String },
}

impl Case {
    pub fn from_json(text: &str) -> Result<Self, CaseError> {
        if text.len() > limits::MAX_CASE_BYTES {
            return Err(CaseError::TooLong(text.len()));
        }
        Ok(serde_json::from_str(text)?)
    }

    /// Like `clone_from`, with few allocations if both are calls of one operator.
    pub fn copy_from(&mut self, source: &Self) {
        if self.operator != source.operator || !self.args.keys().eq(source.args.keys()) {
            return self.clone_from(source);
        }
        self.deterministic = source.deterministic;
        self.args.values_mut().zip(source.args.values()).for_each(|(own, new)| own.copy_from(new));
    }

    pub fn tensors(&self) -> impl Iterator<Item = (Slot, &Tensor)> {
        self.args.values().enumerate().flat_map(|(param, arg)| {
            let in_list = matches!(arg, Arg::List(_));
            arg.members().iter().enumerate().filter_map(move |(member, arg)| {
                Some((Slot { param, member: in_list.then_some(member) }, arg.as_tensor()?))
            })
        })
    }

    #[inline]
    pub fn tensor(&self, slot: Slot) -> Option<&Tensor> {
        self.args.get_index(slot.param)?.1.members().get(slot.member.unwrap_or(0))?.as_tensor()
    }

    pub fn tensor_mut(&mut self, slot: Slot) -> Option<&mut Tensor> {
        let members = self.args.get_index_mut(slot.param)?.1.members_mut();
        members.get_mut(slot.member.unwrap_or(0))?.as_tensor_mut()
    }

    /// Such as `out` or `tensors[2]`.
    pub fn slot_name(&self, slot: Slot) -> String {
        let name = self.args.get_index(slot.param).map_or("?", |(name, _)| name);
        slot.member.map_or_else(|| name.to_owned(), |member| format!("{name}[{member}]"))
    }

    /// The tensor whose memory the output at `slot` shares, if the case has one of that name.
    pub fn shared_input(&self, slot: Slot) -> Option<Slot> {
        let name = self.tensor(slot)?.shares()?;
        let (param, member) = match name.strip_suffix(']').and_then(|name| name.split_once('[')) {
            Some((param, member)) => (param, Some(member.parse().ok()?)),
            None => (name.as_str(), None),
        };
        let (param, _, arg) = self.args.get_full(param)?;
        let input = Slot { param, member };
        (matches!(arg, Arg::List(_)) == member.is_some() && self.tensor(input).is_some())
            .then_some(input)
    }

    /// Whether a tensor has a recipe or shares memory. Agents that lack these refuse the case.
    pub fn is_extended(&self) -> bool {
        self.tensors().any(|(_, tensor)| tensor.range.is_some() && tensor.bounds().is_none())
    }

    /// The bytes that all tensors need, an expanded view at its full size, unless that overflows.
    pub fn bytes(&self) -> Option<u64> {
        self.tensors().try_fold(0u64, |total, (_, tensor)| {
            let packed = tensor.dtype.bytes_of(tensor.numel()?)?;
            total.checked_add(tensor.storage_bytes()?.max(packed))
        })
    }
}

/// The case as one line of JSON.
impl fmt::Display for Case {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl Arg {
    /// Like `clone_from`, which as derived would reuse no allocation.
    fn copy_from(&mut self, source: &Self) {
        match (self, source) {
            (Self::Tensor(own), Self::Tensor(new)) => {
                own.shape.clone_from(&new.shape);
                own.strides.clone_from(&new.strides);
                own.values.clone_from(&new.values);
                (own.dtype, own.format, own.offset) = (new.dtype, new.format, new.offset);
                (own.range, own.seed) = (new.range, new.seed);
            }
            (Self::List(own), Self::List(new)) => own.clone_from(new),
            (own, new) => *own = new.clone(),
        }
    }

    #[inline]
    pub fn as_tensor(&self) -> Option<&Tensor> {
        if let Self::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    #[inline]
    pub fn as_tensor_mut(&mut self) -> Option<&mut Tensor> {
        if let Self::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    /// The value of a number, a boolean or an `aclScalar`.
    pub fn as_number(&self) -> Option<Number> {
        match self {
            Self::Scalar(scalar) => Some(scalar.value),
            Self::Text(_) => None,
            other => Number::of_arg(other),
        }
    }

    /// A list's members; any other argument is its own only member.
    #[inline]
    pub fn members(&self) -> &[Self] {
        if let Self::List(members) = self { members } else { std::slice::from_ref(self) }
    }

    #[inline]
    pub fn members_mut(&mut self) -> &mut [Self] {
        match self {
            Self::List(members) => members,
            other => std::slice::from_mut(other),
        }
    }
}

impl From<i64> for Arg {
    fn from(value: i64) -> Self {
        Self::Int(value.into())
    }
}

impl From<Number> for Arg {
    fn from(number: Number) -> Self {
        match number {
            Number::Int(value) => Self::Int(value),
            Number::Float(value) => Self::Float(value),
        }
    }
}

impl From<Dtype> for Arg {
    fn from(dtype: Dtype) -> Self {
        Self::Text(dtype.name().to_owned())
    }
}
