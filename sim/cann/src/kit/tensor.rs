//! Tensor descriptors. Sizes may be absurd, so arithmetic on them saturates or wraps.

use super::Dtype;

/// An `aclFormat`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Format(pub i32);

impl Format {
    pub const NHWC: Self = Self(1);
    pub const ND: Self = Self(2);
    pub const HWCN: Self = Self(16);
    pub const NDHWC: Self = Self(27);
    pub const FRACTAL_NZ: Self = Self(29);

    /// Whether it is one of the device's blocked layouts, and not just a naming of the axes.
    pub fn is_private(self) -> bool {
        !matches!(self.0, 0 | 1 | 2 | 16 | 27 | 30 | 35 | 47)
    }
}

#[derive(Clone)]
pub struct Tensor {
    pub dtype: Dtype,
    pub format: Format,
    pub shape: Vec<i64>,
    pub strides: Vec<i64>,
    pub offset: i64,
    pub storage_len: usize,
    /// In a handle, the storage's device address.
    pub address: u64,
    /// In a plan, which of the executor's addresses is the storage's: a cached plan gets new ones.
    pub slot: usize,
    /// The parameter that it was passed as.
    pub name: &'static str,
}

/// The number of elements in a shape.
pub fn count(shape: &[i64]) -> usize {
    shape.iter().fold(1, |count, &size| count.saturating_mul(size as usize))
}

impl Tensor {
    pub fn contiguous(dtype: Dtype, shape: Vec<i64>) -> Self {
        let mut strides = vec![1i64; shape.len()];
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis].wrapping_mul(shape[axis].max(1));
        }
        let (format, storage_len) = (Format::ND, count(&shape));
        Self {
            dtype,
            format,
            shape,
            strides,
            offset: 0,
            storage_len,
            address: 0,
            slot: 0,
            name: "",
        }
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn len(&self) -> usize {
        count(&self.shape)
    }

    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// A tensor of rank 0 counts as having one axis of size 1.
    pub fn size(&self, axis: usize) -> usize {
        self.shape.get(axis).map_or(1, |&size| size as usize)
    }

    pub fn last_size(&self) -> usize {
        self.size(self.rank().saturating_sub(1))
    }

    pub fn is_contiguous(&self) -> bool {
        let mut expected = 1i64;
        let mut axes = self.shape.iter().zip(&self.strides).rev();
        self.is_empty()
            || axes.all(|(&size, &stride)| {
                let fits = size == 1 || stride == expected;
                expected = expected.wrapping_mul(size);
                fits
            })
    }

    /// Whether it is all of its storage. CANN's kernels write only such an output directly; any
    /// other gets its elements copied from a temporary, so an overrun does not reach it.
    pub fn is_whole(&self) -> bool {
        self.is_contiguous() && self.offset == 0 && self.storage_len <= self.len()
    }

    /// The same storage and offset under other axes.
    pub fn with_axes(&self, shape: Vec<i64>, strides: Vec<i64>) -> Self {
        Self { shape, strides, ..*self }
    }

    /// `len` consecutive elements from `start` elements after the first, whoever owns them.
    pub fn span(&self, start: usize, len: usize) -> Self {
        let offset = self.offset.wrapping_add(start as i64);
        Self { offset, ..self.with_axes(vec![len as i64], vec![1]) }
    }

    /// Moves an axis, so that counting through the elements follows another order.
    pub fn with_axis_at(&self, axis: usize, place: usize) -> Self {
        let mut moved = self.clone();
        if axis != place {
            for list in [&mut moved.shape, &mut moved.strides] {
                let entry = list.remove(axis);
                list.insert(place, entry);
            }
        }
        moved
    }

    pub fn with_axis_last(&self, axis: usize) -> Self {
        self.with_axis_at(axis, self.rank().saturating_sub(1))
    }

    /// `len` places of an axis, from `start`.
    pub fn narrowed(&self, axis: usize, start: i64, len: i64) -> Self {
        let mut part = self.clone();
        part.offset = part.offset.wrapping_add(start.wrapping_mul(part.strides[axis]));
        part.shape[axis] = len;
        part
    }

    /// The corner that `shape` covers, but all of one axis.
    pub fn corner(&self, shape: &[i64], whole_axis: usize) -> Self {
        let size = |axis: usize| if axis == whole_axis { self.shape[axis] } else { shape[axis] };
        self.with_axes((0..self.rank()).map(size).collect(), self.strides.clone())
    }

    pub fn broadcast_to(&self, shape: &[i64]) -> Self {
        let mut strides = vec![0; shape.len() - self.rank()];
        let own = self.shape.iter().zip(&self.strides);
        strides.extend(own.map(|(&size, &stride)| if size == 1 { 0 } else { stride }));
        self.with_axes(shape.to_vec(), strides)
    }
}
