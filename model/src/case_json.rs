//! An argument's JSON form, which carries no tag.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Arg, Dtype, Format, Number, Scalar, Tensor};

impl Serialize for Arg {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_none(),
            Self::Bool(value) => value.serialize(serializer),
            Self::Int(value) => Number::Int(*value).serialize(serializer),
            Self::Float(value) => Number::Float(*value).serialize(serializer),
            Self::Text(text) => text.serialize(serializer),
            Self::Tensor(tensor) => tensor.serialize(serializer),
            Self::Scalar(scalar) => scalar.serialize(serializer),
            Self::List(members) => members.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Arg {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ArgVisitor)
    }
}

/// The keys of a tensor and of a scalar; a misspelt one would silently change the call.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Object {
    dtype: Dtype,
    shape: Option<Vec<i64>>,
    value: Option<Number>,
    format: Option<Format>,
    strides: Option<Vec<i64>>,
    offset: Option<i64>,
    values: Option<Vec<Number>>,
    range: Option<[Number; 2]>,
    seed: Option<u64>,
}

struct ArgVisitor;

impl<'de> Visitor<'de> for ArgVisitor {
    type Value = Arg;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an argument")
    }

    fn visit_unit<E: Error>(self) -> Result<Arg, E> {
        Ok(Arg::Null)
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Arg, E> {
        Ok(Arg::Bool(value))
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Arg, E> {
        Ok(Arg::Int(value.into()))
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Arg, E> {
        Ok(Arg::Int(value.into()))
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Arg, E> {
        Ok(Arg::Float(value))
    }

    /// So that a case which is sent or stored comes back as it was, with no signature at hand.
    fn visit_str<E: Error>(self, text: &str) -> Result<Arg, E> {
        Ok(match text {
            "nan" => Arg::Float(f64::NAN),
            "inf" => Arg::Float(f64::INFINITY),
            "-inf" => Arg::Float(f64::NEG_INFINITY),
            _ => Arg::Text(text.to_owned()),
        })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Arg, A::Error> {
        let members = std::iter::from_fn(|| sequence.next_element().transpose());
        members.collect::<Result<_, _>>().map(Arg::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Arg, A::Error> {
        let object = Object::deserialize(MapAccessDeserializer::new(map))?;
        match (object.shape, object.value) {
            (None, Some(value)) => Ok(Arg::Scalar(Scalar { dtype: object.dtype, value })),
            (Some(shape), None) => Ok(Arg::Tensor(Tensor {
                dtype: object.dtype,
                shape,
                format: object.format.unwrap_or_default(),
                strides: object.strides,
                offset: object.offset.unwrap_or_default(),
                values: object.values.unwrap_or_default(),
                range: object.range,
                seed: object.seed.unwrap_or_default(),
            })),
            _ => Err(Error::custom("give either `shape`, for a tensor, or `value`, for a scalar")),
        }
    }
}
