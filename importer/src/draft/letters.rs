//! The letters of shapes as named sizes. A letter names the first axis of a required input that has it.

use npufuzz_contract::Expr;
use regex::Captures;

use super::sheet::Sheet;
use crate::pattern;
use crate::reading::{Claim, Fact, Measure, Statement, Terms, is_letter};
use crate::syntax::{Operator, Term};

impl Sheet<'_> {
    /// The length as it is, if all its words have a value that does not rest on `param`; else `ANY`.
    pub fn known_length(&self, length: &str, param: usize) -> String {
        let Ok(expr) = Expr::parse(length) else { return "ANY".to_owned() };
        let is_known = |word: &str| match self.definition(word) {
            // What is `ANY` for some ranks takes no part in arithmetic.
            Some(defined) => {
                (word == length || !self.is_loose(word))
                    && !defined.names().contains(self.terms.0.params[param].name.as_str())
            }
            None => self.terms.0.position(word).is_some_and(|other| other != param),
        };
        let is_known = length != "ANY" && expr.names().into_iter().all(is_known);
        if is_known { length } else { "ANY" }.to_owned()
    }

    /// That an axis has a length which `known_length` gave.
    pub fn has_length(&self, param: usize, axis: i64, length: &str) -> String {
        let own = self.terms.of(Measure::Axis(axis), param);
        match self.is_loose(length) {
            true => format!("{length} in [ANY, {own}]"),
            false => format!("{own} == {length}"),
        }
    }

    pub fn is_loose(&self, letter: &str) -> bool {
        self.definition(letter).is_some_and(|expr| Term::of(expr).fallback().is_name("ANY"))
    }

    fn definition(&self, letter: &str) -> Option<&Expr> {
        self.lets.iter().find(|(name, _)| name == letter).map(|(_, expr)| expr)
    }

    fn is_required_input(&self, param: usize) -> bool {
        !self.terms.is_output(param) && !self.nullable[param]
    }

    /// Where another parameter has named the letter, this axis has its length.
    pub fn name_or_tie(
        &mut self,
        param: usize,
        letter: &str,
        axis: i64,
        statement: &Statement,
    ) -> Option<()> {
        self.name_axes(param, vec![(letter.to_owned(), axis)], statement);
        let length = self.known_length(letter, param);
        if length == "ANY" || !self.terms.is_tensor(param) || self.terms.has_axis_flag() {
            return Some(());
        }
        self.restate(Fact::Test(self.has_length(param, axis, &length)), statement, Self::free_rule)
    }

    pub fn name_axes(&mut self, param: usize, axes: Vec<(String, i64)>, statement: &Statement) {
        let is_member = !self.terms.is_tensor(param);
        for (length, axis) in axes {
            let own = match is_member {
                true => format!("{}[{axis}]", self.terms.name(param)),
                false => self.terms.of(Measure::Axis(axis), param),
            };
            match Term::parse(&length).operands(Operator::Times) {
                Some([Term::Int(2), Term::Name(letter)]) => {
                    self.name(letter, &format!("{own} / 2"), param, statement)
                }
                _ => self.name(&length, &own, param, statement),
            }
        }
    }

    /// Names the letters that only some of a tensor's ranks have; for the rest they are `ANY`.
    pub fn name_by_rank(&mut self, param: usize, shapes: &[Vec<String>], statement: &Statement) {
        let is_alone = |shape: &&Vec<String>| {
            shapes.iter().filter(|other| other.len() == shape.len()).count() == 1
        };
        for letter in shapes.iter().filter(is_alone).flatten() {
            let case = |shape: &Vec<String>| {
                let axis = Measure::Axis(shape.iter().position(|one| one == letter)? as i64);
                let [rank, length] = [Measure::Rank, axis].map(|one| self.terms.of(one, param));
                Some(format!("{rank} == {} ? {length} : ", shape.len()))
            };
            let cases: String = shapes.iter().filter(is_alone).filter_map(case).collect();
            self.name(letter, &format!("{cases}ANY"), param, statement);
        }
    }

    fn name(&mut self, letter: &str, value: &str, param: usize, statement: &Statement) {
        let is_general = statement.socs.is_none() && statement.when.is_empty();
        let is_source = self.is_required_input(param)
            && !(self.terms.is_tensor(param) && self.terms.is_list(param));
        let is_firmer = self.is_loose(letter) && !Term::parse(value).fallback().is_name("ANY");
        let is_free = self.terms.0.position(letter).is_none()
            && (is_firmer || self.definition(letter).is_none());
        let is_word = is_letter(letter)
            && !["i", "soc"].contains(&letter)
            && Expr::spelling(letter) == letter;
        if is_general && is_source && is_free && is_word {
            self.lets.retain(|(known, _)| known != letter);
            self.lets.extend(Expr::parse(value).map(|expr| (letter.to_owned(), expr)));
        }
    }
}

/// "If x is `[M, N]`, then …" is a condition on the rank, and names its letters for that case alone.
pub fn settle_conditions(statement: &mut Statement, terms: Terms<'_>) {
    let mut local: Vec<(String, String)> = Vec::new();
    let mut ties = Vec::new();
    for condition in &mut statement.when {
        let Fact::Shapes(param, shapes) = condition.fact.clone() else { continue };
        for (letter, axis) in shapes.concat().into_iter().zip(0..).filter(|_| condition.holds) {
            let length = terms.of(Measure::Axis(axis), param);
            let earlier = local.iter().find(|(known, _)| *known == letter);
            ties.extend(earlier.map(|(_, earlier)| Fact::Test(format!("{earlier} == {length}"))));
            local.push((letter, length));
        }
        condition.fact = Fact::OneOf(Measure::Rank, param, vec![shapes[0].len().to_string()]);
    }
    statement.when.extend(ties.into_iter().map(|fact| Claim { fact, holds: true }));
    let spell = |word: &Captures<'_>| {
        let found = local.iter().find(|(letter, _)| *letter == word[0]);
        found.map_or(&word[0], |(_, length)| length).to_owned()
    };
    if let Fact::Shapes(_, shapes) = &mut statement.claim.fact {
        for length in shapes.iter_mut().flatten() {
            *length = pattern!(r"(?-u:\w)+").replace_all(length, spell).into_owned();
        }
    }
}
