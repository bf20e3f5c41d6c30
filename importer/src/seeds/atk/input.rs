//! One input of an ATK entry, as an argument of a given C type.

use npufuzz_model::{Arg, CType, Dtype, Number, Scalar, Tensor};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::pattern;
use crate::seeds::contents::{fill_between, keep_usual, number};
use crate::seeds::{Notes, dtype_named, plain_arg};

/// Keys that say nothing about the call.
const IDLE_KEYS: [&str; 2] = ["required", "backward"];
/// So many standard deviations hold nearly all of a normal distribution.
const DEVIATIONS: f64 = 3.0;
/// PyTorch's words for a `reduction` that aclnn takes as a number.
const REDUCTIONS: [&str; 3] = ["none", "mean", "sum"];

#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Input {
    List(Vec<Item>),
    One(Box<Item>),
}

#[derive(Deserialize)]
pub(super) struct Item {
    name: Option<String>,
    #[serde(rename = "type")]
    kind: String,
    dtype: Option<String>,
    shape: Option<Vec<i64>>,
    #[serde(default)]
    range_values: Value,
    #[serde(default)]
    format: Value,
    #[serde(flatten)]
    other: Map<String, Value>,
}

impl Input {
    fn items(&self) -> &[Item] {
        match self {
            Self::List(items) => items,
            Self::One(item) => std::slice::from_ref(item.as_ref()),
        }
    }

    pub fn name(&self) -> Option<&str> {
        self.items().first()?.name.as_deref().filter(|name| !name.is_empty())
    }

    /// Whether it is a list, or an integer, just where the parameter is.
    pub fn has_form_of(&self, ctype: CType) -> bool {
        let is_integer = |item: &Item| item.dtype().is_ok_and(Dtype::is_integer);
        let takes_float = matches!(ctype, CType::Float | CType::Double);
        matches!(self, Self::List(_)) == ctype.member().is_some()
            && !(takes_float && self.items().iter().all(is_integer))
    }

    pub fn is_tensor(&self) -> bool {
        self.items().first().is_some_and(|item| item.kind.starts_with("tensor"))
    }

    pub fn is_format(&self) -> bool {
        self.name() == Some("format") && !self.is_tensor()
    }

    pub fn word(&self, notes: &mut Notes) -> String {
        let word = |item: &Item| text(pick(&item.range_values, "format", notes));
        self.items().first().map(word).unwrap_or_default()
    }

    /// Whether it could be given for a parameter that has its name.
    pub fn may_be(&self, ctype: CType) -> bool {
        let Some(item) = self.items().first() else { return ctype.member().is_some() };
        item.dtype.as_deref() != Some("non_param")
            && self.is_tensor() == (ctype.member().unwrap_or(ctype) == CType::Tensor)
            && (self.items().len() == 1 || ctype.member().is_some())
    }

    /// Whether its kind alone speaks for a parameter.
    pub fn looks_like(&self, ctype: CType) -> bool {
        let Some(item) = self.items().first() else { return ctype.member().is_some() };
        let dtype = item.dtype.as_deref().unwrap_or_default();
        let value = item.range_values.get(0).unwrap_or(&item.range_values);
        let is_word = matches!(dtype, "string" | "torch_dtype")
            || value.is_string() && number(value).is_none() && interval(value).is_none();
        self.may_be(ctype)
            && match ctype.member().unwrap_or(ctype) {
                CType::Tensor => true,
                CType::Text => is_word || value.is_null(),
                CType::DataType => value.is_null() || dtype_named(&text(value)).is_ok(),
                CType::Scalar => item.kind.starts_with("scalar") || !is_word,
                CType::Bool => dtype.contains("bool"),
                CType::Float | CType::Double => !is_word && !dtype.contains("bool"),
                _ => dtype.contains("int"),
            }
    }

    /// `None` if the entry leaves a parameter that cannot be null to its default.
    pub fn arg(&self, ctype: CType, name: &str, notes: &mut Notes) -> Result<Option<Arg>, String> {
        let member = ctype.member().unwrap_or(ctype);
        let args = self.items().iter().map(|item| item.arg(member, name, notes));
        let args = args.collect::<Result<Vec<_>, _>>();
        let mut args = args.map_err(|problem| format!("argument `{name}`: {problem}"))?;
        Ok(match ctype.member() {
            _ if args == [Arg::Null] => ctype.is_pointer().then_some(Arg::Null),
            Some(_) => Some(Arg::List(args)),
            None => args.pop(),
        })
    }
}

impl Item {
    fn arg(&self, ctype: CType, name: &str, notes: &mut Notes) -> Result<Arg, String> {
        let is_set = |value: &Value| !value.is_null() && *value != false;
        for (key, _) in self.other.iter().filter(|(_, value)| is_set(value)) {
            if !IDLE_KEYS.contains(&key.as_str()) {
                notes.insert(format!("the key `{key}` of `{name}` is not read"));
            }
        }
        let first = self.range_values.get(0).unwrap_or(&self.range_values);
        let is_absent = matches!(first.as_str(), Some("null" | "default" | "None"));
        match (ctype, &self.shape) {
            _ if is_absent && ctype != CType::Text => Ok(Arg::Null),
            (CType::Tensor, None) => Ok(Arg::Null),
            (CType::Tensor, Some(shape)) => self.tensor(shape, name, notes).map(Arg::Tensor),
            _ if first.is_null() => Ok(Arg::Null),
            _ => self.plain(ctype, name, notes),
        }
    }

    fn dtype(&self) -> Result<Dtype, String> {
        dtype_named(self.dtype.as_deref().unwrap_or_default())
    }

    fn tensor(&self, shape: &[i64], name: &str, notes: &mut Notes) -> Result<Tensor, String> {
        let mut tensor = Tensor::new(self.dtype()?, shape.to_vec());
        if !self.format.is_null() {
            let format = text(pick(&self.format, &format!("{name}.format"), notes));
            tensor.format = format.parse().map_err(|error| format!("{error}"))?;
        }
        let given = &self.range_values;
        let listed = given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice);
        if let Some(numbers) = listed.iter().map(number).collect::<Option<Vec<_>>>() {
            match numbers[..] {
                [low, high] => fill_between(&mut tensor, [low, high], name, notes),
                _ => tensor.values = numbers,
            }
        } else if let Some(bounds) = normal(given) {
            notes.insert(format!("`{name}` is uniform over the span of its normal distribution"));
            fill_between(&mut tensor, bounds, name, notes);
        } else if let Some((bounds, is_open)) = interval(given) {
            if is_open.contains(&true) {
                notes.insert(format!("the range of `{name}` includes its open ends"));
            }
            fill_between(&mut tensor, bounds, name, notes);
        } else if !given.is_null() {
            keep_usual(given, name, notes);
        }
        Ok(tensor)
    }

    fn plain(&self, ctype: CType, name: &str, notes: &mut Notes) -> Result<Arg, String> {
        let value = pick(self.range_values.get("mean").unwrap_or(&self.range_values), name, notes);
        match ctype {
            CType::Text => return Ok(Arg::Text(text(value))),
            CType::DataType if value.is_string() => return Ok(dtype_named(&text(value))?.into()),
            CType::DataType => return plain_arg(value),
            _ => {}
        }
        let within = || {
            let ([low, high], [is_open, _]) = interval(value)?;
            notes.insert(format!("`{name}` is given one of the values that it may have"));
            Some(if is_open { Number::Float(low.as_f64().midpoint(high.as_f64())) } else { low })
        };
        let reduction = || {
            let code = REDUCTIONS.iter().position(|word| name == "reduction" && value == word)?;
            Some(Number::Int(code as i128))
        };
        let value = number(value).or_else(reduction).or_else(within);
        let value =
            value.ok_or_else(|| format!("{} is no value of type `{ctype}`", self.range_values))?;
        Ok(match ctype.dtype() {
            Some(dtype) => by_value(value, dtype, name, notes),
            None => Arg::Scalar(Scalar { dtype: self.dtype()?, value }),
        })
    }
}

/// As Python would pass it. ATK tries infinities and NaN on arguments of every type.
fn by_value(value: Number, dtype: Dtype, name: &str, notes: &mut Notes) -> Arg {
    let (float, whole) = (value.as_f64(), value.as_i128());
    let passed = match dtype.integer_range() {
        Some(_) if dtype == Dtype::Bool && float != 0.0 && float != 1.0 => 1,
        Some((least, greatest)) if !float.is_finite() => whole.clamp(least, greatest),
        Some((0, greatest)) if (i128::from(i64::MIN)..0).contains(&whole) => greatest + 1 + whole,
        _ => {
            return match value {
                Number::Int(value) => Arg::Int(value),
                Number::Float(value) => Arg::Float(value),
            };
        }
    };
    notes.insert(format!("`{name}` has a value that no {dtype} holds, which is converted"));
    Arg::Int(passed)
}

/// The first of a list of choices, which for a range is its lower end.
fn pick<'a>(given: &'a Value, name: &str, notes: &mut Notes) -> &'a Value {
    let Some([first, rest @ ..]) = given.as_array().map(Vec::as_slice) else { return given };
    if rest.iter().any(|other| other != first) {
        notes.insert(format!("`{name}` is given one of the values that it may have"));
    }
    first
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The span of `{"mean": [low, high], "std": [low, high]}`.
fn normal(given: &Value) -> Option<[Number; 2]> {
    let end = |key: &str, at: usize| {
        let ends = &given[key];
        Some(number(ends.get(at).or(ends.get(0)).unwrap_or(ends))?.as_f64())
    };
    let reach = DEVIATIONS * end("std", 1)?;
    Some([end("mean", 0)? - reach, end("mean", 1)? + reach].map(Number::Float))
}

/// The ends of a string such as `"(0, 5]"`, and whether each is open.
fn interval(given: &Value) -> Option<([Number; 2], [bool; 2])> {
    let found = pattern!(r"^\s*([(\[])([^,]+),([^,]+)([)\]])\s*$").captures(given.as_str()?)?;
    let bounds = [number(&found[2].into())?, number(&found[3].into())?];
    Some((bounds, [&found[1] == "(", &found[4] == ")"]))
}
