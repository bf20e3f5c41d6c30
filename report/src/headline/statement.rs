//! The conditions of a region, each in words.

use cel::common::ast::operators as op;

use super::bounds::remainder;
use super::nouns::Speaker;
use super::syntax::Node;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Statement {
    pub subject: String,
    pub predicate: String,
    pub weight: Weight,
}

/// The last go first where a sentence is too long.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Weight {
    Rule,
    Oddity,
    /// It selects a code path, as a dtype does.
    Choice,
    /// Nearly every call is so.
    Usual,
}

impl Speaker<'_> {
    pub fn says(self, subject: String, weight: Weight, zh: &str, en: &str) -> Option<Statement> {
        Some(Statement { subject, predicate: self.language.pick(zh, en).to_owned(), weight })
    }

    pub fn statement(self, node: &Node, is_denied: bool) -> Option<Statement> {
        if let Some(rule) = node.broken_rule() {
            return (!is_denied).then(|| self.broken(rule));
        }
        // An oddity, or its absence.
        let either = |subject: &Node, odd: [&str; 2], usual: [&str; 2], is_odd: bool| {
            let ([zh, en], weight) =
                if is_odd { (odd, Weight::Oddity) } else { (usual, Weight::Usual) };
            self.says(self.name(subject)?, weight, zh, en)
        };
        let holds = !is_denied;
        match (node, node.field(), node.call()) {
            (Node::Name(name), ..) => {
                let subject = match name.as_str() {
                    "deterministic" => say!(self.language, "确定性计算", "deterministic mode"),
                    _ => self.name(node)?,
                };
                let [zh, en] = if holds { ["开启", "is on"] } else { ["关闭", "is off"] };
                self.says(subject, Weight::Choice, zh, en)
            }
            (_, Some((it, "contiguous")), _) => {
                either(it, ["非连续", "is not contiguous"], ["连续", "is contiguous"], is_denied)
            }
            (_, Some((it, "expanded")), _) => either(
                it,
                ["是广播视图", "is an expanded view"],
                ["不是广播视图", "is not expanded"],
                holds,
            ),
            (_, Some((it, "transposed")), _) => {
                either(it, ["经过转置", "is transposed"], ["未经转置", "is not transposed"], holds)
            }
            (_, Some((it, "has_nan")), _) => {
                either(it, ["含 NaN", "holds NaN"], ["不含 NaN", "holds no NaN"], holds)
            }
            (_, Some((it, "has_inf")), _) => either(
                it,
                ["含无穷大", "holds an infinity"],
                ["不含无穷大", "holds no infinity"],
                holds,
            ),
            (_, _, Some((op::LOGICAL_NOT, [inner]))) => self.statement(inner, holds),
            (_, _, Some(("is_nan", [it]))) => {
                either(it, ["为 NaN", "is NaN"], ["不为 NaN", "is not NaN"], holds)
            }
            (_, _, Some(("is_finite", [it]))) => {
                either(it, ["不是有限值", "is not finite"], ["是有限值", "is finite"], is_denied)
            }
            (_, _, Some(("distinct", [it]))) => either(
                it,
                ["含重复的值", "repeats a value"],
                ["的值各不相同", "repeats no value"],
                is_denied,
            ),
            (_, _, Some((class @ ("is_float" | "is_integer" | "is_complex"), [dtype]))) => {
                let (zh, en) = match class {
                    "is_float" => ("浮点", "floating-point"),
                    "is_integer" => ("整数", "integer"),
                    _ => ("复数", "complex"),
                };
                let (zh_is, en_is) = if holds { ("为", "is of") } else { ("不是", "is not of") };
                let subject = self.name(dtype.field()?.0)?;
                self.says(
                    subject,
                    Weight::Choice,
                    &format!("{zh_is}{zh}类型"),
                    &format!("{en_is} {en} type"),
                )
            }
            (_, _, Some((op::IN, [it, Node::List(all)]))) => self.among(it, all, is_denied),
            (_, _, Some((op::IN, [Node::Null, list]))) => either(
                list,
                ["含空指针", "holds a null pointer"],
                ["不含空指针", "holds no null pointer"],
                holds,
            ),
            (_, _, Some((op::IN, [value, list]))) => {
                let value = self.value(value)?;
                let odd = [format!("含 {value}"), format!("holds {value}")];
                let usual = [format!("不含 {value}"), format!("holds no {value}")];
                either(list, [&odd[0], &odd[1]], [&usual[0], &usual[1]], holds)
            }
            (_, _, Some((is @ (op::EQUALS | op::NOT_EQUALS), [it, Node::Null]))) => either(
                it,
                ["为空指针", "is null"],
                ["已传入", "is given"],
                (is == op::EQUALS) == holds,
            ),
            (_, _, Some((is, [left, right]))) if holds => self.comparison(is, left, right),
            _ => None,
        }
    }

    fn among(self, term: &Node, all: &[Node], is_denied: bool) -> Option<Statement> {
        let mut names = all.iter().map(|it| self.value(it)).collect::<Option<Vec<_>>>()?;
        let last = names.pop()?;
        let (zh, en) = match names.is_empty() {
            true => (last.clone(), last),
            false => (
                format!("{} 或 {last}", names.join("、")),
                format!("{} or {last}", names.join(", ")),
            ),
        };
        if let Some((of, period)) = remainder(term) {
            let (zh, en) =
                (format!("除以 {period} 余 {zh}"), format!("is {en} past a multiple of {period}"));
            return self.says(self.noun(of)?, Weight::Oddity, &zh, &en);
        }
        let subject = match term.field() {
            Some((owner, "dtype")) => self.name(owner)?,
            _ => self.noun(term)?,
        };
        match is_denied {
            true => {
                self.says(subject, Weight::Usual, &format!("不是 {zh}"), &format!("is not {en}"))
            }
            false => self.says(subject, Weight::Choice, &format!("为 {zh}"), &format!("is {en}")),
        }
    }

    fn comparison(self, is: &str, left: &Node, right: &Node) -> Option<Statement> {
        let is_equal = is == op::EQUALS;
        if let Some(("wrap", [axis, _])) = left.call() {
            let (zh, en) = match right {
                Node::Int(0) => ("第 0 维".to_owned(), "the first axis".to_owned()),
                Node::Int(place) => (format!("第 {place} 维"), format!("axis {place}")),
                _ => ("最后一维".to_owned(), "the last axis".to_owned()),
            };
            let (zh_is, en_is) = if is_equal { ("是", "is") } else { ("不是", "is not") };
            return self.says(
                self.name(axis)?,
                Weight::Choice,
                &format!("{zh_is}{zh}"),
                &format!("{en_is} {en}"),
            );
        }
        match (is, remainder(left), left.field(), right) {
            (op::NOT_EQUALS, Some((of, 2)), _, Node::Int(0)) => {
                return self.says(self.noun(of)?, Weight::Oddity, "为奇数", "is odd");
            }
            (op::NOT_EQUALS, Some((of, period)), _, Node::Int(0)) => {
                let (zh, en) =
                    (format!("不是 {period} 的倍数"), format!("is not a multiple of {period}"));
                return self.says(self.noun(of)?, Weight::Oddity, &zh, &en);
            }
            (op::NOT_EQUALS, _, Some((it, "offset")), Node::Int(0)) => {
                return self.says(self.name(it)?, Weight::Oddity, "带偏移", "has an offset");
            }
            (op::EQUALS | op::NOT_EQUALS, .., Node::Text(_)) => {
                return self.among(left, std::slice::from_ref(right), !is_equal);
            }
            _ => {}
        }
        let is_literal = matches!(right, Node::Int(_) | Node::Float(_));
        let (zh, en) = match is {
            op::EQUALS => ("等于", if is_literal { "is" } else { "equals" }),
            op::NOT_EQUALS => ("不等于", if is_literal { "is not" } else { "differs from" }),
            op::LESS => ("小于", "is below"),
            op::LESS_EQUALS => ("不大于", "is at most"),
            op::GREATER => ("大于", "is over"),
            op::GREATER_EQUALS => ("不小于", "is at least"),
            _ => return None,
        };
        // "The rank of `a` is below the rank of `b`" says one thing twice.
        let other = match (left.field(), right.field()) {
            (Some((_, own)), Some((owner, theirs))) if own == theirs => {
                let owner = self.name(owner)?;
                self.language.pick(self.value(right)?, format!("that of {owner}"))
            }
            _ => self.value(right)?,
        };
        let weight =
            if is == op::NOT_EQUALS && is_literal { Weight::Usual } else { Weight::Oddity };
        // Beside another argument, the first tensor needs its name too.
        let subject = Self { is_terse: self.is_terse && is_literal, ..self }.noun(left)?;
        self.says(subject, weight, &format!("{zh} {other}"), &format!("{en} {other}"))
    }
}
