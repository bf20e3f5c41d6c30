//! Walking a compiled expression.

use npufuzz_model::{Arg, Tensor};

use super::compile::Node;
use super::functions::size;
use super::name::Name;
use super::operators::position;
use super::value::{Field, OVERFLOW, tensor_field};
use super::{EvalError, Scope, Value, allowance};
use crate::modes::Meaning;

/// Bounds loops inside loops; a value counts with its length.
const MAX_STEPS: usize = 20_000_000;
const KNOWN_NAMES: usize = 4;
/// Outside a loop, a value is kept only once an expression has proved long.
const STEPS_WORTH_KEEPING: usize = 32;

type Outcome<'a> = Result<Value<'a>, EvalError>;

pub(super) fn eval<'a>(node: &'a Node, scope: &Scope<'a>) -> Outcome<'a> {
    // Most facets are one of these two.
    match node {
        Node::Constant(constant) => return Ok(constant.value()),
        Node::Field(operand, field) => {
            if let Some(tensor) = named_tensor(operand, scope) {
                return tensor_field(tensor, *field);
            }
        }
        _ => {}
    }
    Machine::new(scope).eval(node)
}

pub(super) fn ints(node: &Node, scope: &Scope<'_>) -> Option<Vec<i64>> {
    if let Node::Field(operand, Field::Shape) = node
        && let Some(tensor) = named_tensor(operand, scope)
    {
        return Some(tensor.shape.clone());
    }
    eval(node, scope).ok()?.ints().ok()
}

#[inline]
fn named_tensor<'a>(node: &Node, scope: &Scope<'a>) -> Option<&'a Tensor> {
    let Node::Name(name) = node else { return None };
    name.argument(scope.case())?.as_tensor()
}

pub(super) struct Machine<'s, 'a> {
    pub scope: &'s Scope<'a>,
    /// An accumulator may hold an error that a later member overrules, as CEL demands.
    pub locals: Vec<Outcome<'a>>,
    /// The first names whose values took work, which a loop would repeat for each member.
    known: Vec<(&'a str, Value<'a>)>,
    steps: usize,
    /// The sizes that are being read off the call, as one bit for each.
    pub measuring: u64,
}

impl Drop for Machine<'_, '_> {
    #[inline]
    fn drop(&mut self) {
        allowance::spend(self.steps);
    }
}

impl<'s, 'a> Machine<'s, 'a> {
    #[inline(always)]
    pub fn new(scope: &'s Scope<'a>) -> Self {
        let steps = if allowance::is_spent() { MAX_STEPS } else { 0 };
        Self { scope, locals: Vec::new(), known: Vec::new(), steps, measuring: 0 }
    }

    #[inline(always)]
    pub fn step(&mut self) -> Result<(), EvalError> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            Err(EvalError("the expression takes too many steps"))
        } else {
            Ok(())
        }
    }

    #[inline(always)]
    pub fn eval(&mut self, node: &'a Node) -> Outcome<'a> {
        match node {
            Node::Constant(constant) => Ok(constant.value()),
            Node::Local(place) => {
                let value = self.locals[*place].clone()?;
                self.steps += value.list().map_or(0, <[Value]>::len);
                Ok(value)
            }
            _ => self.compound(node),
        }
    }

    fn compound(&mut self, node: &'a Node) -> Outcome<'a> {
        self.step()?;
        let outcome = match node {
            Node::Constant(_) | Node::Local(_) => self.eval(node),
            Node::Name(name) => self.name(name),
            Node::List(nodes) => match nodes.as_slice() {
                [only] => Ok(Value::List([self.eval(only)?].into())),
                [first, second] => Ok(Value::List([self.eval(first)?, self.eval(second)?].into())),
                many => self.all(many).map(|members| Value::List(members.into())),
            },
            Node::Field(operand, field) => match named_tensor(operand, self.scope) {
                Some(tensor) => tensor_field(tensor, *field),
                None => self.eval(operand)?.field(*field),
            },
            Node::Has(operand, field) => Ok(Value::Bool(self.eval(operand)?.has(*field))),
            Node::Contents(operand, question) => {
                let tensor = self.tensor(operand)?;
                self.steps += tensor.pattern_length().min(MAX_STEPS / 64);
                question.answer(tensor)
            }
            Node::SumOver(parts) => self.sum_over(&parts[0], &parts[1]),
            Node::Call(_, function, operands) => match operands.as_slice() {
                [only] => function(&[self.eval(only)?]),
                [left, right] => function(&[self.eval(left)?, self.eval(right)?]),
                [first, second, third] => {
                    function(&[self.eval(first)?, self.eval(second)?, self.eval(third)?])
                }
                many => function(&self.all(many)?),
            },
            Node::Index(parts) => self.index(&parts[0], &parts[1]),
            Node::Map(parts) => self.each(parts, |_, result| Ok(Some(result))),
            Node::Filter(parts) => {
                self.each(parts, |member, stays| Ok(stays.bool()?.then(|| member.clone())))
            }
            Node::Among(parts) => self.among(&parts[0], &parts[1..]),
            Node::Count(list) => match self.named_list(list) {
                Some(members) => Ok(Value::Int(members.len() as i64)),
                None => size(&[self.eval(list)?]),
            },
            Node::Logic { decisive, operands } => self.logic(*decisive, operands),
            Node::Conditional(parts) => {
                let branch = if self.eval(&parts[0])?.bool()? { 1 } else { 2 };
                self.eval(&parts[branch])
            }
            Node::Fold(parts) => self.fold(parts),
            Node::NotFalse(operand) => {
                Ok(Value::Bool(!matches!(self.eval(operand), Ok(Value::Bool(false)))))
            }
        };
        if let Ok(Value::List(members)) = &outcome {
            self.steps += members.len();
        }
        outcome
    }

    fn all(&mut self, nodes: &'a [Node]) -> Result<Vec<Value<'a>>, EvalError> {
        let mut values = Vec::with_capacity(nodes.len());
        for node in nodes {
            values.push(self.eval(node)?);
        }
        Ok(values)
    }

    fn tensor(&mut self, node: &'a Node) -> Result<&'a Tensor, EvalError> {
        match self.eval(node)? {
            Value::Tensor(tensor) => Ok(tensor),
            Value::Null => Err(EvalError("a null pointer has no fields")),
            _ => Err(EvalError("the value has no such field")),
        }
    }

    #[inline(never)]
    fn sum_over(&mut self, tensor: &'a Node, term: &'a Node) -> Outcome<'a> {
        let (tensor, first) = (self.tensor(tensor)?, self.locals.len());
        self.locals.extend([Ok(Value::Null), Ok(Value::Null)]);
        let sum = super::contents::sum_over(tensor, |number| {
            self.step()?;
            self.locals[first + 1] = Ok(number.into());
            self.eval(term)
        });
        self.locals.truncate(first);
        sum
    }

    /// A mode, a group or a size.
    #[inline(never)]
    fn modal_name(&mut self, name: &str) -> Option<Outcome<'a>> {
        let (modal, modes) = (self.scope.contract()?.modal()?, self.scope.modes());
        Some(match modal.names.get(name)? {
            Meaning::Mode(mode) => Ok(Value::Bool(mode & modes != 0)),
            Meaning::Group(group) => {
                Ok(modal.names_of(group & modes).next().map_or(Value::Null, Value::Text))
            }
            Meaning::Size(size) => {
                let value = match self.scope.given_sizes() {
                    Some(given) => given.get(*size).copied().flatten(),
                    None => self.measure(*size).map(|measured| measured.value),
                };
                value.map(Value::Int).ok_or(EvalError("the call does not show the size"))
            }
            Meaning::Let(_) => Err(EvalError("no mode of the call defines the name")),
        })
    }

    fn named_list(&self, node: &Node) -> Option<&'a [Arg]> {
        let Node::Name(name) = node else { return None };
        if let Arg::List(members) = name.argument(self.scope.case())? {
            Some(members)
        } else {
            None
        }
    }

    fn among(&mut self, wanted: &'a Node, members: &'a [Node]) -> Outcome<'a> {
        let (wanted, mut is_found) = (self.eval(wanted)?, false);
        for member in members {
            is_found |= self.eval(member)? == wanted;
        }
        Ok(Value::Bool(is_found))
    }

    fn name(&mut self, name: &'a Name) -> Outcome<'a> {
        let argument = name.in_its_place(self.scope.case());
        if let Some(plain) = argument.filter(|arg| !matches!(arg, Arg::List(_))) {
            return Ok(plain.into());
        }
        if let Some((_, value)) = self.known.iter().find(|(known, _)| **known == **name) {
            return Ok(value.clone());
        }
        let definition = self.scope.definition(name);
        if definition.is_none()
            && self.scope.contract().is_some()
            && let Some(outcome) = self.modal_name(name)
        {
            return outcome;
        }
        let value = match definition {
            Some(definition) => {
                let outer = std::mem::take(&mut self.locals);
                let value = self.eval(&definition.0.root);
                self.locals = outer;
                value?
            }
            None => match self.scope.value(name)? {
                list @ Value::List(_) => list,
                plain => return Ok(plain),
            },
        };
        let may_come_again = !self.locals.is_empty() || self.steps > STEPS_WORTH_KEEPING;
        if may_come_again && self.known.len() < KNOWN_NAMES {
            self.known.push((name, value.clone()));
        }
        Ok(value)
    }

    /// A member of an argument or of a shape is read where it lies.
    fn index(&mut self, list: &'a Node, at: &'a Node) -> Outcome<'a> {
        let at = self.eval(at)?;
        if let Some(members) = self.named_list(list) {
            return Ok((&members[position(&at, members.len())?]).into());
        }
        let list = match list {
            Node::Field(operand, Field::Shape) => match self.eval(operand)? {
                Value::Tensor(tensor) => {
                    return Ok(tensor.shape[position(&at, tensor.rank())?].into());
                }
                other => other.field(Field::Shape)?,
            },
            Node::Field(operand, Field::Values) => {
                let tensor = self.tensor(operand)?;
                let index = position(&at, tensor.numel().ok_or(OVERFLOW)? as usize)?;
                return tensor.element(index as u64).map(Value::from).ok_or(OVERFLOW);
            }
            _ => self.eval(list)?,
        };
        let members = list.list()?;
        Ok(members[position(&at, members.len())?].clone())
    }

    /// Of a list and a body: what `keep` makes of each member and the body's value for it.
    fn each(
        &mut self,
        parts: &'a [Node],
        keep: impl Fn(&Value<'a>, Value<'a>) -> Result<Option<Value<'a>>, EvalError>,
    ) -> Outcome<'a> {
        let (list, first) = (self.eval(&parts[0])?, self.locals.len());
        let members = list.list()?;
        let mut kept = Vec::with_capacity(members.len());
        self.locals.extend([Ok(Value::Null), Ok(Value::Null)]);
        let done = members.iter().try_for_each(|member| {
            self.locals[first + 1] = Ok(member.clone());
            kept.extend(keep(member, self.eval(&parts[1])?)?);
            Ok(())
        });
        self.locals.truncate(first);
        self.steps += members.len();
        done.map(|()| Value::List(kept.into()))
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
