//! The values of a running example.

use std::cell::RefCell;
use std::rc::Rc;

use indexmap::IndexMap;
use npufuzz_model::{Number, Scalar, Tensor};

use super::tokens::{Token, mentions};

/// Of a longer vector only the start is kept, which tells what its contents are like.
pub const KEPT_ELEMENTS: usize = 1024;

#[derive(Debug, Clone, Default)]
pub enum Value {
    #[default]
    Unknown,
    Null,
    Int(i64),
    Float(f64),
    Text(Rc<str>),
    /// A vector, an array, or a pointer to the first element of one.
    Vector(Rc<RefCell<Vector>>),
    Record(IndexMap<Rc<str>, Place>),
    Pointer(Place),
    Function(Rc<str>),
    /// With the device memory that it views, which may be filled later.
    Tensor(Rc<RefCell<Tensor>>, Place),
    Scalar(Scalar),
    /// An `aclIntArray` or another of the library's arrays and lists.
    List(Rc<[Value]>),
}

#[derive(Debug, Default)]
pub struct Vector {
    pub kept: Vec<Place>,
    pub length: usize,
    pub kind: Kind,
}

/// What a declared type does to a number that is stored in it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Kind {
    #[default]
    Other,
    Integer,
    Real,
}

/// A variable, member or element.
#[derive(Debug, Clone, Default)]
pub struct Place(Rc<RefCell<Value>>, Kind);

impl Kind {
    pub fn of_type(tokens: &[Token]) -> Self {
        let integer = |word: &str| {
            word.ends_with("_t") && word.contains("int")
                || ["int", "long", "short", "size_t", "bool", "char", "unsigned"].contains(&word)
        };
        if mentions(tokens, &|word| matches!(word, "float" | "double")) {
            Self::Real
        } else if mentions(tokens, &integer) {
            Self::Integer
        } else {
            Self::Other
        }
    }

    pub fn convert(self, value: Value) -> Value {
        match (self, value) {
            (Self::Real, Value::Int(whole)) => Value::Float(whole as f64),
            (Self::Integer, Value::Float(real)) => Value::Int(real as i64),
            (_, value) => value,
        }
    }
}

impl Place {
    pub fn typed(kind: Kind, value: Value) -> Self {
        Self(Rc::new(RefCell::new(kind.convert(value))), kind)
    }

    pub fn get(&self) -> Value {
        self.0.borrow().clone()
    }

    pub fn set(&self, value: Value) {
        self.0.replace(self.1.convert(value));
    }

    /// A member comes into being when it is first named.
    pub fn member(&self, name: &Rc<str>) -> Self {
        let mut value = self.0.borrow_mut();
        if matches!(*value, Value::Unknown | Value::Int(0)) {
            *value = Value::Record(IndexMap::new());
        }
        match &mut *value {
            Value::Record(members) => members.entry(name.clone()).or_default().clone(),
            _ => Self::default(),
        }
    }

    pub fn element(&self, index: Option<i64>) -> Self {
        let index = index.and_then(|index| usize::try_from(index).ok());
        match (self.get(), index) {
            (Value::Vector(vector), Some(index)) => vector.borrow().kept.get(index).cloned(),
            (Value::Pointer(target), Some(0)) => Some(target),
            (Value::Text(text), Some(index)) => {
                Some(Value::Int(text.as_bytes().get(index).map_or(0, |&byte| byte.into())).into())
            }
            _ => None,
        }
        .unwrap_or_default()
    }
}

impl From<Value> for Place {
    fn from(value: Value) -> Self {
        Self::typed(Kind::Other, value)
    }
}

impl Value {
    pub fn vector(kind: Kind, length: usize, values: impl Iterator<Item = Self>) -> Self {
        let kept = values.take(length.min(KEPT_ELEMENTS)).map(|value| Place::typed(kind, value));
        Self::Vector(Rc::new(RefCell::new(Vector { kept: kept.collect(), length, kind })))
    }

    pub fn int(&self) -> Option<i64> {
        if let Self::Int(value) = self { Some(*value) } else { None }
    }

    pub fn count(&self) -> Option<usize> {
        self.int()?.try_into().ok()
    }

    pub fn number(&self) -> Option<Number> {
        match *self {
            Self::Int(value) => Some(value.into()),
            Self::Float(value) => Some(value.into()),
            _ => None,
        }
    }

    pub fn truth(&self) -> Option<bool> {
        match self {
            Self::Unknown => None,
            Self::Null => Some(false),
            other => Some(other.number().is_none_or(|number| number.as_f64() != 0.0)),
        }
    }

    /// What is known to stand at this address and after it.
    pub fn elements(&self) -> Vec<Self> {
        match self {
            Self::Vector(vector) => vector.borrow().kept.iter().map(Place::get).collect(),
            Self::Pointer(target) => vec![target.get()],
            _ => Vec::new(),
        }
    }

    /// Exactly `count` elements from this address on.
    pub fn first(&self, count: &Self) -> Option<Vec<Self>> {
        self.elements().get(..count.count()?).map(<[_]>::to_vec)
    }

    pub fn integers(&self, count: &Self) -> Option<Vec<i64>> {
        self.first(count)?.iter().map(Self::int).collect()
    }

    /// A string, also one that is spelt as an array of letters.
    pub fn text(&self) -> Option<String> {
        match self {
            Self::Text(text) => Some(text.to_string()),
            Self::Vector(_) => {
                let letter =
                    |value: &Self| u8::try_from(value.int()?).ok().filter(|&byte| byte > 0);
                Some(self.elements().iter().map_while(letter).map(char::from).collect())
            }
            _ => None,
        }
    }

    pub fn binary(&self, operator: &str, right: &Self) -> Option<Self> {
        if let (Self::Int(left), Self::Int(right)) = (self, right)
            && let Some(result) = integer_arithmetic(*left, operator, *right)
        {
            return Some(Self::Int(result));
        }
        if let (Self::Vector(_) | Self::Pointer(_), "+", Some(steps)) =
            (self, operator, right.count())
        {
            return self.advanced(steps);
        }
        let order = match (self.number(), right.number()) {
            (Some(left), Some(right)) => {
                let (left, right) = (left.as_f64(), right.as_f64());
                match operator {
                    "+" => return Some(Self::Float(left + right)),
                    "-" => return Some(Self::Float(left - right)),
                    "*" => return Some(Self::Float(left * right)),
                    "/" => return Some(Self::Float(left / right)),
                    _ => left.partial_cmp(&right)?,
                }
            }
            _ if matches!(self, Self::Null) || matches!(right, Self::Null) => {
                self.truth()?.cmp(&right.truth()?)
            }
            _ => self.text()?.cmp(&right.text()?),
        };
        let holds = match operator {
            "==" => order.is_eq(),
            "!=" => order.is_ne(),
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            ">" => order.is_gt(),
            ">=" => order.is_ge(),
            _ => return None,
        };
        Some(Self::Int(holds.into()))
    }

    /// The address some elements further on.
    fn advanced(&self, steps: usize) -> Option<Self> {
        let Self::Vector(vector) = self else { return (steps == 0).then(|| self.clone()) };
        let Vector { kept, length, kind } = &*vector.borrow();
        let (kept, length) = (kept.get(steps..)?.to_vec(), length.checked_sub(steps)?);
        Some(Self::Vector(Rc::new(RefCell::new(Vector { kept, length, kind: *kind }))))
    }
}

fn integer_arithmetic(left: i64, operator: &str, right: i64) -> Option<i64> {
    match operator {
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        "/" => left.checked_div(right),
        "%" => left.checked_rem(right),
        "<<" => left.checked_shl(right.try_into().ok()?),
        ">>" => left.checked_shr(right.try_into().ok()?),
        "&" => Some(left & right),
        "|" => Some(left | right),
        "^" => Some(left ^ right),
        _ => None,
    }
}
