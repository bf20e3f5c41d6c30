//! The recipes that C++ computes in a few lines, with the parts of `repro_recipes.h`.

use npufuzz_model::{Dtype, MaskStyle, PATTERN_LENGTH, PartitionForm, Recipe, Tensor};

use super::contents::Fill;
use super::{Program, spelling};

impl Program<'_> {
    /// For a contiguous tensor. `None` where C++ has no type for its elements.
    pub(super) fn computed(&mut self, tensor: &Tensor) -> Option<Fill> {
        let (count, recipe) = (tensor.numel()?, tensor.recipe()?);
        let from_end =
            |back| tensor.shape.iter().rev().nth(back).map_or(1, |&length| length as u64);
        let (rows, columns, seed) =
            (from_end(1), from_end(0), spelling::integer(tensor.seed.into()));
        let group = |whole| if whole { count } else { columns };
        let band = |before: i64, after: i64| {
            // Nothing lies further from the diagonal.
            let reach = rows.max(columns) as i64;
            let [before, after] = [before, after].map(|width| width.clamp(-reach, reach));
            ("band", format!("Band({rows}, {before}, {after})"))
        };
        let ids = |low: i64, span: u64, whole| {
            let [low, span] = [low.into(), span.into()].map(spelling::integer);
            ("ids", format!("Ids({low}, {span}, {}, {seed})", group(whole)))
        };
        let (helper, code) = match recipe {
            Recipe::Causal { shift, .. } => band(i64::MAX, shift),
            Recipe::Band { before, after, .. } => band(before, after),
            Recipe::Ragged { least, empty, .. } => {
                let least = columns.min(least.into());
                ("ragged", format!("Ragged({least}, {columns}, {empty}, {seed})"))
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
        let element_type = spelling::element_type(tensor.dtype);
        let code = match recipe.mask_style() {
            Some(style) => {
                let palette = self.palette(tensor, style);
                format!("Mask<{element_type}>({count}, {columns}, {code}, {palette})")
            }
            None if is_exact_as_a_cast(tensor) => {
                self.needs.insert("generate");
                format!("Generate<{element_type}>({count}, {code})")
            }
            None => return None,
        };
        self.needs.insert(helper);
        Some(Fill::Code(code))
    }

    /// What is hidden and what is kept, read off masks that hide all and nothing.
    fn palette(&mut self, tensor: &Tensor, style: MaskStyle) -> String {
        let row = |length, shift| {
            let mut row = Tensor { seed: tensor.seed, ..Tensor::new(tensor.dtype, vec![length]) };
            row.set_recipe(Recipe::Causal { shift, style });
            row.contents()
        };
        let (period, bounds) = match style {
            MaskStyle::Data(bounds) => (PATTERN_LENGTH as i64, Some(bounds.map(f64::from))),
            _ => (1, None),
        };
        let kept = row(period, period);
        let drawn = bounds.and_then(|it| self.drawn(tensor.dtype, tensor.seed, it, &kept));
        let kept = drawn.unwrap_or_else(|| self.of_bytes(tensor.dtype, &kept)).code(None);
        format!("{}, {kept}", spelling::element(tensor.dtype, &row(1, -1)))
    }
}

/// Whether a cast of each whole number gives the same bits as the dtype's rounding.
fn is_exact_as_a_cast(tensor: &Tensor) -> bool {
    let dtype = tensor.dtype;
    let exact = Tensor { dtype: Dtype::Int64, ..tensor.clone() }.extremes();
    let fits =
        exact.is_some_and(|it| it.iter().all(|&end| dtype.round(end).as_i128() == end.as_i128()));
    dtype == Dtype::Float64 || fits && (dtype == Dtype::Float32 || dtype.is_integer())
}
