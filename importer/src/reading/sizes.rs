//! The letters by which a page names the lengths of axes, as in "`[M, N]`, with N at most 256".

use std::collections::{BTreeMap, BTreeSet};

use regex::Captures;

use super::fact::{Claim, Fact, Measure, Terms};
use super::phrase;
use super::wording::{param_symbol, params_in};
use crate::pattern;

#[derive(Default, Clone)]
pub struct Sizes {
    /// By letter, the parameter and axis that first had it.
    axes: BTreeMap<String, (usize, i64)>,
    /// Parameters of several ranks: one shape in letters cannot cover them all.
    of_many_ranks: BTreeSet<usize>,
    /// Tensors that have one axis, so that their "length" is plain.
    vectors: BTreeSet<usize>,
}

impl Sizes {
    /// From a claim that holds in every call.
    pub fn learn(&mut self, claim: &Claim, terms: Terms<'_>) {
        let (param, named) = match &claim.fact {
            Fact::OneOf(Measure::Rank, param, ranks) if ranks.len() == 1 => {
                let is_vector = claim.holds && ranks[0] == "1" && !terms.is_list(*param);
                self.vectors.extend(is_vector.then_some(*param));
                return;
            }
            Fact::OneOf(Measure::Rank, param, _)
            | Fact::Compare(Measure::Rank, param, ..)
            | Fact::Within(Measure::Rank, param, _) => {
                self.of_many_ranks.insert(*param);
                return;
            }
            Fact::Names(letter, param, axis) if terms.is_tensor(*param) => {
                (*param, vec![(letter.clone(), *axis)])
            }
            Fact::Shapes(param, shapes)
                if shapes.len() > 1 || !self.of_many_ranks.contains(param) =>
            {
                let is_vector = shapes.iter().all(|shape| shape.len() == 1);
                self.vectors
                    .extend((is_vector && claim.holds && !terms.is_list(*param)).then_some(*param));
                (*param, named_axes(shapes))
            }
            Fact::Ends(param, lengths) => (*param, last_axes(lengths)),
            _ => return,
        };
        if claim.holds && !terms.is_list(param) && !terms.has_axis_flag() {
            for (letter, axis) in named.into_iter().filter(|(length, _)| is_letter(length)) {
                self.axes.entry(letter).or_insert((param, axis));
            }
        }
    }

    /// The clause with each letter replaced by the words for its axis; nothing, if it has none.
    pub fn spelt_out(&self, clause: &str) -> Option<String> {
        let word = pattern!("(?:^维度)?([A-Za-z][A-Za-z0-9_]*)(?:轴|维度?)?");
        let spell = |found: &Captures<'_>| match self.axes.get(&found[1]) {
            Some(&(param, axis)) => format!("{}第{axis:+}维", param_symbol(param)),
            None => found[0].to_owned(),
        };
        Some(word.replace_all(clause, spell).into_owned()).filter(|spelt| spelt != clause)
    }

    /// The clause with the length of each vector as its number of elements. Nothing, if it names
    /// another tensor without an axis, whose length may be anything.
    pub fn of_vectors(&self, clause: &str, terms: Terms<'_>) -> Option<String> {
        let is_vector =
            |one: &usize| self.vectors.contains(one) && !self.of_many_ranks.contains(one);
        let without_axes =
            phrase!("<P>(shape)?(第[-+]|中?(?i:channel|C)轴|通道数|个数|在(维度)?<P>)")
                .replace_all(clause, "");
        let is_vague = |param: &usize| terms.is_tensor(*param) && !is_vector(param);
        (!params_in(&without_axes).iter().any(is_vague)).then_some(())?;
        let counted = |found: &Captures<'_>| match params_in(&found[1]).iter().all(is_vector) {
            true => format!("{}个数{}", &found[1], found.get(2).map_or("", |tie| tie.as_str())),
            false => found[0].to_owned(),
        };
        let counted = phrase!(
            "(<P>)(?:(?:shape)?(?:长度|大小)|shape值|(?:shape)?([与为]<P>(?:第[-+]|中?(?i:channel|C)轴)))"
        )
        .replace_all(clause, counted);
        Some(counted.into_owned()).filter(|counted| counted != clause)
    }
}

/// Each length with its axis. Of several shapes, only those that all of them end in.
pub fn named_axes(shapes: &[Vec<String>]) -> Vec<(String, i64)> {
    match shapes {
        [only] => only.iter().cloned().zip(0..).collect(),
        _ => last_axes(&common_end(shapes)),
    }
}

pub fn last_axes(lengths: &[String]) -> Vec<(String, i64)> {
    lengths.iter().cloned().zip(-(lengths.len() as i64)..).collect()
}

pub fn common_end(shapes: &[Vec<String>]) -> Vec<String> {
    let mut end = shapes.first().map_or(&[][..], Vec::as_slice);
    while !shapes.iter().all(|shape| shape.ends_with(end)) {
        end = &end[1..];
    }
    end.to_vec()
}

pub fn is_letter(length: &str) -> bool {
    length != "ANY" && pattern!("^[A-Za-z][A-Za-z0-9_]*$").is_match(length)
}
