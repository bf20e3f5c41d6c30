//! The verdict on a case.

use npufuzz_model::{Arg, Case, Direction, Soc};

use crate::facets::{self, Check};
use crate::{ArgSpec, Consequence, Contents, Contract, EvalError, Facet, Origin, Rule, Scope};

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
        let (mut broken, mut all_evaluated) = (Vec::<Broken>::new(), true);
        for (param, (name, arg)) in case.args.iter().enumerate().take(self.args.len()) {
            let (facets, guards_have_values) = self.args[param].in_call(&scope);
            // Which facets apply is unknown, so none of them can be held against the call.
            if !guards_have_values && *arg != Arg::Null {
                all_evaluated = false;
                continue;
            }
            let ctype = self.signature.params[param].ctype;
            facets::check(&facets, ctype, arg, &scope, &mut |facet, check| {
                let consequence = match check {
                    Check::Holds => return,
                    Check::Unknown => return all_evaluated = false,
                    Check::Unpromised
                        if facet == Facet::Empty
                            && self.inherits_emptiness(param, &scope, case) =>
                    {
                        return;
                    }
                    Check::Unpromised => Consequence::Unspecified,
                    Check::Broken => self.consequence(&facets, facet),
                };
                let same =
                    |rule: &&mut Broken| (rule.param, rule.facet) == (Some(param), Some(facet));
                match broken.iter_mut().find(same) {
                    Some(rule) if consequence.is_rejected() => rule.consequence = consequence,
                    Some(_) => {}
                    None => broken.push(Broken {
                        id: facet.rule_id(name),
                        consequence,
                        line: facets.lines.get(&facet).copied().or(facets.line),
                        param: Some(param),
                        facet: Some(facet),
                    }),
                }
            });
        }
        for (id, rule) in &self.spec.rules {
            match holds(rule, &scope) {
                Ok(true) => {}
                Ok(false) => {
                    let (id, consequence, line) = (id.clone(), rule.otherwise, rule.line);
                    broken.push(Broken { id, consequence, line, param: None, facet: None });
                }
                Err(_) => all_evaluated = false,
            }
        }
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
