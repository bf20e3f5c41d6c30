//! The phrases on the values of numbers and arrays that no single range or list expresses. They are
//! written as in `phrases`.

use npufuzz_model::CType;

use super::clause::Clause;
use super::fact::{Fact, Measure, Order, list};
use super::phrases::Reader;

pub const PHRASES: &[(&str, Reader)] = &[
    (
        r"(?<a><P>)(?:值范围|值)?(?:为|仅?支持值?)(?<v>-?[0-9.]+)[或与](?:(?<o>[>≥])(?<w>[0-9.]+)|\[?(?<x>[0-9]+\.[0-9]+)[-,](?<y>[0-9.]+)\]?(?:范围内)?)",
        default_or_range,
    ),
    (r"(?<a><P>)仅?支持(?<v>\[[0-9](?:,[0-9]){2,}\](?:[、或]\[[0-9,]+\])*)", |c| {
        let choices = c.terms.shapes(c.text("v"))?.iter().map(|one| list(one)).collect::<Vec<_>>();
        Some(vec![Fact::Test(format!("{} in {}", c.terms.name(c.integers("a")?), list(&choices)))])
    }),
    (r"(?<a><P>)大小(?<not>不)?为(?<v>[0-9](?:或[0-9])*)", |c| {
        c.integers("a").and_then(|_| c.chosen(|_| Some(Measure::Length)))
    }),
    (r"(?<a><P>)不(?:支持|能为)空数组", |c| {
        Some(vec![Fact::Compare(Measure::Length, c.integers("a")?, Order::AtLeast, "1".into())])
    }),
    // The spatial lengths come last in an array of sizes.
    (
        r"(?<a><P>)(?<v>最?后[两三]个元素|L轴|H维或W维)(?:中某个)?值?(?:(?<not>≤0|<1)|>0)",
        |c| {
            let count = ["L", "两H", "三"]
                .iter()
                .position(|word| c.text("v").contains(|one| word.contains(one)))?
                + 1;
            Some(vec![Fact::Test(format!(
                "min(slice({}, -{count})) > 0",
                c.terms.name(c.integers("a")?)
            ))])
        },
    ),
    (r"(?<a><P>)指定轴(?<not>为空轴)", |c| {
        let axis = c.one("a").filter(|&axis| c.terms.ctype(axis) == CType::Int64)?;
        let length = c.terms.of(Measure::Along(axis), c.terms.tensors(false).next()?);
        Some(vec![Fact::Test(format!("{length} != 0"))])
    }),
];

/// One value that switches a feature off, beside the range of the others.
fn default_or_range(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let is_number =
        |&param: &usize| matches!(clause.terms.ctype(param), CType::Float | CType::Double);
    let name = clause.terms.name(clause.one("a").filter(is_number)?);
    let range = match clause.order() {
        Some(order) => format!("{name} {} {}", order.sign(), clause.text("w")),
        None => format!("{name} >= {} && {name} <= {}", clause.text("x"), clause.text("y")),
    };
    Some(vec![Fact::Test(format!("(is_nan({name}) || {name} == {} || {range})", clause.text("v")))])
}
