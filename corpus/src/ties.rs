//! What must change along with a place where the contract does not say: guesses from equal values.

use npufuzz_contract::Contract;
use npufuzz_model::{Arg, CType, Case, Direction, Slot, Tensor};

use crate::draw::dtype_of;
use crate::fit::{Fit, Params};
use crate::place::{FactorKind, Place, slots};

/// From this length on, two lengths are hardly ever equal by accident.
pub(crate) const DISTINCTIVE: i64 = 17;

/// How far a change reaches, from the likeliest guess on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// In each other tensor, the one equal length that lines up best.
    Aligned,
    /// Those, and equal integer arguments.
    Values,
    /// Every equal length.
    Equal,
    /// Every equal length and integer, and multiples keep their ratio.
    Scaled,
    /// As `Aligned`, and an output's length at the same axis keeps its ratio.
    ScaledOutputs,
    /// As `Aligned`, and an output's length at the same axis keeps its difference.
    ShiftedOutputs,
    Alone,
}

impl Reach {
    pub const ALL: [Self; 7] = [
        Self::Aligned,
        Self::Values,
        Self::Equal,
        Self::ScaledOutputs,
        Self::ShiftedOutputs,
        Self::Scaled,
        Self::Alone,
    ];
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Bond {
    Equal,
    Ratio,
    Difference,
}

/// A place and those that change with it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Ties {
    pub source: Place,
    /// In the order of the case, the source among them, so that each of them gives the same list.
    members: Vec<(Place, Bond)>,
}

impl Ties {
    pub fn alone(source: Place) -> Self {
        Self { source, members: vec![(source, Bond::Equal)] }
    }

    pub fn new(contract: &Contract, case: &Case, source: Place, reach: Reach) -> Self {
        let search = Search { contract, case, source, reach };
        let mut members = match source.kind {
            _ if reach == Reach::Alone => None,
            FactorKind::Length { axis } => search.lengths(axis),
            FactorKind::Rank => search.ranks(),
            FactorKind::Dtype | FactorKind::Format => search.kinds(),
            FactorKind::Count => search.counts(),
            _ => None,
        }
        .unwrap_or_default();
        if !members.iter().any(|member| member.0 == source) {
            members.push((source, Bond::Equal));
        }
        Self { source, members }
    }

    pub fn places(&self) -> impl Iterator<Item = Place> {
        self.members.iter().map(|member| member.0)
    }

    pub fn key(&self) -> u64 {
        crate::dice::key(&self.members)
    }

    /// Gives the parameters that it changed.
    pub fn write(&self, case: &mut Case, value: &Arg, fit: &Fit<'_>) -> Option<Params> {
        let (old, new) = (self.source.int(case), value.as_number().map(|number| number.as_i128()));
        for &(place, bond) in &self.members {
            let own = || Some((i128::from(place.int(case)?), i128::from(old?), new?));
            let moved = match bond {
                _ if place == self.source => None,
                Bond::Equal => None,
                Bond::Ratio => {
                    own().and_then(|(own, old, new)| own.checked_mul(new)?.checked_div(old))
                }
                Bond::Difference => own().map(|(own, old, new)| (own + new - old).max(0)),
            };
            let written = place.write(case, moved.map(Arg::Int).as_ref().unwrap_or(value), fit);
            if place == self.source {
                written?;
            }
        }
        Some(self.places().fold(0, |params, place| params | 1 << place.param))
    }
}

struct Search<'a> {
    contract: &'a Contract,
    case: &'a Case,
    source: Place,
    reach: Reach,
}

type Found = Option<Vec<(Place, Bond)>>;

impl Search<'_> {
    fn lengths(&self, axis: usize) -> Found {
        let own = self.source.tensor(self.case)?;
        let (length, mut found) = (*own.shape.get(axis)?, Vec::new());
        for (param, arg) in self.case.args.values().enumerate() {
            for (member, tensor) in arg.members().iter().enumerate() {
                let slot = Slot { param, member: matches!(arg, Arg::List(_)).then_some(member) };
                if let Arg::Tensor(tensor) = tensor {
                    self.axes_of(slot, tensor, own, axis, &mut found);
                }
            }
            self.integers_of(param, arg, &own.shape, axis, &mut found);
        }
        (length >= 0).then_some(found)
    }

    fn axes_of(
        &self,
        slot: Slot,
        tensor: &Tensor,
        own: &Tensor,
        axis: usize,
        found: &mut Vec<(Place, Bond)>,
    ) {
        let (length, at) = (own.shape[axis], |axis| Place::at(slot, FactorKind::Length { axis }));
        if matches!(self.reach, Reach::Equal | Reach::Scaled) {
            for (other, &its) in tensor.shape.iter().enumerate() {
                let is_multiple = length > 1 && its > length && its % length == 0;
                if its == length {
                    found.push((at(other), Bond::Equal));
                } else if is_multiple && self.reach == Reach::Scaled && slot != self.source.slot() {
                    found.push((at(other), Bond::Ratio));
                }
            }
            return;
        }
        let is_output = self.contract.signature.params[slot.param].direction == Direction::Out;
        let same_place = (tensor.rank() + axis).checked_sub(own.rank()).filter(|_| is_output);
        let aligned =
            aligned(&tensor.shape, &own.shape, axis).filter(|&a| self.example_agrees(at(a)));
        found.extend(match self.reach {
            Reach::ScaledOutputs if same_place.is_some() => {
                same_place.map(|a| (at(a), Bond::Ratio))
            }
            Reach::ShiftedOutputs if same_place.is_some() => {
                same_place.map(|a| (at(a), Bond::Difference))
            }
            _ => aligned.map(|axis| (at(axis), Bond::Equal)),
        });
    }

    fn integers_of(
        &self,
        param: usize,
        arg: &Arg,
        shape: &[i64],
        axis: usize,
        found: &mut Vec<(Place, Bond)>,
    ) {
        let whole = |member: &Arg| {
            if let Arg::Int(value) = member { i64::try_from(*value).ok() } else { None }
        };
        let Some(values) = arg.members().iter().map(whole).collect::<Option<Vec<_>>>() else {
            return;
        };
        let name = &self.contract.signature.params[param].name;
        let spec = self.contract.spec.args.get(name);
        let is_mode = spec.is_some_and(|spec| spec.axis_of.is_some() || spec.one_of.is_some());
        // An array that spells a whole shape is one, whatever else is guessed.
        let spells_shape = values.len() > 1 && values == shape;
        if !is_mode && (spells_shape || matches!(self.reach, Reach::Values | Reach::Scaled)) {
            let member = |at| matches!(arg, Arg::List(_)).then_some(at);
            let place = |at| Place { param, member: member(at), kind: FactorKind::Value };
            found.extend(aligned(&values, shape, axis).map(|at| (place(at), Bond::Equal)));
        }
    }

    /// Lengths that differ in the known-good call are equal here by accident.
    fn example_agrees(&self, other: Place) -> bool {
        let known = |place: Place| {
            let example = self.contract.example()?;
            (place.tensor(example)?.rank() == place.tensor(self.case)?.rank())
                .then(|| place.int(example))?
        };
        known(self.source).zip(known(other)).is_none_or(|(left, right)| left == right)
    }

    fn ranks(&self) -> Found {
        let own = self.source.tensor(self.case)?;
        let tied = self.case.tensors().filter(|(_, tensor)| match self.reach {
            Reach::Aligned => {
                tensor.rank() == own.rank() && (own.rank() > 1 || tensor.shape == own.shape)
            }
            Reach::Values => tensor.shape == own.shape,
            _ => tensor.shape.first() == own.shape.first(),
        });
        Some(tied.map(|(slot, _)| (Place::at(slot, FactorKind::Rank), Bond::Difference)).collect())
    }

    /// Dtypes or formats.
    fn kinds(&self) -> Found {
        let own = self.source.arg(self.case)?;
        let is_tied = |slot: Slot, arg: &Arg| match (self.source.kind, own, arg) {
            (FactorKind::Format, Arg::Tensor(own), Arg::Tensor(other)) => {
                (own.format, own.rank()) == (other.format, other.rank())
            }
            (FactorKind::Dtype, ..) => {
                let param = &self.contract.signature.params[slot.param];
                let is_near = self.reach == Reach::Aligned
                    || slot.param == self.source.param
                    || param.direction != Direction::In;
                is_near && param.ctype != CType::Text && dtype_of(arg) == dtype_of(own)
            }
            _ => false,
        };
        let tied = slots(self.case).filter(|(slot, arg)| is_tied(*slot, arg));
        Some(tied.map(|(slot, _)| (Place::at(slot, self.source.kind), Bond::Equal)).collect())
    }

    fn counts(&self) -> Found {
        let params = &self.contract.signature.params;
        let is_list =
            |param: usize| matches!(params[param].ctype, CType::TensorList | CType::ScalarList);
        let count = self.source.int(self.case);
        let places = (0..params.len()).map(|param| Place::whole(param, FactorKind::Count));
        let tied = places.filter(|place| {
            place.int(self.case) == count && is_list(place.param) == is_list(self.source.param)
        });
        Some(tied.map(|place| (place, Bond::Equal)).collect())
    }
}

/// The entry of `lengths` that stands for `shape[axis]`: counted from the end, else from the
/// start, else anywhere.
fn aligned(lengths: &[i64], shape: &[i64], axis: usize) -> Option<usize> {
    let is_equal = |at: &usize| lengths.get(*at) == Some(&shape[axis]);
    let from_end = (lengths.len() + axis).checked_sub(shape.len()).filter(is_equal);
    if lengths.len() == shape.len() && (from_end.is_some() || shape[axis] <= 1) {
        return from_end;
    }
    // A 1 is mostly a broadcast or a lone value, and a length that occurs twice is anyone's guess.
    let is_telling = shape[axis] > 1 || lengths.len() > 1;
    let is_unique =
        shape[axis] > 1 && shape.iter().filter(|&&length| length == shape[axis]).count() == 1;
    let anywhere = || (0..lengths.len()).find(is_equal).filter(|_| is_unique);
    let from_start = Some(axis)
        .filter(is_equal)
        .filter(|_| from_end.is_some() || is_unique || lengths.len() > 1);
    from_end.or(from_start).filter(|_| is_telling).or_else(anywhere)
}
