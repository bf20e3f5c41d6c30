//! Bringing arguments in line with their facets, by the least change. Generating, mutating and
//! editing all come down to setting something and fitting the rest.

mod dtypes;
mod extras;
mod replan;
mod shape;
mod values;

use npufuzz_contract::{ArgSpec, Contract, Facet, Judgement, ModeSet, Scope};
use npufuzz_model::limits::MAX_LIST_LENGTH;
use npufuzz_model::{Arg, CType, Case, Direction, Soc};

pub(crate) use dtypes::DtypeFacets;
pub(crate) use extras::unshare_orphans;
pub(crate) use replan::Sizes;
pub(crate) use shape::{formats_for, with_rank};

use crate::dice::Dice;
use crate::domain::{int, ints};
use crate::draw::Draw;
use crate::plan::{self, Plan};

/// A set of parameters, as one bit for each position.
pub(crate) type Params = u64;

/// Facets that fitting leaves alone, because they are broken on purpose.
#[derive(Debug, Clone, Default)]
pub(crate) struct Pins(Vec<(usize, Option<usize>, Facet)>);

impl Pins {
    pub fn broken_in(judgement: &Judgement) -> Self {
        let pin = |rule: &npufuzz_contract::Broken| Some((rule.param?, None, rule.facet?));
        Self(judgement.broken.iter().filter_map(pin).collect())
    }

    /// Without a member, for all of them.
    pub fn add(&mut self, param: usize, member: Option<usize>, facets: &[Facet]) {
        self.0.extend(facets.iter().map(|&facet| (param, member, facet)));
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn holds(&self, param: usize, member: usize, facet: Facet) -> bool {
        self.0.iter().any(|pin| (pin.0, pin.1.unwrap_or(member), pin.2) == (param, member, facet))
    }
}

pub(crate) struct Fit<'a> {
    pub contract: &'a Contract,
    pub soc: Soc,
    /// The case before it was changed: what equalled another argument there follows it.
    pub before: Option<&'a Case>,
    pub pins: &'a Pins,
    /// Where axes were added or removed, so that an argument goes on naming the same axis.
    pub moved_axis: usize,
    /// The modes and sizes to fit to, and those before the change.
    pub plan: Option<&'a Plan>,
    pub old_plan: Option<&'a Plan>,
}

/// One member of one argument, with all that fitting it takes.
struct Member<'a> {
    fit: &'a Fit<'a>,
    case: &'a Case,
    spec: &'a ArgSpec,
    param: usize,
    position: usize,
    now: Scope<'a>,
    then: Option<Scope<'a>>,
}

impl<'a> Fit<'a> {
    pub fn new(contract: &'a Contract, soc: Soc, pins: &'a Pins) -> Self {
        Self { contract, soc, before: None, pins, moved_axis: 0, plan: None, old_plan: None }
    }

    #[inline]
    pub fn scope<'s>(&self, case: &'s Case) -> Scope<'s>
    where
        'a: 's,
    {
        plan::scope(self.contract, case, self.soc, self.plan)
    }

    /// Fits the changed parameters and all that derives from them.
    pub fn spread(&self, case: &mut Case, mut changed: Params) {
        if let Some(modal) = self.contract.modal().filter(|_| self.plan.is_none()) {
            return self.spread_by_plan(modal, case, changed);
        }
        // Facets may read each other in a circle, which a second round settles.
        for round in 0..2 {
            let (mut fresh, mut done) = (changed, 0);
            changed = 0;
            for &param in self.contract.build_order() {
                let own = if round == 0 { 1 << param } else { 0 };
                let is_due = fresh & (own | self.contract.reads(param)) != 0
                    || round == 0 && self.may_hold_guessed_indices(case, param);
                if is_due && self.param(case, param) {
                    fresh |= 1 << param;
                    changed |= done & 1 << param;
                }
                done |= self.contract.reads(param) & !(1 << param);
            }
        }
        unshare_orphans(case);
    }

    /// Fits the contents of what may be indices and nothing else, after a change that was not spread.
    pub fn bound_guessed_indices(&self, case: &mut Case) {
        for param in 0..case.args.len() {
            if self.may_hold_guessed_indices(case, param) {
                let others: Vec<Facet> =
                    Facet::ALL.iter().copied().filter(|&facet| facet != Facet::Contents).collect();
                let mut pins = self.pins.clone();
                pins.add(param, None, &others);
                Fit::new(self.contract, self.soc, &pins).param(case, param);
            }
        }
    }

    /// Those are kept in range by the other tensors' lengths, though no facet reads these.
    fn may_hold_guessed_indices(&self, case: &Case, param: usize) -> bool {
        let first = case.args[param].members().first().and_then(Arg::as_tensor);
        !self.contract.spec.complete && first.is_some_and(|tensor| tensor.dtype.is_integer())
    }

    /// Whether the argument changed.
    pub fn param(&self, case: &mut Case, param: usize) -> bool {
        let spec = self.contract.facets(param, &self.scope(case));
        let mut changed = self.presence(case, param, &spec) | self.length(case, param, &spec);
        if matches!(case.args[param], Arg::Null) {
            return changed;
        }
        // Finding the modes of a call reads all its lists, so it is not done for each member.
        let then = self.before.map(|it| plan::scope(self.contract, it, self.soc, self.old_plan));
        let modes = self.scope(case).modes();
        for position in 0..case.args[param].members().len() {
            let mut arg = case.args[param].members()[position].clone();
            self.member(case, (param, position), &spec, (modes, then)).fit(&mut arg);
            if !same(&arg, &case.args[param].members()[position]) {
                case.args[param].members_mut()[position] = arg;
                changed = true;
            }
        }
        if let Arg::List(members) = &case.args[param]
            && let Some(ordered) =
                self.member(case, (param, 0), &spec, (modes, then)).ordered(members)
        {
            case.args[param] = Arg::List(ordered);
            changed = true;
        }
        if self.contract.is_extended(param) {
            match self.contract.signature.params[param].direction {
                Direction::Out => self.sharing(case, param, false),
                _ => changed |= self.structure(case, param, &spec, None),
            }
        }
        changed
    }

    #[inline]
    fn member<'m>(
        &'m self,
        case: &'m Case,
        (param, position): (usize, usize),
        spec: &'m ArgSpec,
        (modes, then): (ModeSet, Option<Scope<'m>>),
    ) -> Member<'m> {
        let now = self.contract.scope_in(case, self.soc, modes).at_member(position);
        let now = self.plan.map_or(now, |plan| now.with_sizes(&plan.sizes));
        let then = then.map(|then| then.at_member(position));
        Member { fit: self, case, spec, param, position, now, then }
    }

    fn presence(&self, case: &mut Case, param: usize, spec: &ArgSpec) -> bool {
        let is_free = |facet| !self.pins.holds(param, 0, facet);
        let (is_null, absent) = (case.args[param] == Arg::Null, spec.absent == Some(true));
        if absent && !is_null && is_free(Facet::Absent) {
            let is_pointer = self.contract.signature.params[param].ctype.is_pointer();
            if is_pointer {
                case.args[param] = Arg::Null;
            }
            return is_pointer;
        }
        let is_missing = is_null && !absent && spec.optional != Some(true) && is_free(Facet::Null);
        if is_missing {
            case.args[param] = self.draw(&mut Dice::plain()).present(case, param, spec);
        }
        is_missing
    }

    fn length(&self, case: &mut Case, param: usize, spec: &ArgSpec) -> bool {
        let Arg::List(members) = &case.args[param] else { return false };
        let (old, scope) = (members.len(), self.scope(case));
        let mut length = old as i64;
        if !self.pins.holds(param, 0, Facet::Length) {
            length = length.min(int(&spec.max_length, &scope).unwrap_or(length));
            let least = int(&spec.min_length, &scope);
            length = length.max(least.unwrap_or(spec.length.is_none().into()));
            let allowed = ints(&spec.length, &scope).unwrap_or_default();
            length = allowed.into_iter().min_by_key(|n| n.abs_diff(length)).unwrap_or(length);
        }
        let length = length.clamp(0, MAX_LIST_LENGTH as i64) as usize;
        self.resize(case, param, length);
        length != old
    }

    /// Lists grow and shrink at the end; arrays, which line up with the last axes, where axes moved.
    pub fn resize(&self, case: &mut Case, param: usize, length: usize) {
        let Arg::List(members) = &case.args[param] else { return };
        let (old, ctype) = (members.len(), self.contract.signature.params[param].ctype);
        if old == length {
            return;
        }
        let is_list = matches!(ctype, CType::TensorList | CType::ScalarList);
        let at = if is_list { old } else { self.moved_axis }.min(old).min(length);
        let model = members.get(at).or(members.last()).cloned().unwrap_or_else(|| {
            let spec = self.contract.facets(param, &self.scope(case));
            self.draw(&mut Dice::plain()).member(case, param, 0, &spec)
        });
        let added = (old..length).map(|position| {
            let mut member = model.clone();
            if let Some(tensor) = member.as_tensor_mut().filter(|tensor| tensor.seed != 0) {
                tensor.seed = tensor.seed.wrapping_add(position as u64);
            }
            member
        });
        if let Arg::List(members) = &mut case.args[param] {
            members.splice(at..at + old.saturating_sub(length), added);
        }
    }

    pub fn draw<'d>(&self, dice: &'d mut Dice) -> Draw<'d>
    where
        'a: 'd,
    {
        let mut draw = Draw::new(self.contract, self.soc, dice);
        draw.plan = self.plan;
        draw
    }
}

impl Member<'_> {
    fn fit(&self, arg: &mut Arg) {
        let param = &self.fit.contract.signature.params[self.param];
        match arg {
            Arg::Null => self.fill_gap(arg),
            Arg::Tensor(tensor) => {
                tensor.dtype = self.dtype(tensor.dtype, |dtype| dtype.bits() > 0);
                let was_transposed = tensor.is_transposed_matrix();
                self.shape(tensor);
                self.format(tensor);
                self.view(tensor, was_transposed);
                if param.direction != Direction::Out {
                    self.contents(tensor);
                }
            }
            Arg::Text(name) if param.ctype == CType::DataType => {
                if let Ok(dtype) = name.parse() {
                    *arg = self.dtype(dtype, |_| true).into();
                }
            }
            Arg::Text(text) => self.text(text),
            _ => self.number(param.ctype, arg),
        }
    }

    fn fill_gap(&self, arg: &mut Arg) {
        let members = self.case.args[self.param].members();
        if members.len() > 1
            && self.spec.null_members != Some(true)
            && self.is_free(Facet::NullMember)
        {
            *arg =
                members.iter().find(|member| **member != Arg::Null).cloned().unwrap_or(Arg::Null);
            if *arg != Arg::Null {
                self.fit(arg);
            }
        }
    }

    fn is_free(&self, facet: Facet) -> bool {
        !self.fit.pins.holds(self.param, self.position, facet)
    }

    /// This member before the change.
    fn old(&self) -> Option<&Arg> {
        self.fit.before?.args[self.param].members().get(self.position)
    }
}

/// Unlike `==`, true of a NaN and itself.
pub(crate) fn same(left: &Arg, right: &Arg) -> bool {
    match (left, right) {
        (Arg::Float(left), Arg::Float(right)) => left.to_bits() == right.to_bits(),
        _ => left == right,
    }
}
