//! An expression as a tree, for the steps that revise what earlier ones wrote.

use std::fmt;

use cel::common::ast::{self, LiteralValue, operators as op};
use cel::parser::{Expression, Parser};
use npufuzz_contract::Expr;

#[derive(Debug, Clone, PartialEq)]
pub enum Term {
    Null,
    Int(i64),
    Text(String),
    Bool(bool),
    Float(f64),
    Name(String),
    List(Vec<Term>),
    Field(Box<Term>, String),
    /// A list and a position in it.
    Index(Box<[Term; 2]>),
    Call(String, Vec<Term>),
    Not(Box<Term>),
    Negated(Box<Term>),
    Binary(Operator, Box<[Term; 2]>),
    /// Condition, then, else.
    Conditional(Box<[Term; 3]>),
    /// The parts of a macro such as `map`; none for what is no expression. It cannot be spelt.
    Opaque(Vec<Term>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operator {
    Or,
    And,
    Equals,
    Differs,
    Below,
    AtMost,
    AtLeast,
    Above,
    In,
    Plus,
    Minus,
    Times,
    Divided,
    Modulo,
}

/// Each with its name in CEL's tree, its sign, and how tightly it binds.
const OPERATORS: [(Operator, &str, &str, u8); 14] = [
    (Operator::Or, op::LOGICAL_OR, "||", 1),
    (Operator::And, op::LOGICAL_AND, "&&", 2),
    (Operator::Equals, op::EQUALS, "==", 3),
    (Operator::Differs, op::NOT_EQUALS, "!=", 3),
    (Operator::Below, op::LESS, "<", 3),
    (Operator::AtMost, op::LESS_EQUALS, "<=", 3),
    (Operator::AtLeast, op::GREATER_EQUALS, ">=", 3),
    (Operator::Above, op::GREATER, ">", 3),
    (Operator::In, op::IN, "in", 3),
    (Operator::Plus, op::ADD, "+", 4),
    (Operator::Minus, op::SUBSTRACT, "-", 4),
    (Operator::Times, op::MULTIPLY, "*", 5),
    (Operator::Divided, op::DIVIDE, "/", 5),
    (Operator::Modulo, op::MODULO, "%", 5),
];
const PREFIX: u8 = 6;
const SUFFIX: u8 = 7;

impl Term {
    pub fn of(expr: &Expr) -> Self {
        Self::parse(expr.text())
    }

    pub fn parse(text: &str) -> Self {
        let tree = Parser::new().max_recursion_depth(48).parse(text);
        tree.map_or(Self::Opaque(Vec::new()), |tree| Self::from_tree(&tree))
    }

    fn from_tree(tree: &Expression) -> Self {
        match &tree.expr {
            ast::Expr::Literal(LiteralValue::Null) => Self::Null,
            ast::Expr::Literal(LiteralValue::Int(value)) => Self::Int(**value),
            ast::Expr::Literal(LiteralValue::Boolean(value)) => Self::Bool(**value),
            ast::Expr::Literal(LiteralValue::Double(value)) => Self::Float(**value),
            ast::Expr::Literal(LiteralValue::String(text)) => Self::Text(text.inner().to_owned()),
            ast::Expr::Ident(name) => Self::Name(name.clone()),
            ast::Expr::List(list) => {
                Self::List(list.elements.iter().map(Self::from_tree).collect())
            }
            ast::Expr::Select(select) if !select.test => {
                Self::Field(Self::from_tree(&select.operand).into(), select.field.clone())
            }
            ast::Expr::Call(call) => {
                let operands = call.target.as_deref().into_iter().chain(&call.args);
                Self::from_call(&call.func_name, &Vec::from_iter(operands))
            }
            ast::Expr::Comprehension(fold) => {
                Self::Opaque([&fold.iter_range, &fold.loop_step].map(Self::from_tree).into())
            }
            _ => Self::Opaque(Vec::new()),
        }
    }

    fn from_call(name: &str, operands: &[&Expression]) -> Self {
        let operator = OPERATORS.iter().find(|row| row.1 == name).map(|row| row.0);
        match (name, operator, operands) {
            (_, Some(operator), &[left, right]) => {
                Self::Binary(operator, [left, right].map(Self::from_tree).into())
            }
            (op::INDEX, _, &[list, at]) => Self::Index([list, at].map(Self::from_tree).into()),
            (op::CONDITIONAL, _, &[test, then, other]) => {
                Self::Conditional([test, then, other].map(Self::from_tree).into())
            }
            (op::LOGICAL_NOT, _, &[inner]) => Self::Not(Self::from_tree(inner).into()),
            (op::NEGATE, _, &[inner]) => Self::Negated(Self::from_tree(inner).into()),
            _ => {
                Self::Call(name.to_owned(), operands.iter().copied().map(Self::from_tree).collect())
            }
        }
    }

    /// Whether the test holds for it or for any part of it.
    pub fn any(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        let parts: &[Self] = match self {
            Self::List(parts) | Self::Call(_, parts) | Self::Opaque(parts) => parts,
            Self::Field(inner, _) | Self::Not(inner) | Self::Negated(inner) => {
                std::slice::from_ref(inner)
            }
            Self::Index(parts) | Self::Binary(_, parts) => &**parts,
            Self::Conditional(parts) => &**parts,
            _ => &[],
        };
        test(self) || parts.iter().any(|part| part.any(test))
    }

    pub fn is_name(&self, name: &str) -> bool {
        matches!(self, Self::Name(own) if own == name)
    }

    pub fn operands(&self, operator: Operator) -> Option<&[Self; 2]> {
        match self {
            Self::Binary(own, operands) if *own == operator => Some(operands),
            _ => None,
        }
    }

    /// The operand that a chain of operators starts with.
    pub fn leftmost(&self) -> &Self {
        match self {
            Self::Binary(_, operands) => operands[0].leftmost(),
            _ => self,
        }
    }

    /// The operand that a chain of operators ends with.
    pub fn rightmost(&self) -> &Self {
        match self {
            Self::Binary(_, operands) => operands[1].rightmost(),
            _ => self,
        }
    }

    /// What it gives when none of its conditions holds.
    pub fn fallback(&self) -> &Self {
        match self {
            Self::Conditional(parts) => parts[2].fallback(),
            _ => self,
        }
    }

    /// The values that it allows: the members of a list, or itself.
    pub fn choices(&self) -> &[Self] {
        match self.fallback() {
            Self::List(members) => members,
            only => std::slice::from_ref(only),
        }
    }

    /// Whether it speaks of each member of a list, as `x[i]` does.
    pub fn is_of_each_member(&self) -> bool {
        self.any(&|part| matches!(part, Self::Index(parts) if parts[1].is_name("i")))
    }

    pub fn is_rank(&self) -> bool {
        matches!(self, Self::Field(_, field) if field == "rank")
    }

    /// The tensor in `x.shape`.
    pub fn shape_of(&self) -> Option<&Self> {
        match self {
            Self::Field(tensor, field) if field == "shape" => Some(tensor),
            _ => None,
        }
    }

    /// The tensor's name and the axis in `x.shape[axis]`.
    pub fn length_of(&self) -> Option<(&str, &Self)> {
        let Self::Index(parts) = self else { return None };
        let Self::Name(tensor) = parts[0].shape_of()? else { return None };
        Some((tensor, &parts[1]))
    }

    fn binding(&self) -> u8 {
        match self {
            Self::Conditional(_) => 0,
            Self::Binary(operator, _) => OPERATORS[*operator as usize].3,
            Self::Not(_) | Self::Negated(_) => PREFIX,
            _ => SUFFIX,
        }
    }

    /// In brackets, unless it binds at least this tightly.
    fn within(&self, binding: u8) -> String {
        if self.binding() < binding { format!("({self})") } else { self.to_string() }
    }
}

impl fmt::Display for Term {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined = |terms: &[Self]| Vec::from_iter(terms.iter().map(Self::to_string)).join(", ");
        match self {
            Self::Null => write!(out, "null"),
            Self::Int(value) => write!(out, "{value}"),
            Self::Bool(value) => write!(out, "{value}"),
            Self::Float(value) => write!(out, "{value:?}"),
            Self::Text(text) => write!(out, "'{}'", text.escape_debug()),
            Self::Name(name) => write!(out, "{name}"),
            Self::List(members) => write!(out, "[{}]", joined(members)),
            Self::Field(inner, field) => write!(out, "{}.{field}", inner.within(SUFFIX)),
            Self::Index(parts) => write!(out, "{}[{}]", parts[0].within(SUFFIX), parts[1]),
            Self::Call(function, operands) => write!(out, "{function}({})", joined(operands)),
            Self::Not(inner) => write!(out, "!{}", inner.within(SUFFIX)),
            Self::Negated(inner) => write!(out, "-{}", inner.within(SUFFIX)),
            Self::Binary(operator, parts) => {
                let (_, _, sign, binding) = OPERATORS[*operator as usize];
                write!(out, "{} {sign} {}", parts[0].within(binding), parts[1].within(binding + 1))
            }
            Self::Conditional(parts) => {
                write!(out, "{} ? {} : {}", parts[0].within(1), parts[1].within(1), parts[2])
            }
            // No expression has this sign, so whatever is built from it is refused.
            Self::Opaque(_) => write!(out, "…"),
        }
    }
}

#[test]
fn a_term_is_spelt_as_it_was_written() {
    for text in [
        "x.shape[-1] == (a - (b - 1)) * 2 / size(pads)",
        "x == null || !(mode in ['a', 'b']) && y[i].rank % 2 != 0 ? null : [1.5, -n, true]",
        "a < b ? c <= d : e >= f + 1 && g > 0",
    ] {
        assert_eq!(Term::parse(text).to_string(), text);
    }
}
