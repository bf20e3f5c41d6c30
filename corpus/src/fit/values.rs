//! Fitting numbers, strings, the order of an array and a tensor's contents.

use npufuzz_contract::{Contents, Facet};
use npufuzz_model::{Arg, CType, Case, Dtype, MaskStyle, Number, Recipe, Tensor};

use super::{Member, same};
use crate::domain::{Domain, int, number_type, store, texts};
use crate::draw::range_of;

/// Distinct or sorted contents are spelt out, so they are built for this many elements at most.
const MAX_ORDERED: u64 = 1 << 13;

impl Member<'_> {
    pub(super) fn text(&self, text: &mut String) {
        let choices = texts(&self.spec.one_of, &self.now);
        if let Some(first) = choices.first()
            && self.is_free(Facet::Value)
            && !choices.contains(&text.as_str())
        {
            *text = (*first).to_owned();
        }
    }

    pub(super) fn number(&self, ctype: CType, arg: &mut Arg) {
        if let Arg::Scalar(scalar) = arg {
            scalar.dtype = self.dtype(scalar.dtype, Dtype::fits_scalar);
        }
        let (Some(dtype), Some(number)) = (number_type(ctype, arg), arg.as_number()) else {
            return;
        };
        if self.is_free(Facet::Value) {
            let domain = Domain::new(self.spec, &self.now, dtype);
            let moved = domain.axes.and_then(|rank| self.moved(arg, rank));
            store(arg, dtype, domain.nearest(moved.unwrap_or(number)));
        }
    }

    /// The number by which an axis goes after the rank has changed.
    fn moved(&self, arg: &Arg, rank: i64) -> Option<Number> {
        let old_rank = int(&self.spec.axis_of, &self.then?)?.max(1);
        let axis = arg.as_number()?.as_i128() as i64;
        if old_rank == rank || self.old() != Some(arg) {
            return None;
        }
        let (position, at) = (axis.rem_euclid(old_rank), self.fit.moved_axis as i64);
        let moved = if position < at { position } else { (position + rank - old_rank).max(at) };
        Some((moved.min(rank - 1) - if axis < 0 { rank } else { 0 }).into())
    }

    /// An array's members in an order that its facets allow, if they are not yet.
    pub(super) fn ordered(&self, members: &[Arg]) -> Option<Vec<Arg>> {
        let (spec, ctype) = (self.spec, self.fit.contract.signature.params[self.param].ctype);
        let distinct = spec.distinct.unwrap_or(spec.axis_of.is_some());
        if !distinct && spec.sorted != Some(true) || !self.is_free(Facet::Order) {
            return None;
        }
        let mut numbers = members.iter().map(Arg::as_number).collect::<Option<Vec<_>>>()?;
        let domain = Domain::new(spec, &self.now, number_type(ctype, members.first()?)?);
        if distinct {
            numbers = made_distinct(&numbers, &domain);
        }
        if spec.sorted == Some(true) {
            sort(&mut numbers);
        }
        let mut ordered = members[..numbers.len()].to_vec();
        for (member, number) in ordered.iter_mut().zip(numbers) {
            store(member, domain.dtype, number);
        }
        let is_same =
            ordered.len() == members.len() && ordered.iter().zip(members).all(|(a, b)| same(a, b));
        (!is_same).then_some(ordered)
    }

    pub(super) fn contents(&self, tensor: &mut Tensor) {
        if !self.is_free(Facet::Contents) {
            return;
        }
        if self.fit.contract.structure(self.param, &self.now).is_some() {
            return;
        }
        let domain = Domain::new(self.spec, &self.now, tensor.dtype);
        if tensor.recipe().is_some() {
            if self.takes_recipe(tensor, &domain) {
                return;
            }
            tensor.range = None;
        }
        if !domain.is_bounded() {
            self.keep_guessed_indices_in_range(tensor, &domain);
        }
        // What stood at the end of its range stays at the end.
        let old = self.then.filter(|_| domain.high.is_some());
        let old_high = old.and_then(|then| Domain::new(self.spec, &then, tensor.dtype).high);
        let follow = |number| domain.high.filter(|_| Some(number) == old_high).unwrap_or(number);
        if tensor.values.is_empty() && !domain.choices.is_empty() {
            (tensor.values, tensor.range) = (domain.choices.clone(), None);
        } else if tensor.values.is_empty() && (domain.is_bounded() || tensor.range.is_some()) {
            let [low, high] = tensor.effective_range();
            tensor.range = Some(domain.narrow([low, follow(high)]));
        }
        tensor.values.iter_mut().for_each(|value| *value = domain.nearest(follow(*value)));
        if self.spec.distinct == Some(true) || self.spec.sorted == Some(true) {
            self.order_contents(tensor, &domain);
        }
    }

    /// Whether the facets allow what the tensor's recipe gives.
    fn takes_recipe(&self, tensor: &Tensor, domain: &Domain) -> bool {
        let style = tensor.recipe().and_then(Recipe::mask_style);
        let needs_float = matches!(style, Some(MaskStyle::Data(_) | MaskStyle::Additive));
        let is_ordered = self.spec.distinct == Some(true) || self.spec.sorted == Some(true);
        (tensor.dtype.is_float() || !needs_float)
            && !(is_ordered && style.is_some())
            && tensor.extremes().into_iter().flatten().all(|end| domain.contains(end))
    }

    /// Integers of unknown meaning may index any axis, so they stay below each length that is not
    /// the one in the known-good call.
    fn keep_guessed_indices_in_range(&self, tensor: &mut Tensor, domain: &Domain) {
        let may_index = matches!(self.spec.contents, None | Some(Contents::Index));
        let example =
            self.fit.contract.example().filter(|_| may_index && tensor.dtype.is_integer());
        let Some(example) = example else { return };
        let was_index = example.args[self.param].members().first().and_then(Arg::as_tensor);
        if !was_index.is_some_and(|old| matches!(old.dtype, Dtype::Int32 | Dtype::Int64)) {
            return;
        }
        let Some(shortest) = shortest_cut(example, self.case, self.param) else { return };
        let last =
            Domain { high: Some((shortest - 1).max(0).into()), choices: Vec::new(), ..*domain };
        tensor.values.iter_mut().for_each(|value| *value = last.nearest(*value));
        tensor.range = tensor.range.map(|range| last.narrow(range));
    }

    fn order_contents(&self, tensor: &mut Tensor, domain: &Domain) {
        let Some(count) = tensor.numel().filter(|count| (1..=MAX_ORDERED).contains(count)) else {
            // One value, repeated, is in order at any length.
            if !tensor.is_empty() && self.spec.distinct != Some(true) {
                (tensor.values, tensor.range) = (vec![range_of(tensor)[1]], None);
            }
            return;
        };
        if tensor.overlaps_itself() {
            tensor.strides = None;
        }
        let mut numbers: Vec<_> =
            tensor.pattern().into_iter().cycle().take(count as usize).collect();
        if self.spec.distinct == Some(true) {
            numbers = made_distinct(&numbers, domain);
        }
        if self.spec.sorted == Some(true) {
            sort(&mut numbers);
        }
        (tensor.values, tensor.range) = (numbers, None);
    }
}

/// The least length, outside one parameter, that is shorter than in the example.
fn shortest_cut(example: &Case, case: &Case, skipped: usize) -> Option<i64> {
    let others = case.tensors().filter(|(slot, _)| slot.param != skipped);
    let cuts = others.filter_map(|(slot, tensor)| {
        let old = example.tensor(slot).filter(|old| old.rank() == tensor.rank());
        let is_cut = |axis: &usize| old.is_none_or(|old| tensor.shape[*axis] < old.shape[*axis]);
        let cut = (0..tensor.rank()).filter(is_cut).map(|axis| tensor.shape[axis]).min();
        cut.or((old.is_none() && tensor.rank() == 0).then_some(1))
    });
    cuts.min()
}

fn sort(numbers: &mut [Number]) {
    numbers.sort_by(|left, right| left.as_f64().total_cmp(&right.as_f64()));
}

/// Replaces each repeat with the least number not yet taken, and drops it if none is left.
fn made_distinct(numbers: &[Number], domain: &Domain) -> Vec<Number> {
    let identity = |number: Number| match domain.axes {
        Some(rank) => number.as_i128().rem_euclid(rank.into()) as u64,
        None => domain.dtype.encode(number),
    };
    let first = domain.low.filter(|_| domain.axes.is_none()).map_or(0, Number::as_i128).max(0);
    let spares = (0..2 * numbers.len() as i128).map(|step| Number::Int(first.saturating_add(step)));
    let mut spares = spares.filter(|&spare| domain.contains(spare));
    let mut taken = std::collections::HashSet::with_capacity(numbers.len());
    let mut distinct = |number| {
        let mut candidates = std::iter::once(number).chain(&mut spares);
        candidates.find(|&candidate| taken.insert(identity(candidate)))
    };
    numbers.iter().filter_map(|&number| distinct(number)).collect()
}
