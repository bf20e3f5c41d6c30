//! The values of expressions.

use std::cmp::Ordering;
use std::rc::Rc;

use npufuzz_model::{Arg, Dtype, Number, Scalar, Tensor};

use super::EvalError;

/// Dtypes and formats are their names.
#[derive(Debug, Clone)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(&'a str),
    List(Rc<[Value<'a>]>),
    Tensor(&'a Tensor),
    Scalar(&'a Scalar),
}

npufuzz_model::named_enum! {
    pub(super) enum Field as "field" {
        Dtype = "dtype",
        Shape = "shape",
        Rank = "rank",
        Numel = "numel",
        Rows = "rows",
        Bytes = "bytes",
        ItemSize = "itemsize",
        Format = "format",
        Strides = "strides",
        Offset = "offset",
        Contiguous = "contiguous",
        Expanded = "expanded",
        Transposed = "transposed",
        Values = "values",
        Min = "min",
        Max = "max",
        HasNan = "has_nan",
        HasInf = "has_inf",
        Value = "value",
    }
}

pub(super) const OVERFLOW: EvalError = EvalError("a number is out of range");

impl<'a> Value<'a> {
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    #[inline]
    pub fn bool(&self) -> Result<bool, EvalError> {
        if let Self::Bool(value) = self { Ok(*value) } else { Err(EvalError("expected a boolean")) }
    }

    /// A scalar counts as its value, here and wherever a number is expected.
    #[inline]
    pub fn number(&self) -> Result<Number, EvalError> {
        match self {
            Self::Int(value) => Ok((*value).into()),
            Self::Float(value) => Ok((*value).into()),
            Self::Bool(value) => Ok(i64::from(*value).into()),
            Self::Scalar(scalar) => Ok(scalar.dtype.round(scalar.value)),
            _ => Err(EvalError("expected a number")),
        }
    }

    #[inline]
    pub fn int(&self) -> Result<i64, EvalError> {
        if let Self::Int(value) = self {
            return Ok(*value);
        }
        match self.number()? {
            Number::Int(value) => value.try_into().map_err(|_| OVERFLOW),
            Number::Float(_) => Err(EvalError("expected an integer")),
        }
    }

    pub fn text(&self) -> Result<&'a str, EvalError> {
        if let Self::Text(text) = self { Ok(text) } else { Err(EvalError("expected a string")) }
    }

    #[inline]
    pub fn list(&self) -> Result<&[Self], EvalError> {
        if let Self::List(members) = self { Ok(members) } else { Err(EvalError("expected a list")) }
    }

    /// A list of integers; one integer counts as a list of one.
    pub fn ints(&self) -> Result<Vec<i64>, EvalError> {
        let mut ints = Vec::with_capacity(self.members().len());
        for member in self.members() {
            ints.push(member.int()?);
        }
        Ok(ints)
    }

    /// A list's members; any other value is its own only member.
    #[inline]
    pub fn members(&self) -> &[Self] {
        self.list().unwrap_or(std::slice::from_ref(self))
    }

    /// From a dtype's name or the value of the C enum.
    pub fn dtype(&self) -> Result<Dtype, EvalError> {
        match self {
            Self::Text(name) => name.parse().ok(),
            other => Dtype::from_code(other.int()?),
        }
        .ok_or(EvalError("expected a dtype"))
    }

    /// Numbers compare across types; NaN compares with nothing.
    pub fn compare(&self, other: &Self) -> Result<Option<Ordering>, EvalError> {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => return Ok(Some(left.cmp(right))),
            (Self::Text(left), Self::Text(right)) => return Ok(Some(left.cmp(right))),
            _ => {}
        }
        Ok(match (self.number()?, other.number()?) {
            (Number::Int(left), Number::Int(right)) => Some(left.cmp(&right)),
            (left, right) => left.as_f64().partial_cmp(&right.as_f64()),
        })
    }

    pub(super) fn has(&self, field: Field) -> bool {
        match (self, field) {
            (Self::Tensor(tensor), Field::Strides) => tensor.strides.is_some(),
            (Self::Tensor(tensor), Field::Values) => {
                tensor.recipe().is_some() || !tensor.values.is_empty() && tensor.shares().is_none()
            }
            _ => self.field(field).is_ok(),
        }
    }

    pub(super) fn field(&self, field: Field) -> Result<Self, EvalError> {
        match (self, field) {
            (Self::Tensor(tensor), _) => tensor_field(tensor, field),
            (Self::Scalar(scalar), Field::Dtype) => Ok(scalar.dtype.into()),
            (Self::Scalar(_), Field::Value) => self.number().map(Self::from),
            (Self::Null, _) => Err(EvalError("a null pointer has no fields")),
            _ => Err(EvalError("the value has no such field")),
        }
    }
}

pub(super) fn tensor_field(tensor: &Tensor, field: Field) -> Result<Value<'_>, EvalError> {
    let contents = || tensor.outline().into_iter();
    let extreme = |side: Ordering| {
        let numbers = contents().filter(|number| !number.as_f64().is_nan()).map(Value::from);
        let further = |best, next: Value<'static>| {
            if next.compare(&best) == Ok(Some(side)) { next } else { best }
        };
        numbers.reduce(further).ok_or(EvalError("the tensor holds no number"))
    };
    Ok(match field {
        Field::Dtype => tensor.dtype.into(),
        Field::Shape => tensor.shape.iter().copied().collect(),
        Field::Rank => Value::Int(tensor.rank() as i64),
        Field::Numel => Value::Int(tensor.numel().ok_or(OVERFLOW)? as i64),
        Field::Rows => lengths_product(tensor.shape.split_last().map_or(&[], |(_, rest)| rest))?,
        Field::Bytes => {
            let bytes = tensor.numel().and_then(|count| tensor.dtype.bytes_of(count));
            Value::Int(bytes.and_then(|bytes| bytes.try_into().ok()).ok_or(OVERFLOW)?)
        }
        Field::ItemSize => Value::Int(tensor.dtype.bits().div_ceil(8).into()),
        Field::Format => Value::Text(tensor.format.name()),
        Field::Strides => tensor.effective_strides().into_iter().collect(),
        Field::Offset => Value::Int(tensor.offset),
        Field::Contiguous => Value::Bool(tensor.is_contiguous()),
        Field::Expanded => Value::Bool(tensor.overlaps_itself()),
        Field::Transposed => Value::Bool(crate::structure::is_transposed(tensor)),
        Field::Values => super::contents::elements(tensor)?.collect(),
        Field::Min => extreme(Ordering::Less)?,
        Field::Max => extreme(Ordering::Greater)?,
        Field::HasNan => Value::Bool(contents().any(|number| number.as_f64().is_nan())),
        Field::HasInf => Value::Bool(contents().any(|number| number.as_f64().is_infinite())),
        Field::Value => return Err(EvalError("a tensor has `values`, not `value`")),
    })
}

pub(super) fn lengths_product(lengths: &[i64]) -> Result<Value<'static>, EvalError> {
    let product = lengths.iter().try_fold(1i64, |product, length| product.checked_mul(*length));
    product.or(lengths.contains(&0).then_some(0)).map(Value::Int).ok_or(OVERFLOW)
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => left == right,
            (Self::Text(left), Self::Text(right)) => left == right,
            (Self::Null, Self::Null) => true,
            (Self::List(left), Self::List(right)) => left == right,
            (Self::Tensor(left), Self::Tensor(right)) => left == right,
            _ => self.compare(other) == Ok(Some(Ordering::Equal)),
        }
    }
}

impl<'a> From<&'a Arg> for Value<'a> {
    fn from(arg: &'a Arg) -> Self {
        match arg {
            Arg::Null => Self::Null,
            Arg::Bool(value) => Self::Bool(*value),
            Arg::Int(value) => Number::Int(*value).into(),
            Arg::Float(value) => Self::Float(*value),
            Arg::Text(text) => Self::Text(text),
            Arg::Tensor(tensor) => Self::Tensor(tensor),
            Arg::Scalar(scalar) => Self::Scalar(scalar),
            Arg::List(members) => members.iter().collect(),
        }
    }
}

/// An integer past `i64` becomes a float, which keeps its order.
impl From<Number> for Value<'_> {
    fn from(number: Number) -> Self {
        match number {
            Number::Int(value) => value.try_into().map_or(Self::Float(value as f64), Self::Int),
            Number::Float(value) => Self::Float(value),
        }
    }
}

impl From<i64> for Value<'_> {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl From<Dtype> for Value<'_> {
    fn from(dtype: Dtype) -> Self {
        Self::Text(dtype.name())
    }
}

impl<'a, T: Into<Value<'a>>> FromIterator<T> for Value<'a> {
    fn from_iter<I: IntoIterator<Item = T>>(members: I) -> Self {
        Self::List(members.into_iter().map(Into::into).collect())
    }
}
