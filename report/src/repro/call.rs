//! One case as the body of a C++ function.

use std::fmt::Write;

use npufuzz_model::{Arg, CType, Case, Direction, Dtype, Param, Signature, Tensor};

use super::contents;

pub(super) fn body(signature: &Signature, case: &Case) -> String {
    let mut text = String::new();
    let mut case = case.clone();
    reserve_shared(&mut case, &mut text);
    let mut args: Vec<_> = signature.params.iter().zip(case.args.values()).collect();
    // What shares memory comes after its input.
    args.sort_by_key(|(_, arg)| {
        arg.members().iter().filter_map(Arg::as_tensor).any(|tensor| tensor.shares().is_some())
    });
    for (param, arg) in args {
        let value = expression(param, param.ctype, &param.name, arg);
        // The suffix keeps a parameter named like a keyword or a part of the harness harmless.
        let _ = writeln!(text, "  {} {}_ = {value};", declared(param.ctype), param.name);
    }
    let names: Vec<_> = signature.params.iter().map(|param| format!("{}_", param.name)).collect();
    let (operator, names) = (&signature.operator, names.join(", "));
    text + &format!(
        "  call.Finish({operator}GetWorkspaceSize({names}, &call.workspaceSize, &call.executor), {operator});\n"
    )
}

/// Makes room in an input for a larger output, and spells the input's name as its buffer has it.
fn reserve_shared(case: &mut Case, text: &mut String) {
    let pairs = case.tensors().filter_map(|(slot, _)| Some((slot, case.shared_input(slot)?)));
    for (output, input) in pairs.collect::<Vec<_>>() {
        let [needed, own] = [output, input].map(|slot| case.tensor(slot)?.allocated_bytes());
        let name = case.slot_name(input);
        if let Some(bytes) = needed.filter(|_| needed > own) {
            let _ = writeln!(text, "  call.Reserve({}, {bytes});", string(&name));
        }
        case.tensor_mut(output).into_iter().for_each(|tensor| tensor.set_shares(Some(&name)));
    }
}

pub(super) fn declared(ctype: CType) -> &'static str {
    if ctype == CType::Text { "const char*" } else { ctype.name() }
}

fn expression(param: &Param, ctype: CType, name: &str, arg: &Arg) -> String {
    match arg {
        Arg::Null => "nullptr".to_owned(),
        Arg::Bool(value) => value.to_string(),
        Arg::Int(value) if *value == i64::MIN.into() => "INT64_MIN".to_owned(),
        Arg::Int(value) if *value > i64::MAX.into() => format!("{value}u"),
        Arg::Int(value) => value.to_string(),
        Arg::Float(value) if ctype == CType::Float => format!("float({})", double(*value)),
        Arg::Float(value) => double(*value),
        Arg::Text(name) if ctype == CType::DataType => {
            let dtype = name.parse().unwrap_or(Dtype::Undefined);
            format!("aclDataType({}) /* {dtype} */", dtype.code())
        }
        Arg::Text(text) => string(text),
        Arg::Scalar(scalar) => {
            let held =
                Tensor { values: vec![scalar.value], ..Tensor::new(scalar.dtype, Vec::new()) };
            let (bytes, dtype) = (hex::encode(held.contents()), scalar.dtype);
            format!(
                "aclCreateScalar(FromHex(\"{bytes}\").data(), aclDataType({})) /* {dtype} {} */",
                dtype.code(),
                scalar.value
            )
        }
        Arg::Tensor(described) => tensor(name, described, param.direction != Direction::Out),
        Arg::List(members) => list(param, name, members),
    }
}

fn list(param: &Param, name: &str, members: &[Arg]) -> String {
    let member_type = param.ctype.member().unwrap_or(param.ctype);
    let member = |(at, member)| expression(param, member_type, &format!("{name}[{at}]"), member);
    let separator = if member_type.is_pointer() { ",\n      " } else { ", " };
    let values = members.iter().enumerate().map(member).collect::<Vec<_>>().join(separator);
    let (kind, count) =
        (param.ctype.name().trim_start_matches("acl").trim_end_matches('*'), members.len());
    format!(
        "[&] {{ {member_type} members[{}] = {{{values}}}; return aclCreate{kind}(members, {count}); }}()",
        count.max(1)
    )
}

fn tensor(name: &str, tensor: &Tensor, is_filled: bool) -> String {
    let Tensor { dtype, format, offset, .. } = tensor;
    let [shape, strides, storage] =
        [&tensor.shape, &tensor.effective_strides(), &tensor.storage_shape()]
            .map(|lengths| lengths.iter().map(i64::to_string).collect::<Vec<_>>().join(", "));
    let tiles = match tensor.tile_width().filter(|_| tensor.is_tiled()) {
        Some(width) => format!(", {width}, {}", tensor.is_transposed_matrix()),
        None => String::new(),
    };
    let descriptor = format!(
        "call.Tensor(\"{name}\", {} /* {dtype} */, {} /* {format} */, {{{}, {{{shape}}}, {{{strides}}}, {offset}{tiles}}}, {{{storage}}}",
        dtype.code(),
        format.code(),
        dtype.bits()
    );
    match (tensor.shares(), is_filled.then(|| contents::arguments(tensor)).flatten()) {
        (Some(input), _) => format!("{descriptor}, \"\", 0, /* shares */ {})", string(&input)),
        (None, Some(contents)) => format!("{descriptor},\n      {contents})"),
        (None, None) => descriptor + ")",
    }
}

pub(super) fn double(value: f64) -> String {
    match value {
        f64::INFINITY => "INFINITY".to_owned(),
        f64::NEG_INFINITY => "-INFINITY".to_owned(),
        _ if value.is_nan() => "NAN".to_owned(),
        _ => format!("{value:?}"),
    }
}

/// Octal escapes have a fixed length, so that no later character can extend one.
pub(super) fn string(text: &str) -> String {
    let escaped = text.bytes().map(|byte| match byte {
        _ if byte.is_ascii_alphanumeric() || b" _-.[]".contains(&byte) => {
            char::from(byte).to_string()
        }
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
