//! One row of a TTK file as a case.

use csv::StringRecord;
use npufuzz_contract::Contract;
use npufuzz_model::{Arg, CType, Case, Direction, Number, Param, Scalar, Tensor};
use serde::Deserialize;
use serde_json::Value;

use super::literal;
use crate::seeds::contents::{fill_between, keep_usual, number};
use crate::seeds::{Contracts, Notes, complete, dtype_named, names_of, plain_arg};

pub(super) struct Row<'a> {
    pub titles: &'a [String],
    pub cells: StringRecord,
}

/// A tensor or scalar parameter, and its position among its kind.
#[derive(Clone, Copy)]
struct Operand<'a> {
    param: &'a Param,
    position: usize,
    /// What `attributes` gives for it.
    fixed: Option<&'a Value>,
}

impl Row<'_> {
    pub fn text(&self, name: &str) -> &str {
        let at = self.titles.iter().position(|title| title == name);
        at.and_then(|at| self.cells.get(at)).unwrap_or_default()
    }

    fn literal(&self, name: &str) -> Result<Value, String> {
        literal::parse(self.text(name))
            .ok_or_else(|| format!("`{name}` is not a Python literal of plain values"))
    }

    pub fn case(&self, contracts: Contracts<'_>, notes: &mut Notes) -> Result<Case, String> {
        let contract = contracts(self.text("api_name"))?;
        let (attributes, shapes) =
            (self.attributes(&contract, notes)?, self.literal("tensor_view_shapes")?);
        let (mut tensors, mut scalars, mut given) = (0, 0, Vec::new());
        for (param, fixed) in contract.signature.params.iter().zip(&attributes) {
            let operand = |position| Operand { param, position, fixed: fixed.as_ref() };
            given.push(match param.ctype.member().unwrap_or(param.ctype) {
                CType::Tensor => {
                    tensors += 1;
                    Some(self.tensors(operand(tensors - 1), &shapes, notes)?)
                }
                CType::Scalar => {
                    scalars += 1;
                    self.scalars(operand(scalars - 1), notes)?
                }
                _ => fixed.as_ref().map(plain_arg).transpose()?,
            });
        }
        if shapes.get(tensors).is_some() {
            let operator = contract.operator();
            return Err(format!(
                "`tensor_view_shapes` has more than the {tensors} tensors of {operator}"
            ));
        }
        complete(&contract, given, notes)
    }

    /// By the position of their parameters.
    fn attributes(
        &self,
        contract: &Contract,
        notes: &mut Notes,
    ) -> Result<Vec<Option<Value>>, String> {
        let (names, mut given) = (names_of(contract), vec![None; contract.signature.params.len()]);
        let attributes = match self.literal("attributes")? {
            Value::Object(attributes) => attributes,
            empty if is_empty(&empty) => return Ok(given),
            _ => return Err("`attributes` is not a dictionary".into()),
        };
        for (name, value) in attributes {
            let Some(at) = contract.signature.position(&name).or(names.position(&name)) else {
                let operator = contract.operator();
                notes.insert(format!(
                    "the attribute `{name}` is no parameter of {operator}, and is left out"
                ));
                continue;
            };
            if given[at].replace(value).is_some() {
                return Err(format!(
                    "`attributes` gives `{}` twice",
                    contract.signature.params[at].name
                ));
            }
        }
        Ok(given)
    }

    fn tensors(
        &self,
        operand: Operand<'_>,
        shapes: &Value,
        notes: &mut Notes,
    ) -> Result<Arg, String> {
        let (Operand { param, position, .. }, name) = (operand, &operand.param.name);
        let shape =
            shapes.get(position).ok_or_else(|| format!("`tensor_view_shapes` lacks `{name}`"))?;
        let in_place = self.literal("output_inplace_indexes")?;
        let is_in_place =
            in_place.as_array().is_some_and(|listed| listed.contains(&position.into()));
        if is_in_place && param.direction != Direction::InOut {
            notes.insert(format!(
                "`{name}` is not updated in place, whatever `output_inplace_indexes` says"
            ));
        }
        let mut tensor = |member| self.tensor(operand, member, notes);
        match shape.as_array().filter(|_| param.ctype == CType::TensorList) {
            Some(members) => {
                (0..members.len()).map(Some).map(tensor).collect::<Result<_, _>>().map(Arg::List)
            }
            None => tensor(None),
        }
    }

    fn tensor(
        &self,
        operand: Operand<'_>,
        member: Option<usize>,
        notes: &mut Notes,
    ) -> Result<Arg, String> {
        let (Operand { param, position, fixed }, name) = (operand, &operand.param.name);
        let entry = |column: &str| {
            let of_param = self.literal(column)?.get(position).cloned().unwrap_or_default();
            let member = member.filter(|_| of_param.is_array());
            Ok::<_, String>(member.map_or(&of_param, |member| &of_param[member]).clone())
        };
        let integers = |column: &str| {
            Option::<Vec<i64>>::deserialize(entry(column)?)
                .map_err(|error| format!("`{column}`: {error}"))
        };
        let word = |column: &str| {
            let words = self.literal(column)?;
            Option::<String>::deserialize(shared(shared(&words, position), member.unwrap_or(0)))
                .map_err(|error| format!("`{column}`: {error}"))
        };
        let Some(shape) = integers("tensor_view_shapes")? else { return Ok(Arg::Null) };
        let dtype = word("tensor_dtypes")?.ok_or("`tensor_dtypes` has too few entries")?;
        let mut tensor = Tensor::new(dtype_named(&dtype)?, shape);
        if let Some(format) = word("tensor_formats")? {
            tensor.format = format.parse().map_err(|error| format!("`tensor_formats`: {error}"))?;
        }
        tensor.strides = integers("tensor_view_strides")?.filter(|it| !it.is_empty());
        tensor.offset = Option::<i64>::deserialize(entry("tensor_view_offsets")?)
            .map_err(|error| format!("`tensor_view_offsets`: {error}"))?
            .unwrap_or(0);
        let storage = integers("tensor_storage_shapes")?.filter(|it| !it.is_empty());
        if storage.is_some_and(|storage| storage != tensor.storage_shape()) {
            notes.insert(format!(
                "the storage of `{name}` follows from its view, not from `tensor_storage_shapes`"
            ));
        }
        if let Some(fixed) = fixed.filter(|fixed| !fixed.is_null()) {
            tensor.values = flattened(fixed)
                .ok_or_else(|| format!("`attributes`: `{name}` is not made of numbers"))?;
        } else if param.direction != Direction::Out {
            let ranges = self.literal("input_data_ranges")?;
            // A flat pair is one range for all.
            let own = if is_flat(&ranges) { &ranges } else { shared(&ranges, position) };
            fill(
                &mut tensor,
                if is_flat(own) { own } else { shared(own, member.unwrap_or(0)) },
                name,
                notes,
            );
        }
        Ok(Arg::Tensor(tensor))
    }

    fn scalars(&self, operand: Operand<'_>, notes: &mut Notes) -> Result<Option<Arg>, String> {
        let (Operand { param, position, fixed }, name) = (operand, &operand.param.name);
        let (dtypes, ranges) =
            (self.literal("scalar_dtypes")?, self.literal("scalar_data_ranges")?);
        let dtypes = if dtypes.is_string() { &dtypes } else { &dtypes[position] };
        match fixed {
            Some(Value::Null) => return Ok(Some(Arg::Null)),
            Some(_) if dtypes.is_null() => return Err(format!("`scalar_dtypes` lacks `{name}`")),
            None if dtypes.is_null() => return Ok(None),
            _ => {}
        }
        let mut scalar = |member: usize| {
            let dtype =
                shared(dtypes, member).as_str().ok_or("`scalar_dtypes` has too few entries")?;
            let value = match fixed.map(|fixed| shared(fixed, member)) {
                Some(value) => {
                    number(value).ok_or_else(|| format!("`attributes`: `{name}` is no number"))?
                }
                None => {
                    let own = shared(&ranges, position);
                    let range = if is_flat(own) { own } else { shared(own, member) };
                    let low = number(range.get(0).unwrap_or(range));
                    if low.is_none() || range.get(1).is_some_and(|high| number(high) != low) {
                        notes.insert(format!(
                            "`{name}` is given one of the values that it may have"
                        ));
                    }
                    low.unwrap_or(Number::Int(1))
                }
            };
            Ok::<_, String>(Arg::Scalar(Scalar { dtype: dtype_named(dtype)?, value }))
        };
        if param.ctype == CType::Scalar {
            return scalar(0).map(Some);
        }
        let count = fixed.unwrap_or(dtypes).as_array().map_or(1, Vec::len);
        (0..count).map(scalar).collect::<Result<_, _>>().map(Arg::List).map(Some)
    }
}

/// From one number, or from `(low, high, extra...)`.
fn fill(tensor: &mut Tensor, range: &Value, name: &str, notes: &mut Notes) {
    let listed = range.as_array().map_or(std::slice::from_ref(range), Vec::as_slice);
    if listed.iter().all(Value::is_null) {
        return;
    }
    match listed.iter().map(number).collect::<Option<Vec<_>>>().as_deref() {
        Some(&[only]) => tensor.values = vec![only],
        Some(&[low, high, ref extras @ ..]) => {
            if !extras.is_empty() {
                notes.insert(format!("the values after the range of `{name}` are left out"));
            }
            fill_between(tensor, [low, high], name, notes);
        }
        _ => keep_usual(range, name, notes),
    }
}

fn flattened(value: &Value) -> Option<Vec<Number>> {
    match value.as_array() {
        Some(members) => Some(members.iter().map(flattened).collect::<Option<Vec<_>>>()?.concat()),
        None => Some(vec![number(value)?]),
    }
}

fn is_empty(value: &Value) -> bool {
    value.is_null() || value.as_array().is_some_and(Vec::is_empty)
}

fn is_flat(value: &Value) -> bool {
    value.as_array().is_none_or(|members| !members.iter().any(Value::is_array))
}

/// A lone entry covers all.
fn shared(value: &Value, position: usize) -> &Value {
    match value.as_array().map(Vec::as_slice) {
        Some([only]) => only,
        Some(_) => &value[position],
        None => value,
    }
}
