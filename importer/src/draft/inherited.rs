//! What a parameter takes from elsewhere when it has no rule of its own. Of two that must agree,
//! the later follows the earlier, though the page may give the list to the later alone.

use npufuzz_contract::{ArgSpec, Consequence, Facet};

use super::sheet::Sheet;
use crate::pattern;
use crate::reading::{Fact, Measure, Statement, Unread};
use crate::syntax::Term;

impl Sheet<'_> {
    pub fn inherit_lists(&mut self) {
        for follower in (0..self.args.len()).filter(|&param| !self.nullable[param]) {
            let own = self.args[follower].clone();
            if let Some(anchor) = self.anchor(&own, Measure::Dtype)
                && self.args[anchor].dtypes.is_none()
                && own.variants.iter().all(|variant| variant.dtypes.is_none())
            {
                self.args[anchor].dtypes = own.dtypes.clone();
                cite(&mut self.args[anchor], &own, Facet::Dtype, own.dtypes.is_some());
            }
            if let Some(anchor) =
                self.anchor(&own, Measure::Rank).or(self.anchor(&own, Measure::Shape))
                && self.args[anchor].ranks.is_none()
                && own.variants.iter().all(|variant| variant.ranks.is_none())
            {
                self.args[anchor].ranks = own.ranks;
                cite(&mut self.args[anchor], &own, Facet::Rank, own.ranks.is_some());
            }
        }
    }

    /// The statements that hold only where the page has said nothing else on their subject.
    pub fn fill_in(&mut self, statement: &Statement, unread: &[Unread]) {
        match &statement.claim.fact {
            Fact::SomeRanks(param, ranks) if is_rankless(&self.args[*param]) => {
                self.ranks(*param, ranks.iter().copied().collect(), false, statement);
            }
            Fact::SomeChoices(param, choices) => {
                let arg = &self.args[*param];
                if !arg.is_bounded() && !arg.variants.iter().any(ArgSpec::is_bounded) {
                    let fact = Fact::OneOf(Measure::Value, *param, choices.clone());
                    self.restate(fact, statement, Self::measured);
                }
            }
            &Fact::ShapedLike(param, other) if self.is_shapeless(param, other, unread) => {
                self.restate(Fact::Same(Measure::Shape, param, other), statement, Self::relation);
            }
            _ => {}
        }
    }

    fn is_shapeless(&self, param: usize, other: usize, unread: &[Unread]) -> bool {
        let (arg, name) = (&self.args[param], self.terms.name(param));
        let is_shaped = |arg: &ArgSpec| {
            arg.lines.contains_key(&Facet::Shape) || arg.lines.contains_key(&Facet::Size)
        };
        let is_vague = |one: &&Unread| one.is_refusal && one.text.contains("不匹配或不在支持");
        let is_described = unread.iter().filter(|one| !is_vague(one)).any(|one| {
            (one.owner == Some(param) || one.params.contains(&param))
                && pattern!("shape|[维轴]|个数|长度").is_match(&one.text.replace("维度>8", ""))
        });
        let is_own_shape = |part: &Term| part.shape_of().is_some_and(|one| one.is_name(&name));
        let facets = self.args.iter().flat_map(ArgSpec::recipes);
        let mut exprs = facets.chain(self.rules.iter().map(|(_, rule)| &rule.holds));
        other < param
            && !self.terms.is_output(other)
            && !is_described
            && !is_shaped(arg)
            && !arg.variants.iter().any(is_shaped)
            && !exprs.any(|expr| Term::of(expr).any(&is_own_shape))
    }

    /// The parameter whose measure this one has in every call.
    pub fn anchor(&self, own: &ArgSpec, measure: Measure) -> Option<usize> {
        let (facet, source) = match measure {
            Measure::Dtype => (Facet::DtypeMatch, &own.dtype),
            Measure::Shape => (Facet::Shape, &own.shape),
            _ => (Facet::Rank, &own.rank),
        };
        let is_sure = own.otherwise.get(&facet) != Some(&Consequence::Unspecified);
        let source = Term::of(source.as_ref().filter(|_| is_sure)?);
        self.terms.measured_in(measure, &source).map(|(anchor, _)| anchor)
    }
}

pub fn is_rankless(arg: &ArgSpec) -> bool {
    arg.ranks.is_none() && arg.rank.is_none() && arg.shape.is_none()
}

fn cite(heir: &mut ArgSpec, giver: &ArgSpec, facet: Facet, is_given: bool) {
    if is_given {
        heir.otherwise.extend(giver.otherwise.get(&facet).map(|&stated| (facet, stated)));
        heir.lines.extend(giver.lines.get(&facet).map(|&line| (facet, line)));
    }
}
