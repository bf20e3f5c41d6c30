//! From CEL's syntax tree to one whose functions, fields and loop variables are resolved.

use cel::common::ast::{self, LiteralValue, operators as op};
use cel::parser::{Expression, Parser};
use npufuzz_model::Arg;

use super::contents::Question;
use super::functions::{FUNCTIONS, Function, NEW_FUNCTIONS};
use super::name::Name;
use super::value::Field;
use super::{ExprError, Value, argument_name};

/// Depth of the syntax tree, which also bounds the recursion here and in evaluation.
const MAX_NESTING: u16 = 48;

#[derive(Clone)]
pub(super) enum Node {
    Constant(Constant),
    Name(Name),
    /// A loop variable, by its place on the stack.
    Local(usize),
    List(Vec<Node>),
    Field(Box<Node>, Field),
    Has(Box<Node>, Field),
    /// Of a tensor whose `values` need not be listed for the answer.
    Contents(Box<Node>, Question),
    /// A tensor, and what each of its `values` adds to a sum: a number, or a test that counts it.
    SumOver(Vec<Node>),
    Call(&'static str, Function, Vec<Node>),
    /// A list and a position in it.
    Index(Vec<Node>),
    /// A list and what each member becomes. As a fold, `map` would copy the result for each member.
    Map(Vec<Node>),
    /// A list and the test for members that stay.
    Filter(Vec<Node>),
    /// A value, then the members of the written-out list that it is looked for in.
    Among(Vec<Node>),
    /// `size` of a name, which for an argument needs no list.
    Count(Box<Node>),
    /// `||` if `decisive` is true, else `&&`.
    Logic {
        decisive: bool,
        operands: Vec<Node>,
    },
    /// Condition, then, else.
    Conditional(Vec<Node>),
    /// Range, start, condition, step, result: what `all`, `exists`, `map` and `filter` expand to.
    Fold(Vec<Node>),
    /// A fold goes on unless this is `false`.
    NotFalse(Box<Node>),
}

#[derive(Clone)]
pub(super) enum Constant {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
}

/// Also says whether the text has a word that format 1 lacks.
pub(super) fn compile(text: &str) -> Result<(Node, bool), ExprError> {
    let parser = Parser::new().max_recursion_depth(MAX_NESTING);
    let tree = parser.parse(text).map_err(|failure| {
        let first = failure.errors.first();
        ExprError(first.map_or_else(
            || failure.to_string(),
            |error| format!("column {}: {}", error.pos.1, error.msg),
        ))
    })?;
    let mut compiler = Compiler::default();
    Ok((compiler.node(&tree)?, compiler.has_new_words))
}

#[derive(Default)]
struct Compiler<'a> {
    locals: Vec<&'a str>,
    has_new_words: bool,
}

impl<'a> Compiler<'a> {
    fn node(&mut self, tree: &'a Expression) -> Result<Node, ExprError> {
        Ok(match &tree.expr {
            ast::Expr::Literal(literal) => Node::Constant(constant(literal)?),
            ast::Expr::Ident(name) => match self.locals.iter().rposition(|local| local == name) {
                Some(place) => Node::Local(place),
                None => Node::Name(Name::new(argument_name(name))),
            },
            ast::Expr::List(list) => Node::List(self.nodes(&list.elements)?),
            ast::Expr::Select(select) => {
                let known = Field::ALL.iter().map(|field| field.name());
                let unknown = |_| ExprError::unknown("field", &select.field, known);
                let field = select.field.parse().map_err(unknown)?;
                self.has_new_words |= matches!(
                    field,
                    Field::Transposed | Field::Rows | Field::Bytes | Field::ItemSize
                );
                let operand = Box::new(self.node(&select.operand)?);
                if select.test { Node::Has(operand, field) } else { Node::Field(operand, field) }
            }
            ast::Expr::Call(call) => self.call(call)?,
            ast::Expr::Comprehension(fold) => self.fold(fold)?,
            _ => return Err(ExprError("maps and messages are not supported".to_owned())),
        })
    }

    fn nodes(
        &mut self,
        trees: impl IntoIterator<Item = &'a Expression>,
    ) -> Result<Vec<Node>, ExprError> {
        trees.into_iter().map(|tree| self.node(tree)).collect()
    }

    fn call(&mut self, call: &'a ast::CallExpr) -> Result<Node, ExprError> {
        let mut operands = self.nodes(call.target.as_deref().into_iter().chain(&call.args))?;
        let name = call.func_name.as_str();
        self.has_new_words |= NEW_FUNCTIONS.iter().any(|entry| entry.0 == name);
        let question = match name {
            "size" => Some(Question::Count),
            "sum" => Some(Question::Sum),
            "distinct" => Some(Question::Distinct),
            "sorted" => Some(Question::Sorted),
            _ => None,
        };
        match (name, question, &mut operands[..]) {
            (_, Some(question), [only @ Node::Field(_, Field::Values)]) => {
                ask(only, question);
                return Ok(operands.remove(0));
            }
            ("sum", _, [Node::Map(parts)]) | ("size", _, [Node::Filter(parts)]) => {
                if let [Node::Field(tensor, Field::Values), term] = &parts[..] {
                    return Ok(Node::SumOver(vec![(**tensor).clone(), term.clone()]));
                }
            }
            (op::IN, _, [_, list]) => ask(list, Question::Members),
            ("min" | "max", _, all) => all.iter_mut().for_each(|it| ask(it, Question::Outline)),
            _ => {}
        }
        Ok(match name {
            op::LOGICAL_AND | op::LOGICAL_OR => {
                Node::Logic { decisive: name == op::LOGICAL_OR, operands }
            }
            op::INDEX => Node::Index(operands),
            op::IN if matches!(operands.last(), Some(Node::List(_))) => {
                if let Some(Node::List(members)) = operands.pop() {
                    operands.extend(members);
                }
                Node::Among(operands)
            }
            "size" if matches!(operands[..], [Node::Name(_)]) => {
                Node::Count(Box::new(operands.remove(0)))
            }
            op::CONDITIONAL => Node::Conditional(operands),
            op::NOT_STRICTLY_FALSE => Node::NotFalse(Box::new(operands.remove(0))),
            _ => {
                let mut all = FUNCTIONS.iter().chain(NEW_FUNCTIONS);
                let known = (all.clone())
                    .map(|entry| entry.0)
                    .filter(|name| name.starts_with(char::is_alphabetic));
                let (name, arity, function) = all
                    .find(|entry| entry.0 == name)
                    .ok_or_else(|| ExprError::unknown("function", name, known))?;
                if !arity.contains(&operands.len()) {
                    return Err(ExprError(format!(
                        "`{name}` does not take {} arguments",
                        operands.len()
                    )));
                }
                Node::Call(name, *function, operands)
            }
        })
    }

    fn fold(&mut self, fold: &'a ast::ComprehensionExpr) -> Result<Node, ExprError> {
        let mut parts = self.nodes([&fold.iter_range, &fold.accu_init])?;
        self.locals.extend([fold.accu_var.as_str(), fold.iter_var.as_str()]);
        let node = match (mapped(&fold.loop_step), filtered(fold)) {
            (Some(member), _) => Node::Map(vec![parts.swap_remove(0), self.node(member)?]),
            (_, Some(test)) => Node::Filter(vec![parts.swap_remove(0), self.node(test)?]),
            _ => {
                parts.extend(self.nodes([&fold.loop_cond, &fold.loop_step, &fold.result])?);
                // Only `all` and `exists` stop early, and neither minds order or repeats.
                if matches!(parts[2], Node::NotFalse(_)) {
                    ask(&mut parts[0], Question::Members);
                }
                Node::Fold(parts)
            }
        };
        self.locals.truncate(self.locals.len() - 2);
        Ok(node)
    }
}

/// Replaces a tensor's `values` with a question about them. Any other node stays.
fn ask(node: &mut Node, question: Question) {
    if let Node::Field(tensor, Field::Values) = node {
        *node = Node::Contents(tensor.clone(), question);
    }
}

/// What a plain `map` makes of each member: its step is `result + [member]`.
fn mapped(step: &Expression) -> Option<&Expression> {
    let ast::Expr::Call(step) = &step.expr else { return None };
    match &step.args.last()?.expr {
        ast::Expr::List(added) if step.func_name == op::ADD => added.elements.first(),
        _ => None,
    }
}

/// The test of a `filter`: its step is `test ? result + [member] : result`.
fn filtered(fold: &ast::ComprehensionExpr) -> Option<&Expression> {
    let ast::Expr::Call(step) = &fold.loop_step.expr else { return None };
    let [test, then, _] = &step.args[..] else { return None };
    let keeps = matches!(&mapped(then)?.expr, ast::Expr::Ident(name) if *name == fold.iter_var);
    (step.func_name == op::CONDITIONAL && keeps).then_some(test)
}

fn constant(literal: &LiteralValue) -> Result<Constant, ExprError> {
    Ok(match literal {
        LiteralValue::Null => Constant::Null,
        LiteralValue::Boolean(value) => Constant::Bool(**value),
        LiteralValue::Int(value) => Constant::Int(**value),
        LiteralValue::UInt(value) => {
            i64::try_from(**value).map_or(Constant::Float(**value as f64), Constant::Int)
        }
        LiteralValue::Double(value) => Constant::Float(**value),
        LiteralValue::String(value) => Constant::Text(value.inner().to_owned()),
        LiteralValue::Bytes(_) => return Err(ExprError("bytes are not supported".to_owned())),
    })
}

impl From<&Arg> for Constant {
    fn from(arg: &Arg) -> Self {
        match Value::from(arg) {
            Value::Bool(value) => Self::Bool(value),
            Value::Int(value) => Self::Int(value),
            Value::Float(value) => Self::Float(value),
            Value::Text(text) => Self::Text(text.to_owned()),
            _ => Self::Null,
        }
    }
}

impl Constant {
    #[inline]
    pub(super) fn value(&self) -> Value<'_> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(*value),
            Self::Int(value) => Value::Int(*value),
            Self::Float(value) => Value::Float(*value),
            Self::Text(text) => Value::Text(text),
        }
    }
}
