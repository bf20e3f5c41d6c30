//! The numbers that an entry gives for the contents of a tensor.

use npufuzz_model::{Number, Tensor};
use serde::Deserialize;
use serde_json::Value;

use super::Notes;

/// Also one that is spelt as a string, such as `"1e-6"` or `"true"`.
pub(super) fn number(value: &Value) -> Option<Number> {
    let Some(text) = value.as_str() else { return Number::deserialize(value).ok() };
    match text.trim().to_ascii_lowercase().as_str() {
        "true" => Some(Number::Int(1)),
        "false" => Some(Number::Int(0)),
        text => text.parse().map(Number::Int).or(text.parse().map(Number::Float)).ok(),
    }
}

/// Contents between two bounds, both included.
pub(super) fn fill_between(
    tensor: &mut Tensor,
    bounds: [Number; 2],
    name: &str,
    notes: &mut Notes,
) {
    let [low, high] = bounds.map(Number::as_f64);
    if low == high || low.is_nan() || high.is_nan() {
        tensor.values = bounds.into();
        return;
    }
    let bounds = if low < high { bounds } else { [bounds[1], bounds[0]] };
    if let Some((least, greatest)) = tensor.dtype.integer_range() {
        let held = bounds.map(|bound| Number::Int(bound.as_i128().clamp(least, greatest)));
        if held.map(Number::as_f64) != bounds.map(Number::as_f64) {
            notes.insert(format!("the range of `{name}` is cut to what its dtype holds"));
        }
        tensor.range = Some(held);
    } else if (high - low).is_finite() {
        tensor.range = Some(bounds);
    } else {
        notes
            .insert(format!("the range of `{name}` has no finite width, so it holds its two ends"));
        tensor.values = bounds.into();
    }
}

/// For contents that are given in a way that is not understood.
pub(super) fn keep_usual(given: &Value, name: &str, notes: &mut Notes) {
    notes.insert(format!("`{given}` is not understood, so `{name}` has the usual contents"));
}
