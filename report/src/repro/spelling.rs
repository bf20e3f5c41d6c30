//! Numbers, names and lists as C++ spells them.

use npufuzz_model::{Dtype, Format, Number};

const WIDTH: usize = 110;
/// Keywords, macros, and the lower-case names that a call's function uses itself.
const RESERVED: &str = "alarm alignas alignof and and_eq asm atoi auto bitand bitor bool break case \
    catch char class compl const const_cast constexpr continue control decltype default delete do \
    double dynamic_cast else enum errno executor explicit export extern false float for friend \
    getenv goto i if inline int linux long mutable namespace new noexcept not not_eq nullptr \
    operator or or_eq private protected public register reinterpret_cast return shapes short signed \
    sizeof static static_assert static_cast status std stderr stdin stdout struct switch template \
    this thread_local throw true try typedef typeid typename union unix unsigned using values \
    virtual void volatile while workspaceSize xor xor_eq";

/// A parameter's name, with a suffix if it could mean something else in the program.
pub(super) fn variable(name: &str) -> String {
    let is_free = name.starts_with(|first: char| first.is_ascii_lowercase())
        && !name.starts_with("acl")
        && !name.ends_with("_t")
        && !RESERVED.split(' ').any(|word| word == name);
    if is_free { name.to_owned() } else { format!("{name}_") }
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

pub(super) fn integer(value: i128) -> String {
    match value {
        _ if value == i64::MIN.into() => "INT64_MIN".to_owned(),
        _ if value > i64::MAX.into() => format!("{value}u"),
        _ => value.to_string(),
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

pub(super) fn float(value: f32) -> String {
    if value.is_finite() { format!("{value:?}f") } else { double(value.into()) }
}

pub(super) fn dtype(dtype: Dtype) -> String {
    match dtype {
        Dtype::Float32 => "ACL_FLOAT".to_owned(),
        Dtype::Float64 => "ACL_DOUBLE".to_owned(),
        Dtype::Bfloat16 => "ACL_BF16".to_owned(),
        Dtype::Undefined => "ACL_DT_UNDEFINED".to_owned(),
        // The headers of older releases lack the newer names.
        _ if dtype.code() > Dtype::Complex32.code() => {
            format!("aclDataType({} /* {dtype} */)", dtype.code())
        }
        _ => format!("ACL_{}", dtype.name().to_uppercase()),
    }
}

pub(super) fn format(format: Format) -> String {
    match format {
        Format::FractalZ3d => "ACL_FRACTAL_Z_3D".to_owned(),
        _ if format.code() > Format::Ncl.code() => {
            format!("aclFormat({} /* {format} */)", format.code())
        }
        _ => format!("ACL_FORMAT_{format}"),
    }
}

/// The type that holds an element: its bits where C++ has no such number, or a byte of several.
pub(super) fn element_type(dtype: Dtype) -> String {
    match dtype {
        Dtype::Float32 => "float".to_owned(),
        Dtype::Float64 => "double".to_owned(),
        Dtype::Complex64 => "std::complex<float>".to_owned(),
        Dtype::Complex128 => "std::complex<double>".to_owned(),
        _ if dtype.is_integer() && dtype.bits() >= 8 => format!("{dtype}_t"),
        _ => format!("uint{}_t", dtype.bits().max(8)),
    }
}

/// The element with these bytes, as a value of [`element_type`].
pub(super) fn element(dtype: Dtype, bytes: &[u8]) -> String {
    let number = || dtype.decode(dtype.read(bytes, 0));
    match dtype {
        Dtype::Float32 => float(number().as_f64() as f32),
        Dtype::Float64 => double(number().as_f64()),
        Dtype::Complex64 | Dtype::Complex128 => {
            let parts = bytes.chunks(bytes.len() / 2).map(|part| element(dtype.component(), part));
            format!("{{{}}}", Vec::from_iter(parts).join(", "))
        }
        _ if dtype.integer_range().is_some() => integer(number().as_i128()),
        _ => format!("0x{}", hex::encode(Vec::from_iter(bytes.iter().rev().copied()))),
    }
}

/// Such as ` /* 1.0 */`, for an element that [`element`] gives as bits.
pub(super) fn meaning(dtype: Dtype, bytes: &[u8]) -> String {
    if !dtype.is_float() || dtype.bits() >= 32 {
        return String::new();
    }
    let value = dtype.decode(dtype.read(bytes, 0)).as_f64();
    format!(
        " /* {} */",
        if value.is_nan() {
            Number::Float(value).to_string()
        } else {
            format!("{:?}", value as f32)
        }
    )
}

pub(super) fn lengths(lengths: &[i64]) -> String {
    format!("{{{}}}", Vec::from_iter(lengths.iter().map(i64::to_string)).join(", "))
}

/// Items with commas between them, which start at column `start` and go on at `indent`.
pub(super) fn wrapped(
    items: impl IntoIterator<Item = String>,
    start: usize,
    indent: usize,
) -> String {
    let (mut text, mut column) = (String::new(), start);
    for (position, item) in items.into_iter().enumerate() {
        if position > 0 {
            let fits = column + item.lines().next().map_or(0, str::len) + 3 <= WIDTH;
            text += &if fits { ", ".to_owned() } else { format!(",\n{:indent$}", "") };
            column = if fits { column + 2 } else { indent };
        }
        column = item.rsplit_once('\n').map_or(column + item.len(), |(_, last)| last.len());
        text += &item;
    }
    text
}

/// A braced list, on lines of its own if it is long.
pub(super) fn braced(items: Vec<String>) -> String {
    let short = items.join(", ");
    if short.len() <= WIDTH / 2 && !short.contains('\n') {
        return format!("{{{short}}}");
    }
    format!("{{\n      {}}}", wrapped(items, 6, 6))
}

pub(super) fn fits_a_line(text: &str) -> bool {
    text.len() <= WIDTH
}
