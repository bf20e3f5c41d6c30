//! Leaving the known-good call's mode, under a contract that lists other values and optional inputs
//! and does not say what goes with them. The first phase's answers settle that.

use npufuzz_contract::{ArgSpec, Contract};
use npufuzz_model::{Arg, CType, Case, Direction, Dtype, Slot, Soc, Tensor};

use super::draft::Draft;
use super::experience::{self, Guess, Lesson, UNSURE};
use super::variants::Company;
use super::{Generated, layouts};
use crate::dice::key;
use crate::domain::eval;
use crate::fit::DtypeFacets;
use crate::place::{FactorKind, Place};
use crate::view::reshape;

/// A longer list of values is a range, and no list of modes.
const MAX_CHOICES: usize = 16;

/// Something that the contract lists and the known-good call does not have.
#[derive(Clone)]
pub(super) struct Goal {
    param: usize,
    /// Absent for an optional input, which is to be there.
    value: Option<Arg>,
}

impl Goal {
    pub fn all(contract: &Contract, soc: Soc) -> Vec<Self> {
        let is_open = !contract.spec.complete && contract.modal().is_none();
        let Some(example) = contract.example().filter(|_| is_open) else { return Vec::new() };
        let (scope, mut goals) = (contract.scope(example, soc), Vec::new());
        for (param, own) in example.args.values().enumerate() {
            let (spec, declared) =
                (contract.facets(param, &scope), &contract.signature.params[param]);
            let listed =
                eval(&spec.one_of, &scope).filter(|all| all.members().len() <= MAX_CHOICES);
            let choices = listed.iter().flat_map(|all| all.members()).filter_map(|choice| {
                match (declared.ctype, own) {
                    (CType::Text, _) => Some(Arg::Text(choice.text().ok()?.to_owned())),
                    (_, Arg::Int(_)) => Some(choice.int().ok()?.into()),
                    _ => None,
                }
            });
            let others = choices.filter(|choice| choice != own);
            goals.extend(others.map(|value| Self { param, value: Some(value) }));
            if *own == Arg::Null && declared.direction != Direction::Out && is_optional(&spec) {
                goals.push(Self { param, value: None });
            }
        }
        goals
    }

    pub fn is_met_by(&self, case: &Case) -> bool {
        let arg = &case.args[self.param];
        self.value.as_ref().map_or(*arg != Arg::Null, |value| arg == value)
    }
}

fn is_optional(spec: &ArgSpec) -> bool {
    spec.optional == Some(true) && spec.absent != Some(true)
}

impl Draft<'_> {
    /// An accepted call with one goal met, and with a guess at what else that takes.
    pub fn pursue(mut self, position: usize, goal: &Goal) -> Option<Generated> {
        let (start, param) = (self.case.clone(), goal.param);
        match (&goal.value, &start.args[param]) {
            (Some(Arg::Text(new)), Arg::Text(old)) => {
                self.case.args[param] = Arg::Text(new.clone());
                layouts::rearrange(self.contract, &mut self.case, [old, new], self.dice);
                self.refit(param);
            }
            (Some(value), _) => {
                self.case.args[param] = value.clone();
                self.refit(param);
            }
            (None, _) => self.guess_input(position, param)?,
        }
        for _ in 0..self.dice.one_of([0, 0, 1, 1, 1, 2, 3]) {
            self.guess_companion(position, param);
        }
        goal.is_met_by(&self.case).then_some(())?;
        let mut lesson = Lesson { goal: Some(position), ..std::mem::take(&mut self.lesson) };
        experience::differences(self.contract, &self.case, &mut lesson.proves);
        let generated = self.finish().filter(|generated| generated.judgement.broken.is_empty())?;
        Some(Generated { lesson, ..generated })
    }

    /// Makes a guess unless refusals speak against it.
    fn venture(&mut self, goal: usize, what: impl std::hash::Hash) -> bool {
        self.dare(Guess { key: key(("goal", goal, what)), prior: UNSURE }).is_some()
    }

    fn guess_input(&mut self, goal: usize, param: usize) -> Option<()> {
        let (others, params) = (self.case.clone(), &self.contract.signature.params);
        // A scale's offset and a key's value are mostly alike, and stand side by side.
        let is_twin = |&other: &usize| {
            params.get(other).is_some_and(|it| it.ctype == params[param].ctype)
                && others.args[other] != Arg::Null
                && is_optional(&self.facets(other))
        };
        let mut twins =
            [-1, 1, -2, 2].into_iter().filter_map(|step| param.checked_add_signed(step));
        if let Some(twin) = twins.find(is_twin).filter(|_| self.dice.chance(0.4)) {
            self.case.args[param] = others.args[twin].clone();
            self.refit(param);
            return Some(());
        }
        self.set_alone(Place::whole(param, FactorKind::Presence), &Arg::Bool(true))?;
        let spec = self.facets(param);
        if self.contract.signature.params[param].ctype == CType::IntArray {
            let lengths = others.tensors().flat_map(|(_, tensor)| tensor.shape.iter().copied());
            let length = self.dice.among(Vec::from_iter(lengths.take(8)).into_iter())?;
            let batch = others.tensors().next()?.1.shape.first()?.clamp(&1, &64).unsigned_abs();
            let forms = [vec![length], vec![length; batch as usize], vec![0, length]];
            let members = self.dice.pick(&forms)?.iter().map(|&member| member.into());
            self.case.args[param] = Arg::List(members.collect());
        } else if self.case.args[param].members().first()?.as_tensor().is_some() {
            let dtypes = Vec::from_iter(DtypeFacets::new(&spec, &self.scope()).allowed());
            let lead =
                Some(self.lead_dtype()).filter(|own| dtypes.contains(own) && self.dice.chance(0.3));
            let dtype = lead.or(self.dice.pick(&dtypes).copied()).unwrap_or(Dtype::Float32);
            let mut shapes = likely_shapes(&others);
            shapes.retain(|shape| spec.ranks.is_none_or(|ranks| ranks.contains(shape.len())));
            let shape = (0..8).find_map(|_| {
                // The simpler shapes come first, and more often.
                let shape =
                    shapes.get(self.dice.log_between(4, shapes.len() as i64 + 3) as usize - 4)?;
                self.venture(goal, (param, dtype, shape)).then_some(shape)
            });
            for tensor in
                self.case.args[param].members_mut().iter_mut().filter_map(Arg::as_tensor_mut)
            {
                *tensor =
                    Tensor { format: tensor.format, ..Tensor::new(dtype, tensor.shape.clone()) };
                shape.inspect(|&shape| reshape(tensor, shape.clone()));
            }
        }
        self.refit(param);
        Some(())
    }

    /// One more change, mostly to a parameter near the goal's, as those of one feature are.
    fn guess_companion(&mut self, goal: usize, own: usize) -> Option<()> {
        let param = match self.dice.chance(0.5) {
            true => own.checked_add_signed(self.dice.one_of([-2, -1, -1, 1, 1, 2]))?,
            false => self.dice.below(self.case.args.len()),
        };
        let arg = self.case.args.get_index(param).filter(|_| param != own)?.1.clone();
        let (spec, place) = (self.facets(param), Place::whole(param, FactorKind::Value));
        match &arg {
            Arg::Null if is_optional(&spec) => self.guess_input(goal, param),
            Arg::Bool(flag) => self.set_alone(place, &Arg::Bool(!flag)),
            Arg::Int(_) => {
                let listed = self.value_domain(place)?.choices.into_iter().map(Arg::from);
                let mut values = Vec::from_iter(listed);
                if values.is_empty() {
                    let lengths = self.case.tensors().flat_map(|(_, it)| it.shape.iter().copied());
                    values.extend([0, 1, 2].into_iter().chain(lengths.take(8)).map(Arg::from));
                }
                let value = self.dice.pick(&values)?.clone();
                self.set_alone(place, &value)
            }
            Arg::Tensor(_) | Arg::List(_) if is_optional(&spec) && self.dice.chance(0.5) => {
                self.set_alone(Place::whole(param, FactorKind::Presence), &Arg::Bool(false))
            }
            _ => {
                let slot = Slot { param, member: matches!(arg, Arg::List(_)).then_some(0) };
                let dtype = *self.dice.pick(spec.dtypes.as_deref()?)?;
                let company = self.dice.one_of([Company::All, Company::SameShape, Company::None]);
                self.retype(slot, dtype, company)
            }
        }
    }
}

/// Shapes made of the lengths that a call has: one value, a value for each row or column, a part
/// of another tensor's shape, or two lengths of different tensors.
fn likely_shapes(case: &Case) -> Vec<Vec<i64>> {
    let known = Vec::from_iter(case.tensors().take(6).map(|(_, tensor)| &tensor.shape[..]));
    let mut shapes = vec![vec![1]];
    for (last, leading) in known.iter().filter_map(|shape| shape.split_last()) {
        let rows = leading.iter().fold(1i64, |rows, &length| rows.saturating_mul(length));
        shapes.extend([vec![*last], vec![rows], [leading, &[*last]].concat(), vec![1, *last]]);
    }
    for &shape in &known {
        for axis in 0..shape.len() {
            let (before, after) = (&shape[..axis], &shape[axis + 1..]);
            shapes.extend([
                vec![shape[axis]],
                [before, after].concat(),
                [before, &[1], after].concat(),
            ]);
        }
    }
    let ends =
        known.iter().flat_map(|shape| [shape.first(), shape.last(), shape.iter().nth_back(1)]);
    let ends = Vec::from_iter(ends.flatten().copied().take(9));
    shapes
        .extend(ends.iter().flat_map(|&rows| ends.iter().map(move |&columns| vec![rows, columns])));
    let mut seen = std::collections::HashSet::new();
    shapes.retain(|shape| !shape.is_empty() && seen.insert(shape.clone()));
    shapes
}
