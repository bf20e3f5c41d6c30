//! Bounds and residues of a whole number, in words.

use cel::common::ast::operators as op;

use super::nouns::Speaker;
use super::statement::{Statement, Weight};
use super::syntax::Node;

/// Both ends belong to it.
#[derive(Default, Clone, Copy)]
struct Bounds {
    from: Option<i64>,
    to: Option<i64>,
}

impl Speaker<'_> {
    /// `None` for each condition that has no words. Those on one whole number are said together.
    pub fn statements(self, conditions: &[Node]) -> Vec<Option<Statement>> {
        let mut statements = Vec::new();
        for (position, condition) in conditions.iter().enumerate() {
            let Some((term, _)) = bounds(condition) else {
                statements.push(self.statement(condition, false));
                continue;
            };
            let on_it = |it| bounds(it).filter(|(other, _)| *other == term).map(|(_, own)| own);
            if !conditions[..position].iter().any(|it| on_it(it).is_some()) {
                let join = |all: Bounds, it: Bounds| Bounds {
                    from: all.from.or(it.from),
                    to: all.to.or(it.to),
                };
                let all = conditions.iter().filter_map(on_it).fold(Bounds::default(), join);
                let mut statement = self.within(term, all);
                // Being past a tile goes without saying, once a tile is named.
                let is_its_period = |other: &Node| {
                    let period = bounds(other).and_then(|(rest, _)| remainder(rest));
                    period.is_some_and(|(of, period)| of == term && all.from == Some(period + 1))
                };
                if let Some(statement) =
                    statement.as_mut().filter(|_| conditions.iter().any(is_its_period))
                {
                    statement.weight = Weight::Usual;
                }
                statements.push(statement);
            }
        }
        statements
    }

    fn within(self, term: &Node, Bounds { from, to }: Bounds) -> Option<Statement> {
        if let Some((of, period)) = remainder(term) {
            return self.residues(of, period, from.unwrap_or(0), to.unwrap_or(period - 1));
        }
        let counted = match (term.field(), term.call()) {
            (Some((owner, "numel")), _) | (_, Some(("size", [owner]))) => Some(owner),
            _ => None,
        };
        match (counted, term.field(), from, to) {
            (Some(it), .., Some(0)) => {
                return self.says(self.name(it)?, Weight::Oddity, "为空", "is empty");
            }
            (Some(it), _, Some(1), None) => {
                return self.says(self.name(it)?, Weight::Usual, "非空", "is not empty");
            }
            (_, Some((it, "offset")), _, Some(0)) => {
                return self.says(self.name(it)?, Weight::Usual, "无偏移", "has no offset");
            }
            (_, Some((it, "rank")), _, Some(0)) => {
                return self.says(self.name(it)?, Weight::Oddity, "为 0 维", "has rank 0");
            }
            _ => {}
        }
        let is_past_a_limit = |from: i64| from > 8 && from % 8 == 1;
        let (zh, en) = match (from, to) {
            (Some(from), Some(to)) if from == to => (format!("为 {from}"), format!("{from}")),
            (Some(from), Some(to)) => {
                (format!("在 {from} 到 {to} 之间"), format!("{from} to {to}"))
            }
            (Some(1), None) => ("为正".to_owned(), "positive".to_owned()),
            (Some(from), None) if is_past_a_limit(from) => {
                (format!("大于 {}", from - 1), format!("over {}", from - 1))
            }
            (Some(from), None) => (format!("不小于 {from}"), format!("at least {from}")),
            (None, Some(-1)) => ("为负".to_owned(), "negative".to_owned()),
            (None, Some(to)) if to % 8 == 7 => {
                (format!("小于 {}", to + 1), format!("under {}", to + 1))
            }
            (None, to) => (format!("不大于 {}", to?), format!("at most {}", to?)),
        };
        let is_a_path = matches!(term.field(), Some((_, "rank" | "itemsize")))
            || to.is_none() && from.is_some_and(|from| (0..=4).contains(&from));
        let has_data = (from, to) == (Some(1), None) && self.name(term).is_none();
        let weight = match (has_data, is_a_path) {
            (true, _) => Weight::Usual,
            (false, true) => Weight::Choice,
            (false, false) => Weight::Oddity,
        };
        self.says(self.noun(term)?, weight, &zh, &format!("is {en}"))
    }

    fn residues(self, of: &Node, period: i64, first: i64, last: i64) -> Option<Statement> {
        let span = |low: i64, high: i64| match low == high {
            true => (low.to_string(), low.to_string()),
            false => (format!("{low} 到 {high}"), format!("{low} to {high}")),
        };
        let (zh, en) = match (first, last) {
            (0, 0) if period == 2 => ("为偶数".to_owned(), "is even".to_owned()),
            (1, 1) if period == 2 => ("为奇数".to_owned(), "is odd".to_owned()),
            (0, 0) => (format!("是 {period} 的倍数"), format!("is a multiple of {period}")),
            _ if first > period / 2 => {
                let (zh, en) = span(period - last, period - first);
                (
                    format!("比 {period} 的倍数少 {zh}"),
                    format!("is {en} short of a multiple of {period}"),
                )
            }
            _ => {
                let (zh, en) = span(first, last);
                (
                    format!("比 {period} 的倍数多 {zh}"),
                    format!("is {en} past a multiple of {period}"),
                )
            }
        };
        self.says(self.noun(of)?, Weight::Oddity, &zh, &en)
    }
}

/// Of a comparison with a whole number, but for `!=`.
fn bounds(condition: &Node) -> Option<(&Node, Bounds)> {
    let (is, [term, Node::Int(number)]) = condition.call()? else { return None };
    let (from, to) = match is {
        _ if term.call().is_some_and(|(name, _)| name == "wrap") => return None,
        op::EQUALS => (Some(*number), Some(*number)),
        op::GREATER => (Some(number.checked_add(1)?), None),
        op::GREATER_EQUALS => (Some(*number), None),
        op::LESS => (None, Some(number.checked_sub(1)?)),
        op::LESS_EQUALS => (None, Some(*number)),
        _ => return None,
    };
    Some((term, Bounds { from, to }))
}

pub(super) fn remainder(term: &Node) -> Option<(&Node, i64)> {
    let (op::MODULO, [of, Node::Int(period @ 1..=0xffff_ffff)]) = term.call()? else { return None };
    Some((of, *period))
}
