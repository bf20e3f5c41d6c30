//! An input's contents as C++: the bytes that repeat, or the recipe that computes them.

use npufuzz_model::{Dtype, MaskStyle, Number, PATTERN_LENGTH, PartitionForm, Recipe, Tensor};

/// The contents and how many elements they have; `None` for an empty tensor.
pub(super) fn arguments(tensor: &Tensor) -> Option<String> {
    let tensor = distinct(tensor);
    let count = Some(tensor.pattern_length()).filter(|&count| count > 0)?;
    let comment = match tensor.recipe() {
        Some(recipe) => serde_json::to_string(&recipe).ok()?,
        None => preview(&tensor.pattern()),
    };
    let contents = computed(&tensor).map_or_else(|| spelt(&tensor), |(_, code)| code);
    Some(format!("/* {comment} */ {contents}, {count}"))
}

/// The part of `repro_recipes.h` that the tensor needs.
pub(super) fn helper(tensor: &Tensor) -> Option<&'static str> {
    computed(&distinct(tensor)).map(|(helper, _)| helper)
}

/// The elements that are filled, as a contiguous tensor: an expanded axis has one.
fn distinct(tensor: &Tensor) -> Tensor {
    let axes = tensor.shape.iter().zip(tensor.effective_strides());
    let shape = axes.map(|(&length, stride)| if stride == 0 { length.min(1) } else { length });
    Tensor { shape: shape.collect(), strides: None, offset: 0, ..tensor.clone() }
}

fn spelt(tensor: &Tensor) -> String {
    let mut period = tensor.clone();
    if tensor.recipe().is_none() {
        period.shape = vec![tensor.pattern_length() as i64];
    }
    let lines: Vec<_> =
        period.contents().chunks(56).map(|bytes| format!("\"{}\"", hex::encode(bytes))).collect();
    lines.join("\n      ")
}

/// `None` where spelling the elements out is as short, or C++ has no type for them.
fn computed(tensor: &Tensor) -> Option<(&'static str, String)> {
    let count = tensor.pattern_length() as u64;
    let recipe = tensor.recipe().filter(|_| count > PATTERN_LENGTH as u64)?;
    let from_end = |back| tensor.shape.iter().rev().nth(back).map_or(1, |&length| length as u64);
    let (rows, columns, seed) = (from_end(1), from_end(0), format!("{}u", tensor.seed));
    let group = |whole| if whole { count } else { columns };
    let band = |before: i64, after: i64| {
        // Nothing lies further from the diagonal.
        let reach = rows.max(columns) as i64;
        let [before, after] = [before, after].map(|width| width.clamp(-reach, reach));
        ("band", format!("Band({rows}, {before}, {after})"))
    };
    let ids = |low: i64, span: u64, whole| {
        let low = if low == i64::MIN { "INT64_MIN".to_owned() } else { low.to_string() };
        ("ids", format!("Ids({low}, {span}u, {}, {seed})", group(whole)))
    };
    let (helper, code) = match recipe {
        Recipe::Causal { shift, .. } => band(i64::MAX, shift),
        Recipe::Band { before, after, .. } => band(before, after),
        Recipe::Ragged { least, empty, .. } => {
            ("ragged", format!("Ragged({}, {columns}, {empty}, {seed})", columns.min(least.into())))
        }
        Recipe::Permutation { whole } => ids(0, group(whole), whole),
        Recipe::Distinct { low, high, whole } => {
            ids(low, high.saturating_sub(low) as u64 + 1, whole)
        }
        Recipe::Partition { total, form, least, most, empty, even } => {
            let parts = count - u64::from(form == PartitionForm::Offsets);
            let least = u64::from(least).min(total / parts);
            let most = most.map_or(total, u64::from).max(total.div_ceil(parts));
            let sizes = format!("{total}, {parts}, {least}, {most}");
            ("partition", format!("Partition(k{form:?}, {sizes}, {empty}, {even}, {seed})"))
        }
        _ => return None,
    };
    let code = match recipe.mask_style() {
        Some(style) => {
            let (bits, palette) = (tensor.dtype.bits(), palette(tensor, style));
            format!("Mask({bits}, {count}, {columns}, {code}, {palette})")
        }
        None => format!("Numbers<{}>({count}, {code})", c_type(tensor)?),
    };
    Some((helper, code))
}

/// What is hidden, what is kept and the period of that, read off masks that hide all and nothing.
fn palette(tensor: &Tensor, style: MaskStyle) -> String {
    let period = if matches!(style, MaskStyle::Data(_)) { PATTERN_LENGTH as i64 } else { 1 };
    let row = |length, shift| {
        let mut row = Tensor { seed: tensor.seed, ..Tensor::new(tensor.dtype, vec![length]) };
        row.set_recipe(Recipe::Causal { shift, style });
        spelt(&row)
    };
    format!("{}, {}, {period}", row(1, -1), row(period, period))
}

/// One in which a cast gives the same bits as the dtype's rounding.
fn c_type(tensor: &Tensor) -> Option<String> {
    let exact = Tensor { dtype: Dtype::Int64, ..tensor.clone() }.extremes()?;
    let fits = exact.iter().all(|&end| tensor.dtype.round(end).as_i128() == end.as_i128());
    match tensor.dtype {
        Dtype::Float32 if fits => Some("float".to_owned()),
        Dtype::Float64 => Some("double".to_owned()),
        dtype => (fits && dtype.is_integer() && dtype.bits() >= 8).then(|| format!("{dtype}_t")),
    }
}

fn preview(pattern: &[Number]) -> String {
    let shown = pattern.iter().take(4).map(|number| match number {
        Number::Float(value) => Number::Float((value * 1e4).round() / 1e4).to_string(),
        whole => whole.to_string(),
    });
    shown.chain((pattern.len() > 4).then(|| "...".to_owned())).collect::<Vec<_>>().join(", ")
}
