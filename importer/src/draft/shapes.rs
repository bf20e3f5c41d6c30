//! Shapes in letters.

use npufuzz_contract::{Consequence, Expr, Facet, Ranks};
use npufuzz_model::Format;

use super::sheet::Sheet;
use crate::reading::{Fact, Measure, Source, Statement, is_letter, last_axes, list, named_axes};
use crate::syntax::Term;

impl Sheet<'_> {
    pub fn shapes(
        &mut self,
        param: usize,
        shapes: &[Vec<String>],
        statement: &Statement,
    ) -> Option<()> {
        let stated: Ranks = shapes.iter().map(Vec::len).collect();
        let known = self.args[param].ranks.filter(|known| *known != stated);
        // A refusal of all but one shape is narrower than a limit on ranks.
        let is_narrower = |known: &Ranks| {
            matches!(statement.source, Source::ReturnCode(_))
                && known.iter().count() > 5
                && shapes.concat().iter().all(|length| length.parse::<u64>().is_ok())
        };
        if let Some(known) = known.filter(|known| statement.when.is_empty() && !is_narrower(known))
        {
            self.name_by_rank(param, shapes, statement);
            return self.some_of_its_shapes(param, known, stated, statement);
        }
        self.ranks(param, stated, false, statement)?;
        (!self.is_for_one_format(param, shapes)).then_some(())?;
        let derived = self.derived(param, shapes);
        if !self.reranked[param] {
            self.name_axes(param, named_axes(shapes), statement);
        }
        self.name_by_rank(param, shapes, statement);
        if derived.iter().any(|shape| shape.iter().all(|length| length == "ANY")) {
            return Some(());
        }
        let is_tied = self.args[param]
            .shape
            .as_ref()
            .is_some_and(|one| Term::of(one).fallback().shape_of().is_some());
        (!is_tied || !self.terms.has_axis_flag()).then_some(())?;
        let lists: Vec<_> = derived.iter().map(|shape| list(shape)).collect();
        let is_written = match &lists[..] {
            [only] => self.put(param, |arg| &mut arg.shape, only),
            _ => self.put(param, |arg| &mut arg.shape_in, &list(&lists)),
        };
        let arg = &mut self.args[param];
        let is_second = arg.shape.as_ref().is_none_or(is_spelt_out);
        if is_written.is_none() && (statement.source == Source::Column || is_second) {
            // A cell with a shape on each line lists choices.
            (arg.shape, arg.shape_in) = (None, None);
        }
        let has_letters = derived.iter().flatten().any(|length| length.parse::<i64>().is_err());
        if has_letters && statement.when.is_empty() && self.terms.has_axis_flag() {
            arg.otherwise.insert(Facet::Shape, Consequence::Unspecified);
            self.dropped.push(statement.line);
        }
        self.note(param, Facet::Shape, statement);
        is_written
    }

    /// The channels of an image that has several formats are not always where the letters put them.
    fn is_for_one_format(&self, param: usize, shapes: &[Vec<String>]) -> bool {
        let formats = self.args[param].formats.as_deref().unwrap_or_default();
        let is_last = |format: &Format| matches!(format, Format::Nhwc | Format::Ndhwc);
        formats.iter().any(is_last)
            && !formats.iter().all(is_last)
            && shapes.concat().contains(&"C".into())
    }

    /// The page lists other ranks than these shapes have. A rank of either is allowed, and the
    /// shapes hold for their own ranks.
    fn some_of_its_shapes(
        &mut self,
        param: usize,
        known: Ranks,
        stated: Ranks,
        statement: &Statement,
    ) -> Option<()> {
        if statement.source == Source::Column {
            self.args[param].shape = None;
            return self.ranks(param, stated, false, statement);
        }
        self.args[param].ranks = Some(known.iter().chain(stated.iter()).collect());
        self.shape_rule(statement)
    }

    /// As a free rule, which says nothing of other ranks unless it has a condition.
    pub fn shape_rule(&mut self, statement: &Statement) -> Option<()> {
        let Fact::Shapes(param, shapes) = &statement.claim.fact else { return None };
        let is_moved = self.terms.has_axis_flag() || self.is_for_one_format(*param, shapes);
        (statement.claim.holds && !is_moved).then_some(())?;
        let rank = self.terms.of(Measure::Rank, *param);
        let fits = |shape: &Vec<String>| {
            let axes = (0..).zip(shape).filter(|(_, length)| *length != "ANY");
            let axes =
                axes.map(|(axis, length)| format!(" && {}", self.has_length(*param, axis, length)));
            format!("{rank} == {}{}", shape.len(), axes.collect::<String>())
        };
        let derived = self.derived(*param, shapes);
        let mut tests: Vec<_> = derived.iter().map(fits).collect();
        if statement.when.is_empty() {
            derived.iter().flatten().any(|length| length != "ANY").then_some(())?;
            let ranks: Vec<_> = shapes.iter().map(|shape| shape.len().to_string()).collect();
            tests.push(format!("!({rank} in {})", list(&ranks)));
        }
        self.restate(Fact::Test(tests.join(" || ")), statement, Self::free_rule)
    }

    /// The lengths of the last axes, however many come before.
    pub fn ends(&mut self, param: usize, lengths: &[String], statement: &Statement) -> Option<()> {
        (!self.terms.has_axis_flag()).then_some(())?;
        let axes = last_axes(lengths);
        for (length, axis) in &axes {
            let earlier = axes.iter().find(|(other, at)| other == length && at < axis);
            let test = match (self.known_length(length, param), earlier) {
                (known, _) if known != "ANY" && !self.is_loose(&known) => {
                    Fact::OneOf(Measure::Axis(*axis), param, vec![known])
                }
                (_, Some((_, at))) if is_letter(length) => {
                    let sides = [at, axis].map(|&axis| self.terms.of(Measure::Axis(axis), param));
                    Fact::Test(sides.join(" == "))
                }
                _ => continue,
            };
            let write = |sheet: &mut Self, one: &Statement| {
                sheet.measured(one).or_else(|| sheet.free_rule(one))
            };
            self.restate(test, statement, write)?;
        }
        self.name_axes(param, axes, statement);
        Some(())
    }

    /// Writes another fact with the conditions and the source of this statement.
    pub fn restate(
        &mut self,
        fact: Fact,
        statement: &Statement,
        write: impl FnOnce(&mut Self, &Statement) -> Option<()>,
    ) -> Option<()> {
        let mut restated = statement.clone();
        restated.claim.fact = fact;
        write(self, &restated)
    }

    fn derived(&self, param: usize, shapes: &[Vec<String>]) -> Vec<Vec<String>> {
        let lengths =
            |shape: &Vec<String>| shape.iter().map(|one| self.known_length(one, param)).collect();
        shapes.iter().map(lengths).collect()
    }
}

/// Whether a shape starts with a list of lengths.
pub fn is_spelt_out(shape: &Expr) -> bool {
    matches!(Term::of(shape).leftmost(), Term::List(_))
}
