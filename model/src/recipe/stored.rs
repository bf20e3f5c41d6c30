//! Reading an excerpt into a tensor of any shape.
//!
//! At the excerpt's own rank each element keeps its place: a shorter axis takes the first slices,
//! and a longer one repeats them. At another rank the elements repeat in row-major order.

use std::sync::PoisonError;

use super::excerpt::{Description, Entry, Excerpt, Run};
use crate::contents::copy_row;
use crate::{Blob, Dtype, Number};

/// So many different numbers are in an outline, besides the extremes.
const OUTLINE_MEMBERS: usize = 16;

pub(crate) struct Stored {
    entry: &'static Entry,
    /// Without it the elements are zeros, but a case that lacks it does not conform.
    blob: Option<Blob>,
    /// What is read, at the excerpt's rank.
    shape: Vec<u64>,
    /// The tensor's elements, over which `shape` repeats.
    count: u64,
    lengths: Vec<u64>,
}

impl Stored {
    pub fn new(excerpt: Excerpt, shape: &[i64], count: u64) -> Self {
        let entry = excerpt.entry();
        let lengths = entry.description.lengths();
        let shape = match shape.len() == lengths.len() {
            true => shape.iter().map(|&length| length as u64).collect(),
            false => lengths.clone(),
        };
        Self { entry, blob: Blob::find(&entry.description.id), shape, count, lengths }
    }

    pub fn description(&self) -> &'static Description {
        &self.entry.description
    }

    /// `None` if the blob is not at hand, or has another size than the excerpt says.
    pub fn bytes(&self) -> Option<&[u8]> {
        let bytes = self.blob.as_ref()?.bytes()?;
        (self.description().bytes() == Some(bytes.len() as u64)).then_some(bytes)
    }

    /// Whether some element of the blob is read twice.
    pub fn repeats(&self) -> bool {
        self.shape.iter().zip(&self.lengths).any(|(read, left)| read > left)
            || self.count > self.lengths.iter().product()
    }

    /// Where the element at a row-major index lies in the blob.
    pub fn source(&self, mut index: u64) -> u64 {
        let (description, mut source, mut step) = (self.description(), 0, 1);
        for axis in (0..self.shape.len()).rev() {
            let position = index % self.shape[axis] % self.lengths[axis];
            source += nth(&description.runs[axis], position) * step;
            (index, step) = (index / self.shape[axis], step * description.shape[axis]);
        }
        source
    }

    pub fn at(&self, index: u64) -> Number {
        let (Description { dtype, only, .. }, source) = (self.description(), self.source(index));
        let holds_it = |&[start, end]: &Run| (start..end).contains(&source);
        match (only, self.bytes()) {
            (Some(only), _) if !only.runs.iter().any(holds_it) => only.fill,
            (_, Some(bytes)) => real_part(*dtype, bytes, source as usize),
            (_, None) => Number::Int(0),
        }
    }

    /// The tensor's elements bit for bit, in the blob's dtype.
    pub fn packed(&self) -> Vec<u8> {
        let (Description { dtype, only, .. }, count) = (self.description(), self.count as usize);
        let mut packed = vec![0; dtype.bytes_of(self.count).unwrap_or(0) as usize];
        let Some(bytes) = self.bytes() else { return packed };
        if let Some(only) = only {
            let (part, bits) = (dtype.component(), dtype.encode(only.fill));
            (0..count).for_each(|at| part.write(&mut packed, at * parts(*dtype), bits));
        }
        let kept = only.as_ref().map_or(&[[0, u64::MAX]][..], |only| &only.runs);
        let mut next = 0;
        while next < self.count {
            self.for_each_run(0, 0, &mut |start, length| {
                let length = length.min(self.count - next);
                for &[first, last] in kept {
                    let (first, last) = (first.max(start), last.min(start + length));
                    if first < last {
                        let target = (&mut packed[..], (next + first - start) as usize, 1);
                        let copied = (last - first) as usize;
                        copy_row(*dtype, (bytes, first as usize, 1), target, copied);
                    }
                }
                next += length;
            });
        }
        packed
    }

    /// The first few different numbers, the finite extremes, and any infinity or NaN.
    pub fn outline(&self) -> Vec<Number> {
        let shape = self.shape.iter().zip(&self.lengths).map(|(read, left)| *read.min(left));
        let shape = Vec::from_iter(shape);
        let count = self.count.min(shape.iter().product());
        let key = [&shape[..], &[count]].concat();
        let mut outlines = self.entry.outlines.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = outlines.get(&key) {
            return known.clone();
        }
        if self.bytes().is_none() {
            return Vec::new();
        }
        let (blob, lengths) = (self.blob.clone(), self.lengths.clone());
        let packed = Self { entry: self.entry, blob, shape, count, lengths }.packed();
        let dtype = self.description().dtype;
        let outline = outline_of((0..count as usize).map(|at| real_part(dtype, &packed, at)));
        outlines.entry(key).or_insert(outline).clone()
    }

    /// Calls `visit` with the start in the blob and the length of each run of neighbours.
    fn for_each_run(&self, axis: usize, outer: u64, visit: &mut impl FnMut(u64, u64)) {
        let Some(runs) = self.description().runs.get(axis) else { return visit(outer, 1) };
        let (first, mut left) = (outer * self.description().shape[axis], self.shape[axis]);
        for &[start, end] in runs.iter().cycle() {
            let length = left.min(end - start);
            if axis + 1 == self.shape.len() {
                visit(first + start, length);
            } else {
                (start..start + length)
                    .for_each(|at| self.for_each_run(axis + 1, first + at, visit));
            }
            left -= length;
            if left == 0 {
                break;
            }
        }
    }
}

fn nth(runs: &[Run], mut position: u64) -> u64 {
    for &[start, end] in runs {
        if position < end - start {
            return start + position;
        }
        position -= end - start;
    }
    0
}

fn parts(dtype: Dtype) -> usize {
    1 + usize::from(dtype.is_complex())
}

#[inline]
pub(crate) fn real_part(dtype: Dtype, packed: &[u8], index: usize) -> Number {
    let part = dtype.component();
    part.decode(part.read(packed, index * parts(dtype)))
}

fn outline_of(numbers: impl Iterator<Item = Number>) -> Vec<Number> {
    let (mut outline, mut extremes) = (Vec::new(), None::<[Number; 2]>);
    for number in numbers {
        let value = number.as_f64();
        let number = if value.is_nan() { Number::Float(f64::NAN) } else { number };
        if (outline.len() < OUTLINE_MEMBERS || !value.is_finite()) && !outline.contains(&number) {
            outline.push(number);
        }
        if value.is_finite() {
            let [least, greatest] = extremes.get_or_insert([number; 2]);
            *least = if number.is_below(*least) { number } else { *least };
            *greatest = if greatest.is_below(number) { number } else { *greatest };
        }
    }
    for extreme in extremes.into_iter().flatten() {
        if !outline.contains(&extreme) {
            outline.push(extreme);
        }
    }
    outline
}
