//! Turning statements into the facets and free rules that hold on one SoC.

use npufuzz_contract::{ArgSpec, Consequence, Expr, Facet, Rule};
use npufuzz_model::CType;

use super::contradictions::resized;
use crate::reading::{Claim, Fact, Measure, Source, Statement, Terms};
use crate::syntax::{Operator, Term};

/// The rules so far.
#[derive(Clone)]
pub struct Sheet<'a> {
    pub terms: Terms<'a>,
    pub args: Vec<ArgSpec>,
    /// Each with the parameter that it is named after.
    pub rules: Vec<(usize, Rule)>,
    pub lets: Vec<(String, Expr)>,
    /// Lines whose statement could not be written.
    pub dropped: Vec<u32>,
    /// Whether each pointer may be null.
    pub nullable: &'a [bool],
    /// Whether each tensor has another rank in some calls.
    pub reranked: &'a [bool],
}

pub type Slot = fn(&mut ArgSpec) -> &mut Option<Expr>;

impl Sheet<'_> {
    pub fn add(&mut self, statement: &Statement) {
        let written = if statement.when.is_empty() {
            self.facet(statement).or_else(|| self.free_rule(statement))
        } else {
            self.variant(statement).or_else(|| {
                self.make_room_for(statement);
                self.shape_rule(statement).or_else(|| self.free_rule(statement))
            })
        };
        if written.is_none() {
            self.dropped.push(statement.line);
        }
    }

    fn facet(&mut self, statement: &Statement) -> Option<()> {
        let terms = self.terms;
        match (&statement.claim.fact, statement.claim.holds) {
            (&Fact::Null(param), false) => self.note(param, Facet::Null, statement),
            (&Fact::Null(param), true) if !matches!(statement.source, Source::ReturnCode(_)) => {
                self.args[param].absent = Some(true);
            }
            (Fact::MayBeNull(_) | Fact::SomeRanks(..) | Fact::ShapedLike(..), true)
            | (Fact::SomeChoices(..), true)
            | (Fact::Ignored(_), false) => {}
            (&Fact::Reserved(param), true) => {
                self.args[param].otherwise.insert(Facet::Absent, consequence(statement));
            }
            (Fact::Names(letter, param, axis), true) => {
                self.name_or_tie(*param, letter, *axis, statement)?;
            }
            (Fact::Ends(param, lengths), true) => self.ends(*param, lengths, statement)?,
            (&Fact::MayBeEmpty(param), true) if statement.source != Source::Prose => {
                self.forbid_empty(param, statement);
            }
            (&Fact::MayBeEmpty(param), true) => {
                self.args[param].empty.get_or_insert(true);
            }
            (&(Fact::MayBeEmpty(param) | Fact::Empty(param)), false) => {
                self.forbid_empty(param, statement)
            }
            (&Fact::MayBeStrided(param), holds) => {
                let is_refused = matches!(statement.source, Source::ReturnCode(_));
                self.args[param].strided =
                    Some(holds && !is_refused && self.args[param].strided != Some(false));
                if is_refused {
                    self.note(param, Facet::Strided, statement);
                }
            }
            (Fact::Dtypes(..) | Fact::MoreDtypes(..) | Fact::DtypesOf(..), _) => {
                self.dtypes(statement)?
            }
            (Fact::Formats(param, formats), true) => {
                self.args[*param].formats = Some(formats.clone())
            }
            (&Fact::AsDescribed(param, facet), true) => self.described(param, facet, statement)?,
            (Fact::Compare(..) | Fact::Within(..) | Fact::OneOf(..) | Fact::Multiple(..), true) => {
                self.measured(statement)?;
            }
            (&Fact::AxisOf(param, tensor), true) => {
                let rank = match terms.is_list(tensor) {
                    true => format!("max({}.map(t, t.rank))", terms.name(tensor)),
                    false => terms.of(Measure::Rank, tensor),
                };
                if self.args[param].min.is_none()
                    || self.args[param].max.is_none() && self.args[param].below.is_none()
                {
                    self.put(param, |arg| &mut arg.axis_of, &rank)?;
                    self.args[param].distinct =
                        self.args[param].distinct.or(terms.is_list(param).then_some(false));
                }
                self.note(param, Facet::Value, statement);
            }
            (&Fact::Distinct(param), true) => {
                self.args[param].distinct = Some(true);
                self.note(param, Facet::Order, statement);
            }
            (Fact::Shapes(param, shapes), true) => self.shapes(*param, shapes, statement)?,
            (_, true) => self.relation(statement)?,
            (_, false) => return None,
        }
        Some(())
    }

    fn forbid_empty(&mut self, param: usize, statement: &Statement) {
        // A row of return codes may refuse some of the empty tensors that the usage cell allows.
        let is_general = statement.socs.is_none() && statement.when.is_empty();
        if self.args[param].empty == Some(true) && is_general && statement.source != Source::Prose {
            self.args[param].otherwise.insert(Facet::Empty, Consequence::Unspecified);
        }
        self.args[param].empty = Some(false);
        self.args[param].otherwise.entry(Facet::Empty).or_insert(Consequence::Rejected(None));
        self.note(param, Facet::Empty, statement);
    }

    /// A row that only points to a rule is understood if that rule is.
    fn described(&mut self, param: usize, facet: Facet, statement: &Statement) -> Option<()> {
        let arg = &self.args[param];
        let has_shape = arg.shape.is_some() || arg.broadcasts_with.is_some() || arg.numel.is_some();
        let is_stated = match facet {
            Facet::Null => true,
            Facet::Length => {
                arg.length.is_some() || arg.min_length.is_some() || arg.max_length.is_some()
            }
            Facet::Dtype => arg.dtypes.is_some(),
            Facet::Rank => arg.ranks.is_some() || arg.rank.is_some(),
            Facet::Shape => has_shape,
            Facet::Size => {
                arg.min_shape.is_some() || arg.max_shape.is_some() || arg.multiples.is_some()
            }
            Facet::Value => arg.is_bounded(),
            _ => false,
        };
        let is_output = self.terms.is_output(param);
        if is_stated && (facet != Facet::Value || !self.terms.is_tensor(param)) {
            self.note(param, facet, statement);
        }
        (is_stated || facet != Facet::Value && !(facet == Facet::Shape && is_output)).then_some(())
    }

    /// A facet under a condition on other parameters, which the generator can meet directly.
    fn variant(&mut self, statement: &Statement) -> Option<()> {
        let when = self.guard(&statement.when)?;
        if let Fact::Ignored(param) = statement.claim.fact {
            return self.ignore(param, when, statement.claim.holds);
        }
        let mut blank = self.clone();
        for arg in &mut blank.args {
            *arg = ArgSpec { dtypes: arg.dtypes.clone(), ranks: arg.ranks, ..ArgSpec::default() };
        }
        let before = blank.args.clone();
        blank
            .facet(statement)
            .filter(|()| blank.rules.len() == self.rules.len() && blank.lets == self.lets)?;
        let mut changed = (0..before.len()).filter(|&param| blank.args[param] != before[param]);
        let (param, None) = (changed.next()?, changed.next()) else { return None };
        if when.names().contains(self.terms.0.params[param].name.as_str())
            || matches!(statement.claim.fact, Fact::Null(_) | Fact::AsDescribed(..))
        {
            return None;
        }
        let mut variant = blank.args.swap_remove(param);
        variant.dtypes = variant.dtypes.filter(|_| variant.lines.contains_key(&Facet::Dtype));
        variant.ranks = variant.ranks.filter(|_| variant.lines.contains_key(&Facet::Rank));
        if resized(statement) == Some(param) {
            self.lift_shape(param, &mut variant);
        }
        let variant = ArgSpec { when: Some(when), ..variant };
        let facts = |one: &ArgSpec| ArgSpec { lines: Default::default(), ..one.clone() };
        let variants = &mut self.args[param].variants;
        variants.retain(|known| facts(known) != facts(&variant));
        variants.push(variant);
        Some(())
    }

    /// An operator need not check an argument in the calls that make no use of it.
    fn ignore(&mut self, param: usize, when: Expr, is_ignored: bool) -> Option<()> {
        use Facet::{Dtype, DtypeMatch, Length, Rank, Shape, Size, Value};
        (!when.names().contains(self.terms.0.params[param].name.as_str())).then_some(())?;
        let facets = match self.terms.is_tensor(param) {
            true => &[Dtype, DtypeMatch, Rank, Shape, Size][..],
            false => &[Length, Value],
        };
        let otherwise = facets.iter().map(|&facet| (facet, Consequence::Unspecified)).collect();
        let variant = ArgSpec { when: Some(when), otherwise, ..ArgSpec::default() };
        self.args[param].variants.extend(is_ignored.then_some(variant));
        Some(())
    }

    pub fn free_rule(&mut self, statement: &Statement) -> Option<()> {
        let holds = Expr::parse(&self.terms.test(&statement.claim)?).ok()?;
        let is_presence = matches!(statement.claim.fact, Fact::Null(_));
        let is_unguarded = |&param: &usize| {
            let operands = [Term::Name(self.terms.name(param)), Term::Null];
            let is_guard = |part: &Term| part.operands(Operator::Equals) == Some(&operands);
            !is_presence && !Term::of(&holds).any(&is_guard)
        };
        let present = self.nullable_in(&holds).into_iter().filter(is_unguarded);
        let present = present.map(|param| Claim { fact: Fact::Null(param), holds: false });
        let conditions: Vec<_> = present.chain(statement.when.iter().cloned()).collect();
        let when = if conditions.is_empty() { None } else { Some(self.guard(&conditions)?) };
        let param =
            holds.names().into_iter().filter_map(|name| self.terms.0.position(name)).max()?;
        // That a scalar "can be cast" is said of its value as often as of its dtype.
        let is_of_scalar = matches!(&statement.claim.fact, Fact::Castable(from, _) if from.iter().all(|&one| self.is_scalar(one)));
        let otherwise = match consequence(statement) {
            Consequence::Rejected(None) if is_of_scalar => Consequence::Unspecified,
            stated => stated,
        };
        match self.rules.iter_mut().find(|(_, rule)| rule.holds == holds && rule.when == when) {
            Some(_) if !matches!(otherwise, Consequence::Rejected(Some(_))) => {}
            Some((_, rule)) => rule.otherwise = otherwise,
            None => self
                .rules
                .push((param, Rule { when, holds, otherwise, line: Some(statement.line) })),
        }
        Some(())
    }

    /// A condition on a null pointer is false, rather than without a value.
    fn guard(&self, conditions: &[Claim]) -> Option<Expr> {
        let mut tests = indexmap::IndexSet::new();
        for condition in conditions {
            let test = self.terms.test(condition)?;
            if !matches!(condition.fact, Fact::Null(_)) {
                let nullable = self.nullable_in(&Expr::parse(&test).ok()?).into_iter();
                tests.extend(nullable.map(|param| format!("{} != null", self.terms.name(param))));
            }
            tests.insert(test);
        }
        Expr::parse(&tests.into_iter().collect::<Vec<_>>().join(" && ")).ok()
    }

    fn nullable_in(&self, expr: &Expr) -> Vec<usize> {
        let params = expr.names().into_iter().filter_map(|name| self.terms.0.position(name));
        params.filter(|&param| self.nullable[param]).collect()
    }

    /// An expression that says nothing when a pointer that it reads is null.
    pub fn expr(&self, text: &str) -> Option<Expr> {
        let expr = Expr::parse(text).ok()?;
        let nullable = self.nullable_in(&expr).into_iter();
        let tests: Vec<_> =
            nullable.map(|param| format!("{} == null", self.terms.name(param))).collect();
        if tests.is_empty() {
            Some(expr)
        } else {
            Expr::parse(&format!("{} ? null : {text}", tests.join(" || "))).ok()
        }
    }

    /// Fails if the slot holds something else.
    pub fn put(&mut self, param: usize, slot: Slot, text: &str) -> Option<()> {
        let expr = self.expr(text)?;
        (*slot(&mut self.args[param]).get_or_insert(expr.clone()) == expr).then_some(())
    }

    /// Records where a facet is stated, and its code. With two codes for it, any will do.
    pub fn note(&mut self, param: usize, facet: Facet, statement: &Statement) {
        let arg = &mut self.args[param];
        let is_refusal = matches!(statement.source, Source::ReturnCode(_));
        if is_refusal && facet != Facet::Contents {
            let (known, stated) = (arg.otherwise.get(&facet).copied(), consequence(statement));
            let merged = match known {
                Some(Consequence::Unspecified) => Consequence::Unspecified,
                Some(Consequence::Rejected(Some(_))) if known != Some(stated) => {
                    Consequence::Rejected(None)
                }
                Some(any @ Consequence::Rejected(None)) if facet != Facet::Empty => any,
                _ => stated,
            };
            arg.otherwise.insert(facet, merged);
        }
        if statement.socs.is_some() {
            arg.lines.insert(facet, statement.line);
        }
        arg.lines.entry(facet).or_insert(statement.line);
    }

    pub fn is_scalar(&self, param: usize) -> bool {
        self.terms.ctype(param) == CType::Scalar
    }
}

pub fn consequence(statement: &Statement) -> Consequence {
    Consequence::Rejected(if let Source::ReturnCode(code) = statement.source {
        Some(code)
    } else {
        None
    })
}
