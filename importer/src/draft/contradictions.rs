//! Where a page says two things that no call can both keep, neither makes a call invalid.

use npufuzz_contract::{ArgSpec, Consequence, Expr, Facet};

use super::sheet::Sheet;
use crate::reading::{Fact, Measure, Statement};
use crate::syntax::{Operator, Term};

impl Sheet<'_> {
    /// A parameter may be tied to another whose list has nothing in common with its own.
    pub fn settle_contradictions(&mut self) {
        for param in 0..self.args.len() {
            self.settle_gradient(param);
            self.settle_variants(param);
            let own = self.args[param].clone();
            let other = |measure| self.anchor(&own, measure).map(|anchor| &self.args[anchor]);
            let foreign_ranks = |measure| {
                let (theirs, ours) = (other(measure)?.ranks?, own.ranks?);
                let all = ours.iter().chain(theirs.iter());
                (!ours.iter().any(|rank| theirs.contains(rank))).then(|| all.collect())
            };
            let foreign_dtypes = other(Measure::Dtype).and_then(|other| {
                let (theirs, ours) = (other.dtypes.as_ref()?, own.dtypes.as_ref()?);
                let is_apart = !ours.iter().any(|dtype| theirs.contains(dtype));
                is_apart.then(|| [&ours[..], theirs].concat())
            });
            let (by_shape, by_rank) = (foreign_ranks(Measure::Shape), foreign_ranks(Measure::Rank));
            let is_contradicted = by_shape.or(by_rank).is_some() || foreign_dtypes.is_some();
            self.dropped.extend(own.line.filter(|_| is_contradicted));
            let arg = &mut self.args[param];
            // The word for rank also means a length, so a number outweighs it.
            arg.rank.take_if(|_| by_rank.is_some());
            if by_shape.is_some() {
                arg.ranks = by_shape;
                arg.otherwise.insert(Facet::Shape, Consequence::Unspecified);
            }
            if foreign_dtypes.is_some() {
                arg.dtypes = foreign_dtypes;
                arg.otherwise.insert(Facet::DtypeMatch, Consequence::Unspecified);
            }
        }
    }

    /// A gradient has the axes of its argument. A page that ties one to a third tensor may have slipped.
    fn settle_gradient(&mut self, param: usize) {
        let name = self.terms.name(param);
        let is_argument = |stem: &&str| self.terms.0.position(stem).is_some();
        let Some(argument) = name.strip_suffix("GradOut").filter(is_argument) else { return };
        let slips = self.rules.extract_if(.., |(_, rule)| {
            Term::of(&rule.holds).leftmost().length_of().is_some_and(|(tensor, _)| tensor == name)
                && !rule.holds.names().contains(argument)
        });
        self.dropped.extend(slips.filter_map(|(_, rule)| rule.line));
    }

    /// Two shapes under one condition are choices, or stand under further ones that were not seen.
    fn settle_variants(&mut self, param: usize) {
        let variants = self.args[param].variants.clone();
        for variant in &mut self.args[param].variants {
            let is_shaped = |one: &ArgSpec| one.shape.is_some() && one.ranks.is_some();
            let rivals = variants.iter().filter(|one| one.when == variant.when && is_shaped(one));
            let rivals: Vec<_> = rivals.collect();
            if is_shaped(variant) && rivals.iter().any(|rival| rival.shape != variant.shape) {
                let ranks = rivals.iter().filter_map(|rival| rival.ranks);
                variant.ranks = Some(ranks.flat_map(|ranks| ranks.iter()).collect());
                variant.shape = Expr::parse("null").ok();
                self.dropped.extend(variant.lines.get(&Facet::Shape));
            }
        }
    }

    /// A shape for some calls is an exception to the one for all.
    pub fn lift_shape(&self, param: usize, variant: &mut ArgSpec) {
        let nothing = || Expr::parse("null").ok();
        let usual = &self.args[param];
        let is_lifted_already = |earlier: &ArgSpec| earlier.shape.is_some();
        if usual.shape.is_some()
            && variant.shape.is_none()
            && !usual.variants.last().is_some_and(is_lifted_already)
        {
            variant.shape = nothing();
        }
        if usual.rank.is_some() {
            variant.rank = nothing();
        }
    }

    /// Likewise where the exception cannot be a variant.
    pub fn make_room_for(&mut self, statement: &Statement) {
        let Some(arg) = resized(statement).map(|param| &mut self.args[param]) else { return };
        if arg.shape.is_some() {
            arg.otherwise.insert(Facet::Shape, Consequence::Unspecified);
        }
    }
}

/// The tensor to which a statement gives a shape, or the length of an axis, in some calls.
pub fn resized(statement: &Statement) -> Option<usize> {
    let param = match &statement.claim.fact {
        Fact::Shapes(param, _) | Fact::Ends(param, _) | Fact::Is(Measure::Shape, param, _) => param,
        Fact::OneOf(Measure::Numel | Measure::Axis(_) | Measure::Along(_), param, _) => param,
        Fact::Within(Measure::Axis(_) | Measure::Along(_), param, [(_, least), _])
            if Term::parse(least).any(&|part| part.operands(Operator::Divided).is_some()) =>
        {
            param
        }
        _ => return None,
    };
    statement.claim.holds.then_some(*param)
}
