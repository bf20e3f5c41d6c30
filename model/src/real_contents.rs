//! Contents that come from a real call, in which each element has its place: taking them in, and
//! making less of them.

use crate::recipe::{Applied, Description, Only, Stored, length_of, pick_runs, real_part};
use crate::{Arg, Blob, BlobId, Case, Excerpt, Number, Recipe, Run, Tensor, limits};

impl Case {
    /// The blobs that must be at hand to run it.
    pub fn blob_ids(&self) -> impl Iterator<Item = &'static BlobId> {
        self.tensors().filter_map(|(_, tensor)| tensor.blob_id())
    }

    /// The call with contents like its stored ones, for where it must do without its blobs.
    pub fn summarised(&self) -> Self {
        let mut case = self.clone();
        let members = case.args.values_mut().flat_map(Arg::members_mut);
        for tensor in members.filter_map(Arg::as_tensor_mut).filter(|it| it.blob_id().is_some()) {
            *tensor = tensor.summarised();
        }
        case
    }
}

impl Tensor {
    pub fn blob_id(&self) -> Option<&'static BlobId> {
        let Some(Recipe::Stored(excerpt)) = self.recipe() else { return None };
        Some(excerpt.blob_id())
    }

    /// Whether its elements are given, as `values` or in a blob, and not drawn from a seed.
    pub fn has_given_contents(&self) -> bool {
        self.blob_id().is_some() || !self.values.is_empty()
    }

    /// The shape with each expanded axis cut to one element.
    pub fn distinct_shape(&self) -> Vec<i64> {
        self.distinct_lengths().collect()
    }

    /// Takes elements of the tensor's dtype, packed in row-major order of `shape`, which is its own
    /// or its distinct one. A few become `values`; more stay in the blob, which the caller must hold.
    pub fn set_packed(&mut self, packed: Vec<u8>, shape: &[i64]) -> Option<Blob> {
        if self.is_empty() {
            return None;
        }
        let (blob, shape) = (Blob::new(packed), shape.iter().map(|&length| length as u64));
        let whole = Description::whole(blob.id().clone(), self.dtype, shape.collect());
        self.set_recipe(Recipe::Stored(Excerpt::of(whole)));
        let Some(spelt) = self.spelt_out(limits::MAX_INLINE_VALUES) else { return Some(blob) };
        *self = spelt;
        None
    }

    /// The same tensor with `values` for its stored contents, unless it has more than `most`
    /// elements, or numbers cannot say its bits, as those of a NaN's payload.
    pub fn spelt_out(&self, most: usize) -> Option<Self> {
        let count = self.pattern_length();
        self.stored().filter(|stored| count <= most && stored.bytes().is_some())?;
        let plain = Self::new(self.dtype, self.distinct_shape());
        let packed = Self { range: self.range, ..plain.clone() }.contents();
        let mut values = Vec::from_iter((0..count).map(|at| real_part(self.dtype, &packed, at)));
        for value in &mut values {
            *value = shortest(*value, self);
        }
        if values.iter().all(|value| *value == values[0]) {
            values.truncate(1);
        }
        let plain = Self { values, ..plain };
        (plain.contents() == packed).then(|| Self {
            values: plain.values,
            range: None,
            ..self.clone()
        })
    }

    /// The tensor with pseudo-random contents between its own finite extremes.
    pub fn summarised(&self) -> Self {
        let finite = self.outline().into_iter().filter(|number| number.as_f64().is_finite());
        let finite = Self { values: finite.collect(), ..Self::new(self.dtype, vec![i64::MAX]) };
        let has_span = |[low, high]: &[Number; 2]| (high.as_f64() - low.as_f64()).is_finite();
        let range = finite.extremes().filter(|ends| !finite.values.is_empty() && has_span(ends));
        Self { values: Vec::new(), range, ..self.clone() }
    }

    /// A contiguous tensor of the distinct elements that lie in `runs` along `axis`. `None` if the
    /// contents are computed, or an axis is longer than what is stored.
    pub fn cut(&self, axis: usize, runs: &[Run]) -> Option<Self> {
        let old = self.distinct_shape();
        let mut cut = Self::new(self.dtype, old.clone());
        let length = *old.get(axis).filter(|_| !self.is_empty())? as u64;
        let runs = if length == 1 { &[[0, 1]] } else { runs };
        runs.last().filter(|[_, end]| *end <= length)?;
        cut.shape[axis] = length_of(runs) as i64;
        if let Some(stored) = self.stored() {
            let mut description = stored.description().clone();
            (description.runs.len() == self.rank() && !stored.repeats()).then_some(())?;
            description.runs[axis] = pick_runs(&description.runs[axis], runs);
            cut.set_recipe(Recipe::Stored(Excerpt::of(description)));
            return Some(cut);
        }
        let values = self.all_values()?;
        let inner = old[axis + 1..].iter().product::<i64>() as usize;
        for block in values.chunks(length as usize * inner) {
            for &[start, end] in runs {
                cut.values.extend(&block[start as usize * inner..end as usize * inner]);
            }
        }
        Some(cut)
    }

    /// The tensor with `fill` for each distinct element whose row-major index is not in `kept`.
    pub fn filled_except(&self, kept: &[Run], fill: Number) -> Option<Self> {
        let (mut filled, fill) = (self.clone(), self.dtype.round(fill));
        if let Some(stored) = self.stored() {
            (stored.description().only.is_none() && !stored.repeats()).then_some(())?;
            let in_blob = |&[start, end]: &Run| [stored.source(start), stored.source(end - 1) + 1];
            let only = Some(Only { runs: kept.iter().map(in_blob).collect(), fill });
            let description = Description { only, ..stored.description().clone() };
            filled.set_recipe(Recipe::Stored(Excerpt::of(description)));
            return Some(filled);
        }
        let values = self.all_values()?;
        filled.values = vec![fill; if kept.is_empty() { 1 } else { values.len() }];
        for run in kept.iter().map(|&[start, end]| start as usize..end as usize) {
            filled.values.get_mut(run.clone())?.copy_from_slice(&values[run]);
        }
        Some(filled)
    }

    pub(crate) fn stored(&self) -> Option<Stored> {
        self.blob_id()?;
        if let Applied::Stored(stored) = self.applied()? { Some(stored) } else { None }
    }

    /// `values`, repeated to one for each distinct element.
    fn all_values(&self) -> Option<Vec<Number>> {
        let count = Self::new(self.dtype, self.distinct_shape()).numel()? as usize;
        let is_spelt = !self.values.is_empty() && self.shares().is_none();
        (is_spelt && count <= limits::MAX_INLINE_VALUES.max(self.values.len()))
            .then(|| self.values.iter().copied().cycle().take(count).collect())
    }
}

/// 0.1 for the float32 that is nearest to it, whose exact value has 17 digits.
fn shortest(number: Number, tensor: &Tensor) -> Number {
    let Number::Float(exact) = number else { return number };
    let short = Number::Float((exact as f32).to_string().parse().unwrap_or(exact));
    if tensor.dtype.encode(short) == tensor.dtype.encode(number) { short } else { number }
}
