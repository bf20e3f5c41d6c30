//! Free rules of released contracts that have been replaced. Users' regions and suppressions store
//! their ids, which keep their meaning.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use npufuzz_contract::{Expr, Scope};
use npufuzz_model::{Case, Soc};

use crate::Corpus;

/// A line is `operator`, `id`, `when` and `holds`, parted by tabs. Named sizes are written out.
const TABLE: &str = include_str!("../contracts/retired.tsv");

#[derive(Default)]
struct Operator {
    lines: Vec<&'static str>,
    rules: OnceLock<Vec<RetiredRule>>,
}

struct RetiredRule {
    id: &'static str,
    when: Expr,
    /// A rule that cannot be evaluated is not broken, so this is not the same as "does not hold".
    fails: Expr,
}

static OPERATORS: LazyLock<BTreeMap<&str, Operator>> = LazyLock::new(|| {
    let mut operators = BTreeMap::<_, Operator>::new();
    for (operator, rest) in TABLE.lines().filter_map(|line| line.split_once('\t')) {
        operators.entry(operator).or_default().lines.push(rest);
    }
    operators
});

static SHIPPED: LazyLock<Corpus> = LazyLock::new(|| Corpus::load_leniently(&[]).0);

/// The ids of the retired rules that a conformed case breaks. An id that the shipped contract still
/// has is left to its judge.
pub fn retired_rules_broken(case: &Case, soc: Soc) -> Vec<String> {
    let scope = Scope::new(case, soc);
    let rules = rules_of(&case.operator).iter();
    let broken = rules.filter(|rule| rule.when.holds(&scope) && rule.fails.holds(&scope));
    broken.map(|rule| rule.id.to_owned()).collect()
}

fn rules_of(name: &str) -> &'static [RetiredRule] {
    let Some(operator) = OPERATORS.get(name) else { return &[] };
    operator.rules.get_or_init(|| {
        let shipped = SHIPPED.contract(name).map(|own| own.free_rule_ids()).unwrap_or_default();
        let is_shipped = |id| shipped.iter().any(|own| own == id);
        let rules = operator.lines.iter().filter_map(|line| RetiredRule::parse(line));
        rules.filter(|rule| !is_shipped(rule.id)).collect()
    })
}

impl RetiredRule {
    fn parse(line: &'static str) -> Option<Self> {
        let (id, rest) = line.split_once('\t')?;
        let (when, holds) = rest.split_once('\t')?;
        let fails = Expr::parse(&format!("!({holds})")).ok()?;
        Some(Self { id, when: Expr::parse(when).ok()?, fails })
    }
}

#[cfg(test)]
mod tests;
