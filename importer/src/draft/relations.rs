//! Rules between parameters. Each is put on the parameter that is built last, so that the
//! generator can derive it from the others.

use npufuzz_contract::{Consequence, Expr, Facet, Rule};

use super::sheet::{Sheet, Slot, consequence};
use crate::reading::{Fact, Measure, Statement};
use crate::syntax::Term;

impl Sheet<'_> {
    pub fn relation(&mut self, statement: &Statement) -> Option<()> {
        let terms = self.terms;
        let shape = |param| terms.of(Measure::Shape, param);
        let (param, facet, slot, text): (usize, Facet, Slot, String) = match &statement.claim.fact {
            &Fact::Same(measure, left, right) => return self.same(measure, left, right, statement),
            &Fact::OneDtype(list) if self.args[list].dtype.is_some() => {
                self.note(list, Facet::DtypeMatch, statement);
                return Some(());
            }
            Fact::Is(Measure::Shape, param, shape) => {
                (*param, Facet::Shape, |arg| &mut arg.shape, shape.clone())
            }
            Fact::Is(Measure::Rank, param, rank) => {
                (*param, Facet::Rank, |arg| &mut arg.rank, rank.clone())
            }
            Fact::Is(Measure::Dtype, param, dtype) => {
                (*param, Facet::DtypeMatch, |arg| &mut arg.dtype, dtype.clone())
            }
            &Fact::OneDtype(list) => (
                list,
                Facet::DtypeMatch,
                |arg| &mut arg.dtype,
                terms.of_first(Measure::Dtype, list),
            ),
            Fact::Promotable(params) => return self.promotable(params, statement),
            Fact::Castable(from, to) => {
                let [to] = to[..] else { return None };
                from.iter().all(|&param| self.is_built_before(param, to)).then_some(())?;
                let mut from = from.clone();
                from.sort_unstable();
                (to, Facet::DtypeMatch, |arg| &mut arg.cast_from, terms.promoted(&from))
            }
            Fact::CastableFrom(param, dtype) => {
                (*param, Facet::DtypeMatch, |arg| &mut arg.cast_from, format!("'{dtype}'"))
            }
            Fact::IsPromoted(param, of)
                if !of.contains(param) && !of.iter().any(|&one| self.is_scalar(one)) =>
            {
                (*param, Facet::DtypeMatch, |arg| &mut arg.dtype, terms.promoted(of))
            }
            &Fact::SameChannels(left, right) => return self.same_channels(left, right, statement),
            &Fact::SameShapeBut(left, right, ref axis) => {
                let (earlier, later) =
                    if self.is_built_before(left, right) { (left, right) } else { (right, left) };
                // A formula may have given the length of that axis as well.
                for (own, other) in [(left, right), (right, left)] {
                    let is_given = |known: &Expr| match Term::of(known) {
                        Term::Call(function, operands) if function == "with" => {
                            operands[..2] == [Term::parse(&shape(other)), Term::parse(axis)]
                                && matches!(operands[2].leftmost(), Term::Call(inner, _) if inner == "length_at")
                        }
                        _ => false,
                    };
                    if self.args[own].shape.as_ref().is_some_and(is_given) {
                        self.note(own, Facet::Shape, statement);
                        return Some(());
                    }
                }
                let free = format!(
                    "{0}.rank == 0 ? null : with({0}.shape, {axis}, ANY)",
                    terms.name(earlier)
                );
                (later, Facet::Shape, |arg| &mut arg.shape, free)
            }
            &Fact::Broadcastable(left, right) => return self.broadcastable(left, right, statement),
            &Fact::BroadcastsTo(from, to) => {
                (from, Facet::Shape, |arg| &mut arg.broadcasts_to, shape(to))
            }
            Fact::IsBroadcast(param, of) => {
                let mut of = of.clone();
                of.sort_unstable();
                (*param, Facet::Shape, |arg| &mut arg.shape, terms.broadcast(&of))
            }

            _ => return None,
        };
        (terms.is_list(param) || !Term::parse(&text).is_of_each_member()).then_some(())?;
        self.put(param, slot, &text)?;
        self.note(param, facet, statement);
        Some(())
    }

    /// Inputs come before outputs, and what is required before what is not.
    fn rank_in_build(&self, param: usize) -> impl Ord + use<> {
        (self.nullable[param], self.terms.is_output(param), !self.terms.is_tensor(param), param)
    }

    fn is_built_before(&self, earlier: usize, later: usize) -> bool {
        self.rank_in_build(earlier) < self.rank_in_build(later)
    }

    fn same(
        &mut self,
        measure: Measure,
        left: usize,
        right: usize,
        statement: &Statement,
    ) -> Option<()> {
        let (facet, slot): (Facet, Slot) = match measure {
            Measure::Dtype => (Facet::DtypeMatch, |arg| &mut arg.dtype),
            Measure::Shape => (Facet::Shape, |arg| &mut arg.shape),
            Measure::Format => (Facet::FormatMatch, |arg| &mut arg.format),
            _ => (Facet::Rank, |arg| &mut arg.rank),
        };
        let roots = [left, right].map(|param| self.root(param, measure, slot));
        let [anchor, follower] =
            if self.is_built_before(roots[0], roots[1]) { roots } else { [roots[1], roots[0]] };
        let lists = self.args[anchor].dtypes.as_ref().zip(self.args[follower].dtypes.as_ref());
        let cannot_follow =
            lists.is_some_and(|(leading, own)| leading.iter().any(|dtype| !own.contains(dtype)));
        if measure == Measure::Dtype && self.is_scalar(follower) && cannot_follow {
            // The page contradicts its own lists.
            self.dropped.push(statement.line);
            return Some(());
        }
        if anchor != follower {
            let terms = self.terms;
            let is_uniform = slot(&mut self.args[anchor])
                .as_ref()
                .is_some_and(|expr| terms.is_of_first(expr, measure, anchor));
            let are_lists = terms.is_list(anchor) && terms.is_list(follower);
            let text = if are_lists && !is_uniform {
                terms.of(measure, anchor)
            } else {
                terms.of_first(measure, anchor)
            };
            slot(&mut self.args[follower])
                .take_if(|expr| terms.is_of_first(expr, measure, follower));
            // Letters that a flag may move give way to a tie, which holds in any layout.
            let arg = &mut self.args[follower];
            if measure == Measure::Shape
                && terms.has_axis_flag()
                && arg.otherwise.get(&facet) == Some(&Consequence::Unspecified)
            {
                (arg.shape, arg.shape_in) = (None, None);
                arg.otherwise.remove(&facet);
            }
            self.put(follower, slot, &text)?;
            if are_lists && measure == Measure::Shape {
                self.put(follower, |arg| &mut arg.length, &terms.of(Measure::Length, anchor));
            }
        }
        for param in [follower, left, right] {
            if slot(&mut self.args[param]).is_some() && param != anchor {
                self.note(param, facet, statement);
            }
        }
        Some(())
    }

    /// The parameter from which this one already takes the measure.
    fn root(&mut self, param: usize, measure: Measure, slot: Slot) -> usize {
        let terms = self.terms;
        let Some(expr) = slot(&mut self.args[param]).clone().filter(|_| !self.nullable[param])
        else {
            return param;
        };
        match terms.measured_in(measure, &Term::of(&expr)) {
            Some((other, _)) if self.is_built_before(other, param) => {
                self.root(other, measure, slot)
            }
            _ => param,
        }
    }

    /// How a scalar mixes with tensors depends on the SoC and the operator, so only what the table
    /// for two tensors allows is promised, and the rest may be accepted or refused.
    fn mixes_with(&mut self, scalar: usize, tensors: &[usize], statement: &Statement) {
        let (name, common) = (self.terms.name(scalar), self.terms.promoted(tensors));
        let test = format!("{name} == null || promotable({common}, {name}.dtype)");
        self.doubt_unless(scalar, Some(&test), Some(statement.line));
    }

    fn promotable(&mut self, params: &[usize], statement: &Statement) -> Option<()> {
        let (scalars, mut tensors): (Vec<usize>, Vec<usize>) =
            params.iter().copied().partition(|&param| self.is_scalar(param));
        tensors.sort_by_key(|&param| self.rank_in_build(param));
        let (&last, earlier) = tensors.split_last()?;
        for scalar in scalars {
            self.mixes_with(scalar, &tensors, statement);
        }
        let other = match earlier {
            [] if self.terms.is_list(last) => self.terms.of_first(Measure::Dtype, last),
            [] => return Some(()),
            _ => self.terms.promoted(earlier),
        };
        if self.put(last, |arg| &mut arg.promotes_with, &other).is_none() {
            let known = self.args[last].promotes_with.as_ref()?.names();
            let mut all: Vec<_> = known
                .into_iter()
                .filter_map(|name| self.terms.0.position(name))
                .chain(earlier.iter().copied())
                .collect();
            all.sort_unstable();
            all.dedup();
            self.args[last].promotes_with = self.expr(&self.terms.promoted(&all));
        }
        self.note(last, Facet::DtypeMatch, statement);
        Some(())
    }

    fn broadcastable(&mut self, left: usize, right: usize, statement: &Statement) -> Option<()> {
        let (earlier, later) =
            if self.is_built_before(left, right) { (left, right) } else { (right, left) };
        let known = self.args[later].broadcasts_with.iter().flat_map(Expr::names);
        let mut all: Vec<_> =
            known.filter_map(|name| self.terms.0.position(name)).chain([earlier]).collect();
        all.sort_unstable();
        all.dedup();
        let text = if all.len() == 1 {
            self.terms.of(Measure::Shape, earlier)
        } else {
            self.terms.broadcast(&all)
        };
        self.args[later].broadcasts_with = self.expr(&text);
        self.note(later, Facet::Shape, statement);
        Some(())
    }

    /// Where the batch axis may be left out, the two are found by counting from the end.
    fn same_channels(&mut self, left: usize, right: usize, statement: &Statement) -> Option<()> {
        let (terms, pair) = (self.terms, [left.min(right), left.max(right)]);
        let is_batched = self.args[pair[0]].ranks.is_some_and(|ranks| ranks.iter().count() == 1);
        let batches = pair.map(|param| terms.of(Measure::Axis(0), param)).join(" == ");
        let channels = pair.map(|param| terms.channels(param)).join(" == ");
        let test = match terms.spatial_axes() {
            _ if is_batched => format!("{batches} && {channels}"),
            Some(axes) => {
                let [left, right] =
                    pair.map(|one| format!("slice({}.shape, 0, -{axes})", terms.name(one)));
                format!("({} ? {batches} : {left} == {right})", terms.is_channels_last(pair[0]))
            }
            None => batches,
        };
        self.restate(Fact::Test(test), statement, Self::free_rule)
    }

    /// Each member of a list has at least the elements of its counterpart. The same shape is sure
    /// to do, and no other is promised.
    pub fn at_least_as_large(
        &mut self,
        param: usize,
        bound: &str,
        statement: &Statement,
    ) -> Option<()> {
        let (other, _) = self.terms.measured_in(Measure::Numel, &Term::parse(bound))?;
        let (own, other) = (self.terms.name(param), self.terms.name(other));
        self.terms.is_list(param).then_some(())?;
        self.put(param, |arg| &mut arg.shape, &format!("{other}[i].shape"))?;
        self.put(param, |arg| &mut arg.length, &format!("size({other})"))?;
        self.args[param].otherwise.insert(Facet::Shape, Consequence::Unspecified);
        let holds = Expr::parse(&format!(
            "range(size({other})).all(n, {own}[n].numel >= {other}[n].numel)"
        ))
        .ok()?;
        let rule = Rule {
            when: None,
            holds,
            otherwise: consequence(statement),
            line: Some(statement.line),
        };
        self.rules.push((param, rule));
        Some(())
    }
}
