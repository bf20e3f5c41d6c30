//! The parts of the C++ and CANN libraries that examples build their arguments with.

use std::cell::RefCell;
use std::iter::repeat;
use std::rc::Rc;

use npufuzz_model::{Dtype, Format, Scalar, Tensor};

use super::value::{KEPT_ELEMENTS, Place, Value};

pub fn constant(name: &str) -> Option<Value> {
    Some(match name {
        "nullptr" | "NULL" => Value::Null,
        "true" => Value::Int(1),
        "false" | "ACL_SUCCESS" | "ACLNN_SUCCESS" | "HCCL_SUCCESS" => Value::Int(0),
        "INT_MAX" | "INT32_MAX" => Value::Int(i32::MAX.into()),
        "INT64_MAX" => Value::Int(i64::MAX),
        "INFINITY" => Value::Float(f64::INFINITY),
        "NAN" => Value::Float(f64::NAN),
        _ => Value::Int(match name.strip_prefix("ACL_FORMAT_") {
            Some(format) => format.parse::<Format>().ok()?.code().into(),
            None => name.strip_prefix("ACL_")?.parse::<Dtype>().ok()?.code().into(),
        }),
    })
}

pub fn function(name: &str, places: &[Place], values: &[Value]) -> Option<Value> {
    let real = |value: &Value| Some(value.number()?.as_f64());
    match (name, values) {
        ("aclCreateTensor", _) => return tensor(values),
        ("aclCreateScalar", [address, dtype]) => {
            let (value, dtype) = (address.elements().first()?.number()?, dtype.int()?);
            return Some(Value::Scalar(Scalar { dtype: Dtype::from_code(dtype)?, value }));
        }
        (_, [address, count]) if name.starts_with("aclCreate") => {
            return Some(Value::List(address.first(count)?.into()));
        }
        ("aclrtMalloc", [_, ..]) => {
            places[0].element(Some(0)).set(Value::Pointer(Place::default()))
        }
        ("aclrtMemcpy", [Value::Pointer(memory), _, source, ..]) => memory.set(source.clone()),
        ("strcpy" | "strncpy", [_, source, ..])
        | ("strcpy_s" | "strncpy_s", [_, _, source, ..])
        | ("memcpy", [_, source @ Value::Text(_), _])
        | ("memcpy_s", [_, _, source @ Value::Text(_), _]) => places[0].set(source.clone()),
        ("strlen", [text]) => return text.text()?.len().try_into().ok().map(Value::Int),
        // These two prepare a weight for a matrix product. Its shape stays the logical one.
        ("aclnnTransMatmulWeightGetWorkspaceSize", [Value::Tensor(weight, _), ..]) => {
            weight.borrow_mut().format = Format::FractalNz;
        }
        ("aclnnNpuFormatCastCalculateSizeAndFormat", [_, wanted, .., Value::Pointer(format)]) => {
            format.set(wanted.clone());
        }
        ("fill" | "iota", [Value::Vector(vector), _, start]) => {
            for (index, element) in (0..).zip(&vector.borrow().kept) {
                element.set(start.binary("+", &Value::Int(index * i64::from(name == "iota")))?);
            }
        }
        ("string" | "aclFloatToFloat16", [only]) => return Some(only.clone()),
        ("sqrt" | "sqrtf", [only]) => return Some(Value::Float(real(only)?.sqrt())),
        ("ceil", [only]) => return Some(Value::Float(real(only)?.ceil())),
        ("floor", [only]) => return Some(Value::Float(real(only)?.floor())),
        ("pow", [base, power]) => return Some(Value::Float(real(base)?.powf(real(power)?))),
        ("min" | "max", [left, right]) => {
            let left_wins = left.binary("<", right)?.truth()? == (name == "min");
            return Some(if left_wins { left } else { right }.clone());
        }
        ("aclDataTypeSize", _) => return Some(Value::Int(1)),
        _ if name.starts_with("aclrtGetSocName") => return None,
        _ if name.starts_with("acl") || name.starts_with("Hccl") => {}
        _ => return None,
    }
    Some(Value::Int(0))
}

fn tensor(values: &[Value]) -> Option<Value> {
    let [shape, rank, dtype, strides, offset, format, _, _, memory] = values else { return None };
    let mut tensor = Tensor::new(Dtype::from_code(dtype.int()?)?, shape.integers(rank)?);
    let format = format.int()?;
    tensor.format = *Format::ALL.iter().find(|known| i64::from(known.code()) == format)?;
    tensor.offset = offset.int()?;
    tensor.strides = strides.integers(rank);
    if tensor.is_contiguous() {
        tensor.strides = None;
    }
    let memory =
        if let Value::Pointer(memory) = memory { memory.clone() } else { Place::default() };
    Some(Value::Tensor(Rc::new(RefCell::new(tensor)), memory))
}

pub fn method(object: &Place, name: &str, arguments: &[Value]) -> Option<Value> {
    let length = |count: usize| count.try_into().ok().map(Value::Int);
    match (object.get(), name, arguments) {
        (value, "data" | "begin" | "c_str" | "get", []) => Some(value),
        (Value::Text(text), "size" | "length", []) => length(text.len()),
        (Value::Vector(vector), "size", []) => length(vector.borrow().length),
        (Value::Vector(vector), "empty", []) => {
            Some(Value::Int((vector.borrow().length == 0).into()))
        }
        (Value::Vector(vector), "back", []) => vector.borrow().kept.last().map(Place::get),
        (Value::Vector(_), "at", [index]) => Some(object.element(index.int()).get()),
        (Value::Vector(vector), "push_back" | "emplace_back", [value]) => {
            let mut vector = vector.borrow_mut();
            let element = Place::typed(vector.kind, value.clone());
            vector.length += 1;
            if vector.kept.len() < KEPT_ELEMENTS {
                vector.kept.push(element);
            }
            None
        }
        (Value::Vector(vector), "resize" | "assign", [count, fill @ ..]) => {
            let old = if name == "resize" { object.get().elements() } else { Vec::new() };
            let fill = repeat(fill.first().cloned().unwrap_or(Value::Int(0)));
            object.set(Value::vector(
                vector.borrow().kind,
                count.count()?,
                old.into_iter().chain(fill),
            ));
            None
        }
        (_, "reset", [value]) => {
            object.set(value.clone());
            None
        }
        _ => None,
    }
}
