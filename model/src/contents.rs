//! The bytes that a tensor holds before a call.

use crate::{Dtype, Number, Tensor};

/// Pseudo-random contents repeat with this period: filling is then a copy, and a prime lines up
/// with no tile.
pub const PATTERN_LENGTH: usize = 251;

/// Entry `index` of the pattern for `seed`, in [0, 1). This is SplitMix64, and stored cases
/// depend on it.
pub fn pattern_fraction(seed: u64, index: u64) -> f64 {
    let mut mixed = seed.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((mixed ^ (mixed >> 31)) >> 11) as f64 / (1u64 << 53) as f64
}

impl Tensor {
    /// The numbers that are repeated to fill the tensor, before rounding to its dtype; never more
    /// than it has elements.
    pub fn pattern(&self) -> Vec<Number> {
        let elements = self.distinct_view().numel().map_or(usize::MAX, |count| count as usize);
        if !self.values.is_empty() {
            return self.values.iter().copied().take(elements).collect();
        }
        let [low, high] = self.effective_range();
        let fractions =
            (0..PATTERN_LENGTH.min(elements) as u64).map(|at| pattern_fraction(self.seed, at));
        if self.dtype.integer_range().is_some() {
            let (low, span) = (low.as_i128(), high.as_i128().saturating_sub(low.as_i128()));
            let step = |fraction: f64| ((fraction * (span as f64 + 1.0)) as i128).min(span);
            fractions.map(|fraction| Number::Int(low + step(fraction))).collect()
        } else {
            let (low, span) = (low.as_f64(), high.as_f64() - low.as_f64());
            fractions.map(|fraction| Number::Float(low + fraction * span)).collect()
        }
    }

    /// The bounds of pseudo-random contents. The defaults suit the most operators: a positive
    /// float, a valid index, a divisor.
    pub fn effective_range(&self) -> [Number; 2] {
        self.range.unwrap_or(match self.dtype {
            Dtype::Int32 | Dtype::Int64 => [Number::Int(0), Number::Int(0)],
            Dtype::Bool | Dtype::Uint1 => [Number::Int(0), Number::Int(1)],
            dtype if dtype.is_integer() => [Number::Int(1), Number::Int(7)],
            _ => [Number::Float(0.125), Number::Float(1.0)],
        })
    }

    /// Writes the elements into `storage`, of `storage_bytes()`; gaps keep what they hold.
    pub fn write_contents(&self, storage: &mut [u8]) {
        let pattern = self.pattern();
        if pattern.is_empty() {
            return;
        }
        let (part, view) = (self.dtype.component(), self.distinct_view());
        let parts = (self.dtype.bits() / part.bits()) as usize;
        let mut period = vec![0; (pattern.len() * self.dtype.bits() as usize).div_ceil(8)];
        for (index, &number) in pattern.iter().enumerate() {
            part.write(&mut period, index * parts, part.encode(number));
            if parts == 2 && self.values.is_empty() {
                let imaginary = pattern[(index + 1) % pattern.len()];
                part.write(&mut period, index * 2 + 1, part.encode(imaginary));
            }
        }
        if part.bits() >= 8 && view.is_contiguous() {
            let start = self.offset as usize * self.dtype.bits() as usize / 8;
            for chunk in storage[start..].chunks_mut(period.len()) {
                chunk.copy_from_slice(&period[..chunk.len()]);
            }
            return;
        }
        let mut next = 0;
        view.for_each_address(|address| {
            copy_element(self.dtype, &period, next, storage, address);
            next = if next + 1 == pattern.len() { 0 } else { next + 1 };
        });
    }

    /// The view's elements out of `storage`, packed in row-major order.
    pub fn gather(&self, storage: &[u8]) -> Vec<u8> {
        let bytes = self.numel().and_then(|count| self.dtype.bytes_of(count)).unwrap_or(0) as usize;
        if self.dtype.bits() >= 8 && self.is_contiguous() {
            let start = self.offset as usize * self.dtype.bits() as usize / 8;
            return storage[start..][..bytes].to_vec();
        }
        let (mut packed, mut next) = (vec![0; bytes], 0);
        self.for_each_address(|address| {
            copy_element(self.dtype, storage, address, &mut packed, next);
            next += 1;
        });
        packed
    }

    /// The elements before a call, packed in row-major order. For tensors that fit in memory.
    pub fn contents(&self) -> Vec<u8> {
        let mut storage = vec![0; self.storage_bytes().unwrap_or(0) as usize];
        self.write_contents(&mut storage);
        self.gather(&storage)
    }

    /// The view with each expanded axis cut to one element, which is what the pattern fills.
    fn distinct_view(&self) -> Self {
        let mut view = Self::new(self.dtype, self.shape.clone());
        for (length, &stride) in view.shape.iter_mut().zip(self.strides.iter().flatten()) {
            if stride == 0 {
                *length = (*length).min(1);
            }
        }
        Self { strides: self.strides.clone(), offset: self.offset, ..view }
    }
}

fn copy_element(dtype: Dtype, source: &[u8], from: usize, target: &mut [u8], to: usize) {
    fn copy<const BYTES: usize>(source: &[u8], from: usize, target: &mut [u8], to: usize) {
        target[to * BYTES..][..BYTES].copy_from_slice(&source[from * BYTES..][..BYTES]);
    }
    match dtype.bits() {
        8 => copy::<1>(source, from, target, to),
        16 => copy::<2>(source, from, target, to),
        32 => copy::<4>(source, from, target, to),
        64 => copy::<8>(source, from, target, to),
        128 => copy::<16>(source, from, target, to),
        _ => dtype.write(target, to, dtype.read(source, from)),
    }
}
