//! TTK case files in `aclnn` mode: CSV whose cells are Python literals.

use csv::{ReaderBuilder, StringRecord, Trim};
use npufuzz_model::{Arg, CType, Case, Direction, Number, Scalar, Tensor};
use regex::Captures;
use serde::Deserialize;
use serde_json::Value;

use super::{Contracts, Entries, complete, dtype_named, fill, plain_arg};
use crate::pattern;

pub fn read(text: &str, contracts: Contracts<'_>) -> Result<Entries, String> {
    for delimiter in *b",;\t|" {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
        let mut records = builder.from_reader(text.as_bytes()).into_records().flatten();
        let Some(header) = records.find(|record| column(record, "api_name").is_some()) else {
            continue;
        };
        let rows = records.map(|cells| Row { header: &header, cells });
        let is_case = |row: &Row<'_>| {
            let is_disabled = pattern!("(?i)^(false|0)$").is_match(row.text("is_enabled"));
            !is_disabled && row.cells.iter().any(|cell| !cell.is_empty()) && row.cells != header
        };
        let entry = |row: Row<'_>| {
            (
                format!("line {}", row.cells.position().map_or(0, csv::Position::line)),
                row.case(contracts),
            )
        };
        return Ok(rows.filter(is_case).map(entry).collect());
    }
    Err("no row has the column `api_name`; a file with `op_name` describes kernels, not aclnn calls".into())
}

fn column(header: &StringRecord, name: &str) -> Option<usize> {
    header.iter().position(|title| title.replace([' ', '-'], "_").eq_ignore_ascii_case(name))
}

struct Row<'a> {
    header: &'a StringRecord,
    cells: StringRecord,
}

impl Row<'_> {
    fn text(&self, name: &str) -> &str {
        column(self.header, name).and_then(|at| self.cells.get(at)).unwrap_or_default()
    }

    fn literal(&self, name: &str) -> Result<Value, String> {
        python_literal(self.text(name))
            .ok_or_else(|| format!("`{name}` is not a Python literal of plain values"))
    }

    fn case(&self, contracts: Contracts<'_>) -> Result<Case, String> {
        let contract = contracts(self.text("api_name"))?;
        let (attributes, shapes) =
            (self.literal("attributes")?, self.literal("tensor_view_shapes")?);
        let (mut tensors, mut scalars, mut given) = (0, 0, Vec::new());
        for param in &contract.signature.params {
            let fixed = attributes.get(&param.name);
            let ctype = param.ctype.member().unwrap_or(param.ctype);
            given.push(match (ctype, fixed) {
                (CType::Tensor, _) => {
                    let shape = shapes
                        .get(tensors)
                        .ok_or_else(|| format!("`tensor_view_shapes` lacks `{}`", param.name))?;
                    let tensor = |member| self.tensor(tensors, member, fixed, param.direction);
                    let arg = match shape.as_array().filter(|_| param.ctype == CType::TensorList) {
                        Some(members) => Arg::List(
                            (0..members.len()).map(Some).map(tensor).collect::<Result<_, _>>()?,
                        ),
                        None => tensor(None)?,
                    };
                    tensors += 1;
                    Some(arg)
                }
                (CType::Scalar, _) => {
                    scalars += 1;
                    self.scalars(scalars - 1, fixed, param.ctype)?
                }
                (_, Some(value)) => Some(plain_arg(value)?),
                (_, None) => None,
            });
        }
        if shapes.get(tensors).is_some() {
            return Err(format!(
                "`tensor_view_shapes` has more than the {tensors} tensors of {}",
                contract.operator()
            ));
        }
        complete(&contract, given)
    }

    fn tensor(
        &self,
        position: usize,
        member: Option<usize>,
        fixed: Option<&Value>,
        direction: Direction,
    ) -> Result<Arg, String> {
        let entry = |name: &str| {
            let of_param = self.literal(name)?.get(position).cloned().unwrap_or_default();
            Ok::<_, String>(member.map_or(&of_param, |member| &of_param[member]).clone())
        };
        let integers = |name: &str| {
            Option::<Vec<i64>>::deserialize(entry(name)?)
                .map_err(|error| format!("`{name}`: {error}"))
        };
        let word = |name: &str| {
            let words = self.literal(name)?;
            let own = shared(shared(&words, position), member.unwrap_or(0));
            Ok::<_, String>(own.as_str().map(str::to_owned))
        };
        let Some(shape) = integers("tensor_view_shapes")? else { return Ok(Arg::Null) };
        let dtype = word("tensor_dtypes")?.ok_or("`tensor_dtypes` has too few entries")?;
        let mut tensor = Tensor::new(dtype_named(&dtype)?, shape);
        if let Some(format) = word("tensor_formats")? {
            tensor.format = format.parse().map_err(|error| format!("`tensor_formats`: {error}"))?;
        }
        tensor.strides = integers("tensor_view_strides")?;
        tensor.offset = entry("tensor_view_offsets")?.as_i64().unwrap_or(0);
        if let Some(fixed) = fixed {
            tensor.values = plain_arg(fixed)?.members().iter().filter_map(Arg::as_number).collect();
        } else if direction != Direction::Out {
            let ranges = self.literal("input_data_ranges")?;
            let own = shared(&ranges, position);
            fill(
                &mut tensor,
                if own[0].is_array() { shared(own, member.unwrap_or(0)) } else { own },
            );
        }
        Ok(Arg::Tensor(tensor))
    }

    fn scalars(
        &self,
        position: usize,
        fixed: Option<&Value>,
        ctype: CType,
    ) -> Result<Option<Arg>, String> {
        let (dtypes, ranges) =
            (self.literal("scalar_dtypes")?, self.literal("scalar_data_ranges")?);
        let scalar = |member: usize| {
            let dtype = shared(&dtypes[position], member)
                .as_str()
                .ok_or("`scalar_dtypes` has too few entries")?;
            let value = shared(fixed.unwrap_or(&ranges[position][0]), member);
            let value = Number::deserialize(if value.is_array() { &value[0] } else { value })
                .unwrap_or(Number::Int(1));
            Ok::<_, String>(Arg::Scalar(Scalar { dtype: dtype_named(dtype)?, value }))
        };
        if dtypes[position].is_null() {
            return Ok(None);
        }
        let count = fixed.unwrap_or(&dtypes[position]).as_array().map_or(1, Vec::len);
        let list = || (0..count).map(scalar).collect::<Result<_, _>>().map(Arg::List);
        if ctype == CType::Scalar { scalar(0) } else { list() }.map(Some)
    }
}

/// A lone entry covers all.
fn shared(value: &Value, position: usize) -> &Value {
    match value.as_array().map(Vec::as_slice) {
        Some([only]) => only,
        Some(_) => &value[position],
        None => value,
    }
}

/// Tuples, lists, dictionaries and plain values are JSON in another spelling.
fn python_literal(text: &str) -> Option<Value> {
    let tokens = pattern!(
        r#"float\(['"]([-+]?\w+)['"]\)|'([^']*)'|"([^"]*)"|,?\s*([)\]}])|\(|-?[\w.]+(?:[-+]\d+)?"#
    );
    let json = tokens.replace_all(text, |found: &Captures<'_>| {
        let quoted = found.get(1).or(found.get(2)).or(found.get(3));
        match quoted.or(found.get(4)).unwrap_or(found.get_match()).as_str() {
            text if quoted.is_some() => Value::from(text).to_string(),
            "(" => "[".into(),
            ")" => "]".into(),
            "None" => "null".into(),
            word @ ("True" | "False") => word.to_lowercase(),
            word @ ("inf" | "-inf" | "nan") => format!("\"{word}\""),
            other => other.trim_end_matches('.').into(),
        }
    });
    if json.is_empty() { Some(Value::Null) } else { serde_json::from_str(&json).ok() }
}
