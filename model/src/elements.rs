//! What a tensor holds, told without filling it.

use crate::recipe::Applied;
use crate::{Number, Tensor};

impl Tensor {
    /// The element at a row-major index, rounded to the dtype; of a complex one, the real part.
    pub fn element(&self, index: u64) -> Option<Number> {
        (index < self.numel()?).then(|| self.reader(self.applied())(index))
    }

    /// All elements in row-major order, computed as they are asked for.
    pub fn elements(&self) -> impl Iterator<Item = Number> {
        let (mut parts, mut others) = (None, None);
        match self.applied() {
            Some(Applied::Partition(all)) if !self.is_expanded() => parts = Some(all.in_order()),
            applied => others = Some((0..self.numel().unwrap_or(0)).map(self.reader(applied))),
        }
        let parts = parts.into_iter().flatten();
        let parts = parts.map(|part| self.dtype.round(Number::Int(part.into())));
        parts.chain(others.into_iter().flatten())
    }

    /// A few numbers that the tensor holds, rounded to its dtype. Its least and greatest are among
    /// them, and any infinity or NaN. Only of ids, partitions and stored contents are some
    /// numbers left out.
    pub fn outline(&self) -> Vec<Number> {
        let mut numbers = self.applied().map_or_else(|| self.pattern(), |recipe| recipe.outline());
        numbers.iter_mut().for_each(|number| *number = self.dtype.round(*number));
        numbers
    }

    /// The least and the greatest element that is no NaN.
    pub fn extremes(&self) -> Option<[Number; 2]> {
        let numbers = self.outline().into_iter().filter(|number| !number.as_f64().is_nan());
        numbers.map(|number| [number; 2]).reduce(|[least, greatest], [next, _]| {
            [
                if next.is_below(least) { next } else { least },
                if greatest.is_below(next) { next } else { greatest },
            ]
        })
    }

    pub fn has_nan(&self) -> bool {
        self.outline().iter().any(|number| number.as_f64().is_nan())
    }

    pub fn has_inf(&self) -> bool {
        self.outline().iter().any(|number| number.as_f64().is_infinite())
    }

    pub(crate) fn applied(&self) -> Option<Applied> {
        let recipe = self.recipe().filter(|_| !self.is_empty())?;
        Some(recipe.apply(&self.distinct_lengths().collect::<Vec<_>>(), self.seed))
    }

    fn is_expanded(&self) -> bool {
        self.strides.as_ref().is_some_and(|strides| strides.contains(&0))
    }

    fn reader(&self, applied: Option<Applied>) -> impl Fn(u64) -> Number {
        let is_drawn = applied.is_none() && self.values.is_empty();
        let drawn = if is_drawn { self.pattern() } else { Vec::new() };
        let is_expanded = self.is_expanded();
        move |index| {
            let index = if is_expanded { self.distinct_index(index) } else { index };
            let pattern = if is_drawn { &drawn } else { &self.values };
            self.dtype.round(match &applied {
                Some(recipe) => recipe.at(index),
                None => pattern[(index % pattern.len() as u64) as usize],
            })
        }
    }

    /// The index of an element among those that are left when expanded axes are cut to one.
    fn distinct_index(&self, mut index: u64) -> u64 {
        let (mut distinct, mut step) = (0, 1);
        for (&length, &stride) in
            self.shape.iter().zip(self.strides.as_deref().unwrap_or(&[])).rev()
        {
            if stride != 0 {
                distinct += index % length as u64 * step;
                step *= length as u64;
            }
            index /= length as u64;
        }
        distinct
    }
}
