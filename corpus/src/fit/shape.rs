//! Fitting a tensor's shape, format and view.

use npufuzz_contract::{ANY, ArgSpec, Demand, Expr, Facet};
use npufuzz_model::limits::MAX_RANK;
use npufuzz_model::{Arg, Direction, Format, Tensor};

use super::Member;
use crate::domain::{eval, int, ints, shapes};
use crate::view::{reshape, transpose};

impl Member<'_> {
    pub(super) fn shape(&self, tensor: &mut Tensor) {
        let mut wanted = self.wanted_shape(&tensor.shape);
        // Most outputs have all their lengths from a formula, which overrules the other facets.
        if let Some(shape) = wanted.take_if(|it| it.len() <= MAX_RANK && it.iter().all(|n| *n >= 0))
        {
            return reshape(tensor, shape);
        }
        let mut shape = with_rank(&tensor.shape, self.rank(tensor.rank(), wanted.as_deref()));
        if self.is_free(Facet::Empty) && self.spec.empty == Some(false) {
            shape.iter_mut().for_each(|length| *length = (*length).max(1));
        }
        if self.is_free(Facet::Size) {
            self.bound_lengths(&mut shape);
        }
        if self.is_free(Facet::Shape) {
            self.broadcast(&mut shape, &self.spec.broadcasts_with, false);
            self.broadcast(&mut shape, &self.spec.broadcasts_to, true);
            if let Some(count) = int(&self.spec.numel, &self.now) {
                hold_elements(&mut shape, count.max(0), self.spec);
            }
        }
        for (length, &wanted) in shape.iter_mut().zip(wanted.iter().flatten()) {
            *length = if wanted == ANY { *length } else { wanted.max(0) };
        }
        shape.truncate(MAX_RANK);
        reshape(tensor, shape);
    }

    /// The derived shape, or the best of those allowed.
    fn wanted_shape(&self, current: &[i64]) -> Option<Vec<i64>> {
        if !self.is_free(Facet::Shape) {
            return None;
        }
        ints(&self.spec.shape, &self.now).or_else(|| {
            let mut choices = shapes(&self.spec.shape_in, &self.now)?;
            let old_choices = self.then.and_then(|then| shapes(&self.spec.shape_in, &then));
            let fitting = |choices: &[Vec<i64>]| choices.iter().position(|c| fits(current, c));
            let same_rank = || choices.iter().position(|choice| choice.len() == current.len());
            let chosen = fitting(&choices).or_else(|| fitting(&old_choices?)).or_else(same_rank);
            let chosen = chosen.unwrap_or(0);
            (chosen < choices.len()).then(|| choices.swap_remove(chosen))
        })
    }

    fn rank(&self, current: usize, wanted: Option<&[i64]>) -> usize {
        if let Some(wanted) = wanted {
            return wanted.len();
        }
        if !self.is_free(Facet::Rank) {
            return current;
        }
        let derived = int(&self.spec.rank, &self.now).map(|rank| rank.clamp(0, MAX_RANK as i64));
        let nearest = || self.spec.ranks?.iter().min_by_key(|rank| rank.abs_diff(current));
        derived.map(|rank| rank as usize).or_else(nearest).unwrap_or(current)
    }

    fn bound_lengths(&self, shape: &mut [i64]) {
        let mut bound = |facet, fit: fn(i64, i64) -> i64| {
            let Some(bounds) = ints(facet, &self.now) else { return };
            for (length, &bound) in shape.iter_mut().rev().zip(bounds.iter().rev()) {
                *length = if bound < 0 { *length } else { fit(*length, bound) };
            }
        };
        bound(&self.spec.max_shape, i64::min);
        bound(&self.spec.min_shape, i64::max);
        bound(&self.spec.multiples, |length, unit| match length.checked_rem(unit) {
            Some(0) | None => length,
            Some(rest) => (length - rest).max(unit),
        });
    }

    fn broadcast(&self, shape: &mut Vec<i64>, facet: &Option<Expr>, one_way: bool) {
        let Some(other) = ints(facet, &self.now) else { return };
        let old_other = self.then.and_then(|then| ints(facet, &then)).unwrap_or_default();
        let old = self.old().and_then(Arg::as_tensor);
        let is_untouched = old.is_some_and(|old| old.shape == *shape);
        let takes_rank = self.spec.ranks.is_none_or(|ranks| ranks.contains(other.len()));
        if is_untouched && *shape == old_other && takes_rank {
            *shape = other.iter().map(|&length| length.max(0)).collect();
            return;
        }
        if one_way && shape.len() > other.len() {
            *shape = with_rank(shape, other.len());
        }
        let old_lengths = old_other.iter().rev().map(Some).chain(std::iter::repeat(None));
        for ((length, &other), old) in
            shape.iter_mut().rev().zip(other.iter().rev()).zip(old_lengths)
        {
            let follows = is_untouched && old == Some(&*length);
            if *length != 1 && (other != 1 || one_way || follows) {
                *length = other.max(0);
            }
        }
    }

    pub(super) fn format(&self, tensor: &mut Tensor) {
        let derived =
            eval(&self.spec.format, &self.now).and_then(|name| name.text().ok()?.parse().ok());
        if let Some(derived) = derived.filter(|_| self.is_free(Facet::FormatMatch)) {
            tensor.format = derived;
        } else if self.is_free(Facet::Format) {
            let formats = formats_for(self.spec, tensor.rank());
            if !formats.clone().any(|format| format == tensor.format) {
                let is_named = |format: &Format| format.rank().is_some();
                tensor.format =
                    formats.clone().find(is_named).or(formats.min()).unwrap_or_default();
            }
        }
    }

    pub(super) fn view(&self, tensor: &mut Tensor, was_transposed: bool) {
        let demand = self.fit.contract.transposition(self.param, &self.now);
        match demand.filter(|_| self.is_free(Facet::Strided)) {
            Some(Demand::Must) => return transpose(tensor),
            Some(Demand::May) if was_transposed => return transpose(tensor),
            Some(Demand::Never) if tensor.is_transposed_matrix() => tensor.strides = None,
            _ => {}
        }
        let is_written = self.fit.contract.signature.params[self.param].direction != Direction::In;
        let is_packed = tensor.dtype.bits() < 8;
        let is_unpromised = self.spec.strided != Some(true) && self.is_free(Facet::Strided);
        if demand.is_some() && tensor.is_transposed_matrix() {
            return;
        }
        if is_packed || is_unpromised || is_written && tensor.overlaps_itself() {
            tensor.strides = None;
        }
        if is_packed {
            tensor.offset = 0;
        }
    }
}

/// The listed formats that a tensor of this rank can have.
pub(crate) fn formats_for(spec: &ArgSpec, rank: usize) -> impl Iterator<Item = Format> + Clone {
    let listed = spec.formats.as_deref().unwrap_or(&[Format::Nd]);
    // A blocked format has rules of its own, so it takes a mode or a variant that lists it alone.
    let only_blocked = listed.iter().all(|format| format.is_blocked());
    let fits = move |format: &Format| {
        format.is_blocked() == only_blocked && format.rank().is_none_or(|own| own == rank)
    };
    listed.iter().copied().filter(fits)
}

/// Adds leading axes of length 1, or drops axes: those of length 1 first, then leading ones.
pub(crate) fn with_rank(shape: &[i64], rank: usize) -> Vec<i64> {
    if shape.len() == rank {
        return shape.to_vec();
    }
    let mut shape: Vec<_> = (shape.len()..rank).map(|_| 1).chain(shape.iter().copied()).collect();
    while shape.len() > rank {
        shape.remove(shape.iter().position(|&length| length == 1).unwrap_or(0));
    }
    shape
}

fn fits(shape: &[i64], wanted: &[i64]) -> bool {
    shape.len() == wanted.len() && shape.iter().zip(wanted).all(|(a, b)| a == b || *b == ANY)
}

/// Keeps the leading lengths that divide `count`, and gives the last axis the rest.
fn hold_elements(shape: &mut Vec<i64>, count: i64, spec: &ArgSpec) {
    if shape.iter().try_fold(1i64, |product, &length| product.checked_mul(length)) == Some(count) {
        return;
    }
    if shape.is_empty() && spec.ranks.is_none_or(|ranks| ranks.contains(1)) {
        shape.push(1);
    }
    let Some((last, leading)) = shape.split_last_mut() else { return };
    *last = count;
    for length in leading {
        *length = if last.checked_rem(*length) == Some(0) { *length } else { 1 };
        *last /= *length;
    }
}
