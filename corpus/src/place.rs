//! The places in a case that can be changed one at a time, and changing one with no regard to others.

use npufuzz_contract::{ANY, ArgSpec, Contract, Expr, Facet, Scope};
use npufuzz_model::limits::{MAX_LIST_LENGTH, MAX_RANK};
use npufuzz_model::{Arg, CType, Case, Direction, Dtype, Slot, Tensor};

use crate::dice::Dice;
use crate::domain::{eval, ints, number_type, shapes, store};
use crate::draw::dtype_of;
use crate::fit::{Fit, with_rank};
use crate::plan::anchors;
use crate::view::{Layout, reshape};

/// What a factor is, and in brackets how its value is spelt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum FactorKind {
    /// Of one axis (`Int`).
    Length { axis: usize },
    /// (`Int`)
    Rank,
    /// Of a tensor, a scalar or an `aclDataType` (`Text`).
    Dtype,
    /// (`Text`)
    Format,
    /// The name of a [`Layout`] (`Text`).
    Layout,
    /// A number, a boolean, a string, a scalar's value or a member of an array (itself).
    Value,
    /// The length of a list or an array (`Int`).
    Count,
    /// Whether a pointer or a list's member is not null (`Bool`).
    Presence,
    /// The numbers repeated to fill a tensor (`List`, empty for ordinary contents).
    Contents,
    /// (`Bool`)
    Deterministic,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub param: usize,
    pub member: Option<usize>,
    pub kind: FactorKind,
}

impl Place {
    pub fn at(slot: Slot, kind: FactorKind) -> Self {
        Self { param: slot.param, member: slot.member, kind }
    }

    /// Of the argument itself, though it be a list.
    pub fn whole(param: usize, kind: FactorKind) -> Self {
        Self { param, member: None, kind }
    }

    pub fn slot(self) -> Slot {
        Slot { param: self.param, member: self.member }
    }

    pub fn arg(self, case: &Case) -> Option<&Arg> {
        let arg = case.args.get_index(self.param)?.1;
        match (arg, self.member) {
            (Arg::List(members), Some(member)) => members.get(member),
            (_, member) => member.is_none().then_some(arg),
        }
    }

    pub fn tensor(self, case: &Case) -> Option<&Tensor> {
        self.arg(case)?.as_tensor()
    }

    /// The facets that a value here may break.
    pub fn facets(self) -> &'static [Facet] {
        match self.kind {
            FactorKind::Length { .. } => &[Facet::Shape, Facet::Size, Facet::Empty, Facet::Rank],
            FactorKind::Rank => &[Facet::Rank, Facet::Shape],
            FactorKind::Dtype => &[Facet::Dtype, Facet::DtypeMatch],
            FactorKind::Format => &[Facet::Format, Facet::FormatMatch],
            FactorKind::Layout => &[Facet::Strided],
            FactorKind::Value => &[Facet::Value, Facet::Order],
            FactorKind::Count => &[Facet::Length],
            FactorKind::Presence if self.member.is_some() => &[Facet::NullMember],
            FactorKind::Presence => &[Facet::Null, Facet::Absent],
            FactorKind::Contents => &[Facet::Contents],
            FactorKind::Deterministic => &[],
        }
    }

    /// The value where it is a length, a rank, a count or an integer.
    pub fn int(self, case: &Case) -> Option<i64> {
        match (self.kind, self.arg(case)?) {
            (FactorKind::Length { axis }, Arg::Tensor(tensor)) => tensor.shape.get(axis).copied(),
            (FactorKind::Rank, Arg::Tensor(tensor)) => Some(tensor.rank() as i64),
            (FactorKind::Count, Arg::List(members)) => Some(members.len() as i64),
            (FactorKind::Value, Arg::Int(value)) => (*value).try_into().ok(),
            _ => None,
        }
    }

    pub fn read(self, case: &Case) -> Option<Arg> {
        let (arg, text) = (self.arg(case)?, |name: &str| Arg::Text(name.to_owned()));
        Some(match (self.kind, arg) {
            (FactorKind::Deterministic, _) => Arg::Bool(case.deterministic),
            (FactorKind::Presence, _) => Arg::Bool(*arg != Arg::Null),
            (FactorKind::Dtype, _) => dtype_of(arg)?.into(),
            (FactorKind::Format, Arg::Tensor(tensor)) => text(tensor.format.name()),
            (FactorKind::Layout, Arg::Tensor(tensor)) => text(Layout::of(tensor).name()),
            (FactorKind::Contents, Arg::Tensor(tensor)) => {
                // A recipe goes by the numbers that stand out in it.
                let mut computed = tensor.recipe().and_then(|_| tensor.extremes()).map(Vec::from);
                computed.iter_mut().for_each(Vec::dedup);
                Arg::List(
                    computed
                        .as_ref()
                        .unwrap_or(&tensor.values)
                        .iter()
                        .map(|&it| it.into())
                        .collect(),
                )
            }
            (FactorKind::Value, Arg::Scalar(scalar)) => scalar.value.into(),
            (FactorKind::Value, Arg::Bool(_) | Arg::Int(_) | Arg::Float(_) | Arg::Text(_)) => {
                arg.clone()
            }
            _ => self.int(case)?.into(),
        })
    }

    /// Gives `None` for a value that no caller could pass here.
    pub fn write(self, case: &mut Case, value: &Arg, fit: &Fit<'_>) -> Option<()> {
        let param = fit.contract.signature.params.get(self.param)?;
        let ctype = self.member.and(param.ctype.member()).unwrap_or(param.ctype);
        match (self.kind, value) {
            (FactorKind::Deterministic, Arg::Bool(on)) => case.deterministic = *on,
            (FactorKind::Count, _) => {
                self.int(case)?;
                fit.resize(case, self.param, size(value, MAX_LIST_LENGTH)?);
            }
            (FactorKind::Presence, Arg::Bool(false)) if ctype.is_pointer() => {
                *self.arg_mut(case)? = Arg::Null
            }
            (FactorKind::Presence, Arg::Bool(true)) => self.supply(case, fit)?,
            (FactorKind::Contents, _) if value.members().is_empty() => {
                let (mut tensor, scope) = (self.tensor(case)?.clone(), self.scope(case, fit));
                let spec = fit.contract.facets(self.param, &scope);
                fit.draw(&mut Dice::plain()).fill(&mut tensor, self.param, &spec, &scope);
                *self.arg_mut(case)? = Arg::Tensor(tensor);
            }
            _ => match self.arg_mut(case)? {
                Arg::Tensor(tensor) => write_tensor(tensor, self.kind, value, param.direction)?,
                arg => write_value(arg, self.kind, value, ctype)?,
            },
        }
        Some(())
    }

    /// Whether the facets give the value from other arguments.
    pub fn is_derived(
        self,
        case: &Case,
        contract: &Contract,
        spec: &ArgSpec,
        scope: &Scope<'_>,
    ) -> bool {
        let scope = scope.at_member(self.member.unwrap_or(0));
        let derives = |facet| eval(facet, &scope).is_some() && !self.reads_own(contract, facet);
        let is_anchor =
            || contract.modal().is_some_and(|it| anchors(it, case, &scope).contains(&self));
        match self.kind {
            FactorKind::Length { axis } => {
                self.derived_axes(case, contract, spec, &scope) >> axis & 1 == 1
            }
            FactorKind::Rank => derives(&spec.shape) || derives(&spec.rank),
            FactorKind::Dtype => derives(&spec.dtype),
            FactorKind::Format => derives(&spec.format),
            FactorKind::Count => {
                ints(&spec.length, &scope).is_some_and(|all| all.len() == 1) && !is_anchor()
            }
            FactorKind::Value if contract.format() > 1 => {
                let is_single = eval(&spec.one_of, &scope).is_some_and(|it| it.list().is_err());
                is_single && !is_anchor() || contract.structure(self.param, &scope).is_some()
            }
            _ => false,
        }
    }

    /// The same for all lengths of the tensor here, as one bit for each axis.
    pub fn derived_axes(
        self,
        case: &Case,
        contract: &Contract,
        spec: &ArgSpec,
        scope: &Scope<'_>,
    ) -> u64 {
        let Some(tensor) = self.tensor(case) else { return 0 };
        let scope = scope.at_member(self.member.unwrap_or(0));
        let from_others = |facet| ints(facet, &scope).filter(|_| !self.reads_own(contract, facet));
        let (shape, choices) = (from_others(&spec.shape), shapes(&spec.shape_in, &scope));
        let partners = [from_others(&spec.broadcasts_with), ints(&spec.broadcasts_to, &scope)];
        let has_count = from_others(&spec.numel).is_some();
        let is_derived = |&axis: &usize| {
            let from_end = tensor.rank() - axis;
            let at = |shape: &Vec<i64>| shape.len().checked_sub(from_end).map(|at| shape[at]);
            shape.as_ref().and_then(at).is_some_and(|length| length != ANY)
                || choices.as_ref().is_some_and(|all| all.iter().all(|one| at(one) != Some(ANY)))
                || partners.iter().flatten().any(|other| at(other) == Some(tensor.shape[axis]))
                || from_end == 1 && has_count
        };
        // A length from which a size is read decides that size, and does not follow it.
        let anchors =
            contract.modal().map(|modal| anchors(modal, case, &scope)).unwrap_or_default();
        let is_anchor =
            |&axis: &usize| anchors.contains(&Self { kind: FactorKind::Length { axis }, ..self });
        let derived = (0..tensor.rank()).filter(|axis| is_derived(axis) && !is_anchor(axis));
        derived.fold(0, |axes, axis| axes | 1 << axis)
    }

    /// A facet that reads its own argument names sizes, or ties later members to the first.
    fn reads_own(self, contract: &Contract, facet: &Option<Expr>) -> bool {
        let name = &contract.signature.params[self.param].name;
        contract.reads(self.param) >> self.param & 1 == 1
            && self.member.unwrap_or(0) == 0
            && facet.as_ref().is_some_and(|expr| contract.mentions(expr, name))
    }

    pub fn scope<'a>(self, case: &'a Case, fit: &Fit<'a>) -> Scope<'a> {
        fit.contract.scope(case, fit.soc).at_member(self.member.unwrap_or(0))
    }

    fn arg_mut(self, case: &mut Case) -> Option<&mut Arg> {
        self.arg(case)?;
        let arg = &mut case.args[self.param];
        match self.member {
            Some(member) => arg.members_mut().get_mut(member),
            None => Some(arg),
        }
    }

    fn supply(self, case: &mut Case, fit: &Fit<'_>) -> Option<()> {
        if *self.arg(case)? != Arg::Null {
            return Some(());
        }
        let (spec, mut dice) =
            (fit.contract.facets(self.param, &self.scope(case, fit)), Dice::plain());
        let sibling = case.args[self.param].members().iter().find(|member| **member != Arg::Null);
        let known = fit.contract.example().and_then(|example| self.arg(example));
        let model = sibling.or(known).filter(|arg| **arg != Arg::Null).cloned();
        *self.arg_mut(case)? = model.unwrap_or_else(|| match self.member {
            Some(member) => fit.draw(&mut dice).member(case, self.param, member, &spec),
            None => fit.draw(&mut dice).present(case, self.param, &spec),
        });
        // In a mode that has no such argument it would be null again before the mode can change.
        if fit.contract.modal().is_none() || spec.absent != Some(true) {
            Fit { before: None, ..*fit }.param(case, self.param);
        }
        Some(())
    }
}

/// Each argument that is no list, and each member of the others.
pub(crate) fn slots(case: &Case) -> impl Iterator<Item = (Slot, &Arg)> + Clone {
    case.args.values().enumerate().flat_map(|(param, arg)| {
        let in_list = matches!(arg, Arg::List(_));
        let members = arg.members().iter().enumerate();
        members.map(move |(at, member)| (Slot { param, member: in_list.then_some(at) }, member))
    })
}

fn size(value: &Arg, most: usize) -> Option<usize> {
    usize::try_from(value.as_number()?.as_i128()).ok().filter(|&size| size <= most)
}

fn write_tensor(
    tensor: &mut Tensor,
    kind: FactorKind,
    value: &Arg,
    direction: Direction,
) -> Option<()> {
    match (kind, value) {
        (FactorKind::Length { axis }, _) => {
            let mut shape = tensor.shape.clone();
            *shape.get_mut(axis)? = size(value, i64::MAX as usize)? as i64;
            reshape(tensor, shape);
        }
        (FactorKind::Rank, _) => reshape(tensor, with_rank(&tensor.shape, size(value, MAX_RANK)?)),
        (FactorKind::Dtype, _) => {
            tensor.dtype = dtype_of(value).filter(|dtype| dtype.bits() > 0)?;
            if tensor.dtype.bits() < 8 {
                (tensor.strides, tensor.offset) = (None, 0);
            }
        }
        (FactorKind::Format, Arg::Text(name)) => tensor.format = name.parse().ok()?,
        (FactorKind::Layout, Arg::Text(name)) => {
            let is_possible =
                |layout: &Layout| *layout != Layout::Expanded || direction == Direction::In;
            name.parse().ok().filter(is_possible)?.apply(tensor, &mut Dice::plain())?;
        }
        (FactorKind::Contents, _) => {
            tensor.values = value.members().iter().map(Arg::as_number).collect::<Option<_>>()?;
            (tensor.range, tensor.seed) = (None, 0);
        }
        _ => return None,
    }
    Some(())
}

fn write_value(arg: &mut Arg, kind: FactorKind, value: &Arg, ctype: CType) -> Option<()> {
    match (kind, &mut *arg, value) {
        (FactorKind::Dtype, Arg::Scalar(scalar), _) => {
            scalar.dtype = dtype_of(value).filter(|&dtype| Dtype::fits_scalar(dtype))?;
            scalar.value = crate::domain::spelt(scalar.dtype, scalar.value);
        }
        (FactorKind::Dtype | FactorKind::Value, ..) if ctype == CType::DataType => {
            *arg = dtype_of(value)?.into()
        }
        (FactorKind::Value, Arg::Text(_), Arg::Text(_)) => *arg = value.clone(),
        (FactorKind::Value, Arg::Bool(_) | Arg::Int(_) | Arg::Float(_) | Arg::Scalar(_), _) => {
            let (dtype, number) = (number_type(ctype, arg)?, value.as_number()?);
            let is_held = |(least, most)| {
                number.as_f64().is_finite() && (least..=most).contains(&number.as_i128())
            };
            dtype.integer_range().is_none_or(is_held).then(|| store(arg, dtype, number))?;
        }
        _ => return None,
    }
    Some(())
}
