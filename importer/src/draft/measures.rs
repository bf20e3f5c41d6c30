//! Statements that bound a rank, a length, a size or a value.

use npufuzz_contract::{Consequence, Expr, Facet, Ranks};
use npufuzz_model::limits::MAX_RANK;

use super::shapes::is_spelt_out;
use super::sheet::{Sheet, Slot};
use crate::reading::{Fact, Measure, Order, Source, Statement, list};
use crate::syntax::Term;

impl Sheet<'_> {
    pub fn measured(&mut self, statement: &Statement) -> Option<()> {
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
        // The facets for sizes line up with the last axes.
        (!matches!(measure, Measure::Axis(0..) | Measure::Along(_))).then_some(())?;
        // No facet derives from its own argument.
        if let Fact::OneOf(_, _, choices) = &statement.claim.fact {
            let own = self.terms.0.params[param].name.as_str();
            let is_own = |one: &String| Expr::parse(one).is_ok_and(|one| one.names().contains(own));
            if choices.iter().any(is_own) {
                return choices.contains(&self.terms.of(measure, param)).then_some(());
            }
        }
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
            (Measure::Axis(axis), Fact::Multiple(_, _, unit)) if unit.parse::<u64>().is_ok() => {
                trial.put(param, |arg| &mut arg.multiples, &at_axis(axis, unit))?
            }
            (Measure::Numel, Fact::Compare(_, _, Order::AtLeast, bound))
                if Term::parse(bound).is_of_each_member() =>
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
        // "Only this one, for now" follows a list of what is planned.
        let is_only = choices.len() == 1
            && statement.source == Source::Prose
            && matches!(statement.claim.fact, Fact::OneOf(Measure::Value, ..));
        let stated: Vec<_> = choices.iter().map(|choice| Term::parse(choice)).collect();
        let earlier = slot(&mut self.args[param]).as_ref().map(Term::of);
        let earlier = earlier.as_ref().map_or(&[][..], Term::choices);
        let is_replaced = is_override || is_only && earlier.contains(&stated[0]);
        let kept = earlier.iter().filter(|_| !is_replaced).map(Term::to_string);
        let added =
            choices.iter().zip(&stated).filter(|(_, one)| is_replaced || !earlier.contains(one));
        let all: indexmap::IndexSet<_> = kept.chain(added.map(|(text, _)| text.clone())).collect();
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
        // A shape in letters has one rank, and says nothing of those that a SoC adds.
        let arg = &mut self.args[param];
        let is_wider =
            arg.ranks.is_some_and(|known| ranks.iter().any(|rank| !known.contains(rank)));
        let is_spelt = arg.shape.as_ref().is_some_and(is_spelt_out);
        if statement.socs.is_some() && is_wider && is_spelt {
            arg.otherwise.insert(Facet::Shape, Consequence::Unspecified);
        }
        self.args[param].ranks = Some(ranks);
        self.note(param, Facet::Rank, statement);
        Some(())
    }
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
