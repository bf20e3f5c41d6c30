//! The single changes that may break a rule. The judge says whether one did.

use npufuzz_contract::{ArgSpec, Contents, Contract};
use npufuzz_model::{Arg, CType, Direction, Dtype, Format, Slot, Strategy};

use super::draft::{Dependents, Draft};
use super::numbers::{outside, special};
use crate::domain::{int, texts};
use crate::fit::DtypeFacets;
use crate::place::{FactorKind, Place};
use crate::view::{Layout, reshape};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Violation {
    param: usize,
    kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Null,
    NullMember,
    EmptyList,
    Count,
    RepeatedMember,
    Dtype,
    RankZero,
    RankNine,
    Rank,
    Length,
    Empty,
    Format,
    View,
    Value,
    Contents,
    /// Of the named size whose position stands for the parameter's.
    Size,
    Combination,
}

impl Violation {
    /// By kind, then by parameter, the most fruitful kinds first and some of them twice.
    pub fn all(contract: &Contract) -> Vec<Self> {
        use Kind::*;
        #[rustfmt::skip]
        let kinds = [
            NullMember, EmptyList, RankZero, Value, Length, Null, Empty, NullMember, Dtype, Count,
            Rank, Value, RankNine, Length, RepeatedMember, Contents, Format, Dtype, Value, View,
        ];
        let each_param =
            |kind| (0..contract.signature.params.len()).map(move |param| Self { param, kind });
        let of_params = kinds.into_iter().flat_map(each_param);
        let sizes = contract.modal().map_or(0, |modal| modal.size_names().len());
        let of_modes = (0..sizes).map(|param| Self { param, kind: Size });
        let of_modes = of_modes.chain(
            contract.modes().into_iter().map(|_| Self { param: 0, kind: Combination }).take(8),
        );
        let of_modes = Vec::from_iter(of_modes);
        let of_params = Vec::from_iter(of_params.filter(|violation| violation.applies(contract)));
        // These have their turn again after each fifty of the others.
        of_params.chunks(50).flat_map(|run| of_modes.iter().chain(run)).copied().collect()
    }

    /// Whether the host cannot see it, so that the kernel has to cope.
    pub fn reaches_kernel(self) -> bool {
        self.kind == Kind::Contents
    }

    fn applies(self, contract: &Contract) -> bool {
        let param = &contract.signature.params[self.param];
        let (ctype, member) = (param.ctype, param.ctype.member().unwrap_or(param.ctype));
        // Once it is there at all, the call is in no described mode.
        let is_absent = |spec: &ArgSpec| spec.absent == Some(true);
        let mut layers = contract.layers(self.param);
        if contract.modal().is_some()
            && layers.next().is_some_and(is_absent)
            && layers.next().is_none()
        {
            return self.kind == Kind::Null && ctype.is_pointer()
                || matches!(self.kind, Kind::Empty | Kind::RankZero) && member == CType::Tensor;
        }
        match self.kind {
            Kind::Null => ctype.is_pointer(),
            Kind::NullMember => ctype != member && member.is_pointer(),
            Kind::EmptyList | Kind::Count => ctype != member,
            Kind::RepeatedMember => ctype == CType::IntArray,
            Kind::Dtype => matches!(member, CType::Tensor | CType::Scalar | CType::DataType),
            Kind::Value => !matches!(member, CType::Tensor | CType::Bool | CType::DataType),
            Kind::Contents => {
                let is_read = member == CType::Tensor && param.direction != Direction::Out;
                is_read
                    && (contract.is_extended(self.param)
                        || contract.layers(self.param).any(restricts_contents))
            }
            _ => member == CType::Tensor,
        }
    }

    pub fn apply(self, draft: &mut Draft<'_>, dependents: Dependents) -> Option<()> {
        match self.kind {
            Kind::Size => draft.wrong_size(self.param),
            Kind::Combination => draft.wrong_combination(),
            _ => self.commit(draft, dependents),
        }?;
        draft.bound_guessed_indices();
        Some(())
    }

    fn commit(self, draft: &mut Draft<'_>, dependents: Dependents) -> Option<()> {
        let (param, is_null) = (self.param, draft.case.args[self.param] == Arg::Null);
        let presence = Place::whole(param, FactorKind::Presence);
        if is_null {
            draft.force(presence, &Arg::Bool(true), Dependents::Recomputed)?;
        }
        // What derives from a tensor's axes has no recipe at rank 0, and fits best with one element.
        let is_guided = draft.generator.settings.strategy == Strategy::Search;
        if self.kind == Kind::RankZero && is_guided && draft.dice.chance(0.7) {
            let ones: Vec<_> = draft.free_lengths().into_iter().map(|place| (place, 1)).collect();
            draft.set_lengths(&ones);
        }
        let (place, value) = match self.kind {
            // For a pointer that must be null, supplying it was the violation.
            Kind::Null if is_null && draft.facets(param).absent == Some(true) => return Some(()),
            Kind::Null => (presence, Arg::Bool(false)),
            Kind::EmptyList => (Place::whole(param, FactorKind::Count), 0.into()),
            Kind::Count => {
                (Place::whole(param, FactorKind::Count), wrong_count(draft, param).into())
            }
            _ => {
                let slot = draft.member_of(param)?;
                match self.kind {
                    Kind::Contents => return draft.wrong_contents(slot),
                    Kind::View => return draft.lay_out(slot, &Layout::ALL[2..]),
                    Kind::Length if dependents == Dependents::Kept && draft.dice.chance(0.25) => {
                        return rearrange(draft, slot);
                    }
                    Kind::Rank if dependents == Dependents::Kept && draft.dice.chance(0.5) => {
                        return append_axis(draft, slot);
                    }
                    _ => self.change(draft, slot)?,
                }
            }
        };
        draft.force(place, &value, dependents)
    }

    fn change(self, draft: &mut Draft<'_>, slot: Slot) -> Option<(Place, Arg)> {
        let at = |kind| Place::at(slot, kind);
        let rank = at(FactorKind::Rank).int(&draft.case).unwrap_or(0);
        let length = at(FactorKind::Length { axis: draft.dice.below(rank as usize) });
        Some(match self.kind {
            Kind::NullMember => (at(FactorKind::Presence), Arg::Bool(false)),
            Kind::RepeatedMember => {
                let other = draft.member_of(slot.param).filter(|other| *other != slot)?;
                let own = Place::at(other, FactorKind::Value).int(&draft.case)?;
                let axes = int(&draft.facets(slot.param).axis_of, &draft.scope())
                    .filter(|_| draft.dice.chance(0.5));
                let alias = axes.map_or(own, |rank| if own < 0 { own + rank } else { own - rank });
                (at(FactorKind::Value), alias.into())
            }
            Kind::Dtype => (at(FactorKind::Dtype), wrong_dtype(draft, slot)?.into()),
            Kind::RankZero => (at(FactorKind::Rank), 0.into()),
            Kind::RankNine => (at(FactorKind::Rank), 9.into()),
            Kind::Rank => {
                let listed = draft
                    .facets(slot.param)
                    .ranks
                    .map(|ranks| ranks.iter().map(|rank| rank as i64));
                let (least, most) =
                    listed.and_then(|ranks| ranks.clone().min().zip(ranks.max())).unwrap_or((1, 4));
                (
                    at(FactorKind::Rank),
                    draft.dice.one_of([rank - 1, rank + 1, least - 1, most + 1]).into(),
                )
            }
            Kind::Length => (length, wrong_length(draft, length)?.into()),
            Kind::Empty => (length, 0.into()),
            Kind::Format => {
                let named =
                    Format::ALL.iter().filter(|format| format.rank() == Some(rank as usize));
                let format = draft.dice.among(named).filter(|_| !draft.dice.chance(0.3));
                let format = format.or_else(|| draft.dice.pick(Format::ALL))?;
                (at(FactorKind::Format), Arg::Text(format.to_string()))
            }
            _ => (at(FactorKind::Value), wrong_value(draft, at(FactorKind::Value))?),
        })
    }
}

fn restricts_contents(spec: &ArgSpec) -> bool {
    spec.is_bounded()
        || spec.sorted.or(spec.distinct) == Some(true)
        || matches!(spec.contents, Some(Contents::Count | Contents::Probability))
}

fn wrong_count(draft: &mut Draft<'_>, param: usize) -> i64 {
    let own = draft.case.args[param].members().len() as i64;
    let past = int(&draft.facets(param).max_length, &draft.scope())
        .map_or(9, |most| most.saturating_add(1));
    draft.afford(past.min(4096) * 64);
    draft.dice.one_of([own - 1, own - 1, own + 1, own + 1, 1, past])
}

fn wrong_dtype(draft: &mut Draft<'_>, slot: Slot) -> Option<Dtype> {
    let (own, spec) =
        (Place::at(slot, FactorKind::Dtype).read(&draft.case)?, draft.facets(slot.param));
    let facets = DtypeFacets::new(&spec, &draft.scope());
    // The sixteen types of the promotion table come first in the enum.
    let pool = match draft.dice.below(4) {
        0 => Dtype::ALL,
        1 => facets.listed.unwrap_or(&Dtype::ALL[..8]),
        _ => &Dtype::ALL[..16],
    };
    let others = pool.iter().copied().filter(|&dtype| Arg::from(dtype) != own);
    let wrong = draft.dice.among(others.clone().filter(|&dtype| !facets.allows(dtype)));
    wrong.or_else(|| draft.dice.among(others))
}

fn wrong_length(draft: &mut Draft<'_>, place: Place) -> Option<i64> {
    let (own, spec) = (place.int(&draft.case)?, draft.facets(place.param));
    let FactorKind::Length { axis } = place.kind else { return None };
    let from_end = place.tensor(&draft.case)?.rank() - axis;
    let most = crate::domain::ints(&spec.max_shape, &draft.scope())
        .and_then(|all| all.iter().rev().nth(from_end - 1).copied());
    if let Some(most) = most.filter(|&most| most > 0 && draft.dice.chance(0.3)) {
        draft.afford(most);
        draft.may_be_huge = true;
        return most.checked_add(1);
    }
    // An extreme value may have made a derived length as great as a length can be.
    let longer = own.saturating_add(1);
    let near = [longer, longer, own - 1, own - 1, own.saturating_mul(2), 1];
    draft.dice.among(near.into_iter().filter(|&length| length != own && length > 0))
}

/// As many elements in another shape, which a check of the count alone lets through.
fn rearrange(draft: &mut Draft<'_>, slot: Slot) -> Option<()> {
    let tensor = draft.case.tensor_mut(slot)?;
    let mut shape: Vec<_> = tensor.shape.iter().rev().copied().collect();
    if shape == tensor.shape || draft.dice.chance(0.3) {
        shape = vec![tensor.numel()? as i64];
    }
    (shape != tensor.shape).then(|| reshape(tensor, shape))
}

/// The right lengths and one more, which a check of each expected axis lets through.
fn append_axis(draft: &mut Draft<'_>, slot: Slot) -> Option<()> {
    let length = draft.dice.one_of([1, 2]);
    let tensor = draft.case.tensor_mut(slot)?;
    let shape = [&tensor.shape[..], &[length]].concat();
    reshape(tensor, shape);
    Some(())
}

fn wrong_value(draft: &mut Draft<'_>, place: Place) -> Option<Arg> {
    if let Arg::Text(own) = place.arg(&draft.case)? {
        let is_listed = texts(&draft.facets(place.param).one_of, &draft.scope())
            .contains(&own.to_uppercase().as_str());
        let other_case = if is_listed { own.to_lowercase() } else { own.to_uppercase() };
        let choices = [String::new(), other_case, format!("{own}_"), "x".repeat(300)];
        return draft.dice.pick(&choices).cloned().map(Arg::Text);
    }
    let domain = draft.value_domain(place)?;
    let number = outside(&domain, draft.dice).unwrap_or_else(|| {
        let lengths = draft
            .case
            .tensors()
            .flat_map(|(_, tensor)| tensor.shape.iter().copied().chain([tensor.rank() as i64]));
        let lengths: Vec<_> = lengths.take(32).collect();
        // An integer of unknown meaning may well be an axis or a position.
        match draft
            .dice
            .pick(&lengths)
            .filter(|_| domain.dtype.is_integer() && draft.dice.chance(0.25))
        {
            Some(&length) => {
                draft.dice.one_of([length, length.saturating_add(1), -length - 1]).into()
            }
            None => special(domain.dtype, draft.dice),
        }
    });
    draft.may_be_huge = true;
    Some(number.into())
}
