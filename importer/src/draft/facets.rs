//! Turning statements into the facets and free rules that hold on one SoC.

use npufuzz_contract::{ArgSpec, Consequence, Expr, Facet, Ranks, Rule};
use npufuzz_model::limits::MAX_RANK;
use npufuzz_model::{CType, Direction, Dtype};

use crate::reading::{Claim, Fact, Measure, Order, Source, Statement, Terms, list};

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
}

pub type Slot = fn(&mut ArgSpec) -> &mut Option<Expr>;

impl Sheet<'_> {
    pub fn add(&mut self, statement: &Statement) {
        let written = if statement.when.is_empty() {
            self.facet(statement).or_else(|| self.free_rule(statement))
        } else {
            self.variant(statement).or_else(|| self.free_rule(statement))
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
            (Fact::MayBeNull(_), true) => {}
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
        self.args[param].empty = Some(false);
        self.args[param].otherwise.entry(Facet::Empty).or_insert(Consequence::Rejected(None));
        self.note(param, Facet::Empty, statement);
    }

    /// A row that only points to a rule is understood if that rule is.
    fn described(&mut self, param: usize, facet: Facet, statement: &Statement) -> Option<()> {
        let arg = &self.args[param];
        let has_shape = arg.shape.is_some() || arg.broadcasts_with.is_some() || arg.numel.is_some();
        let is_stated = match facet {
            Facet::Dtype => arg.dtypes.is_some(),
            Facet::Rank => arg.ranks.is_some() || arg.rank.is_some(),
            Facet::Shape => has_shape,
            Facet::Size => {
                arg.min_shape.is_some() || arg.max_shape.is_some() || arg.multiples.is_some()
            }
            Facet::Value => [&arg.min, &arg.max, &arg.above, &arg.below, &arg.one_of, &arg.axis_of]
                .iter()
                .any(|bound| bound.is_some()),
            _ => false,
        };
        let is_output = self.terms.0.params[param].direction == Direction::Out;
        if is_stated && (facet != Facet::Value || !self.terms.is_tensor(param)) {
            self.note(param, facet, statement);
        }
        (is_stated || facet != Facet::Value && !(facet == Facet::Shape && is_output)).then_some(())
    }

    fn dtypes(&mut self, statement: &Statement) -> Option<()> {
        let (param, named) = match &statement.claim.fact {
            Fact::Dtypes(param, named) | Fact::MoreDtypes(param, named) => (*param, named.clone()),
            Fact::DtypesOf(param, other) => (*param, self.args[*other].dtypes.clone()?),
            _ => return None,
        };
        let adds = matches!(statement.claim.fact, Fact::MoreDtypes(..));
        let change = |listed: &[Dtype]| -> Vec<Dtype> {
            let others = listed.iter().copied().filter(|dtype| !named.contains(dtype));
            match (statement.claim.holds, adds || statement.source == Source::Column) {
                (false, _) => others.collect(),
                (true, true) => others.chain(named.iter().copied()).collect(),
                (true, false) if statement.when.is_empty() => named.clone(),
                (true, false) => named
                    .iter()
                    .copied()
                    .filter(|dtype| listed.is_empty() || listed.contains(dtype))
                    .collect(),
            }
        };
        if statement.source == Source::Unaddressed {
            return self.unaddressed(&named, change, statement);
        }
        let listed = self.args[param].dtypes.clone();
        let changed = change(listed.as_deref().unwrap_or_default());
        if changed.is_empty() || adds && listed.is_none() {
            // Its dtype follows that of another, which the same note limits.
            return (listed.is_none() && statement.when.is_empty()).then_some(());
        }
        let is_narrower_row = matches!(statement.source, Source::ReturnCode(_))
            && listed.as_ref().is_some_and(|listed| listed.len() > changed.len());
        if is_narrower_row {
            return None;
        }
        self.args[param].dtypes = Some(changed);
        self.note(param, Facet::Dtype, statement);
        Some(())
    }

    /// The note is about the first operand that lists one of these dtypes, and those that list
    /// the same. Of the others it takes only floats: an index keeps its integer types.
    fn unaddressed(
        &mut self,
        named: &[Dtype],
        change: impl Fn(&[Dtype]) -> Vec<Dtype>,
        statement: &Statement,
    ) -> Option<()> {
        let lists = || self.args.iter().filter_map(|arg| arg.dtypes.clone());
        let main = lists()
            .find(|listed| named.iter().any(|dtype| listed.contains(dtype)))
            .or(lists().next())?;
        let kept = change(&main);
        for param in 0..self.args.len() {
            let Some(listed) = &self.args[param].dtypes else { continue };
            let is_like_main =
                listed.len() == main.len() && listed.iter().all(|dtype| main.contains(dtype));
            let is_lost = |dtype: &Dtype| {
                let is_dropped = if statement.claim.holds {
                    main.contains(dtype) && !kept.contains(dtype)
                } else {
                    named.contains(dtype)
                };
                is_dropped
                    && !matches!(
                        dtype,
                        Dtype::Int32 | Dtype::Int64 | Dtype::Bool | Dtype::Uint8 | Dtype::Float32
                    )
            };
            let changed: Vec<_> = if is_like_main {
                kept.clone()
            } else {
                listed.iter().copied().filter(|dtype| !is_lost(dtype)).collect()
            };
            if !changed.is_empty()
                && (changed.len() != listed.len()
                    || changed.iter().any(|dtype| !listed.contains(dtype)))
            {
                self.args[param].dtypes = Some(changed);
                self.args[param].lines.insert(Facet::Dtype, statement.line);
            }
        }
        Some(())
    }

    fn measured(&mut self, statement: &Statement) -> Option<()> {
        let (Fact::Compare(measure, param, ..)
        | Fact::Within(measure, param, _)
        | Fact::OneOf(measure, param, _)
        | Fact::Multiple(measure, param, _)) = statement.claim.fact
        else {
            return None;
        };
        let bounds = match &statement.claim.fact {
            Fact::Compare(_, _, order, bound) => vec![(*order, bound.clone())],
            Fact::Within(_, _, bounds) => bounds.to_vec(),
            _ => Vec::new(),
        };
        let facet = match (measure, &statement.claim.fact) {
            (Measure::Rank, fact) => {
                return self.ranks(param, ranks_of(fact, &bounds)?, !bounds.is_empty(), statement);
            }
            (Measure::Value, _) if self.terms.is_tensor(param) => Facet::Contents,
            (Measure::Value, _) => Facet::Value,
            (Measure::Length, _) => Facet::Length,
            (Measure::Numel, _) => Facet::Shape,
            _ => Facet::Size,
        };
        let mut trial = self.clone();
        match (measure, &statement.claim.fact) {
            (Measure::Value, Fact::OneOf(_, _, choices)) => {
                trial.choices(param, |arg| &mut arg.one_of, choices, statement)?
            }
            (Measure::Length, Fact::OneOf(_, _, choices)) => {
                trial.choices(param, |arg| &mut arg.length, choices, statement)?
            }
            (Measure::Numel, Fact::OneOf(_, _, choices)) if choices.len() == 1 => {
                trial.put(param, |arg| &mut arg.numel, &choices[0])?
            }
            (Measure::Axis(_), Fact::OneOf(_, _, choices)) if choices.len() == 1 => {
                trial.bound(measure, param, Order::AtLeast, &choices[0])?;
                trial.bound(measure, param, Order::AtMost, &choices[0])?;
            }
            (Measure::Axis(axis), Fact::Multiple(_, _, unit)) => {
                trial.put(param, |arg| &mut arg.multiples, &at_axis(axis, unit))?
            }
            (Measure::Numel, Fact::Compare(_, _, Order::AtLeast, bound))
                if bound.contains("[i]") =>
            {
                return self.at_least_as_large(param, bound, statement);
            }
            _ if bounds.is_empty() => return None,
            _ => bounds
                .iter()
                .try_for_each(|(order, bound)| trial.bound(measure, param, *order, bound))?,
        }
        *self = trial;
        self.note(param, facet, statement);
        Some(())
    }

    /// Two lists of choices that differ are both the page's word, so a value of either is allowed.
    fn choices(
        &mut self,
        param: usize,
        slot: Slot,
        choices: &[String],
        statement: &Statement,
    ) -> Option<()> {
        let is_override = statement.socs.is_some() || !statement.when.is_empty();
        let earlier = slot(&mut self.args[param]).clone().filter(|_| !is_override);
        let earlier = earlier
            .iter()
            .flat_map(|expr| expr.text().trim_start_matches('[').trim_end_matches(']').split(", "))
            .map(str::to_owned);
        let all: indexmap::IndexSet<_> = earlier.chain(choices.iter().cloned()).collect();
        let all: Vec<_> = all.into_iter().collect();
        let is_length = self.terms.is_list(param)
            && matches!(statement.claim.fact, Fact::OneOf(Measure::Length, ..));
        let text = if is_length && all.len() == 1 { all[0].clone() } else { list(&all) };
        *slot(&mut self.args[param]) = Some(self.expr(&text)?);
        Some(())
    }

    fn bound(&mut self, measure: Measure, param: usize, order: Order, bound: &str) -> Option<()> {
        let step = |by: i64| {
            bound.parse::<i64>().map_or_else(
                |_| format!("{bound} {} 1", if by < 0 { '-' } else { '+' }),
                |value| (value + by).to_string(),
            )
        };
        let closed = match order {
            Order::Above => step(1),
            Order::Below => step(-1),
            _ => bound.to_owned(),
        };
        let is_lower = matches!(order, Order::Above | Order::AtLeast);
        let sizes: Slot =
            if is_lower { |arg| &mut arg.min_shape } else { |arg| &mut arg.max_shape };
        match (measure, order) {
            (Measure::Value, _) if self.args[param].axis_of.is_some() => None,
            (Measure::Value, Order::Above) => self.put(param, |arg| &mut arg.above, bound),
            (Measure::Value, Order::AtLeast) => self.put(param, |arg| &mut arg.min, bound),
            (Measure::Value, Order::AtMost) => self.put(param, |arg| &mut arg.max, bound),
            (Measure::Value, Order::Below) => self.put(param, |arg| &mut arg.below, bound),
            (Measure::Length, _) if is_lower => self.put(param, |arg| &mut arg.min_length, &closed),
            (Measure::Length, _) => self.put(param, |arg| &mut arg.max_length, &closed),
            (Measure::Axis(axis), _) => self.put(param, sizes, &at_axis(axis, &closed)),
            (Measure::EveryAxis, _) => {
                let rank =
                    self.args[param].ranks.and_then(|ranks| ranks.iter().last()).unwrap_or(8);
                self.put(param, sizes, &list(&vec![closed; rank.min(8)]))
            }
            _ => None,
        }
    }

    /// A bound narrows the ranks. Of two lists that differ, a rank of either is allowed.
    pub fn ranks(
        &mut self,
        param: usize,
        stated: Ranks,
        is_bound: bool,
        statement: &Statement,
    ) -> Option<()> {
        let is_override = statement.socs.is_some() || !statement.when.is_empty();
        let ranks: Ranks = match self.args[param].ranks {
            Some(known)
                if is_bound
                    || known.iter().count() > 5
                        && stated.iter().count() < 6
                        && statement.source != Source::Column =>
            {
                known.iter().filter(|&rank| stated.contains(rank)).collect()
            }
            Some(known) if !is_override => known.iter().chain(stated.iter()).collect(),
            _ => stated,
        };
        ranks.iter().next()?;
        self.args[param].ranks = Some(ranks);
        self.note(param, Facet::Rank, statement);
        Some(())
    }

    /// A facet under a condition on other parameters, which the generator can meet directly.
    fn variant(&mut self, statement: &Statement) -> Option<()> {
        let when = self.guard(&statement.when)?;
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
        self.args[param].variants.push(ArgSpec { when: Some(when), ..variant });
        Some(())
    }

    pub fn free_rule(&mut self, statement: &Statement) -> Option<()> {
        let holds = Expr::parse(&self.terms.test(&statement.claim)?).ok()?;
        let is_presence = matches!(statement.claim.fact, Fact::Null(_));
        let present = self.nullable_in(&holds).into_iter().filter(|_| !is_presence);
        let present = present.map(|param| Claim { fact: Fact::Null(param), holds: false });
        let conditions: Vec<_> = present.chain(statement.when.iter().cloned()).collect();
        let when = if conditions.is_empty() { None } else { Some(self.guard(&conditions)?) };
        let param =
            holds.names().into_iter().filter_map(|name| self.terms.0.position(name)).max()?;
        let otherwise = consequence(statement);
        match self.rules.iter_mut().find(|(_, rule)| rule.holds == holds && rule.when == when) {
            Some(_) if otherwise == Consequence::Rejected(None) => {}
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
            match known {
                Some(Consequence::Unspecified) => {}
                Some(Consequence::Rejected(Some(_))) if known != Some(stated) => {
                    drop(arg.otherwise.insert(facet, Consequence::Rejected(None)))
                }
                _ => drop(arg.otherwise.insert(facet, stated)),
            }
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

fn ranks_of(fact: &Fact, bounds: &[(Order, String)]) -> Option<Ranks> {
    if let Fact::OneOf(_, _, choices) = fact {
        return choices
            .iter()
            .map(|rank| rank.parse().ok().filter(|&rank: &usize| rank <= 9))
            .collect();
    }
    let limits: Vec<(Order, usize)> = bounds
        .iter()
        .map(|(order, bound)| Some((*order, bound.parse().ok()?)))
        .collect::<Option<_>>()?;
    let allows = |rank: &usize| {
        limits.iter().all(|(order, limit)| match order {
            Order::Below => rank < limit,
            Order::AtMost => rank <= limit,
            Order::AtLeast => rank >= limit,
            Order::Above => rank > limit,
        })
    };
    (!limits.is_empty()).then(|| (0..=MAX_RANK).filter(allows).collect())
}

/// A list that lines up with the last axes.
fn at_axis(axis: i64, value: &str) -> String {
    let later = (axis..-1).map(|_| "ANY".to_owned());
    list(&[value.to_owned()].into_iter().chain(later).collect::<Vec<_>>())
}
