//! The calls that differ in one thing from a given one. A tiling key is a product of dtypes, flags,
//! modes, optional inputs and classes of shape, so these mostly take the keys beside its own.

use npufuzz_contract::Modal;
use npufuzz_model::{Arg, CType, Dtype, Number, Slot};

use super::draft::Draft;
use super::experience::{Guess, UNSURE};
use crate::dice::key;
use crate::domain::{shapes, texts};
use crate::draw::dtype_of;
use crate::fit::{DtypeFacets, formats_for};
use crate::place::{FactorKind, Place, slots};
use crate::view::reshape;

/// Kernels have versions for these, as a norm's order or a scale.
const TELLING_FLOATS: [f64; 5] = [1.0, 2.0, 0.0, 0.5, f64::INFINITY];
const TELLING_LENGTHS: [i64; 3] = [16, 32, 64];
/// An integer with no more values than this is a mode.
const MAX_MODES: usize = 8;
/// The odds of acceptance after three refusals.
const HOPELESS: f32 = 0.2;

#[derive(Debug, Clone)]
pub(super) enum Variant {
    Set(Place, Arg),
    Dtype(Slot, Dtype, Company),
    /// An optional tensor is present, with this shape.
    Supply(usize, Shape),
    /// So many rows on this axis of the lead, or with `None` a single row.
    Rows(Option<(Place, i64)>),
    Length(Place, i64),
    Mode(usize),
}

/// Which other tensors of the same dtype change with one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Company {
    All,
    SameShape,
    None,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Shape {
    /// One of those that the contract lists.
    Listed(usize),
    Like(Slot),
    /// The lead's last axis.
    Row,
    One,
}

impl Draft<'_> {
    /// The likeliest to matter come first. `is_thorough` adds those that seldom do.
    pub fn variants(&self, is_thorough: bool) -> Vec<Variant> {
        let mut all = Vec::from_iter(Modal::members(self.other_modes()).map(Variant::Mode));
        let mut later = Vec::new();
        if let Some(lead) = self.lead() {
            let dtypes = self.other_dtypes(lead).into_iter();
            all.extend(dtypes.map(|dtype| Variant::Dtype(lead, dtype, Company::All)));
        }
        for (slot, arg) in slots(&self.case).filter(|(slot, _)| slot.member.unwrap_or(0) == 0) {
            all.extend(self.presences(slot.param));
            let values = self.other_values(slot, arg, is_thorough).into_iter();
            all.extend(values.map(|value| Variant::Set(Place::at(slot, FactorKind::Value), value)));
            for dtype in self.other_dtypes(slot) {
                later.push(Variant::Dtype(slot, dtype, Company::SameShape));
                later.push(Variant::Dtype(slot, dtype, Company::None));
            }
            if let Some(tensor) = arg.as_tensor().filter(|_| is_thorough) {
                let (place, spec) = (Place::at(slot, FactorKind::Format), self.facets(slot.param));
                let others = formats_for(&spec, tensor.rank()).filter(|&to| to != tensor.format);
                later.extend(others.map(|to| Variant::Set(place, Arg::Text(to.to_string()))));
            }
        }
        all.extend(self.row_variants());
        all.append(&mut later);
        let deterministic = Place::whole(0, FactorKind::Deterministic);
        all.push(Variant::Set(deterministic, Arg::Bool(!self.case.deterministic)));
        for place in self.free_lengths().into_iter().filter(|_| is_thorough) {
            all.extend(TELLING_LENGTHS.map(|length| Variant::Length(place, length)));
        }
        all
    }

    fn other_dtypes(&self, slot: Slot) -> Vec<Dtype> {
        let (place, spec) = (Place::at(slot, FactorKind::Dtype), self.facets(slot.param));
        let ctype = self.contract.signature.params[slot.param].ctype;
        let is_typed = matches!(ctype, CType::Tensor | CType::TensorList | CType::DataType)
            && (spec.dtypes.is_some() || self.contract.spec.complete);
        let Some(own) = place.arg(&self.case).and_then(dtype_of).filter(|_| is_typed) else {
            return Vec::new();
        };
        DtypeFacets::new(&spec, &self.scope()).allowed().filter(|&dtype| dtype != own).collect()
    }

    fn other_values(&self, slot: Slot, arg: &Arg, is_thorough: bool) -> Vec<Arg> {
        let (place, spec) = (Place::at(slot, FactorKind::Value), self.facets(slot.param));
        match arg {
            Arg::Bool(own) => return vec![Arg::Bool(!own)],
            Arg::Text(_) => {
                let listed = texts(&spec.one_of, &self.scope()).into_iter();
                return listed.map(|text| Arg::Text(text.to_owned())).collect();
            }
            _ => {}
        }
        let Some((own, domain)) = arg.as_number().zip(self.value_domain(place)) else {
            return Vec::new();
        };
        let is_unstated = !self.contract.spec.complete && spec.usual.is_none();
        let (numbers, most) = match (own, domain.low, domain.high) {
            _ if !domain.choices.is_empty() => (domain.choices.clone(), MAX_MODES),
            (Number::Float(_), ..) if is_unstated => {
                let most = if is_thorough { TELLING_FLOATS.len() } else { 1 };
                (TELLING_FLOATS.map(Number::Float).to_vec(), most)
            }
            (Number::Int(_), Some(Number::Int(low)), Some(Number::Int(high)))
                if high - low < MAX_MODES as i128 =>
            {
                let low = if domain.axes.is_some() { 0 } else { low };
                ((low..=high).map(Number::Int).collect(), MAX_MODES)
            }
            (Number::Int(_), ..) if is_unstated && is_thorough && slot.member.is_none() => {
                ([0, 1, 2].map(Number::Int).to_vec(), MAX_MODES)
            }
            _ => (Vec::new(), 0),
        };
        let others = numbers.into_iter().filter(|&number| number != own && domain.contains(number));
        others.take(most).map(Arg::from).collect()
    }

    fn presences(&self, param: usize) -> Vec<Variant> {
        let (spec, is_null) = (self.facets(param), self.case.args[param] == Arg::Null);
        if spec.optional != Some(true) {
            return Vec::new();
        }
        let toggled = Variant::Set(Place::whole(param, FactorKind::Presence), Arg::Bool(is_null));
        let mut choices = Vec::new();
        if let Some(listed) = shapes(&spec.shape_in, &self.scope()) {
            choices.extend((0..listed.len().min(3)).map(Shape::Listed));
        } else if is_null && spec.shape.is_none() && !self.contract.spec.complete {
            choices.extend(self.case.tensors().take(8).map(|(slot, _)| Shape::Like(slot)));
            choices.extend([Shape::Row, Shape::One]);
        }
        let supplied = choices.into_iter().map(|shape| Variant::Supply(param, shape));
        [toggled].into_iter().chain(supplied).collect()
    }

    /// One row, two, or more than there are cores; and a row that ends on a block, or does not.
    fn row_variants(&self) -> Vec<Variant> {
        let mut axes = self.free_axes_of_lead();
        let Some(row) = axes.pop() else { return Vec::new() };
        let cores = self.generator.cores.iter().max().map_or(1, |&most| most as i64);
        let width = row.int(&self.case).unwrap_or(1);
        let other_width = if width % 16 == 0 { width + 1 } else { (width / 16 + 1) * 16 };
        let many = axes.iter().take(3).map(|&axis| Some((axis, cores + 1)));
        let rows = [None, axes.first().map(|&axis| (axis, 2))].into_iter().chain(many);
        rows.map(Variant::Rows).chain([Variant::Length(row, other_width)]).collect()
    }

    fn free_axes_of_lead(&self) -> Vec<Place> {
        let free = self.free_lengths();
        let lead = free.first().map(|place| place.slot());
        free.into_iter().filter(|place| Some(place.slot()) == lead).collect()
    }

    /// `None` if it cannot be made, or has mostly been refused.
    pub fn vary(&mut self, variant: &Variant) -> Option<()> {
        let guess = Guess { key: key(format!("{variant:?}")), prior: UNSURE };
        (self.generator.experience.odds(guess) > HOPELESS).then_some(())?;
        self.lesson.guesses.push(guess);
        match *variant {
            Variant::Set(place, ref value) => self.set(place, value),
            Variant::Dtype(slot, dtype, company) => self.retype(slot, dtype, company),
            Variant::Supply(param, shape) => self.supply(param, shape),
            Variant::Length(place, length) => self.lengthen(place, length),
            Variant::Mode(mode) => self.enter_mode(mode),
            Variant::Rows(rows) => {
                let mut axes = self.free_axes_of_lead();
                axes.pop();
                let length = |axis| rows.filter(|rows| rows.0 == axis).unwrap_or((axis, 1));
                self.set_lengths(&axes.into_iter().map(length).collect::<Vec<_>>());
                Some(())
            }
        }
    }

    /// The company follows as far as its facets allow.
    pub fn retype(&mut self, slot: Slot, dtype: Dtype, company: Company) -> Option<()> {
        let own = self.case.tensor(slot);
        let followers = self.case.tensors().filter(|(other, tensor)| {
            own.is_some_and(|own| match company {
                _ if other.param == slot.param => true,
                Company::All => tensor.dtype == own.dtype,
                Company::SameShape => tensor.dtype == own.dtype && tensor.shape == own.shape,
                Company::None => false,
            })
        });
        let mut followers: Vec<_> = followers.map(|(other, _)| other).collect();
        let order = self.contract.build_order();
        followers.sort_by_key(|other| order.iter().position(|&param| param == other.param));
        self.set_alone(Place::at(slot, FactorKind::Dtype), &dtype.into())?;
        followers.into_iter().for_each(|other| self.offer_dtype(other, dtype));
        Some(())
    }

    fn offer_dtype(&mut self, slot: Slot, dtype: Dtype) {
        if self.case.tensor(slot).is_some_and(|tensor| tensor.dtype != dtype)
            && DtypeFacets::new(&self.facets(slot.param), &self.scope()).allows(dtype)
        {
            self.set_alone(Place::at(slot, FactorKind::Dtype), &dtype.into());
        }
    }

    fn supply(&mut self, param: usize, shape: Shape) -> Option<()> {
        let shape = match shape {
            Shape::Listed(at) => {
                shapes(&self.facets(param).shape_in, &self.scope())?.into_iter().nth(at)?
            }
            Shape::Like(other) => self.case.tensor(other)?.shape.clone(),
            Shape::Row => vec![*self.case.tensor(self.lead()?)?.shape.last()?],
            Shape::One => vec![1],
        };
        let (slot, dtype) = (Slot { param, member: None }, self.lead_dtype());
        if self.case.args[param] == Arg::Null {
            self.set(Place::whole(param, FactorKind::Presence), &Arg::Bool(true))?;
            if self.case.tensor(slot)?.dtype.is_float() && dtype.is_float() {
                self.offer_dtype(slot, dtype);
            }
        }
        // A listed shape may leave a length open.
        reshape(self.case.tensor_mut(slot)?, shape.into_iter().map(|own| own.max(1)).collect());
        self.refit(param);
        Some(())
    }
}
