//! The bytes that a tensor holds before a call.

use std::borrow::Cow;

use crate::recipe::{Applied, Mask};
use crate::tensor::Row;
use crate::{Dtype, Number, Tensor, limits};

/// Pseudo-random contents repeat with this period: filling is then a copy, and a prime lines up
/// with no tile.
pub const PATTERN_LENGTH: usize = 251;

/// Entry `index` of the pattern for `seed`, in [0, 1). This is SplitMix64, and stored cases
/// depend on it.
#[inline]
pub fn pattern_fraction(seed: u64, index: u64) -> f64 {
    (random_word(seed, index) >> 11) as i64 as f64 / (1u64 << 53) as f64
}

#[inline]
pub(crate) fn random_word(seed: u64, index: u64) -> u64 {
    let mut mixed = seed.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}

impl Tensor {
    /// The numbers that are repeated to fill the tensor, before rounding to its dtype; never more
    /// than it has elements. A recipe does not repeat: of its elements this has no more than
    /// `values` can hold, so fewer than [`Self::pattern_length`] for a large tensor.
    pub fn pattern(&self) -> Vec<Number> {
        if let Some(recipe) = self.applied() {
            let length = self.pattern_length().min(limits::MAX_VALUES);
            return (0..length as u64).map(|index| recipe.at(index)).collect();
        }
        let mut pattern = Vec::with_capacity(self.pattern_length());
        self.for_each_in_pattern(|number| pattern.push(number));
        pattern
    }

    pub fn pattern_length(&self) -> usize {
        let period = match self.values.len() {
            0 if self.recipe().is_some() => usize::MAX,
            0 => PATTERN_LENGTH,
            spelt => spelt,
        };
        let lengths = self.distinct_lengths().map(|length| length as usize);
        lengths.fold(1, usize::saturating_mul).min(period)
    }

    #[inline(always)]
    fn for_each_in_pattern(&self, mut visit: impl FnMut(Number)) {
        let length = self.pattern_length();
        if !self.values.is_empty() {
            return self.values[..length].iter().copied().for_each(visit);
        }
        let [low, high] = self.effective_range();
        let fractions = (0..length as u64).map(|at| pattern_fraction(self.seed, at));
        if self.dtype.integer_range().is_some() {
            let (low, span) = (low.as_i128(), high.as_i128().saturating_sub(low.as_i128()));
            let count = span as f64 + 1.0;
            let step = |fraction: f64| match fraction * count {
                // The processor converts 64 bits itself.
                narrow if count.abs() < 1e18 => i128::from(narrow as i64).min(span),
                wide => Number::Float(wide).as_i128().min(span),
            };
            fractions.for_each(|fraction| visit(Number::Int(low + step(fraction))));
        } else {
            let (low, span) = (low.as_f64(), high.as_f64() - low.as_f64());
            fractions.for_each(|fraction| visit(Number::Float(low + fraction * span)));
        }
    }

    /// The pattern as packed elements. A pseudo-random complex one takes the next as its second part.
    fn packed_pattern(&self) -> Vec<u8> {
        let (part, length) = (self.dtype.component(), self.pattern_length());
        let recipe = self.applied();
        if let Some(Applied::Stored(stored)) = &recipe
            && stored.description().dtype == self.dtype
        {
            return stored.packed();
        }
        let mut packed = vec![0; (length * part.bits() as usize).div_ceil(8)];
        // Naming the type in each arm gives each a loop of its own.
        macro_rules! pack {
            ($($known:ident)*) => {
                match part {
                    $(Dtype::$known => self.pack(Dtype::$known, &mut packed),)*
                    other => self.pack(other, &mut packed),
                }
            };
        }
        match &recipe {
            None => pack!(Float32 Float16 Bfloat16 Float64 Int8 Int16 Int32 Int64 Uint8 Bool),
            Some(Applied::Mask(mask)) => pack_mask(mask, part, length, &mut packed),
            Some(other) => (0..length)
                .for_each(|at| part.write(&mut packed, at, part.encode(other.at(at as u64)))),
        }
        if part == self.dtype {
            return packed;
        }
        let mut pairs = vec![0; 2 * packed.len()];
        for at in 0..length {
            part.write(&mut pairs, 2 * at, part.read(&packed, at));
            if self.values.is_empty() && recipe.is_none() {
                part.write(&mut pairs, 2 * at + 1, part.read(&packed, (at + 1) % length));
            }
        }
        pairs
    }

    #[inline(always)]
    fn pack(&self, part: Dtype, packed: &mut [u8]) {
        let mut at = 0;
        self.for_each_in_pattern(
            #[inline(always)]
            |number| {
                part.write(packed, at, part.encode(number));
                at += 1;
            },
        );
    }

    /// The bounds of pseudo-random contents. The defaults suit the most operators: a positive
    /// float, a valid index, a divisor.
    pub fn effective_range(&self) -> [Number; 2] {
        self.bounds().unwrap_or(match self.dtype {
            Dtype::Int32 | Dtype::Int64 => [Number::Int(0), Number::Int(0)],
            Dtype::Bool | Dtype::Uint1 => [Number::Int(0), Number::Int(1)],
            dtype if dtype.is_integer() => [Number::Int(1), Number::Int(7)],
            _ => [Number::Float(0.125), Number::Float(1.0)],
        })
    }

    /// Writes the elements into `storage`, of `storage_bytes()`; gaps keep what they hold.
    pub fn write_contents(&self, storage: &mut [u8]) {
        if self.is_empty() {
            return;
        }
        let view = self.distinct_view();
        let (period, length) =
            lengthened(self.dtype, self.packed_pattern(), self.pattern_length(), &view);
        let mut next = 0;
        view.for_each_row(|mut row| {
            while row.length > 0 {
                let count = row.length.min(length - next);
                copy_row(self.dtype, (&period, next, 1), (storage, row.start, row.stride), count);
                (row.start, row.length) = (row.start + count * row.stride, row.length - count);
                next = if next + count == length { 0 } else { next + count };
            }
        });
    }

    /// The view's elements out of `storage`, packed in row-major order.
    pub fn gather(&self, storage: &[u8]) -> Vec<u8> {
        let bytes = self.numel().and_then(|count| self.dtype.bytes_of(count)).unwrap_or(0) as usize;
        if self.strides.is_none() && self.dtype.bits().is_multiple_of(8) && bytes > 0 {
            let start = self.offset as usize * self.dtype.bits() as usize / 8;
            return storage[start..][..bytes].to_vec();
        }
        let (mut packed, mut next) = (vec![0; bytes], 0);
        self.for_each_row(|row| {
            copy_row(
                self.dtype,
                (storage, row.start, row.stride),
                (&mut packed, next, 1),
                row.length,
            );
            next += row.length;
        });
        packed
    }

    /// Copies the view's elements, and nothing between them, from one image of the storage to another.
    pub fn copy_elements(&self, source: &[u8], target: &mut [u8]) {
        self.for_each_row(|Row { start, stride, length }| {
            copy_row(self.dtype, (source, start, stride), (target, start, stride), length);
        });
    }

    /// The elements before a call, packed in row-major order. For tensors that fit in memory.
    pub fn contents(&self) -> Vec<u8> {
        let mut storage = vec![0; self.storage_bytes().unwrap_or(0) as usize];
        self.write_contents(&mut storage);
        self.gather(&storage)
    }

    /// The shape with each expanded axis cut to one element, which is what the pattern fills.
    pub(crate) fn distinct_lengths(&self) -> impl Iterator<Item = i64> {
        let is_expanded = |axis| self.strides.as_ref().and_then(|all| all.get(axis)) == Some(&0);
        let axes = self.shape.iter().enumerate();
        axes.map(move |(axis, &length)| if is_expanded(axis) { length.min(1) } else { length })
    }

    fn distinct_view(&self) -> Cow<'_, Self> {
        if self.strides.is_none() {
            return Cow::Borrowed(self);
        }
        let view = Self::new(self.dtype, self.distinct_lengths().collect());
        Cow::Owned(Self { strides: self.strides.clone(), offset: self.offset, ..view })
    }
}

/// Copies each row's runs out of a row that is all hidden and one that is all kept.
fn pack_mask(mask: &Mask, dtype: Dtype, count: usize, packed: &mut [u8]) {
    let columns = mask.columns as usize;
    let row_of = |length: usize, period: Vec<u64>| {
        let mut row = vec![0; (length * dtype.bits() as usize).div_ceil(8)];
        (0..length)
            .zip(period.iter().cycle())
            .for_each(|(at, &bits)| dtype.write(&mut row, at, bits));
        row
    };
    let hidden = row_of(columns, vec![dtype.encode(mask.hidden_value())]);
    let period = (0..PATTERN_LENGTH.min(count)).map(|at| dtype.encode(mask.kept_value(at as u64)));
    let kept = row_of(count.min(columns + PATTERN_LENGTH), period.collect());
    for row in 0..count / columns {
        let run = mask.kept_columns(row as u64);
        let (start, length) = (row * columns + run.start as usize, (run.end - run.start) as usize);
        copy_row(dtype, (&hidden, 0, 1), (packed, row * columns, 1), columns);
        copy_row(dtype, (&kept, start % PATTERN_LENGTH, 1), (packed, start, 1), length);
    }
}

/// Eight periods end on a byte whatever the dtype, and a long one makes for few copies.
fn lengthened(dtype: Dtype, period: Vec<u8>, length: usize, view: &Tensor) -> (Vec<u8>, usize) {
    let times = (2048 / length).max(1).next_multiple_of(8);
    if view.numel().is_some_and(|count| count < (2 * times * length) as u64) {
        return (period, length);
    }
    let mut long = vec![0; times * length * dtype.bits() as usize / 8];
    (0..times)
        .for_each(|time| copy_row(dtype, (&period, 0, 1), (&mut long, time * length, 1), length));
    (long, times * length)
}

/// Each side is its bytes, its first element and its stride.
pub(crate) fn copy_row(
    dtype: Dtype,
    source: (&[u8], usize, usize),
    target: (&mut [u8], usize, usize),
    count: usize,
) {
    fn copy<const BYTES: usize>(
        source: (&[u8], usize, usize),
        target: (&mut [u8], usize, usize),
        count: usize,
    ) {
        let (from, to) = (source.0.as_chunks::<BYTES>().0, target.0.as_chunks_mut::<BYTES>().0);
        (0..count).for_each(|at| to[target.1 + at * target.2] = from[source.1 + at * source.2]);
    }
    let bits = dtype.bits() as usize;
    let is_run = |(start, stride): (usize, usize)| stride == 1 && (start * bits).is_multiple_of(8);
    let mut done = 0;
    if is_run((source.1, source.2)) && is_run((target.1, target.2)) {
        let bytes = count * bits / 8;
        target.0[target.1 * bits / 8..][..bytes]
            .copy_from_slice(&source.0[source.1 * bits / 8..][..bytes]);
        done = bytes * 8 / bits;
    }
    match bits {
        _ if done == count => {}
        8 => copy::<1>(source, target, count),
        16 => copy::<2>(source, target, count),
        32 => copy::<4>(source, target, count),
        64 => copy::<8>(source, target, count),
        128 => copy::<16>(source, target, count),
        _ => (done..count).for_each(|at| {
            dtype.write(
                target.0,
                target.1 + at * target.2,
                dtype.read(source.0, source.1 + at * source.2),
            );
        }),
    }
}
