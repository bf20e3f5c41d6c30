//! Contents with structure, at any size. `report/templates/repro_recipes.h` has the same
//! arithmetic in C++, and stored cases depend on it.

mod excerpt;
mod ids;
mod mask;
mod partition;
mod stored;

use serde::{Deserialize, Serialize};

use crate::tensor::is_default;
use crate::{Number, limits};
pub(crate) use excerpt::{Description, Only, length_of};
pub use excerpt::{Excerpt, Run, pick_runs};
use ids::Ids;
pub(crate) use mask::Mask;
use partition::Partition;
pub(crate) use stored::{Stored, real_part};

/// How to compute a tensor's elements from its shape and seed. A row is a run along the last axis.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Recipe {
    /// Over the last two axes, keeps `column <= row + shift`.
    Causal {
        #[serde(default, skip_serializing_if = "is_default")]
        shift: i64,
        #[serde(default, rename = "as")]
        style: MaskStyle,
    },
    /// Over the last two axes, keeps `row - before <= column <= row + after`.
    Band {
        before: i64,
        after: i64,
        #[serde(default, rename = "as")]
        style: MaskStyle,
    },
    /// Each row keeps a start of pseudo-random length, at least `least` or the whole row. About
    /// `empty` percent of the rows keep nothing.
    Ragged {
        #[serde(default, skip_serializing_if = "is_default")]
        least: u32,
        #[serde(default, skip_serializing_if = "is_default")]
        empty: u8,
        #[serde(default, rename = "as")]
        style: MaskStyle,
    },
    /// The positions of each row, or of the `whole` tensor, shuffled.
    Permutation {
        #[serde(default, skip_serializing_if = "is_default")]
        whole: bool,
    },
    /// Ids from `low` to `high` that differ within each row, or in the `whole` tensor, if there
    /// are enough. Both bounds occur where two ids must differ.
    Distinct {
        #[serde(default, skip_serializing_if = "is_default")]
        low: i64,
        high: i64,
        #[serde(default, skip_serializing_if = "is_default")]
        whole: bool,
    },
    /// `total` cut into parts of `least` to `most`, as far as it allows, over the whole tensor.
    /// About `empty` percent of the parts are as small as they may be.
    Partition {
        total: u64,
        #[serde(default, rename = "as")]
        form: PartitionForm,
        #[serde(default, skip_serializing_if = "is_default")]
        least: u32,
        #[serde(default, skip_serializing_if = "is_default")]
        most: Option<u32>,
        #[serde(default, skip_serializing_if = "is_default")]
        empty: u8,
        #[serde(default, skip_serializing_if = "is_default")]
        even: bool,
    },
    /// Real contents, or a part of them, in a [`crate::Blob`].
    Stored(Excerpt),
}

/// What a mask holds where it keeps a position, and where it hides one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MaskStyle {
    /// 0 and 1, as in CANN's attention.
    #[default]
    Hides,
    /// 1 and 0, as in PyTorch's.
    Keeps,
    /// 0 and -inf.
    Additive,
    /// Pseudo-random numbers within these bounds, and -inf.
    Data([f32; 2]),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PartitionForm {
    /// The size of each part.
    #[default]
    Counts,
    /// Where each part ends: the cumulative sums.
    Ends,
    /// A zero and then the ends, so there is one part fewer than elements.
    Offsets,
}

/// A recipe applied to a shape that is not empty.
pub(crate) enum Applied {
    Mask(Mask),
    Ids(Ids),
    Partition(Partition),
    Stored(Stored),
}

impl Recipe {
    /// How it spells a mask, if it is one.
    pub fn mask_style(self) -> Option<MaskStyle> {
        match self {
            Self::Causal { style, .. } | Self::Band { style, .. } | Self::Ragged { style, .. } => {
                Some(style)
            }
            _ => None,
        }
    }

    pub(crate) fn apply(self, shape: &[i64], seed: u64) -> Applied {
        let count = element_count(shape);
        let from_end = |back| shape.iter().rev().nth(back).map_or(1, |&length| length as u64);
        let (rows, columns) = (from_end(1), from_end(0));
        let mask = |kept, style| Applied::Mask(Mask { kept, style, count, rows, columns, seed });
        let group = |whole| if whole { count } else { columns };
        match self {
            Self::Causal { shift, style } => {
                mask(mask::Kept::Band { before: i64::MAX, after: shift }, style)
            }
            Self::Band { before, after, style } => mask(mask::Kept::Band { before, after }, style),
            Self::Ragged { least, empty, style } => {
                mask(mask::Kept::Ragged { least: least.into(), empty }, style)
            }
            Self::Permutation { whole } => {
                Applied::Ids(Ids { low: 0, span: group(whole), group: group(whole), count, seed })
            }
            Self::Distinct { low, high, whole } => {
                let span = high.saturating_sub(low).max(0) as u64 + 1;
                Applied::Ids(Ids { low, span, group: group(whole), count, seed })
            }
            Self::Partition { total, form, least, most, empty, even } => {
                let parts = count - u64::from(form == PartitionForm::Offsets);
                // The total comes first: bounds that cannot meet it give way.
                let least = u64::from(least).min(total / parts.max(1));
                let most = most.map_or(total, u64::from).max(total.div_ceil(parts.max(1)));
                Applied::Partition(Partition { total, form, parts, least, most, empty, even, seed })
            }
            Self::Stored(excerpt) => Applied::Stored(Stored::new(excerpt, shape, count)),
        }
    }

    pub(crate) fn check(self, shape: &[i64]) -> Result<(), String> {
        let problem = match (self, self.mask_style()) {
            (_, Some(MaskStyle::Data([low, high])))
                if !(low.is_finite() && high.is_finite() && low <= high) =>
            {
                "`data` must be two finite numbers, the lower first".to_owned()
            }
            (Self::Ragged { empty: 101.., .. } | Self::Partition { empty: 101.., .. }, _) => {
                "`empty` is a percentage, from 0 to 100".to_owned()
            }
            (Self::Distinct { low, high, .. }, _) if high < low => {
                "`high` must not be below `low`".to_owned()
            }
            (Self::Partition { total, .. }, _) if total > i64::MAX as u64 => {
                "`total` must be below 2^63".to_owned()
            }
            (Self::Partition { least, most: Some(most), .. }, _) if most < least => {
                "`most` must not be below `least`".to_owned()
            }
            (Self::Partition { .. }, _) if element_count(shape) > limits::MAX_PARTS => {
                format!("a partition has at most {} elements", limits::MAX_PARTS)
            }
            (Self::Stored(excerpt), _) if Stored::new(excerpt, shape, 0).bytes().is_none() => {
                "its `stored` contents are not at hand. They lie in the folder `contents` of a \
                 state, and `npufuzz draft` writes them out with the case"
                    .to_owned()
            }
            _ => return Ok(()),
        };
        Err(format!("`recipe`: {problem}"))
    }
}

impl Applied {
    /// The element at a row-major index, before rounding to a dtype.
    pub fn at(&self, index: u64) -> Number {
        match self {
            Self::Mask(mask) => mask.at(index),
            Self::Ids(ids) => ids.at(index).into(),
            Self::Partition(partition) => Number::Int(partition.at(index).into()),
            Self::Stored(stored) => stored.at(index),
        }
    }

    /// A few of the elements, with the least and the greatest among them.
    pub fn outline(&self) -> Vec<Number> {
        match self {
            Self::Mask(mask) => mask.members(),
            Self::Ids(ids) => ids.extremes().map(Number::from).to_vec(),
            Self::Partition(parts) => parts.extremes().map(|end| Number::Int(end.into())).to_vec(),
            Self::Stored(stored) => stored.outline(),
        }
    }
}

fn element_count(shape: &[i64]) -> u64 {
    shape.iter().fold(1, |count, &length| count.saturating_mul(length as u64))
}
