//! Ordinary arguments, drawn from their facets.

use npufuzz_contract::{ANY, ArgSpec, Contents, Contract, Demand, Scope};
use npufuzz_model::limits::{MAX_LIST_LENGTH, MAX_RANK};
use npufuzz_model::{Arg, CType, Case, Direction, Dtype, Number, Scalar, Soc, Tensor};

use crate::dice::{Dice, key};
use crate::domain::{Domain, greater, int, ints, lesser, shapes, store, texts, usual};
use crate::fit::{DtypeFacets, Fit, Pins, formats_for};
use crate::plan::{self, Plan};
use crate::structure::Builder;
use crate::view::transpose;

/// Elements of an ordinary tensor, at most.
const SMALL: i64 = 1024;

/// Each parameter has so many seeds of its own, the first of which is its plainest contents.
pub(crate) const SEEDS: u64 = 1000;

pub(crate) struct Draw<'a> {
    contract: &'a Contract,
    soc: Soc,
    dice: &'a mut Dice,
    /// For each argument that allows it.
    pub dtype: Option<Dtype>,
    /// Makes all choices uniform, and sizes log-uniform up to this many elements.
    pub uniform_up_to: Option<i64>,
    pub plan: Option<&'a Plan>,
}

impl<'a> Draw<'a> {
    pub fn new(contract: &'a Contract, soc: Soc, dice: &'a mut Dice) -> Self {
        Self { contract, soc, dice, dtype: None, uniform_up_to: None, plan: None }
    }

    /// A whole call. It meets the facets as far as they can be met; free rules are left to chance.
    pub fn case(&mut self) -> Case {
        self.case_from(None)
    }

    /// With a seed, each parameter has dice of its own, so that one's size changes no other.
    pub fn case_from(&mut self, seed: Option<u64>) -> Case {
        let (contract, pins) = (self.contract, Pins::default());
        let mut case = blank(contract);
        let fit = Fit { plan: self.plan, ..Fit::new(contract, self.soc, &pins) };
        let (mut built, mut read_early) = (0, 0);
        for &param in contract.build_order() {
            let spec = contract.facets(param, &self.scope(&case));
            if let Some(seed) = seed.filter(|_| spec.absent != Some(true)) {
                *self.dice = Dice::new(key((seed, param)));
            }
            if !self.leaves_out(param, &spec) {
                case.args[param] = self.present(&case, param, &spec);
                fit.param(&mut case, param);
                let is_output = contract.signature.params[param].direction == Direction::Out;
                if is_output && contract.is_extended(param) {
                    fit.sharing(&mut case, param, self.dice.chance(0.35));
                }
            }
            built |= 1 << param;
            read_early |= contract.reads(param) & !built;
        }
        if read_early != 0 {
            fit.spread(&mut case, read_early);
        }
        case
    }

    #[inline]
    fn scope<'s>(&self, case: &'s Case) -> Scope<'s>
    where
        'a: 's,
    {
        plan::scope(self.contract, case, self.soc, self.plan)
    }

    fn leaves_out(&mut self, param: usize, spec: &ArgSpec) -> bool {
        let share = if self.uniform_up_to.is_some() { 0.5 } else { 0.35 };
        self.contract.signature.params[param].ctype.is_pointer()
            && (spec.absent == Some(true) || spec.optional == Some(true) && self.dice.chance(share))
    }

    /// An argument that is not null. It still has to be fitted.
    pub fn present(&mut self, case: &Case, param: usize, spec: &ArgSpec) -> Arg {
        if self.contract.signature.params[param].ctype.member().is_none() {
            return self.member(case, param, 0, spec);
        }
        let length = self.list_length(case, param, spec);
        let mut members: Vec<_> =
            (0..length).map(|at| self.member(case, param, at, spec)).collect();
        let mut tensors = members.iter_mut().filter_map(Arg::as_tensor_mut);
        if let Some(first) = tensors.next().filter(|_| !self.dice.chance(0.1)) {
            tensors.for_each(|tensor| tensor.dtype = first.dtype);
        }
        if !self.contract.is_extended(param) {
            return Arg::List(members);
        }
        let (mut list, scope) = (Arg::List(members), self.scope(case));
        if self.contract.signature.params[param].ctype == CType::IntArray {
            Builder::new(self.contract, param, spec, &scope)
                .inspect(|it| it.build(&mut list, self.dice));
        } else if self.contract.transposition(param, &scope) == Some(Demand::May) {
            // The weights of one call are all stored alike.
            let is_transposed = self.dice.chance(0.4);
            for tensor in list.members_mut().iter_mut().filter_map(Arg::as_tensor_mut) {
                if is_transposed { transpose(tensor) } else { tensor.strides = None }
            }
        }
        list
    }

    pub fn member(&mut self, case: &Case, param: usize, position: usize, spec: &ArgSpec) -> Arg {
        let scope = self.scope(case).at_member(position);
        let (ctype, example) =
            (self.contract.signature.params[param].ctype, self.example(param, position));
        match ctype.member().unwrap_or(ctype) {
            CType::Tensor => {
                let dtype = self.dtype(case, spec, &scope, example, |dtype| dtype.bits() > 0);
                let mut tensor = Tensor::new(dtype, self.shape(case, spec, &scope, example));
                tensor.format =
                    self.dice.among(formats_for(spec, tensor.rank())).unwrap_or_default();
                if self.contract.transposition(param, &scope) == Some(Demand::May)
                    && self.dice.chance(0.4)
                {
                    transpose(&mut tensor);
                }
                self.fill(&mut tensor, param, spec, &scope);
                Arg::Tensor(tensor)
            }
            CType::Scalar => {
                let usual = self.dtype(case, spec, &scope, example, Dtype::fits_scalar);
                let dtype = self.callers_dtype(spec, &scope).unwrap_or(usual);
                Arg::Scalar(Scalar { dtype, value: self.number(spec, &scope, dtype, example) })
            }
            CType::DataType => self.dtype(case, spec, &scope, example, |_| true).into(),
            CType::Text => match self.dice.pick(&texts(&spec.one_of, &scope)) {
                Some(text) => Arg::Text((*text).to_owned()),
                None => example.cloned().unwrap_or(Arg::Text(String::new())),
            },
            by_value => {
                let (mut arg, dtype) = (Arg::Null, by_value.dtype().unwrap_or(Dtype::Int64));
                store(&mut arg, dtype, self.number(spec, &scope, dtype, example));
                arg
            }
        }
    }

    /// Gives a tensor ordinary contents.
    pub fn fill(&mut self, tensor: &mut Tensor, param: usize, spec: &ArgSpec, scope: &Scope<'_>) {
        (tensor.values, tensor.range, tensor.seed) = (Vec::new(), None, 0);
        if self.contract.signature.params[param].direction == Direction::Out {
            return;
        }
        let domain = Domain::new(spec, scope, tensor.dtype);
        let example = self.example(param, 0).and_then(Arg::as_tensor);
        let whole = |low: i64, high: i64| Some([low.into(), high.into()]);
        let range = usual(spec, scope).or_else(|| match (spec.contents, domain.low, domain.high) {
            (Some(Contents::Index | Contents::Probability), Some(low), Some(high)) => {
                Some([low, high])
            }
            (Some(Contents::Index), None, Some(high)) => Some([0.into(), high]),
            (Some(Contents::Data), ..) if tensor.dtype.is_integer() => whole(-20, 20),
            (Some(Contents::Data), ..) => whole(-4, 4),
            _ => example.map(range_like),
        });
        tensor.range = range.map(|range| domain.narrow(range));
        tensor.seed = param as u64 * SEEDS + self.dice.below(SEEDS as usize) as u64;
        if let Some(builder) = Builder::new(self.contract, param, spec, scope) {
            builder.fill(tensor, self.dice);
        }
    }

    fn example(&self, param: usize, position: usize) -> Option<&'a Arg> {
        let members = self.contract.example()?.args[param].members();
        members.get(position).or(members.last()).filter(|member| **member != Arg::Null)
    }

    /// Whether to take a usual choice that is otherwise passed over with this probability.
    fn sticks_to_usual(&mut self, probability: f64) -> bool {
        self.uniform_up_to.is_none() && !self.dice.chance(probability)
    }

    fn dtype(
        &mut self,
        case: &Case,
        spec: &ArgSpec,
        scope: &Scope<'_>,
        example: Option<&Arg>,
        can_be: fn(Dtype) -> bool,
    ) -> Dtype {
        let (facets, in_example) = (DtypeFacets::new(spec, scope), example.and_then(dtype_of));
        let fits = |dtype: &Dtype| facets.allows(*dtype) && can_be(*dtype);
        // What had the same dtype in the known-good call most likely must have it.
        let twin = self.contract.example().and_then(|example| {
            let was_same = |slot| example.tensor(slot).map(|tensor| tensor.dtype) == in_example;
            case.tensors().find(|(slot, _)| was_same(*slot)).map(|(_, tensor)| tensor.dtype)
        });
        let is_unknown = facets.listed.is_none() && !self.contract.spec.complete;
        let kin = facets.partner().or(twin).filter(fits);
        let usual = kin.or(self.dtype.filter(fits));
        if is_unknown {
            return kin.or(in_example).unwrap_or(Dtype::Float32);
        }
        let is_usual = self.dtype.is_some() || self.sticks_to_usual(0.25);
        let chosen = usual.filter(|_| is_usual).or_else(|| {
            // Kernels are written for these first, whatever else is listed.
            let main = [Dtype::Float32, Dtype::Float16, Dtype::Bfloat16].into_iter();
            let main = self.dice.among(main.filter(|dtype| facets.listed.is_some() && fits(dtype)));
            main.filter(|_| self.sticks_to_usual(0.65))
        });
        let any = || self.dice.among(facets.allowed().filter(|&dtype| can_be(dtype)));
        chosen.or_else(any).or(in_example).unwrap_or(Dtype::Float32)
    }

    /// Frameworks pass a scalar as their own integer or float, whatever the known-good call has.
    fn callers_dtype(&mut self, spec: &ArgSpec, scope: &Scope<'_>) -> Option<Dtype> {
        let facets = DtypeFacets::new(spec, scope);
        if facets.listed.is_some() || self.contract.spec.complete || !self.dice.chance(0.2) {
            return None;
        }
        let common = [Dtype::Int64, Dtype::Int32, Dtype::Float64].into_iter();
        self.dice.among(common.filter(|&dtype| facets.allows(dtype)))
    }

    fn shape(
        &mut self,
        case: &Case,
        spec: &ArgSpec,
        scope: &Scope<'_>,
        example: Option<&Arg>,
    ) -> Vec<i64> {
        let partner =
            || ints(&spec.broadcasts_with, scope).or_else(|| ints(&spec.broadcasts_to, scope));
        let mut shape = ints(&spec.shape, scope)
            .or_else(|| self.dice.pick(&shapes(&spec.shape_in, scope)?).cloned())
            .or_else(|| Some(self.broadcast_of(partner()?, spec.broadcasts_with.is_some())))
            .unwrap_or_else(|| {
                let rank = self.rank(spec, scope, example);
                self.earlier_shape(case, rank).unwrap_or_else(|| vec![ANY; rank])
            });
        shape.truncate(MAX_RANK);
        let mut free: Vec<_> = (0..shape.len()).rev().filter(|&axis| shape[axis] == ANY).collect();
        if !free.is_empty() {
            let known =
                shape.iter().fold(1i64, |count, &length| count.saturating_mul(length.max(1)));
            let elements = self.uniform_up_to.map(|most| self.dice.log_between(1, most));
            let is_first = case.tensors().next().is_none();
            let mut room =
                (elements.unwrap_or(if is_first { SMALL } else { SMALL / 2 }) / known).max(1);
            if elements.is_some() || self.dice.chance(0.4) {
                self.dice.shuffle(&mut free);
            }
            while let Some(axis) = (!free.is_empty()).then(|| free.remove(0)) {
                shape[axis] = match elements {
                    Some(_) if free.is_empty() => room,
                    Some(_) => self.dice.log_between(1, room),
                    None => small_length(self.dice, room),
                };
                room /= shape[axis];
            }
        }
        shape.iter().map(|&length| length.max(0)).collect()
    }

    /// With no facet and no example to go by, tensors of one rank mostly share their shape.
    fn earlier_shape(&mut self, case: &Case, rank: usize) -> Option<Vec<i64>> {
        let is_blind = !self.contract.spec.complete && self.contract.example().is_none();
        let (_, earlier) =
            case.tensors().filter(|(_, tensor)| is_blind && tensor.rank() == rank).last()?;
        self.sticks_to_usual(0.2).then(|| earlier.shape.clone())
    }

    fn broadcast_of(&mut self, mut shape: Vec<i64>, is_mutual: bool) -> Vec<i64> {
        if !self.dice.chance(0.5) {
            return shape;
        }
        for length in &mut shape {
            if self.dice.chance(0.4) {
                *length = if *length == 1 && is_mutual { self.dice.between(2, 5) } else { 1 };
            }
        }
        if self.dice.chance(0.4) {
            shape.drain(..self.dice.below(shape.len() + 1));
        } else if is_mutual && self.dice.chance(0.2) {
            shape.insert(0, self.dice.between(1, 3));
        }
        shape
    }

    fn rank(&mut self, spec: &ArgSpec, scope: &Scope<'_>, example: Option<&Arg>) -> usize {
        if let Some(rank) = int(&spec.rank, scope) {
            return rank.clamp(0, MAX_RANK as i64) as usize;
        }
        let in_example = example.and_then(Arg::as_tensor).map(Tensor::rank);
        let allowed = (0..=8).filter(|&rank| match (spec.ranks, in_example) {
            (Some(ranks), _) => ranks.contains(rank) && formats_for(spec, rank).next().is_some(),
            (None, Some(known)) if !self.contract.spec.complete => rank == known,
            (None, _) => true,
        });
        let allowed: Vec<_> = allowed.collect();
        let common = self.dice.one_of([1, 2, 2, 2, 3, 3, 4, 4]);
        let common =
            Some(common).filter(|rank| allowed.contains(rank) && self.sticks_to_usual(0.3));
        common.or_else(|| self.dice.pick(&allowed).copied()).or(in_example).unwrap_or(1)
    }

    fn list_length(&mut self, case: &Case, param: usize, spec: &ArgSpec) -> usize {
        let scope = self.scope(case);
        let in_example = self.contract.example().map(|example| &example.args[param]);
        let in_example =
            in_example.filter(|arg| matches!(arg, Arg::List(_))).map(|arg| arg.members().len());
        let is_array = self.contract.signature.params[param].ctype != CType::TensorList;
        let axes = int(&spec.axis_of, &scope).map(|rank| rank.max(1));
        let (least, most) = (int(&spec.min_length, &scope), int(&spec.max_length, &scope).or(axes));
        let length = match ints(&spec.length, &scope) {
            Some(allowed) => self.dice.pick(&allowed).copied().unwrap_or(1),
            None if is_array && least.or(most).is_none() => in_example.unwrap_or(1) as i64,
            None => {
                // An empty array, where it is allowed, is the rare case.
                let least = least.unwrap_or(1).max((!self.dice.chance(0.15)).into());
                let extra = if self.sticks_to_usual(0.5) {
                    self.dice.between(0, 1)
                } else {
                    self.dice.between(0, 4)
                };
                least.saturating_add(extra).min(most.unwrap_or(i64::MAX))
            }
        };
        length.clamp(0, MAX_LIST_LENGTH as i64) as usize
    }

    fn number(
        &mut self,
        spec: &ArgSpec,
        scope: &Scope<'_>,
        dtype: Dtype,
        example: Option<&Arg>,
    ) -> Number {
        let domain = Domain::new(spec, scope, dtype);
        if let Some(choice) = self.dice.pick(&domain.choices) {
            return domain.nearest(*choice);
        }
        let is_whole = dtype.integer_range().is_some();
        let known = example.and_then(Arg::as_number);
        let range = usual(spec, scope).or_else(|| match (domain.low, domain.high) {
            _ if dtype == Dtype::Bool => Some([0.into(), 1.into()]),
            (Some(low), Some(high)) if high.as_f64() - low.as_f64() <= 1024.0 => Some([low, high]),
            _ => None,
        });
        let is_free = self.contract.spec.complete || domain.is_bounded();
        let range = range.or_else(|| match known {
            Some(known) if !is_free || !self.dice.chance(0.6) => Some([known; 2]),
            _ => {
                let low = domain.nearest((if is_whole { 1.0 } else { 0.25 }).into());
                Some([low, (low.as_f64() + 3.0).into()])
            }
        });
        let [low, high] = domain.narrow(range.unwrap_or([1.into(); 2]));
        if is_whole {
            let whole =
                |number: Number| number.as_i128().clamp(i64::MIN.into(), i64::MAX.into()) as i64;
            return domain.nearest(self.dice.between(whole(low), whole(high)).into());
        }
        let step = (high.as_f64() - low.as_f64()) / 16.0;
        let steps = if step.is_finite() { self.dice.between(0, 16) as f64 * step } else { 0.0 };
        domain.nearest((low.as_f64() + steps).into())
    }
}

/// A call whose arguments are all null.
pub(crate) fn blank(contract: &Contract) -> Case {
    let args = contract.signature.params.iter().map(|param| (param.name.clone(), Arg::Null));
    Case { operator: contract.operator().to_owned(), args: args.collect(), deterministic: false }
}

/// A length of at most `room`: mostly a few, at times beside a block or a vector.
pub(crate) fn small_length(dice: &mut Dice, room: i64) -> i64 {
    let length = match dice.below(16) {
        0..9 => dice.between(2, 8),
        9..11 => 1,
        11..13 => dice.between(9, 48),
        _ => dice.one_of([8, 16, 16, 32, 32, 64, 128, 256]) + dice.between(-1, 1),
    };
    if length <= room { length } else { dice.between(1, room.min(3)) }
}

/// The least and the greatest finite number that a tensor may hold.
pub(crate) fn range_of(tensor: &Tensor) -> [Number; 2] {
    let computed = tensor.recipe().map(|_| tensor.outline());
    let values = computed
        .as_ref()
        .unwrap_or(&tensor.values)
        .iter()
        .copied()
        .filter(|value| value.as_f64().is_finite());
    match (values.clone().reduce(lesser), values.reduce(greater)) {
        (Some(low), Some(high)) if (high.as_f64() - low.as_f64()).is_finite() => [low, high],
        _ => tensor.effective_range(),
    }
}

/// For contents like a tensor's. Equal floats would hide every wrong index, so they get some room,
/// on their side of 0.
pub(crate) fn range_like(tensor: &Tensor) -> [Number; 2] {
    let [low, high] = range_of(tensor);
    if low != high || !tensor.dtype.is_float() {
        return [low, high];
    }
    let other = if low.as_f64() == 0.0 { 0.5 } else { low.as_f64() / 2.0 };
    [lesser(low, other.into()), greater(low, other.into())]
}

pub(crate) fn dtype_of(arg: &Arg) -> Option<Dtype> {
    match arg {
        Arg::Tensor(tensor) => Some(tensor.dtype),
        Arg::Scalar(scalar) => Some(scalar.dtype),
        Arg::Text(name) => name.parse().ok(),
        _ => None,
    }
}
