//! The facts of a clause that matched a phrase.

use npufuzz_contract::Facet;
use npufuzz_model::{CType, Direction};
use regex::Captures;

use super::fact::{Fact, Measure, Order, Terms};
use super::phrases::Context;
use super::sizes::is_letter;
use super::wording::{dtypes_in, params_in};
use crate::pattern;
use crate::syntax::Term;

/// A clause that matched a pattern, with what earlier clauses set the scene for.
pub struct Clause<'a> {
    pub found: Captures<'a>,
    pub terms: Terms<'a>,
    pub context: &'a Context,
}

impl Clause<'_> {
    pub fn text(&self, group: &str) -> &str {
        self.found.name(group).map_or("", |found| found.as_str())
    }

    pub fn params(&self, group: &str) -> Vec<usize> {
        params_in(self.text(group))
    }

    pub fn one(&self, group: &str) -> Option<usize> {
        self.params(group).first().copied()
    }

    pub fn tensor(&self, group: &str) -> Option<usize> {
        self.one(group).filter(|&param| self.terms.ctype(param) == CType::Tensor)
    }

    pub fn integers(&self, group: &str) -> Option<usize> {
        self.one(group).filter(|&param| self.terms.ctype(param) == CType::IntArray)
    }

    /// Both groups' parameters; nothing where the second offers a choice.
    fn both(&self) -> Option<Vec<usize>> {
        (!self.text("b").contains('或'))
            .then(|| params_in(&[self.text("a"), self.text("b")].concat()))
    }

    pub fn measure(&self, param: usize) -> Option<Measure> {
        self.terms.measure(self.text("m"), param)
    }

    pub fn order(&self) -> Option<Order> {
        let orders =
            [("<", Order::Below), ("≤", Order::AtMost), ("≥", Order::AtLeast), (">", Order::Above)];
        orders.into_iter().find(|(sign, _)| *sign == self.text("o")).map(|(_, order)| order)
    }

    pub fn each(&self, fact: impl Fn(usize) -> Option<Fact>) -> Option<Vec<Fact>> {
        Some(self.params("a").into_iter().filter_map(fact).collect())
    }

    pub fn pointers(&self, fact: impl Fn(usize) -> Fact) -> Option<Vec<Fact>> {
        self.each(|param| self.terms.ctype(param).is_pointer().then(|| fact(param)))
    }

    pub fn tensors(&self, fact: impl Fn(usize) -> Fact) -> Option<Vec<Fact>> {
        self.each(|param| self.terms.is_tensor(param).then(|| fact(param)))
    }

    pub fn dtyped(
        &self,
        fact: impl Fn(usize, Vec<npufuzz_model::Dtype>) -> Fact,
    ) -> Option<Vec<Fact>> {
        let dtypes = dtypes_in(self.text("d"));
        self.each(|param| {
            self.terms.has(Measure::Dtype, param).then(|| fact(param, dtypes.clone()))
        })
    }

    pub fn castable(&self, from: Vec<usize>, to: Vec<usize>) -> Option<Vec<Fact>> {
        let from = if from.is_empty() { self.context.promoted.clone() } else { from };
        let is_typed = from.iter().chain(&to).all(|&param| self.terms.has(Measure::Dtype, param));
        // Nothing is cast to an operand that is only read; the sentence was copied from the result's row.
        let is_operand = |param: &usize| {
            from.contains(param) && self.terms.0.params[*param].direction == Direction::In
        };
        (is_typed && !from.is_empty() && from != to && !to.iter().all(is_operand))
            .then(|| vec![Fact::Castable(from, to)])
    }

    pub fn compared(
        &self,
        measure: impl Fn(usize) -> Option<Measure>,
        order: Order,
    ) -> Option<Vec<Fact>> {
        // In "the rank of x is above y", the rank of y is meant.
        let of_other = || self.terms.number(&format!("{}维度", self.text("v")));
        let is_of_ranks = self.text("m") == "维度" && self.text("v").chars().count() == 1;
        let bound = self.terms.number(self.text("v")).or_else(|| is_of_ranks.then(of_other)?)?;
        self.each(|param| {
            let measure = measure(param).filter(|&measure| self.is_numeric(measure, param))?;
            let is_no_rank =
                measure == Measure::Rank && bound.parse().is_ok_and(|rank: u64| rank > 9);
            // "Below the dimension of x" means its rank only for an axis; else it means a length.
            let is_axis = pattern!("(?i)dim|ax[ie]s").is_match(&self.terms.name(param));
            let is_vague =
                measure == Measure::Value && Term::parse(&bound).rightmost().is_rank() && !is_axis;
            (!is_no_rank && !is_vague).then(|| Fact::Compare(measure, param, order, bound.clone()))
        })
    }

    fn is_numeric(&self, measure: Measure, param: usize) -> bool {
        self.terms.has(measure, param)
            && measure != Measure::Shape
            && self.terms.ctype(param) != CType::Text
    }

    pub fn chosen(&self, measure: impl Fn(usize) -> Option<Measure>) -> Option<Vec<Fact>> {
        self.each(|param| {
            let measure = measure(param).filter(|&measure| self.terms.has(measure, param))?;
            let choices = self.terms.choices(self.text("v"), measure, param)?;
            (measure != Measure::Shape).then_some(Fact::OneOf(measure, param, choices))
        })
    }
}

fn attributes(text: &str) -> impl Iterator<Item = &str> {
    pattern!("类型|shape|格式|维度").find_iter(text).map(|found| found.as_str())
}

pub fn as_described(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let words = clause.text("m");
    let facets = [
        ("类型", &[Facet::Dtype][..]),
        ("格式", &[Facet::Format]),
        ("维度", &[Facet::Rank]),
        ("长度", &[Facet::Length]),
        ("shape", &[Facet::Rank, Facet::Shape, Facet::Size]),
    ];
    let named = facets.into_iter().filter(|(word, _)| words.contains(word));
    let mut facets: Vec<Facet> = named.flat_map(|(_, facets)| facets).copied().collect();
    if facets.is_empty() {
        facets.push(Facet::Value);
    }
    let of = |param| facets.iter().map(move |&facet| Fact::AsDescribed(param, facet));
    Some(clause.params("a").into_iter().flat_map(of).collect())
}

pub fn same(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let (own, other) = (clause.text("m"), clause.text("n"));
    let (params, terms) = (clause.both()?, clause.terms);
    let is_plain = |words| pattern!("^(类型|shape|格式|维度|[、与或/])+$").is_match(words);
    let is_repeated = is_plain(other) && attributes(own).eq(attributes(other));
    let is_one_measure = is_plain(own) && (other.is_empty() || is_repeated);
    if own == "长度"
        && ["", own].contains(&other)
        && params.iter().all(|&param| terms.is_list(param))
    {
        let first = vec![terms.of(Measure::Length, *params.iter().min()?)];
        let later = params.iter().filter(|&param| Some(param) != params.iter().min());
        return Some(
            later.map(|&param| Fact::OneOf(Measure::Length, param, first.clone())).collect(),
        );
    }
    if !is_one_measure {
        // In "the shape is as the last axis of x", the same axis is meant.
        let own = match own {
            "shape" if pattern!(r"第(-1|\+0)维").is_match(other) => other,
            "shape" if pattern!("第.*维值").is_match(other) => "个数",
            _ => own,
        };
        // Two measures of two parameters, such as a length and the last axis.
        // With several subjects and a second measure, it is unclear which has which.
        (other.is_empty() || clause.params("a").len() == 1).then_some(())?;
        let (&left, others) = params.split_first()?;
        let measure = terms.measure(own, left).filter(|measure| measure.is_count())?;
        let equal = |&right: &usize| {
            let is_number = other.is_empty() && terms.is_whole(right) && !terms.is_list(right);
            let words = if other.is_empty() { own } else { other };
            let counterpart =
                if is_number { Measure::Value } else { terms.measure(words, right)? };
            (is_number || counterpart.is_count() || counterpart == Measure::Rank)
                .then(|| Fact::OneOf(measure, left, vec![terms.of(counterpart, right)]))
        };
        return others.iter().map(equal).collect();
    }
    let mut facts = Vec::new();
    for word in attributes(own) {
        let measure =
            terms.measure(word, *params.iter().find(|&&param| terms.is_tensor(param))?)?;
        params.iter().all(|&param| terms.has(measure, param)).then_some(())?;
        match params[..] {
            [list] if measure == Measure::Dtype && terms.is_list(list) => {
                facts.push(Fact::OneDtype(list))
            }
            _ => {
                facts.extend(params[1..].iter().map(|&param| Fact::Same(measure, params[0], param)))
            }
        }
    }
    Some(facts)
}

pub fn promotable(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let params = clause.both()?;
    let is_typed = params.iter().all(|&param| clause.terms.has(Measure::Dtype, param));
    (is_typed && (params.len() > 1 || clause.terms.is_list(params[0])))
        .then(|| vec![Fact::Promotable(params)])
}

pub fn broadcastable(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let params =
        clause.both().filter(|params| params.iter().all(|&param| clause.terms.is_tensor(param)))?;
    (!clause.terms.are_factors(&params)).then_some(())?;
    let pairs = (0..params.len()).flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
    Some(
        pairs.map(|(earlier, later)| Fact::Broadcastable(params[earlier], params[later])).collect(),
    )
}

pub fn is_broadcast(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let (result, named) = (clause.one("a")?, clause.params("b"));
    let mut operands = if named.len() < 2 { clause.context.broadcast.clone() } else { named };
    (!clause.terms.are_factors(&operands)).then_some(())?;
    // A scalar has no shape to add.
    if let [tensor, scalar] = operands[..]
        && clause.terms.ctype(scalar) == CType::Scalar
    {
        return (tensor != result).then(|| vec![Fact::Same(Measure::Shape, result, tensor)]);
    }
    operands.retain(|&param| clause.terms.ctype(param) != CType::Scalar);
    let are_tensors = operands.iter().chain([&result]).all(|&param| clause.terms.is_tensor(param));
    if operands.contains(&result) && are_tensors {
        let others = operands.into_iter().filter(|&param| param != result);
        return Some(others.map(|param| Fact::BroadcastsTo(param, result)).collect());
    }
    (are_tensors && operands.len() > 1).then(|| vec![Fact::IsBroadcast(result, operands)])
}

pub fn axis_of(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let terms = clause.terms;
    let tensor = clause.one("b").or_else(|| terms.tensors(false).next())?;
    clause.each(|axis| {
        (terms.is_whole(axis) && terms.is_tensor(tensor)).then_some(Fact::AxisOf(axis, tensor))
    })
}

pub fn shapes(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let shapes = clause.terms.shapes(clause.text("v"))?;
    // With no word for it, only letters tell a shape from a range of contents.
    let is_named = !clause.text("m").is_empty();
    (is_named || shapes.iter().all(|shape| shape.first().is_some_and(|first| is_letter(first))))
        .then_some(())?;
    // Two plain numbers may as well be a range of ranks.
    let may_be_range = |shape: &Vec<String>| matches!(&shape[..], [low, high] if low < high && low.len() == 1 && high.len() == 1 && high.as_str() <= "9");
    (!shapes.iter().any(may_be_range)).then_some(())?;
    clause.tensors(|param| Fact::Shapes(param, shapes.clone()))
}

pub fn signed(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let order = match clause.text("v").chars().next()? {
        _ if clause.text("v") == "非正数" => Order::AtMost,
        '正' => Order::Above,
        '负' => Order::Below,
        _ => Order::AtLeast,
    };
    // "Supports negative numbers" allows them, and demands nothing.
    (clause.found.name("not").is_some() || !clause.found[0].contains("支持")).then_some(())?;
    clause.each(|param| {
        let measure = clause.measure(param).filter(|&measure| clause.is_numeric(measure, param))?;
        Some(Fact::Compare(measure, param, order, "0".into()))
    })
}

pub fn within(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let terms = clause.terms;
    let bound = |first, second| terms.number(&[clause.text(first), clause.text(second)].concat());
    let (low, high) = (bound("v", "x")?, bound("w", "y"));
    // "(1, 1)" is a pair of values.
    if high.as_ref() == Some(&low) && clause.text("l") == "(" {
        let array = clause.integers("a").filter(|_| clause.text("m").is_empty())?;
        return Some(vec![Fact::OneOf(Measure::Value, array, vec![low])]);
    }
    let low_order = if clause.text("l") == "(" { Order::Above } else { Order::AtLeast };
    let high_order = if clause.text("r") == ")" { Order::Below } else { Order::AtMost };
    clause.each(|param| {
        let measure = clause.measure(param).filter(|&measure| clause.is_numeric(measure, param))?;
        let Some(high) = high.clone() else {
            let is_endless = pattern!(r"^\+?(inf|∞|INF|Inf)$").is_match(clause.text("w"));
            return is_endless.then(|| Fact::Compare(measure, param, low_order, low.clone()));
        };
        let is_rank_of = |&tensor: &usize| {
            let rank = terms.of(Measure::Rank, tensor);
            let last =
                if high_order == Order::Below { rank.clone() } else { format!("{rank} - 1") };
            // An open end after "rank - 1" is a slip: no operator leaves out just the last axis so.
            let is_last = high == last || high == format!("{rank} - 1");
            terms.is_tensor(tensor) && low == format!("-{rank}") && is_last
        };
        if let Some(tensor) = params_in(clause.text("v")).into_iter().find(is_rank_of) {
            return Some(Fact::AxisOf(param, tensor));
        }
        // "0与1" without "between" is a choice of two.
        let is_choice = clause.found[0].contains('与') && clause.text("z").is_empty();
        (!is_choice)
            .then(|| Fact::Within(measure, param, [(low_order, low.clone()), (high_order, high)]))
    })
}

pub fn multiple(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let unit = [clause.text("v"), clause.text("w"), clause.text("x"), "2"]
        .into_iter()
        .find(|unit| !unit.is_empty())?;
    let unit = clause
        .terms
        .number(unit)
        .filter(|unit| unit != "0" && !Term::parse(unit).is_of_each_member())?;
    clause.each(|param| {
        let measure = clause.measure(param).filter(|&measure| clause.is_numeric(measure, param))?;
        let is_whole = measure != Measure::Value || clause.terms.is_whole(param);
        // Groups divide an axis, though a page may say that it divides them.
        let is_reversed = clause.terms.name(param).starts_with("group")
            && measure == Measure::Value
            && Term::parse(&unit).any(&|part| part.length_of().is_some());
        (is_whole && !is_reversed).then(|| Fact::Multiple(measure, param, unit.to_owned()))
    })
}

pub fn inner_sizes(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    (!clause.terms.has_moved_matrices()).then_some(())?;
    let (one, other) = (clause.tensor("a")?, clause.tensor("b").or(clause.tensor("c"))?);
    let [left, right] = [one.min(other), one.max(other)].map(|param| clause.terms.name(param));
    Some(vec![Fact::Test(format!("{left}.shape[-1] == {right}.shape[{right}.rank > 1 ? -2 : -1]"))])
}

/// A dtype that a number selects. Four-bit integers may be packed into wider ones, so the codes of
/// those two say nothing.
pub fn dtype_by_code(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let code = dtype_code(clause)?;
    let dtype = format!("{code} < 0 || {code} in [3, 29] ? null : dtype({code})");
    clause.tensors(|param| Fact::Is(Measure::Dtype, param, dtype.clone()))
}

pub fn code_of_dtypes(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let codes: Vec<_> =
        dtypes_in(clause.text("d")).iter().map(|one| one.code().to_string()).collect();
    dtype_code(clause)?;
    Some(vec![Fact::OneOf(Measure::Value, clause.one("b")?, codes)])
}

fn dtype_code(clause: &Clause<'_>) -> Option<String> {
    let terms = clause.terms;
    let code = clause.one("b").filter(|&code| terms.is_whole(code) && !terms.is_list(code))?;
    Some(terms.name(code)).filter(|name| pattern!("(?i)^(dst|y|out)_?d?type$").is_match(name))
}

pub fn text_length(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let text = clause.one("a").filter(|&text| clause.terms.ctype(text) == CType::Text)?;
    let size = format!("size({})", clause.terms.name(text));
    let above = if clause.text("l") == "(" { ">" } else { ">=" };
    let below = if clause.text("r") == ")" { "<" } else { "<=" };
    let (low, high) = (clause.text("v"), clause.text("w"));
    Some(vec![Fact::Test(format!("{size} {above} {low} && {size} {below} {high}"))])
}
