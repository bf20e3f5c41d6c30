//! Taking some slices of a call, as a call of their own.

use npufuzz_contract::Contract;
use npufuzz_model::{Case, Direction, MaskStyle, Number, Recipe, Slot, Tensor};
use num_integer::gcd;

use crate::oracle::trial::direction;

/// The most values that a related call lists for one tensor.
pub(super) const MAX_SPELT_OUT: u64 = 1 << 17;

/// One axis in each of several tensors, all of one length, along which the call may be cut.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Cut {
    /// In the order of the case. With no axis, the slices are the tensor's single elements.
    pub axes: Vec<(Slot, Option<usize>)>,
}

/// Slices `start`, `start + step`, …. Contents are periodic, so they go on past both ends.
#[derive(Debug, Clone, Copy)]
pub(super) struct Window {
    pub start: i64,
    pub length: usize,
    /// 1, or 0 for one slice over and over.
    pub step: i64,
}

/// A tensor as `outer` blocks of `length` slices of `inner` elements.
#[derive(Debug, Clone, Copy)]
pub(super) struct Geometry {
    pub outer: usize,
    pub length: usize,
    pub inner: usize,
}

impl Cut {
    pub fn geometry(&self, case: &Case, slot: Slot) -> Option<Geometry> {
        let (_, axis) = &self.axes[self.axes.binary_search_by_key(&slot, |cut| cut.0).ok()?];
        let shape = &case.tensor(slot)?.shape;
        let product = |lengths: &[i64]| lengths.iter().product::<i64>() as usize;
        Some(match *axis {
            Some(axis) => Geometry {
                length: *shape.get(axis)? as usize,
                outer: product(&shape[..axis]),
                inner: product(&shape[axis + 1..]),
            },
            None => Geometry { outer: 1, length: product(shape), inner: 1 },
        })
    }

    /// The number of slices, if all tensors agree on it.
    pub fn length(&self, case: &Case) -> Option<usize> {
        let mut lengths = self.geometries(case).map(|geometry| geometry.length);
        let length = lengths.next()?;
        lengths.all(|other| other == length).then_some(length)
    }

    pub fn geometries(&self, case: &Case) -> impl Iterator<Item = Geometry> {
        self.axes.iter().filter_map(|(slot, _)| self.geometry(case, *slot))
    }

    /// After how many slices the inputs repeat, if they do.
    pub fn period(&self, contract: &Contract, case: &Case) -> Option<usize> {
        let length = self.length(case)?;
        self.inputs(contract).try_fold(1, |period, slot| {
            let pattern = case.tensor(slot)?.pattern_length().max(1);
            let own = pattern / gcd(pattern, self.geometry(case, slot)?.inner);
            Some(period / gcd(period, own) * own).filter(|&period| period < length)
        })
    }

    /// The call on the window's slices, with contiguous tensors.
    pub fn take(&self, contract: &Contract, case: &Case, window: Window) -> Option<Case> {
        let mut part = case.clone();
        for &(slot, axis) in &self.axes {
            let (whole, geometry) = (case.tensor(slot)?, self.geometry(case, slot)?);
            let tensor = part.tensor_mut(slot)?;
            if direction(contract, slot) != Direction::Out {
                let pattern = pattern_of(whole).filter(|_| stays_well_formed(whole, axis))?;
                (tensor.values, tensor.range) = (window.values(&pattern, geometry)?, None);
            }
            if axis.is_none() {
                tensor.shape.fill(1);
            }
            let axis = axis.or(tensor.rank().checked_sub(1))?;
            (tensor.shape[axis], tensor.strides, tensor.offset) = (window.length as i64, None, 0);
        }
        Some(part)
    }

    fn inputs(&self, contract: &Contract) -> impl Iterator<Item = Slot> {
        let slots = self.axes.iter().map(|(slot, _)| *slot);
        slots.filter(|slot| direction(contract, *slot) != Direction::Out)
    }
}

impl Window {
    fn values(self, pattern: &[Number], geometry: Geometry) -> Option<Vec<Number>> {
        let Geometry { outer, length, inner } = geometry;
        let period = pattern.len();
        let (blocks, slices, run) = match (outer, self.step) {
            (1, 0) => (1, 1, inner),
            (1, _) => (1, 1, period),
            // Blocks repeat once they start at the same place in the pattern.
            _ => (outer.min(period / gcd(period, length * inner)), self.length, inner),
        };
        if (blocks * slices * run) as u64 > MAX_SPELT_OUT {
            return None;
        }
        let place = |slices: i64| (slices * inner as i64).rem_euclid(period as i64) as usize;
        // Slices that follow each other are one run.
        let (slices, run) = if self.step == 1 { (1, slices * run) } else { (slices, run) };
        let mut values = Vec::with_capacity(blocks * slices * run);
        for block in 0..blocks {
            let first = place((block * length) as i64 + self.start);
            for _ in 0..slices {
                let (end, mut from) = (values.len() + run, first);
                while values.len() < end {
                    values.extend_from_slice(&pattern[from..period.min(from + end - values.len())]);
                    from = 0;
                }
            }
        }
        Some(values)
    }

    /// The window's slices out of `whole`, which must have them all.
    pub fn gather(self, whole: &[u8], geometry: Geometry, width: usize) -> Vec<u8> {
        let slice = geometry.inner * width;
        let places = (0..self.length as i64).map(|at| (self.start + at * self.step) as usize);
        let blocks = whole.chunks(geometry.length * slice);
        let slices =
            blocks.flat_map(|block| places.clone().map(|at| &block[at * slice..][..slice]));
        slices.collect::<Vec<_>>().concat()
    }

    /// `whole`, with each slice that the window holds replaced by the window's result for it.
    /// `width` is the bytes of an element.
    pub fn overlay(
        self,
        whole: &[u8],
        part: &[u8],
        geometry: Geometry,
        width: usize,
        period: Option<usize>,
    ) -> Vec<u8> {
        let mut overlaid = whole.to_vec();
        self.for_each_run(whole.len(), part, (geometry, width), period, |start, run| {
            overlaid[start..][..run.len()].copy_from_slice(run);
        });
        overlaid
    }

    /// Whether [`Self::overlay`] would change nothing. Most results agree bit for bit.
    pub fn repeats(
        self,
        whole: &[u8],
        part: &[u8],
        geometry: Geometry,
        width: usize,
        period: Option<usize>,
    ) -> bool {
        let mut is_same = true;
        self.for_each_run(whole.len(), part, (geometry, width), period, |start, run| {
            is_same = is_same && whole[start..][..run.len()] == *run;
        });
        is_same
    }

    /// Visits each run of slices in `part`, with the place of those slices among the whole's bytes.
    fn for_each_run(
        self,
        bytes: usize,
        part: &[u8],
        (geometry, width): (Geometry, usize),
        period: Option<usize>,
        mut visit: impl FnMut(usize, &[u8]),
    ) {
        let slice = geometry.inner * width;
        let blocks = (0..bytes).step_by(geometry.length * slice);
        for (block, source) in blocks.zip(part.chunks(self.length * slice)) {
            let mut at = 0;
            while at < geometry.length {
                let ahead = at as i64 - self.start;
                let place = period.map_or(ahead, |period| ahead.rem_euclid(period as i64));
                // A repeated slice is read off its first place.
                let held = if self.step == 0 { 1 } else { self.length };
                let held = period.map_or(held, |period| held.min(period));
                let run = usize::try_from(place).map_or(0, |place| held.saturating_sub(place));
                let run = run.min(geometry.length - at);
                if run > 0 {
                    visit(block + at * slice, &source[place as usize * slice..][..run * slice]);
                }
                at += match (run, period) {
                    (0, Some(period)) => period - place as usize,
                    (0, None) if place < 0 => place.unsigned_abs() as usize,
                    (0, None) => geometry.length,
                    _ => run,
                };
            }
        }
    }
}

/// The numbers that repeat to fill a tensor, unless they do not say all: pseudo-random complex
/// elements have an imaginary part, and an expanded view is filled in another order. A large recipe
/// has too many.
pub(super) fn pattern_of(tensor: &Tensor) -> Option<Vec<Number>> {
    if tensor.recipe().is_some() && tensor.pattern_length() as u64 > MAX_SPELT_OUT {
        return None;
    }
    let is_partial = tensor.dtype.is_complex() && tensor.values.is_empty();
    Some(tensor.pattern()).filter(|all| !all.is_empty() && !is_partial && !tensor.overlaps_itself())
}

/// Whether slices along `axis`, moved or repeated, still have the structure of the tensor's recipe.
fn stays_well_formed(tensor: &Tensor, axis: Option<usize>) -> bool {
    let keeps_last = |axes| axis.is_some_and(|axis| axis + axes < tensor.rank());
    match tensor.recipe() {
        None => true,
        Some(_) if crate::oracle::vary::is_real_data(tensor) => true,
        Some(Recipe::Causal { .. } | Recipe::Band { .. }) => keeps_last(2),
        Some(Recipe::Ragged { style: MaskStyle::Data(_), .. }) => true,
        Some(
            Recipe::Ragged { .. }
            | Recipe::Permutation { whole: false }
            | Recipe::Distinct { whole: false, .. },
        ) => keeps_last(1),
        Some(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use npufuzz_model::Dtype;

    use super::*;

    /// With the identity as operator, a window's results laid over a blank give the input back.
    #[test]
    fn a_window_holds_the_slices_that_it_is_compared_with() {
        let pattern: Vec<Number> = (1..=7).map(Number::Int).collect();
        for (outer, length, inner, period) in
            [(1, 30, 1, Some(7)), (3, 20, 2, Some(7)), (2, 5, 3, None)]
        {
            let filled = |values, length: usize| {
                let shape = [outer, length, inner].map(|n| n as i64).into();
                Tensor { values, ..Tensor::new(Dtype::Uint8, shape) }.contents()
            };
            let (geometry, whole) =
                (Geometry { outer, length, inner }, filled(pattern.clone(), length));
            let overlaid = |window: Window| {
                let part = filled(window.values(&pattern, geometry).unwrap(), window.length);
                assert!(window.repeats(&whole, &part, geometry, 1, period));
                assert!(!window.repeats(&vec![0; whole.len()], &part, geometry, 1, period));
                window.overlay(&vec![0; whole.len()], &part, geometry, 1, period)
            };
            assert_eq!(overlaid(Window { start: -3, length: 8, step: 1 }), whole);
            let one = overlaid(Window { start: 4, length: 6, step: 0 });
            assert_eq!(one[4 * inner..5 * inner], whole[4 * inner..5 * inner]);
            assert!(one.iter().zip(&whole).all(|(laid, own)| *laid == 0 || laid == own));
        }
    }
}
