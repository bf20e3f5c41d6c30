//! Unusual contents of a tensor, as far as their meaning allows.

use npufuzz_contract::Contents;
use npufuzz_model::{Arg, Dtype, MaskStyle, Number, Recipe, Slot, Tensor, pattern_fraction};

use super::draft::Draft;
use super::numbers::{extreme, float_limits, inexact, outside, special};
use super::sweep::Role;
use crate::dice::Dice;
use crate::domain::{Domain, spelt};
use crate::draw::{range_like, range_of};
use crate::place::{FactorKind, Place};

/// Of the tensors of data that get unusual contents.
const RAGGED_SHARE: f64 = 0.1;

impl Draft<'_> {
    /// Special values for data, the ends of the range for all else.
    pub fn special_contents(&mut self) -> Option<()> {
        let slot =
            self.pick(|draft, param, arg| draft.is_input(param) && arg.as_tensor().is_some())?;
        if self.contract.structure(slot.param, &self.scope()).is_some() {
            self.restructure();
            return Some(());
        }
        let (domain, meaning) = self.domain_of(slot)?;
        let (tensor, dice) = (self.case.tensor_mut(slot)?, &mut *self.dice);
        match meaning {
            Some(Contents::Data) if takes_ragged_rows(tensor, &domain) => mask_rows(tensor, dice),
            Some(Contents::Data) if dice.chance(0.35) => shift_range(tensor, &domain, dice),
            Some(Contents::Data) => {
                let specials = [0; 3].map(|_| special_data(&domain, dice));
                sprinkle(tensor, &specials[..1 + dice.below(3)], dice);
            }
            Some(Contents::Index | Contents::Count | Contents::Probability)
                if domain.is_bounded() =>
            {
                let limit = |number: Number| {
                    number.as_f64().abs() <= 65_536.0 || Some(number) == domain.high
                };
                let is_open_index = meaning == Some(Contents::Index) && domain.high.is_none();
                let ends = [0; 2]
                    .map(|_| extreme(&domain, dice).filter(|&end| limit(end) && !is_open_index));
                sprinkle(tensor, &ends.into_iter().flatten().collect::<Vec<_>>(), dice);
            }
            _ => sprinkle(tensor, &range_of(tensor)[dice.below(2)..], dice),
        }
        self.at_boundary = true;
        self.refit(slot.param);
        Some(())
    }

    /// Whether the lead is data of which an argument names an axis, as in a softmax or a sort.
    pub fn has_scores(&self) -> bool {
        self.lead().is_some_and(|lead| {
            self.facets(lead.param).contents == Some(Contents::Data)
                && self.case.tensor(lead).is_some_and(|it| has_infinity(it.dtype) && it.rank() > 0)
                && !self.named_axes(lead).is_empty()
        })
    }

    /// Scores as a model has them after a mask: a long last axis beside a power of two, where
    /// kernels change their method, and any value for the integers that it bounds.
    pub fn masked_scores(&mut self) -> Option<()> {
        let length = (1 << self.dice.between(10, 14)) + self.dice.one_of([1, 1, 0, -1]);
        self.name_axis(-1);
        self.stretch(Role::Named, length, true)?;
        for param in (0..self.case.args.len()).filter(|&param| self.contract.reads(param) != 0) {
            let place = Place::whole(param, FactorKind::Value);
            let domain = place.int(&self.case).and_then(|_| self.value_domain(place));
            if let Some(high) = domain.filter(|it| it.axes.is_none()).and_then(|it| it.high) {
                let value = self.dice.between(1, high.as_i128().min(length.into()) as i64);
                self.set(place, &value.into());
            }
        }
        let lead = self.lead()?;
        mask_rows(self.case.tensor_mut(lead)?, self.dice);
        self.refit(lead.param);
        Some(())
    }

    /// Contents that break their bounds or their order.
    pub fn wrong_contents(&mut self, slot: Slot) -> Option<()> {
        let ((domain, meaning), spec) = (self.domain_of(slot)?, self.facets(slot.param));
        let structure = self.contract.structure(slot.param, &self.scope()).and_then(Result::ok);
        let (tensor, dice) = (self.case.tensor_mut(slot)?, &mut *self.dice);
        if let Some(structure) = structure {
            // One number is off, and the rest as they were.
            let past = structure
                .among
                .or(structure.total)
                .or(structure.max_total.map(|it| it.saturating_add(1)));
            let mut values = Vec::from_iter(tensor.elements().take(1 << 12));
            let at = dice.below(values.len());
            let own = values.get(at)?.as_i128() as i64;
            let wrong = dice.one_of([-1, own.saturating_add(1), past.unwrap_or(2)]);
            values[at] = spelt(tensor.dtype, wrong.into());
            (tensor.values, tensor.range) = (values, None);
            self.pin(Place::at(slot, FactorKind::Contents));
            return Some(());
        }
        let is_control = matches!(meaning, Some(Contents::Count | Contents::Probability));
        let wrong = match outside(&domain, dice) {
            None if is_control => spelt(domain.dtype, dice.one_of([0, 0, -1, 2]).into()),
            None if spec.distinct == Some(true) || spec.sorted == Some(true) => range_of(tensor)[1],
            wrong => wrong?,
        };
        sprinkle(tensor, &[wrong], dice);
        self.pin(Place::at(slot, FactorKind::Contents));
        Some(())
    }

    /// New ordinary contents for each input, within its present range.
    pub fn reseed(&mut self) {
        for param in (0..self.case.args.len()).filter(|&param| {
            self.contract.signature.params[param].direction != npufuzz_model::Direction::Out
        }) {
            let spec = self.facets(param);
            for tensor in
                self.case.args[param].members_mut().iter_mut().filter_map(Arg::as_tensor_mut)
            {
                // The order of integers may mean something, as in offsets.
                if !tensor.dtype.is_integer()
                    && !self.contract.is_extended(param)
                    && spec
                        .sorted
                        .or(spec.distinct)
                        .or(spec.one_of.as_ref().map(|_| true))
                        .is_none()
                {
                    (tensor.range, tensor.values) = (Some(range_like(tensor)), Vec::new());
                }
                tensor.seed =
                    if tensor.values.is_empty() { self.dice.below(1 << 16) as u64 } else { 0 };
            }
        }
    }

    fn domain_of(&self, slot: Slot) -> Option<(Domain, Option<Contents>)> {
        let (spec, scope) =
            (self.facets(slot.param), self.scope().at_member(slot.member.unwrap_or(0)));
        Some((Domain::new(&spec, &scope, self.case.tensor(slot)?.dtype), spec.contents))
    }
}

fn has_infinity(dtype: Dtype) -> bool {
    matches!(dtype, Dtype::Float16 | Dtype::Bfloat16 | Dtype::Float32 | Dtype::Float64)
}

/// The seed decides, and not the dice, so that the cases without such rows do not depend on this.
fn takes_ragged_rows(tensor: &Tensor, domain: &Domain) -> bool {
    let row = tensor.shape.last().map_or(0, |&length| length as u64);
    has_infinity(tensor.dtype)
        && row > 1
        && !domain.is_bounded()
        && pattern_fraction(tensor.seed, row) < RAGGED_SHARE
}

/// Each row ends in a run of -inf, as scores do after a mask. Now and then a whole row does.
fn mask_rows(tensor: &mut Tensor, dice: &mut Dice) {
    let style =
        MaskStyle::Data(range_of(tensor).map(|bound| bound.as_f64().clamp(-6e4, 6e4) as f32));
    tensor.set_recipe(Recipe::Ragged { least: 1, empty: dice.one_of([0, 0, 0, 15]), style });
}

fn special_data(domain: &Domain, dice: &mut Dice) -> Number {
    let number = match domain.dtype.integer_range() {
        Some((least, greatest)) => {
            let inexact = inexact(domain.dtype, dice);
            Number::Int(dice.one_of([least, greatest, inexact, inexact, -inexact, 0, -1]))
        }
        None if dice.chance(0.6) => {
            dice.one_of([f64::NAN, f64::INFINITY, f64::NEG_INFINITY]).into()
        }
        None if dice.chance(0.4) => float_limits(domain.dtype).0.into(),
        None => special(domain.dtype, dice),
    };
    domain.nearest(number)
}

/// All negative, so that a padding of zeros wins a maximum; large, so that an exponential
/// overflows; tiny; or far from zero with little spread.
fn shift_range(tensor: &mut Tensor, domain: &Domain, dice: &mut Dice) {
    let ranges = [
        [-8.0, -0.5],
        [-8.0, -0.5],
        [-120.0, 120.0],
        [90.0, 120.0],
        [-120.0, -90.0],
        [-1e-3, 1e-3],
        [1000.0, 1004.0],
        [0.0, 1.0],
    ];
    let range = dice.one_of(ranges).map(Number::from);
    (tensor.range, tensor.values) = (Some(domain.narrow(range)), Vec::new());
}

/// Fills the tensor with the numbers alone, or puts them among its ordinary contents.
fn sprinkle(tensor: &mut Tensor, numbers: &[Number], dice: &mut Dice) {
    // A prime period puts each number in every lane of a vector in turn.
    let mut values: Vec<_> = match (tensor.recipe(), dice.one_of([3, 7, 13])) {
        (Some(_), period) => tensor.elements().take(period).collect(),
        (None, period) => tensor.pattern().into_iter().take(period).collect(),
    };
    if numbers.is_empty() {
        return;
    } else if values.len() <= numbers.len() || dice.chance(0.35) {
        values = numbers.to_vec();
    } else {
        values.iter_mut().for_each(|value| *value = tensor.dtype.round(*value));
        for &number in numbers {
            let at = dice.below(values.len());
            values[at] = number;
        }
    }
    (tensor.values, tensor.range, tensor.seed) = (values, None, 0);
}
