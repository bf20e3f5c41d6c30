//! The ways in which a tensor's elements lie in its storage.

use npufuzz_model::{Tensor, named_enum};

use crate::dice::Dice;

named_enum! {
    pub enum Layout as "layout" {
        Contiguous = "contiguous",
        Offset = "offset",
        Strided = "strided",
        Transposed = "transposed",
        Expanded = "expanded",
    }
}

impl Layout {
    pub fn of(tensor: &Tensor) -> Self {
        if tensor.is_contiguous() {
            return if tensor.offset == 0 { Self::Contiguous } else { Self::Offset };
        }
        let axes = tensor.shape.iter().zip(tensor.strides.iter().flatten());
        let strides = axes.filter(|axis| *axis.0 > 1).map(|axis| axis.1);
        if tensor.overlaps_itself() {
            Self::Expanded
        } else if strides.is_sorted_by(|outer, inner| outer >= inner) {
            Self::Strided
        } else {
            Self::Transposed
        }
    }

    /// Leaves the tensor contiguous, and gives `None`, if it has too few elements for the layout.
    pub(crate) fn apply(self, tensor: &mut Tensor, dice: &mut Dice) -> Option<()> {
        (tensor.strides, tensor.offset) = (None, 0);
        // Frameworks make no views of blocked storage or of elements that share a byte.
        if self != Self::Contiguous && (tensor.dtype.bits() < 8 || tensor.format.is_blocked()) {
            return None;
        }
        let long: Vec<_> = (0..tensor.rank()).rev().filter(|&at| tensor.shape[at] > 1).collect();
        let mut storage = tensor.shape.clone();
        tensor.strides = match self {
            Self::Contiguous | Self::Offset => None,
            _ if tensor.is_empty() => return None,
            Self::Strided => {
                let at = dice.below(long.len());
                let axis = *long.get(at)?;
                // A slice of the outermost axis would still be contiguous.
                let is_slice = at + 1 < long.len() && dice.chance(0.5);
                let (step, gap) = if is_slice { (1, dice.between(1, 9)) } else { (2, 0) };
                storage[axis] = storage[axis].saturating_mul(step).saturating_add(gap);
                let mut strides = Tensor::contiguous_strides(&storage);
                strides[axis] = strides[axis].saturating_mul(step);
                Some(strides)
            }
            Self::Transposed => {
                let at = dice.below(long.len().saturating_sub(1));
                let (inner, outer) = (*long.get(at)?, *dice.pick(&long[at + 1..])?);
                storage.swap(inner, outer);
                let mut strides = Tensor::contiguous_strides(&storage);
                strides.swap(inner, outer);
                Some(strides)
            }
            Self::Expanded => {
                let axis = *dice.pick(&long)?;
                storage[axis] = 1;
                let mut strides = Tensor::contiguous_strides(&storage);
                strides[axis] = 0;
                Some(strides)
            }
        };
        if self == Self::Offset || self != Self::Contiguous && dice.chance(0.25) {
            tensor.offset = dice.one_of([1, 3, 8, 17, 64]);
        }
        Some(())
    }
}

/// Lays a tensor out as frameworks pass a transposed weight: its last two axes swapped in storage.
pub(crate) fn transpose(tensor: &mut Tensor) {
    let mut stored = tensor.shape.clone();
    (tensor.strides, tensor.offset) = (None, 0);
    if let Some(rows) = stored.len().checked_sub(2).filter(|_| !tensor.is_empty()) {
        stored.swap(rows, rows + 1);
        let mut strides = Tensor::contiguous_strides(&stored);
        strides.swap(rows, rows + 1);
        tensor.strides = Some(strides);
    }
}

/// Gives a tensor another shape and keeps the kind of its view.
pub(crate) fn reshape(tensor: &mut Tensor, shape: Vec<i64>) {
    if tensor.strides.is_none() || tensor.shape == shape {
        tensor.shape = shape;
        return;
    }
    // Such a tensor has no other view, and loses this one in `Layout::apply`.
    if tensor.is_transposed_matrix() && (tensor.dtype.bits() < 8 || tensor.format.is_blocked()) {
        tensor.shape = shape;
        return transpose(tensor);
    }
    let (layout, offset) = (Layout::of(tensor), tensor.offset);
    tensor.strides = (shape.len() == tensor.rank()).then(|| strides_like(tensor, &shape));
    tensor.shape = shape;
    if Layout::of(tensor) != layout || tensor.is_contiguous() {
        layout.apply(tensor, &mut Dice::plain());
        tensor.offset = offset;
    }
}

/// The same order of axes, with the same steps and gaps.
fn strides_like(tensor: &Tensor, shape: &[i64]) -> Vec<i64> {
    let mut strides = tensor.effective_strides();
    let mut order: Vec<_> = (0..shape.len()).rev().filter(|&axis| strides[axis] != 0).collect();
    order.sort_by_key(|&axis| (strides[axis], tensor.shape[axis] > 1));
    let (mut old_span, mut span) = (1i64, 1i64);
    for axis in order {
        let (step, gap) = match strides[axis] {
            stride if stride < old_span => (1, 0),
            stride => (stride / old_span, stride % old_span),
        };
        old_span = strides[axis].saturating_mul(tensor.shape[axis].max(1));
        strides[axis] = span.saturating_mul(step).saturating_add(gap);
        span = strides[axis].saturating_mul(shape[axis].max(1));
    }
    strides
}
