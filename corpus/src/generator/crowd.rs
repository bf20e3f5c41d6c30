//! Very many groups or list members. Tiling keeps a table of them in the buffer or in its own
//! data, and a first phase often cuts a long list into several launches.

use npufuzz_model::limits::MAX_LIST_LENGTH;
use npufuzz_model::{Arg, CType};

use super::draft::Draft;
use super::grid::sized;
use super::sweep::Role;
use crate::domain::int;
use crate::draw::small_length;
use crate::place::{FactorKind, Place};

#[derive(Clone, Copy)]
pub(super) enum Crowd {
    /// A vector beside the lead, with a length of its own.
    Groups(Place),
    /// A list of tensors.
    Members(Place),
    /// An array with the size of each member of a list.
    Parts(Place),
    /// A list whose length derives from the lead's shape.
    Pieces,
    /// Any other array without a bound.
    Entries(Place),
}

impl Draft<'_> {
    /// `None` if the call has nothing of which there can be very many.
    pub fn crowd(&mut self) -> Option<Crowd> {
        let crowds = self.crowds();
        let crowd = *self.dice.pick(&crowds)?;
        match crowd {
            Crowd::Groups(place) => self.many_groups(place),
            Crowd::Members(place) => self.many_members(place),
            Crowd::Parts(place) => self.many_parts(place),
            Crowd::Pieces => {
                let length = self.member_count(None) * self.dice.between(1, 3);
                self.cut_axis(length)
            }
            Crowd::Entries(place) => {
                let count = sized(self.dice, 64, MAX_LIST_LENGTH as i64);
                self.afford(count * 64);
                self.set(place, &count.into())
            }
        }?;
        self.at_boundary = true;
        Some(crowd)
    }

    fn crowds(&self) -> Vec<Crowd> {
        let (params, lead) = (&self.contract.signature.params, self.lead());
        let is_vector = |place: &Place| {
            Some(place.slot()) != lead
                && place.member.is_none()
                && self.is_input(place.param)
                && place.tensor(&self.case).is_some_and(|tensor| tensor.rank() == 1)
                && self.facets(place.param).broadcasts_with.is_none()
        };
        let vectors = self.free_lengths().into_iter().filter(is_vector).map(Crowd::Groups);
        let lists = (0..params.len()).filter(|&param| params[param].ctype == CType::TensorList);
        let read_by_lists = lists.fold(0, |read, list| read | self.contract.reads(list));
        let counted = (0..params.len()).filter_map(|param| {
            let place = Place::whole(param, FactorKind::Count);
            place.int(&self.case)?;
            let (spec, is_free) = (self.facets(param), self.is_free(place));
            let is_open = is_free && spec.axis_of.is_none() && spec.length.is_none();
            match params[param].ctype {
                CType::TensorList if is_free => Some(Crowd::Members(place)),
                CType::TensorList if !self.is_input(param) => Some(Crowd::Pieces),
                CType::IntArray if is_open && read_by_lists >> param & 1 == 1 => {
                    Some(Crowd::Parts(place))
                }
                CType::IntArray if is_open && spec.max_length.is_none() => {
                    Some(Crowd::Entries(place))
                }
                _ => None,
            }
        });
        let mut crowds: Vec<_> = vectors.chain(counted).collect();
        // Those lists are as long as something else, which is the thing to change.
        if crowds.iter().any(|crowd| matches!(crowd, Crowd::Members(_) | Crowd::Parts(_))) {
            crowds.retain(|crowd| !matches!(crowd, Crowd::Pieces));
        }
        crowds
    }

    fn many_groups(&mut self, place: Place) -> Option<()> {
        let groups = match self.dice.below(8) {
            0..2 => sized(self.dice, 256, 8192),
            2 => 65_536 + self.dice.between(-1, 2),
            _ => sized(self.dice, 10_000, 80_000),
        };
        let width = self.dice.one_of([2, 2, 4, 8, 16]);
        self.stretch(Role::Row, width, true);
        // Groups mostly share out the lead's rows, so each should be able to have one.
        let free = self.free_lengths();
        let rows = free.iter().find(|at| at.param != place.param && at.int(&self.case) < Some(4));
        if let Some(&rows) = rows.filter(|_| self.dice.chance(0.7)) {
            self.set(rows, &groups.into());
        }
        self.afford(groups * width);
        self.lengthen(place, groups).or_else(|| {
            // A facet with the page's limit has taken the length back.
            self.facets(place.param).max_shape.as_ref()?;
            self.pin(place);
            self.lengthen(place, groups)
        })
    }

    fn member_count(&mut self, list: Option<Place>) -> i64 {
        let count = match self.dice.below(16) {
            0 => self.dice.between(258, 600),
            1..8 => self.dice.log_between(33, 256),
            _ => self.dice.one_of([32, 32, 48, 64, 64, 128, 256]) + self.dice.one_of([1, 1, 2]),
        };
        let most = list.and_then(|list| int(&self.facets(list.param).max_length, &self.scope()));
        count.min(most.unwrap_or(count))
    }

    /// A few members are longer than the rest, so that cores part within a member.
    fn many_members(&mut self, list: Place) -> Option<()> {
        let (count, width) = (self.member_count(Some(list)), small_length(self.dice, 256));
        self.stretch(Role::Row, width, true);
        self.set(list, &count.into())?;
        self.afford(count * width * 4);
        for _ in 0..self.dice.below(3) {
            let slot = self.member_of(list.param)?;
            let axis = self.dice.below(self.case.tensor(slot)?.rank());
            let (place, length) =
                (Place::at(slot, FactorKind::Length { axis }), sized(self.dice, 1, 8192));
            if self.is_free(place) {
                self.lengthen(place, length);
            }
        }
        Some(())
    }

    /// The sizes add up to the length of the axis that is cut.
    fn many_parts(&mut self, array: Place) -> Option<()> {
        let (count, most) = (self.member_count(Some(array)), self.dice.one_of([1, 3, 8, 40]));
        let least = self.dice.one_of([1, 1, most]);
        let sizes: Vec<_> = (0..count).map(|_| self.dice.between(least, most)).collect();
        self.cut_axis(sizes.iter().sum())?;
        self.case.args[array.param] = Arg::List(sizes.into_iter().map(Arg::from).collect());
        self.refit(array.param);
        Some(())
    }

    fn cut_axis(&mut self, length: i64) -> Option<()> {
        self.stretch(Role::Named, length, true)
            .or_else(|| self.stretch(Role::Row, length, true))?;
        let (lead, width) = (self.lead()?, small_length(self.dice, 64));
        let is_short = |at: &Place| at.slot() == lead && at.int(&self.case) == Some(1);
        let short: Vec<_> = self.free_lengths().into_iter().filter(is_short).collect();
        if let Some(&place) = self.dice.pick(&short) {
            self.set(place, &width.into());
        }
        self.afford(length * width);
        Some(())
    }
}
