//! An argument's JSON form, which carries no tag.

use std::borrow::Cow;
use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::tensor::is_default;
use crate::{Arg, Dtype, Format, Number, Recipe, Scalar, Tensor};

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
    recipe: Option<Recipe>,
    shares: Option<String>,
    /// Only the reader of a case file, which knows its folder, takes this key.
    file: Option<IgnoredAny>,
}

/// A tensor with its recipe and its shared input under keys of their own.
#[derive(Serialize, Deserialize)]
struct Spelt<'a> {
    dtype: Dtype,
    shape: Cow<'a, [i64]>,
    #[serde(default, skip_serializing_if = "is_default")]
    format: Format,
    #[serde(default, skip_serializing_if = "is_default")]
    strides: Option<Cow<'a, [i64]>>,
    #[serde(default, skip_serializing_if = "is_default")]
    offset: i64,
    #[serde(default, skip_serializing_if = "is_default")]
    values: Cow<'a, [Number]>,
    #[serde(default, skip_serializing_if = "is_default")]
    range: Option<[Number; 2]>,
    #[serde(default, skip_serializing_if = "is_default")]
    recipe: Option<Recipe>,
    #[serde(default, skip_serializing_if = "is_default")]
    seed: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    shares: Option<String>,
}

impl Serialize for Tensor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let shares = self.shares();
        let spelt = Spelt {
            dtype: self.dtype,
            shape: Cow::Borrowed(&self.shape),
            format: self.format,
            strides: self.strides.as_deref().map(Cow::Borrowed),
            offset: self.offset,
            values: Cow::Borrowed(if shares.is_some() { &[] } else { &self.values }),
            range: self.bounds(),
            recipe: self.recipe(),
            seed: self.seed,
            shares,
        };
        spelt.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Tensor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Spelt::deserialize(deserializer)?.into_tensor().map_err(Error::custom)
    }
}

impl Spelt<'_> {
    fn into_tensor(self) -> Result<Tensor, &'static str> {
        let has_contents = !self.values.is_empty() || self.range.is_some();
        let mut tensor = Tensor {
            dtype: self.dtype,
            shape: self.shape.into_owned(),
            format: self.format,
            strides: self.strides.map(Cow::into_owned),
            offset: self.offset,
            values: self.values.into_owned(),
            range: self.range,
            seed: self.seed,
        };
        match (self.recipe, self.shares.as_deref(), has_contents) {
            (None, None, _) => {}
            (Some(recipe), None, false) => tensor.set_recipe(recipe),
            (_, None, _) => return Err("a tensor with a `recipe` has no `values` or `range`"),
            (_, Some(""), _) => return Err("`shares` must name an input"),
            (None, input, false) => tensor.set_shares(input),
            _ => return Err("an output that `shares` memory has no contents of its own"),
        }
        Ok(tensor)
    }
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
            _ if object.file.is_some() => Err(Error::custom(
                "`file` is read only for a tensor in a file of cases, from that file's folder",
            )),
            (None, Some(value)) => Ok(Arg::Scalar(Scalar { dtype: object.dtype, value })),
            (Some(shape), None) => Spelt {
                dtype: object.dtype,
                shape: shape.into(),
                format: object.format.unwrap_or_default(),
                strides: object.strides.map(Cow::Owned),
                offset: object.offset.unwrap_or_default(),
                values: object.values.unwrap_or_default().into(),
                range: object.range,
                seed: object.seed.unwrap_or_default(),
                recipe: object.recipe,
                shares: object.shares,
            }
            .into_tensor()
            .map(Arg::Tensor)
            .map_err(Error::custom),
            _ => Err(Error::custom("give either `shape`, for a tensor, or `value`, for a scalar")),
        }
    }
}
