//! A tensor argument and the geometry of its view.

use crate::{Dtype, Format, Number, limits};

#[derive(Debug, Clone, PartialEq)]
pub struct Tensor {
    pub dtype: Dtype,
    pub shape: Vec<i64>,
    pub format: Format,
    /// In elements; absent for a contiguous tensor.
    pub strides: Option<Vec<i64>>,
    pub offset: i64,
    /// Repeated to fill the tensor in row-major order, whatever the strides.
    pub values: Vec<Number>,
    /// Without `values`, contents are pseudo-random within these bounds, both included.
    /// It may hold a recipe instead, so read it through [`Self::bounds`].
    pub range: Option<[Number; 2]>,
    pub seed: u64,
}

/// Elements at equal steps in storage.
pub(crate) struct Row {
    pub start: usize,
    pub stride: usize,
    pub length: usize,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Tensor {
    pub fn new(dtype: Dtype, shape: Vec<i64>) -> Self {
        let (format, values) = (Format::Nd, Vec::new());
        Self { dtype, shape, format, strides: None, offset: 0, values, range: None, seed: 0 }
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// The element count, unless it overflows an `i64`.
    #[inline]
    pub fn numel(&self) -> Option<u64> {
        if self.is_empty() {
            return Some(0);
        }
        let count = self.shape.iter().try_fold(1i64, |count, &length| count.checked_mul(length))?;
        count.try_into().ok()
    }

    /// Row-major strides of a shape. As in PyTorch, an empty axis counts as length 1.
    pub fn contiguous_strides(shape: &[i64]) -> Vec<i64> {
        let mut strides = vec![1i64; shape.len()];
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis].saturating_mul(shape[axis].max(1));
        }
        strides
    }

    pub fn effective_strides(&self) -> Vec<i64> {
        self.strides.clone().unwrap_or_else(|| Self::contiguous_strides(&self.shape))
    }

    /// Whether the elements lie in row-major order without gaps, at any offset.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        let Some(strides) = &self.strides else { return true };
        self.is_empty() || self.is_packed_before(strides, self.rank())
    }

    /// Whether the axes before `end` have the strides of a contiguous tensor.
    pub(crate) fn is_packed_before(&self, strides: &[i64], end: usize) -> bool {
        let mut plain = 1i64;
        self.shape.iter().enumerate().rev().all(|(axis, &length)| {
            let fits =
                axis >= end || length == 1 || strides.get(axis).is_none_or(|it| *it == plain);
            plain = plain.saturating_mul(length.max(1));
            fits
        })
    }

    /// Whether two elements may share an address, as in an expanded view.
    pub fn overlaps_itself(&self) -> bool {
        let Some(strides) = self.strides.as_ref().filter(|_| !self.is_empty()) else {
            return false;
        };
        let mut axes: Vec<_> = strides.iter().zip(&self.shape).filter(|axis| *axis.1 > 1).collect();
        axes.sort_unstable();
        let mut covered = 1i64;
        axes.into_iter().any(|(&stride, &length)| {
            let overlaps = stride < covered;
            covered = covered.saturating_add(stride.saturating_mul(length - 1));
            overlaps
        })
    }

    /// Elements from the start of storage through the view's last, unless that overflows.
    #[inline]
    pub fn storage_elements(&self) -> Option<u64> {
        let span = match &self.strides {
            Some(strides) if !self.is_empty() => {
                self.shape.iter().zip(strides).try_fold(1i64, |span, (&length, &stride)| {
                    span.checked_add((length - 1).checked_mul(stride)?)
                })?
            }
            _ => self.numel()?.try_into().ok()?,
        };
        span.checked_add(self.offset)?.try_into().ok()
    }

    /// What `aclCreateTensor` is told of the storage. Behind a view it is one flat axis, as in torch_npu.
    pub fn storage_shape(&self) -> Vec<i64> {
        self.blocked_shape().unwrap_or_else(|| match self.storage_elements() {
            Some(elements) if self.offset != 0 || !self.is_contiguous() => vec![elements as i64],
            _ => self.shape.clone(),
        })
    }

    /// The storage, with the padding of a blocked format.
    pub fn allocated_bytes(&self) -> Option<u64> {
        let plain = self.storage_bytes()?;
        let Some(blocked) = self.blocked_shape() else { return Some(plain) };
        Some(Self::new(self.dtype, blocked).storage_bytes()?.max(plain))
    }

    #[inline]
    pub fn storage_bytes(&self) -> Option<u64> {
        self.dtype.bytes_of(self.storage_elements()?)
    }

    /// Calls `visit` with each element's index in storage, in row-major order.
    /// For tensors whose storage fits in memory.
    pub fn for_each_address(&self, mut visit: impl FnMut(usize)) {
        self.for_each_row(|row| (0..row.length).for_each(|at| visit(row.start + at * row.stride)));
    }

    /// The same, in rows that are as long as the layout allows.
    pub(crate) fn for_each_row(&self, mut visit: impl FnMut(Row)) {
        fn walk(axes: &[(usize, usize)], start: usize, visit: &mut impl FnMut(Row)) {
            match *axes {
                [] => visit(Row { start, stride: 1, length: 1 }),
                [(length, stride)] => visit(Row { start, stride, length }),
                [(length, stride), ..] => {
                    (0..length).for_each(|at| walk(&axes[1..], start + at * stride, visit))
                }
            }
        }
        let Some(count) = self.numel().filter(|&count| count > 0) else { return };
        let Some(strides) = &self.strides else {
            return visit(Row { start: self.offset as usize, stride: 1, length: count as usize });
        };
        let mut axes: Vec<(usize, usize)> = Vec::new();
        for (&length, &stride) in self.shape.iter().zip(strides).filter(|axis| *axis.0 != 1) {
            let (length, stride) = (length as usize, stride as usize);
            match axes.last_mut() {
                Some(outer) if outer.1 == length * stride => *outer = (outer.0 * length, stride),
                _ => axes.push((length, stride)),
            }
        }
        walk(&axes, self.offset as usize, &mut visit);
    }

    /// Refuses descriptors that no framework could build: a crash on one would be the farm's fault.
    pub(crate) fn check(&self) -> Result<(), String> {
        let strides = self.strides.as_deref();
        Err(if self.dtype.bits() == 0 {
            format!("a tensor cannot have dtype {}", self.dtype)
        } else if self.rank() > limits::MAX_RANK {
            format!("rank {} is past the limit of {}", self.rank(), limits::MAX_RANK)
        } else if self.values.len() > limits::MAX_VALUES {
            format!("{} values are past the limit of {}", self.values.len(), limits::MAX_VALUES)
        } else if self.shape.iter().chain(strides.unwrap_or(&[])).any(|&n| n < 0) || self.offset < 0
        {
            "lengths, strides and the offset must not be negative".to_owned()
        } else if strides.is_some_and(|strides| strides.len() != self.rank()) {
            format!("`strides` needs one entry for each of the {} axes", self.rank())
        } else if self.bounds().is_some_and(|[low, high]| {
            !(0.0..f64::INFINITY).contains(&(high.as_f64() - low.as_f64()))
        }) {
            "`range` must be two finite numbers, the lower first".to_owned()
        } else {
            return self.recipe().map_or(Ok(()), |recipe| recipe.check(&self.shape));
        })
    }
}
