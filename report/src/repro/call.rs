//! One case as the body of a C++ function.

use std::fmt::Write;

use npufuzz_model::{Arg, CType, Case, Direction, Dtype, Number, Param, Signature, Tensor};

pub(super) fn body(signature: &Signature, case: &Case) -> String {
    let mut text = String::new();
    for (param, arg) in signature.params.iter().zip(case.args.values()) {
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
    let descriptor = format!(
        "call.Tensor(\"{name}\", {} /* {dtype} */, {} /* {format} */, {{{}, {{{shape}}}, {{{strides}}}, {offset}}}, {{{storage}}}",
        dtype.code(),
        format.code(),
        dtype.bits()
    );
    let pattern = tensor.pattern();
    if !is_filled || pattern.is_empty() {
        return descriptor + ")";
    }
    let period =
        Tensor { shape: vec![pattern.len() as i64], strides: None, offset: 0, ..tensor.clone() };
    let lines: Vec<_> =
        period.contents().chunks(56).map(|bytes| format!("\"{}\"", hex::encode(bytes))).collect();
    format!(
        "{descriptor},\n      /* {} */ {}, {})",
        preview(&pattern),
        lines.join("\n      "),
        pattern.len()
    )
}

fn preview(pattern: &[Number]) -> String {
    let shown = pattern.iter().take(4).map(|number| match number {
        Number::Float(value) => Number::Float((value * 1e4).round() / 1e4).to_string(),
        whole => whole.to_string(),
    });
    shown.chain((pattern.len() > 4).then(|| "...".to_owned())).collect::<Vec<_>>().join(", ")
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
