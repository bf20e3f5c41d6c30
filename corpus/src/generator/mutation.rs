//! Unusual things that a call may do without breaking a rule.

use npufuzz_model::{Arg, CType, Direction, Dtype, Slot, Strategy};

use super::draft::{Dependents, Draft};
use super::lengths::Lengths;
use super::numbers::extreme;
use super::sweep::Role;
use crate::dice::Dice;
use crate::domain::{Domain, int, number_type};
use crate::draw::{Draw, dtype_of, small_length};
use crate::fit::{DtypeFacets, formats_for};
use crate::place::{FactorKind, Place};
use crate::view::Layout;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Mutation {
    Rank,
    Presence,
    Count,
    LongList,
    Value,
    Dtype,
    Format,
    Resize,
    LongRow,
    ManyRows,
    /// Two axes beside a block or a vector, as matrix units see them.
    Blocks,
    Empty,
    ExtremeValue,
    /// Small integers of either sign, in all of one argument.
    Signs,
    View,
    Contents,
    Deterministic,
}

impl Draft<'_> {
    /// `None` if the call has nothing to mutate in this way.
    pub fn mutate(&mut self, mutation: Mutation) -> Option<()> {
        match mutation {
            Mutation::Rank => self.other_rank(),
            Mutation::Presence => self.other_presence(),
            Mutation::Count => {
                let count = self.dice.between(1, 5);
                self.other_count(count, false)
            }
            Mutation::LongList => {
                let count = self.long_list_length();
                self.other_count(count, true)
            }
            Mutation::Value => self.other_value(),
            Mutation::Dtype => self.other_dtype(),
            Mutation::Format => self.other_format(),
            Mutation::Resize => self.resize(),
            Mutation::LongRow => self.long_row(),
            Mutation::ManyRows => self.many_rows(),
            Mutation::Blocks => self.blocks(),
            Mutation::Empty => self.empty(false),
            Mutation::ExtremeValue => self.extreme_value(),
            Mutation::Signs => self.signs(),
            Mutation::View => self.view(),
            Mutation::Contents => self.special_contents(),
            Mutation::Deterministic => {
                self.set(Place::whole(0, FactorKind::Deterministic), &Arg::Bool(true))
            }
        }
    }

    /// With `regardless`, even where the page does not promise it.
    pub fn empty(&mut self, regardless: bool) -> Option<()> {
        let free = self.free_lengths();
        let allowed: Vec<_> = free
            .into_iter()
            .filter(|p| regardless || self.facets(p.param).empty == Some(true))
            .collect();
        let place = *self.dice.pick(&allowed)?;
        self.force(place, &0.into(), Dependents::Recomputed)
    }

    fn other_rank(&mut self) -> Option<()> {
        let slot = match self.dice.chance(0.3) {
            true => {
                self.pick(|draft, param, arg| draft.is_input(param) && arg.as_tensor().is_some())?
            }
            false => self.lead()?,
        };
        let place = Some(Place::at(slot, FactorKind::Rank)).filter(|&place| self.is_free(place))?;
        let (own, ranks) = (place.int(&self.case)? as usize, self.facets(slot.param).ranks);
        let allowed = (0..=8)
            .filter(|&rank| rank != own && ranks.map_or(rank > 0, |ranks| ranks.contains(rank)));
        let near = allowed.clone().filter(|rank| rank.abs_diff(own) == 1);
        let ends = allowed.clone().min().into_iter().chain(allowed.clone().max());
        let rank = match self.dice.below(4) {
            0 | 1 if self.has_model() => self.dice.among(near),
            0..3 => self.dice.among(ends),
            _ => self.dice.among(allowed),
        };
        self.set(place, &(rank? as i64).into())
    }

    fn other_presence(&mut self) -> Option<()> {
        let slot = self.pick(|draft, param, _| draft.facets(param).optional == Some(true))?;
        let is_null = self.case.args[slot.param] == Arg::Null;
        self.set(Place::whole(slot.param, FactorKind::Presence), &Arg::Bool(is_null))
    }

    fn long_list_length(&mut self) -> i64 {
        match self.dice.below(48) {
            _ if self.generator.settings.strategy == Strategy::Uniform => {
                self.dice.log_between(1, 2049)
            }
            0 => self.dice.one_of([512, 1024, 2048]) + self.dice.between(-1, 1),
            1..20 => self.dice.between(6, 70),
            _ => {
                self.dice.one_of([8, 16, 32, 32, 48, 50, 64, 64, 128, 256])
                    + self.dice.one_of([0, 1, 1, -1])
            }
        }
    }

    fn other_count(&mut self, count: i64, only_tensors: bool) -> Option<()> {
        let params = self.contract.signature.params.iter().enumerate();
        let lists = params.filter(|(_, param)| {
            param.ctype == CType::TensorList || !only_tensors && param.ctype.member().is_some()
        });
        let places: Vec<_> = lists
            .map(|(param, _)| Place::whole(param, FactorKind::Count))
            .filter(|&p| self.is_free(p))
            .collect();
        let place = *self.dice.pick(&places)?;
        let count =
            count.min(int(&self.facets(place.param).max_length, &self.scope()).unwrap_or(count));
        if count > 8 {
            self.stretch(Role::Row, 3, true);
            self.afford(count * 64);
        }
        self.set(place, &count.into())
    }

    fn other_value(&mut self) -> Option<()> {
        let slot = self.pick(|_, _, arg| !matches!(arg, Arg::Tensor(_) | Arg::Null))?;
        let (place, spec) = (Place::at(slot, FactorKind::Value), self.facets(slot.param));
        let mut draw = Draw::new(self.contract, self.generator.soc, self.dice);
        let drawn = draw.member(&self.case, slot.param, slot.member.unwrap_or(0), &spec);
        let value = match (place.arg(&self.case)?.as_number(), drawn.as_number()) {
            // The contract offers nothing but the example's value.
            (Some(own), Some(drawn)) if own == drawn => match (place.arg(&self.case)?, own) {
                (Arg::Bool(own), _) => Arg::Bool(!own),
                (_, npufuzz_model::Number::Int(own)) => {
                    Arg::Int(self.dice.one_of([own + 1, own - 1, 0, 1, 2, -1]))
                }
                (_, own) => Arg::Float(own.as_f64() * self.dice.one_of([0.25, 0.5, 1.5, 2.0])),
            },
            (_, Some(drawn)) => drawn.into(),
            _ => drawn,
        };
        self.set(place, &value)
    }

    fn extreme_value(&mut self) -> Option<()> {
        let slot =
            self.pick(|_, _, arg| arg.as_number().is_some() && !matches!(arg, Arg::Bool(_)))?;
        let place = Place::at(slot, FactorKind::Value);
        let value = extreme(&self.value_domain(place)?, self.dice)?;
        self.at_boundary = true;
        self.set(place, &value.into())
    }

    fn signs(&mut self) -> Option<()> {
        const MAX_MEMBERS: usize = 8;
        let slot = self.pick(|draft, param, arg| {
            let spec = draft.facets(param);
            matches!(arg, Arg::Int(_)) && spec.axis_of.is_none() && spec.one_of.is_none()
        })?;
        let members = self.case.args[slot.param].members().len().min(MAX_MEMBERS);
        for member in 0..members {
            let slot = Slot { member: slot.member.and(Some(member)), ..slot };
            let (place, value) = (Place::at(slot, FactorKind::Value), self.dice.between(-2, 2));
            if self.value_domain(place)?.contains(value.into()) {
                self.set(place, &value.into());
            }
        }
        self.at_boundary = true;
        Some(())
    }

    pub fn value_domain(&self, place: Place) -> Option<Domain> {
        let dtype =
            number_type(self.contract.signature.params[place.param].ctype, place.arg(&self.case)?)?;
        Some(Domain::new(
            &self.facets(place.param),
            &self.scope().at_member(place.member.unwrap_or(0)),
            dtype,
        ))
    }

    fn other_dtype(&mut self) -> Option<()> {
        let is_typed = |draft: &Self, param: usize, arg: &Arg| {
            draft.contract.signature.params[param].ctype != CType::Text && dtype_of(arg).is_some()
        };
        let slot = if self.dice.chance(0.5) { self.lead()? } else { self.pick(is_typed)? };
        let (place, spec) = (Place::at(slot, FactorKind::Dtype), self.facets(slot.param));
        let listed: Vec<_> = DtypeFacets::new(&spec, &self.scope()).allowed().collect();
        let dtype = *self
            .dice
            .pick(&listed)
            .filter(|_| spec.dtypes.is_some() || self.contract.spec.complete)?;
        self.set(place, &dtype.into())
    }

    fn other_format(&mut self) -> Option<()> {
        let slot = self.pick(|draft, param, arg| {
            arg.as_tensor().is_some() && draft.facets(param).formats.is_some()
        })?;
        let format = self
            .dice
            .among(formats_for(&self.facets(slot.param), self.case.tensor(slot)?.rank()))?;
        self.set(Place::at(slot, FactorKind::Format), &Arg::Text(format.to_string()))
    }

    fn resize(&mut self) -> Option<()> {
        let mut free = self.free_lengths();
        self.dice.shuffle(&mut free);
        free.truncate(1 + self.dice.below(3));
        let is_uniform = self.generator.settings.strategy == Strategy::Uniform;
        let most = (self.generator.settings.max_bytes / 8).clamp(1, 1 << 60) as i64;
        let mut room = if is_uniform { self.dice.log_between(1, most) } else { 512 };
        for place in free {
            let length = if is_uniform {
                self.dice.log_between(1, room)
            } else {
                small_length(self.dice, room)
            };
            room /= length;
            self.set(place, &length.into());
        }
        Some(())
    }

    pub fn lead_dtype(&self) -> Dtype {
        self.lead()
            .and_then(|lead| self.case.tensor(lead))
            .map_or(Dtype::Float32, |tensor| tensor.dtype)
    }

    fn long_row(&mut self) -> Option<()> {
        let (soc, dtype) = (self.generator.soc, self.lead_dtype());
        let buffer = (soc.buffer_bytes() * 8 / u64::from(dtype.bits().max(16))) as i64;
        let length = match self.dice.below(16) {
            0 => buffer + self.dice.between(-64, 2048),
            // A wrong test of whether a row fits shows just short of the limit, as often as past it.
            1..6 => {
                let bytes = self.dice.one_of([4, 4, 8, 8, 8, 6, 12, 12, 16, 16, 24, 32]);
                let distance = self.dice.log_between(1, 512) - 1;
                soc.buffer_bytes() as i64 / bytes + distance * self.dice.one_of([-1, 1])
            }
            6..9 => early(&Lengths::of(soc, dtype).landmarks, self.dice) + self.dice.between(-1, 1),
            9..12 => self.dice.between(8193, 20_000),
            _ => self.dice.log_between(257, 8192),
        };
        let role = self.dice.one_of([Role::Row, Role::Row, Role::Named, Role::Named, Role::Any]);
        self.stretch(role, length, true).or_else(|| self.stretch(Role::Row, length, true))
    }

    fn many_rows(&mut self) -> Option<()> {
        let cores = *self.dice.pick(self.generator.cores)? as i64;
        let rows = match self.dice.below(16) {
            0 => self.dice.one_of([65_536, 65_536, cores * 256]) + self.dice.between(0, 64),
            1..4 => self.dice.one_of([2048, 4096, 4096]) + self.dice.between(-1, 2),
            4..7 => 256 + self.dice.between(-1, 2),
            7..12 => cores * self.dice.between(1, 3) + self.dice.between(-1, 3),
            _ => self.dice.log_between(20, 4000),
        };
        let width = small_length(self.dice, ((1 << 15) / rows).max(3));
        let role = self.dice.one_of([Role::Row, Role::Named]);
        self.stretch(role, width, true).or_else(|| self.stretch(Role::Row, width, true));
        let free = self.free_lengths();
        let short: Vec<_> =
            free.iter().copied().filter(|place| place.int(&self.case) != Some(width)).collect();
        let place = *self.dice.pick(&short[..short.len().min(2)]).or(free.first())?;
        self.afford(rows * width);
        self.lengthen(place, rows)
    }

    fn blocks(&mut self) -> Option<()> {
        let mut length =
            || self.dice.one_of([16, 16, 32, 48, 64, 64, 128, 256]) + self.dice.between(-1, 1);
        let lengths = [length(), length(), length().min(65)];
        self.stretch(Role::Row, lengths[0], true)?;
        let mut free = self.free_lengths();
        free.retain(|place| place.int(&self.case) != Some(lengths[0]));
        self.dice.shuffle(&mut free);
        self.afford(lengths[0] * lengths[1] / 2);
        let first = *free.first()?;
        // A third only in another tensor, as in a product of matrices.
        if let Some(&third) = free.iter().find(|place| place.param != first.param) {
            self.lengthen(third, lengths[2]);
        }
        self.lengthen(first, lengths[1])
    }

    fn view(&mut self) -> Option<()> {
        let slot = self.pick(|draft, param, arg| {
            arg.as_tensor().is_some_and(|tensor| tensor.numel() != Some(1))
                && draft.facets(param).strided == Some(true)
        });
        let (slot, layouts) = match slot {
            Some(slot) => (slot, &Layout::ALL[1..]),
            None => (self.lead()?, &[Layout::Offset][..]),
        };
        self.lay_out(slot, layouts)?;
        self.refit(slot.param);
        Some(())
    }

    /// Gives a tensor one of these layouts. What is written never overlaps itself.
    pub fn lay_out(&mut self, slot: Slot, layouts: &[Layout]) -> Option<()> {
        let is_read_only = self.contract.signature.params[slot.param].direction == Direction::In;
        let possible = layouts.iter().filter(|&&layout| is_read_only || layout != Layout::Expanded);
        let (layout, tensor) = (self.dice.among(possible)?, self.case.tensor_mut(slot)?);
        layout.apply(tensor, self.dice).or_else(|| Layout::Strided.apply(tensor, self.dice))?;
        self.budget = self.budget.saturating_mul(2);
        self.at_boundary = true;
        Some(())
    }
}

/// An entry of a table, the early ones more often.
pub(super) fn early<T: Copy + Default>(table: &[T], dice: &mut Dice) -> T {
    let position = dice.log_between(8, table.len() as i64 + 7) - 8;
    table.get(position as usize).copied().unwrap_or_default()
}
