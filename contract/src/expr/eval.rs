//! Walking a compiled expression.

use npufuzz_model::Arg;

use super::compile::Node;
use super::operators::position;
use super::value::Field;
use super::{EvalError, Scope, Value};

/// Bounds loops inside loops; a value counts with its length.
const MAX_STEPS: usize = 20_000_000;
const KNOWN_NAMES: usize = 4;

type Outcome<'a> = Result<Value<'a>, EvalError>;

pub(super) fn eval<'a>(node: &'a Node, scope: &Scope<'a>) -> Outcome<'a> {
    if let Node::Constant(constant) = node {
        return Ok(constant.value());
    }
    Machine { scope, locals: Vec::new(), known: [const { None }; KNOWN_NAMES], steps: 0 }.eval(node)
}

struct Machine<'s, 'a> {
    scope: &'s Scope<'a>,
    /// An accumulator may hold an error that a later member overrules, as CEL demands.
    locals: Vec<Outcome<'a>>,
    /// The first names whose values took work, which a loop would repeat for each member.
    known: [Option<(&'a str, Value<'a>)>; KNOWN_NAMES],
    steps: usize,
}

impl<'a> Machine<'_, 'a> {
    fn eval(&mut self, node: &'a Node) -> Outcome<'a> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return Err(EvalError("the expression takes too many steps"));
        }
        let value = match node {
            Node::Constant(constant) => constant.value(),
            Node::Name(name) => self.name(name)?,
            Node::Local(place) => self.locals[*place].clone()?,
            Node::List(nodes) => nodes.iter().map(|node| self.eval(node)).collect::<Outcome>()?,
            Node::Field(operand, field) => self.eval(operand)?.field(*field)?,
            Node::Has(operand, field) => Value::Bool(self.eval(operand)?.has(*field)),
            Node::Call(function, operands) => match operands.as_slice() {
                [only] => function(&[self.eval(only)?]),
                [left, right] => function(&[self.eval(left)?, self.eval(right)?]),
                many => function(
                    &many.iter().map(|node| self.eval(node)).collect::<Result<Vec<_>, _>>()?,
                ),
            }?,
            Node::Index(parts) => self.index(&parts[0], &parts[1])?,
            Node::Map(parts) => self.map(&parts[0], &parts[1])?,
            Node::Logic { decisive, operands } => self.logic(*decisive, operands)?,
            Node::Conditional(parts) => {
                let branch = if self.eval(&parts[0])?.bool()? { 1 } else { 2 };
                self.eval(&parts[branch])?
            }
            Node::Fold(parts) => self.fold(parts)?,
            Node::NotFalse(operand) => {
                Value::Bool(!matches!(self.eval(operand), Ok(Value::Bool(false))))
            }
        };
        self.steps += value.list().map_or(0, <[Value]>::len);
        Ok(value)
    }

    fn name(&mut self, name: &'a str) -> Outcome<'a> {
        let mut known = self.known.iter().map_while(Option::as_ref);
        if let Some((_, value)) = known.find(|(known, _)| *known == name) {
            return Ok(value.clone());
        }
        let value = match self.scope.definition(name) {
            Some(definition) => {
                let outer = std::mem::take(&mut self.locals);
                let value = self.eval(&definition.0.1);
                self.locals = outer;
                value?
            }
            None => match self.scope.value(name)? {
                list @ Value::List(_) => list,
                plain => return Ok(plain),
            },
        };
        if let Some(free) = self.known.iter_mut().find(|entry| entry.is_none()) {
            *free = Some((name, value.clone()));
        }
        Ok(value)
    }

    /// A member of an argument or of a shape is read where it lies.
    fn index(&mut self, list: &'a Node, at: &'a Node) -> Outcome<'a> {
        let at = self.eval(at)?;
        if let Node::Name(name) = list
            && let Some(Arg::List(members)) = self.scope.argument(name)
        {
            return Ok((&members[position(&at, members.len())?]).into());
        }
        let list = match list {
            Node::Field(operand, Field::Shape) => match self.eval(operand)? {
                Value::Tensor(tensor) => {
                    return Ok(tensor.shape[position(&at, tensor.rank())?].into());
                }
                other => other.field(Field::Shape)?,
            },
            _ => self.eval(list)?,
        };
        let members = list.list()?;
        Ok(members[position(&at, members.len())?].clone())
    }

    fn map(&mut self, list: &'a Node, body: &'a Node) -> Outcome<'a> {
        let (list, first) = (self.eval(list)?, self.locals.len());
        let members = list.list()?;
        self.locals.extend([Ok(Value::Null), Ok(Value::Null)]);
        let mapped = members.iter().map(|member| {
            self.locals[first + 1] = Ok(member.clone());
            self.eval(body)
        });
        let mapped = mapped.collect();
        self.locals.truncate(first);
        mapped
    }

    /// One decisive operand settles it, even beside one that has no value.
    fn logic(&mut self, decisive: bool, operands: &'a [Node]) -> Outcome<'a> {
        let mut outcome = Ok(Value::Bool(!decisive));
        for operand in operands {
            match self.eval(operand).and_then(|value| value.bool()) {
                Ok(value) if value == decisive => return Ok(Value::Bool(decisive)),
                Ok(_) => {}
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }

    fn fold(&mut self, parts: &'a [Node]) -> Outcome<'a> {
        let (range, start) = (self.eval(&parts[0])?, self.eval(&parts[1]));
        let members = range.list()?;
        let accumulator = self.locals.len();
        self.locals.extend([start, Ok(Value::Null)]);
        for member in members {
            self.locals[accumulator + 1] = Ok(member.clone());
            if !matches!(self.eval(&parts[2]), Ok(Value::Bool(true))) && self.steps <= MAX_STEPS {
                break;
            }
            self.locals[accumulator] = self.eval(&parts[3]);
        }
        let result = self.eval(&parts[4]);
        self.locals.truncate(accumulator);
        result
    }
}
