//! A region's expression, in the few forms that sentences tell apart.

use cel::common::ast::{self, LiteralValue, operators as op};
use cel::parser::{Expression, Parser};

/// More are not spelt out.
const MAX_ALTERNATIVES: usize = 24;
const MAX_NESTING: u16 = 48;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Node {
    Null,
    Int(i64),
    Float(f64),
    Text(String),
    Name(String),
    List(Vec<Node>),
    Field(Box<Node>, String),
    /// A function or an operator, by its name in CEL.
    Call(String, Vec<Node>),
    /// What a loop over a list binds: any one member, or every member.
    Member {
        list: Box<Node>,
        is_every: bool,
    },
    True,
    Other,
}

/// The ways to satisfy a region, each as the conditions that must all hold.
pub(super) fn alternatives(region: &str) -> Option<Vec<Vec<Node>>> {
    let tree = Parser::new().max_recursion_depth(MAX_NESTING).parse(region).ok()?;
    Some(convert(&tree, &mut Vec::new()).alternatives())
}

impl Node {
    pub fn call(&self) -> Option<(&str, &[Self])> {
        if let Self::Call(name, operands) = self { Some((name, operands)) } else { None }
    }

    pub fn field(&self) -> Option<(&Self, &str)> {
        if let Self::Field(owner, name) = self { Some((owner, name)) } else { None }
    }

    /// The id in `'id' in broken`.
    pub fn broken_rule(&self) -> Option<&str> {
        match self.call()? {
            (op::IN, [Self::Text(rule), Self::Name(list)]) if list == "broken" => Some(rule),
            _ => None,
        }
    }

    fn alternatives(&self) -> Vec<Vec<Self>> {
        let mut all = match self.call() {
            Some((op::LOGICAL_OR, operands)) => {
                operands.iter().flat_map(Self::alternatives).collect()
            }
            Some((op::LOGICAL_AND, operands)) => {
                operands.iter().fold(vec![Vec::new()], |all, next| {
                    let next = next.alternatives();
                    let joined = all
                        .iter()
                        .flat_map(|one| next.iter().map(move |it| [&one[..], it].concat()));
                    joined.take(MAX_ALTERNATIVES).collect()
                })
            }
            _ if *self == Self::True => vec![Vec::new()],
            _ => vec![vec![self.clone()]],
        };
        all.truncate(MAX_ALTERNATIVES);
        all
    }
}

fn convert<'a>(tree: &'a Expression, bound: &mut Vec<(&'a str, Node)>) -> Node {
    match &tree.expr {
        ast::Expr::Literal(LiteralValue::Null) => Node::Null,
        ast::Expr::Literal(LiteralValue::Int(value)) => Node::Int(**value),
        ast::Expr::Literal(LiteralValue::Double(value)) => Node::Float(**value),
        ast::Expr::Literal(LiteralValue::String(value)) => Node::Text(value.inner().to_owned()),
        ast::Expr::Literal(LiteralValue::Boolean(value)) if **value => Node::True,
        ast::Expr::Ident(name) => match bound.iter().rfind(|(variable, _)| variable == name) {
            Some((_, member)) => member.clone(),
            None => Node::Name(name.clone()),
        },
        ast::Expr::List(list) => {
            Node::List(list.elements.iter().map(|it| convert(it, bound)).collect())
        }
        ast::Expr::Select(select) if !select.test => {
            Node::Field(convert(&select.operand, bound).into(), select.field.clone())
        }
        ast::Expr::Call(call) => {
            let operands = call.target.as_deref().into_iter().chain(&call.args);
            Node::Call(call.func_name.clone(), operands.map(|it| convert(it, bound)).collect())
        }
        // Its step joins the result so far with the body.
        ast::Expr::Comprehension(fold) => {
            let ast::Expr::Call(step) = &fold.loop_step.expr else { return Node::Other };
            let Some(body) = step.args.last() else { return Node::Other };
            let list = convert(&fold.iter_range, bound).into();
            bound.push((
                &fold.iter_var,
                Node::Member { list, is_every: step.func_name == op::LOGICAL_AND },
            ));
            let body = convert(body, bound);
            bound.pop();
            body
        }
        _ => Node::Other,
    }
}
