//! The calls that were tried, as a table of what each had and whether it showed the hit.

use fixedbitset::FixedBitSet;
use npufuzz_contract::{Contract, Expr, Scope, Value};
use npufuzz_model::{Arg, Case, Condition, Pattern, Soc};

use super::claim::Claim;
use super::cost::roundness_cost;
use super::parsed;
use super::quantities::{self, Quantity, Sort};
use super::traits::{self, Test, Trait};
use crate::triage::conditions::{breaks, literal};

/// A condition that mapping gave has been seen from both sides, which a guess has not.
const MAPPED_RARITY: f32 = -2.0;
/// What is wrong with an argument says more than the name of a rule.
const RULE_RARITY: f32 = 1.0;
const RATIO_RARITY: f32 = 3.0;

/// The first row is the hit's own case.
pub(super) struct Evidence {
    pub cases: Vec<Case>,
    pub shown: FixedBitSet,
    pub absent: FixedBitSet,
    pub quantities: Vec<Column<Quantity, i64>>,
    /// The values are spelt as in an expression.
    pub choices: Vec<Column<Expr, String>>,
    /// The mapped conditions come first.
    pub traits: Vec<(Trait, FixedBitSet)>,
    /// The quantities that may repeat with a period that mapping found, and that period.
    pub periods: Vec<(usize, i64)>,
    soc: Soc,
}

pub(super) struct Column<Term, T> {
    pub term: Term,
    pub values: Vec<Option<T>>,
    /// Not once it has had a value of another type, which a condition on it would misjudge.
    pub is_usable: bool,
}

impl Evidence {
    pub fn new(
        contract: &Contract,
        case: &Case,
        broken: &[String],
        mapped: &[Condition],
        soc: Soc,
    ) -> Self {
        let scope = Scope::new(case, soc);
        let mut quantities = quantities::of(contract, case, soc);
        quantities.extend(quantities::tails(contract, case, mapped));
        quantities.retain(|quantity| matches!(quantity.expr.eval(&scope), Ok(Value::Int(_))));
        let values = quantities.iter().map(|it| it.expr.eval(&scope).and_then(|it| it.int()).ok());
        let derived = traits::of_quantities(&quantities, &Vec::from_iter(values), soc);
        let rarity = |condition: &Condition| match condition.pattern {
            // A ratio of two tensors mostly stands in for a size of one.
            _ if condition.term.matches(".numel").count() > 1 => RATIO_RARITY,
            Pattern::LengthFrom(from) => MAPPED_RARITY + roundness_cost(from as i64),
            _ => MAPPED_RARITY,
        };
        let given = mapped.iter().map(|condition| (condition.clone(), rarity(condition)));
        let given = given.chain(broken.iter().map(|rule| (breaks(rule), RULE_RARITY)));
        let given = given.filter_map(|(condition, rarity)| {
            let test = Test::Is(parsed(&condition.text)?, true);
            Some(Trait { condition, test, rarity, family: None })
        });
        let traits = given.chain(traits::of_arguments(contract, case)).chain(derived);
        let mut evidence = Self {
            cases: Vec::new(),
            shown: FixedBitSet::new(),
            absent: FixedBitSet::new(),
            periods: periods(&quantities, case, mapped),
            quantities: quantities.into_iter().map(Column::new).collect(),
            choices: traits::choices(contract).into_iter().map(Column::new).collect(),
            traits: traits.map(|it| (it, FixedBitSet::new())).collect(),
            soc,
        };
        evidence.add(case, broken, Some(true));
        evidence
    }

    pub fn len(&self) -> usize {
        self.cases.len()
    }

    /// A call that has not been made shows what valid calls may have.
    pub fn add(&mut self, case: &Case, broken: &[String], shows: Option<bool>) {
        let (scope, row) = (Scope::new(case, self.soc).with_broken(broken), self.len());
        for column in &mut self.quantities {
            let value = column.term.expr.eval(&scope).ok();
            column.is_usable &= matches!(value, None | Some(Value::Int(_)));
            column.values.push(value.and_then(|value| value.int().ok()));
        }
        for column in &mut self.choices {
            let spelt = match column.term.eval(&scope) {
                Ok(Value::Text(text)) => Some(literal(&Arg::Text(text.to_owned()))),
                Ok(Value::Int(number)) => Some(number.to_string()),
                Ok(Value::Null) => Some("null".to_owned()),
                other => {
                    column.is_usable &= other.is_err();
                    None
                }
            };
            column.values.push(spelt);
        }
        let value = |quantity: usize| self.quantities[quantity].values[row];
        for (known, rows) in &mut self.traits {
            let holds = match &known.test {
                Test::Is(expr, wanted) => expr.eval(&scope) == Ok(Value::Bool(*wanted)),
                Test::Multiple { quantity, of, is_one } => {
                    value(*quantity).is_some_and(|value| (value % of == 0) == *is_one)
                }
                Test::Order { quantities: [left, right], allowed } => (value(*left))
                    .zip(value(*right))
                    .is_some_and(|(left, right)| allowed.contains(&left.cmp(&right))),
            };
            push(rows, row, holds);
        }
        push(&mut self.shown, row, shows == Some(true));
        push(&mut self.absent, row, shows == Some(false));
        self.cases.push(case.clone());
    }

    /// Those of `rows` for which all the claims hold.
    pub fn within(&self, rows: &FixedBitSet, claims: &[Claim]) -> FixedBitSet {
        let mut rows = rows.clone();
        claims.iter().for_each(|claim| rows.intersect_with(&claim.rows(self)));
        rows
    }

    pub fn rows(&self, holds: impl Fn(usize) -> bool) -> FixedBitSet {
        let mut rows = FixedBitSet::with_capacity(self.len());
        rows.extend((0..self.len()).filter(|row| holds(*row)));
        rows
    }
}

impl<Term, T> Column<Term, T> {
    fn new(term: Term) -> Self {
        Self { term, values: Vec::new(), is_usable: true }
    }
}

impl<Term, T: Clone> Column<Term, T> {
    /// `None` unless each of the rows has one.
    pub fn values_in(&self, rows: &FixedBitSet) -> Option<Vec<T>> {
        self.is_usable.then(|| rows.ones().map(|row| self.values[row].clone()).collect())?
    }
}

fn push(rows: &mut FixedBitSet, row: usize, holds: bool) {
    rows.grow(row + 1);
    rows.set(row, holds);
}

/// A tile of so many elements in this case may be one of so many bytes in every dtype.
fn periods(quantities: &[Quantity], case: &Case, mapped: &[Condition]) -> Vec<(usize, i64)> {
    let found = mapped.iter().filter_map(|condition| match condition.pattern {
        Pattern::Periodic(period @ 3..) => i64::try_from(period).ok(),
        _ => None,
    });
    let mut periods = Vec::new();
    for period in found {
        for (position, quantity) in quantities.iter().enumerate().filter(|it| it.1.is_a_size()) {
            let tensor = case.args[quantity.param].members().iter().find_map(Arg::as_tensor);
            let bytes = tensor.and_then(|tensor| tensor.dtype.bytes_of(1)).unwrap_or(1);
            let scale = if quantity.sort == Sort::Bytes { bytes as i64 } else { 1 };
            periods.push((position, period.saturating_mul(scale)));
        }
    }
    periods
}
