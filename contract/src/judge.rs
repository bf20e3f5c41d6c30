//! The verdict on a case.

use std::cell::LazyCell;

use npufuzz_model::{Arg, CType, Case, Direction, Slot, Soc};

use crate::facets::{self, Check};
use crate::structure::is_transposed;
use crate::{
    ArgSpec, Consequence, Contents, Contract, Demand, EvalError, Facet, Origin, Rule, Scope,
    StructureKind,
};

npufuzz_model::named_enum! {
    pub enum Verdict as "verdict" {
        Valid = "valid",
        Invalid = "invalid",
        Unspecified = "unspecified",
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Judgement {
    pub verdict: Verdict,
    /// In the order of the signature, then the free rules.
    pub broken: Vec<Broken>,
    /// Every rule was evaluated and holds, on a SoC that the page does not exclude. Under a
    /// complete contract the call is then valid; under another it uses only what is promised.
    pub fits: bool,
    /// If not, the call may break more rules than `broken` lists.
    pub all_evaluated: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Broken {
    pub id: String,
    pub consequence: Consequence,
    /// In the page.
    pub line: Option<u32>,
    /// Both are absent for a free rule.
    pub param: Option<usize>,
    pub facet: Option<Facet>,
}

impl Broken {
    pub(crate) fn free(id: String, consequence: Consequence, line: Option<u32>) -> Self {
        Self { id, consequence, line, param: None, facet: None }
    }

    pub(crate) fn of_facet(
        param: usize,
        name: &str,
        facets: &ArgSpec,
        facet: Facet,
        consequence: Consequence,
    ) -> Self {
        let line = facets.lines.get(&facet).copied().or(facets.line);
        Self { id: facet.rule_id(name), consequence, line, param: Some(param), facet: Some(facet) }
    }
}

impl Judgement {
    pub fn broken_ids(&self) -> Vec<String> {
        self.broken.iter().map(|rule| rule.id.clone()).collect()
    }

    pub fn is_undefined(&self) -> bool {
        self.broken.iter().any(|rule| rule.consequence == Consequence::Undefined)
    }

    /// The broken rules for which the call must be refused.
    pub fn rejected(&self) -> impl Iterator<Item = &Broken> {
        self.broken.iter().filter(|rule| rule.consequence.is_rejected())
    }
}

impl Contract {
    /// For a case that conforms to the signature. Sizes may be any: no tensor is filled.
    pub fn judge(&self, case: &Case, soc: Soc) -> Judgement {
        let scope = self.scope(case, soc);
        let Some(modal) = &self.modal else { return self.judge_in(&scope) };
        let gaps = modal.gaps(&scope);
        if gaps.is_empty() {
            return self.judge_in(&scope.with_sizes(&modal.measure_all(&scope)));
        }
        // What the described modes demand may not hold in this one.
        self.conclude([modal.broken_in_any_mode(self, &scope), gaps].concat(), false, &scope)
    }

    /// By the rules of the scope's modes, whether or not its call is in them.
    pub fn judge_in(&self, scope: &Scope<'_>) -> Judgement {
        let case = scope.case();
        let (mut broken, mut all_evaluated) = (Vec::<Broken>::new(), true);
        for (param, (name, arg)) in case.args.iter().enumerate().take(self.args.len()) {
            let (facets, guards_have_values) = self.args[param].in_call(scope);
            // Which facets apply is unknown, so none of them can be held against the call.
            if !guards_have_values && *arg != Arg::Null {
                all_evaluated = false;
                continue;
            }
            let mut add = |facet, consequence: Consequence| {
                let same =
                    |rule: &&mut Broken| (rule.param, rule.facet) == (Some(param), Some(facet));
                match broken.iter_mut().find(same) {
                    Some(rule) if consequence.is_rejected() => rule.consequence = consequence,
                    Some(_) => {}
                    None => broken.push(Broken::of_facet(param, name, &facets, facet, consequence)),
                }
            };
            let ctype = self.signature.params[param].ctype;
            // Both look at all members, and each member may ask.
            let has_promised_views = LazyCell::new(|| self.has_promised_views(param, scope));
            let inherits_emptiness = LazyCell::new(|| self.inherits_emptiness(param, scope, case));
            facets::check(&facets, ctype, arg, scope, &mut |facet, check| match check {
                Check::Holds => {}
                Check::Unknown => all_evaluated = false,
                _ if facet == Facet::Strided && *has_promised_views => {}
                Check::Unpromised if facet == Facet::Empty && *inherits_emptiness => {}
                Check::Unpromised => add(facet, Consequence::Unspecified),
                Check::Broken => add(facet, self.consequence(&facets, facet)),
            });
            if self.is_extended(param) && *arg != Arg::Null && facets.absent != Some(true) {
                all_evaluated &= self.check_extras(param, &facets, scope, &mut add);
            }
            if self.signature.params[param].direction == Direction::Out
                && !self.shares_as_stated(param, scope)
            {
                let id = format!("{name}-sharing");
                broken.push(Broken::free(id, Consequence::Unspecified, facets.line));
            }
        }
        if let Some(modal) = &self.modal {
            all_evaluated &= modal.check_sizes(self, scope, &mut broken);
        }
        let of_modes = self.modal.iter().flat_map(|modal| modal.rules_in(scope));
        for (id, rule) in self.spec.rules.iter().chain(of_modes) {
            match holds(rule, scope) {
                Ok(false)
                    if !broken.iter().any(|known| known.facet.is_none() && known.id == *id) =>
                {
                    broken.push(Broken::free(id.clone(), rule.otherwise, rule.line))
                }
                Ok(_) => {}
                Err(_) => all_evaluated = false,
            }
        }
        self.conclude(broken, all_evaluated, scope)
    }

    /// Whether each view among a parameter's tensors is a transposition that the contract allows.
    fn has_promised_views(&self, param: usize, scope: &Scope<'_>) -> bool {
        let mut tensors = scope.case().args[param].members().iter().filter_map(Arg::as_tensor);
        matches!(self.transposition(param, scope), Some(Demand::May | Demand::Must))
            && tensors.all(|tensor| tensor.is_contiguous() || is_transposed(tensor))
    }

    /// Reports a wrong structure or transposition, and says whether all could be evaluated.
    fn check_extras(
        &self,
        param: usize,
        facets: &ArgSpec,
        scope: &Scope<'_>,
        add: &mut dyn FnMut(Facet, Consequence),
    ) -> bool {
        let arg = &scope.case().args[param];
        let demand = self.transposition(param, scope);
        let is_wrong = |tensor| match demand {
            Some(Demand::Must) => !is_transposed(tensor) && !tensor.is_empty(),
            Some(Demand::Never) => is_transposed(tensor) && !tensor.is_contiguous(),
            _ => false,
        };
        if arg.members().iter().filter_map(Arg::as_tensor).any(is_wrong) {
            add(Facet::Strided, self.consequence(facets, Facet::Strided));
        }
        let is_array = self.signature.params[param].ctype == CType::IntArray;
        let wholes = if is_array { std::slice::from_ref(arg) } else { arg.members() };
        let mut all_evaluated = true;
        for (position, whole) in wholes.iter().enumerate().filter(|(_, it)| **it != Arg::Null) {
            let Some(structure) = self.structure(param, &scope.at_member(position)) else { break };
            match structure.and_then(|structure| Ok((structure.holds(whole)?, structure.kind))) {
                Ok((true, _)) => {}
                Ok(_) if is_array => add(Facet::Order, self.consequence(facets, Facet::Order)),
                Ok((_, kind)) => {
                    use StructureKind::{CausalMask, KeepMask, Mask, Scale};
                    // A kernel takes addresses from all the others.
                    let is_data = matches!(kind, Mask | KeepMask | CausalMask | Scale);
                    let contents = if is_data { None } else { Some(Contents::Index) };
                    let meant = ArgSpec { contents, ..facets.clone() };
                    add(Facet::Contents, self.consequence(&meant, Facet::Contents));
                }
                Err(_) => all_evaluated = false,
            }
        }
        all_evaluated
    }

    fn shares_as_stated(&self, param: usize, scope: &Scope<'_>) -> bool {
        let (case, stated) = (scope.case(), self.sharing(param, scope));
        let is_list = matches!(case.args[param], Arg::List(_));
        case.args[param].members().iter().enumerate().all(|(position, member)| {
            let (is_tensor, member) = (member.as_tensor().is_some(), is_list.then_some(position));
            match (case.shared_input(Slot { param, member }), stated) {
                (Some(own), Some((input, _))) => own == Slot { param: input, member },
                (Some(_), None) => false,
                (None, stated) => !is_tensor || !matches!(stated, Some((_, Demand::Must))),
            }
        })
    }

    fn conclude(
        &self,
        mut broken: Vec<Broken>,
        all_evaluated: bool,
        scope: &Scope<'_>,
    ) -> Judgement {
        self.yield_to_recordings(scope.case(), &mut broken);
        let soc = scope.soc();
        let fits = broken.is_empty() && all_evaluated && self.supports(soc) != Some(false);
        let verdict = if broken.iter().any(|rule| rule.consequence.is_rejected()) {
            Verdict::Invalid
        } else if fits && self.spec.complete && self.supports(soc).is_some() {
            Verdict::Valid
        } else {
            Verdict::Unspecified
        };
        Judgement { verdict, broken, fits, all_evaluated }
    }

    /// A page that lets a tensor be empty need not say it again of those that take their shape from
    /// it, as any output may whose shape is not known.
    fn inherits_emptiness(&self, param: usize, scope: &Scope<'_>, case: &Case) -> bool {
        let (params, facets) = (&self.signature.params, self.facets(param, scope));
        let derives_from = |other: usize| match &facets.shape {
            Some(shape) => self.mentions(shape, &params[other].name),
            None => params[param].direction == Direction::Out,
        };
        self.spec.origin != Origin::Curated
            && case.tensors().any(|(slot, tensor)| {
                tensor.is_empty()
                    && derives_from(slot.param)
                    && self.facets(slot.param, scope).empty == Some(true)
            })
    }

    /// What follows from breaking a facet of an argument with these facets.
    pub fn consequence(&self, facets: &ArgSpec, facet: Facet) -> Consequence {
        let stated = facets.otherwise.get(&facet).or(self.spec.otherwise.get(&facet)).copied();
        match facet {
            Facet::Contents => match stated.filter(|stated| !stated.is_rejected()) {
                Some(stated) => stated,
                None if facets.contents == Some(Contents::Index) => Consequence::Undefined,
                None => Consequence::Unspecified,
            },
            // Pages call these unsupported far more often than they promise a refusal.
            Facet::Empty | Facet::Strided | Facet::Absent => {
                stated.unwrap_or(Consequence::Unspecified)
            }
            _ => stated.unwrap_or(Consequence::Rejected(None)),
        }
    }
}

fn holds(rule: &Rule, scope: &Scope<'_>) -> Result<bool, EvalError> {
    let applies = rule.when.as_ref().map_or(Ok(true), |when| when.eval(scope)?.bool())?;
    Ok(!applies || rule.holds.eval(scope)?.bool()?)
}
