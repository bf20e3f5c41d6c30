//! Boundary lengths, taken in turn by case index and crossed with dtypes and axes.

use npufuzz_model::{Arg, Dtype, Slot};

use super::Generator;
use super::draft::{Draft, Start};
use super::lengths::Lengths;
use crate::domain::int;
use crate::fit::DtypeFacets;
use crate::place::{FactorKind, Place};

/// The entry of a repeating wheel at this turn, and how often it has come up before.
pub(super) fn turn<T: Copy + PartialEq>(wheel: &[T], turn: u64) -> (T, u64) {
    let (rounds, at) = (turn / wheel.len() as u64, (turn % wheel.len() as u64) as usize);
    let count = |part: &[T]| part.iter().filter(|&&entry| entry == wheel[at]).count() as u64;
    (wheel[at], rounds * count(wheel) + count(&wheel[..at]))
}

/// Which length of a call lies at the boundary.
#[derive(Clone, Copy, PartialEq, Hash)]
pub(super) enum Role {
    /// The lead's last axis that no argument names.
    Row,
    /// The axis that an argument names, as in a reduction.
    Named,
    Any,
}

/// One cell of the sweep, and how far it has come.
#[derive(Clone, Copy)]
pub(super) struct Stop {
    pub dtype: Dtype,
    pub role: Role,
    pub neighbour: i64,
    pub position: usize,
}

impl Stop {
    pub fn at(generator: &Generator, count: u64) -> Self {
        let (neighbour, count) = turn(&[-1, 1, 0], count);
        let (dtype, count) = turn(&generator.dtypes, count);
        let names_axis = generator
            .guessed
            .as_ref()
            .unwrap_or(&generator.contract)
            .spec
            .args
            .values()
            .any(|spec| spec.axis_of.is_some());
        let roles: &[Role] = match names_axis {
            true => &[Role::Row, Role::Named, Role::Row, Role::Named, Role::Any],
            false if is_pointwise(generator) => &[Role::Row],
            false => &[Role::Row, Role::Any, Role::Row],
        };
        let (role, position) = turn(roles, count);
        Self { dtype, role, neighbour, position: position as usize }
    }

    pub fn lengths(self, generator: &Generator) -> &'static Lengths {
        Lengths::of(generator.soc, self.dtype)
    }
}

fn is_pointwise(generator: &Generator) -> bool {
    generator
        .contract
        .spec
        .relations
        .as_ref()
        .is_some_and(|relations| relations.pointwise == Some(true))
}

/// The lead's dtypes as a wheel. Those that kernels are written for first get most turns.
pub(super) fn dtype_wheel(generator: &Generator) -> Vec<Dtype> {
    let mut dice = crate::dice::Dice::plain();
    let draft = Draft::new(generator, &mut dice, Start::Drawn, true);
    let Some(lead) = draft.lead() else { return vec![Dtype::Float32] };
    let spec = draft.facets(lead.param);
    let listed: Vec<_> = match spec.dtypes {
        Some(_) => DtypeFacets::new(&spec, &draft.scope()).listed.unwrap_or_default().to_vec(),
        None => Vec::from_iter(draft.case.tensor(lead).map(|tensor| tensor.dtype)),
    };
    let (mut main, mut rest): (Vec<_>, Vec<_>) =
        listed.into_iter().partition(|d| matches!(d, Dtype::Float32 | Dtype::Float16));
    main.sort_unstable();
    rest.sort_by_key(|&dtype| dtype != Dtype::Bfloat16);
    if main.is_empty() && rest.is_empty() {
        main.push(Dtype::Float32);
    }
    let rounds = rest.iter().map(|&other| main.iter().copied().chain([other]));
    if rest.is_empty() { main } else { rounds.flatten().collect() }
}

impl Draft<'_> {
    /// Puts one length at a boundary and the others out of its way, so that the total is at a
    /// boundary too and the case stays cheap.
    pub fn stretch(&mut self, role: Role, length: i64, thins: bool) -> Option<()> {
        if self.generator.has_sizes() && self.stretch_size(length, thins).is_some() {
            return Some(());
        }
        let free = self.free_lengths();
        let place = self.in_role(role, &free)?;
        let others: Vec<_> = free.into_iter().filter(|&other| other != place).collect();
        // A second row shows a wrong step from row to row, and lets a batch be compared with its slices.
        let rows = match is_pointwise(self.generator) {
            // Here only the total counts, and this is its one turn at the exact boundary.
            true if length % 8 == 0 => 0.0,
            true => 0.2,
            false => 0.6,
        };
        let second = self.dice.pick(&others).copied().filter(|_| self.dice.chance(rows));
        let mut lengths: Vec<_> = (others.into_iter().filter(|_| thins))
            .map(|other| {
                (other, if Some(other) == second { self.dice.one_of([2, 2, 3]) } else { 1 })
            })
            .collect();
        lengths.push((place, length));
        self.set_lengths(&lengths);
        self.accept_length(place, length)
    }

    /// Sets each argument that names one axis.
    pub fn name_axis(&mut self, axis: i64) {
        let contract = self.contract;
        for (param, declared) in contract.signature.params.iter().enumerate() {
            let is_axis =
                contract.spec.args.get(&declared.name).is_some_and(|spec| spec.axis_of.is_some());
            if is_axis && matches!(self.case.args[param], Arg::Int(own) if own != axis.into()) {
                self.set(Place::whole(param, FactorKind::Value), &axis.into());
            }
        }
    }

    pub fn lengthen(&mut self, place: Place, length: i64) -> Option<()> {
        self.set(place, &length.into())?;
        self.accept_length(place, length)
    }

    pub fn accept_length(&mut self, place: Place, length: i64) -> Option<()> {
        self.afford(length);
        self.at_boundary = true;
        // The facets may round it, but not take it back.
        (place.int(&self.case)?.abs_diff(length) <= length.unsigned_abs() / 2).then_some(())
    }

    pub fn in_role(&mut self, role: Role, free: &[Place]) -> Option<Place> {
        let lead = free.first().map(|place| place.slot());
        let named = lead.map(|lead| self.named_axes(lead)).unwrap_or_default();
        let mut own = free.iter().copied().rev().filter(|place| Some(place.slot()) == lead);
        match role {
            Role::Row => own.find(|place| !named.contains(place)),
            Role::Named => self.dice.among(own.filter(|place| named.contains(place))),
            Role::Any => {
                let row = own.find(|place| !named.contains(place));
                let others = free.iter().copied().filter(|&place| Some(place) != row);
                let others: Vec<_> = others.chain(self.size_values()).collect();
                self.dice.pick(&others).copied().or(row)
            }
        }
    }

    pub fn named_axes(&self, lead: Slot) -> Vec<Place> {
        let rank = self.case.tensor(lead).map_or(1, |tensor| tensor.rank().max(1)) as i128;
        let specs = self
            .contract
            .spec
            .args
            .iter()
            .filter(|(_, spec)| int(&spec.axis_of, &self.scope()).is_some());
        let axes =
            specs.flat_map(|(name, _)| self.case.args[name].members()).filter_map(Arg::as_number);
        let place = |axis: i128| {
            Place::at(lead, FactorKind::Length { axis: axis.rem_euclid(rank) as usize })
        };
        axes.map(|axis| place(axis.as_i128())).collect()
    }
}
